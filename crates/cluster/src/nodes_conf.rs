//! nodes.conf, whose lines are nearly those of CLUSTER NODES.

use std::collections::BTreeMap;
use std::fmt;

use crate::cluster::MAX_NODES;
use crate::node::{is_host, is_label};
use crate::packet::flag;
use crate::{Address, Cluster, Health, Move, Node, NodeId, Role, SLOT_COUNT, Settings, SlotSet, Transport};

/// Time for a restarted primary to hear that it was replaced.
const RESTART_DELAY_MS: u64 = 2000;

const FLAG_NAMES: [(u16, &str); 8] = [
    (flag::MYSELF, "myself"),
    (flag::PRIMARY, "master"),
    (flag::REPLICA, "slave"),
    (flag::SUSPECTED, "fail?"),
    (flag::FAILED, "fail"),
    (flag::STRANGER, "handshake"),
    (flag::NO_ADDRESS, "noaddr"),
    (flag::NO_FAILOVER, "nofailover"),
];

#[derive(Debug, PartialEq, Eq)]
pub struct BadLine {
    pub number: usize,
    pub fault: &'static str,
}

impl fmt::Display for BadLine {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "line {}: {}", self.number, self.fault)
    }
}

impl Node {
    /// Its line of CLUSTER NODES, for a client on this transport.
    pub fn line(&self, transport: Transport) -> String {
        let comma = if self.hostname.is_empty() { "" } else { "," };
        self.line_with(transport, &format!("{comma}{}", self.hostname))
    }

    fn saved_line(&self, bus: Transport) -> String {
        let name = if self.human_name.is_empty() { "" } else { ",nodename=" };
        let other = if bus == Transport::Tls { "tcp-port" } else { "tls-port" };
        let (Node { hostname, human_name, shard_id, .. }, port) = (self, self.address.port_for(bus.other()));
        self.line_with(bus, &format!(",{hostname},{other}={port}{name}{human_name},shard-id={shard_id}"))
    }

    fn line_with(&self, transport: Transport, names: &str) -> String {
        let Node { id, address, ping_sent_ms, pong_received_ms, epoch, .. } = self;
        let flags = FLAG_NAMES.iter().filter(|(flag, _)| self.flags() & flag != 0).map(|(_, name)| *name);
        let mut line = format!(
            "{id} {}:{}@{}{names} {} {} {ping_sent_ms} {pong_received_ms} {epoch} {}",
            address.ip,
            address.port_for(transport),
            address.bus_port,
            flags.collect::<Vec<_>>().join(","),
            self.primary().as_ref().map_or("-", NodeId::as_str),
            if self.is_myself || self.is_connected { "connected" } else { "disconnected" },
        );
        line.extend(self.slots.ranges().into_iter().map(|range| match range.into_inner() {
            (first, last) if first == last => format!(" {first}"),
            (first, last) => format!(" {first}-{last}"),
        }));
        line.extend(self.moves.iter().map(|(slot, motion)| match motion {
            Move::To(id) => format!(" [{slot}->-{id}]"),
            Move::From(id) => format!(" [{slot}-<-{id}]"),
        }));
        line
    }
}

type Parsed<T> = Result<T, &'static str>;

fn id(text: &str) -> Parsed<NodeId> {
    NodeId::parse(text.as_bytes()).ok_or("invalid node id")
}

fn epoch(text: &str) -> Parsed<u64> {
    text.parse::<i64>().ok().and_then(|epoch| epoch.try_into().ok()).ok_or("invalid epoch")
}

fn port(text: &str) -> Parsed<u16> {
    text.parse().map_err(|_| "invalid port")
}

fn slot(text: &str) -> Parsed<u16> {
    text.parse().ok().filter(|&slot| usize::from(slot) < SLOT_COUNT).ok_or("invalid slot")
}

fn label(text: &str) -> Parsed<String> {
    is_label(text).then(|| text.into()).ok_or("invalid name")
}

/// Reads `ip:port@bus-port,hostname,field=value,...`. Fields that mean nothing here are passed over.
fn locate(node_id: NodeId, text: &str, bus: Transport) -> Parsed<Node> {
    let mut parts = text.split(',');
    let address = parts.next().and_then(|address| address.rsplit_once(':'));
    let (ip, ports) = address.filter(|(ip, _)| is_host(ip)).ok_or("invalid address")?;
    let (first, bus_port) = ports.split_once('@').ok_or("no bus port")?;
    let mut node = Node::new(node_id, node_id, Address::default());
    node.hostname = label(parts.next().unwrap_or_default())?;
    let (mut tcp_port, mut tls_port) = (None, None);
    for field in parts {
        match field.split_once('=').ok_or("a field has no value")? {
            ("shard-id", value) => node.shard_id = id(value)?,
            ("nodename", value) => node.human_name = label(value)?,
            ("tcp-port", value) => tcp_port = Some(port(value)?),
            ("tls-port", value) => tls_port = Some(port(value)?),
            _ => {}
        }
    }
    let (ports, order) = match (tcp_port, tls_port) {
        (None, None) => ([port(first)?, 0], bus),
        (Some(tcp), None) => ([port(first)?, tcp], Transport::Tls),
        (tcp, Some(tls)) => ([tcp.unwrap_or(port(first)?), tls], Transport::Plain),
    };
    node.address = Address::from_ports(ip.into(), ports, port(bus_port)?, order);
    Ok(node)
}

fn parse_node(words: &[&str], bus: Transport, unix_ms: u64) -> Parsed<Node> {
    let [name, address, flags, primary, _, _, config_epoch, _, slots @ ..] = words else {
        return Err("too few fields");
    };
    let mut node = locate(id(name)?, address, bus)?;
    let flags = flags.split(',').filter(|&name| name != "noflags").try_fold(0, |flags, name| {
        FLAG_NAMES
            .iter()
            .find(|(_, known)| *known == name)
            .map(|(flag, _)| flags | flag)
            .ok_or("unknown flag")
    })?;
    (node.is_myself, node.declines_failover) = (flags & flag::MYSELF != 0, flags & flag::NO_FAILOVER != 0);
    if flags & flag::FAILED != 0 && !node.is_myself {
        node.health = Health::Failed { since_ms: unix_ms };
    }
    node.epoch = epoch(config_epoch)?;
    if flags & flag::REPLICA != 0 {
        // The epoch on a replica's line is its primary's.
        (node.role, node.epoch) = (Role::Replica((*primary != "-").then(|| id(primary)).transpose()?), 0);
    }
    for word in slots {
        if let Some(motion) = word.strip_prefix('[').and_then(|word| word.strip_suffix(']')) {
            match (motion.split_once("->-"), motion.split_once("-<-")) {
                (Some((number, to)), _) => node.moves.insert(slot(number)?, Move::To(id(to)?)),
                (_, Some((number, from))) => node.moves.insert(slot(number)?, Move::From(id(from)?)),
                _ => return Err("invalid slot"),
            };
        } else {
            let (first, last) = word.split_once('-').unwrap_or((word, word));
            if !(slot(first)?..=slot(last)?).all(|slot| node.slots.insert(slot)) {
                return Err("a slot is listed twice");
            }
        }
    }
    if node.is_replica() && (node.primary() == Some(node.id) || !node.slots.is_empty()) {
        return Err("a replica follows itself or has slots");
    }
    Ok(node)
}

impl Cluster {
    pub fn nodes_conf(&self) -> String {
        let nodes = self.describe().into_iter().filter(|node| !node.is_stranger());
        let lines: String = nodes.map(|node| node.saved_line(self.settings.bus) + "\n").collect();
        format!(
            "{lines}vars currentEpoch {} lastVoteEpoch {}\n",
            self.summary.current_epoch, self.last_vote_epoch
        )
    }

    /// An empty file stands for a new node.
    pub fn load(text: &str, settings: Settings, seed: u64, unix_ms: u64) -> Result<Cluster, BadLine> {
        let mut cluster = Cluster::new(Settings { bus: settings.bus, ..Settings::default() }, seed, unix_ms);
        let (mut nodes, mut assigned, mut number) = (BTreeMap::new(), SlotSet::default(), 0);
        for line in text.lines() {
            number += 1;
            cluster.load_line(line, &mut nodes, &mut assigned).map_err(|fault| BadLine { number, fault })?;
        }
        if !text.trim().is_empty() {
            let mine: Vec<_> = nodes.values().filter(|node| node.is_myself).map(|node| node.id).collect();
            let [my_id] = mine[..] else {
                return Err(BadLine { number, fault: "exactly one node must be marked myself" });
            };
            cluster.adopt(my_id, nodes);
        }
        cluster.configure(settings);
        Ok(cluster)
    }

    fn load_line(
        &mut self,
        line: &str,
        nodes: &mut BTreeMap<NodeId, Node>,
        assigned: &mut SlotSet,
    ) -> Parsed<()> {
        match &line.split_ascii_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            ["vars", pairs @ ..] => {
                for pair in pairs.chunks(2) {
                    match pair {
                        ["currentEpoch", value] => self.summary.current_epoch = epoch(value)?,
                        ["lastVoteEpoch", value] => self.last_vote_epoch = epoch(value)?,
                        [_, _] => {}
                        _ => return Err("a variable has no value"),
                    }
                }
            }
            words => {
                let node = parse_node(words, self.settings.bus, self.now())?;
                if node.slots.meets(assigned) {
                    return Err("a slot has two owners");
                }
                *assigned = assigned.with(&node.slots);
                if nodes.insert(node.id, node).is_some() || nodes.len() > MAX_NODES {
                    return Err("a node is listed twice, or there are too many");
                }
            }
        }
        Ok(())
    }

    fn adopt(&mut self, my_id: NodeId, nodes: BTreeMap<NodeId, Node>) {
        let is_listed = |id: &NodeId| nodes.contains_key(id);
        let followed: Vec<_> = nodes.values().filter_map(Node::primary).collect();
        (self.my_id, self.nodes) = (my_id, nodes.clone());
        for node in self.nodes.values_mut() {
            node.had_replicas = followed.contains(&node.id);
            node.moves.retain(|_, motion| node.is_myself && is_listed(&motion.partner()));
            if node.is_replica() {
                node.role = Role::Replica(node.primary().filter(is_listed));
            }
        }
        self.summary.current_epoch = self.greatest_epoch();
        if nodes.len() > 1 {
            self.rejoin_ms = self.now() + RESTART_DELAY_MS;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_loads_is_written_back_as_it_was_read() {
        let [a, b, c] = ["a", "b", "c"].map(|digit| digit.repeat(40));
        let text = format!(
            "{a} :0@0,,tls-port=0,shard-id={a} myself,master - 0 0 2 connected 0-9 12 [3->-{b}] [20-<-{b}]\n\
             {b} ::1:7@8,host,tls-port=9,nodename=ann,shard-id={b} master,fail - 0 0 3 disconnected 20-16383\n\
             {c} 10.0.0.1:1@2,,tls-port=0,shard-id={a} slave,nofailover {a} 0 0 2 disconnected\n\
             vars currentEpoch 4 lastVoteEpoch 3\n"
        );
        let rewrite =
            |text: &str| Cluster::load(text, Settings::default(), 1, 1).map(|node| node.nodes_conf());
        assert_eq!(rewrite(&text).as_ref(), Ok(&text));
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..std::env::var("FUZZ_CASES").map_or(3000, |cases| cases.parse().unwrap()) {
            let (mut damaged, at) = (text.clone(), rng.usize(..text.len() - 3));
            let pieces = ["", " ", "\n", "-", ",", "9", "99999", "a", "[", "@", "=", ":", "é"];
            damaged.replace_range(at..at + rng.usize(..3), rng.choice(pieces).unwrap());
            if let Ok(written) = rewrite(&damaged) {
                assert_eq!(rewrite(&written), Ok(written), "{damaged}");
            }
        }
    }
}
