//! The server without its I/O. A driver feeds each [`Core`] the bytes of its connections and sends what
//! comes back; everything else that the engine needs from outside comes through its [`Host`].
#![forbid(unsafe_code)]

mod access;
mod blocking;
mod client_memory;
mod cluster;
mod commands;
mod connection;
mod core;
mod defragment;
mod directory;
mod engine;
mod execute;
mod fence;
mod health;
mod host;
mod intake;
mod memory;
mod migration;
mod name_index;
mod observe;
mod only_in_redis;
mod outbox;
mod persistence;
mod push;
mod recheck;
mod registry;
mod renaming;
mod replication;
mod replies;
mod round;
mod scripting;
mod sentinel;
mod session;
mod stats;

pub use self::core::{ConnectionId, Core, Output, Tick};
pub use cluster::{BusHost, cluster_settings, primary_address};
pub use engine::{Admitted, Engine};
pub use health::Health;
pub use host::{Background, Host, Link, Process};
pub use persistence::{Keeper, Offline, Replay};
pub use renaming::check_renamed_commands;
pub use replication::Dial;
pub use sentinel::SentinelService;
pub use session::Origin;
pub use slotwise_script::STACK_BYTES;
pub use slotwise_store::Garbage;

/// The Redis release whose behaviour is the specification. Client libraries gate features on it.
const REDIS_VERSION: &str = "8.8.0";
