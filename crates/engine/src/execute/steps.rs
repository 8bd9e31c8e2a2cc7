//! Runs the steps of a part in order, in batches that are prefetched and timed.

use std::sync::Arc;
use std::time::Duration;

use arrayvec::ArrayVec;
use slotwise_acl::Scene;
use slotwise_commands::table::Prober;
use slotwise_commands::{Context, Error};
use slotwise_resp::Mark;
use slotwise_store::{Place, Prefetch, Probe};

use super::command::run_command;
use super::excess::NOTABLE_BYTES;
use crate::observe::hot_keys::{Survey, request_bytes};
use crate::observe::{Mishap, SlotCosts, Tallies};
use crate::recheck::Recheck;
use crate::registry::{Control, Registered, Run};
use crate::round::{Action, Step, Work, lock, widen};
use crate::scripting::{Interpreter, ScriptCall};
use crate::{Engine, blocking, push};

/// Lookups that wait for memory together. More would push the first ones out of the nearest cache.
const PREFETCH_KEYS: usize = 64;

pub(super) struct PartRun<'a> {
    pub engine: &'a Engine,
    pub tallies: &'a Tallies,
    pub work: &'a Work,
    pub cx: Context<'a>,
    pub scripts: (&'a mut Interpreter, &'a mut dyn FnMut()),
    pub more_to_expire: &'a mut bool,
    /// There is a monitor, or commands are metered, so no command takes the short way.
    pub is_observed: bool,
    pub survey: Option<Arc<Survey>>,
    /// Each command on keys is measured by itself, for a survey or for its slot.
    pub is_metered: bool,
    /// The users have changed since some request of the round was taken in.
    pub is_stale: bool,
    /// See [`Work::doubts_slots`].
    pub doubts_slots: bool,
    pub recheck: Recheck,
    pub watch_failed: bool,
    /// Steps left of a transaction that does not run.
    pub skip: u32,
    /// The position of the last transaction that had a guard.
    pub transaction: Option<u32>,
    /// The last step was denied, or has begun to wait and is counted when that ends.
    pub is_uncounted: bool,
}

impl PartRun<'_> {
    /// Returns the time that they took.
    #[inline(never)]
    pub fn run(&mut self, mut steps: &[u32], ends: &mut Vec<Mark>) -> Duration {
        let work = self.work;
        self.find_observers();
        let first_started = self.engine.host.uptime();
        let mut started = first_started;
        while !steps.is_empty() {
            let mut batch = steps.split_off(..self.prefetch(steps)).expect("those steps are there");
            while !batch.is_empty() {
                let is_skipped = self.skip > 0;
                let all_run = !(is_skipped | self.is_stale | self.doubts_slots);
                let quick = batch.iter().take_while(|&&at| all_run && work.steps[at as usize].is_quick);
                let timed = batch.split_off(..quick.count().max(1)).expect("those steps are there");
                let (start, len) = (self.cx.reply.mark(), self.cx.reply.len());
                ends.extend(timed.iter().map(|&at| self.run_step(at)));
                self.cx.db.reveal_hidden();
                if self.cx.reply.len() >= NOTABLE_BYTES {
                    self.review_output(timed, start, self.cx.reply.len() - len, ends);
                }
                let began = std::mem::replace(&mut started, self.engine.host.uptime());
                if !(is_skipped || std::mem::take(&mut self.is_uncounted)) {
                    self.account(timed, started - began);
                }
            }
        }
        self.serve_waiters();
        started - first_started
    }

    #[inline(always)]
    fn run_step(&mut self, at: u32) -> Mark {
        let step = &self.work.steps[at as usize];
        // Waiters never see the middle of a request.
        if self.cx.db.effects.position != step.position {
            self.serve_waiters();
            self.cx.db.effects.position = step.position;
        }
        self.cx.db.effects.step = at;
        self.step(step);
        self.cx.db.effects.journal.place(Place { unit: (step.position + 1, 0), step: at });
        push::announce(self.engine, &mut self.cx.db);
        self.cx.reply.mark()
    }

    /// Reading the clock costs a third of a quick command, so neighbours share their time equally.
    #[inline(never)]
    fn account(&self, timed: &[u32], took: Duration) {
        let (work, nanos) = (self.work, took.as_nanos() as u64 / timed.len() as u64);
        let each = Duration::from_nanos(nanos);
        let mut steps = timed.iter().map(|&at| &work.steps[at as usize]).peekable();
        while let Some(first) = steps.next() {
            let command = match first.action {
                Action::Command(command) | Action::Mention(command) => command,
                Action::Expire => {
                    self.engine.cores[usize::from(first.shard)].expiry_nanos.add(nanos);
                    return self.engine.note_if_spike(self.cx.db.settings(), "expire-cycle", each);
                }
                Action::Evict => {
                    return self.engine.note_if_spike(self.cx.db.settings(), "eviction-cycle", each);
                }
                _ => continue,
            };
            let is_same =
                |step: &&Step| matches!(step.action, Action::Command(next) if std::ptr::eq(next, command));
            let (mut count, mut calls) = (1, u64::from(!first.continues));
            while let Some(step) = steps.next_if(is_same) {
                (count, calls) = (count + 1, calls + u64::from(!step.continues));
            }
            if let Action::Command(_) = first.action {
                self.tallies.time(command, calls, count, nanos);
            }
            if !first.continues {
                let request = || (work.client_of(first), work.args("", first));
                self.engine.note_if_slow(self.cx.db.settings(), command, each, request);
            }
        }
    }

    #[inline]
    fn find_observers(&mut self) {
        self.survey = self.engine.observers.hot_keys.running(&*self.engine.host);
        self.is_metered = self.survey.is_some() || SlotCosts::are_wanted(self.cx.db.settings());
        self.is_observed = self.is_metered || self.engine.observers.monitors.are_present();
    }

    #[cold]
    fn metered_command(&mut self, command: &'static Registered, step: &Step) {
        let host = &*self.engine.host;
        let (began, replied) = (host.uptime(), self.cx.reply.len());
        self.command(command, step);
        let (work, config) = (self.work, self.cx.db.settings());
        let (bytes_in, bytes_out) =
            (request_bytes(work, step, command.name_len), self.cx.reply.len() - replied);
        if SlotCosts::are_wanted(config) {
            let (slot, took) = (work.keys[step.keys.start as usize].address.slot(), host.uptime() - began);
            // A primary is sent no replies.
            let sent = if work.relay.is_some() { 0 } else { bytes_out };
            self.engine.observers.slot_costs.charge(slot, config.slot_metrics, took, bytes_in, sent);
        }
        if let Some(survey) = &self.survey {
            survey.charge(host, work, step, began, bytes_in + bytes_out);
        }
    }

    #[cold]
    fn show_to_monitors(&mut self, command: &Registered, step: &Step) {
        // A monitor's own RESET would reach it after the reply.
        if self.engine.observers.monitors.are_present() && !step.continues && command.spec.name != "reset" {
            let (client, args) = (self.work.client_of(step), self.work.args("", step));
            self.engine.show_to_monitors(&mut self.cx.db, Some(client), command, &args);
        }
    }

    #[inline(always)]
    fn serve_waiters(&mut self) {
        if !self.cx.db.effects.ready.is_empty() {
            // What they push follows what the request pushed on any shard.
            self.cx.db.effects.step = u32::MAX;
            blocking::serve_ready(self.engine, &mut self.cx.db);
        }
    }

    /// Starts fetching what the first steps will look up, and returns how many steps that covers.
    #[inline(never)]
    fn prefetch(&self, steps: &[u32]) -> usize {
        let work = self.work;
        if steps.len() == 1 && work.steps[steps[0] as usize].keys.len() <= 1 {
            return 1;
        }
        let mut lookups = ArrayVec::<Prefetch, PREFETCH_KEYS>::new();
        let mut deep = ArrayVec::<_, PREFETCH_KEYS>::new();
        let mut covered = 0;
        for step in steps.iter().map(|&at| &work.steps[at as usize]) {
            let keys = &work.keys[widen(&step.keys)];
            if lookups.len() + keys.len() > PREFETCH_KEYS && covered > 0 {
                break;
            }
            let first = lookups.len();
            for key in &keys[..keys.len().min(PREFETCH_KEYS)] {
                lookups.extend(self.cx.db.prefetch(step.db as usize, key.address));
            }
            if let Action::Command(command) = step.action
                && let Some(prober) = command.spec.prober
                && let Some(&lookup) = lookups.get(first)
            {
                deep.push((prober, step, lookup));
            }
            covered += 1;
        }
        lookups.iter().for_each(Prefetch::bucket);
        lookups.iter().for_each(Prefetch::entry);
        if !deep.is_empty() {
            self.prefetch_values(&deep);
        }
        covered
    }

    #[inline(never)]
    fn prefetch_values(&self, lookups: &[(Prober, &Step, Prefetch)]) {
        let large = lookups.iter().filter_map(|&(prober, step, lookup)| {
            lookup.likely_entry().filter(|entry| entry.prefetch_value()).map(|entry| (prober, step, entry))
        });
        let large: ArrayVec<_, PREFETCH_KEYS> = large.collect();
        let probes =
            large.iter().filter_map(|&(prober, step, entry)| prober(entry, self.work.args("", step)));
        let mut probes: ArrayVec<_, PREFETCH_KEYS> = probes.collect();
        while !probes.is_empty() {
            probes.retain(Probe::advance);
        }
    }

    #[inline(always)]
    fn step(&mut self, step: &Step) {
        self.cx.reply.protocol = step.protocol;
        self.cx.is_queued = step.is_queued;
        self.cx.db.select(step.db as usize);
        self.cx.db.restrict_to(step.direct.then_some(step.shard.into()));
        match step.action {
            Action::Command(command @ Registered { run: Run::Data(_), .. })
                if self.skip == 0
                    && step.session.is_none()
                    && step.tracker.is_none()
                    && !step.leaves_no_trace
                    && !(self.is_observed | self.is_stale | self.doubts_slots) =>
            {
                run_command(
                    command,
                    self.engine,
                    &mut self.cx,
                    None,
                    &mut self.work.args(command.spec.name, step),
                );
            }
            _ => self.unusual_step(step),
        }
    }

    fn deny(&mut self, denial: &Error) {
        self.is_uncounted = true;
        self.cx.reply.error(denial.message());
    }

    fn command(&mut self, command: &'static Registered, step: &Step) {
        let mut lent = step.session.map(|at| lock(&self.work.sessions[at as usize].session));
        let mut session = lent.as_mut().map(|lent| lent.as_deref_mut().expect("the session is still lent"));
        let scene =
            if self.transaction == Some(step.position) { Scene::Transaction } else { Scene::TopLevel };
        let mut rechecked = None;
        if self.is_stale && session.is_none() {
            match self.recheck.check(self.engine, self.work, self.cx.db.effects.step as usize, command, scene)
            {
                Ok(caller) => rechecked = Some(caller),
                Err(denial) => return self.deny(&denial),
            }
        }
        // RESET, which everyone may run, also stands for a listener's leaving, and then has no request.
        if let Some(session) = &mut session
            && !matches!(command.run, Run::Control(Control::Reset))
        {
            let request = command.request(self.work.args("", step).with_name(command.name_len));
            if let Err(denial) = session.check_again(self.engine, &request, scene) {
                self.engine.observers.count_error(Some(command), Mishap::Refused, denial.message());
                return self.deny(&denial);
            }
        }
        if self.doubts_slots
            && scene == Scene::TopLevel
            && let Err(refusal) = self.check_slot(std::slice::from_ref(step))
        {
            return self.deny(&refusal);
        }
        let mut tracking = step.tracker.map_or((0, false), |at| self.work.trackers[at as usize]);
        if let Some(session) = &session {
            (self.cx.reply.protocol, tracking) = (session.protocol, session.tracking());
            self.cx.db.select(session.db);
        }
        (self.cx.db.effects.tracker, self.cx.db.effects.remembers) = tracking;
        (self.cx.may_wait, self.cx.db.effects.leaves_no_trace) = (step.may_wait, step.leaves_no_trace);
        if self.is_observed {
            self.show_to_monitors(command, step);
        }
        let args = self.work.args(command.spec.name, step);
        if let Run::Script(run) = command.run {
            let (start, (interpreter, serve_clients)) = (self.cx.reply.mark(), &mut self.scripts);
            let own = session.as_ref().map(|session| session.caller()).or(rechecked);
            let mut call = ScriptCall::new(self.cx.db.reborrow(), self.engine, self.tallies, *serve_clients);
            (call.caller, call.manner) = (own.as_ref().or(self.work.caller(step)), step.manner);
            let outcome = run(&mut call, interpreter, self.cx.reply, &mut args.clone());
            if let Err(error) = outcome {
                self.cx.reply.truncate(start);
                self.cx.reply.error(error.message());
            }
            match self.cx.reply.error_since(start) {
                // That error has been counted.
                Some(_) if call.has_failed_call => {
                    lock(&self.engine.observers.errors).blame(command, Mishap::Failed)
                }
                Some(message) => self.engine.observers.count_error(Some(command), Mishap::Failed, message),
                None => {}
            }
        } else {
            run_command(command, self.engine, &mut self.cx, session.as_deref_mut(), &mut args.clone());
            push::follow_up(self.engine, &mut self.cx.db, command, &args);
        }
        (self.cx.may_wait, self.cx.db.effects.leaves_no_trace, self.cx.db.effects.tracker) =
            (false, false, 0);
        let Some(session) = session else { return };
        let is_read_only = self.cx.db.settings().replica_read_only;
        super::set_modes(self.engine, self.work, self.cx.db.effects, is_read_only);
        push::choose_notices(self.engine, &mut self.cx.db);
        self.find_observers();
        (self.is_stale, self.doubts_slots) =
            (self.work.logins.are_stale(self.engine), self.work.doubts_slots(self.engine));
        if let Some(wait) = self.cx.waiting.take() {
            self.is_uncounted = true;
            blocking::block(self.engine, &mut self.cx.db, session, command, args, wait);
        }
    }

    #[inline(never)]
    fn unusual_step(&mut self, step: &Step) {
        if let (Action::Guard(count), true, 0) = (step.action, self.doubts_slots, self.skip)
            && let Err(refusal) =
                self.check_slot(&self.work.steps[self.cx.db.effects.step as usize + 1..][..count as usize])
        {
            (self.skip, self.watch_failed) = (count, false);
            return self.deny(&refusal);
        }
        let Context { db, reply, .. } = &mut self.cx;
        let key = || self.work.args("", step).key().expect("a watch names its key");
        match step.action {
            _ if self.skip > 0 => self.skip -= 1,
            Action::Command(command) if self.is_metered && !step.keys.is_empty() => {
                self.metered_command(command, step);
            }
            Action::Command(command) => self.command(command, step),
            Action::Mention(command) if self.is_observed => self.show_to_monitors(command, step),
            Action::Alarm(at) => {
                let (blocked, alarm) = &self.work.alarms[at as usize];
                blocked.ring(self.engine, db, *alarm);
            }
            Action::Watch(client) => db.watch(key(), client),
            Action::AnswerWatch(_) => self.answer_watch(step),
            Action::Unwatch(client) => _ = db.unwatch(key(), client),
            Action::CheckWatch(client) => self.watch_failed |= db.unwatch(key(), client),
            Action::Guard(steps) if std::mem::take(&mut self.watch_failed) => {
                reply.null_array();
                self.skip = steps;
            }
            Action::Guard(steps) => {
                reply.array(steps as usize);
                self.transaction = Some(step.position);
            }
            Action::SnapshotSlice => db.snapshot_slice(step.shard.into()),
            Action::Defragment => self.engine.memory.defragmenter.run_slice(db, step.shard.into()),
            Action::Evict => self.engine.evict(db),
            Action::DropStrays => self.engine.drop_strays(db, step.shard.into()),
            Action::PublishInbox => self.engine.publish_inbox(db),
            Action::Hold | Action::Mention(_) => {}
            Action::Expire if self.engine.replication.is_following() => {
                *self.more_to_expire = self.engine.expire_own_keys(db.reborrow(), step.shard.into());
            }
            Action::Expire => *self.more_to_expire = db.expire_slice(step.shard.into()),
        }
    }
}
