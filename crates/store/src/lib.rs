//! The data, and the one path by which it changes. This crate knows nothing of commands or connections.

pub mod array;
mod arrivals;
mod defragment;
mod dict;
mod effects;
mod entry;
mod eviction;
mod footprint;
pub mod hash;
mod hiding;
mod journal;
mod key;
mod key_map;
mod keyspace;
pub mod list;
mod listpack_size;
mod notices;
mod offcuts;
mod packed;
mod prefetch;
mod probe;
pub mod set;
mod shard;
mod sizes;
mod snapshot;
pub mod sorted_set;
pub mod stream;
pub mod string;
mod table;
mod usage;
mod value;
mod wait;
mod watch;
mod whole_db;

pub use arrivals::Arrivals;
pub use effects::{Effects, Event};
pub use entry::{Entry, EntryRef};
pub use eviction::{Demand, Evicted, Level, Warmth};
pub use footprint::Samples;
pub use journal::{Audience, Journal, Place, Record};
pub use key::{Address, Key, SLOT_COUNT, hash_tag, shard_of_slot, slot_of};
pub use keyspace::{Access, Effect, Keyspace, Ttl, WrongType};
pub use notices::{Class, Notice, Noting};
pub use offcuts::Offcuts;
pub use probe::Probe;
pub use shard::{DbStats, Freeing, Garbage, Retired, Shard, Stats};
/// Every shard has the same ones at any place in the order.
pub use slotwise_config::Config as Settings;
pub use slotwise_config::Criterion;
pub use table::{Cursor, Prefetch};
pub use usage::Usage;
pub use value::{Kind, Type};
pub use wait::Waiter;

/// Milliseconds since the Unix epoch.
pub type UnixMs = u64;

/// The due time of something that never expires.
pub(crate) const NEVER: UnixMs = UnixMs::MAX;
