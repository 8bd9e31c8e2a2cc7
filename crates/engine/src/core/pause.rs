//! CLIENT PAUSE: a connection stops at its first request that the pause covers, and goes on when that ends.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use slotwise_resp::Requests;

use super::{ConnectionId, Core};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Paused {
    Writes,
    All,
}

/// When each kind ends, in milliseconds of uptime.
#[derive(Default)]
pub(crate) struct Pause {
    writes: AtomicU64,
    all: AtomicU64,
    /// The server's own pause of writes, which no client ends.
    is_held: AtomicBool,
}

impl Pause {
    #[inline]
    pub fn at(&self, uptime: Duration) -> Option<Paused> {
        let lasts = |end: &AtomicU64| Duration::from_millis(end.load(SeqCst)) > uptime;
        (lasts(&self.writes) || self.is_held.load(SeqCst))
            .then(|| if lasts(&self.all) { Paused::All } else { Paused::Writes })
    }

    /// Never shortens a pause.
    pub fn extend(&self, paused: Paused, until_ms: u64) {
        self.all.fetch_max(if paused == Paused::All { until_ms } else { 0 }, SeqCst);
        self.writes.fetch_max(until_ms, SeqCst);
    }

    pub fn hold(&self, is_held: bool) {
        self.is_held.store(is_held, SeqCst);
    }

    pub fn end(&self) {
        [&self.writes, &self.all].iter().for_each(|end| end.store(0, SeqCst));
    }
}

impl Core {
    /// Keeps a connection's next request until the pause ends, or forgets the one that it had kept.
    #[cold]
    pub(super) fn set_postponed(&mut self, id: ConnectionId, request: Option<Box<Requests>>, had_one: bool) {
        let connection = &mut self.clients.connections[id];
        if request.is_some() {
            connection.in_resumable = true;
            self.paused.push(id);
        }
        match (had_one, request.is_some()) {
            (false, true) => _ = self.engine.blocked_clients.fetch_add(1, SeqCst),
            (true, false) => _ = self.engine.blocked_clients.fetch_sub(1, SeqCst),
            _ => {}
        }
        connection.postponed = request;
    }

    /// Those that are still paused come back here, and those that have gone are wound up.
    pub(super) fn retry_paused(&mut self) {
        self.clients.resumable.extend(self.paused.drain(..));
    }
}
