//! Real Sentinels and modelled servers, under seeded delays, partitions, crashes and failing disks.
//! `SEEDS=n` runs more of them, and `SEED=n` replays one.

mod world;

use world::{SERVERS, World};

fn seeds() -> std::ops::Range<u64> {
    let variable = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    variable("SEED").map_or(0..variable("SEEDS").unwrap_or(12), |seed| seed..seed + 1)
}

fn acquainted(seed: u64, sentinels: usize, quorum: usize) -> World {
    let mut world = World::new(seed, sentinels, quorum);
    world.run(5000);
    world
}

#[test]
fn an_epoch_has_one_leader_and_all_agree_after_healing() {
    let mut elections = 0;
    for seed in seeds() {
        let mut world = acquainted(seed, 3 + seed as usize % 3, 1 + seed as usize % 2);
        for _ in 0..15 {
            world.disturb();
            let time = world.rng.u64(200..6000);
            world.run(time);
        }
        world.heal();
        world.run(90_000);
        world.agreed_primary();
        elections += world.count("+elected-leader");
    }
    assert!(elections > 0);
}

#[test]
fn priority_then_offset_then_run_id_choose_the_replica() {
    let cases = [
        ([100, 10, 100], [9, 2, 9], 2),
        ([0, 100, 100], [9, 2, 3], 3),
        ([100; 3], [5; 3], 1),
        // Those that never synced come last.
        ([10, 10, 100], [0, 1, 9], 3),
    ];
    for (priorities, offsets, best) in cases {
        let mut world = acquainted(1, 3, 2);
        for (at, server) in world.servers[1..].iter_mut().enumerate() {
            (server.priority, server.offset) = (priorities[at], offsets[at]);
        }
        world.crash(0);
        assert_eq!(primary_after_healing(world), best);
    }
}

/// Server 1 is the best replica, and server 2 the next.
fn ranked(seed: u64) -> World {
    let mut world = acquainted(seed, 3, 2);
    (world.servers[1].offset, world.servers[2].offset) = (9, 8);
    world.run(11_000);
    world
}

fn primary_after_healing(mut world: World) -> usize {
    world.run(30_000);
    world.heal();
    world.run(30_000);
    world.agreed_primary()
}

#[test]
fn a_replica_that_restarted_empty_is_not_chosen_for_its_old_offset() {
    let mut world = ranked(5);
    world.reboot(1);
    world.crash(0);
    assert_eq!(primary_after_healing(world), 2);
}

#[test]
fn the_best_replica_is_chosen_though_its_connection_has_just_closed() {
    let mut world = ranked(6);
    world.crash(0);
    world.run_until("+elected-leader");
    world.crash(1);
    world.start(1);
    assert_eq!(primary_after_healing(world), 1);
}

#[test]
fn a_candidate_that_votes_for_a_later_one_gives_way() {
    let mut world = ranked(7);
    world.crash(0);
    world.run_until("+try-failover");
    let candidate = *world.votes.keys().next().unwrap();
    world.command(candidate, "is-master-down-by-addr", &["127.0.0.1", "1", "2", &"a".repeat(40)]);
    world.run(3000);
    assert_eq!((world.count("+vote-for-leader"), world.count("+elected-leader")), (4, 0));
    assert_eq!(primary_after_healing(world), 1);
}

#[test]
fn a_restarted_primary_that_keeps_loading_is_replaced_only_on_request() {
    for (period, primary) in [("0", 0), ("2000", 1)] {
        let mut world = ranked(8);
        for node in SERVERS..SERVERS + 3 {
            world.command(node, "set", &["m", "master-reboot-down-after-period", period]);
        }
        world.reboot(0);
        world.servers[0].is_loading = true;
        assert_eq!(primary_after_healing(world), primary);
    }
}

#[test]
fn a_minority_promotes_nothing_even_with_a_quorum() {
    let mut world = acquainted(2, 3, 1);
    world.sides[SERVERS] = true;
    world.sides[1] = true;
    world.run(30_000);
    assert!(world.count("-failover-abort-not-elected") > 0);
    assert_eq!(world.count("+elected-leader"), 0);
    world.heal();
    world.run(30_000);
    world.agreed_primary();
}

#[test]
fn sentinels_that_cannot_save_elect_nobody() {
    let mut world = acquainted(3, 3, 2);
    world.disks.iter_mut().for_each(|disk| disk.is_full = true);
    world.crash(0);
    world.run(30_000);
    assert!(world.count("+try-failover") > 0);
    assert_eq!(world.count("+elected-leader"), 0);
}

#[test]
fn after_a_pause_sentinels_only_watch_for_a_while() {
    let mut world = acquainted(4, 3, 2);
    world.crash(0);
    world.now += 5000;
    world.run(25_000);
    assert_eq!((world.count("+tilt"), world.count("+sdown")), (3, 0));
    world.run(30_000);
    assert_eq!((world.count("-tilt"), world.count("+switch-master")), (3, 3));
}

#[test]
fn damaged_replies_and_hellos_break_nothing_that_a_restart_needs() {
    for seed in seeds().take(3) {
        let mut world = acquainted(seed, 3, 2);
        world.is_garbling = true;
        world.run(20_000);
        for node in SERVERS..SERVERS + 3 {
            world.crash(node);
        }
        world.heal();
        world.run(100);
        assert_eq!(world.count("+monitor"), 6);
    }
}
