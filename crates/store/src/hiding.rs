//! Reads that must not remove what has expired: on a replica, whose primary decides that, and during a pause.
//!
//! Such an entry is taken out while the command runs, so that no command has to know, and is then put back.

use crate::{Key, Keyspace, Shard};

impl Shard {
    #[cold]
    pub(crate) fn hide(&mut self, db: usize, key: Key) {
        let entry = self.dbs[db].alter(key, Option::take);
        self.hidden.extend(entry.map(|entry| (db, entry)));
    }

    /// Leaves a copy, from which expired fields may be removed.
    #[cold]
    pub(crate) fn hide_behind_copy(&mut self, db: usize, key: Key) {
        let entry = self.dbs[db].alter(key, |place| {
            let copy = place.as_ref()?.view().copy_as(key.name);
            place.replace(copy)
        });
        self.hidden.extend(entry.map(|entry| (db, entry)));
    }

    fn reveal(&mut self) {
        while let Some((db, entry)) = self.hidden.pop() {
            let name = entry.view().key().to_vec();
            let copy = self.dbs[db].alter(Key::new(&name), |place| place.replace(entry));
            self.retire(copy.and_then(crate::Entry::into_object));
        }
    }
}

impl Keyspace<'_> {
    /// Puts back what the commands since the last call have hidden. None of them may have written.
    #[inline]
    pub fn reveal_hidden(&mut self) {
        if self.effects.hides_expired {
            self.held().for_each(Shard::reveal);
        }
    }
}
