//! The contents of a round: requests, the steps that they became, and each part's replies.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use slotwise_commands::{Args, KeyPlace};
use slotwise_resp::{Mark, Protocol, Reply, Requests};
use slotwise_store::{Effects, Shard, UnixMs};

use crate::access::Caller;
use crate::blocking::{Alarm, Blocked};
use crate::cluster::Manner;
use crate::recheck::Logins;
use crate::registry::Registered;
use crate::replication::Relay;
use crate::replies::ReplyPlan;
use crate::session::Session;

pub(crate) type Round = slotwise_order::Round<Box<Shard>, Work>;

/// A round that has been recycled keeps buffers of up to this size.
pub(crate) const KEEP_BYTES: usize = 512 * 1024;

#[derive(Clone, Copy)]
pub(crate) enum Action {
    Command(&'static Registered),
    /// Shows the observers a command that needed no shard.
    Mention(&'static Registered),
    /// The step's one argument is the key. The number is the client's id.
    Watch(u64),
    /// WATCH's reply in a cluster, where its keys may have left.
    AnswerWatch(&'static Registered),
    Unwatch(u64),
    /// Ends a watch for the [`Action::Guard`] that follows.
    CheckWatch(u64),
    /// Opens a transaction of this many steps, or skips them if a watched key has changed.
    Guard(u32),
    /// A slice of active expiry.
    Expire,
    /// A slice of eviction, from any shard of its part.
    Evict,
    Defragment,
    SnapshotSlice,
    /// A slice of the keys of slots that have left this node.
    DropStrays,
    PublishInbox,
    /// Only holds its shards: all of them for the jobs that run after it, or one to give its round a place.
    Hold,
    /// For the waiter at this place in [`Work::alarms`].
    Alarm(u32),
}

#[derive(Clone)]
pub(crate) struct Step {
    pub action: Action,
    /// Those after the command's name.
    pub args: Range<u32>,
    pub keys: Range<u32>,
    pub db: u32,
    /// One of the shards that it needs. The grouping ties the others to this one.
    pub shard: u16,
    pub protocol: Protocol,
    /// It came through its shard's own port.
    pub direct: bool,
    /// Its place in [`Work::sessions`]. A lent session's database and protocol override the step's.
    pub session: Option<u32>,
    /// Its request's place in the round. The steps of a transaction or of a split command share one.
    pub position: u32,
    pub manner: Manner,
    pub may_wait: bool,
    pub leaves_no_trace: bool,
    /// It is part of a transaction.
    pub is_queued: bool,
    /// It is timed together with the quick steps beside it.
    pub is_quick: bool,
    /// It is a later piece of a split command.
    pub continues: bool,
    /// Its place in [`Work::trackers`].
    pub tracker: Option<u32>,
}

/// What the steps of one part replied, in order.
#[derive(Default)]
pub(crate) struct PartOutput {
    pub reply: Reply,
    /// Where each step's reply ends.
    pub ends: Vec<Mark>,
    /// Active expiry ran out of time.
    pub more_to_expire: bool,
    pub pushed: bool,
    /// A read has removed something that replicas must hear of.
    pub has_lapsed: bool,
    pub effects: Effects,
}

/// A session that travels with a round, and the connection that waits for it.
pub(crate) struct Lent {
    pub connection: usize,
    /// That of the request it is lent for.
    pub position: u32,
    pub session: Mutex<Option<Box<Session>>>,
}

pub(crate) struct Work {
    pub now: UnixMs,
    pub requests: Requests,
    pub keys: Vec<KeyPlace>,
    pub steps: Vec<Step>,
    /// For each shard, the steps that name it.
    pub steps_of_shard: Box<[Vec<u32>]>,
    /// Indexed by part.
    pub outputs: Box<[Mutex<PartOutput>]>,
    pub sessions: Vec<Lent>,
    pub plan: ReplyPlan,
    /// The position of the request that is being taken in.
    pub position: u32,
    /// The first position of each client's batch of requests, and its id.
    pub clients: Vec<(u32, u64)>,
    pub alarms: Vec<(Arc<Blocked>, Alarm)>,
    /// The slots of its commands that may wait on several keys.
    pub linked: Vec<u16>,
    pub changes_unnamed_keys: bool,
    pub may_write: bool,
    /// That of the oldest map of slots that it was taken in under, or 0.
    pub slots_version: u64,
    pub has_moving_slot: bool,
    pub hides_expired: bool,
    pub relay: Option<Relay>,
    /// For each client, the bytes that it has added to parts whose output is large.
    pub large_output: Mutex<BTreeMap<u64, usize>>,
    /// The last logged round that this one can have seen, and whether that is this one.
    pub log_round: u64,
    pub is_logged: bool,
    /// The [`Session::tracking`] of each request whose client tracks keys.
    pub trackers: Vec<(u64, bool)>,
    /// For each request that may run a script for a restricted user, its position and that user.
    pub callers: Vec<(u32, Caller)>,
    pub logins: Logins,
    /// Some of its replies go to clients that get pushes.
    pub has_listeners: bool,
    /// Its place in the [`Post`](crate::push::Post), or 0.
    pub post_number: u64,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the process")
}

#[inline]
pub(crate) fn widen(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl Work {
    pub fn new(shard_count: usize) -> Work {
        Work {
            now: 0,
            requests: Requests::default(),
            keys: Vec::new(),
            steps: Vec::new(),
            steps_of_shard: vec![Vec::new(); shard_count].into(),
            outputs: (0..shard_count).map(|_| Mutex::default()).collect(),
            sessions: Vec::new(),
            plan: ReplyPlan::default(),
            position: 0,
            clients: Vec::new(),
            alarms: Vec::new(),
            linked: Vec::new(),
            changes_unnamed_keys: false,
            may_write: false,
            slots_version: 0,
            has_moving_slot: false,
            hides_expired: false,
            relay: None,
            large_output: Mutex::default(),
            log_round: 0,
            is_logged: false,
            trackers: Vec::new(),
            callers: Vec::new(),
            logins: Logins::default(),
            has_listeners: false,
            post_number: 0,
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.plan.is_empty() && self.requests.size_bytes() == 0
    }

    #[inline(always)]
    pub fn push(&mut self, step: Step) {
        self.steps_of_shard[usize::from(step.shard)].push(self.steps.len() as u32);
        self.steps.push(step);
    }

    /// Such a step has no reply. It goes after the requests' steps, so that no reply is counted past it.
    pub fn push_housekeeping(&mut self, action: Action, shard: usize) {
        self.push(Step {
            action,
            args: 0..0,
            keys: 0..0,
            db: 0,
            shard: shard as u16,
            protocol: Protocol::Resp2,
            direct: false,
            session: None,
            position: self.position,
            manner: Manner::default(),
            may_wait: false,
            leaves_no_trace: false,
            is_queued: false,
            is_quick: false,
            continues: false,
            tracker: None,
        });
        self.position += 1;
    }

    #[inline]
    pub fn args(&self, command: &'static str, step: &Step) -> Args<'_> {
        Args::new(command, &self.requests, widen(&step.args), &self.keys[widen(&step.keys)])
    }

    /// Whether the slots of its requests must be checked at their places.
    #[inline]
    pub fn doubts_slots(&self, engine: &crate::Engine) -> bool {
        let version = || engine.cluster.version.load(std::sync::atomic::Ordering::SeqCst);
        self.slots_version != 0
            && self.relay.is_none()
            && (self.has_moving_slot || self.slots_version != version())
    }

    pub fn client_of(&self, step: &Step) -> u64 {
        self.clients[self.clients.partition_point(|&(first, _)| first <= step.position) - 1].1
    }

    /// None if the step's user may do everything.
    #[inline]
    pub fn caller(&self, step: &Step) -> Option<&Caller> {
        let at = self.callers.binary_search_by_key(&step.position, |(position, _)| *position).ok()?;
        Some(&self.callers[at].1)
    }

    /// `shards` are those that the round used.
    pub fn clear(&mut self, shards: &[usize]) {
        self.requests.clear(KEEP_BYTES);
        recycle(&mut self.keys);
        recycle(&mut self.steps);
        shards.iter().for_each(|&shard| recycle(&mut self.steps_of_shard[shard]));
        self.sessions.clear();
        self.plan.clear();
        self.clients.clear();
        self.alarms.clear();
        self.linked.clear();
        self.trackers.clear();
        self.callers.clear();
        (self.relay, self.slots_version, self.has_moving_slot) = (None, 0, false);
        self.logins.clear();
        self.large_output = Mutex::default();
        (self.has_listeners, self.post_number) = (false, 0);
        (self.position, self.changes_unnamed_keys, self.may_write, self.log_round) = (0, false, false, 0);
    }
}

#[inline]
pub(crate) fn recycle<T>(buffer: &mut Vec<T>) {
    buffer.clear();
    buffer.shrink_to(KEEP_BYTES / size_of::<T>());
}
