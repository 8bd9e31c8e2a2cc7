//! Blocked clients, as their own core sees them. Every wait ends in some round, which then releases the client.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use slotwise_resp::Mark;
use slotwise_store::{shard_of_slot, slot_of};

use super::{ConnectionId, Core, open_round};
use crate::blocking::{Alarm, Blocked, as_blocked};
use crate::connection::{Phase, Waiting};
use crate::replies::Outboxes;
use crate::round::{Action, Round, lock};
use crate::session::Session;

#[derive(Default)]
pub(super) struct Waits {
    deadlines: BTreeSet<(Duration, ConnectionId, Alarm)>,
    /// For the next round to act on.
    rung: Vec<(Arc<Blocked>, Alarm)>,
    /// Links for the next round to take away.
    pub unlinked: Vec<u16>,
}

impl Waits {
    pub fn next_deadline(&self) -> Duration {
        self.deadlines.first().map_or(Duration::MAX, |&(deadline, ..)| deadline)
    }

    /// The wait has got what it waited for.
    pub fn end_early(&mut self, blocked: Arc<Blocked>) {
        self.rung.push((blocked, Alarm::Timeout));
    }

    pub fn needs_a_round(&self) -> bool {
        !self.rung.is_empty()
    }
}

impl Core {
    /// Takes back a session that was lent to a round.
    pub(super) fn give_back(&mut self, id: ConnectionId, mut session: Box<Session>) {
        self.clients.connections[id].card.state().show(&session);
        self.clients.unsaved.note(id, &mut session);
        let Some(blocked) = session.blocked.clone() else {
            self.waits.unlinked.append(&mut session.linked);
            self.clients.connections[id].hearing.protocol = session.protocol;
            self.clients.connections[id].session = Some(session);
            return self.clients.mark_resumable(id);
        };
        self.clients.connections[id].waiting = Some(Waiting { session, alarms: [Duration::ZERO; 2] });
        blocked.wait.timeout.inspect(|&timeout| self.set_alarm(id, Alarm::Timeout, timeout));
        self.set_retry_alarm(&blocked);
        self.clients.mark_changed(id);
        if blocked.released.load(Relaxed) {
            self.end_wait(id);
        } else if self.clients.connections[id].phase != Phase::Open {
            self.give_up_wait(id);
        }
    }

    /// A client that has closed its side stops waiting, and what it sent after the command never runs.
    pub(super) fn give_up_wait(&mut self, id: ConnectionId) {
        let connection = &mut self.clients.connections[id];
        if let Some(waiting) = &connection.waiting {
            connection.phase = connection.phase.max(Phase::Closing);
            self.waits.rung.extend(waiting.session.blocked.clone().map(|blocked| (blocked, Alarm::Timeout)));
        }
    }

    fn set_alarm(&mut self, id: ConnectionId, alarm: Alarm, delay: Duration) {
        let at = self.engine.host.uptime().saturating_add(delay);
        self.clients.connections[id].waiting.as_mut().expect("the client waits").alarms[alarm as usize] = at;
        self.waits.deadlines.insert((at, id, alarm));
    }

    fn set_retry_alarm(&mut self, blocked: &Blocked) {
        if let retry_at @ 1.. = blocked.retry_at.load(Relaxed)
            && !blocked.released.load(Relaxed)
        {
            let delay = Duration::from_millis(retry_at).saturating_sub(self.engine.host.unix_time());
            self.set_alarm(blocked.connection, Alarm::Retry, delay);
        }
    }

    pub(super) fn check_deadlines(&mut self) {
        while self.waits.next_deadline() <= self.uptime {
            let (_, id, alarm) = self.waits.deadlines.pop_first().expect("there is a deadline");
            // Running again may write.
            if alarm == Alarm::Retry && self.engine.pause.at(self.uptime).is_some() {
                self.set_alarm(id, alarm, super::TICK);
                continue;
            }
            let waiting =
                self.clients.connections[id].waiting.as_ref().expect("a deadline belongs to a wait");
            self.waits.rung.extend(waiting.session.blocked.clone().map(|blocked| (blocked, alarm)));
        }
    }

    pub(super) fn add_alarm_steps(&mut self) {
        for (blocked, alarm) in self.waits.rung.drain(..) {
            let Round { work, grouping, .. } = open_round(&mut self.open);
            let mut shards =
                blocked.wait.keys.iter().map(|name| shard_of_slot(slot_of(name), self.engine.shard_count()));
            let first = shards.next().unwrap_or(self.index);
            grouping.add(first);
            shards.for_each(|shard| grouping.join(first, shard));
            work.push_housekeeping(Action::Alarm(work.alarms.len() as u32), first);
            work.may_write |= alarm == Alarm::Retry;
            work.alarms.push((blocked, alarm));
        }
    }

    /// Tells the cores of the clients whose waits a finished round has ended.
    pub(super) fn release_waiters(&mut self, round: &Round) {
        let retried = round.work.alarms.iter().filter(|(_, alarm)| *alarm == Alarm::Retry);
        retried.for_each(|(blocked, _)| self.set_retry_alarm(blocked));
        for part in round.grouping.parts() {
            for blocked in lock(&round.work.outputs[part]).effects.ended.drain(..).map(as_blocked) {
                let core = blocked.core;
                blocked.log_round.store(round.work.log_round, Relaxed);
                lock(&self.engine.released[core]).push(blocked);
                self.engine.ring(core);
            }
        }
    }

    pub(super) fn collect_released(&mut self) {
        let released = std::mem::take(&mut *lock(&self.engine.released[self.index]));
        released.iter().for_each(|blocked| self.release(blocked));
    }

    pub(super) fn release(&mut self, blocked: &Blocked) {
        blocked.released.store(true, Relaxed);
        // Otherwise the round in which it began to wait has yet to be collected.
        if self.clients.connections[blocked.connection].waiting.is_some() {
            self.end_wait(blocked.connection);
        }
    }

    pub(super) fn answer_wait(&mut self, blocked: &Blocked) {
        let connection = &mut self.clients.connections[blocked.connection];
        match lock(&blocked.reply).as_ref().expect("the wait has ended") {
            // The client had gone.
            reply if reply.is_empty() => (connection.phase, connection.lost) = (Phase::Closing, true),
            _ if connection.is_muted => {}
            reply => self.clients.outbox(blocked.connection).append(reply, Mark::default(), reply.mark()),
        }
    }

    fn end_wait(&mut self, id: ConnectionId) {
        let connection = &mut self.clients.connections[id];
        let Waiting { mut session, alarms } = connection.waiting.take().expect("the client waits");
        connection.last_heard = self.uptime;
        for alarm in [Alarm::Timeout, Alarm::Retry] {
            self.waits.deadlines.remove(&(alarms[alarm as usize], id, alarm));
        }
        let blocked = session.blocked.take().expect("the client waits");
        // A listener's reply has come among its pushes.
        if !blocked.is_listener {
            self.clients.delivering = (0, self.awaited(blocked.log_round.load(Relaxed)));
            self.answer_wait(&blocked);
        }
        self.give_back(id, session);
    }
}
