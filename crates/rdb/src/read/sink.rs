//! Where decoded keys go.

use std::sync::Mutex;

use slotwise_store::{Arrivals, Entry, Key, Shard, shard_of_slot};

/// A shard is locked once for this many keys.
const BATCH_KEYS: usize = 256;

/// The name of a key that its database already had.
pub struct DuplicateKey(pub(super) Vec<u8>);

/// Each loading thread has its own, and gives it some of the file's keys.
pub trait Sink: Send {
    fn take(&mut self, db: usize, key: Key, entry: Entry) -> Result<(), DuplicateKey>;

    fn finish(&mut self) -> Result<(), DuplicateKey> {
        Ok(())
    }
}

/// Hands keys to their shards a batch at a time.
pub(super) struct Filling<'a> {
    shards: &'a [Mutex<&'a mut Shard>],
    /// One for each shard, all of database `db`.
    waiting: Vec<Arrivals>,
    db: usize,
}

impl<'a> Filling<'a> {
    pub fn new(shards: &'a [Mutex<&'a mut Shard>]) -> Self {
        Filling { shards, waiting: shards.iter().map(|_| Arrivals::default()).collect(), db: 0 }
    }

    fn deliver(&mut self, shard: usize) -> Result<(), DuplicateKey> {
        let mut locked = self.shards[shard].lock().expect("no loader panics");
        locked.admit(self.db, &mut self.waiting[shard]).map_err(DuplicateKey)
    }
}

impl Sink for Filling<'_> {
    #[inline]
    fn take(&mut self, db: usize, key: Key, entry: Entry) -> Result<(), DuplicateKey> {
        if db != self.db {
            self.finish()?;
            self.db = db;
        }
        let shard = shard_of_slot(key.address.slot(), self.shards.len());
        if self.waiting[shard].push(key, entry) >= BATCH_KEYS { self.deliver(shard) } else { Ok(()) }
    }

    fn finish(&mut self) -> Result<(), DuplicateKey> {
        (0..self.shards.len()).try_for_each(|shard| self.deliver(shard))
    }
}
