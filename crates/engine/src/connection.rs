//! One client, as its core sees it.

use std::sync::Arc;
use std::time::Duration;

use slotwise_resp::{Parser, Protocol, Requests};

use crate::directory::Card;
use crate::intake::{Transaction, Watches};
use crate::outbox::Outbox;
use crate::registry::Registered;
use crate::session::{Peer, Session};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Open,
    /// The client has sent all that it will. What it sent is still served.
    InputEnded,
    /// No more requests are taken in. Replies already owed are still sent.
    Closing,
}

/// Input that arrived while its connection could not take in requests.
#[derive(Default)]
pub(crate) struct Backlog {
    bytes: Vec<u8>,
    taken: usize,
}

impl Backlog {
    #[inline]
    pub fn pending(&self) -> &[u8] {
        &self.bytes[self.taken..]
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if self.taken > self.bytes.len() / 2 {
            self.bytes.drain(..std::mem::take(&mut self.taken));
        }
        self.bytes.extend_from_slice(bytes);
    }

    pub fn consume(&mut self, count: usize) {
        self.taken += count;
        if self.pending().is_empty() {
            *self = Backlog::default();
        }
    }
}

pub(crate) struct Waiting {
    pub session: Box<Session>,
    /// When each of its alarms was last set for, in uptime.
    pub alarms: [Duration; 2],
}

/// How a client takes pushes, as of the last reply that it was handed.
#[derive(Clone, Copy, Default)]
pub(crate) struct Hearing {
    pub protocol: Protocol,
    pub is_subscribed: bool,
}

pub(crate) struct Connection {
    pub client: u64,
    pub peer: Peer,
    pub card: Arc<Card>,
    /// Its last request gets no reply.
    pub is_muted: bool,
    /// Its only unanswered request changes nothing, so BUSY can stand in for the reply.
    pub has_lone_read: bool,
    /// The round whose reply BUSY has stood in for.
    pub refused_round: u64,
    /// Its [`buffered_bytes`](Self::buffered_bytes) after its last input.
    pub input_bytes: usize,
    /// Its share of the core's `client_bytes`.
    pub reported_bytes: usize,
    /// It takes in nothing more until it has read some of its replies.
    pub is_throttled: bool,
    pub hearing: Hearing,
    /// It counts among the post's listeners.
    pub is_listener: bool,
    pub over_soft_limit_since: Option<Duration>,
    /// Absent while it is lent to a round, and until then nothing more is taken in.
    pub session: Option<Box<Session>>,
    /// Has the session while its command waits.
    pub waiting: Option<Waiting>,
    pub phase: Phase,
    /// Nothing more can be sent.
    pub lost: bool,
    pub parser: Parser,
    /// A request that a pause has stopped. It comes before the backlog.
    pub postponed: Option<Box<Requests>>,
    /// Shard channels that it must give up before it goes on.
    pub lost_channels: Vec<Box<[u8]>>,
    pub backlog: Backlog,
    pub transaction: Transaction,
    pub watches: Watches,
    pub outbox: Outbox,
    /// The core's own count of the last round that mentions this connection.
    pub last_round: u64,
    /// The same for the last in which it may have written, and the round of the log that covers its writes.
    pub last_write_round: u64,
    pub written_log_round: u64,
    pub last_heard: Duration,
    pub requests_taken: u64,
    /// Whether it is in the core's list of that name.
    pub in_resumable: bool,
    pub in_changed: bool,
    pub in_held: bool,
}

impl Connection {
    pub fn new(session: Box<Session>, card: Arc<Card>, now: Duration) -> Connection {
        Connection {
            client: session.id,
            peer: session.peer,
            card,
            is_muted: false,
            has_lone_read: false,
            refused_round: 0,
            input_bytes: 0,
            reported_bytes: 0,
            is_throttled: false,
            hearing: Hearing::default(),
            is_listener: false,
            over_soft_limit_since: None,
            session: Some(session),
            waiting: None,
            phase: Phase::Open,
            lost: false,
            parser: Parser::default(),
            postponed: None,
            lost_channels: Vec::new(),
            backlog: Backlog::default(),
            transaction: Transaction::default(),
            watches: Watches::default(),
            outbox: Outbox::default(),
            last_round: 0,
            last_write_round: 0,
            written_log_round: 0,
            last_heard: now,
            requests_taken: 0,
            in_resumable: false,
            in_changed: false,
            in_held: false,
        }
    }

    /// It is read whatever its backlog: so that its leaving is seen, or since it reads only once it has sent all.
    #[inline]
    pub fn is_always_read(&self) -> bool {
        self.waiting.is_some() || self.is_throttled
    }

    #[inline]
    fn arenas(&self) -> impl Iterator<Item = &Requests> {
        self.parser.unfinished().map(|(args, _)| args).into_iter().chain([self.transaction.requests()])
    }

    /// Input that is held and not yet run.
    #[inline]
    pub fn buffered_bytes(&self) -> usize {
        let piece = self.parser.unfinished().map_or(0, |(_, piece)| piece);
        // Any other backlog is bounded by not reading.
        let backlog = if self.is_always_read() { self.backlog.pending().len() } else { 0 };
        self.arenas().map(Requests::size_bytes).sum::<usize>() + piece + backlog + self.watches.size_bytes()
    }

    /// What it would add to a round's arena.
    pub fn small_argument_bytes(&self) -> usize {
        self.arenas().map(Requests::arena_bytes).sum::<usize>() + self.watches.size_bytes()
    }

    /// `command` is the last that was taken in since the time before.
    #[inline]
    pub fn update_card(&self, command: Option<&'static Registered>, now: Duration) {
        let state = &mut *self.card.state();
        self.session.as_deref().inspect(|session| state.show(session));
        if let Some(command) = command {
            (state.last_command, state.last_request_at) = (Some(command.spec.name), now);
        }
        (state.queued, state.watches) = (self.transaction.queued_count(), self.watches.len());
        state.requests = self.requests_taken;
    }
}
