//! The packets of the bus. Numbers are big-endian, and every field has a fixed place.

mod decode;
mod encode;
#[cfg(test)]
mod tests;

pub(crate) use decode::{MAX_CONTROL_PACKET_BYTES, Malformed, frame_len};

use crate::{Address, NodeId, SlotSet};

const SIGNATURE: &[u8; 4] = b"RCmb";
const VERSION: u16 = 1;
const HEADER_BYTES: usize = 2256;
/// The header has 30 bytes that Redis and Valkey neither set nor read. The last four are this mark and a count of
/// shard ports. An extension would not do: they log each one that they do not know.
const SHARD_PORTS_MARK: &[u8; 2] = b"Sw";
const UNUSED_BYTES: usize = 26;

/// By the number of each kind of packet.
pub const KIND_NAMES: [&str; 11] = [
    "ping",
    "pong",
    "meet",
    "fail",
    "publish",
    "auth-req",
    "auth-ack",
    "update",
    "mfstart",
    "module",
    "publishshard",
];

mod kind {
    pub const PING: u16 = 0;
    pub const PONG: u16 = 1;
    pub const MEET: u16 = 2;
    pub const FAIL: u16 = 3;
    pub const PUBLISH: u16 = 4;
    pub const VOTE_REQUEST: u16 = 5;
    pub const VOTE: u16 = 6;
    pub const UPDATE: u16 = 7;
    pub const PAUSE_REQUEST: u16 = 8;
    pub const MODULE: u16 = 9;
    pub const PUBLISH_SHARD: u16 = 10;
}

mod extension {
    pub const HOSTNAME: u16 = 0;
    pub const HUMAN_NAME: u16 = 1;
    pub const FORGOTTEN: u16 = 2;
    pub const SHARD_ID: u16 = 3;
}

/// What a header or a rumour says of a node.
pub(crate) mod flag {
    pub const PRIMARY: u16 = 1;
    pub const REPLICA: u16 = 2;
    pub const SUSPECTED: u16 = 4;
    pub const FAILED: u16 = 8;
    pub const MYSELF: u16 = 16;
    pub const STRANGER: u16 = 32;
    pub const NO_ADDRESS: u16 = 64;
    pub const NO_FAILOVER: u16 = 512;
    pub const READS_EXTENSIONS: u16 = 1024;
}

/// What a header says of its packet.
mod mark {
    pub const PAUSED: u8 = 1;
    pub const FORCED: u8 = 2;
    pub const EXTENSIONS: u8 = 4;
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Packet {
    pub header: Header,
    pub body: Body,
}

/// The sender's account of itself. A replica gives its primary's slots and epoch.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Header {
    pub sender: NodeId,
    pub address: Address,
    pub primary: Option<NodeId>,
    pub flags: u16,
    pub current_epoch: u64,
    pub config_epoch: u64,
    pub offset: u64,
    pub slots: SlotSet,
    pub shard_ports: u16,
    pub is_up: bool,
    /// It takes no writes, so `offset` is final.
    pub is_paused: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Body {
    Heartbeat(Beat, News),
    Fail(NodeId),
    Publish(Publication),
    /// A forced one is granted even though the primary is well.
    VoteRequest {
        is_forced: bool,
    },
    Vote,
    Update {
        owner: NodeId,
        epoch: u64,
        slots: SlotSet,
    },
    PauseRequest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Beat {
    Ping,
    Pong,
    Meet,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct News {
    pub rumours: Vec<Rumour>,
    pub hostname: String,
    pub human_name: String,
    pub shard_id: Option<NodeId>,
    /// Each with the seconds for which it must not be learnt again.
    pub forgotten: Vec<(NodeId, u64)>,
}

/// The sender's account of another node.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rumour {
    pub id: NodeId,
    pub ping_sent_seconds: u32,
    pub pong_received_seconds: u32,
    pub address: Address,
    pub flags: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    Cluster,
    /// A primary and its replicas.
    Shard,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Publication {
    pub audience: Audience,
    pub channel: Vec<u8>,
    pub message: Vec<u8>,
}

impl Body {
    pub fn kind(&self) -> u16 {
        match self {
            Body::Heartbeat(Beat::Ping, _) => kind::PING,
            Body::Heartbeat(Beat::Pong, _) => kind::PONG,
            Body::Heartbeat(Beat::Meet, _) => kind::MEET,
            Body::Fail(_) => kind::FAIL,
            Body::Publish(Publication { audience: Audience::Cluster, .. }) => kind::PUBLISH,
            Body::Publish(Publication { audience: Audience::Shard, .. }) => kind::PUBLISH_SHARD,
            Body::VoteRequest { .. } => kind::VOTE_REQUEST,
            Body::Vote => kind::VOTE,
            Body::Update { .. } => kind::UPDATE,
            Body::PauseRequest => kind::PAUSE_REQUEST,
        }
    }
}
