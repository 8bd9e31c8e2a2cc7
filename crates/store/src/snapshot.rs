//! A shard's share of a snapshot: copies of its entries as they were at one instant.

use crate::table::Db;
use crate::{Effects, Entry, EntryRef, Freeing, Keyspace, Shard};

/// Copying and then encoding this much takes about 200 µs.
const SLICE_BYTES: usize = 96 * 1024;

#[derive(Default)]
pub(crate) struct Snapshotting {
    /// Databases that have been flushed since the instant.
    pub flushed: Vec<Db>,
    walked: bool,
}

impl Shard {
    /// The last one must have ended.
    pub fn begin_snapshot(&mut self) {
        assert!(self.snapshot.replace(Snapshotting::default()).is_none());
        self.dbs.iter_mut().enumerate().for_each(|(number, db)| db.begin_snapshot(number));
    }

    pub fn snapshot_slice(&mut self) {
        let Some(snapshot) = &mut self.snapshot else { return };
        let mut budget = SLICE_BYTES;
        snapshot.walked = self.dbs.iter_mut().chain(&mut snapshot.flushed).all(|db| db.walk(&mut budget));
    }

    /// The copies since the last call, with their databases, and whether they end this shard's share.
    #[inline]
    pub fn take_snapshot_batch(&mut self) -> Option<(Vec<(usize, Entry)>, bool)> {
        let snapshot = self.snapshot.as_mut()?;
        let (mut batch, walked) = (Vec::new(), snapshot.walked);
        for db in self.dbs.iter_mut().chain(&mut snapshot.flushed) {
            if let Some(saving) = &mut db.saving {
                batch.extend(saving.copies.drain(..).map(|entry| (saving.number, entry)));
            }
            db.saving.take_if(|_| walked);
        }
        if let Some(ended) = self.snapshot.take_if(|_| walked) {
            ended.flushed.into_iter().for_each(|db| self.retire_db(db, Freeing::AtOnceIfQuick));
        }
        (walked || !batch.is_empty()).then_some((batch, walked))
    }

    /// Visits everything, expired keys too.
    pub fn try_for_each_entry<E>(
        &self,
        mut visit: impl FnMut(usize, EntryRef) -> Result<(), E>,
    ) -> Result<(), E> {
        self.dbs
            .iter()
            .enumerate()
            .try_for_each(|(number, db)| db.entries().try_for_each(|entry| visit(number, entry)))
    }

    /// For shards that nothing watches or waits on.
    pub fn swap_data(&mut self, other: &mut Shard) {
        std::mem::swap(&mut self.dbs, &mut other.dbs);
    }

    /// Takes the data of a shard that was loaded on the side.
    pub fn replace_data(&mut self, loaded: &mut Shard, effects: &mut Effects) {
        for number in 0..self.dbs.len() {
            self.flush(number, Freeing::AtOnceIfQuick, effects);
            self.watchers.db_changed(number, |name| loaded.dbs[number].get(crate::Key::new(name)).is_some());
        }
        self.swap_data(loaded);
    }
}

impl Keyspace<'_> {
    pub fn replace_data(&mut self, loaded: &mut [Option<Box<Shard>>]) {
        for (shard, loaded) in self.shards.iter_mut().flatten().zip(loaded.iter_mut().flatten()) {
            let changes = shard.stats.changes;
            shard.replace_data(loaded, self.effects);
            (shard.stats.changes, shard.lapsed) = (changes, Default::default());
        }
    }
}
