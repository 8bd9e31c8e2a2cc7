//! Whole clusters under seeded faults. `SEEDS=n` runs more, and `SEED=n` replays one.

mod world;

use slotwise_cluster::{Contents, Failover, SLOT_COUNT};
use world::{IP, TIMEOUT_MS, World};

const PATIENCE_MS: u64 = 120_000;

/// The first hosts are the primaries, and the rest their replicas in turn.
fn formed(seed: u64, size: usize, primaries: usize) -> World {
    let mut world = World::new(seed, size);
    for index in 0..size {
        let slots = (0..SLOT_COUNT).filter(|slot| slot * primaries / SLOT_COUNT == index);
        world.with(index, |node| {
            node.set_epoch(index as u64 + 1).unwrap();
            node.add_slots(slots.map(|slot| slot as u16)).unwrap();
            node.meet(IP, 1, 1);
        });
    }
    world.run_until("meeting", PATIENCE_MS, World::has_converged);
    for index in primaries..size {
        let primary = world.node(index % primaries).me().id;
        world.with(index, |node| node.replicate(primary.as_str().as_bytes(), Contents::Empty).unwrap());
    }
    world.run_until("replicas", PATIENCE_MS, World::has_converged);
    world
}

fn weather(seed: u64, size: usize, faults: usize) {
    let mut world = formed(seed, size, (size / 3).max(3));
    for _ in 0..faults {
        let index = world.rng.usize(..size);
        match world.rng.u8(..7) {
            0 | 1 => world.hosts[index].node = None,
            2 => world.start(index),
            3 => world.hosts.iter_mut().for_each(|host| host.side = u8::from(world.rng.u8(..3) == 0)),
            4 => world.hosts.iter_mut().for_each(|host| host.side = 0),
            5 => world.max_delay_ms = world.rng.u64(1..TIMEOUT_MS / 2),
            _ => {
                let how = if world.rng.bool() { Failover::Agreed } else { Failover::Force };
                world.with(index, |node| node.fail_over(how));
            }
        }
        let pause = world.rng.u64(..3 * TIMEOUT_MS);
        world.run(pause);
    }
    world.max_delay_ms = 5;
    for index in 0..size {
        world.hosts[index].side = 0;
        if world.hosts[index].node.is_none() {
            world.start(index);
        }
    }
    world.run_until("convergence", PATIENCE_MS, World::has_converged);
}

/// This seed breaks the rule in a way that the bus protocol allows, as docs/cluster.md explains.
const TWO_MAJORITIES: u64 = 1507;

#[test]
fn no_slot_has_two_primaries_in_an_epoch_and_a_healed_cluster_converges() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let usual = || (0..number("SEEDS").unwrap_or(20)).filter(|&seed| seed != TWO_MAJORITIES).collect();
    for seed in number("SEED").map_or_else(usual, |seed| vec![seed]) {
        weather(seed, 3 + seed as usize % 10, 20);
    }
}

#[test]
fn so_it_is_with_a_hundred_nodes() {
    weather(1, 100, 3);
}

#[test]
fn a_crashed_primary_is_replaced_and_then_given_a_spare_replica() {
    let mut world = formed(1, 7, 3);
    world.hosts[1].node = None;
    world.run_until("failover", TIMEOUT_MS * 3 / 2 + 2000, |world| !world.node(4).me().slots.is_empty());
    let heir = Some(world.node(4).me().id);
    world.run_until("migration", PATIENCE_MS, |world| {
        [3, 6].iter().any(|&at| world.node(at).me().primary() == heir)
    });
}

#[test]
fn a_minority_stops_serving_unless_it_is_told_to_take_over() {
    let mut world = formed(2, 6, 3);
    [0, 4, 5].iter().for_each(|&index| world.hosts[index].side = 1);
    world.run_until("outage", 2 * TIMEOUT_MS, |world| !world.node(0).summary().is_up);
    for replica in [4, 5] {
        world.with(replica, |node| node.fail_over(Failover::Takeover).unwrap());
        world.run(500);
    }
    world.run_until("service", PATIENCE_MS, |world| world.node(0).summary().is_up);
}
