//! The housekeeping steps that a core adds to the end of its rounds.

use std::sync::atomic::Ordering;

use super::{Core, open_round};
use crate::memory::Evictor;
use crate::round::{Action, Round, lock};

/// So many slices of defragmentation take a hundredth of a tick.
const SLICES_PER_PERCENT: u32 = 5;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Expiry {
    #[default]
    Idle,
    /// A look that is not logged, so that an idle server writes nothing.
    Look,
    /// The last slice left more to remove or to log.
    More,
    InRound(u64),
}

#[derive(Default)]
pub(super) struct Chores {
    expiry: Expiry,
    /// The core's count of its last round with a slice of the snapshot, and with a step for the jobs.
    slice_round: u64,
    gather_round: u64,
    /// And with a slice of eviction.
    eviction_round: u64,
    /// And with work that other servers have caused.
    outside_round: u64,
    /// Shards in which its reads have left something for the next round that may write.
    lapsed: Vec<usize>,
    /// And of defragmentation, of which this many more may run before the next tick.
    defragment_round: u64,
    defragment_slices: u32,
}

impl Core {
    pub(super) fn look_for_expired_keys(&mut self) {
        let is_ours = self.config.replicaof.is_none() || !self.config.replica_read_only;
        if is_ours && self.chores.expiry == Expiry::Idle && self.engine.active_expiry.load(Ordering::Relaxed)
        {
            self.chores.expiry = Expiry::Look;
        }
    }

    pub(super) fn allow_defragmentation(&mut self) {
        let is_running = self.engine.memory.defragmenter.is_running_on(self.index);
        self.chores.defragment_slices =
            if is_running { self.config.active_defrag_cycle_max * SLICES_PER_PERCENT } else { 0 };
    }

    fn wants_defragmentation(&self) -> bool {
        self.chores.defragment_slices != 0
            && self.chores.defragment_round <= self.delivered
            && self.engine.memory.defragmenter.is_running_on(self.index)
    }

    fn add_defragmentation(&mut self) {
        let Round { work, grouping, .. } = open_round(&mut self.open);
        grouping.add(self.index);
        work.push_housekeeping(Action::Defragment, self.index);
        self.chores.defragment_round = self.closed;
        self.chores.defragment_slices -= 1;
    }

    fn wants_expiry(&self) -> bool {
        matches!(self.chores.expiry, Expiry::Look | Expiry::More)
            && self.engine.pause.at(self.uptime).is_none()
    }

    fn wants_slice(&self) -> bool {
        self.engine.wants_snapshot_slice(self.index) && self.chores.slice_round <= self.delivered
    }

    fn wants_gathering(&self) -> bool {
        self.index == 0 && self.engine.has_jobs() && self.chores.gather_round <= self.delivered
    }

    #[inline]
    fn evictor(&self, incoming_bytes: usize) -> Option<Evictor> {
        self.engine.evictor(incoming_bytes).filter(|_| self.engine.pause.at(self.uptime).is_none())
    }

    fn wants_eviction(&self) -> bool {
        self.chores.eviction_round <= self.delivered && self.evictor(0).is_some()
    }

    /// Every round that writes makes its own room, however many are in flight.
    fn add_eviction(&mut self) {
        let evictor = match &self.open.work {
            work if work.may_write => self.evictor(work.requests.size_bytes()),
            _ if self.chores.eviction_round <= self.delivered => self.evictor(0),
            _ => None,
        };
        let Some(evictor) = evictor else { return };
        let Round { work, grouping, .. } = open_round(&mut self.open);
        let shard = match evictor {
            Evictor::Shard(shard) => shard,
            Evictor::AllShards => {
                grouping.join_all();
                self.index
            }
        };
        grouping.add(shard);
        work.push_housekeeping(Action::Evict, shard);
        work.changes_unnamed_keys = true;
        work.may_write |= !self.engine.persistence.log.is_failing();
        self.chores.eviction_round = self.closed;
    }

    #[inline]
    fn outside_chore(&self) -> Option<Action> {
        let cluster = &self.engine.cluster;
        if self.chores.outside_round > self.delivered {
            None
        } else if self.index == 0 && self.engine.inbox.has_any() {
            Some(Action::PublishInbox)
        } else {
            let may_delete =
                || self.engine.pause.at(self.uptime).is_none() && !self.engine.persistence.log.is_failing();
            (cluster.strays[self.index].are_present() && may_delete()).then_some(Action::DropStrays)
        }
    }

    pub(super) fn has_chores(&self) -> bool {
        self.wants_expiry()
            || self.wants_slice()
            || self.wants_gathering()
            || self.wants_eviction()
            || !self.chores.lapsed.is_empty()
            || self.outside_chore().is_some()
            || self.wants_defragmentation()
    }

    pub(super) fn add_chores(&mut self) {
        self.add_eviction();
        for shard in self.chores.lapsed.drain(..) {
            let Round { work, grouping, .. } = open_round(&mut self.open);
            grouping.add(shard);
            work.push_housekeeping(Action::Hold, shard);
            work.may_write = true;
        }
        if let Some(action) = self.outside_chore() {
            let Round { work, grouping, .. } = open_round(&mut self.open);
            grouping.add(self.index);
            work.push_housekeeping(action, self.index);
            if matches!(action, Action::DropStrays) {
                (work.may_write, work.changes_unnamed_keys) = (true, true);
            }
            self.chores.outside_round = self.closed;
        }
        if self.wants_defragmentation() {
            self.add_defragmentation();
        }
        let wanted = (self.wants_expiry(), self.wants_slice(), self.wants_gathering());
        if wanted == (false, false, false) {
            return;
        }
        let Round { work, grouping, .. } = open_round(&mut self.open);
        grouping.add(self.index);
        if wanted.0 {
            work.push_housekeeping(Action::Expire, self.index);
            work.changes_unnamed_keys = true;
            work.may_write |= self.chores.expiry == Expiry::More && !self.engine.persistence.log.is_failing();
            self.chores.expiry = Expiry::InRound(self.closed);
        }
        if wanted.1 {
            work.push_housekeeping(Action::SnapshotSlice, self.index);
            self.chores.slice_round = self.closed;
        }
        if wanted.2 {
            grouping.join_all();
            work.push_housekeeping(Action::Hold, self.index);
            self.chores.gather_round = self.closed;
        }
    }

    pub(super) fn review_chores(&mut self, round: &Round) {
        if self.config.appendonly
            && self.engine.replication.has_stream()
            && !self.engine.persistence.log.is_failing()
        {
            let has_lapsed =
                |&shard: &usize| lock(&round.work.outputs[round.grouping.part_of(shard)]).has_lapsed;
            self.chores.lapsed.extend(round.grouping.shards().iter().copied().filter(has_lapsed));
        }
        if self.chores.expiry == Expiry::InRound(self.delivered) {
            let more = lock(&round.work.outputs[round.grouping.part_of(self.index)]).more_to_expire;
            // What a failing log cannot take would otherwise keep the core spinning.
            let stuck = !round.work.may_write && self.engine.persistence.log.is_failing();
            self.chores.expiry = if more && !stuck { Expiry::More } else { Expiry::Idle };
        }
    }
}
