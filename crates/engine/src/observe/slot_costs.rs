//! The time and traffic that each slot has cost, for CLUSTER SLOT-STATS.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use slotwise_config::{Config, SlotMetrics};
use slotwise_store::SLOT_COUNT;

#[derive(Clone, Copy)]
pub(crate) enum Cost {
    Nanos,
    BytesIn,
    BytesOut,
}

/// Takes no memory until the first charge.
#[derive(Default)]
pub(crate) struct SlotCosts(OnceLock<Box<[[AtomicU64; 3]]>>);

impl SlotCosts {
    #[inline]
    pub fn are_wanted(config: &Config) -> bool {
        (config.slot_metrics.cpu | config.slot_metrics.net) && (config.cluster_enabled || config.shard_ports)
    }

    pub fn charge(&self, slot: u16, metrics: SlotMetrics, took: Duration, bytes_in: usize, bytes_out: usize) {
        let slots = self.0.get_or_init(|| (0..SLOT_COUNT).map(|_| Default::default()).collect());
        let add = |cost: Cost, amount| _ = slots[usize::from(slot)][cost as usize].fetch_add(amount, Relaxed);
        if metrics.cpu {
            add(Cost::Nanos, took.as_nanos() as u64);
        }
        if metrics.net {
            add(Cost::BytesIn, bytes_in as u64);
            add(Cost::BytesOut, bytes_out as u64);
        }
    }

    pub fn get(&self, slot: u16, cost: Cost) -> u64 {
        self.0.get().map_or(0, |slots| slots[usize::from(slot)][cost as usize].load(Relaxed))
    }

    pub fn reset_where(&self, is_chosen: impl Fn(u16) -> bool) {
        for (_, costs) in (0..).zip(self.0.get().into_iter().flatten()).filter(|&(slot, _)| is_chosen(slot)) {
            costs.iter().for_each(|cost| cost.store(0, Relaxed));
        }
    }
}
