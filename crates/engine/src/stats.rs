//! Counters that one core writes and any core may read.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::observe::Tallies;

/// Has one writer, so adding needs no locked instruction. Anyone may reset it.
#[derive(Default)]
pub(crate) struct Counter {
    total: AtomicU64,
    total_at_reset: AtomicU64,
}

impl Counter {
    #[inline]
    pub fn add(&self, amount: u64) {
        self.set(self.total() + amount);
    }

    #[inline]
    pub fn set(&self, value: u64) {
        self.total.store(value, Relaxed);
    }

    #[inline]
    pub fn total(&self) -> u64 {
        self.total.load(Relaxed)
    }

    /// The count since the last reset.
    pub fn get(&self) -> u64 {
        self.total().saturating_sub(self.total_at_reset.load(Relaxed))
    }

    pub fn reset(&self) {
        self.total_at_reset.store(self.total(), Relaxed);
    }
}

/// The highest value since the last reset. It has one writer.
#[derive(Default)]
pub(crate) struct Peak(AtomicU64);

impl Peak {
    #[inline]
    pub fn raise_to(&self, value: u64) {
        if value > self.get() {
            self.0.store(value, Relaxed);
        }
    }

    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// How much a counter grew in a second, when it was last sampled.
#[derive(Default)]
pub(crate) struct Rate {
    pub value: Counter,
    last_total: AtomicU64,
}

impl Rate {
    pub fn sample(&self, counter: &Counter, period: Duration) {
        let growth = counter.total() - self.last_total.swap(counter.total(), Relaxed);
        // What came before a reset does not count.
        self.value.set((growth.min(counter.get()) as f64 / period.as_secs_f64()).round() as u64);
    }
}

/// The turns of a core's loop that did some work.
#[derive(Default)]
pub(crate) struct Cycles {
    pub count: Counter,
    pub nanos: Counter,
    /// Of that time, what went on running steps, on writing the log and on ticks.
    pub step_nanos: Counter,
    pub log_nanos: Counter,
    pub tick_nanos: Counter,
    pub longest_nanos: Peak,
    pub most_commands: Peak,
    pub per_second: Rate,
    pub nanos_per_second: Rate,
}

impl Cycles {
    pub fn reset(&self) {
        let counters = [&self.count, &self.nanos, &self.step_nanos, &self.log_nanos, &self.tick_nanos];
        counters.into_iter().for_each(Counter::reset);
        [&self.longest_nanos, &self.most_commands].into_iter().for_each(|peak| peak.0.store(0, Relaxed));
    }
}

/// The rounds that a core has published.
#[derive(Default)]
pub(crate) struct Rounds {
    pub count: Counter,
    /// The shards that each needed, added up.
    pub shards: Counter,
    /// How long they held the order's lock, estimated from a sample.
    pub lock_nanos: Counter,
}

impl Rounds {
    const TIMED_EVERY: u64 = 16;

    #[inline]
    pub fn is_timed(&self) -> bool {
        self.count.total().is_multiple_of(Self::TIMED_EVERY)
    }

    pub fn time(&self, held: Duration) {
        self.lock_nanos.add(held.as_nanos() as u64 * Self::TIMED_EVERY);
    }

    pub fn reset(&self) {
        [&self.count, &self.shards, &self.lock_nanos].into_iter().for_each(Counter::reset);
    }
}

#[derive(Default)]
pub(crate) struct CoreStats {
    pub commands: Counter,
    pub commands_per_second: Rate,
    pub input_bytes: Counter,
    pub output_bytes: Counter,
    /// The parts of those two that are a stream or a snapshot.
    pub replication_input_bytes: Counter,
    pub replication_output_bytes: Counter,
    pub input_per_second: Rate,
    pub output_per_second: Rate,
    pub reads: Counter,
    pub writes: Counter,
    pub cycles: Cycles,
    pub rounds: Rounds,
    /// Written by whichever core holds this one's shard.
    pub expiry_nanos: Counter,
    /// The uptime at the last tick that found its rounds finishing.
    pub progress_at_ms: Counter,
    pub query_limit_disconnections: Counter,
    pub output_limit_disconnections: Counter,
    pub evicted_clients: Counter,
    pub clients: AtomicUsize,
    /// What those of its clients hold that hold more than a few kilobytes.
    pub client_bytes: AtomicUsize,
    pub tallies: Tallies,
}

impl CoreStats {
    /// Each with the counter that it follows.
    pub fn rates(&self) -> [(&Rate, &Counter); 5] {
        [
            (&self.commands_per_second, &self.commands),
            (&self.input_per_second, &self.input_bytes),
            (&self.output_per_second, &self.output_bytes),
            (&self.cycles.per_second, &self.cycles.count),
            (&self.cycles.nanos_per_second, &self.cycles.nanos),
        ]
    }

    pub fn replace_client_bytes(&self, before: usize, after: usize) {
        self.client_bytes.store(self.client_bytes.load(Relaxed) - before + after, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_forgets_what_came_before_a_reset() {
        let (rate, counter) = (Rate::default(), Counter::default());
        counter.add(1000);
        counter.reset();
        for (added, per_second) in [(10, 5), (40, 20)] {
            counter.add(added);
            rate.sample(&counter, Duration::from_secs(2));
            assert_eq!(rate.value.get(), per_second);
        }
    }
}
