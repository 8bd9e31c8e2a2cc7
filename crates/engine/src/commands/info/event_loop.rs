//! The cores' event loops.

use std::sync::atomic::Ordering::Relaxed;

use super::{Fields, Sources};
use crate::stats::{CoreStats, Peak};

/// Totals are the mean core's, so that busy time over real time stays the share of capacity in use.
pub(super) fn cycles(from: &mut Sources, out: &mut Fields) {
    let cores = from.call.engine.shard_count() as u64;
    let per_second = from.sum_cores(|core| &core.cycles.per_second.value);
    let nanos_per_second = from.sum_cores(|core| &core.cycles.nanos_per_second.value);
    out.add("eventloop_cycles", from.sum_cores(|core| &core.cycles.count).div_ceil(cores));
    out.add("eventloop_duration_sum", from.sum_cores(|core| &core.cycles.nanos) / cores / 1000);
    out.add("eventloop_duration_cmd_sum", from.sum_cores(|core| &core.cycles.step_nanos) / cores / 1000);
    out.add("instantaneous_eventloop_cycles_per_sec", per_second.div_ceil(cores));
    out.add("instantaneous_eventloop_duration_usec", nanos_per_second.div_ceil(per_second.max(1) * 1000));
}

pub(super) fn debug(from: &mut Sources, out: &mut Fields) {
    let engine = from.call.engine;
    let cores = engine.shard_count() as u64;
    let highest =
        |peak: fn(&CoreStats) -> &Peak| engine.cores.iter().map(|core| peak(core).get()).max().unwrap_or(0);
    out.add("eventloop_duration_aof_sum", from.sum_cores(|core| &core.cycles.log_nanos) / cores / 1000);
    out.add("eventloop_duration_cron_sum", from.sum_cores(|core| &core.cycles.tick_nanos) / cores / 1000);
    out.add("eventloop_duration_max", highest(|core| &core.cycles.longest_nanos) / 1000);
    out.add("eventloop_cmd_per_cycle_max", highest(|core| &core.cycles.most_commands));
    out.add("order_rounds", from.sum_cores(|core| &core.rounds.count));
    out.add("order_shard_visits", from.sum_cores(|core| &core.rounds.shards));
    out.add("order_lock_held_nanos", from.sum_cores(|core| &core.rounds.lock_nanos));
}

pub(super) fn threads(from: &mut Sources, out: &mut Fields) {
    for (index, core) in from.call.engine.cores.iter().enumerate() {
        let (clients, reads, writes) = (core.clients.load(Relaxed), core.reads.get(), core.writes.get());
        out.add(&format!("io_thread_{index}"), format!("clients={clients},reads={reads},writes={writes}"));
    }
}
