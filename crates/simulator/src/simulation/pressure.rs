//! Runs in which memory passes the limit, and fragments, at moments that the seed picks.

use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;
use slotwise_config::Config;
use slotwise_testkit::show;

use super::Simulation;
use crate::disk::{Crash, SimulatedDisk};
use crate::lives::compare_reloaded;
use crate::machine::START_MS;
use crate::server::{Server, config};

const LIMIT_BYTES: usize = 16 * 1024;
const POLICIES: [&str; 9] = [
    "allkeys-lru",
    "allkeys-lfu",
    "allkeys-lrm",
    "allkeys-random",
    "volatile-lru",
    "volatile-lfu",
    "volatile-lrm",
    "volatile-random",
    "volatile-ttl",
];

impl Simulation {
    /// Checks that the log recovers to what the server held at the end. Returns how many keys were evicted.
    pub fn check_under_pressure(seed: u64) -> Result<u64, String> {
        let (mut rng, disk) = (Rng::with_seed(seed), SimulatedDisk::new(seed));
        let policy = POLICIES[seed as usize % POLICIES.len()];
        let logged = |shards| Config { appendonly: true, ..config(shards) };
        let limited = Config { maxmemory: LIMIT_BYTES, ..logged(rng.usize(1..=6)) }
            .changed(&[(b"maxmemory-policy", policy.as_bytes())], true)
            .expect("the policy exists");
        let server = Server::boot(limited, &disk, START_MS, seed).expect("an empty disk loads");
        let mut simulation = Simulation::of(server, rng.fork(), rng.bool()).with_operator();
        simulation.has_pressure = true;
        simulation.run(1500)?;

        let live = &mut simulation.server;
        live.machine.allocated_bytes.store(0, Relaxed);
        live.settle();
        let recovered =
            Server::boot(logged(rng.usize(1..=6)), &disk.after(Crash::Kill), live.machine.now_ms(), seed);
        let mut recovered = recovered.map_err(|error| format!("recovery refused: {error}"))?;
        compare_reloaded("after recovery", recovered.contents(), live.contents())?;

        let auditor = live.connect();
        let stats = show(&live.call(auditor, &["INFO", "stats"]).expect("INFO is answered"));
        let (_, rest) = stats.split_once("evicted_keys:").expect("INFO counts evictions");
        Ok(rest
            .split(|c: char| !c.is_ascii_digit())
            .next()
            .and_then(|count| count.parse().ok())
            .expect("it is a number"))
    }

    /// An excess is small enough for one shard to evict, or so large that a step holds them all.
    pub(super) fn vary_memory(&mut self) {
        let machine = &self.server.machine;
        match self.rng.u16(..400) {
            0 => machine.allocated_bytes.store(LIMIT_BYTES + (1 << self.rng.u8(..10)), Relaxed),
            1..10 => machine.allocated_bytes.store(0, Relaxed),
            10 => machine.resident_bytes.store(self.rng.usize(..1 << 30), Relaxed),
            _ => {}
        }
    }
}
