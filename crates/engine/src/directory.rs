//! Every connection of the server, as other clients may see it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use crossbeam_utils::CachePadded;
use slotwise_acl::DEFAULT_USER;
use slotwise_resp::Protocol;

use crate::push::{Listener, Topic, Tracker};
use crate::round::lock;
use crate::session::{Origin, Peer, Session};

/// Its core brings it up to date after each batch of requests, before their replies leave.
pub(crate) struct Card {
    pub listener: Listener,
    pub origin: Origin,
    /// In uptime.
    pub connected_at: Duration,
    state: Mutex<State>,
}

#[derive(Clone, Default)]
pub(crate) struct State {
    /// None for the default user.
    pub user: Option<Box<[u8]>>,
    pub name: Vec<u8>,
    pub library_name: Vec<u8>,
    pub library_version: Vec<u8>,
    pub db: usize,
    pub protocol: Protocol,
    /// For each [`Topic`].
    pub subscriptions: [usize; 3],
    pub tracker: Option<Arc<Tracker>>,
    pub is_blocked: bool,
    /// It may already have the reply to its QUIT.
    pub is_closing: bool,
    pub manner: crate::cluster::Manner,
    pub peer: Peer,
    pub is_monitor: bool,
    pub is_unevictable: bool,
    pub leaves_no_trace: bool,
    /// The commands of its open transaction.
    pub queued: Option<usize>,
    pub watches: usize,
    pub last_command: Option<&'static str>,
    pub last_request_at: Duration,
    pub requests: u64,
    pub input_bytes: usize,
    /// Buffers that wait to be sent, and their bytes, if that is more than a few kilobytes.
    pub output: (usize, usize),
}

impl State {
    #[inline]
    pub fn show(&mut self, session: &Session) {
        self.name.clone_from(&session.name);
        self.library_name.clone_from(&session.library_name);
        self.library_version.clone_from(&session.library_version);
        (self.is_monitor, self.is_unevictable) = (session.is_monitor, session.is_unevictable);
        (self.leaves_no_trace, self.peer) = (session.leaves_no_trace, session.peer);
        (self.manner, self.is_closing) = (session.manner, session.closing);
        self.tracker.clone_from(&session.tracker);
        self.subscriptions = Topic::ALL.map(|topic| session.subscriptions.of(topic).len());
        (self.db, self.protocol, self.is_blocked) = (session.db, session.protocol, session.blocked.is_some());
    }

    pub fn memory_bytes(&self) -> usize {
        self.input_bytes + self.output.1
    }

    pub fn show_user(&mut self, session: &Session) {
        let name = session.login.user.name();
        self.user = (name != DEFAULT_USER).then(|| name.into());
    }

    pub fn user_name(&self) -> &[u8] {
        self.user.as_deref().unwrap_or(DEFAULT_USER)
    }

    pub fn is_subscribed(&self) -> bool {
        self.subscriptions != [0; 3]
    }
}

impl Card {
    pub fn new(session: &Session, now: Duration) -> Card {
        let mut state = State { last_request_at: now, peer: session.peer, ..State::default() };
        state.show_user(session);
        Card { listener: session.listener(), origin: session.origin, connected_at: now, state: state.into() }
    }

    #[inline]
    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

#[derive(Default)]
struct Dismissals {
    any: AtomicBool,
    clients: Mutex<Vec<Listener>>,
}

pub(crate) struct Directory {
    cards: Mutex<BTreeMap<u64, Arc<Card>>>,
    /// For each core, the connections that it must close.
    dismissals: Box<[CachePadded<Dismissals>]>,
}

impl Directory {
    pub fn new(cores: usize) -> Directory {
        Directory {
            cards: Mutex::default(),
            dismissals: (0..cores).map(|_| CachePadded::default()).collect(),
        }
    }

    pub fn add(&self, session: &Session, now: Duration) -> Arc<Card> {
        let card = Arc::new(Card::new(session, now));
        lock(&self.cards).insert(session.id, card.clone());
        card
    }

    pub fn remove(&self, client: u64) -> bool {
        lock(&self.cards).remove(&client).is_some()
    }

    pub fn find(&self, client: u64) -> Option<Arc<Card>> {
        lock(&self.cards).get(&client).cloned()
    }

    /// Oldest first.
    pub fn all(&self) -> Vec<Arc<Card>> {
        lock(&self.cards).values().cloned().collect()
    }

    /// See [`Engine::dismiss`](crate::Engine::dismiss).
    pub fn dismiss(&self, client: Listener) -> bool {
        let dismissals = &self.dismissals[client.core];
        lock(&dismissals.clients).push(client);
        dismissals.any.store(true, SeqCst);
        self.remove(client.client)
    }

    #[inline]
    pub fn has_dismissed(&self, core: usize) -> bool {
        self.dismissals[core].any.load(SeqCst)
    }

    pub fn take_dismissed(&self, core: usize) -> Vec<Listener> {
        self.dismissals[core].any.store(false, SeqCst);
        std::mem::take(&mut lock(&self.dismissals[core].clients))
    }
}
