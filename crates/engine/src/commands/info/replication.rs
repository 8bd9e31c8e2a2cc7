//! The server's place among others.

use super::{Fields, Sources};

pub(super) fn replication(_: &mut Sources, out: &mut Fields) {
    out.add("role", "master");
    out.add("connected_slaves", 0);
    out.add("master_failover_state", "no-failover");
    out.add("master_repl_offset", 0);
    out.add("repl_backlog_active", 0);
}

pub(super) fn cluster(from: &mut Sources, out: &mut Fields) {
    out.add("cluster_enabled", u8::from(from.call.session.origin.shard.is_some()));
}
