//! What is known about one node.

use std::collections::BTreeMap;
use std::fmt;

use crate::{LinkId, SlotSet};

pub(crate) const ID_BYTES: usize = 40;
/// The room for an address in a packet, with its closing zero.
pub(crate) const HOST_BYTES: usize = 46;
const MAX_LABEL_BYTES: usize = 255;

/// Forty digits and small letters. Groups of a primary and its replicas have such ids too.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeId([u8; ID_BYTES]);

impl NodeId {
    pub fn parse(text: &[u8]) -> Option<NodeId> {
        let is_valid = text.iter().all(|byte| byte.is_ascii_digit() || byte.is_ascii_lowercase());
        text.try_into().ok().filter(|_| is_valid).map(NodeId)
    }

    pub(crate) fn random(rng: &mut fastrand::Rng) -> NodeId {
        NodeId(std::array::from_fn(|_| rng.digit(16) as u8))
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("an id is ASCII")
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.as_str())
    }
}

impl fmt::Debug for NodeId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// Whether a name can stand in nodes.conf and in replies without being taken for their punctuation.
pub(crate) fn is_label(text: &str) -> bool {
    text.len() <= MAX_LABEL_BYTES
        && text.bytes().all(|byte| byte.is_ascii_graphic() && !b",=@\"'\\".contains(&byte))
}

/// Whether an address, or a name given in place of one, also fits in a packet.
pub(crate) fn is_host(text: &str) -> bool {
    text.len() < HOST_BYTES && is_label(text)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Transport {
    #[default]
    Plain,
    Tls,
}

impl Transport {
    pub(crate) fn other(self) -> Transport {
        match self {
            Transport::Plain => Transport::Tls,
            Transport::Tls => Transport::Plain,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Address {
    /// Empty while it is unknown.
    pub ip: String,
    pub port: u16,
    pub tls_port: u16,
    pub bus_port: u16,
}

impl Address {
    pub fn port_for(&self, transport: Transport) -> u16 {
        match transport {
            Transport::Plain => self.port,
            Transport::Tls => self.tls_port,
        }
    }

    /// Packets and nodes.conf put first the client port that is of the bus's own transport.
    pub(crate) fn from_ports(
        ip: String,
        [first, second]: [u16; 2],
        bus_port: u16,
        bus: Transport,
    ) -> Address {
        match bus {
            Transport::Plain => Address { ip, port: first, tls_port: second, bus_port },
            Transport::Tls => Address { ip, port: second, tls_port: first, bus_port },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Primary,
    /// Its primary may not be known yet.
    Replica(Option<NodeId>),
    /// It has not answered yet, and its id is made up.
    Stranger(Greeting),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Greeting {
    /// It must be told to trust this node.
    Meet,
    /// It introduced itself.
    Ping,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Well,
    /// It has not answered this node within the timeout: PFAIL.
    Suspected,
    /// A majority of the primaries agreed on that: FAIL.
    Failed {
        since_ms: u64,
    },
}

/// A slot's move from or to this node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    To(NodeId),
    From(NodeId),
}

impl Move {
    pub(crate) fn partner(self) -> NodeId {
        let (Move::To(id) | Move::From(id)) = self;
        id
    }
}

/// Times are Unix milliseconds, and 0 for never.
#[derive(Clone, Debug)]
pub struct Node {
    pub id: NodeId,
    pub shard_id: NodeId,
    pub address: Address,
    pub hostname: String,
    pub human_name: String,
    pub role: Role,
    pub health: Health,
    pub epoch: u64,
    pub offset: u64,
    pub slots: SlotSet,
    /// Only known of the node itself.
    pub moves: BTreeMap<u16, Move>,
    pub shard_ports: usize,
    pub is_myself: bool,
    /// It has answered on the present link.
    pub is_connected: bool,
    pub declines_failover: bool,
    /// Only a primary that has had replicas is given another's.
    pub had_replicas: bool,
    pub link: Option<LinkId>,
    pub inbound_link: Option<LinkId>,
    pub created_ms: u64,
    /// Of the oldest ping that it has not answered.
    pub ping_sent_ms: u64,
    pub pong_received_ms: u64,
    pub heard_ms: u64,
    /// When this node last voted for one of its replicas.
    pub voted_ms: u64,
    pub orphaned_ms: u64,
    /// The primaries that say it is unreachable, and when they last did.
    pub reports: BTreeMap<NodeId, u64>,
}

impl Node {
    /// A healthy primary without slots.
    pub fn new(id: NodeId, shard_id: NodeId, address: Address) -> Node {
        Node {
            id,
            shard_id,
            address,
            hostname: String::new(),
            human_name: String::new(),
            role: Role::Primary,
            health: Health::Well,
            epoch: 0,
            offset: 0,
            slots: SlotSet::default(),
            moves: BTreeMap::new(),
            shard_ports: 0,
            is_myself: false,
            is_connected: false,
            declines_failover: false,
            had_replicas: false,
            link: None,
            inbound_link: None,
            created_ms: 0,
            ping_sent_ms: 0,
            pong_received_ms: 0,
            heard_ms: 0,
            voted_ms: 0,
            orphaned_ms: 0,
            reports: BTreeMap::new(),
        }
    }

    pub fn primary(&self) -> Option<NodeId> {
        match self.role {
            Role::Replica(primary) => primary,
            _ => None,
        }
    }

    pub fn is_replica(&self) -> bool {
        matches!(self.role, Role::Replica(_))
    }

    pub fn is_stranger(&self) -> bool {
        matches!(self.role, Role::Stranger(_))
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.health, Health::Failed { .. })
    }

    /// Majorities are counted among the primaries that have slots.
    pub(crate) fn is_voter(&self) -> bool {
        self.role == Role::Primary && !self.slots.is_empty()
    }

    pub(crate) fn has_address(&self) -> bool {
        !self.address.ip.is_empty()
    }
}
