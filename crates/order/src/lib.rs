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
    /// Its place among the rounds of each of its shards, in the order of [`Grouping::shards`].
    tickets: Vec<u32>,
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
            tickets: Vec::new(),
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

/// Rounds may arrive out of order. The shard waits at a gap, whose publisher will try to run it.
struct Mailbox<S, W> {
    rounds: VecDeque<Option<Published<S, W>>>,
    first_ticket: u32,
    idle: Option<S>,
}

impl<S, W> Mailbox<S, W> {
    fn insert(&mut self, ticket: u32, round: Published<S, W>) {
        let place = ticket.wrapping_sub(self.first_ticket) as usize;
        while self.rounds.len() <= place {
            self.rounds.push_back(None);
        }
        self.rounds[place] = Some(round);
    }

    fn take_first(&mut self) -> Option<Published<S, W>> {
        self.first_ticket = self.first_ticket.wrapping_add(1);
        self.rounds.pop_front().flatten()
    }
}

struct Sequencer<G> {
    last_number: u64,
    next_tickets: Box<[u32]>,
    state: G,
}

/// A round that has its place in the order. Its shards get no further until it is sent.
#[must_use]
pub struct Placed<'a, S, W> {
    round: &'a mut Published<S, W>,
    mailboxes: &'a [Contended<Mailbox<S, W>>],
}

impl<S, W> Placed<'_, S, W> {
    /// The caller must then [`run`](Order::run) each of the round's shards.
    pub fn send(self) {
        let open = Arc::get_mut(self.round).expect("an unsent round is not shared");
        open.unfinished = AtomicUsize::new(open.grouping.settle());
        for (&shard, &ticket) in self.round.grouping.shards().iter().zip(&self.round.tickets) {
            lock(&self.mailboxes[shard]).insert(ticket, self.round.clone());
        }
    }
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
    sequencer: Contended<Sequencer<G>>,
    mailboxes: Box<[Contended<Mailbox<S, W>>]>,
    doorbells: Box<[CachePadded<Doorbell>]>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the process")
}

impl<S, W, G> Order<S, W, G> {
    pub fn new(shards: Vec<S>, state: G) -> Self {
        let mailbox = |shard| Mailbox { rounds: VecDeque::new(), first_ticket: 0, idle: Some(shard) };
        let next_tickets = vec![0; shards.len()].into();
        Order {
            sequencer: CachePadded::new(Mutex::new(Sequencer { last_number: 0, next_tickets, state })),
            doorbells: shards.iter().map(|_| CachePadded::default()).collect(),
            mailboxes: shards.into_iter().map(|shard| CachePadded::new(Mutex::new(mailbox(shard)))).collect(),
        }
    }

    pub fn doorbell(&self, core: usize) -> &Doorbell {
        &self.doorbells[core]
    }

    /// Numbers a round and takes a ticket for each of its shards in one indivisible action, so that every shard
    /// sees the same order. `stamp` runs within that action. It is the only lock that all cores need, so the
    /// mailboxes, which other cores have in their caches, are left until after it.
    pub fn place<'a>(
        &'a self,
        round: &'a mut Published<S, W>,
        stamp: impl FnOnce(&mut W, &mut Grouping, &mut G),
    ) -> Placed<'a, S, W> {
        let open = Arc::get_mut(round).expect("an unpublished round is not shared");
        open.tickets.clear();
        let Sequencer { last_number, next_tickets, state } = &mut *lock(&self.sequencer);
        stamp(&mut open.work, &mut open.grouping, state);
        *last_number += 1;
        open.number = *last_number;
        open.tickets.extend(open.grouping.shards().iter().map(|&shard| {
            let ticket = next_tickets[shard];
            next_tickets[shard] = ticket.wrapping_add(1);
            ticket
        }));
        Placed { round, mailboxes: &self.mailboxes }
    }

    /// The number of the last round that was published.
    pub fn last_number(&self) -> u64 {
        lock(&self.sequencer).last_number
    }

    /// No round is published until `act` returns.
    pub fn with_last_number(&self, act: impl FnOnce(u64)) {
        act(lock(&self.sequencer).last_number);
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
        if let Some(Some(next)) = mailbox.rounds.front() {
            let due = next.number <= quota.through_round;
            if due || (quota.extra_parts > 0 && (shard == hands.core || self.doorbells[shard].is_asleep())) {
                quota.extra_parts -= usize::from(!due);
                return hands.ready.extend(mailbox.take_first().map(|round| ((shard, state), round)));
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
