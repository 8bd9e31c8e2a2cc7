//! The keys of slots that another node has taken. They go in slices, as deletions that the log and replicas get.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use slotwise_cluster::{SLOT_COUNT, SlotMap};
use slotwise_store::{Key, Keyspace, shard_of_slot};

use crate::Engine;
use crate::round::lock;

const SLICE_KEYS: usize = 512;

#[derive(Default)]
pub(crate) struct Strays {
    slots: Mutex<Vec<u16>>,
    are_present: AtomicBool,
}

impl Strays {
    #[inline]
    pub fn are_present(&self) -> bool {
        self.are_present.load(SeqCst)
    }
}

fn is_taken(map: &SlotMap, slot: u16) -> bool {
    let is_importing = matches!(map.motions.get(&slot), Some(slotwise_cluster::Motion::Importing(_)));
    map.primary.is_none() && map.owners[usize::from(slot)].is_some() && !map.owns(slot) && !is_importing
}

impl Engine {
    pub(super) fn find_strays(&self, db: &mut Keyspace, old: &SlotMap, new: &SlotMap) {
        db.restrict_to(None);
        for slot in (0..SLOT_COUNT as u16)
            .filter(|&slot| old.owns(slot) && is_taken(new, slot) && db.slot_len(slot) > 0)
        {
            let shard = shard_of_slot(slot, self.shard_count());
            lock(&self.cluster.strays[shard].slots).push(slot);
            self.cluster.strays[shard].are_present.store(true, SeqCst);
            self.ring(shard);
        }
    }

    pub(crate) fn drop_strays(&self, db: &mut Keyspace, shard: usize) {
        let (strays, slots) =
            (&self.cluster.strays[shard], self.cluster.slots().expect("it is in a cluster"));
        let (mut waiting, mut names) = (lock(&strays.slots), Vec::new());
        while let Some(&slot) = waiting.last().filter(|_| names.len() < SLICE_KEYS) {
            let room = SLICE_KEYS - names.len();
            if is_taken(&slots.map, slot) {
                db.scan_slot(slot, room, |entry| names.push(entry.key().to_vec()));
            }
            waiting.pop_if(|_| names.len() < SLICE_KEYS);
        }
        strays.are_present.store(!waiting.is_empty(), SeqCst);
        for name in names {
            db.delete(Key::new(&name));
            db.record(2, |record| [b"DEL", &name[..]].iter().for_each(|word| record.bulk(word)));
        }
    }
}
