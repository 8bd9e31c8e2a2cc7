//! MULTI, EXEC and WATCH.
//!
//! The steps of one round are atomic together, so a plain transaction is only its commands, side by side.
//! Its shards must meet only if a watch or a command on the session lets one step decide about the next.

use std::ops::Range;

use ahash::AHashSet;
use slotwise_commands::{Args, Error, Outcome};
use slotwise_resp::{Reply, Requests};
use slotwise_store::shard_of_slot;

use super::Intake;
use super::route::place;
use crate::cluster::find_slot;
use crate::memory::DENY_OOM;
use crate::registry::{Registered, Run};
use crate::replies::Merge;
use crate::round::Action;
use crate::session::Peer;

/// A connection keeps buffers of this size from one transaction to the next.
const KEEP_BYTES: usize = 1024;
/// About what EXEC takes for each command: its step, its key's place, and the bookkeeping of its reply.
const STEP_BYTES: usize = 160;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Closed,
    Open,
    /// A command was refused, so EXEC will be.
    Spoiled,
}

#[derive(Default)]
pub(crate) struct Transaction {
    state: State,
    requests: Requests,
    /// Each command, and where its arguments end.
    queued: Vec<(&'static Registered, usize)>,
}

impl Transaction {
    #[inline]
    pub fn is_open(&self) -> bool {
        self.state != State::Closed
    }

    pub fn queued_count(&self) -> Option<usize> {
        self.is_open().then_some(self.queued.len())
    }

    /// The memory that EXEC will need beyond the arguments, which for short commands is several times theirs.
    pub fn steps_bytes(&self) -> usize {
        self.queued.len() * STEP_BYTES
    }

    pub fn writes(&self) -> bool {
        self.queued.iter().any(|(command, _)| command.writes)
    }

    /// Each with the arguments after its name.
    pub fn commands(&self) -> impl Iterator<Item = (&'static Registered, Args<'_>)> {
        self.queued.iter().scan(0, |start, &(command, end)| {
            let args = std::mem::replace(start, end) + command.name_len..end;
            Some((command, Args::new("", &self.requests, args, &[])))
        })
    }

    fn first_slot(&self) -> Option<u16> {
        let mut slot = None;
        self.commands().find_map(|(command, args)| {
            find_slot(command, &args.with_name(command.name_len), &mut slot).ok().and(slot)
        })
    }

    pub fn allows_stale_data(&self) -> bool {
        self.queued.iter().all(|(command, _)| command.spec.flags.has(super::STALE))
    }

    pub fn needs_memory(&self) -> bool {
        self.queued.iter().any(|(command, _)| command.spec.flags.has(DENY_OOM))
    }

    pub fn spoil(&mut self) {
        if self.is_open() {
            self.state = State::Spoiled;
        }
    }

    #[inline]
    pub fn requests(&self) -> &Requests {
        &self.requests
    }

    fn close(&mut self) {
        self.state = State::Closed;
        self.requests.clear(KEEP_BYTES);
        self.queued.clear();
        self.queued.shrink_to(KEEP_BYTES / size_of::<(&Registered, usize)>());
    }
}

/// The databases and keys that a connection watches. The shards know whether they have changed.
#[derive(Default)]
pub(crate) struct Watches {
    keys: AHashSet<(usize, Box<[u8]>)>,
    size_bytes: usize,
}

impl Watches {
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// Ending the watches puts this much into one round.
    #[inline]
    pub fn size_bytes(&self) -> usize {
        self.size_bytes
    }
}

impl Intake<'_> {
    pub(super) fn multi(&mut self) -> Outcome {
        if self.transaction.is_open() {
            return Err(Error::new("ERR MULTI calls can not be nested"));
        }
        self.transaction.state = State::Open;
        self.reply(Reply::ok);
        Ok(())
    }

    pub(super) fn queue(&mut self, command: &'static Registered, request: Range<usize>) {
        let transaction = &mut *self.transaction;
        if transaction.state == State::Open {
            transaction.requests.extend(&self.round.work.requests, request);
            transaction.queued.push((command, transaction.requests.arg_count()));
        }
        self.reply(|reply| reply.raw(b"+QUEUED\r\n"));
    }

    pub(super) fn discard(&mut self) -> Outcome {
        if !self.transaction.is_open() {
            return Err(Error::new("ERR DISCARD without MULTI"));
        }
        self.end_transaction();
        self.reply(Reply::ok);
        Ok(())
    }

    pub fn end_transaction(&mut self) {
        self.transaction.close();
        self.unwatch_all();
    }

    /// EXEC itself was refused.
    #[cold]
    pub(super) fn abort_exec(&mut self, cause: &Error) {
        self.end_transaction();
        let cause = cause.message().strip_prefix(b"ERR ").unwrap_or(cause.message());
        self.reply(|reply| reply.error(&[b"EXECABORT Transaction discarded because of: ", cause].concat()));
    }

    pub(super) fn exec(&mut self) -> Outcome {
        match self.transaction.state {
            State::Closed => return Err(Error::new("ERR EXEC without MULTI")),
            State::Spoiled => {
                self.end_transaction();
                return Err(Error::new("EXECABORT Transaction discarded because of previous errors."));
            }
            State::Open => {}
        }
        let first_shard = self
            .slots
            .and_then(|_| self.transaction.first_slot())
            .map(|slot| shard_of_slot(slot, self.engine.shard_count()));
        let queued = std::mem::take(&mut self.transaction.queued);
        // Nothing can keep a primary's transaction from running, so its SELECTs need not wait for their place.
        let is_certain = self.session.peer != Peer::Client;
        let takes_session =
            |run| matches!(run, Run::Ordered(_)) || (matches!(run, Run::Local(_)) && !is_certain);
        let needs_session =
            queued.iter().any(|(command, _)| takes_session(command.run)) || self.is_any_denied(&queued);
        let anchor = if needs_session || !self.watches.is_empty() || self.slots.is_some() {
            // In a cluster, the guard also checks the slot.
            Some(self.guard(queued.len(), first_shard))
        } else {
            self.reply(|reply| reply.array(queued.len()));
            None
        };
        self.lending = needs_session;
        let requests = &mut self.round.work.requests;
        let (base, mut start) = (requests.arg_count(), requests.arg_count());
        requests.extend(&self.transaction.requests, 0..self.transaction.requests.arg_count());
        let first_step = self.round.work.steps.len();
        for &(command, end) in &queued {
            let request = start..base + end;
            start = request.end;
            match anchor {
                Some(shard) => {
                    let keys = self.place_keys(command, request.clone());
                    self.join(shard, command, request.start + command.name_len..request.end, keys);
                }
                None => self.schedule(command, request),
            }
        }
        self.round.work.steps[first_step..].iter_mut().for_each(|step| step.is_queued = true);
        self.transaction.queued = queued;
        self.transaction.close();
        Ok(())
    }

    /// Checks the watches ahead of a transaction. Returns the shard that all its steps must join.
    fn guard(&mut self, steps: usize, mut anchor: Option<usize>) -> usize {
        for (db, name) in std::mem::take(self.watches).keys {
            let (arg, key) = self.push_key(&name);
            let shard = self.shard_of_key(key);
            let anchor = *anchor.get_or_insert(shard);
            self.round.grouping.join(anchor, shard);
            self.step(
                Action::CheckWatch(self.session.id),
                anchor,
                db,
                arg..arg + 1,
                key..key + 1,
                Merge::Whole,
            );
        }
        let anchor = anchor.unwrap_or(self.home);
        self.step(Action::Guard(steps as u32), anchor, 0, 0..0, 0..0, Merge::Whole);
        anchor
    }

    pub(super) fn watch(&mut self, command: &'static Registered, request: Range<usize>) -> Outcome {
        if self.transaction.is_open() {
            return Err(Error::new("ERR WATCH inside MULTI is not allowed"));
        }
        let args = request.start + 1..request.end;
        for arg in args.clone() {
            let watch = (self.session.db, Box::from(self.round.work.requests.arg(arg)));
            if !self.watches.keys.contains(&watch) {
                self.watch_step(Action::Watch(self.session.id), watch.0, &watch.1);
                self.watches.size_bytes += watch.1.len() + size_of_val(&watch);
                self.watches.keys.insert(watch);
            }
        }
        if self.slots.is_some() {
            let keys = self.place_keys(command, request);
            self.step(
                Action::AnswerWatch(command),
                self.shard_of_key(keys.start),
                0,
                args,
                keys,
                Merge::Whole,
            );
        } else {
            self.reply(Reply::ok);
        }
        Ok(())
    }

    pub(super) fn unwatch_all(&mut self) {
        if !self.watches.is_empty() {
            for (db, name) in std::mem::take(self.watches).keys {
                self.watch_step(Action::Unwatch(self.session.id), db, &name);
            }
        }
    }

    fn watch_step(&mut self, action: Action, db: usize, name: &[u8]) {
        let (arg, key) = self.push_key(name);
        self.step(action, self.shard_of_key(key), db, arg..arg + 1, key..key + 1, Merge::Whole);
    }

    /// Returns its places among the round's arguments and keys.
    fn push_key(&mut self, name: &[u8]) -> (usize, usize) {
        let work = &mut self.round.work;
        let places = (work.requests.arg_count(), work.keys.len());
        work.requests.push(name);
        work.keys.push(place(name, places.0));
        places
    }
}
