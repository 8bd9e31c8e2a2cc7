//! The server's place among others.

use std::time::Duration;

use slotwise_replication::{Greeting, ID_LEN, Stage};

use super::{Fields, Sources};
use crate::replication::{Handover, LinkStage};
use crate::round::lock;

pub(super) fn replication(from: &mut Sources, out: &mut Fields) {
    let (engine, config) = (from.call.engine, from.call.engine.config());
    let failover_state = Handover::failover_state(&lock(&engine.replication.handover));
    let (link, now) = (lock(&engine.replication.link).clone(), engine.host.uptime());
    let source = &engine.replication.feed().source;
    let seconds_since = |time: Duration| now.saturating_sub(time).as_secs() as i64;
    out.add("role", if config.replicaof.is_some() { "slave" } else { "master" });
    if let Some(primary) = &config.replicaof {
        let (is_up, is_syncing) = (link.stage == LinkStage::Up, link.stage == LinkStage::Syncing);
        out.add("master_host", &primary.host);
        out.add("master_port", primary.port);
        out.add("master_link_status", if is_up { "up" } else { "down" });
        out.add("master_last_io_seconds_ago", if is_up { seconds_since(link.last_heard) } else { -1 });
        out.add("master_sync_in_progress", u8::from(is_syncing));
        out.add("slave_read_repl_offset", link.read_offset.max(source.offset()));
        out.add("slave_repl_offset", source.offset());
        out.add("master_current_sync_attempts", link.attempts);
        if is_syncing {
            out.add("master_sync_read_bytes", link.snapshot_bytes);
            out.add("master_sync_last_io_seconds_ago", seconds_since(link.last_heard));
        }
        if !is_up {
            out.add("master_link_down_since_seconds", link.down_since.map_or(-1, seconds_since));
        }
        out.add("slave_priority", config.replica_priority);
        out.add("slave_read_only", u8::from(config.replica_read_only));
        out.add("replica_announced", u8::from(config.replica_announced));
    }
    out.add("connected_slaves", source.replicas.len());
    if config.min_replicas_to_write != 0 && config.min_replicas_max_lag != 0 {
        out.add("min_slaves_good_slaves", source.good_replicas(now, &config));
    }
    for (number, replica) in source.replicas.iter().enumerate() {
        let (state, lag) = match replica.stage {
            Stage::AwaitingSnapshot => ("wait_bgsave", 0),
            Stage::ReceivingSnapshot(_) | Stage::Loading => ("send_bulk", 0),
            Stage::Online => ("online", seconds_since(replica.last_heard)),
        };
        let (Greeting { host, port, .. }, offset) = (&replica.greeting, replica.acknowledged);
        out.add(
            &format!("slave{number}"),
            format!("ip={host},port={port},state={state},offset={offset},lag={lag}"),
        );
    }
    out.add("master_failover_state", failover_state);
    out.add("master_replid", &source.id);
    out.add("master_replid2", source.former.as_ref().map_or("0".repeat(ID_LEN), |(id, _)| id.clone()));
    out.add("master_repl_offset", source.offset());
    out.add("second_repl_offset", source.former.as_ref().map_or(-1, |(_, until)| *until as i64 + 1));
    let (first, len) = source.backlog().unwrap_or_default();
    out.add("repl_backlog_active", u8::from(source.backlog().is_some()));
    out.add("repl_backlog_size", config.repl_backlog_size);
    out.add("repl_backlog_first_byte_offset", first);
    out.add("repl_backlog_histlen", len);
}

pub(super) fn cluster(from: &mut Sources, out: &mut Fields) {
    out.add("cluster_enabled", u8::from(from.call.session.origin.is_in_cluster(&from.call.engine.config())));
}
