//! Decides when the shards make a pass of defragmentation.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use slotwise_config::Config;
use slotwise_store::Keyspace;

use crate::Engine;

pub(crate) struct Defragmenter {
    /// For each shard, whether it is in a pass.
    running: Box<[AtomicBool]>,
    /// Resident memory beyond use when the last pass began, or 0 if that has since been small.
    last_waste_bytes: AtomicUsize,
}

impl Defragmenter {
    pub fn new(shards: usize) -> Defragmenter {
        let running = (0..shards).map(|_| AtomicBool::new(false)).collect();
        Defragmenter { running, last_waste_bytes: AtomicUsize::new(0) }
    }

    #[inline]
    pub fn is_running_on(&self, shard: usize) -> bool {
        self.running[shard].load(Relaxed)
    }

    pub fn is_running(&self) -> bool {
        self.running.iter().any(|shard| shard.load(Relaxed))
    }

    /// Each core sees this at its next tick. A shard that is in a pass goes on with it.
    pub fn start(&self) {
        self.running.iter().for_each(|shard| shard.store(true, Relaxed));
    }

    pub fn run_slice(&self, db: &mut Keyspace, shard: usize) {
        if !db.defragment_slice(shard) {
            self.running[shard].store(false, Relaxed);
        }
    }

    /// Waste that the last pass left as it was is not of the kind that a pass removes.
    fn review(&self, config: &Config, used_bytes: usize, resident_bytes: usize) {
        let waste = resident_bytes.saturating_sub(used_bytes);
        let share = used_bytes / 100 * config.active_defrag_threshold_lower;
        let tolerated = config.active_defrag_ignore_bytes.max(share);
        if waste <= tolerated {
            self.last_waste_bytes.store(0, Relaxed);
        } else if waste.abs_diff(self.last_waste_bytes.load(Relaxed)) > tolerated / 2 {
            self.last_waste_bytes.store(waste, Relaxed);
            self.start();
        }
    }
}

impl Engine {
    /// Makes system calls, so it is for once a second.
    pub(crate) fn review_fragmentation(&self, config: &Config) {
        let defragmenter = &self.memory.defragmenter;
        if config.activedefrag && !defragmenter.is_running() && !self.persistence.loading.load(Relaxed) {
            let process = self.host.process();
            defragmenter.review(config, process.allocated_bytes, process.resident_bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passes_follow_each_other_only_while_the_waste_is_large_and_changes() {
        let starts_pass = |defragmenter: &Defragmenter, used_mb: usize, resident_mb: usize| {
            defragmenter.review(&Config::default(), used_mb << 20, resident_mb << 20);
            defragmenter.running[0].swap(false, Relaxed)
        };
        let defragmenter = Defragmenter::new(1);
        let history = [(1, 10), (1000, 1100), (100, 1100), (100, 300), (100, 299), (100, 110), (100, 300)];
        let started = history.map(|(used, resident)| starts_pass(&defragmenter, used, resident));
        assert_eq!(started, [false, false, true, true, false, false, true]);
    }
}
