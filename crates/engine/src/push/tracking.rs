//! Which clients may have cached which keys.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, RwLock, RwLockReadGuard};

use crossbeam_utils::CachePadded;
use indexmap::IndexMap;
use slotwise_commands::Args;
use slotwise_commands::table::Flags;
use slotwise_store::{Keyspace, shard_of_slot, slot_of};

use super::{Listener, Parcel, Recipient};
use crate::Engine;
use crate::registry::Registered;
use crate::round::lock;

const READ_ONLY: Flags = Flags::parse("readonly");

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Reads,
    OptIn,
    OptOut,
    Broadcast,
}

pub(crate) struct Tracker {
    pub listener: Listener,
    pub mode: Mode,
    /// It is not told of its own writes.
    pub no_loop: bool,
    pub redirect: Option<u64>,
    pub redirect_broke: AtomicBool,
    pub prefixes: Vec<Box<[u8]>>,
}

/// It changes only in steps that hold every shard.
#[derive(Default)]
pub(crate) struct Trackers {
    pub by_client: BTreeMap<u64, Arc<Tracker>>,
    pub by_prefix: BTreeMap<Box<[u8]>, BTreeMap<u64, Arc<Tracker>>>,
}

/// For each key name, the sorted ids of the clients that have read it since it last changed, in any database.
type Table = IndexMap<Box<[u8]>, Vec<u64>, ahash::RandomState>;

pub(crate) struct Tracking {
    trackers: RwLock<Trackers>,
    is_used: AtomicBool,
    /// Only whoever holds a shard takes its lock.
    tables: Box<[CachePadded<Mutex<Table>>]>,
    key_count: AtomicUsize,
}

impl Tracking {
    pub fn new(shards: usize) -> Tracking {
        let tables = (0..shards).map(|_| CachePadded::default()).collect();
        Tracking {
            trackers: RwLock::default(),
            is_used: AtomicBool::new(false),
            tables,
            key_count: AtomicUsize::new(0),
        }
    }

    pub fn is_used(&self) -> bool {
        self.is_used.load(Relaxed)
    }

    pub fn trackers(&self) -> RwLockReadGuard<'_, Trackers> {
        self.trackers.read().expect("a panic ends the process")
    }

    /// The keys in the tables, and their readers.
    pub fn sizes(&self) -> (usize, usize) {
        (
            self.key_count.load(Relaxed),
            self.tables.iter().map(|table| lock(table).values().map(Vec::len).sum::<usize>()).sum(),
        )
    }

    /// Every shard is held.
    pub fn set(&self, engine: &Engine, client: u64, tracker: Option<Arc<Tracker>>) {
        let all = &mut *self.trackers.write().expect("a panic ends the process");
        for prefix in all.by_client.remove(&client).iter().flat_map(|old| &old.prefixes) {
            if all
                .by_prefix
                .get_mut(prefix)
                .is_some_and(|clients| clients.remove(&client).is_some() && clients.is_empty())
            {
                all.by_prefix.remove(prefix);
            }
        }
        if let Some(tracker) = tracker {
            for prefix in &tracker.prefixes {
                all.by_prefix.entry(prefix.clone()).or_default().insert(client, tracker.clone());
            }
            all.by_client.insert(client, tracker);
        }
        self.is_used.store(!all.by_client.is_empty(), Relaxed);
        if all.by_client.is_empty() {
            (0..self.tables.len()).for_each(|shard| self.clear(engine, shard));
        }
    }

    fn clear(&self, engine: &Engine, shard: usize) {
        let table = std::mem::take(&mut *lock(&self.tables[shard]));
        self.key_count.fetch_sub(table.len(), Relaxed);
        if table.capacity() != 0 {
            engine.host.discard(Box::new(table));
        }
    }

    /// Notes that the running client has read a command's keys. `args` are those after its name.
    pub fn remember(&self, engine: &Engine, db: &mut Keyspace, command: &Registered, args: &Args) {
        let client = db.effects.tracker;
        if client == 0 || !db.effects.remembers || !command.spec.flags.has(READ_ONLY) {
            return;
        }
        let request = args.with_name(command.name_len);
        command.spec.find_keys(&request, |at, _| {
            let name = request.peek(at).expect("the key is an argument");
            let shard = shard_of_slot(slot_of(name), self.tables.len());
            let mut table = lock(&self.tables[shard]);
            if !table.contains_key(name) {
                table.insert(name.into(), Vec::new());
                self.key_count.fetch_add(1, Relaxed);
            }
            self.add_reader(&mut table[name], client);
            drop(table);
            self.trim(engine, db, shard);
        });
    }

    fn add_reader(&self, readers: &mut Vec<u64>, client: u64) {
        if readers.binary_search(&client).is_ok() {
            return;
        }
        // A key that never changes would otherwise keep every client that has ever read it.
        if readers.len() == readers.capacity() && !readers.is_empty() {
            let all = self.trackers();
            readers.retain(|reader| all.by_client.contains_key(reader));
        }
        readers.insert(readers.partition_point(|&reader| reader < client), client);
    }

    /// Keeps to `tracking-table-max-keys` by invalidating keys of a shard that is held.
    pub fn trim(&self, engine: &Engine, db: &mut Keyspace, shard: usize) {
        let limit = db.settings().tracking_table_max_keys;
        while limit != 0 && self.key_count.load(Relaxed) > limit {
            let mut table = lock(&self.tables[shard]);
            let Some((name, readers)) =
                db.rng().choice(0..table.len()).and_then(|at| table.swap_remove_index(at))
            else {
                return;
            };
            self.tell_readers(engine, db, &name, &readers, 0);
        }
    }

    pub(super) fn invalidate(&self, engine: &Engine, db: &mut Keyspace, slot: u16, name: &[u8]) {
        let writer = db.effects.tracker;
        let readers = lock(&self.tables[shard_of_slot(slot, self.tables.len())]).swap_remove(name);
        readers.inspect(|readers| self.tell_readers(engine, db, name, readers, writer));
        for (prefix, trackers) in
            self.trackers().by_prefix.iter().filter(|(prefix, _)| name.starts_with(prefix))
        {
            for tracker in trackers.values().filter(|tracker| tracker.hears(writer)) {
                tracker.send(engine, db, |to| Parcel::Broadcast(to, prefix.len(), name.into()));
            }
        }
    }

    /// The key has just left its table.
    fn tell_readers(&self, engine: &Engine, db: &mut Keyspace, name: &[u8], readers: &[u64], writer: u64) {
        self.key_count.fetch_sub(1, Relaxed);
        let all = self.trackers();
        for tracker in readers.iter().filter_map(|client| all.by_client.get(client)) {
            if tracker.mode != Mode::Broadcast && tracker.hears(writer) {
                tracker.send(engine, db, |to| Parcel::Invalidation(to, Some(vec![name.into()])));
            }
        }
    }

    pub(super) fn invalidate_all(&self, engine: &Engine, db: &mut Keyspace) {
        (0..self.tables.len())
            .filter(|&shard| db.holds_shard(shard))
            .for_each(|shard| self.clear(engine, shard));
        self.trackers()
            .by_client
            .values()
            .for_each(|tracker| tracker.send(engine, db, |to| Parcel::Invalidation(to, None)));
    }
}

impl Tracker {
    fn hears(&self, writer: u64) -> bool {
        !self.no_loop || writer != self.listener.client
    }

    fn send(&self, engine: &Engine, db: &mut Keyspace, parcel: impl FnOnce(Recipient) -> Parcel) {
        let find = |client| engine.directory.find(client).filter(|card| !card.state().is_closing);
        let parcel = match self.redirect.map(|client| (client, find(client))) {
            None => parcel(Recipient { listener: self.listener, is_redirected: false }),
            Some((_, Some(card))) => parcel(Recipient { listener: card.listener, is_redirected: true }),
            Some((client, None)) => {
                self.redirect_broke.store(true, Relaxed);
                Parcel::BrokenRedirect(self.listener, client)
            }
        };
        parcel.send(db);
    }
}
