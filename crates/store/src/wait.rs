//! The queues of clients that wait for keys. The engine knows what they wait to do.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;

use crate::key_map::KeyMap;
use crate::{Effects, EntryRef, Key, Keyspace, Kind, Shard};

pub type Waiter = Arc<dyn Any + Send + Sync>;

#[derive(Default)]
struct Queue {
    waiters: VecDeque<Waiter>,
    is_ready: bool,
}

#[derive(Default)]
pub(crate) struct Waiters {
    queues: KeyMap<Queue>,
}

impl Waiters {
    #[inline]
    pub fn key_changed(&mut self, db: usize, name: &[u8], effects: &mut Effects) {
        if !self.queues.is_empty() {
            self.mark_ready(db, name, effects);
        }
    }

    #[inline(never)]
    fn mark_ready(&mut self, db: usize, name: &[u8], effects: &mut Effects) {
        if self.queues.get_mut(db, name).is_some_and(|queue| !std::mem::replace(&mut queue.is_ready, true)) {
            effects.ready.push_back((db, name.into()));
        }
    }

    pub fn db_changed(&mut self, db: usize, effects: &mut Effects) {
        for (name, queue) in self.queues.in_db(db) {
            if !std::mem::replace(&mut queue.is_ready, true) {
                effects.ready.push_back((db, name.into()));
            }
        }
    }
}

impl Shard {
    /// Counts the keys that have a waiter of some sort.
    pub fn awaited_key_count(&self, counts: impl Fn(&Waiter) -> bool) -> usize {
        self.waiters.queues.values().filter(|queue| queue.waiters.iter().any(&counts)).count()
    }

    /// A waiter appears once for each of its keys here.
    pub fn waiters(&self) -> impl Iterator<Item = &Waiter> {
        self.waiters.queues.values().flat_map(|queue| &queue.waiters)
    }
}

impl Keyspace<'_> {
    fn queue(&mut self, key: Key) -> Option<&mut Queue> {
        let db = self.db;
        self.shard_mut(key.slot()).waiters.queues.get_mut(db, key.name)
    }

    pub fn enqueue(&mut self, key: Key, waiter: Waiter) {
        let db = self.db;
        self.shard_mut(key.slot()).waiters.queues.get_or_default(db, key.name).waiters.push_back(waiter);
    }

    pub fn dequeue(&mut self, key: Key, waiter: &Waiter) {
        let waiters = &mut self.queue(key).expect("the key is awaited").waiters;
        waiters.remove(
            waiters.iter().position(|other| Arc::ptr_eq(other, waiter)).expect("the waiter is queued"),
        );
        if waiters.is_empty() {
            let db = self.db;
            self.shard_mut(key.slot()).waiters.queues.remove(db, key.name);
        }
    }

    /// The key's waiter at this place in the order of arrival.
    pub fn waiter(&mut self, key: Key, place: usize) -> Option<Waiter> {
        self.queue(key)?.waiters.get(place).cloned()
    }

    pub fn live_kind(&self, key: Key) -> Option<Kind> {
        self.peek(key).filter(|entry| !entry.is_expired(self.expiry_time())).map(EntryRef::kind)
    }

    /// Lets the key become ready again.
    pub fn mark_served(&mut self, key: Key) {
        self.queue(key).into_iter().for_each(|queue| queue.is_ready = false);
    }
}
