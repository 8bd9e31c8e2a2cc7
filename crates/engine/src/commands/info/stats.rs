//! The Stats section.

use super::{Fields, Sources};
use crate::push::Topic;
use crate::round::lock;

pub(super) fn stats(from: &mut Sources, out: &mut Fields) {
    let engine = from.call.engine;
    out.add("total_connections_received", engine.connections_admitted.get());
    out.add("total_commands_processed", from.sum_cores(|core| &core.commands));
    out.add("instantaneous_ops_per_sec", from.sum_cores(|core| &core.commands_per_second.value));
    out.add("total_net_input_bytes", from.sum_cores(|core| &core.input_bytes));
    out.add("total_net_output_bytes", from.sum_cores(|core| &core.output_bytes));
    let kbps = |bytes: u64| format!("{:.2}", bytes as f64 / 1024.0);
    out.add("instantaneous_input_kbps", kbps(from.sum_cores(|core| &core.input_per_second.value)));
    out.add("instantaneous_output_kbps", kbps(from.sum_cores(|core| &core.output_per_second.value)));
    out.add("total_reads_processed", from.sum_cores(|core| &core.reads));
    out.add("total_writes_processed", from.sum_cores(|core| &core.writes));
    super::event_loop::cycles(from, out);
    out.add("total_net_repl_input_bytes", from.sum_cores(|core| &core.replication_input_bytes));
    out.add("total_net_repl_output_bytes", from.sum_cores(|core| &core.replication_output_bytes));
    out.add("rejected_connections", engine.connections_refused.get());
    out.add("expired_subkeys", from.sum_shards(|shard| shard.stats.expired_fields));
    out.add("expired_subkeys_active", from.sum_shards(|shard| shard.stats.expired_fields_actively));
    out.add("expired_keys", from.sum_shards(|shard| shard.stats.expired));
    out.add("expired_keys_active", from.sum_shards(|shard| shard.stats.expired_actively));
    out.add("expire_cycle_cpu_milliseconds", from.sum_cores(|core| &core.expiry_nanos) / 1_000_000);
    out.add("evicted_keys", from.sum_shards(|shard| shard.stats.evicted));
    for (reason, count) in ["auth", "cmd", "key", "channel", "tls_cert"].iter().zip(&engine.access.refusals) {
        out.add(&format!("acl_access_denied_{reason}"), count.get());
    }
    out.add("evicted_scripts", engine.scripts.cache.evictions.get());
    out.add("keyspace_hits", from.sum_shards(|shard| shard.stats.hits));
    out.add("keyspace_misses", from.sum_shards(|shard| shard.stats.misses));
    for (field, topic) in
        ["pubsub_channels", "pubsub_patterns", "pubsubshard_channels"].into_iter().zip(Topic::ALL)
    {
        out.add(field, engine.channels.read().of(topic).len());
    }
    let (tracked_keys, readers) = engine.tracking.sizes();
    out.add("tracking_total_keys", tracked_keys);
    out.add("tracking_total_items", readers);
    out.add("tracking_total_prefixes", engine.tracking.trackers().by_prefix.len());
    let sync_counts = from.call.engine.replication.feed().source.sync_counts;
    for (name, count) in ["sync_full", "sync_partial_ok", "sync_partial_err"].into_iter().zip(sync_counts) {
        out.add(name, count);
    }
    out.add("evicted_clients", from.sum_cores(|core| &core.evicted_clients));
    out.add(
        "client_output_buffer_limit_disconnections",
        from.sum_cores(|core| &core.output_limit_disconnections),
    );
    let slow = lock(&engine.observers.slow_log).totals;
    out.add("slowlog_commands_count", slow.count);
    out.add("slowlog_commands_time_ms_max", format!("{:.2}", slow.longest.as_secs_f64() * 1e3));
    out.add("slowlog_commands_time_ms_sum", format!("{:.2}", slow.time.as_secs_f64() * 1e3));
    out.add("latest_fork_usec", 0);
    out.add("total_forks", 0);
    out.add("migrate_cached_sockets", engine.migration_links.count());
    out.add("total_error_replies", lock(&engine.observers.errors).total);
    out.add(
        "client_query_buffer_limit_disconnections",
        from.sum_cores(|core| &core.query_limit_disconnections),
    );
}
