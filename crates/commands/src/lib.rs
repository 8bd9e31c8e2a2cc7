//! Commands on keys. Each is a plain function of its arguments and the keyspace, and one table row.
//! This crate knows nothing of shards, connections or files.
#![forbid(unsafe_code)]

mod args;
mod array;
mod bitmap;
mod deadline;
mod error;
mod expire;
mod geo;
mod hash;
mod hyperloglog;
mod journal;
mod keyspace;
mod list;
mod multi_pop;
mod number;
mod ranks;
mod sample;
mod set;
mod sort;
mod sorted_set;
mod stream;
mod string;
pub mod table;
mod wait;

pub use args::{Args, KeyPlace, Word};
pub use error::{Error, Outcome};
pub use sort::sort_pattern_option;
pub use wait::{Acks, Wait, timeout_millis};

use slotwise_resp::Reply;
use slotwise_store::Keyspace;
use slotwise_store::string::Text;

pub struct Context<'a> {
    pub db: Keyspace<'a>,
    /// If the command fails, what it wrote here is replaced by the error.
    pub reply: &'a mut Reply,
    pub may_wait: bool,
    pub waiting: Option<Wait>,
    pub is_scripted: bool,
    /// It is part of a transaction.
    pub is_queued: bool,
}

impl<'a> Context<'a> {
    #[inline]
    pub fn new(db: Keyspace<'a>, reply: &'a mut Reply) -> Self {
        Context { db, reply, may_wait: false, waiting: None, is_scripted: false, is_queued: false }
    }
}

pub type Handler = fn(&mut Context, &mut Args) -> Outcome;
pub type Command = table::Command<Handler>;
pub type Family = table::Family<Handler>;

pub const FAMILIES: &[Family] = &[
    // One line each.
    expire::FAMILY,
    keyspace::FAMILY,
    keyspace::BETWEEN_NODES,
    keyspace::database::FAMILY,
    keyspace::memory::FAMILY,
    keyspace::object::FAMILY,
    string::FAMILY,
    array::FAMILY,
    bitmap::FAMILY,
    geo::FAMILY,
    hash::FAMILY,
    hyperloglog::FAMILY,
    list::FAMILY,
    set::FAMILY,
    sort::FAMILY,
    sorted_set::FAMILY,
    stream::FAMILY,
];

/// Replies with a string value, without copying a large one.
#[inline]
pub fn reply_text(reply: &mut Reply, text: Option<Text>) {
    match text {
        Some(Text { blob: Some(blob), .. }) => reply.blob(blob),
        Some(Text { bytes, .. }) => reply.bulk(bytes),
        None => reply.null(),
    }
}
