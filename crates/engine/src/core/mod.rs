//! One thread's share of the server: its connections, and the rounds that it publishes.

mod busy;
mod chores;
mod clients;
mod downstream;
mod input;
mod limits;
mod pause;
mod pulse;
mod pushes;
mod round_size;
mod unsaved;
mod upstream;
mod waiting;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use clients::Clients;
pub use clients::Output;
pub(crate) use pause::{Pause, Paused};
use slotwise_config::Config;
use slotwise_order::{Hands, Quota};
use slotwise_store::{Shard, UnixMs};

use crate::Engine;
use crate::execute::{Executor, Scratch};
use crate::round::{Action, Lent, Round, Work, lock};
use crate::scripting::Routes;
use crate::stats::CoreStats;

/// Reused once its connection is removed.
pub type ConnectionId = usize;

/// With two, a core reads the next round while other cores run the last. More would only add latency.
const MAX_ROUNDS_IN_FLIGHT: usize = 2;
/// Each command that may wait takes a round. A pipeline of them is still answered in a few sends.
const MAX_ROUNDS_A_TURN: usize = 32;
/// Parts of other cores' rounds that a core runs before it goes back to its own connections.
const EXTRA_PARTS: usize = 8;
const TICK: Duration = Duration::from_millis(100);
pub(crate) const TICKS_PER_SECOND: u64 = 10;

pub struct Core {
    engine: Arc<Engine>,
    index: usize,
    config: Arc<Config>,
    slots: Option<Arc<crate::cluster::Slots>>,
    config_version: u64,
    clients: Clients,
    waits: waiting::Waits,
    open: Arc<Round>,
    round_size: round_size::RoundSize,
    in_flight: VecDeque<Arc<Round>>,
    used: Vec<Arc<Round>>,
    spare: Vec<Arc<Round>>,
    /// Rounds that this core has closed, and those of them whose replies it has handed out.
    closed: u64,
    delivered: u64,
    /// Shards that it has published to and not yet tried to run, with its latest round on each.
    to_run: Vec<(usize, u64)>,
    /// Absent while it runs a shard: a busy script takes turns of I/O from within that.
    worker: Option<Box<Worker>>,
    routes: Routes,
    /// Connections whose input waits for a slow script.
    parked: Vec<ConnectionId>,
    paused: Vec<ConnectionId>,
    /// Some connection may have a lone read in a round.
    has_lone_reads: bool,
    pushes: pushes::Pushes,
    chores: chores::Chores,
    upstream: Option<Box<upstream::Upstream>>,
    downstream: downstream::Downstream,
    uptime: Duration,
    next_tick: Duration,
    ticks: u64,
    pulse: pulse::Pulse,
}

struct Worker {
    engine: Arc<Engine>,
    hands: Hands<Box<Shard>, Work>,
    scratch: Scratch,
}

/// Takes one turn of the driver's loop without waiting.
pub type Io<'a> = &'a mut dyn FnMut(&mut Core);

/// Housekeeping happens ten times a second.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tick {
    NotYet,
    Passed,
}

impl Core {
    pub fn new(engine: Arc<Engine>, index: usize) -> Core {
        let shard_count = engine.shard_count();
        Core {
            index,
            config_version: engine.config_version(),
            config: engine.config(),
            slots: engine.cluster.slots(),
            clients: Clients::default(),
            waits: waiting::Waits::default(),
            open: new_round(index, shard_count),
            round_size: Default::default(),
            in_flight: VecDeque::new(),
            used: Vec::new(),
            spare: Vec::new(),
            closed: 0,
            delivered: 0,
            to_run: Vec::new(),
            worker: Some(Box::new(Worker {
                engine: engine.clone(),
                hands: Hands::new(index, shard_count),
                scratch: Scratch::default(),
            })),
            routes: Routes::default(),
            parked: Vec::new(),
            paused: Vec::new(),
            has_lone_reads: false,
            pushes: pushes::Pushes::default(),
            chores: chores::Chores::default(),
            upstream: None,
            downstream: downstream::Downstream::default(),
            uptime: engine.host.uptime(),
            next_tick: Duration::ZERO,
            ticks: 0,
            pulse: pulse::Pulse::default(),
            engine,
        }
    }

    fn stats(&self) -> &CoreStats {
        &self.engine.cores[self.index]
    }

    /// Called whenever the driver returns from waiting or polling, before it looks for work of its own.
    pub fn wake_up(&mut self) -> Tick {
        self.engine.order.doorbell(self.index).answer();
        self.uptime = self.engine.host.uptime();
        self.check_deadlines();
        self.close_dismissed();
        if self.uptime < self.next_tick {
            return Tick::NotYet;
        }
        self.tick();
        Tick::Passed
    }

    /// Does everything that can be done without waiting. Says whether any of its own rounds moved on.
    pub fn turn(&mut self) -> bool {
        self.turn_with(&mut |_| {})
    }

    /// The same, for a driver that can serve clients while a script is busy.
    pub fn turn_with(&mut self, io: Io) -> bool {
        let before = (self.closed, self.delivered);
        for _ in 0..MAX_ROUNDS_A_TURN {
            while self.resume_one().is_some() {}
            let full = self.round_is_full();
            self.publish();
            if self.worker.is_some() {
                self.run_own_shard(io);
                while self.help_one(io) {}
            }
            self.collect();
            if full || !(self.can_resume() || self.can_follow()) || !self.in_flight.is_empty() {
                break;
            }
        }
        before != (self.closed, self.delivered)
    }

    /// As of the last wake-up.
    pub fn uptime(&self) -> Duration {
        self.uptime
    }

    /// As of the last input.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// How long the driver may wait for input. Unless that is no time, other cores will wake it.
    pub fn sleep_allowed(&mut self) -> Duration {
        let can_publish = self.has_open_work() && self.in_flight.len() < MAX_ROUNDS_IN_FLIGHT;
        let busy = can_publish
            || !self.to_run.is_empty()
            || self.can_resume()
            || self.can_follow()
            || self.await_log();
        if busy || !self.engine.order.doorbell(self.index).may_sleep() {
            return Duration::ZERO;
        }
        self.next_tick.min(self.waits.next_deadline()).saturating_sub(self.uptime)
    }

    /// If so, the driver should take a [`turn`](Self::turn) before it passes on more input.
    #[inline]
    pub fn round_is_full(&self) -> bool {
        self.round_size.is_reached_by(&self.open.work.requests)
    }

    fn has_open_work(&self) -> bool {
        !self.open.work.is_empty() || self.has_chores() || self.waits.needs_a_round()
    }

    /// Closes the open round, if there is room in flight. Says whether it did.
    pub fn publish(&mut self) -> bool {
        let before = self.closed;
        if self.has_open_work() && self.in_flight.len() < MAX_ROUNDS_IN_FLIGHT {
            self.close_round();
        }
        if self.can_follow() {
            self.follow_primary();
        }
        self.closed != before
    }

    fn close_round(&mut self) {
        self.closed += 1;
        self.add_alarm_steps();
        self.add_chores();
        let work = &mut open_round(&mut self.open).work;
        work.hides_expired = !work.may_write && self.engine.pause.at(self.uptime).is_some();
        // Even a PING must come after the pushes of every round that was answered before it.
        if self.open.work.has_listeners && self.open.work.steps.is_empty() {
            let Round { work, grouping, .. } = open_round(&mut self.open);
            grouping.add(self.index);
            work.push_housekeeping(Action::Hold, self.index);
        }
        self.send_round();
    }

    /// The open round has been counted as closed.
    fn send_round(&mut self) {
        let next = self.spare_round();
        let mut round = std::mem::replace(&mut self.open, next);
        if !round.work.steps.is_empty() {
            let mut locked_at = Duration::ZERO;
            let placed = self.engine.order.place(&mut round, |work, grouping, links| {
                // Read under the lock, so that time runs the same way as the order.
                locked_at = self.engine.host.unix_time();
                work.now = locked_at.as_millis() as UnixMs;
                links.apply(work, grouping, &self.waits.unlinked);
                (work.log_round, work.is_logged) = self.engine.persistence.log.number(work.may_write);
                work.post_number = self.engine.post.number();
            });
            let rounds = &self.stats().rounds;
            if rounds.is_timed() {
                rounds.time(self.engine.host.unix_time().saturating_sub(locked_at));
            }
            placed.send();
            rounds.count.add(1);
            rounds.shards.add(round.grouping.shards().len() as u64);
            self.waits.unlinked.clear();
            self.to_run.extend(round.grouping.shards().iter().map(|&shard| (shard, round.number())));
        }
        self.in_flight.push_back(round);
    }

    /// Just after publishing: the last logged round that the new one can see, or 0 if it needs no shard.
    pub fn published_log_round(&self) -> u64 {
        self.in_flight.back().map_or(0, |round| round.work.log_round)
    }

    fn spare_round(&mut self) -> Arc<Round> {
        self.recycle_rounds();
        self.spare.pop().unwrap_or_else(|| new_round(self.index, self.engine.shard_count()))
    }

    /// The core that finished a round may not have let go of it yet, so this also runs later.
    fn recycle_rounds(&mut self) {
        let is_cleared = |used: &mut Arc<Round>| {
            let Some(round) = Arc::get_mut(used) else { return false };
            round.work.clear(round.grouping.shards());
            round.grouping.clear();
            true
        };
        self.spare.extend(self.used.extract_if(.., is_cleared));
    }

    pub fn run_own_shard(&mut self, io: Io) {
        let own = self.to_run.extract_if(.., |(shard, _)| *shard == self.index);
        let through_round = own.last().map_or(0, |(_, round)| round);
        self.run(self.index, through_round, io);
    }

    /// Tries to run one of the other shards that this core is waiting for. Returns false if none is left.
    pub fn help_one(&mut self, io: Io) -> bool {
        self.to_run.pop().map(|(shard, round)| self.run(shard, round, io)).is_some()
    }

    fn run(&mut self, shard: usize, through_round: u64, io: Io) {
        let mut worker = self.worker.take().expect("no shard is being run");
        let Worker { engine, hands, scratch } = &mut *worker;
        let core = self.index;
        let serve_clients = &mut || {
            io(self);
            // That turn could run no shard, so what rang for one must ring again.
            engine.ring(self.index);
        };
        let mut executor = Executor { engine, core, scratch, serve_clients };
        engine.order.run(shard, Quota { through_round, extra_parts: EXTRA_PARTS }, hands, &mut executor);
        executor.finish();
        self.worker = Some(worker);
    }

    /// Publishes all that it has taken in, if the [fence](crate::fence) asks for that.
    #[inline]
    fn pass_fence(&mut self) {
        if let Some(raising) = self.engine.fence.ahead_of(self.index) {
            self.retry_paused();
            while self.resume_one().is_some() {}
            if self.has_open_work() {
                self.close_round();
            }
            self.engine.pass_fence(self.index, raising);
        }
    }

    #[inline]
    fn may_deliver(&self, round: &Round) -> bool {
        let is_past_fence = |lent: &Lent| {
            lock(&lent.session).as_ref().is_some_and(|session| self.engine.fence.is_passed(session.fence))
        };
        round.is_finished() && self.has_its_turn(round) && round.work.sessions.iter().all(is_past_fence)
    }

    /// Hands out the replies of the rounds that have finished.
    pub fn collect(&mut self) {
        self.pass_fence();
        self.fetch_pushes();
        while self.in_flight.front().is_some_and(|round| self.may_deliver(round)) {
            let round = self.in_flight.pop_front().expect("there is a round");
            self.delivered += 1;
            self.review_chores(&round);
            self.clients.delivering = (self.delivered, self.awaited(round.work.log_round));
            self.deliver(&round);
            for lent in &round.work.sessions {
                self.give_back(
                    lent.connection,
                    lock(&lent.session).take().expect("the session is still lent"),
                );
                self.note_replication(lent.connection, &round);
            }
            self.release_waiters(&round);
            self.used.push(round);
        }
        self.close_dismissed();
        self.recycle_rounds();
        self.deliver_due_pushes();
        self.collect_released();
        self.attend_to_replication();
        self.check_grown_outboxes();
        self.release_held();
        self.release_saved();
        self.refuse_lone_reads();
        self.unpark();
        if !self.paused.is_empty() && self.engine.pause.at(self.uptime).is_none() {
            self.retry_paused();
        }
    }

    fn tick(&mut self) {
        self.next_tick = self.uptime + TICK;
        self.retry_paused();
        if !self.engine.is_ticking.load(std::sync::atomic::Ordering::Relaxed) {
            return;
        }
        self.refresh_config();
        self.tick_upstream();
        self.tick_downstream();
        self.look_for_expired_keys();
        if self.index == 0 {
            self.engine.memory.forget_levels();
            // By the second tick every thread has the memory that it starts with.
            if self.ticks % TICKS_PER_SECOND == 1 {
                self.engine.review_fragmentation(&self.config);
                self.engine.migration_links.close_old(self.uptime);
            }
            self.engine.tick_replication(&self.config, self.uptime);
        }
        self.allow_defragmentation();
        self.ticks += 1;
        if self.ticks.is_multiple_of(TICKS_PER_SECOND) {
            self.close_idle_connections();
            self.check_all_outboxes();
        }
        self.take_pulse();
    }

    #[inline]
    fn refresh_config(&mut self) {
        let version = self.engine.config_version();
        if version != self.config_version {
            (self.config_version, self.config, self.slots) =
                (version, self.engine.config(), self.engine.cluster.slots());
        }
    }
}

fn new_round(core: usize, shard_count: usize) -> Arc<Round> {
    Arc::new(Round::new(core, shard_count, Work::new(shard_count)))
}

#[inline]
fn open_round(round: &mut Arc<Round>) -> &mut Round {
    Arc::get_mut(round).expect("an open round is not shared")
}
