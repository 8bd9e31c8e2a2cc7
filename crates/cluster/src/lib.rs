//! Redis Cluster's bus and failover. Packets and the time are passed in, and packets come out.
//! This crate knows nothing of keys, shards or sockets.
#![forbid(unsafe_code)]

mod slot_map;

pub use slot_map::{Claim, Endpoint, Keys, Motion, Redirect, SLOT_COUNT, SlotMap};
