//! Redis Cluster's bus and failover. Packets and the time are passed in, and packets come out.
//! This crate knows nothing of keys, shards or sockets.
#![forbid(unsafe_code)]

mod admin;
mod cluster;
mod election;
mod gossip;
mod health;
mod links;
mod node;
mod nodes_conf;
mod ownership;
mod packet;
mod settings;
mod slot_map;
mod slot_set;

pub use admin::{Contents, Refusal, Reset, SlotChange};
pub use cluster::{Cluster, Moment, Summary};
pub use election::Failover;
pub use links::{Action, Direction, LinkId, LinkView};
pub use node::{Address, Health, Move, Node, NodeId, Role, Transport};
pub use nodes_conf::BadLine;
pub use packet::{Audience, KIND_NAMES, Publication};
pub use settings::{Naming, Settings};
pub use slot_map::{Claim, Endpoint, Keys, Motion, Redirect, SLOT_COUNT, SlotMap};
pub use slot_set::SlotSet;
