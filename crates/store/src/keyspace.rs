//! The keyspace as a command sees it: the shards that its step holds, one database, and one moment.

use slotwise_resp::Reply;

use crate::hash::Expired;
use crate::shard::{Change, expiry_journal};
use crate::string::Text;
use crate::usage::Use;
use crate::{
    Audience, Class, Effects, Entry, EntryRef, Key, Kind, Settings, Shard, Type, UnixMs, shard_of_slot,
};

/// The key holds another kind of value.
#[derive(Debug)]
pub struct WrongType;

/// What a lookup counts as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// A hit or a miss, and a use of the key.
    Read,
    /// A hit or a miss, but no use: TYPE, TTL.
    Inspect,
    /// The same, but a miss is not notified: OBJECT.
    Examine,
    /// A use, but no hit or miss: a write checking its conditions.
    Check,
}

/// The result of an edit, and whether the edit changed the value.
pub enum Effect<R> {
    Changed(R),
    /// A change that neither WATCH nor a blocked client notices, such as one to a consumer group.
    ChangedQuietly(R),
    Unchanged(R),
}

impl<R> Effect<R> {
    #[inline]
    pub fn changed_if(changed: bool, result: R) -> Self {
        if changed { Effect::Changed(result) } else { Effect::Unchanged(result) }
    }
}

/// What a write does to a key's deadline.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ttl {
    Keep,
    Clear,
    Until(UnixMs),
}

pub struct Keyspace<'a> {
    /// One place for each shard of the server. Touching a key whose shard is not held is a bug.
    pub(crate) shards: &'a mut [Option<Box<Shard>>],
    pub effects: &'a mut Effects,
    pub(crate) db: usize,
    pub(crate) now: UnixMs,
    /// Deadlines before this have passed. It is the present, except while a log is replayed.
    pub(crate) expired_before: UnixMs,
    pub(crate) only_shard: Option<usize>,
}

impl<'a> Keyspace<'a> {
    #[inline]
    pub fn new(
        shards: &'a mut [Option<Box<Shard>>],
        effects: &'a mut Effects,
        db: usize,
        now: UnixMs,
    ) -> Self {
        Keyspace { shards, effects, db, now, expired_before: now, only_shard: None }
    }

    pub fn reborrow(&mut self) -> Keyspace<'_> {
        Keyspace { shards: self.shards, effects: self.effects, ..*self }
    }

    /// Makes whole-database operations cover one shard, as they do on its own port.
    #[inline]
    pub fn restrict_to(&mut self, shard: Option<usize>) {
        self.only_shard = shard;
    }

    /// For a log, which says itself when keys expired.
    pub fn suspend_expiry(&mut self) {
        self.expired_before = 0;
    }

    /// Lets only what has been expired for this long count as such.
    pub fn delay_expiry(&mut self, ms: u64) {
        self.expired_before -= ms;
    }

    /// The time to compare deadlines with. [`now`](Self::now) is for making new ones.
    #[inline]
    pub fn expiry_time(&self) -> UnixMs {
        self.expired_before
    }

    /// Whether the commands come from a log. It holds forms that clients may not send.
    #[inline]
    pub fn is_replaying(&self) -> bool {
        self.expired_before != self.now
    }

    /// Whether a deadline that a write is about to give would end its key or field at once.
    #[inline]
    pub fn has_passed(&self, deadline: UnixMs) -> bool {
        deadline <= self.expired_before
    }

    /// Journals a command in place of the running one, which as it was given would not replay to the same data.
    /// `write` writes each of the arguments, the name first, as a bulk string. It only runs if there is a journal.
    #[inline]
    pub fn record(&mut self, arg_count: usize, write: impl FnOnce(&mut Reply)) {
        if self.effects.journalling {
            self.effects.recorded = true;
            write(self.effects.journal.command(self.db, arg_count));
        }
    }

    /// The same for a command that only replicas need.
    #[inline]
    pub fn pass_on(&mut self, arg_count: usize, write: impl FnOnce(&mut Reply)) {
        let journal = &mut self.effects.journal;
        if self.effects.feeds_replicas && matches!(journal.audience, Audience::All | Audience::Replicas) {
            write(journal.command_for(Audience::Replicas, self.db, arg_count));
        }
    }

    /// The same for a command that only the log gets.
    pub fn record_in_log(&mut self, arg_count: usize, write: impl FnOnce(&mut Reply)) {
        self.effects.recorded = true;
        let journal = &mut self.effects.journal;
        if self.effects.journalling && matches!(journal.audience, Audience::All | Audience::Log) {
            write(journal.command_for(Audience::Log, self.db, arg_count));
        }
    }

    /// Journals `name key` for a read that has updated a cache in its value. As with expiry, no reply waits for it.
    pub fn record_upkeep(&mut self, name: &str, key: Key) {
        let shard = home_of(self.shards, key.slot());
        self.effects.recorded = true;
        if let Some(journal) = expiry_journal(&mut shard.lapsed, &shard.settings, self.effects) {
            journal.push(self.db, &[name.as_bytes(), key.name]);
        }
    }

    #[inline]
    pub fn is_journalling(&self) -> bool {
        self.effects.journalling
    }

    /// Cluster clients know only database 0.
    pub fn is_for_cluster_client(&self) -> bool {
        self.is_for_one_shard() || self.settings().cluster_enabled
    }

    pub fn is_for_one_shard(&self) -> bool {
        self.only_shard.is_some()
    }

    #[inline]
    pub fn now(&self) -> UnixMs {
        self.now
    }

    #[inline]
    pub fn selected(&self) -> usize {
        self.db
    }

    /// Switches database for the rest of this step.
    #[inline]
    pub fn select(&mut self, db: usize) {
        self.db = db;
    }

    pub fn holds_shard(&self, shard: usize) -> bool {
        self.shards[shard].is_some()
    }

    /// Every shard that is held, whatever the restriction.
    pub fn held(&mut self) -> impl Iterator<Item = &mut Shard> {
        self.shards.iter_mut().flatten().map(|shard| &mut **shard)
    }

    fn any_shard(&self) -> &Shard {
        self.shards.iter().flatten().next().expect("a command on keys holds a shard")
    }

    pub fn db_count(&self) -> usize {
        self.any_shard().dbs.len()
    }

    pub fn settings(&self) -> &Settings {
        &self.any_shard().settings
    }

    /// A source of randomness that the simulator can replay.
    pub fn rng(&mut self) -> fastrand::Rng {
        self.held().next().expect("a command on keys holds a shard").rng.fork()
    }

    #[inline]
    pub(crate) fn shard(&self, slot: u16) -> &Shard {
        self.shards[shard_of_slot(slot, self.shards.len())].as_deref().expect("the key's shard is held")
    }

    #[inline]
    pub(crate) fn shard_mut(&mut self, slot: u16) -> &mut Shard {
        home_of(self.shards, slot)
    }

    #[inline(always)]
    pub fn prefetch(&self, db: usize, address: crate::Address) -> Option<crate::Prefetch<'_>> {
        self.shard(address.slot()).dbs[db].prefetch(address.slot(), address.hash())
    }

    /// Removes one slice of a shard's keys that are due. Returns whether another slice should follow.
    pub fn expire_slice(&mut self, shard: usize) -> bool {
        self.shards[shard]
            .as_mut()
            .expect("the shard is held")
            .expire_slice(self.expired_before, self.effects)
    }

    pub fn expire_if_due(&mut self, key: Key) {
        home_of(self.shards, key.slot()).expire_if_due(self.db, key, self.expired_before, self.effects);
    }

    /// Removes expired fields, if the key is a hash that has any, and the key with the last of them.
    #[inline]
    pub fn expire_fields(&mut self, key: Key, which: Expired) {
        home_of(self.shards, key.slot()).expire_fields_if_due(
            self.db,
            key,
            which,
            self.expired_before,
            self.effects,
        );
    }

    /// Counts the fields that a command removed because it gave them a deadline that had passed.
    pub fn count_expired_fields(&mut self, key: Key, count: usize) {
        self.shard_mut(key.slot()).stats.expired_fields += count as u64;
    }

    /// Finds a key that this step has already looked up, and so knows not to have expired.
    pub fn peek(&self, key: Key) -> Option<EntryRef<'_>> {
        self.shard(key.slot()).dbs[self.db].get(key)
    }

    pub fn snapshot_slice(&mut self, shard: usize) {
        self.shards[shard].as_mut().expect("the shard is held").snapshot_slice();
    }

    /// Finds a key of any type.
    #[inline]
    pub fn lookup(&mut self, key: Key, access: Access) -> Option<EntryRef<'_>> {
        let (db, now) = (self.db, self.now);
        let shard = home_of(self.shards, key.slot());
        shard.expire_if_due(db, key, self.expired_before, self.effects);
        let found = shard.dbs[db].get(key);
        if access != Access::Check {
            *if found.is_some() { &mut shard.stats.hits } else { &mut shard.stats.misses } += 1;
        }
        if found.is_none() && matches!(access, Access::Read | Access::Inspect) {
            self.effects.notify(Class::KeyMiss, "keymiss", db, key);
        }
        found.inspect(|entry| {
            if matches!(access, Access::Read | Access::Check) && !self.effects.leaves_no_trace {
                entry.record_use(Use::Look, now, &shard.settings, &mut shard.rng);
            }
        })
    }

    #[inline]
    pub fn read<T: Type>(&mut self, key: Key) -> Result<Option<T::View<'_>>, WrongType> {
        self.lookup(key, Access::Read).map(view::<T>).transpose()
    }

    /// Like [`read`](Self::read), for a write that checks its conditions first.
    #[inline]
    pub fn check<T: Type>(&mut self, key: Key) -> Result<Option<T::View<'_>>, WrongType> {
        self.lookup(key, Access::Check).map(view::<T>).transpose()
    }

    /// Finds several keys, to be read at the same time.
    pub fn lookup_many(&mut self, keys: &[Key]) -> Vec<Option<EntryRef<'_>>> {
        for &key in keys {
            self.lookup(key, Access::Read);
        }
        keys.iter().map(|&key| self.peek(key)).collect()
    }

    pub fn read_many<T: Type>(&mut self, keys: &[Key]) -> Result<Vec<Option<T::View<'_>>>, WrongType> {
        self.lookup_many(keys).into_iter().map(|entry| entry.map(view::<T>).transpose()).collect()
    }

    #[inline]
    fn write<R>(&mut self, key: Key, change: impl FnOnce(&mut Option<Entry>, &Settings) -> (R, Change)) -> R {
        let (db, now) = (self.db, self.now);
        let shard = home_of(self.shards, key.slot());
        shard.expire_if_due(db, key, self.expired_before, self.effects);
        shard.write(db, key, now, self.effects, change)
    }

    /// Edits the key's value if there is one. An edit that fails must have changed nothing.
    /// A collection that it empties is removed.
    #[inline]
    pub fn update<T: Type, R, E: From<WrongType>>(
        &mut self,
        key: Key,
        edit: impl FnOnce(T::Editor<'_>) -> Result<Effect<R>, E>,
    ) -> Result<Option<R>, E> {
        self.write(key, |place, settings| {
            if place.is_none() {
                return (Ok(None), Change::None);
            }
            let (result, change) = apply::<T, R, E>(place, settings, edit);
            (result.map(Some), change)
        })
    }

    /// Edits the key's value, or an empty one, which is kept only if the edit changes it.
    /// The edit is told whether the key existed.
    #[inline]
    pub fn upsert<T: Type, R, E: From<WrongType>>(
        &mut self,
        key: Key,
        edit: impl FnOnce(T::Editor<'_>, bool) -> Result<Effect<R>, E>,
    ) -> Result<R, E> {
        let (result, is_new) = self.write(key, |place, settings| {
            let existed = place.is_some();
            place.get_or_insert_with(|| Entry::new(T::KIND, key.name, &[], None));
            let (result, change) = apply::<T, R, E>(place, settings, |editor| edit(editor, existed));
            if !existed && change == Change::None {
                *place = None;
            }
            ((result, !existed && change != Change::None), change)
        });
        if is_new {
            self.notify_new(key);
        }
        result
    }

    /// Makes the key a string, and returns what it was. A deadline that has passed deletes it instead.
    #[inline]
    pub fn set_string(&mut self, key: Key, value: Text, ttl: Ttl) -> Option<Kind> {
        if matches!(ttl, Ttl::Until(deadline) if self.has_passed(deadline)) {
            return self.take_out(key);
        }
        let (previous, displaced) = self.write(key, |place, _| {
            let deadline = match ttl {
                Ttl::Keep => place.as_ref().and_then(|entry| entry.view().deadline()),
                Ttl::Clear => None,
                Ttl::Until(deadline) => Some(deadline),
            };
            ((kind_in(place), value.store(place, key.name, deadline)), Change::Visible)
        });
        if displaced.is_some() {
            self.shard_mut(key.slot()).retire(displaced);
        }
        previous
    }

    /// Sets or clears the deadline, and says whether that changed anything. One that has passed deletes the key.
    pub fn set_deadline(&mut self, key: Key, deadline: Option<UnixMs>) -> bool {
        if deadline.is_some_and(|deadline| self.has_passed(deadline)) {
            return self.delete(key);
        }
        let changed = self.write(key, |place, _| match place {
            Some(entry) if deadline.is_some() || entry.view().deadline().is_some() => {
                entry.set_deadline(deadline);
                (true, Change::Visible)
            }
            _ => (false, Change::None),
        });
        if changed {
            self.notify(Class::Generic, if deadline.is_some() { "expire" } else { "persist" }, key);
        }
        changed
    }

    /// Puts an entry with this key's name in the place of whatever was there, and returns the kind of that.
    /// An empty collection deletes the key.
    pub fn insert(&mut self, key: Key, entry: Entry) -> Option<Kind> {
        if entry.view().is_spent() {
            return self.take_out(key);
        }
        debug_assert_eq!(entry.view().key(), key.name);
        let displaced = self.write(key, |place, _| (place.replace(entry), Change::Visible));
        let previous = kind_in(&displaced);
        self.shard_mut(key.slot()).retire(displaced.and_then(Entry::into_object));
        previous
    }

    /// Takes a key out, to be put somewhere else.
    #[inline]
    pub fn remove(&mut self, key: Key) -> Option<Entry> {
        self.write(key, |place, _| {
            let change = if place.is_some() { Change::Visible } else { Change::None };
            (place.take(), change)
        })
    }

    /// Deletes the key, and returns the kind of value that it held.
    #[inline]
    fn take_out(&mut self, key: Key) -> Option<Kind> {
        let entry = self.remove(key)?;
        let kind = entry.view().kind();
        self.shard_mut(key.slot()).retire(entry.into_object());
        Some(kind)
    }

    /// Says whether the key existed, and notifies that as `del`.
    pub fn delete(&mut self, key: Key) -> bool {
        let existed = self.take_out(key).is_some();
        if existed {
            self.notify(Class::Generic, "del", key);
        }
        existed
    }

    /// Takes the write just made to this key out of the count of changes, as the second half of a move.
    #[inline]
    pub fn uncount_change(&mut self, key: Key) {
        self.shard_mut(key.slot()).stats.changes -= 1;
    }

    pub fn watch(&mut self, key: Key, client: u64) {
        let db = self.db;
        self.expire_if_due(key);
        self.shard_mut(key.slot()).watchers.add(db, key.name, client);
    }

    /// Ends a watch, and says whether the key changed or expired during it.
    pub fn unwatch(&mut self, key: Key, client: u64) -> bool {
        let db = self.db;
        self.expire_if_due(key);
        self.shard_mut(key.slot()).watchers.remove(db, key.name, client)
    }
}

#[inline]
fn home_of(shards: &mut [Option<Box<Shard>>], slot: u16) -> &mut Shard {
    shards[shard_of_slot(slot, shards.len())].as_deref_mut().expect("the key's shard is held")
}

#[inline]
fn kind_in(place: &Option<Entry>) -> Option<Kind> {
    place.as_ref().map(|entry| entry.view().kind())
}

#[inline]
fn view<T: Type>(entry: EntryRef<'_>) -> Result<T::View<'_>, WrongType> {
    entry.view_as::<T>().ok_or(WrongType)
}

#[inline]
fn apply<T: Type, R, E: From<WrongType>>(
    place: &mut Option<Entry>,
    settings: &Settings,
    edit: impl FnOnce(T::Editor<'_>) -> Result<Effect<R>, E>,
) -> (Result<R, E>, Change) {
    let Some(entry) = place.as_mut().filter(|entry| entry.view().kind() == T::KIND) else {
        return (Err(WrongType.into()), Change::None);
    };
    let (result, change) = match edit(T::editor(entry, settings)) {
        Ok(Effect::Changed(result)) => (result, Change::Visible),
        Ok(Effect::ChangedQuietly(result)) => (result, Change::Quiet),
        Ok(Effect::Unchanged(result)) => return (Ok(result), Change::None),
        Err(error) => return (Err(error), Change::None),
    };
    place.take_if(|entry| T::is_spent(entry.view()));
    (Ok(result), change)
}
