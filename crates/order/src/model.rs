//! Model checks of the real code. A lost wake-up leaves a core asleep for ever, which loom reports as a deadlock.

use std::sync::Arc;

use loom::sync::atomic::{AtomicUsize, Ordering};
use loom::sync::{Condvar, Mutex};

use crate::{Hands, Order, Quota, Round, Runner};

/// A shard is the number of the last round that it ran.
type Shard = u64;

/// Like an eventfd, it remembers a wake-up that came before the sleep.
#[derive(Default)]
struct Bed(Mutex<bool>, Condvar);

struct Machine {
    order: Order<Shard, (), ()>,
    beds: Vec<Bed>,
    unfinished_cores: AtomicUsize,
}

impl Runner<Shard, ()> for &Machine {
    fn run(&mut self, round: &Round<Shard, ()>, part: usize, held: &mut [Option<Shard>]) {
        assert_eq!(held.iter().flatten().count(), round.grouping.size_of(part));
        for last in held.iter_mut().flatten() {
            assert!(*last < round.number(), "a shard ran rounds out of order");
            *last = round.number();
        }
    }

    fn finished(&mut self, _: &Round<Shard, ()>) {}

    fn wake(&mut self, core: usize) {
        *self.beds[core].0.lock().unwrap() = true;
        self.beds[core].1.notify_one();
    }
}

/// What a core publishes: for each part, its shards.
type Plan = &'static [&'static [usize]];

fn core_loop(mut machine: &Machine, core: usize, plan: Plan, extra_parts: usize) {
    let (order, count) = (&machine.order, machine.beds.len());
    let (mut hands, mut round) = (Hands::new(core, count), Round::new(core, count, ()));
    plan.iter().for_each(|part| part.iter().for_each(|&shard| round.grouping.join(part[0], shard)));
    let mut round = Arc::new(round);
    order.place(&mut round, |_, _, _| {}).send();
    for &shard in round.grouping.shards() {
        order.run(shard, Quota { through_round: round.number(), extra_parts }, &mut hands, &mut machine);
    }
    let mut waiting = true;
    loop {
        order.doorbell(core).answer();
        order.run(core, Quota { through_round: 0, extra_parts: 1 }, &mut hands, &mut machine);
        if waiting && round.is_finished() {
            waiting = false;
            if machine.unfinished_cores.fetch_sub(1, Ordering::AcqRel) == 1 {
                (0..count).filter(|&other| other != core).for_each(|other| machine.wake(other));
            }
        }
        if machine.unfinished_cores.load(Ordering::Acquire) == 0 {
            return;
        }
        if order.doorbell(core).may_sleep() {
            let Bed(woken, signal) = &machine.beds[core];
            let mut woken = woken.lock().unwrap();
            while !std::mem::take(&mut *woken) {
                woken = signal.wait(woken).unwrap();
            }
        }
    }
}

fn check(plans: &'static [Plan], extra_parts: usize, preemptions: usize) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(preemptions);
    model.check(move || {
        let machine = Arc::new(Machine {
            order: Order::new(vec![0; plans.len()], ()),
            beds: plans.iter().map(|_| Bed::default()).collect(),
            unfinished_cores: AtomicUsize::new(plans.len()),
        });
        let spawn = |core: usize| {
            let machine = machine.clone();
            loom::thread::spawn(move || core_loop(&machine, core, plans[core], extra_parts))
        };
        let others: Vec<_> = (1..plans.len()).map(spawn).collect();
        core_loop(&machine, 0, plans[0], extra_parts);
        others.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn two_cores_that_need_each_others_shards_both_finish() {
    for extra_parts in [0, 1] {
        check(&[&[&[0], &[1]], &[&[1], &[0]]], extra_parts, 3);
    }
}

#[test]
fn joint_parts_meet_and_release_their_shards() {
    for extra_parts in [0, 1] {
        check(&[&[&[0, 1]], &[&[1], &[0]]], extra_parts, 3);
        check(&[&[&[0, 1]], &[&[1, 0]]], extra_parts, 3);
    }
}

#[test]
fn work_left_by_a_helper_reaches_a_sleeping_owner() {
    check(&[&[&[2]], &[&[2]], &[]], 0, 2);
}
