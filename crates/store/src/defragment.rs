//! Moves a shard's data to new allocations, so that the allocator's sparse pages become empty.
//!
//! The allocator fills one page at a time, and cannot safely be asked about a page that another thread owns. So a
//! pass moves everything: what it allocates lies close together, and what it frees was all that the other pages held.

use slotwise_resp::Blob;
use triomphe::Arc;

use crate::value::Object;
use crate::{Cursor, Entry, Key, Keyspace, Shard};

/// Moving this much takes about 200 µs.
const SLICE_BYTES: usize = 384 * 1024;
/// What an allocation counts for beyond its bytes.
const ALLOCATION_BYTES: usize = 128;
/// A larger allocation shares its pages with few others, and is left where it is.
const MAX_MOVED_BYTES: usize = 512 * 1024;

/// What is left of a slice.
pub(crate) struct Budget(usize);

impl Budget {
    pub fn spend_on(&mut self, allocation_bytes: usize) {
        self.0 = self.0.saturating_sub(ALLOCATION_BYTES + allocation_bytes);
    }

    pub fn is_spent(&self) -> bool {
        self.0 == 0
    }

    /// Pays for moving an allocation, if it should move. Moving one that is shared would double it.
    pub fn admits(&mut self, allocation_bytes: usize, is_unique: bool) -> bool {
        let moves = is_unique && allocation_bytes <= MAX_MOVED_BYTES;
        self.spend_on(if moves { allocation_bytes } else { 0 });
        moves
    }

    pub fn relocate_bytes(&mut self, bytes: &mut Arc<[u8]>) {
        if self.admits(bytes.len(), bytes.is_unique()) {
            *bytes = Arc::from(&bytes[..]);
        }
    }

    /// Relocates the parts from `first` on. Returns the next, if the budget runs out before them.
    pub fn relocate_each<T>(
        &mut self,
        parts: impl Iterator<Item = T>,
        first: usize,
        relocate: impl Fn(T, &mut Budget),
    ) -> Option<usize> {
        for (at, part) in parts.enumerate().skip(first) {
            if self.is_spent() {
                return Some(at);
            }
            relocate(part, self);
        }
        None
    }
}

/// How far a pass has come. Keys that change under it are at worst moved twice, or not at all.
#[derive(Default)]
pub(crate) struct Pass {
    db: usize,
    cursor: Cursor,
    /// Keys behind the cursor whose values are still to move, each with the part to go on from.
    large: Vec<(Box<[u8]>, usize)>,
}

impl Object {
    /// Returns the part to go on from, if the budget ran out first. Each kind numbers its parts in its own way.
    fn relocate(&mut self, first: usize, budget: &mut Budget) -> Option<usize> {
        match self {
            Object::Hash(hash) => hash.relocate(first, budget),
            Object::Set(set) => set.relocate(first, budget),
            Object::SortedSet(set) => set.relocate(first, budget),
            Object::List(list) => list.relocate(first, budget),
            Object::Stream(stream) => stream.relocate(first, budget),
            Object::String(blob) => {
                if budget.admits(blob.len(), Blob::strong_count(blob) == 1) {
                    *blob = Blob::new(blob.to_vec());
                }
                None
            }
            Object::Array(_) => None,
        }
    }
}

impl Shard {
    fn defragment_slice(&mut self) -> bool {
        let (pass, budget) = (&mut self.defragmenting, &mut Budget(SLICE_BYTES));
        while let Some(db) = self.dbs.get_mut(pass.db) {
            if budget.is_spent() {
                return true;
            } else if let Some((name, part)) = pass.large.pop() {
                budget.spend_on(name.len());
                let key = Key::new(&name);
                let relocate =
                    |place: &mut Option<Entry>| place.as_mut()?.object_mut()?.relocate(part, budget);
                if db.get(key).is_some()
                    && let Some(part) = db.alter(key, relocate)
                {
                    pass.large.push((name, part));
                }
            } else if pass.cursor == Cursor::END {
                (pass.db, pass.cursor) = (pass.db + 1, Cursor::default());
            } else {
                budget.spend_on(0);
                pass.cursor = db.relocate(pass.cursor, |entry| {
                    budget.spend_on(entry.allocated_bytes());
                    pass.large.extend(entry.object().map(|_| (entry.key().into(), 0)));
                });
            }
        }
        *pass = Pass::default();
        false
    }
}

impl Keyspace<'_> {
    /// Moves one slice of a shard's data. Returns whether more of the pass is left.
    pub fn defragment_slice(&mut self, shard: usize) -> bool {
        self.shards[shard].as_mut().expect("the shard is held").defragment_slice()
    }
}
