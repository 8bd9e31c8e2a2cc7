mod client_memory;
mod damage;
mod faults;
mod permissions;
mod replication;
mod slots;
mod strangers;
mod switching;

use crate::disk::SimulatedDisk;
use crate::lives::check_crashes;
use crate::simulation::Simulation;

/// `SEED` replays one run, and `SEEDS` sets how many there are.
fn for_seeds(usual: u64, check: impl Fn(u64) -> Result<(), String>) {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    for seed in number("SEED").map_or(0..number("SEEDS").unwrap_or(usual), |seed| seed..seed + 1) {
        // An assertion in the engine needs its seed too.
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(seed)));
        if let Err(fault) = outcome.unwrap_or_else(|_| Err("the panic above".into())) {
            panic!("replay with SEED={seed}: {fault}");
        }
    }
}

#[test]
fn every_history_matches_one_thread() {
    for_seeds(64, |seed| Simulation::new(seed, 1 + seed as usize % 16).check(3000));
}

#[test]
fn a_broken_order_is_caught() {
    assert!((0..5).all(|seed| Simulation::new(seed, 4).with_broken_order().check(3000).is_err()));
}

#[test]
fn every_crash_leaves_a_prefix_that_holds_what_was_acknowledged() {
    for_seeds(40, |seed| check_crashes(seed, SimulatedDisk::new(seed)));
}

#[test]
fn a_disk_that_ignores_the_syncs_of_segments_is_caught() {
    let outcome = |seed| check_crashes(seed, SimulatedDisk::new(seed).ignoring_syncs_of("aof"));
    assert!((0..200).any(|seed| outcome(seed).is_err_and(|fault| fault.contains("that round is lost"))));
}

#[test]
fn a_log_written_under_eviction_and_defragmentation_recovers_the_live_state() {
    let evicted = std::cell::Cell::new(0);
    for_seeds(18, |seed| {
        Simulation::check_under_pressure(seed).map(|keys| evicted.set(evicted.get() + keys))
    });
    assert!(evicted.get() > 0);
}

#[test]
fn pushes_and_replies_come_in_the_order_of_one_thread() {
    for_seeds(32, |seed| Simulation::of_listeners(seed, 1 + seed as usize % 8).check_pushes(600));
}

#[test]
fn a_broken_order_of_pushes_is_caught() {
    assert!(
        (0..5).any(|seed| Simulation::of_listeners(seed, 4).with_broken_order().check_pushes(600).is_err())
    );
}
