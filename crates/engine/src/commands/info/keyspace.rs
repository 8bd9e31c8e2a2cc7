//! The keys, by shard and by database.

use std::sync::atomic::Ordering::Relaxed;

use slotwise_store::DbStats;

use super::{Fields, Sources};

/// The figures from `clients` on are those of the shard's core, which serves its own connections on any shard.
pub(super) fn shards(Sources { call, .. }: &mut Sources, out: &mut Fields) {
    for (index, (shard, core)) in call.db.held().zip(&call.engine.cores).enumerate() {
        let keys: usize = (0..call.engine.db_count).map(|db| shard.db_stats(db).keys).sum();
        let (stats, memory) = (&shard.stats, shard.estimated_bytes());
        let (clients, commands) = (core.clients.load(Relaxed), core.commands.get());
        out.add(
            &format!("shard{index}"),
            format!(
                "keys={keys},memory={memory},hits={},misses={},changes={},steps={},busy_usec={},\
                 clients={clients},commands={commands},core_busy_usec={}",
                stats.hits,
                stats.misses,
                stats.changes,
                stats.steps,
                stats.busy_nanos / 1000,
                core.cycles.nanos.get() / 1000
            ),
        );
    }
}

pub(super) fn keyspace(Sources { call, .. }: &mut Sources, out: &mut Fields) {
    for db in 0..call.engine.db_count {
        let DbStats { keys, expiring, deadline_sum, with_expiring_fields } = call.db.db_stats(db);
        if keys > 0 {
            let mean_deadline = deadline_sum.checked_div(expiring as u128).unwrap_or(0);
            let avg_ttl = mean_deadline.saturating_sub(call.db.now().into());
            out.add(
                &format!("db{db}"),
                format!("keys={keys},expires={expiring},avg_ttl={avg_ttl},subexpiry={with_expiring_fields}"),
            );
        }
    }
}
