//! Operations on a whole database, for steps that hold every shard.

use std::ops::RangeInclusive;

use crate::sizes::SIZE_CLASSES;
use crate::{
    Cursor, DbStats, Effects, EntryRef, Freeing, Key, Keyspace, Kind, SLOT_COUNT, Shard, shard_of_slot,
};

impl Keyspace<'_> {
    fn scope(&self) -> std::ops::Range<usize> {
        self.only_shard.map_or(0..self.shards.len(), |shard| shard..shard + 1)
    }

    fn in_scope(&self) -> impl Iterator<Item = &Shard> {
        self.shards[self.scope()].iter().map(|shard| shard.as_deref().expect("every shard is held"))
    }

    fn change_each(&mut self, change: impl Fn(&mut Shard, &mut Effects)) {
        let (scope, already_ready) = (self.scope(), self.effects.ready.len());
        for shard in &mut self.shards[scope] {
            change(shard.as_deref_mut().expect("every shard is held"), self.effects);
        }
        if self.effects.lists_changes {
            self.effects.events.push(crate::Event::Flushed);
        }
        // Waiters are then served in the same order with any number of shards.
        self.effects.ready.make_contiguous()[already_ready..].sort();
    }

    /// As in Redis, the counts include keys that have expired and are not yet removed.
    pub fn db_stats(&self, db: usize) -> DbStats {
        self.in_scope().map(|shard| shard.db_stats(db)).fold(DbStats::default(), |sum, part| DbStats {
            keys: sum.keys + part.keys,
            expiring: sum.expiring + part.expiring,
            with_expiring_fields: sum.with_expiring_fields + part.with_expiring_fields,
            deadline_sum: sum.deadline_sum + part.deadline_sum,
        })
    }

    /// Counts the values of one kind by how many bits their length has.
    pub fn key_sizes(&self, db: usize, kind: Kind) -> [usize; SIZE_CLASSES] {
        std::array::from_fn(|class| self.in_scope().map(|shard| shard.dbs[db].sizes.count(kind, class)).sum())
    }

    pub fn flush(&mut self, db: usize, freeing: Freeing) {
        self.change_each(|shard, effects| shard.flush(db, freeing, effects));
    }

    /// The runs of slots that whole-database operations cover.
    pub fn slots_in_scope(&self) -> Vec<RangeInclusive<u16>> {
        let in_scope = |&slot: &u16| self.scope().contains(&shard_of_slot(slot, self.shards.len()));
        let slots: Vec<_> = (0..SLOT_COUNT as u16).filter(in_scope).collect();
        slots.chunk_by(|slot, next| slot + 1 == *next).map(|run| run[0]..=run[run.len() - 1]).collect()
    }

    /// Deletes the keys of one slot, whose shard is held.
    pub fn flush_slot(&mut self, slot: u16) {
        let mut names = Vec::new();
        self.scan_slot(slot, usize::MAX, |entry| names.push(entry.key().to_vec()));
        names.iter().for_each(|name| _ = self.delete(Key::new(name)));
    }

    pub fn swap(&mut self, first: usize, second: usize) {
        let now = self.expired_before;
        if first != second {
            self.change_each(|shard, effects| shard.swap(first, second, now, effects));
        }
    }

    /// Visits the keys from `cursor`, expired ones too, until about `count` are read. Returns where to go on.
    /// A key that exists from the first call to the last is visited at least once.
    pub fn scan<'s>(
        &'s self,
        mut cursor: Cursor,
        count: usize,
        mut visit: impl FnMut(EntryRef<'s>),
    ) -> Cursor {
        let mut read = 0;
        // Finding the next key before stopping lets a small database finish in one call.
        while let Some(slot) = self.next_used_slot(cursor.slot()) {
            cursor = cursor.max(Cursor::at_slot(slot));
            if read >= count {
                return cursor;
            }
            cursor = self.shard(slot as u16).dbs[self.db].scan(cursor, |entry| {
                read += 1;
                visit(entry);
            });
        }
        Cursor::END
    }

    /// Visits every key, expired ones too, sooner than [`scan`](Self::scan) does.
    pub fn for_each_entry<'s>(&'s self, mut visit: impl FnMut(EntryRef<'s>)) {
        // The walk starts fetching entries, which get time to arrive while earlier ones are visited.
        let (mut ahead, mut count) = ([None; 32], 0);
        self.in_scope().flat_map(|shard| shard.dbs[self.db].entries()).for_each(|entry| {
            ahead[count % 32].replace(entry).map(&mut visit);
            count += 1;
        });
        (count..count + 32).filter_map(|at| ahead[at % 32]).for_each(visit);
    }

    fn next_used_slot(&self, slot: usize) -> Option<usize> {
        let in_scope = |slot: usize| self.scope().contains(&shard_of_slot(slot as u16, self.shards.len()));
        if slot < SLOT_COUNT && in_scope(slot) && self.slot_len(slot as u16) != 0 {
            return Some(slot);
        }
        self.in_scope().filter_map(|shard| shard.dbs[self.db].next_used_slot(slot)).min()
    }

    pub fn slot_len(&self, slot: u16) -> usize {
        self.shard(slot).dbs[self.db].slot_len(slot)
    }

    /// Visits the keys of one slot, whose shard is held, until `count` have been read.
    pub fn scan_slot<'s>(&'s self, slot: u16, count: usize, mut visit: impl FnMut(EntryRef<'s>)) {
        let (mut cursor, mut read) = (Cursor::at_slot(slot.into()), 0);
        while read < count && cursor.slot() == usize::from(slot) {
            cursor = self.shard(slot).dbs[self.db].scan(cursor, |entry| {
                read += 1;
                if read <= count {
                    visit(entry);
                }
            });
        }
    }

    /// A uniformly random live key. Expired ones that it meets are removed. Where they may not be, it settles for one
    /// in the end, as Redis does.
    pub fn random_key(&mut self) -> Option<Vec<u8>> {
        let (mut rng, mut tries_left) = (self.rng(), 100);
        loop {
            let mut rank = rng.choice(0..self.db_stats(self.db).keys)?;
            let entry = self.in_scope().map(|shard| &shard.dbs[self.db]).find_map(|db| {
                rank.checked_sub(db.stats.keys).map(|rest| rank = rest).is_none().then(|| db.nth(rank))?
            });
            let entry = entry.expect("the rank is below the count");
            let name = entry.key().to_vec();
            if self.effects.hides_expired {
                tries_left -= 1;
                if tries_left == 0 || !entry.is_expired(self.expired_before) {
                    return Some(name);
                }
                continue;
            }
            let key = Key::new(&name);
            self.expire_if_due(key);
            if self.peek(key).is_some() {
                return Some(name);
            }
        }
    }
}
