//! What steps leave for the engine to act on, in the order in which it happened across their shards.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;

use slotwise_config::NoticeFlags;

use crate::{Journal, Key, Notice, Waiter};

/// Something that other clients may have asked to hear of.
pub enum Event {
    /// A key's slot and name.
    Changed(u16, Box<[u8]>),
    /// Any key may have changed.
    Flushed,
    Notice(Notice),
}

#[derive(Default)]
pub struct Effects {
    /// Awaited keys that have changed, with their databases.
    pub ready: VecDeque<(usize, Box<[u8]>)>,
    /// Waiters whose wait is over.
    pub ended: Vec<Waiter>,
    /// Counts writes, so that the engine can tell whether a command made any.
    pub changes: u64,
    /// Whether the steps' writes are journalled, and whether replicas get the journal.
    pub journalling: bool,
    pub feeds_replicas: bool,
    pub journal: Journal,
    /// The running command has journalled its own effects, so it is not journalled as it was given.
    pub recorded: bool,
    /// Some of the round is half done, so none of it may be kept.
    pub abandoned: bool,
    /// What has expired is [hidden](crate::Keyspace::reveal_hidden) from commands, and not removed.
    pub hides_expired: bool,
    /// The running command's lookups are no use of their keys, for CLIENT NO-TOUCH.
    pub leaves_no_trace: bool,
    /// The core that runs the steps.
    pub runner: usize,
    /// Whether some client tracks keys, so that changes must be listed among the events.
    pub lists_changes: bool,
    /// The keyspace notifications that must be listed among them.
    pub notices: NoticeFlags,
    pub events: Vec<Event>,
    /// The places of the running request and of its step in their round.
    pub position: u32,
    pub step: u32,
    /// Its client if that tracks keys, or 0, and whether the client will cache what it reads.
    pub tracker: u64,
    pub remembers: bool,
    /// The engine's pushes, each with those two places.
    pub parcels: Vec<((u32, u32), Arc<dyn Any + Send + Sync>)>,
}

impl Effects {
    #[inline(never)]
    pub(crate) fn list_change(&mut self, key: Key) {
        self.events.push(Event::Changed(key.slot(), key.name.into()));
    }
}
