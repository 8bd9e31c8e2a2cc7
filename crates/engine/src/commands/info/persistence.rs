//! The Persistence section.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::{Fields, Sources};
use crate::persistence::{History, Purpose};

pub(super) fn persistence(from: &mut Sources, out: &mut Fields) {
    let engine = from.call.engine;
    let (persistence, config, status) =
        (&engine.persistence, engine.config(), engine.persistence.status().clone());
    let verdict = |failed: bool| if failed { "err" } else { "ok" };
    let seconds = |time: Option<Duration>| time.map_or(-1, |time| time.as_secs() as i64);
    let running_for = |purpose, history: &History| {
        (status.running == Some(purpose)).then(|| engine.host.uptime() - history.last_start)
    };
    let (saving, rewriting) =
        (running_for(Purpose::Save, &status.saves), running_for(Purpose::Rewrite, &status.rewrites));
    let loading = persistence.loading.load(Relaxed);
    out.add("loading", u8::from(loading));
    out.add("async_loading", 0);
    out.add(
        "rdb_changes_since_last_save",
        from.sum_shards(|shard| shard.stats.changes).saturating_sub(status.changes_at_last_save),
    );
    out.add("rdb_bgsave_in_progress", u8::from(saving.is_some()));
    out.add("rdb_last_save_time", status.last_save_unix.as_secs());
    out.add("rdb_last_bgsave_status", verdict(status.saves.failures_in_a_row > 0));
    out.add("rdb_last_bgsave_time_sec", seconds(status.saves.last_duration));
    out.add("rdb_current_bgsave_time_sec", seconds(saving));
    out.add("rdb_saves", status.saves.count);
    out.add("rdb_saves_consecutive_failures", status.saves.failures_in_a_row);
    out.add("rdb_last_load_keys_expired", status.load.keys_expired);
    out.add("rdb_last_load_keys_loaded", status.load.keys_loaded);
    out.add("aof_enabled", u8::from(config.appendonly));
    out.add("aof_rewrite_in_progress", u8::from(rewriting.is_some()));
    out.add("aof_rewrite_scheduled", u8::from(status.rewrite_scheduled));
    out.add("aof_last_rewrite_time_sec", seconds(status.rewrites.last_duration));
    out.add("aof_current_rewrite_time_sec", seconds(rewriting));
    out.add("aof_last_bgrewrite_status", verdict(status.rewrites.failures_in_a_row > 0));
    out.add("aof_rewrites", status.rewrites.count);
    out.add("aof_rewrites_consecutive_failures", status.rewrites.failures_in_a_row);
    out.add("aof_last_write_status", verdict(persistence.log_is_failing(&config)));
    if config.appendonly {
        out.add("aof_current_size", persistence.log_bytes(&status));
        out.add("aof_base_size", status.base_bytes);
    }
    if loading {
        let (loaded, total) = (status.load.loaded_bytes, status.load.total_bytes);
        let elapsed = engine.host.uptime() - status.load.started;
        let seconds_left = elapsed.as_secs_f64() * total.saturating_sub(loaded) as f64 / loaded as f64;
        out.add("loading_start_time", engine.host.unix_time().saturating_sub(elapsed).as_secs());
        // Redis says 1 while it cannot tell.
        out.add("loading_eta_seconds", if loaded == 0 { 1 } else { seconds_left as u64 });
        out.add("loading_total_bytes", total);
        out.add("loading_loaded_bytes", loaded);
        out.add("loading_loaded_perc", format!("{:.2}", 100.0 * loaded as f64 / total.max(1) as f64));
    }
}
