//! Blocked clients, as the shards see them.
//!
//! A command that finds nothing leaves a waiter in the queue of each of its keys. After a request has changed
//! such a key, its waiters' commands run again at once, in the same part, in the order of their arrival.

mod links;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(crate) use links::Links;
use slotwise_commands::{Acks, Args, Context, Wait};
use slotwise_resp::{Mark, Protocol, Reply, Requests};
use slotwise_store::{Key, Keyspace, Place, Waiter};

use crate::Engine;
use crate::access::Caller;
use crate::execute::run_command;
use crate::observe::Mishap;
use crate::persistence::SHUTDOWN_FAILED;
use crate::push::{self, Parcel};
use crate::registry::Registered;
use crate::round::lock;
use crate::session::Session;

pub(crate) struct Blocked {
    pub client: u64,
    pub core: usize,
    pub connection: usize,
    pub is_listener: bool,
    tracking: (u64, bool),
    socket: i32,
    caller: Caller,
    pub command: &'static Registered,
    pub manner: crate::cluster::Manner,
    args: Requests,
    db: usize,
    protocol: Protocol,
    pub wait: Wait,
    /// The latest [`Wait::retry_at`], or 0.
    pub retry_at: AtomicU64,
    /// Set once, by the step that ends the wait.
    pub reply: Mutex<Option<Reply>>,
    /// Only its own core uses this: the round that ended the wait has finished.
    pub released: AtomicBool,
    /// What that round had seen of the log.
    pub log_round: AtomicU64,
    /// The offset that replicas must acknowledge, once that is known.
    pub offset: AtomicU64,
}

/// Writes the reply of a wait that is cut short.
pub(crate) type Ending = fn(&Blocked, &Engine, &mut Reply);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Alarm {
    Timeout,
    Retry,
}

pub(crate) fn as_blocked(waiter: Waiter) -> Arc<Blocked> {
    waiter.downcast().expect("only the engine queues waiters")
}

/// Queues a command that has asked to wait.
pub(crate) fn block(
    engine: &Engine,
    db: &mut Keyspace,
    session: &mut Session,
    command: &'static Registered,
    given: Args,
    mut wait: Wait,
) {
    let mut args = Requests::default();
    args.push(given.with_name(1).next().expect("a request has a name"));
    match wait.retry_with.take() {
        Some(rewritten) => rewritten.iter().for_each(|arg| args.push(arg)),
        None => given.for_each(|arg| args.push(arg)),
    }
    wait.keys.sort();
    wait.keys.dedup();
    let blocked = Arc::new(Blocked {
        client: session.id,
        core: session.core,
        connection: session.connection,
        is_listener: session.listens(),
        tracking: session.tracking(),
        socket: session.origin.socket,
        caller: session.caller(),
        command,
        manner: session.manner,
        args,
        db: session.db,
        protocol: session.protocol,
        retry_at: AtomicU64::new(wait.retry_at.unwrap_or(0)),
        wait,
        reply: Mutex::new(None),
        released: AtomicBool::new(false),
        log_round: AtomicU64::new(0),
        offset: AtomicU64::new(u64::MAX),
    });
    blocked.wait.keys.iter().for_each(|name| db.enqueue(Key::new(name), blocked.clone()));
    if blocked.wait.keys.is_empty() {
        lock(&engine.keyless_waits).insert(blocked.client, blocked.clone());
    }
    engine.blocked_clients.fetch_add(1, Ordering::Relaxed);
    engine.waits_with_timeout.fetch_add(blocked.wait.timeout.is_some().into(), Ordering::Relaxed);
    session.blocked = Some(blocked);
}

impl Blocked {
    fn new_reply(&self) -> Reply {
        let mut reply = Reply::default();
        reply.protocol = self.protocol;
        reply
    }

    pub fn awaits_shutdown(&self) -> bool {
        self.wait.keys.is_empty() && self.wait.acks.is_none()
    }

    pub fn count_acks(&self, engine: &Engine) -> (bool, usize) {
        let (offset, log_round) =
            (self.offset.load(Ordering::Relaxed), self.log_round.load(Ordering::Relaxed));
        engine.count_acks(self.wait.acks.expect("it waits for them"), offset, log_round)
    }

    pub fn timed_out(&self, engine: &Engine, reply: &mut Reply) {
        match self.wait.acks {
            Some(wanted) => reply_acks(reply, wanted, self.count_acks(engine)),
            None if self.awaits_shutdown() => reply.error(SHUTDOWN_FAILED.message()),
            None => reply.null_array(),
        }
    }

    /// Ends the wait with what `write` writes, unless it has already ended. The shards of its keys are held.
    pub fn interrupt(self: &Arc<Self>, engine: &Engine, db: &mut Keyspace, write: Ending) {
        if lock(&self.reply).is_none() {
            let mut reply = self.new_reply();
            write(self, engine, &mut reply);
            if let Some(message) = reply.error_since(Mark::default()) {
                engine.observers.count_error(Some(self.command), Mishap::Failed, message);
            }
            self.account(engine, db, Duration::ZERO);
            self.end(engine, db, reply);
        }
    }

    /// A command that has waited counts once, with the time of its last run.
    fn account(&self, engine: &Engine, db: &Keyspace, took: Duration) {
        engine.cores[db.effects.runner].tallies.time(self.command, 1, 1, took.as_nanos() as u64);
        engine.note_if_slow(db.settings(), self.command, took, || (self.client, self.args()));
    }

    fn args(&self) -> Args<'_> {
        Args::new(self.command.spec.name, &self.args, 1..self.args.arg_count(), &[])
    }

    fn end(self: &Arc<Self>, engine: &Engine, db: &mut Keyspace, reply: Reply) {
        let waiter: Waiter = self.clone();
        db.select(self.db);
        self.wait.keys.iter().for_each(|name| db.dequeue(Key::new(name), &waiter));
        if self.wait.keys.is_empty() {
            lock(&engine.keyless_waits).remove(&self.client);
        }
        *lock(&self.reply) = Some(reply);
        engine.blocked_clients.fetch_sub(1, Ordering::Relaxed);
        engine.waits_with_timeout.fetch_sub(self.wait.timeout.is_some().into(), Ordering::Relaxed);
        if self.is_listener { Parcel::Release(self.clone()).send(db) } else { db.effects.ended.push(waiter) }
    }

    /// Runs the command again, and says whether that ended the wait.
    fn retry(self: &Arc<Self>, engine: &Engine, db: &mut Keyspace) -> bool {
        // Its own core may not have heard yet, and a client that has gone must take nothing with it.
        if !engine.host.is_connected(self.socket) {
            self.interrupt(engine, db, |_, _, _| {});
            return true;
        }
        let mut reply = self.new_reply();
        let request = self.command.request(Args::new("", &self.args, 0..self.args.arg_count(), &[]));
        if let Err(denial) = self.caller.check_waiting(engine, &request) {
            engine.observers.count_error(Some(self.command), Mishap::Refused, denial.message());
            reply.error(denial.message());
            self.end(engine, db, reply);
            return true;
        }
        let mut cx = Context { may_wait: true, ..Context::new(db.reborrow(), &mut reply) };
        let (args, started) = (self.args(), engine.host.uptime());
        (cx.db.effects.tracker, cx.db.effects.remembers) = self.tracking;
        run_command(self.command, engine, &mut cx, None, &mut args.clone());
        let wait = cx.waiting;
        // Its reply goes before the pushes that it causes.
        match &wait {
            Some(wait) => self.retry_at.store(wait.retry_at.unwrap_or(0), Ordering::Relaxed),
            None => {
                self.account(engine, db, engine.host.uptime() - started);
                self.end(engine, db, reply);
            }
        }
        push::follow_up(engine, db, self.command, &args);
        db.effects.tracker = 0;
        let unit = (db.effects.position + 1, db.effects.journal.records().len() as u32);
        db.effects.journal.place(Place { unit, step: 0 });
        wait.is_none()
    }

    /// Acts on a timer, unless the wait has already ended. The shards of its keys are held.
    pub fn ring(self: &Arc<Self>, engine: &Engine, db: &mut Keyspace, alarm: Alarm) {
        match alarm {
            Alarm::Timeout => self.interrupt(engine, db, Blocked::timed_out),
            Alarm::Retry if lock(&self.reply).is_none() => {
                db.select(self.db);
                self.retry(engine, db);
            }
            Alarm::Retry => {}
        }
    }
}

pub(crate) fn reply_acks(reply: &mut Reply, wanted: Acks, (is_synced, replicas): (bool, usize)) {
    if wanted.local.is_some() {
        reply.array(2);
        reply.flag(is_synced);
    }
    reply.count(replicas);
}

/// Ends the chosen waits, and says whether there were any. Every shard is held.
pub(crate) fn interrupt_all(
    engine: &Engine,
    db: &mut Keyspace,
    is_chosen: impl Fn(&Blocked) -> bool,
    write: Ending,
) -> bool {
    let mut waits: Vec<_> =
        lock(&engine.keyless_waits).values().filter(|wait| is_chosen(wait)).cloned().collect();
    for shard in db.held() {
        let chosen = shard.waiters().filter(|waiter| waiter.downcast_ref().is_some_and(&is_chosen));
        waits.extend(chosen.cloned().map(as_blocked));
    }
    waits.iter().for_each(|wait| wait.interrupt(engine, db, write));
    !waits.is_empty()
}

/// Serves the waiters of every key that has become ready, and of those that this makes ready in turn.
#[inline(never)]
pub(crate) fn serve_ready(engine: &Engine, db: &mut Keyspace) {
    while let Some((number, name)) = db.effects.ready.pop_front() {
        db.select(number);
        let (key, mut place) = (Key::new(&name), 0);
        let existed = db.live_kind(key).is_some();
        while let Some(blocked) = db.waiter(key, place).map(as_blocked) {
            let kind = db.live_kind(key);
            // The usual end: the waiters before have taken all there was.
            if existed && kind.is_none() && !blocked.wait.ends_with_key {
                break;
            }
            let worth_retrying = kind == Some(blocked.wait.kind) || blocked.wait.ends_with_key;
            if !(worth_retrying && blocked.retry(engine, db)) {
                place += 1;
            }
        }
        db.mark_served(key);
        push::announce(engine, db);
    }
}
