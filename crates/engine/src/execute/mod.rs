//! Runs one part on the shards that it holds, and does what that leaves to do.

mod command;
mod excess;
mod slots;
mod steps;

use std::sync::atomic::Ordering;

use slotwise_commands::Context;
use slotwise_order::Runner;
use slotwise_persist::Block;
use slotwise_store::{Effects, Journal, Keyspace, Shard};

pub(crate) use self::command::run_command;
use self::steps::PartRun;
use crate::persistence::{self, Batch};
use crate::replication::Piece;
use crate::round::{Action, KEEP_BYTES, PartOutput, Round, Step, Work, lock};
use crate::scripting::Interpreter;
use crate::{Engine, blocking, push};

type Held<'a> = &'a mut [Option<Box<Shard>>];

pub(crate) struct Executor<'a> {
    pub engine: &'a Engine,
    pub core: usize,
    pub scratch: &'a mut Scratch,
    /// Takes one turn of the core's I/O, for a script that has become busy.
    pub serve_clients: &'a mut dyn FnMut(),
}

#[derive(Default)]
pub(crate) struct Scratch {
    joint_steps: Vec<u32>,
    interpreter: Interpreter,
    /// What parts have left to do once their shards are free: cores to ring, segments to write and entries
    /// to encode.
    to_ring: Vec<usize>,
    segments: Vec<usize>,
    batches: Vec<Batch>,
    piece: Piece,
}

impl Executor<'_> {
    #[inline]
    pub fn finish(self) {
        self.scratch.to_ring.drain(..).for_each(|core| self.engine.ring(core));
        for segment in self.scratch.segments.drain(..) {
            let took = self.engine.flush_log(segment);
            self.engine.cores[self.core].cycles.log_nanos.add(took.as_nanos() as u64);
        }
        self.scratch.batches.drain(..).for_each(|batch| batch.encode(self.engine));
    }

    fn feed(&mut self, round: &Round, journals: &[&Journal]) {
        self.engine.feed_round(round, journals, &mut self.scratch.piece, &mut self.scratch.to_ring);
    }

    /// Runs while the part's shards are still held, which keeps each segment in the order of its rounds.
    fn queue_block(&mut self, round: &Round, part: usize, effects: &mut Effects) {
        let (number, unix_ms, parts) = (round.work.log_round, round.work.now, round.grouping.parts().count());
        let queue =
            |body| self.engine.persistence.log.queue(part, Block { round: number, parts, unix_ms, body });
        if effects.feeds_replicas {
            effects.journal.hand_over_copy(queue)
        } else {
            effects.journal.hand_over(queue)
        }
        effects.journalling = false;
        if !self.scratch.segments.contains(&part) {
            self.scratch.segments.push(part);
        }
    }
}

/// Decides what a part's steps must record and may remove. A step that holds every shard can change that.
#[inline]
fn set_modes(engine: &Engine, work: &Work, effects: &mut Effects, is_read_only: bool) {
    let replication = &engine.replication;
    effects.lists_changes = engine.tracking.is_used();
    effects.feeds_replicas = replication.is_recording();
    effects.journalling = work.is_logged || (effects.feeds_replicas && work.may_write);
    let writes = |step: &Step| matches!(step.action, Action::Command(command) if command.writes);
    let only_reads = || !work.may_write || (is_read_only && !work.steps.iter().any(writes));
    effects.hides_expired =
        work.relay.is_none() && (work.hides_expired || (replication.is_following() && only_reads()));
}

impl Runner<Box<Shard>, Work> for Executor<'_> {
    fn run(&mut self, round: &Round, part: usize, held: Held) {
        let (work, grouping) = (&round.work, &round.grouping);
        let mut steps = &work.steps_of_shard[part][..];
        if grouping.size_of(part) > 1 {
            let in_part =
                |(at, step): (u32, &Step)| (grouping.part_of(step.shard.into()) == part).then_some(at);
            self.scratch.joint_steps.clear();
            self.scratch.joint_steps.extend((0..).zip(&work.steps).filter_map(in_part));
            steps = &self.scratch.joint_steps;
        }
        let PartOutput { reply, ends, more_to_expire, pushed, has_lapsed, effects } =
            &mut *lock(&work.outputs[part]);
        let members = || grouping.shards().iter().copied().filter(|&shard| grouping.part_of(shard) == part);
        effects.journal.clear(KEEP_BYTES);
        effects.runner = self.core;
        set_modes(
            self.engine,
            work,
            effects,
            held[part].as_ref().expect("the part holds it").settings.replica_read_only,
        );
        if work.may_write {
            for shard in members() {
                let lapsed = &mut held[shard].as_mut().expect("the part holds it").lapsed;
                if let Some(lapsed) =
                    (!lapsed.is_empty()).then(|| std::mem::take(lapsed)).filter(|_| effects.journalling)
                {
                    effects.journal.append(&lapsed);
                }
            }
        }
        let mut db = Keyspace::new(held, effects, 0, work.now);
        if self.engine.is_replaying || work.relay.is_some() {
            db.suspend_expiry();
        }
        push::choose_notices(self.engine, &mut db);
        let cx = Context::new(db, reply);
        let scripts = (&mut self.scratch.interpreter, &mut *self.serve_clients as &mut dyn FnMut());
        let tallies = &self.engine.cores[self.core].tallies;
        let took = PartRun {
            engine: self.engine,
            tallies,
            work,
            cx,
            scripts,
            more_to_expire,
            is_observed: false,
            survey: None,
            is_metered: false,
            is_stale: work.relay.is_none() && work.logins.are_stale(self.engine),
            doubts_slots: work.doubts_slots(self.engine),
            recheck: Default::default(),
            watch_failed: false,
            // The server has turned away from that primary since.
            skip: if work
                .relay
                .as_ref()
                .is_some_and(|relay| !self.engine.replication.is_current(relay.generation))
            {
                u32::MAX
            } else {
                0
            },
            transaction: None,
            is_uncounted: false,
        }
        .run(steps, ends);
        let nanos = took.as_nanos() as u64;
        self.engine.cores[self.core].cycles.step_nanos.add(nanos);
        if work.is_logged && !effects.abandoned {
            self.queue_block(round, part, effects);
        }
        if grouping.size_of(part) == held.len() && self.engine.has_jobs() {
            if self.engine.replication.has_stream() {
                self.feed(round, &[&effects.journal]);
            }
            effects.journal.clear(KEEP_BYTES);
            let mut db = Keyspace::new(held, effects, 0, work.now);
            persistence::run_jobs(self.engine, &mut db, round.number(), work.log_round);
            blocking::serve_ready(self.engine, &mut db);
            push::announce(self.engine, &mut db);
        }
        *pushed = !effects.parcels.is_empty();
        *has_lapsed = effects.feeds_replicas
            && members().any(|shard| held[shard].as_ref().is_some_and(|shard| !shard.lapsed.is_empty()));
        for index in members() {
            let shard = held[index].as_mut().expect("the part holds it");
            shard.stats.steps += work.steps_of_shard[index].len() as u64;
            shard.stats.busy_nanos += nanos;
            self.engine.review_memory(index, shard);
            self.scratch.batches.extend(Batch::take(self.engine, index, shard));
            if work.may_write {
                self.engine.persistence.shards[index].changes.store(shard.stats.changes, Ordering::Relaxed);
            }
        }
    }

    fn finished(&mut self, round: &Round) {
        if self.engine.replication.has_stream() {
            let outputs: Vec<_> =
                round.grouping.parts().map(|part| lock(&round.work.outputs[part])).collect();
            self.feed(round, &outputs.iter().map(|output| &output.effects.journal).collect::<Vec<_>>());
        }
        if round.work.post_number != 0 {
            self.engine.post.submit(round, &mut self.scratch.to_ring);
        }
    }

    fn wake(&mut self, core: usize) {
        self.engine.host.wake(core);
    }
}
