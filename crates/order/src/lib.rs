//! Gives rounds one order, and decides which core runs which shard. It knows nothing of what they hold.
//!
//! A shard is a value that moves: it lies in its mailbox while idle, with a core while it runs, and with a
//! joint part while it waits for the part's other shards. One rule keeps work moving: whoever publishes to
//! a shard, or puts it down with work left, must try to run it or ring its owner.
#![forbid(unsafe_code)]

mod doorbell;
mod grouping;
#[cfg(test)]
mod model;

use std::collections::VecDeque;
use std::sync::Arc;
#[cfg(not(test))]
use std::sync::{Mutex, MutexGuard, atomic};

use crossbeam_utils::CachePadded;
#[cfg(test)]
use loom::sync::{Mutex, MutexGuard, atomic};

use atomic::{AtomicUsize, Ordering};
pub use doorbell::Doorbell;
pub use grouping::Grouping;

/// A shard, with its index.
type Numbered<S> = (usize, S);
type Published<S, W> = Arc<Round<S, W>>;
type Contended<T> = CachePadded<Mutex<T>>;

/// A core's work of one turn, divided into parts by the shards that it needs.
pub struct Round<S, W> {
    pub work: W,
    pub grouping: Grouping,
    origin: usize,
    number: u64,
    unfinished: AtomicUsize,
    /// For each joint part, the shards that have reached it.
    arrived: Box<[Mutex<Vec<Numbered<S>>>]>,
}

impl<S, W> Round<S, W> {
    pub fn new(origin: usize, shard_count: usize, work: W) -> Self {
        let arrived = (0..shard_count).map(|_| Mutex::default()).collect();
        Round {
            work,
            grouping: Grouping::new(shard_count),
            origin,
            number: 0,
            unfinished: AtomicUsize::new(0),
            arrived,
        }
    }

    /// Its place in the order, once it is published.
    pub fn number(&self) -> u64 {
        self.number
    }

    pub fn origin(&self) -> usize {
        self.origin
    }

    pub fn is_finished(&self) -> bool {
        self.unfinished.load(Ordering::Acquire) == 0
    }
}

struct Mailbox<S, W> {
    rounds: VecDeque<Published<S, W>>,
    idle: Option<S>,
}

/// What a core brings to running shards.
pub trait Runner<S, W> {
    /// Runs a part. `held` has a place for each shard, and the part's shards are in theirs.
    fn run(&mut self, round: &Round<S, W>, part: usize, held: &mut [Option<S>]);

    /// The part that it has just run was the last of its round.
    fn finished(&mut self, round: &Round<S, W>);

    /// Interrupts a sleeping core.
    fn wake(&mut self, core: usize);
}

/// A core's space for the shards that it has picked up.
pub struct Hands<S, W> {
    core: usize,
    held: Box<[Option<S>]>,
    members: Vec<usize>,
    ready: Vec<(Numbered<S>, Published<S, W>)>,
    to_ring: Vec<usize>,
}

impl<S, W> Hands<S, W> {
    pub fn new(core: usize, shard_count: usize) -> Self {
        let held = (0..shard_count).map(|_| None).collect();
        Hands { core, held, members: Vec::new(), ready: Vec::new(), to_ring: Vec::new() }
    }
}

/// How far a core goes with a shard before it leaves the rest to the owner.
#[derive(Clone, Copy)]
pub struct Quota {
    /// It runs every round up to this one.
    pub through_round: u64,
    /// And this many later parts, on shards that are its own or whose owners sleep: that is cheaper than waking them.
    pub extra_parts: usize,
}

/// Shard `i` is owned by core `i`. `G` is state that only publishers see.
pub struct Order<S, W, G> {
    sequencer: Contended<(u64, G)>,
    mailboxes: Box<[Contended<Mailbox<S, W>>]>,
    doorbells: Box<[CachePadded<Doorbell>]>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the process")
}

impl<S, W, G> Order<S, W, G> {
    pub fn new(shards: Vec<S>, state: G) -> Self {
        let mailbox =
            |shard| CachePadded::new(Mutex::new(Mailbox { rounds: VecDeque::new(), idle: Some(shard) }));
        Order {
            sequencer: CachePadded::new(Mutex::new((0, state))),
            doorbells: shards.iter().map(|_| CachePadded::default()).collect(),
            mailboxes: shards.into_iter().map(mailbox).collect(),
        }
    }

    pub fn doorbell(&self, core: usize) -> &Doorbell {
        &self.doorbells[core]
    }

    /// Numbers a round and sends it to its shards in one indivisible action, so that every shard sees the same
    /// order. `stamp` runs within that action. The caller must then [`run`](Self::run) each of the shards.
    pub fn publish(&self, round: &mut Arc<Round<S, W>>, stamp: impl FnOnce(&mut W, &mut Grouping, &mut G)) {
        let open = Arc::get_mut(round).expect("an unpublished round is not shared");
        let mut sequencer = lock(&self.sequencer);
        let (last_number, state) = &mut *sequencer;
        stamp(&mut open.work, &mut open.grouping, state);
        *last_number += 1;
        open.number = *last_number;
        open.unfinished = AtomicUsize::new(open.grouping.settle());
        for &shard in round.grouping.shards() {
            lock(&self.mailboxes[shard]).rounds.push_back(round.clone());
        }
    }

    /// The number of the last round that was published.
    pub fn last_number(&self) -> u64 {
        lock(&self.sequencer).0
    }

    /// No round is published until `act` returns.
    pub fn with_last_number(&self, act: impl FnOnce(u64)) {
        act(lock(&self.sequencer).0);
    }

    /// Runs a shard if it is idle and has work. If another core has it, that core inherits the work.
    pub fn run(
        &self,
        shard: usize,
        mut quota: Quota,
        hands: &mut Hands<S, W>,
        runner: &mut impl Runner<S, W>,
    ) {
        self.pick_up_or_put_down(shard, None, &mut quota, hands);
        loop {
            for core in hands.to_ring.drain(..) {
                if self.doorbells[core].ring() {
                    runner.wake(core);
                }
            }
            let Some(((shard, state), round)) = hands.ready.pop() else { return };
            let part = round.grouping.part_of(shard);
            if !Self::arrive(&round, part, shard, state, hands) {
                continue;
            }
            runner.run(&round, part, &mut hands.held);
            if round.unfinished.fetch_sub(1, Ordering::AcqRel) == 1 {
                runner.finished(&round);
                hands.to_ring.push(round.origin);
            }
            // The origin can only reuse a round that nobody else refers to.
            drop(round);
            while let Some(member) = hands.members.pop() {
                self.pick_up_or_put_down(member, hands.held[member].take(), &mut quota, hands);
            }
        }
    }

    /// Brings a shard to its part. If it is the last to arrive, all the part's shards are now held.
    fn arrive(round: &Round<S, W>, part: usize, shard: usize, state: S, hands: &mut Hands<S, W>) -> bool {
        let mut hold = |(shard, state): (usize, S)| {
            hands.held[shard] = Some(state);
            hands.members.push(shard);
        };
        let size = round.grouping.size_of(part);
        if size > 1 {
            let mut arrived = lock(&round.arrived[part]);
            if arrived.len() + 1 < size {
                arrived.push((shard, state));
                return false;
            }
            arrived.drain(..).for_each(&mut hold);
        }
        hold((shard, state));
        true
    }

    fn pick_up_or_put_down(
        &self,
        shard: usize,
        in_hand: Option<S>,
        quota: &mut Quota,
        hands: &mut Hands<S, W>,
    ) {
        let mut mailbox = lock(&self.mailboxes[shard]);
        let Some(state) = in_hand.or_else(|| mailbox.idle.take()) else { return };
        if let Some(next) = mailbox.rounds.front() {
            let due = next.number <= quota.through_round;
            if due || (quota.extra_parts > 0 && (shard == hands.core || self.doorbells[shard].is_asleep())) {
                quota.extra_parts -= usize::from(!due);
                return hands.ready.extend(mailbox.rounds.pop_front().map(|round| ((shard, state), round)));
            }
            hands.to_ring.push(shard);
        }
        mailbox.idle = Some(state);
    }

    /// Changes a shard outside the order, for while no command may touch what is changed.
    pub fn visit(&self, shard: usize, change: impl FnOnce(&mut S)) {
        loop {
            if let Some(idle) = &mut lock(&self.mailboxes[shard]).idle {
                return change(idle);
            }
            std::thread::yield_now();
        }
    }

    /// Swaps the next two rounds of one shard, if it has two.
    #[cfg(feature = "sabotage")]
    pub fn misorder(&self, shard: usize) {
        let rounds = &mut lock(&self.mailboxes[shard]).rounds;
        if rounds.len() >= 2 {
            rounds.swap(0, 1);
        }
    }
}
