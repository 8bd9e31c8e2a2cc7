//! On a shard's own port, the server describes itself as a cluster with one primary per shard.

use std::net::SocketAddr;
use std::ops::RangeInclusive;

use slotwise_commands::table::Reach;
use slotwise_commands::{Args, Error, Outcome};
use slotwise_resp::Reply;
use slotwise_store::{SLOT_COUNT, shard_of_slot, slot_of};

use super::fields::Fields;
use super::identity::Identity;
use super::{Call, Command, Family, SessionHandler};
use crate::cluster::Manner;
use crate::registry::REGISTRY;
use crate::registry::Run::{Local, Ordered};

const VARIES: &str = "nondeterministic_output";

const fn query(name: &'static str, arity: i32, run: SessionHandler) -> Command {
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
    Command::container("cluster").doc("3.0.0", "", "Describes the shards as a cluster. Only on a shard port."),
    query("cluster|info", 2, info).tips(VARIES)
        .doc("3.0.0", "", "Reports the cluster's size and health."),
    query("cluster|slots", 2, slots).tips(VARIES)
        .doc("3.0.0", "", "Lists the ranges of slots, each with its node."),
    query("cluster|shards", 2, shards).tips(VARIES)
        .doc("7.0.0", "", "Lists the shards, each with its slots and its node."),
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
        .doc("5.0.0", "node-id", "Lists a node's replicas, of which a shard has none."),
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

struct Node {
    id: String,
    address: SocketAddr,
    slots: Vec<RangeInclusive<usize>>,
}

/// Every command here starts with this, so that the main port refuses it.
fn own_shard(call: &Call) -> Result<usize, Error> {
    call.session.origin.shard.ok_or(Error::new("ERR This instance has cluster support disabled"))
}

/// In the order of their shards.
fn nodes(call: &Call) -> Result<Vec<Node>, Error> {
    own_shard(call)?;
    let node = |shard| Node {
        id: Identity::Node(shard).id(call.engine),
        address: call.session.origin.address_of_shard(shard).expect("a shard port is a TCP port"),
        slots: Vec::new(),
    };
    let mut nodes: Vec<_> = (0..call.engine.shard_count()).map(node).collect();
    for slot in 0..SLOT_COUNT {
        let ranges = &mut nodes[shard_of_slot(slot as u16, call.engine.shard_count())].slots;
        let adjoining = ranges.pop_if(|range| range.end() + 1 == slot);
        ranges.push(adjoining.map_or(slot, |range| *range.start())..=slot);
    }
    Ok(nodes)
}

/// Cluster tools expect each primary to have an epoch of its own.
fn epoch(shard: usize) -> usize {
    shard + 1
}

fn info(call: &mut Call, _: &mut Args) -> Outcome {
    let (own, count) = (own_shard(call)?, call.engine.shard_count());
    let mut out = Fields::default();
    out.add("cluster_state", "ok");
    out.add("cluster_slots_assigned", SLOT_COUNT);
    out.add("cluster_slots_ok", SLOT_COUNT);
    out.add("cluster_slots_pfail", 0);
    out.add("cluster_slots_fail", 0);
    out.add("cluster_known_nodes", count);
    out.add("cluster_size", count);
    out.add("cluster_current_epoch", epoch(count - 1));
    out.add("cluster_my_epoch", epoch(own));
    out.add("cluster_stats_messages_sent", 0);
    out.add("cluster_stats_messages_received", 0);
    call.reply.text(out.text());
    Ok(())
}

fn reply_bounds(reply: &mut Reply, range: &RangeInclusive<usize>) {
    reply.count(*range.start());
    reply.count(*range.end());
}

fn slots(call: &mut Call, _: &mut Args) -> Outcome {
    let (nodes, reply) = (nodes(call)?, &mut *call.reply);
    let mut ranges: Vec<_> =
        nodes.iter().flat_map(|node| node.slots.iter().map(move |range| (range, node))).collect();
    ranges.sort_by_key(|(range, _)| range.start());
    reply.array(ranges.len());
    for (range, node) in ranges {
        reply.array(3);
        reply_bounds(reply, range);
        reply.array(4);
        reply.bulk(node.address.ip().to_string());
        reply.integer(node.address.port().into());
        reply.bulk(&node.id);
        reply.map(0);
    }
    Ok(())
}

fn shards(call: &mut Call, _: &mut Args) -> Outcome {
    let (nodes, reply) = (nodes(call)?, &mut *call.reply);
    reply.array(nodes.len());
    for Node { id, address, slots } in nodes {
        let ip = address.ip().to_string();
        reply.map(2);
        reply.bulk("slots");
        reply.array(2 * slots.len());
        slots.iter().for_each(|range| reply_bounds(reply, range));
        reply.bulk("nodes");
        reply.array(1);
        reply.map(7);
        ["id", &id, "port"].iter().for_each(|text| reply.bulk(text));
        reply.integer(address.port().into());
        ["ip", &ip, "endpoint", &ip, "role", "master", "replication-offset"]
            .iter()
            .for_each(|text| reply.bulk(text));
        reply.count(0);
        ["health", "online"].iter().for_each(|text| reply.bulk(text));
    }
    Ok(())
}

fn node_lines(call: &mut Call, _: &mut Args) -> Outcome {
    let own = own_shard(call)?;
    let mut text = String::new();
    for (shard, Node { id, address, slots }) in nodes(call)?.into_iter().enumerate() {
        let (ip, port, myself) = (address.ip(), address.port(), if shard == own { "myself," } else { "" });
        // There is no bus, so its port and the times of the last ping and pong are 0.
        text += &format!("{id} {ip}:{port}@0 {myself}master - 0 0 {} connected", epoch(shard));
        for (first, last) in slots.into_iter().map(RangeInclusive::into_inner) {
            text += &if first == last { format!(" {first}") } else { format!(" {first}-{last}") };
        }
        text.push('\n');
    }
    call.reply.text(text);
    Ok(())
}

fn my_id(call: &mut Call, _: &mut Args) -> Outcome {
    let own = own_shard(call)?;
    call.reply.bulk(Identity::Node(own).id(call.engine));
    Ok(())
}

fn my_shard_id(call: &mut Call, _: &mut Args) -> Outcome {
    let own = own_shard(call)?;
    call.reply.bulk(Identity::NodeGroup(own).id(call.engine));
    Ok(())
}

fn key_slot(call: &mut Call, args: &mut Args) -> Outcome {
    own_shard(call)?;
    call.reply.integer(slot_of(args.bytes()?).into());
    Ok(())
}

fn as_slot(number: i64) -> Option<u16> {
    u16::try_from(number).ok().filter(|&slot| usize::from(slot) < SLOT_COUNT)
}

fn count_keys_in_slot(call: &mut Call, args: &mut Args) -> Outcome {
    let own = own_shard(call)?;
    let slot = as_slot(args.integer()?).ok_or(Error::new("ERR Invalid slot"))?;
    let is_here = shard_of_slot(slot, call.engine.shard_count()) == own;
    call.reply.count(if is_here { call.db.slot_len(slot) } else { 0 });
    Ok(())
}

fn keys_in_slot(call: &mut Call, args: &mut Args) -> Outcome {
    let own = own_shard(call)?;
    let (Some(slot), Ok(count)) = (as_slot(args.integer()?), usize::try_from(args.integer()?)) else {
        return Err(Error::new("ERR Invalid slot or number of keys"));
    };
    let mut keys = Vec::new();
    if shard_of_slot(slot, call.engine.shard_count()) == own {
        call.db.scan_slot(slot, count, |entry| keys.push(entry.key()));
    }
    call.reply.bulks(keys);
    Ok(())
}

fn replicas(call: &mut Call, args: &mut Args) -> Outcome {
    let id = args.bytes()?;
    if !nodes(call)?.iter().any(|node| node.id.as_bytes() == id) {
        return Err(Error::join(&[b"ERR Unknown node ", id]));
    }
    call.reply.array(0);
    Ok(())
}

fn help(call: &mut Call, args: &mut Args) -> Outcome {
    own_shard(call)?;
    super::help(REGISTRY.named(args.command().as_bytes()).expect("it is running"), call.reply)
}

fn set_manner(call: &mut Call, change: fn(&mut Manner)) -> Outcome {
    if !call.engine.config().cluster_enabled {
        own_shard(call)?;
    }
    change(&mut call.session.manner);
    call.reply.ok();
    Ok(())
}
