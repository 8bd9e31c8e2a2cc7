//! Sends each command to the shards of its keys.

use std::ops::Range;

use slotwise_commands::table::{Reach, Split};
use slotwise_commands::{Args, KeyPlace};
use slotwise_store::{Address, shard_of_slot};

use super::Intake;
use crate::registry::{Registered, Run};
use crate::replies::Merge;
use crate::round::{Action, Step, widen};
use crate::scripting::is_confined;

/// A split step takes no more keys than one batch of prefetches covers well.
const MAX_SPLIT_KEYS: usize = 16;

fn narrow(range: Range<usize>) -> Range<u32> {
    range.start as u32..range.end as u32
}

impl Intake<'_> {
    #[inline]
    pub(super) fn route(&mut self, command: &'static Registered, request: Range<usize>) {
        let keys = self.place_keys(command, request.clone());
        let args = request.start + command.name_len..request.end;
        match command.spec.split {
            Some(split)
                if keys.len() > 1
                    && !self.in_detail
                    && self.slots.is_none()
                    && args.len().is_multiple_of(self.key_stride(keys.start)) =>
            {
                self.split(command, split, args, keys);
            }
            _ => {
                let shard = if keys.is_empty() { self.home } else { self.shard_of_key(keys.start) };
                self.join(shard, command, args, keys);
            }
        }
    }

    /// The connection takes in nothing more until it is known whether the command waits.
    pub(super) fn route_waiting(&mut self, command: &'static Registered, request: Range<usize>) {
        self.lending = true;
        self.route(command, request);
        let work = &mut self.round.work;
        let step = work.steps.last_mut().expect("the command has a step");
        step.may_wait = true;
        if step.keys.len() > 1 && self.engine.shard_count() > 1 {
            self.session.linked.extend(work.keys[widen(&step.keys)].iter().map(|key| key.address.slot()));
            work.linked.extend(&self.session.linked);
        }
    }

    /// Makes one step that holds `shard` and every shard that the command needs.
    #[inline]
    pub(super) fn join(
        &mut self,
        shard: usize,
        command: &'static Registered,
        args: Range<usize>,
        keys: Range<usize>,
    ) {
        for key in keys.clone() {
            let other = self.shard_of_key(key);
            if other != shard {
                self.round.grouping.join(shard, other);
            }
        }
        let needs_all = match command.spec.reach {
            Reach::Keys if matches!(command.run, Run::Script(_)) => {
                let args = Args::new("", &self.round.work.requests, args.clone(), &[]);
                keys.is_empty()
                    || (self.engine.shard_count() > 1
                        && !is_confined(self.engine, self.routes, command, args))
            }
            Reach::Keys => false,
            Reach::Database => {
                self.round.work.changes_unnamed_keys = true;
                self.session.origin.shard.is_none()
            }
            Reach::Server => true,
            Reach::ServerIf(decide) => decide(Args::new("", &self.round.work.requests, args.clone(), &[])),
        };
        if needs_all {
            self.round.grouping.join_all();
        }
        self.step(Action::Command(command), shard, self.session.db, args, keys, Merge::Whole);
    }

    /// The steps of one round are atomic together, so keys that do not affect each other need not meet.
    #[inline(never)]
    fn split(&mut self, command: &'static Registered, split: Split, args: Range<usize>, keys: Range<usize>) {
        let stride = self.key_stride(keys.start);
        let (mut first, mut first_arg) = (keys.start, args.start);
        while first < keys.end {
            let shard = self.shard_of_key(first);
            let most = keys.end.min(first + MAX_SPLIT_KEYS);
            let end = (first + 1..most).find(|&key| self.shard_of_key(key) != shard).unwrap_or(most);
            let end_arg = first_arg + (end - first) * stride;
            let merge = match split {
                Split::Ok if first == keys.start => Merge::Whole,
                Split::Ok => Merge::Dropped,
                Split::Array if first == keys.start => Merge::Opening(keys.len() as u32),
                Split::Array => Merge::Elements,
                Split::Sum if end == keys.end => Merge::Total,
                Split::Sum => Merge::Addend,
            };
            self.step(
                Action::Command(command),
                shard,
                self.session.db,
                first_arg..end_arg,
                first..end,
                merge,
            );
            self.round.work.steps.last_mut().expect("it was just made").continues = first != keys.start;
            (first, first_arg) = (end, end_arg);
        }
    }

    #[inline(always)]
    pub(super) fn step(
        &mut self,
        action: Action,
        shard: usize,
        db: usize,
        args: Range<usize>,
        keys: Range<usize>,
        merge: Merge,
    ) {
        let work = &mut self.round.work;
        if let Action::Command(command) = action {
            self.wrote |= command.may_write;
            self.listens |= command.listens;
        }
        self.round.grouping.add(shard);
        work.plan.step(self.connection, shard as u16, merge);
        work.push(Step {
            action,
            args: narrow(args),
            keys: narrow(keys),
            db: db as u32,
            shard: shard as u16,
            protocol: self.session.protocol,
            direct: self.session.origin.shard.is_some(),
            position: work.position,
            manner: self.session.manner,
            may_wait: false,
            leaves_no_trace: self.session.leaves_no_trace,
            is_queued: false,
            is_quick: matches!(action, Action::Command(command) if command.is_quick)
                && !(self.in_detail | self.lending),
            continues: false,
            tracker: self.tracker,
            session: self.lending.then_some(work.sessions.len() as u32),
        });
    }

    /// Records the slot and hash of each key of a request, and returns their places in the round.
    #[inline]
    pub(super) fn place_keys(&mut self, command: &Registered, request: Range<usize>) -> Range<usize> {
        let work = &mut self.round.work;
        let (first, base) = (work.keys.len(), request.start);
        command.spec.find_keys(&Args::new("", &work.requests, request, &[]), |at, _| {
            work.keys.push(place(work.requests.arg(base + at), base + at));
        });
        first..work.keys.len()
    }

    #[inline]
    pub(super) fn shard_of_key(&self, key: usize) -> usize {
        shard_of_slot(self.round.work.keys[key].address.slot(), self.engine.shard_count())
    }

    fn key_stride(&self, first_key: usize) -> usize {
        let keys = &self.round.work.keys;
        keys[first_key + 1].arg - keys[first_key].arg
    }
}

#[inline(always)]
pub(super) fn place(name: &[u8], arg: usize) -> KeyPlace {
    KeyPlace { address: Address::of(name), arg }
}
