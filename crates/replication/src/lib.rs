//! Both ends of Redis's replication protocol. Bytes and the time are passed in, and bytes come out.
//! This crate knows nothing of keys, shards or sockets.
#![forbid(unsafe_code)]

mod handshake;
mod point;
mod replica;
mod source;
mod spool;

pub use handshake::{Event, Handshake, Intent};
pub use point::Point;
pub use replica::{Form, Greeting, Replica, Request, Stage};
pub use source::{Flow, Source};

/// Ids, and the marks that end a streamed snapshot, are this many hexadecimal digits.
pub const ID_LEN: usize = 40;
