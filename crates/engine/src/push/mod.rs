//! What the server sends unasked: messages, keyspace notifications and invalidations.
//!
//! A step wraps a push in a [`Parcel`]. While any client listens, finished rounds pass through the [`Post`],
//! which hands their parcels to the cores in the order of the rounds. A listener's own replies wait their turn
//! among them, so it sees both in the one order.

mod channels;
mod inbox;
mod notices;
mod post;
mod tracking;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) use channels::{Channels, Subscriptions, Topic, publish};
pub(crate) use inbox::Inbox;
pub(crate) use notices::choose_notices;
pub(crate) use post::{Delivery, Post};
use slotwise_commands::Args;
use slotwise_resp::Reply;
use slotwise_store::{Event, Keyspace};
pub(crate) use tracking::{Mode, Tracker, Tracking};

use crate::Engine;
use crate::blocking::Blocked;
use crate::registry::Registered;

/// Where to find a client. The id tells it from a later one in the same place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Listener {
    pub core: usize,
    pub connection: usize,
    pub client: u64,
}

/// In order of their cores.
pub(crate) type Audience = BTreeSet<Listener>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Recipient {
    pub listener: Listener,
    /// It gets another client's invalidations, as messages if it speaks RESP2.
    pub is_redirected: bool,
}

pub(crate) enum Parcel {
    /// The message lacks its first byte, which depends on the protocol.
    Message(Arc<Audience>, Reply),
    /// For monitors.
    Line(Arc<Audience>, Reply),
    /// None stands for every key.
    Invalidation(Recipient, Option<Vec<Box<[u8]>>>),
    /// A key under a prefix of this length. The post makes one invalidation of a round's keys for each prefix.
    Broadcast(Recipient, usize, Box<[u8]>),
    BrokenRedirect(Listener, u64),
    /// The slot of one of its shard channels has left this node.
    Unsubscription(Listener, Box<[u8]>),
    /// The end of a listener's wait.
    Release(Arc<Blocked>),
}

impl Parcel {
    pub fn send(self, db: &mut Keyspace) {
        db.effects.parcels.push(((db.effects.position, db.effects.step), Arc::new(self)));
    }
}

/// Turns what the last command did to keys into pushes.
#[inline(always)]
pub(crate) fn announce(engine: &Engine, db: &mut Keyspace) {
    if !db.effects.events.is_empty() {
        announce_events(engine, db);
    }
}

/// The same, and then notes what a tracking client has read. `args` are those after the command's name.
pub(crate) fn follow_up(engine: &Engine, db: &mut Keyspace, command: &Registered, args: &Args) {
    announce(engine, db);
    engine.tracking.remember(engine, db, command, args);
}

#[inline(never)]
fn announce_events(engine: &Engine, db: &mut Keyspace) {
    let mut events = std::mem::take(&mut db.effects.events);
    // FLUSHALL flushes each database.
    events.dedup_by(|a, b| matches!((a, b), (Event::Flushed, Event::Flushed)));
    for event in events.drain(..) {
        match event {
            Event::Changed(slot, key) => engine.tracking.invalidate(engine, db, slot, &key),
            Event::Notice(notice) => notices::publish_notice(engine, db, &notice),
            Event::Flushed => engine.tracking.invalidate_all(engine, db),
        }
    }
    db.effects.events = events;
}
