//! The connection to this server's primary.
//!
//! Its stream is applied in rounds of their own, which never end inside a transaction. Each carries the bytes that it
//! applies, so that the offset and what other replicas are sent keep step with the data.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use slotwise_replication::{Event, Handshake};
use slotwise_resp::{Limits, Reply};

use super::{ConnectionId, Core, MAX_ROUNDS_IN_FLIGHT, Output, open_round};
use crate::connection::Phase;
use crate::persistence::{Gate, first_error};
use crate::registry::REGISTRY;
use crate::replication::{Relay, SnapshotIntake};
use crate::round::{Action, Round};

const ROUND_BYTES: usize = 64 * 1024;
const ACK_INTERVAL: Duration = Duration::from_secs(1);
/// Later offsets replace the last of these, which only delays their acknowledgement.
const MAX_UNSYNCED: usize = 4096;
const LIMITS: Limits = Limits { max_bulk_bytes: u32::MAX as usize, authenticated: true };

enum Stage {
    Handshake(Handshake, Option<SnapshotIntake>),
    Loading,
    Streaming,
}

pub(super) struct Upstream {
    id: ConnectionId,
    generation: u64,
    stage: Stage,
    outgoing: Reply,
    /// The bytes of an unfinished request or transaction.
    unfinished: Reply,
    /// The offset after the bytes that have been put into rounds.
    taken_offset: u64,
    /// The primary wants to hear when this offset is applied.
    asked_offset: Option<u64>,
    next_ack: Duration,
    /// Offsets that the log has yet to sync, each with its round there, and the last that it has.
    unsynced: VecDeque<(u64, u64)>,
    synced_offset: Option<u64>,
}

impl Core {
    pub(super) fn greet_primary(&mut self, id: ConnectionId, generation: u64) {
        // The server may have turned away while the connection was on its way here, where nothing could close it.
        if !self.engine.replication.is_current(generation) {
            return self.disconnect(id);
        }
        self.refresh_config();
        self.end_upstream();
        let point = self.engine.replication.feed().source.point();
        let (handshake, greeting) = Handshake::new(&self.config, point, self.engine.link_intent());
        let mut outgoing = Reply::default();
        outgoing.raw(&greeting);
        self.upstream = Some(Box::new(Upstream {
            id,
            generation,
            stage: Stage::Handshake(handshake, None),
            outgoing,
            unfinished: Reply::default(),
            taken_offset: 0,
            asked_offset: None,
            next_ack: Duration::ZERO,
            unsynced: VecDeque::new(),
            synced_offset: None,
        }));
        // That keeps its input in the backlog, and the backlog from being resumed as a client's.
        self.clients.connections[id].in_resumable = true;
        self.clients.mark_changed(id);
        self.pay_attention();
    }

    fn end_upstream(&mut self) {
        let Some(upstream) = self.upstream.take() else { return };
        self.clients.connections[upstream.id].in_resumable = false;
        self.disconnect(upstream.id);
        self.engine.lose_link(upstream.generation, "the connection has closed");
    }

    /// Whether [`follow_primary`](Self::follow_primary) has something to do.
    #[inline]
    pub(super) fn can_follow(&self) -> bool {
        let Some(upstream) = &self.upstream else { return false };
        let connection = &self.clients.connections[upstream.id];
        if connection.phase == Phase::Closing || connection.backlog.pending().is_empty() {
            return connection.phase != Phase::Open;
        }
        match &upstream.stage {
            Stage::Handshake(_, snapshot) => snapshot.as_ref().is_none_or(SnapshotIntake::has_room),
            Stage::Loading => false,
            Stage::Streaming => {
                self.open.work.is_empty()
                    && self.in_flight.len() <= MAX_ROUNDS_IN_FLIGHT
                    && connection.session.is_some()
                    && self.engine.pause.at(self.uptime).is_none()
                    && !self.engine.persistence.halted.load(SeqCst)
            }
        }
    }

    /// Takes in some of what the primary has sent.
    #[inline(never)]
    pub(super) fn follow_primary(&mut self) {
        let mut upstream = self.upstream.take().expect("there is a primary");
        let (id, connection) = (upstream.id, &mut self.clients.connections[upstream.id]);
        let mut backlog = std::mem::take(&mut connection.backlog);
        let mut bytes = backlog.pending();
        let outcome = match upstream.stage {
            _ if connection.phase == Phase::Closing || bytes.is_empty() => {
                Err("the connection has closed".into())
            }
            Stage::Streaming => self.apply(&mut upstream, &mut bytes),
            _ => self.shake_hands(&mut upstream, &mut bytes),
        };
        let consumed = backlog.pending().len() - bytes.len();
        self.stats().replication_input_bytes.add(consumed as u64);
        backlog.consume(consumed);
        self.clients.connections[id].backlog = backlog;
        self.clients.mark_changed(id);
        let generation = upstream.generation;
        self.upstream = Some(upstream);
        match outcome {
            Ok(()) => self.review_upstream(),
            Err(cause) => {
                self.engine.lose_link(generation, &cause);
                self.end_upstream();
            }
        }
    }

    fn shake_hands(&mut self, upstream: &mut Upstream, bytes: &mut &[u8]) -> Result<(), String> {
        let (engine, generation) = (&self.engine, upstream.generation);
        while let Stage::Handshake(handshake, snapshot) = &mut upstream.stage
            && let Some(event) = handshake.receive(bytes)?
        {
            if matches!(event, Event::Resumed(_) | Event::Restarted(_)) {
                engine.complete_failover();
            }
            match event {
                Event::Send(request) => upstream.outgoing.raw(&request),
                Event::Resumed(_) if !engine.replication.has_stream() => {
                    return Err("it offers to resume a stream that never began".into());
                }
                Event::Resumed(id) => {
                    engine.resume_link(generation, id);
                    upstream.stage = Stage::Loading;
                }
                Event::Restarted(point) => *snapshot = Some(engine.expect_snapshot(generation, point)),
                Event::Snapshot(bytes) => {
                    snapshot.as_mut().expect("it has been announced").push(bytes);
                    engine.with_link(generation, |link| link.snapshot_bytes += bytes.len() as u64);
                }
                Event::SnapshotEnded => upstream.stage = Stage::Loading,
            }
        }
        Ok(())
    }

    /// Makes a round of the whole requests and transactions at the start of `bytes`, and publishes it.
    fn apply(&mut self, upstream: &mut Upstream, bytes: &mut &[u8]) -> Result<(), String> {
        let offered = &bytes[..bytes.len().min(ROUND_BYTES)];
        let (mut rest, mut whole_len) = (offered, 0);
        self.refresh_config();
        let (outcome, db, is_asked, taken) = self.with_intake(upstream.id, |intake, parser| {
            (intake.gate, intake.registry) = (Gate::Open, &REGISTRY);
            let mut outcome = Ok(());
            while !rest.is_empty() && outcome.is_ok() && !intake.lending {
                let requests = &mut intake.round.work.requests;
                let first = requests.arg_count();
                match parser.parse(&mut rest, requests, LIMITS) {
                    Ok(true) => {
                        let request = first..requests.arg_count();
                        if !request.is_empty() {
                            intake.take(request);
                        }
                        if !intake.transaction.is_open() {
                            whole_len = offered.len() - rest.len();
                        }
                    }
                    Ok(false) => {}
                    Err(error) => outcome = Err(format!("it has sent {}", error.message().escape_ascii())),
                }
            }
            (outcome, intake.session.db, std::mem::take(&mut intake.session.owes_ack), intake.taken)
        });
        self.stats().commands.add(taken);
        let consumed = bytes.split_off(..offered.len() - rest.len()).expect("they were offered");
        let mut relay = Relay { generation: upstream.generation, bytes: Reply::default(), db };
        if whole_len > 0 {
            relay.bytes = std::mem::take(&mut upstream.unfinished);
            relay.bytes.raw(&consumed[..whole_len]);
        }
        upstream.unfinished.raw(&consumed[whole_len..]);
        upstream.taken_offset += relay.bytes.len() as u64;
        upstream.asked_offset = is_asked.then_some(upstream.taken_offset).or(upstream.asked_offset);
        let Round { work, grouping, .. } = open_round(&mut self.open);
        if work.is_empty() && whole_len == 0 {
            return outcome;
        }
        if work.steps.is_empty() {
            grouping.add(self.index);
            work.push_housekeeping(Action::Hold, self.index);
        }
        work.relay = Some(relay);
        self.closed += 1;
        self.send_round();
        if self.config.appendonly {
            upstream.note_unsynced(self.published_log_round());
        }
        outcome
    }

    /// Starts the stream once the data is ready for it, and acknowledges what is due.
    pub(super) fn review_upstream(&mut self) {
        let Some(upstream) = &mut self.upstream else { return };
        let (engine, connection) = (&self.engine, &mut self.clients.connections[upstream.id]);
        let is_up = engine.replication.is_link_up() && engine.replication.is_current(upstream.generation);
        if matches!(upstream.stage, Stage::Loading) && is_up {
            let point = engine.replication.feed().source.point().expect("a link that is up has a stream");
            connection.session.as_mut().expect("it has run nothing").db = point.db.min(engine.db_count - 1);
            (upstream.stage, upstream.taken_offset, upstream.next_ack) =
                (Stage::Streaming, point.offset, Duration::ZERO);
            connection.last_heard = self.uptime;
        }
        let (is_due, mut has_synced) = (self.uptime >= upstream.next_ack, false);
        if is_due && self.config.appendonly && matches!(upstream.stage, Stage::Streaming) {
            upstream.note_unsynced(engine.persistence.log.last_round());
        }
        while let Some((offset, _)) =
            upstream.unsynced.pop_front_if(|(_, round)| engine.persistence.has_synced(*round))
        {
            (upstream.synced_offset, has_synced) = (Some(offset), true);
        }
        if !is_due && !has_synced && upstream.asked_offset.is_none() {
            return;
        }
        let offset = engine.replication.feed().source.offset();
        match upstream.stage {
            Stage::Streaming
                if upstream.asked_offset.take_if(|asked| *asked <= offset).is_some()
                    || is_due
                    || has_synced =>
            {
                let synced =
                    upstream.synced_offset.map(|synced| ["FACK".into(), synced.min(offset).to_string()]);
                let ack = ["REPLCONF".into(), "ACK".into(), offset.to_string()]
                    .into_iter()
                    .chain(synced.into_iter().flatten());
                upstream.outgoing.bulks(ack.collect::<Vec<String>>());
            }
            // A primary that has sent a file expects signs of life while that is loaded.
            Stage::Loading if is_due => upstream.outgoing.raw(b"\n"),
            _ => return,
        }
        upstream.next_ack = self.uptime + ACK_INTERVAL;
        self.clients.mark_changed(upstream.id);
    }

    pub(super) fn tick_upstream(&mut self) {
        let Some(upstream) = &mut self.upstream else { return };
        let connection = &mut self.clients.connections[upstream.id];
        // Silence is not the primary's fault while we are not reading.
        if matches!(upstream.stage, Stage::Loading) || !connection.backlog.pending().is_empty() {
            connection.last_heard = self.uptime;
        }
        if !self.config.appendonly {
            upstream.unsynced.clear();
        }
        let unapplied = upstream.unfinished.len() + connection.backlog.pending().len();
        self.engine.with_link(upstream.generation, |link| {
            (link.last_heard, link.read_offset) =
                (connection.last_heard, upstream.taken_offset + unapplied as u64);
        });
        if self.uptime.saturating_sub(connection.last_heard).as_secs() > self.config.repl_timeout {
            self.engine.lose_link(upstream.generation, "it has been silent (repl-timeout)");
        }
        self.review_upstream();
    }

    /// The replies to the primary's commands are not sent.
    pub(super) fn upstream_output(&mut self, id: ConnectionId) -> Output {
        loop {
            match self.replies_for(id) {
                Output::Send(replies) => {
                    if let Some(error) = first_error(&replies) {
                        tracing::warn!(
                            "A command from the primary has failed: {:.100}",
                            error.escape_ascii().to_string()
                        );
                    }
                    self.recycle(replies);
                }
                Output::Nothing => break,
                Output::Close => return Output::Close,
            }
        }
        let is_lost = self.is_lost(id);
        match self.upstream.as_mut().filter(|upstream| upstream.id == id && !upstream.outgoing.is_empty()) {
            Some(upstream) if !is_lost => Output::Send(std::mem::take(&mut upstream.outgoing)),
            _ => Output::Nothing,
        }
    }
}

impl Upstream {
    /// All that has been taken in is in the log up to this round.
    fn note_unsynced(&mut self, log_round: u64) {
        if self.unsynced.back().map(|&(offset, _)| offset).or(self.synced_offset) != Some(self.taken_offset) {
            self.unsynced.truncate(MAX_UNSYNCED);
            self.unsynced.push_back((self.taken_offset, log_round));
        }
    }
}
