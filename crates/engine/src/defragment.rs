//! Decides when the shards defragment.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use slotwise_config::Config;
use slotwise_store::Keyspace;

use crate::Engine;
use crate::round::lock;

pub(crate) struct Defragmenter {
    /// For each shard, whether it is in a pass.
    running: Box<[AtomicBool]>,
    history: Mutex<History>,
}

#[derive(Default)]
struct History {
    /// The least that resident memory has been above use: code, stacks and the like.
    fixed_bytes: Option<usize>,
    last_used_bytes: usize,
    /// At the last start, unless the waste has been small since.
    last_start: Option<Reading>,
}

#[derive(Clone, Copy)]
struct Reading {
    used_bytes: usize,
    waste_bytes: usize,
    /// Growth fills the gaps by itself.
    is_growing: bool,
}

impl History {
    fn read(&mut self, used_bytes: usize, resident_bytes: usize) -> Reading {
        let unused = resident_bytes.saturating_sub(used_bytes);
        let fixed = self.fixed_bytes.insert(self.fixed_bytes.unwrap_or(unused).min(unused));
        let before = std::mem::replace(&mut self.last_used_bytes, used_bytes);
        Reading { used_bytes, waste_bytes: unused - *fixed, is_growing: used_bytes > before + before / 32 }
    }

    /// Waste that the last pass left as it was is not a pass's to remove, unless deletes went on behind it.
    fn calls_for_pass(&mut self, now: Reading, config: &Config) -> bool {
        let share = now.used_bytes / 100 * config.active_defrag_threshold_lower;
        let tolerated = config.active_defrag_ignore_bytes.max(share);
        if now.waste_bytes <= tolerated {
            self.last_start = None;
            return false;
        }
        let has_changed = self.last_start.is_none_or(|last| {
            now.waste_bytes.abs_diff(last.waste_bytes) > tolerated / 2
                || now.used_bytes < last.used_bytes / 8 * 7
        });
        let starts = has_changed && !now.is_growing;
        if starts {
            self.last_start = Some(now);
        }
        starts
    }
}

impl Defragmenter {
    pub fn new(shards: usize) -> Defragmenter {
        Defragmenter {
            running: (0..shards).map(|_| AtomicBool::new(false)).collect(),
            history: Mutex::default(),
        }
    }

    #[inline]
    pub fn is_running_on(&self, shard: usize) -> bool {
        self.running[shard].load(Relaxed)
    }

    pub fn is_running(&self) -> bool {
        (0..self.running.len()).any(|shard| self.is_running_on(shard))
    }

    /// Each core sees this at its next tick. A shard that is in a pass goes on from where it is.
    pub fn start(&self) {
        self.running.iter().for_each(|shard| shard.store(true, Relaxed));
    }

    pub fn run_slice(&self, db: &mut Keyspace, shard: usize) {
        if !db.defragment_slice(shard) {
            self.running[shard].store(false, Relaxed);
        }
    }
}

impl Engine {
    /// Makes system calls, so it is for once a second.
    pub(crate) fn review_fragmentation(&self, config: &Config) {
        let (defragmenter, process) = (&self.memory.defragmenter, self.host.process());
        let mut history = lock(&defragmenter.history);
        let reading = history.read(process.allocated_bytes, process.resident_bytes);
        let may_start =
            config.activedefrag && !defragmenter.is_running() && !self.persistence.loading.load(Relaxed);
        if may_start && history.calls_for_pass(reading, config) {
            defragmenter.start();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passes_start_only_while_the_waste_is_large_and_something_has_changed() {
        let mut history = History::default();
        for (used_mb, resident_mb, starts) in [
            (1, 40, false),
            (500, 900, false),
            (1000, 1200, false),
            (1000, 1200, false),
            (200, 1200, true),
            (200, 400, true),
            (200, 399, false),
            (100, 299, true),
            (100, 150, false),
            (100, 299, true),
        ] {
            let reading = history.read(used_mb << 20, resident_mb << 20);
            assert_eq!(
                history.calls_for_pass(reading, &Config::default()),
                starts,
                "{used_mb} of {resident_mb}"
            );
        }
    }
}
