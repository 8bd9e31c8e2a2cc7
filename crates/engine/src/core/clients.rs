//! A core's connections, from their arrival to their removal, and the replies that wait for them.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::Duration;

use slab::Slab;
use slotwise_resp::Reply;

use super::limits::FREE_OUTPUT_BYTES;
use super::{ConnectionId, Core};
use crate::Admitted;
use crate::connection::{Connection, Phase};
use crate::push::Listener;
use crate::replies::Outboxes;
use crate::round::KEEP_BYTES;
use crate::session::Peer;

/// Reply buffers are pooled, so that an idle connection holds none.
const MAX_SPARE_BUFFERS: usize = 256;
const SPARE_BUFFER_BYTES: usize = 32 * 1024;
/// The first few keep the size of a whole round's replies.
const LARGE_SPARE_BUFFERS: usize = 4;

/// What the driver should do next with a connection on which it is not already sending.
pub enum Output {
    Send(Reply),
    Nothing,
    /// Close the socket, and then [`remove`](Core::remove) the connection.
    Close,
}

#[derive(Default)]
pub(super) struct Clients {
    pub connections: Slab<Connection>,
    /// Those that can go on with their backlog, or have something to clean up.
    pub resumable: VecDeque<ConnectionId>,
    /// Those that the driver should look at.
    changed: VecDeque<ConnectionId>,
    spare_buffers: Vec<Reply>,
    /// Takes the replies that BUSY has stood in for.
    unwanted: Reply,
    /// Those whose outboxes have just taken another buffer.
    pub grown: Vec<ConnectionId>,
    /// Those whose next reply waits for the log, and the first round that any of them waits for.
    held: Vec<ConnectionId>,
    first_awaited: Option<u64>,
    pub unsaved: super::unsaved::Unsaved,
    /// The core's count of the round whose replies are being handed out, and what they wait for, or 0.
    pub delivering: (u64, u64),
}

impl Clients {
    #[inline]
    pub fn mark_changed(&mut self, id: ConnectionId) {
        if !std::mem::replace(&mut self.connections[id].in_changed, true) {
            self.changed.push_back(id);
        }
    }

    pub fn spare_buffer(&mut self) -> Reply {
        self.spare_buffers.pop().unwrap_or_default()
    }

    #[inline]
    pub fn recycle(&mut self, mut reply: Reply) {
        if self.spare_buffers.len() < MAX_SPARE_BUFFERS {
            reply.clear(if self.spare_buffers.len() < LARGE_SPARE_BUFFERS {
                KEEP_BYTES
            } else {
                SPARE_BUFFER_BYTES
            });
            self.spare_buffers.push(reply);
        }
    }

    pub fn mark_resumable(&mut self, id: ConnectionId) {
        let connection = &mut self.connections[id];
        if connection.session.is_some() && !std::mem::replace(&mut connection.in_resumable, true) {
            self.resumable.push_back(id);
        }
    }

    pub fn advance_phase(&mut self, id: ConnectionId, phase: Phase) {
        let connection = &mut self.connections[id];
        connection.phase = connection.phase.max(phase);
        self.mark_resumable(id);
        self.mark_changed(id);
    }
}

impl Outboxes for Clients {
    #[inline]
    fn outbox(&mut self, id: ConnectionId) -> &mut Reply {
        self.mark_changed(id);
        let (connection, (round, log_round)) = (&mut self.connections[id], self.delivering);
        if connection.refused_round == round && round != 0 {
            self.unwanted.clear(0);
            return &mut self.unwanted;
        }
        if connection.last_write_round >= round {
            connection.written_log_round = connection.written_log_round.max(log_round);
        }
        let is_behind = !connection.outbox.is_empty();
        connection.outbox.end(log_round, || {
            self.grown.extend(is_behind.then_some(id));
            self.spare_buffers.pop().unwrap_or_default()
        })
    }
}

impl Core {
    pub fn connect(&mut self, mut admitted: Admitted) -> ConnectionId {
        assert_eq!(admitted.core, self.index);
        admitted.session.connection = self.clients.connections.vacant_key();
        let card = self.engine.directory.add(&admitted.session, self.uptime);
        let id = self.clients.connections.insert(Connection::new(admitted.session, card, self.uptime));
        if let Peer::Primary(generation) = self.clients.connections[id].peer {
            self.greet_primary(id, generation);
        }
        id
    }

    /// Closes what CLIENT KILL or a limit has chosen.
    #[inline]
    pub(super) fn close_dismissed(&mut self) {
        if !self.engine.directory.has_dismissed(self.index) {
            return;
        }
        for Listener { connection: id, client, .. } in self.engine.directory.take_dismissed(self.index) {
            if self.clients.connections.get(id).is_some_and(|connection| connection.client == client) {
                self.disconnect(id);
            }
        }
    }

    /// The client has closed its side. It still gets the replies to what it sent.
    pub fn end_of_input(&mut self, id: ConnectionId) {
        self.clients.advance_phase(id, Phase::InputEnded);
        self.give_up_wait(id);
    }

    /// The socket has failed. What the client sent before still runs.
    pub fn lost(&mut self, id: ConnectionId) {
        let connection = &mut self.clients.connections[id];
        (connection.lost, connection.is_throttled) = (true, false);
        self.end_of_input(id);
    }

    /// Closes a connection at once, whatever it has sent or is owed.
    pub(super) fn disconnect(&mut self, id: ConnectionId) {
        self.clients.advance_phase(id, Phase::Closing);
        self.lost(id);
    }

    /// The next connection whose [`output`](Self::output) or [`wants_input`](Self::wants_input) may have changed.
    #[inline]
    pub fn next_changed(&mut self) -> Option<ConnectionId> {
        let id = self.clients.changed.pop_front()?;
        self.clients.connections[id].in_changed = false;
        Some(id)
    }

    /// If so, the driver should give up any send that is under way.
    #[inline]
    pub fn is_lost(&self, id: ConnectionId) -> bool {
        self.clients.connections[id].lost
    }

    #[inline]
    pub fn output(&mut self, id: ConnectionId) -> Output {
        match self.clients.connections[id].peer {
            Peer::Client => self.replies_for(id),
            Peer::Replica => self.replica_output(id),
            Peer::Primary(_) => self.upstream_output(id),
        }
    }

    #[inline(always)]
    pub(super) fn replies_for(&mut self, id: ConnectionId) -> Output {
        let connection = &self.clients.connections[id];
        if connection.outbox.size_bytes() >= FREE_OUTPUT_BYTES || connection.reported_bytes != 0 {
            self.check_output_limit(id);
        }
        let connection = &mut self.clients.connections[id];
        if connection.lost {
            connection.outbox = Default::default();
        }
        let persistence = &self.engine.persistence;
        if persistence.halted.load(Ordering::Acquire) || self.clients.unsaved.holds(id) {
            return Output::Nothing;
        }
        while let Some(awaited) = connection.outbox.awaited() {
            // A failing disk holds up only the clients that have written to it.
            let needed = if awaited != 0 && persistence.log.is_stalled() {
                awaited.min(connection.written_log_round)
            } else {
                awaited
            };
            if needed != 0 && needed > persistence.log.acknowledged() {
                self.clients.first_awaited =
                    Some(self.clients.first_awaited.map_or(needed, |first| first.min(needed)));
                if !std::mem::replace(&mut connection.in_held, true) {
                    self.clients.held.push(id);
                }
                return Output::Nothing;
            }
            if let Some(reply) = connection.outbox.pop().filter(|reply| !reply.is_empty()) {
                return Output::Send(reply);
            }
        }
        let settled = connection.last_round <= self.delivered
            && !connection.in_resumable
            && connection.session.is_some();
        if connection.phase >= Phase::Closing && settled { Output::Close } else { Output::Nothing }
    }

    /// Records that some of a connection's output has gone.
    #[inline]
    pub fn sent(&mut self, id: ConnectionId, bytes: usize) {
        self.clients.connections[id].last_heard = self.uptime;
        self.stats().output_bytes.add(bytes as u64);
        self.stats().writes.add(1);
    }

    /// Takes back a buffer that has been sent.
    #[inline]
    pub fn recycle(&mut self, reply: Reply) {
        self.clients.recycle(reply);
    }

    pub fn remove(&mut self, id: ConnectionId) {
        let connection = self.clients.connections.remove(id);
        self.engine.directory.remove(connection.client);
        if connection.peer == Peer::Replica {
            self.forget_replica(id, connection.client);
        }
        if connection.in_changed {
            self.clients.changed.retain(|&other| other != id);
        }
        self.clients.unsaved.forget(id);
        if connection.in_held {
            self.clients.held.retain(|&other| other != id);
        }
        self.stats().replace_client_bytes(connection.reported_bytes, 0);
        self.stats().clients.fetch_sub(1, Ordering::Relaxed);
    }

    /// The round of the log that replies which have seen this one must wait for, or 0.
    #[inline]
    pub(super) fn awaited(&self, log_round: u64) -> u64 {
        if log_round != 0 && log_round > self.engine.persistence.log.acknowledged() { log_round } else { 0 }
    }

    /// Asks to be rung when a held reply may go, and says whether one may already.
    pub(super) fn await_log(&self) -> bool {
        let (persistence, first) = (&self.engine.persistence, self.clients.first_awaited);
        let awaited_round = &persistence.shards[self.index].awaited_round;
        if awaited_round.load(Ordering::Relaxed) != first.unwrap_or(0) {
            awaited_round.store(first.unwrap_or(0), Ordering::SeqCst);
        }
        first.is_some_and(|first| first <= persistence.log.acknowledged())
    }

    pub(super) fn release_held(&mut self) {
        let log = &self.engine.persistence.log;
        if self
            .clients
            .first_awaited
            .take_if(|first| *first <= log.acknowledged() || log.is_stalled())
            .is_some()
        {
            while let Some(id) = self.clients.held.pop() {
                self.clients.connections[id].in_held = false;
                self.clients.mark_changed(id);
            }
        }
    }

    pub(super) fn close_idle_connections(&mut self) {
        self.refresh_config();
        if self.config.timeout == 0 {
            return;
        }
        let limit = Duration::from_secs(self.config.timeout.into());
        let idle = |connection: &Connection| {
            connection.last_round <= self.delivered
                && connection.peer == Peer::Client
                && connection.waiting.is_none()
                && connection.postponed.is_none()
                && !connection.in_held
                && !connection.hearing.is_subscribed
                && self.uptime.saturating_sub(connection.last_heard) > limit
        };
        let ids: Vec<_> = self
            .clients
            .connections
            .iter()
            .filter(|(_, connection)| idle(connection))
            .map(|(id, _)| id)
            .collect();
        ids.into_iter().for_each(|id| self.disconnect(id));
    }
}
