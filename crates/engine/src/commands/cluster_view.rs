//! The cluster that a client is shown, and the replies that describe it.
//!
//! A node's main port shows the true nodes. A shard's own port shows one node for each shard that has a port, also on
//! a standalone server.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use slotwise_cluster::{Address, Health, KIND_NAMES, Naming, Node, NodeId, Role, Summary, Transport};
use slotwise_commands::{Args, Error, Outcome};
use slotwise_resp::Reply;
use slotwise_store::{SLOT_COUNT, shard_of_slot};

use super::Call;
use super::fields::Fields;
use super::identity::Identity;
use crate::cluster::NOT_IN_A_CLUSTER;

struct View {
    nodes: Vec<Node>,
    summary: Summary,
    naming: Naming,
    transport: Transport,
}

fn shard_of(id: NodeId, shard: usize) -> NodeId {
    NodeId::parse(format!("{}{shard:04x}", &id.as_str()[4..]).as_bytes()).expect("it has forty digits")
}

/// A replica is split only if its shards have the same slots as its primary's.
fn split_by_shard(nodes: &[Node], own_shard: usize) -> Vec<Node> {
    let ports: BTreeMap<_, _> = nodes.iter().map(|node| (node.id, node.shard_ports)).collect();
    let mut split = Vec::new();
    for node in nodes {
        let count = ports[&node.primary().unwrap_or(node.id)];
        let in_group = |shard| Node {
            shard_id: shard_of(node.shard_id, shard),
            role: node.primary().map_or(node.role, |primary| Role::Replica(Some(shard_of(primary, shard)))),
            ..node.clone()
        };
        let part = |shard| Node {
            id: shard_of(node.id, shard),
            address: Address {
                port: node.address.port.saturating_add(1 + shard as u16),
                tls_port: 0,
                ..node.address.clone()
            },
            slots: node.slots.iter().filter(|&slot| shard_of_slot(slot, count) == shard).collect(),
            moves: BTreeMap::new(),
            is_myself: node.is_myself && shard == own_shard,
            is_connected: node.is_myself || node.is_connected,
            ..in_group(shard)
        };
        match count {
            0 => split.push(node.clone()),
            _ if count == node.shard_ports => split.extend((0..count).map(part)),
            _ => split.push(in_group(0)),
        }
    }
    split
}

/// A standalone server, as the only node of a cluster without a bus.
fn lone_node(call: &Call) -> Option<Node> {
    let first = call.session.origin.address_of_shard(0)?;
    let id = |identity: Identity| NodeId::parse(identity.id(call.engine).as_bytes());
    let address = Address { ip: first.ip().to_string(), port: first.port() - 1, ..Address::default() };
    let mut node = Node::new(id(Identity::Node)?, id(Identity::NodeGroup)?, address);
    (node.slots, node.shard_ports) = ((0..SLOT_COUNT as u16).collect(), call.engine.shard_count());
    node.is_myself = true;
    Some(node)
}

impl View {
    fn of(call: &Call) -> Result<View, Error> {
        let origin = call.session.origin;
        let transport = if origin.is_tls { Transport::Tls } else { Transport::Plain };
        let real = call.engine.with_cluster(|cluster| View {
            nodes: cluster.describe(),
            summary: cluster.summary(),
            naming: cluster.settings().naming,
            transport,
        });
        match (real, origin.shard) {
            (Some(view), None) => Ok(view),
            (Some(view), Some(shard)) => Ok(View { nodes: split_by_shard(&view.nodes, shard), ..view }),
            (None, None) => Err(NOT_IN_A_CLUSTER),
            (None, Some(shard)) => {
                let mut nodes =
                    split_by_shard(&[lone_node(call).expect("a shard port is a TCP port")], shard);
                // Cluster tools expect each primary to have an epoch of its own.
                nodes.iter_mut().zip(1..).for_each(|(node, epoch)| node.epoch = epoch);
                let summary =
                    Summary { is_up: true, current_epoch: nodes.len() as u64, ..Summary::default() };
                Ok(View { nodes, summary, naming: Naming::Ip, transport })
            }
        }
    }

    fn me(&self) -> &Node {
        self.nodes.iter().find(|node| node.is_myself).expect("a node knows itself")
    }

    fn replicas_of(&self, primary: NodeId) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(move |node| node.primary() == Some(primary))
    }

    fn reply_endpoint(&self, reply: &mut Reply, node: &Node) {
        reply.array(4);
        reply.bulk_or_null((self.naming != Naming::Unknown).then(|| self.naming.of(node).as_bytes()));
        reply.integer(node.address.port_for(self.transport).into());
        reply.bulk(node.id.as_str());
        let others = [("ip", Naming::Ip, &node.address.ip), ("hostname", Naming::Hostname, &node.hostname)];
        let others = others.iter().filter(|(_, naming, name)| *naming != self.naming && !name.is_empty());
        reply.map(others.clone().count());
        others.for_each(|(field, _, name)| [*field, name].iter().for_each(|text| reply.bulk(text)));
    }

    fn reply_details(&self, reply: &mut Reply, node: &Node) {
        let ports = [("port", node.address.port), ("tls-port", node.address.tls_port)];
        let ports = ports.iter().filter(|(_, port)| *port != 0);
        let hostname = Some(["hostname", &node.hostname]).filter(|_| !node.hostname.is_empty());
        reply.map(6 + ports.clone().count() + hostname.iter().count());
        ["id", node.id.as_str()].iter().for_each(|text| reply.bulk(text));
        for &(field, port) in ports {
            reply.bulk(field);
            reply.integer(port.into());
        }
        ["ip", &node.address.ip, "endpoint", self.naming.of(node)]
            .iter()
            .chain(hostname.iter().flatten())
            .chain(&["role", if node.is_replica() { "replica" } else { "master" }, "replication-offset"])
            .for_each(|text| reply.bulk(text));
        reply.integer(node.offset as i64);
        ["health", health(node)].iter().for_each(|text| reply.bulk(text));
    }
}

fn health(node: &Node) -> &'static str {
    match node.health {
        Health::Failed { .. } => "fail",
        _ if node.is_replica() && node.offset == 0 => "loading",
        _ => "online",
    }
}

pub(super) fn info(call: &mut Call, _: &mut Args) -> Outcome {
    let view = View::of(call)?;
    let slots_of = |is_counted: fn(&Node) -> bool| -> usize {
        view.nodes.iter().filter(|node| is_counted(node)).map(|node| node.slots.len()).sum()
    };
    let mut out = Fields::default();
    out.add("cluster_state", if view.summary.is_up { "ok" } else { "fail" });
    out.add("cluster_slots_assigned", slots_of(|_| true));
    out.add("cluster_slots_ok", slots_of(|node| node.health == Health::Well));
    out.add("cluster_slots_pfail", slots_of(|node| node.health == Health::Suspected));
    out.add("cluster_slots_fail", slots_of(Node::has_failed));
    out.add("cluster_known_nodes", view.nodes.len());
    out.add("cluster_size", view.nodes.iter().filter(|node| !node.slots.is_empty()).count());
    out.add("cluster_current_epoch", view.summary.current_epoch);
    out.add("cluster_my_epoch", view.me().epoch);
    for (way, counts) in [("sent", view.summary.sent), ("received", view.summary.received)] {
        for (kind, count) in KIND_NAMES.iter().zip(counts).filter(|(_, count)| *count != 0) {
            out.add(&format!("cluster_stats_messages_{kind}_{way}"), count);
        }
        out.add(&format!("cluster_stats_messages_{way}"), counts.iter().sum::<u64>());
    }
    if call.engine.config().cluster_enabled {
        out.add("total_cluster_links_buffer_limit_exceeded", view.summary.overflowed_links);
    }
    call.reply.text(out.text());
    Ok(())
}

fn reply_bounds(reply: &mut Reply, range: &RangeInclusive<u16>) {
    [range.start(), range.end()].iter().for_each(|&&slot| reply.integer(slot.into()));
}

pub(super) fn slots(call: &mut Call, _: &mut Args) -> Outcome {
    let (view, reply) = (View::of(call)?, &mut *call.reply);
    let mut ranges: Vec<_> = view
        .nodes
        .iter()
        .flat_map(|node| node.slots.ranges().into_iter().map(move |range| (range, node)))
        .collect();
    ranges.sort_by_key(|(range, _)| *range.start());
    reply.array(ranges.len());
    for (range, owner) in ranges {
        let replicas = view.replicas_of(owner.id).filter(|replica| health(replica) == "online");
        let servers: Vec<_> = [owner].into_iter().chain(replicas).collect();
        reply.array(2 + servers.len());
        reply_bounds(reply, &range);
        servers.into_iter().for_each(|node| view.reply_endpoint(reply, node));
    }
    Ok(())
}

pub(super) fn shards(call: &mut Call, _: &mut Args) -> Outcome {
    let (view, reply) = (View::of(call)?, &mut *call.reply);
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for node in view.nodes.iter().filter(|node| !node.is_stranger()) {
        groups.entry(node.shard_id).or_default().push(node);
    }
    reply.array(groups.len());
    for mut group in groups.into_values() {
        group.sort_by_key(|node| node.slots.is_empty());
        let ranges = group[0].slots.ranges();
        reply.map(2);
        reply.bulk("slots");
        reply.array(2 * ranges.len());
        ranges.iter().for_each(|range| reply_bounds(reply, range));
        reply.bulk("nodes");
        reply.array(group.len());
        group.into_iter().for_each(|node| view.reply_details(reply, node));
    }
    Ok(())
}

pub(super) fn node_lines(call: &mut Call, _: &mut Args) -> Outcome {
    let view = View::of(call)?;
    call.reply.text(view.nodes.iter().map(|node| node.line(view.transport) + "\n").collect::<String>());
    Ok(())
}

pub(super) fn my_id(call: &mut Call, _: &mut Args) -> Outcome {
    call.reply.bulk(View::of(call)?.me().id.as_str());
    Ok(())
}

pub(super) fn my_shard_id(call: &mut Call, _: &mut Args) -> Outcome {
    call.reply.bulk(View::of(call)?.me().shard_id.as_str());
    Ok(())
}

pub(super) fn replicas(call: &mut Call, args: &mut Args) -> Outcome {
    let (view, name) = (View::of(call)?, args.bytes()?);
    let node = view.nodes.iter().find(|node| node.id.as_str().as_bytes() == name);
    let node = node.ok_or_else(|| Error::join(&[b"ERR Unknown node ", name]))?;
    if node.is_replica() {
        return Err(Error::new("ERR The specified node is not a master"));
    }
    call.reply
        .bulks(view.replicas_of(node.id).map(|replica| replica.line(view.transport)).collect::<Vec<_>>());
    Ok(())
}
