//! The slots that one core owns, and the one path by which their keys change.

use std::mem::take;
use std::sync::Arc;

use crate::defragment::Pass;
use crate::hash::{Expired, Hash};
use crate::snapshot::Snapshotting;
use crate::table::Db;
use crate::usage::Use;
use crate::value::Object;
use crate::wait::Waiters;
use crate::watch::Watchers;
use crate::{Class, Effects, Entry, EntryRef, Journal, Key, NEVER, Samples, Settings, Type, UnixMs};

/// Entries that one slice of active expiry reads: about 200 µs of work.
const EXPIRY_SLICE: usize = 1500;
/// Removing a field of a hash is about as much work as reading this many entries.
const FIELD_EXPIRY_COST: usize = 2;
/// Fewer keys are quick to free.
const SLOW_TO_FREE_KEYS: usize = 1000;
/// The keys or chunks from which the size of garbage is estimated.
const GARBAGE_SAMPLES: usize = 32;

/// Something that takes too long to free while holding a shard.
pub type Garbage = Box<dyn Send>;

pub struct Retired {
    pub garbage: Garbage,
    /// An estimate.
    pub bytes: usize,
    /// One value, or the keys of a database.
    pub objects: usize,
}

/// Where the keys of a flushed database are freed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freeing {
    Background,
    AtOnceIfQuick,
}

#[derive(Clone, Copy, Default)]
pub struct Stats {
    pub hits: u64,
    pub misses: u64,
    /// The steps that have run here, and how long they held the shard.
    pub steps: u64,
    pub busy_nanos: u64,
    pub changes: u64,
    pub expired: u64,
    /// Those of `expired` that no command came across first.
    pub expired_actively: u64,
    /// The same two counts for the fields of hashes.
    pub expired_fields: u64,
    pub expired_fields_actively: u64,
    pub evicted: u64,
}

#[derive(Clone, Copy, Default)]
pub struct DbStats {
    pub keys: usize,
    pub expiring: usize,
    pub deadline_sum: u128,
    /// Hashes in which a field has a deadline.
    pub with_expiring_fields: usize,
}

impl DbStats {
    /// Takes the deadline of the entry that was there, if any, and of the one that is there now.
    #[inline]
    pub(crate) fn replace(&mut self, before: Option<Option<UnixMs>>, after: Option<Option<UnixMs>>) {
        self.keys = self.keys + usize::from(after.is_some()) - usize::from(before.is_some());
        let (before, after) = (before.flatten(), after.flatten());
        self.expiring = self.expiring + usize::from(after.is_some()) - usize::from(before.is_some());
        self.deadline_sum =
            self.deadline_sum + u128::from(after.unwrap_or(0)) - u128::from(before.unwrap_or(0));
    }
}

/// What a write did.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Change {
    None,
    Quiet,
    Visible,
}

pub struct Shard {
    pub(crate) dbs: Vec<Db>,
    pub(crate) watchers: Watchers,
    pub(crate) waiters: Waiters,
    pub(crate) rng: fastrand::Rng,
    pub settings: Arc<Settings>,
    pub stats: Stats,
    garbage: Vec<Retired>,
    pub(crate) snapshot: Option<Snapshotting>,
    pub(crate) defragmenting: Pass,
    /// What expired in rounds that were not logged. It goes at the head of the next one that is.
    pub lapsed: Journal,
    pub(crate) hidden: Vec<(usize, Entry)>,
    /// Active expiry finishes with the keys due before this time before it looks for later ones, so that
    /// the last slots get their turn.
    expiry_horizon: UnixMs,
    changes_at_last_expiry: u64,
}

impl Shard {
    pub fn new(db_count: usize, settings: Arc<Settings>, seed: u64) -> Shard {
        Shard {
            dbs: (0..db_count).map(|_| Db::default()).collect(),
            watchers: Watchers::default(),
            waiters: Waiters::default(),
            rng: fastrand::Rng::with_seed(seed),
            settings,
            stats: Stats::default(),
            garbage: Vec::new(),
            snapshot: None,
            defragmenting: Pass::default(),
            lapsed: Journal::default(),
            hidden: Vec::new(),
            expiry_horizon: 0,
            changes_at_last_expiry: 0,
        }
    }

    pub fn db_stats(&self, db: usize) -> DbStats {
        self.dbs[db].stats
    }

    pub fn watched_key_count(&self) -> usize {
        self.watchers.key_count()
    }

    pub fn take_garbage(&mut self) -> Vec<Retired> {
        take(&mut self.garbage)
    }

    #[inline]
    pub(crate) fn expire_if_due(&mut self, db: usize, key: Key, now: UnixMs, effects: &mut Effects) {
        if self.dbs[db].earliest < now {
            self.check_expiry(db, key, now, effects);
        }
    }

    #[inline(never)]
    fn check_expiry(&mut self, db: usize, key: Key, now: UnixMs, effects: &mut Effects) {
        if self.dbs[db].get(key).is_some_and(|entry| entry.is_expired(now)) {
            if effects.hides_expired { self.hide(db, key) } else { self.expire(db, key, effects) }
        }
    }

    fn expire(&mut self, db: usize, key: Key, effects: &mut Effects) {
        self.stats.expired += 1;
        self.remove_unasked(db, key, (Class::Expired, "expired"), effects);
    }

    /// Removes a key that no command deleted, and notifies that as this event.
    pub(crate) fn remove_unasked(
        &mut self,
        db: usize,
        key: Key,
        (class, event): (Class, &'static str),
        effects: &mut Effects,
    ) {
        let entry = self.dbs[db].alter(key, Option::take);
        self.retire(entry.and_then(Entry::into_object));
        if let Some(journal) = expiry_journal(&mut self.lapsed, &self.settings, effects) {
            journal.push(db, &[b"DEL", key.name]);
        }
        effects.notify(class, event, db, key);
        self.announce(db, key, effects);
    }

    #[inline]
    pub(crate) fn expire_fields_if_due(
        &mut self,
        db: usize,
        key: Key,
        which: Expired,
        now: UnixMs,
        effects: &mut Effects,
    ) {
        // A key that has itself expired goes whole, when it is looked up.
        let has_due_fields = |entry: EntryRef| entry.due() < now && !entry.is_expired(now);
        if self.dbs[db].earliest < now && self.dbs[db].get(key).is_some_and(has_due_fields) {
            self.expire_fields(db, key, which, now, effects);
        }
    }

    /// Removes expired fields from a key that is a hash, and the key with the last of them. Returns how many.
    #[inline(never)]
    fn expire_fields(
        &mut self,
        db: usize,
        key: Key,
        which: Expired,
        now: UnixMs,
        effects: &mut Effects,
    ) -> usize {
        let is_hiding = effects.hides_expired;
        if is_hiding {
            self.hide_behind_copy(db, key);
        }
        let mut subkeys = effects.notices.has_subkeys().then(Vec::new);
        let mut journal = expiry_journal(&mut self.lapsed, &self.settings, effects).filter(|_| !is_hiding);
        let (removed, is_emptied) = self.dbs[db].alter(key, |place| {
            let entry = place.as_mut().expect("the key has fields that are due");
            let removed = Hash::editor(entry, &self.settings).remove_expired(which, now, |name| {
                journal.iter_mut().for_each(|journal| journal.push(db, &[b"HDEL", key.name, name]));
                subkeys.iter_mut().for_each(|subkeys| subkeys.push(name.into()));
            });
            (removed, place.take_if(|entry| Hash::is_spent(entry.view())).is_some())
        });
        if removed > 0 && !is_hiding {
            self.stats.expired_fields += removed as u64;
            if effects.notices.has_class(Class::Hash) {
                effects.list_notice("hexpired", db, key, subkeys.unwrap_or_default());
            }
            if is_emptied {
                effects.notify(Class::Generic, "del", db, key);
            }
            self.announce(db, key, effects);
        }
        removed
    }

    #[inline]
    fn announce(&mut self, db: usize, key: Key, effects: &mut Effects) {
        self.watchers.key_changed(db, key.name);
        self.waiters.key_changed(db, key.name, effects);
        if effects.lists_changes {
            effects.list_change(key);
        }
    }

    /// The write path, for a key that has not expired. `change` returns its result, and what it did.
    #[inline]
    pub(crate) fn write<R>(
        &mut self,
        db: usize,
        key: Key,
        now: UnixMs,
        effects: &mut Effects,
        change: impl FnOnce(&mut Option<Entry>, &Settings) -> (R, Change),
    ) -> R {
        let (result, changed) = self.dbs[db].alter(key, |place| {
            let outcome = change(place, &self.settings);
            if let Some(entry) = place {
                let how = if outcome.1 == Change::None { Use::Look } else { Use::Change };
                entry.view().record_use(how, now, &self.settings, &mut self.rng);
            }
            outcome
        });
        self.stats.changes += u64::from(changed != Change::None);
        effects.changes += u64::from(changed != Change::None);
        if changed == Change::Visible {
            self.announce(db, key, effects);
        }
        result
    }

    #[inline]
    pub(crate) fn retire(&mut self, object: Option<Box<Object>>) {
        if let Some(object) = object.filter(|object| object.is_slow_to_free() && !is_one_quick_free(object)) {
            let bytes = object.footprint(Samples::at_most(GARBAGE_SAMPLES));
            self.garbage.push(Retired { garbage: object, bytes, objects: 1 });
        }
    }

    pub(crate) fn flush(&mut self, db: usize, freeing: Freeing, effects: &mut Effects) {
        let old = take(&mut self.dbs[db]);
        // A watched key that has expired unseen counts as changed too.
        self.watchers.db_changed(db, |name| old.get(Key::new(name)).is_some());
        self.waiters.db_changed(db, effects);
        self.stats.changes += old.stats.keys as u64;
        effects.changes += old.stats.keys as u64;
        match &mut self.snapshot {
            Some(snapshot) if old.saving.is_some() => snapshot.flushed.push(old),
            _ => self.retire_db(old, freeing),
        }
    }

    pub(crate) fn retire_db(&mut self, db: Db, freeing: Freeing) {
        let least_keys = if freeing == Freeing::Background { 1 } else { SLOW_TO_FREE_KEYS };
        if db.stats.keys >= least_keys || db.entries().any(EntryRef::is_large) {
            let sampled =
                db.entries().take(GARBAGE_SAMPLES).map(|entry| entry.footprint(Samples::at_most(1)));
            let bytes = sampled.sum::<usize>() / db.stats.keys.min(GARBAGE_SAMPLES) * db.stats.keys;
            self.garbage.push(Retired { objects: db.stats.keys, garbage: Box::new(db), bytes });
        }
    }

    pub(crate) fn swap(&mut self, first: usize, second: usize, now: UnixMs, effects: &mut Effects) {
        for (db, other) in [(first, second), (second, first)] {
            // An expired key that is swapped in must not count as a change when it is removed later.
            for name in self.watchers.names(db) {
                self.expire_if_due(other, Key::new(&name), now, effects);
            }
            let exists =
                |name: &[u8]| [db, other].iter().any(|&db| self.dbs[db].get(Key::new(name)).is_some());
            self.watchers.db_changed(db, exists);
            self.waiters.db_changed(db, effects);
        }
        self.dbs.swap(first, second);
        self.stats.changes += 1;
        effects.changes += 1;
    }

    /// No key expires before this.
    fn next_expiry(&self) -> UnixMs {
        self.dbs.iter().map(|db| db.earliest).min().unwrap_or(NEVER)
    }

    /// Removes one slice of the keys and fields that are due. Returns whether more are left from the same pass,
    /// or what has been removed is still to be logged.
    pub(crate) fn expire_slice(&mut self, now: UnixMs, effects: &mut Effects) -> bool {
        if effects.hides_expired {
            return false;
        }
        if self.next_expiry() >= self.expiry_horizon || self.expiry_horizon > now {
            self.expiry_horizon = now;
        }
        // A slice grows with the writes since the last one, so that expiry keeps up with any load.
        let writes = self.stats.changes - self.changes_at_last_expiry;
        self.changes_at_last_expiry = self.stats.changes;
        let mut budget = EXPIRY_SLICE + (4 * writes).min(8 * EXPIRY_SLICE as u64) as usize;
        let mut fields_left = budget / FIELD_EXPIRY_COST;
        let (mut names, mut ends) = (Vec::new(), Vec::new());
        for db in 0..self.dbs.len() {
            self.dbs[db].collect_due(self.expiry_horizon, &mut budget, &mut |entry: EntryRef| {
                names.extend_from_slice(entry.key());
                ends.push((db, names.len(), entry.is_expired(now)));
            });
        }
        let mut start = 0;
        for (db, end, is_expired) in ends {
            let key = Key::new(&names[start..end]);
            if is_expired {
                self.expire(db, key, effects);
                self.stats.expired_actively += 1;
            } else {
                // Even with none left to spend, this notes the hash as due again for the next slice.
                let removed = self.expire_fields(db, key, Expired::Earliest(fields_left), now, effects);
                self.stats.expired_fields_actively += removed as u64;
                fields_left -= removed;
            }
            start = end;
        }
        self.next_expiry() < self.expiry_horizon || !self.lapsed.is_empty()
    }
}

/// Waking another thread would take longer.
fn is_one_quick_free(object: &Object) -> bool {
    matches!(object, Object::String(blob) if blob.len() < 16 << 20)
}

/// Where the removal of something that has expired is recorded, if anywhere.
pub(crate) fn expiry_journal<'a>(
    lapsed: &'a mut Journal,
    settings: &Settings,
    effects: &'a mut Effects,
) -> Option<&'a mut Journal> {
    if effects.journalling || (effects.feeds_replicas && !settings.appendonly) {
        Some(&mut effects.journal)
    } else {
        settings.appendonly.then_some(lapsed)
    }
}
