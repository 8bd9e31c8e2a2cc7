//! Takes a connection's bytes into the open round, or holds them until it can.

use std::sync::Mutex;
use std::sync::atomic::Ordering;

use slotwise_resp::Limits;

use super::{ConnectionId, Core, open_round};
use crate::connection::{Backlog, Phase};
use crate::intake::Intake;
use crate::observe::Mishap;
use crate::registry::Run;
use crate::round::Lent;
use crate::scripting::Flavour;
use crate::session::Peer;

/// Past this, a connection is not read until its backlog has been taken in.
const BACKLOG_PAUSE_BYTES: usize = 256 * 1024;
/// How much of a backlog goes into a round before the next connection gets its turn.
const RESUME_BYTES: usize = 32 * 1024;

impl Core {
    #[inline]
    pub fn wants_input(&self, id: ConnectionId) -> bool {
        let connection = &self.clients.connections[id];
        let has_room =
            connection.is_always_read() || connection.backlog.pending().len() < BACKLOG_PAUSE_BYTES;
        connection.phase == Phase::Open && has_room
    }

    /// How many of the connection's requests have been put into rounds.
    pub fn requests_taken(&self, id: ConnectionId) -> u64 {
        self.clients.connections[id].requests_taken
    }

    #[inline]
    pub fn receive(&mut self, id: ConnectionId, mut bytes: &[u8]) {
        self.stats().input_bytes.add(bytes.len() as u64);
        self.stats().reads.add(1);
        self.close_dismissed();
        self.check_input_limit(id, bytes.len());
        let connection = &mut self.clients.connections[id];
        connection.last_heard = self.uptime;
        if connection.phase == Phase::Closing {
            return;
        }
        if connection.session.is_some()
            && !connection.in_resumable
            && !connection.is_throttled
            && !self.round_is_full()
            && self.engine.pace.slowness().is_none()
        {
            self.take_requests(id, &mut bytes, None);
        }
        if !bytes.is_empty() {
            self.clients.connections[id].backlog.push(bytes);
            self.clients.mark_resumable(id);
            self.clients.mark_changed(id);
        }
        self.review_input(id);
    }

    pub(super) fn can_resume(&self) -> bool {
        !self.clients.resumable.is_empty() && (!self.round_is_full() || self.engine.pace.slowness().is_some())
    }

    /// Takes in some of one connection's backlog, and returns which.
    pub fn resume_one(&mut self) -> Option<ConnectionId> {
        if !self.can_resume() {
            return None;
        }
        let id = self.clients.resumable.pop_front()?;
        let connection = &mut self.clients.connections[id];
        connection.in_resumable = false;
        if connection.is_throttled {
            return Some(id);
        }
        if let Some(channel) = connection.lost_channels.pop() {
            self.with_intake(id, |intake, _| intake.unsubscribe(&channel));
            return Some(id);
        }
        let mut backlog = std::mem::take(&mut connection.backlog);
        let offered = backlog.pending().len().min(RESUME_BYTES);
        let mut bytes = &backlog.pending()[..offered];
        match self.engine.pace.slowness() {
            _ if connection.phase == Phase::Closing => {}
            Some(slowness) if offered > 0 => {
                if !self.take_in_while_slow(id, &mut bytes, slowness) {
                    let connection = &mut self.clients.connections[id];
                    (connection.backlog, connection.in_resumable) = (backlog, true);
                    self.parked.push(id);
                    return Some(id);
                }
            }
            _ => self.take_requests(id, &mut bytes, None),
        }
        backlog.consume(offered - bytes.len());

        let connection = &mut self.clients.connections[id];
        let drained = backlog.pending().is_empty();
        connection.backlog = backlog;
        if connection.phase == Phase::InputEnded && drained {
            connection.phase = Phase::Closing;
        }
        if connection.phase >= Phase::Closing {
            self.wind_up(id);
        } else if !drained {
            self.clients.mark_resumable(id);
        }
        self.clients.mark_changed(id);
        self.review_input(id);
        Some(id)
    }

    /// Lets go of what a closing connection holds. If its session is lent, this runs again on its return.
    fn wind_up(&mut self, id: ConnectionId) {
        let connection = &mut self.clients.connections[id];
        (connection.backlog, connection.parser) = (Backlog::default(), Default::default());
        if connection.postponed.is_some() {
            self.set_postponed(id, None, true);
        }
        if self.clients.connections[id].session.is_some() {
            self.with_intake(id, |intake, _| {
                intake.end_transaction();
                intake.stop_listening();
            });
        }
    }

    /// Consumes `bytes` until they run out or the connection must wait.
    pub(super) fn take_requests(&mut self, id: ConnectionId, bytes: &mut &[u8], busy_with: Option<Flavour>) {
        self.refresh_config();
        let max_bulk_bytes = self.config.proto_max_bulk_len;
        let max_args = if busy_with.is_some() { usize::MAX } else { self.round_size.args_for_batch() };
        let (mut taken, mut refused) = (0, 0);
        let (paused, earlier) =
            (self.engine.pause.at(self.uptime), self.clients.connections[id].postponed.take());
        let mut postponed = None;
        let closing = self.with_intake(id, |intake, parser| {
            intake.busy_with = busy_with;
            intake.refresh_login();
            if let Some(earlier) = &earlier {
                let requests = &mut intake.round.work.requests;
                let first = requests.arg_count();
                requests.extend(earlier, 0..earlier.arg_count());
                postponed = intake.take_unless(paused, first..first + earlier.arg_count());
            }
            while !bytes.is_empty() && postponed.is_none() && !intake.lending && !intake.session.closing {
                let requests = &mut intake.round.work.requests;
                let first = requests.arg_count();
                if first >= max_args {
                    break;
                }
                let limits = Limits { max_bulk_bytes, authenticated: intake.session.login.is_admitted };
                match parser.parse(bytes, requests, limits) {
                    Ok(true) if requests.arg_count() > first => {
                        let request = first..requests.arg_count();
                        match paused {
                            None => intake.take(request),
                            Some(_) => postponed = intake.take_unless(paused, request),
                        }
                    }
                    Ok(_) => {}
                    Err(error) => {
                        intake.engine.observers.count_error(None, Mishap::Refused, &error.message());
                        intake.reply(|reply| reply.error(&error.message()));
                        intake.session.closing = true;
                    }
                }
            }
            (taken, refused) = (intake.taken, intake.refused);
            intake.session.closing
        });
        self.stats().commands.add(taken - refused);
        if earlier.is_some() || postponed.is_some() {
            self.set_postponed(id, postponed, earlier.is_some());
        }
        if closing {
            *bytes = &[];
            self.clients.advance_phase(id, Phase::Closing);
        }
    }

    #[inline]
    pub(super) fn with_intake<R>(
        &mut self,
        id: ConnectionId,
        work: impl FnOnce(&mut Intake, &mut slotwise_resp::Parser) -> R,
    ) -> R {
        let connection = &mut self.clients.connections[id];
        let mut intake = Intake {
            engine: &self.engine,
            registry: self.engine.registry,
            config: &self.config,
            slots: self.slots.as_deref().filter(|_| connection.peer == Peer::Client),
            home: self.index,
            round: open_round(&mut self.open),
            connection: id,
            session: connection.session.as_deref_mut().expect("the session is not lent"),
            transaction: &mut connection.transaction,
            watches: &mut connection.watches,
            lending: false,
            taken: 0,
            refused: 0,
            last_command: None,
            was_muted: false,
            gate: self.engine.gate(&self.config),
            wrote: false,
            listens: connection.is_listener,
            tracker: None,
            in_detail: self.engine.observers.want_detail(&self.config),
            busy_with: None,
            routes: &mut self.routes,
        };
        if let (Some(slots), 0) = (intake.slots, intake.round.work.slots_version) {
            intake.round.work.slots_version = slots.version;
        }
        let first_position = intake.round.work.position;
        let result = work(&mut intake, &mut connection.parser);
        let (lending, wrote, listens, protocol) =
            (intake.lending, intake.wrote, intake.listens, intake.session.protocol);
        let (taken, last_command) = (intake.taken, intake.last_command);
        connection.is_muted = intake.was_muted;
        connection.requests_taken += taken;
        if taken != 0 || connection.parser.unfinished().is_none() {
            connection.update_card(last_command, self.uptime);
        }
        let work = &mut open_round(&mut self.open).work;
        if work.plan.ends_with(id) {
            work.clients.push((first_position, connection.client));
            connection.has_lone_read = taken == 1
                && connection.last_round <= self.delivered
                && !(wrote || lending || listens || connection.is_muted || connection.transaction.is_open())
                && last_command
                    .is_some_and(|last| matches!(last.run, Run::Data(_)) || last.spec.name == "ping");
            self.has_lone_reads |= connection.has_lone_read;
            connection.last_round = self.closed + 1;
            work.has_listeners |= listens;
        }
        if !listens {
            connection.hearing.protocol = protocol;
        } else if !std::mem::replace(&mut connection.is_listener, true) {
            self.engine.post.listeners.fetch_add(1, Ordering::SeqCst);
        }
        if wrote {
            (work.may_write, connection.last_write_round) = (true, self.closed + 1);
        }
        if lending {
            work.sessions.push(Lent {
                connection: id,
                position: work.position - 1,
                session: Mutex::new(connection.session.take()),
            });
        }
        result
    }
}
