//! CLUSTER, for the clients of a cluster's node or of a shard's own port.

use slotwise_commands::table::Reach;
use slotwise_commands::{Args, Error, Outcome};
use slotwise_store::{SLOT_COUNT, shard_of_slot, slot_of};

use super::cluster_view::{info, my_id, my_shard_id, node_lines, replicas, shards, slots};
use super::{Call, Command, Family, SessionHandler};
use crate::cluster::{Manner, NOT_IN_A_CLUSTER};
use crate::registry::REGISTRY;
use crate::registry::Run::{Local, Ordered};

pub(super) const VARIES: &str = "nondeterministic_output";

pub(super) const fn query(name: &'static str, arity: i32, run: SessionHandler) -> Command {
    Command::new(name, arity, Local(run)).flags("loading stale")
}

const fn on_slot(name: &'static str, arity: i32, run: SessionHandler) -> Command {
    Command::new(name, arity, Ordered(run)).flags("stale").reach(Reach::Database)
}

const fn replica_list(name: &'static str) -> Command {
    query(name, 3, replicas).flags("admin loading stale").tips(VARIES)
}

const fn routing_mode(name: &'static str, run: SessionHandler) -> Command {
    query(name, 1, run).flags("loading stale fast").categories("connection")
}

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family::new("cluster", "", &[
    Command::container("cluster").doc("3.0.0", "", "Describes and changes the cluster. A standalone server describes its shards, on their own ports."),
    query("cluster|info", 2, info).tips(VARIES)
        .doc("3.0.0", "", "Reports the cluster's size and health."),
    query("cluster|slots", 2, slots).tips(VARIES)
        .doc("3.0.0", "", "Lists the ranges of slots, each with its nodes."),
    query("cluster|shards", 2, shards).tips(VARIES)
        .doc("7.0.0", "", "Lists the shards, each with its slots and its nodes."),
    query("cluster|nodes", 2, node_lines).tips(VARIES)
        .doc("3.0.0", "", "Describes each node in a line of text."),
    query("cluster|myid", 2, my_id)
        .doc("3.0.0", "", "Gives this node's id."),
    query("cluster|myshardid", 2, my_shard_id).tips(VARIES)
        .doc("7.2.0", "", "Gives the id of this node's shard."),
    query("cluster|keyslot", 3, key_slot)
        .doc("3.0.0", "key", "Gives the slot that a key belongs to."),
    on_slot("cluster|countkeysinslot", 3, count_keys_in_slot)
        .doc("3.0.0", "slot", "Counts this node's keys in a slot."),
    on_slot("cluster|getkeysinslot", 4, keys_in_slot).tips(VARIES)
        .doc("3.0.0", "slot count", "Lists up to this many of this node's keys in a slot."),
    replica_list("cluster|replicas")
        .doc("5.0.0", "node-id", "Lists a primary's replicas."),
    replica_list("cluster|slaves")
        .doc("3.0.0", "node-id", "The older name of CLUSTER REPLICAS."),
    Command { run: Some(Local(help)), ..Command::help("cluster|help", "5.0.0") },
    routing_mode("readonly", |call, _| set_manner(call, |manner| manner.accepts_replica = true))
        .doc("3.0.0", "", "Lets a replica serve this connection's reads of its primary's slots."),
    routing_mode("readwrite", |call, _| set_manner(call, |manner| manner.accepts_replica = false))
        .doc("3.0.0", "", "Undoes READONLY."),
    routing_mode("asking", |call, _| set_manner(call, |manner| manner.is_asking = true)).flags("fast")
        .doc("3.0.0", "", "Lets the next command use a slot that this node is importing."),
]);

/// A standalone server's main port refuses every command here.
fn require_cluster_client(call: &Call) -> Outcome {
    if call.session.origin.is_in_cluster(&call.engine.config()) { Ok(()) } else { Err(NOT_IN_A_CLUSTER) }
}

/// A shard's own port shows only that shard's keys.
fn is_in_view(call: &Call, slot: u16) -> bool {
    call.session.origin.shard.is_none_or(|own| shard_of_slot(slot, call.engine.shard_count()) == own)
}

fn key_slot(call: &mut Call, args: &mut Args) -> Outcome {
    require_cluster_client(call)?;
    call.reply.integer(slot_of(args.bytes()?).into());
    Ok(())
}

pub(super) fn as_slot(number: i64) -> Option<u16> {
    u16::try_from(number).ok().filter(|&slot| usize::from(slot) < SLOT_COUNT)
}

fn count_keys_in_slot(call: &mut Call, args: &mut Args) -> Outcome {
    require_cluster_client(call)?;
    let slot = as_slot(args.integer()?).ok_or(Error::new("ERR Invalid slot"))?;
    let is_here = is_in_view(call, slot);
    call.reply.count(if is_here { call.db.slot_len(slot) } else { 0 });
    Ok(())
}

fn keys_in_slot(call: &mut Call, args: &mut Args) -> Outcome {
    require_cluster_client(call)?;
    let (Some(slot), Ok(count)) = (as_slot(args.integer()?), usize::try_from(args.integer()?)) else {
        return Err(Error::new("ERR Invalid slot or number of keys"));
    };
    let mut keys = Vec::new();
    if is_in_view(call, slot) {
        call.db.scan_slot(slot, count, |entry| keys.push(entry.key()));
    }
    call.reply.bulks(keys);
    Ok(())
}

fn help(call: &mut Call, args: &mut Args) -> Outcome {
    require_cluster_client(call)?;
    super::help(REGISTRY.named(args.command().as_bytes()).expect("it is running"), call.reply)
}

fn set_manner(call: &mut Call, change: fn(&mut Manner)) -> Outcome {
    require_cluster_client(call)?;
    change(&mut call.session.manner);
    call.reply.ok();
    Ok(())
}
