//! How many of a database's keys have values of each kind and size, and from that about how much a shard holds.

use std::collections::BTreeSet;

use slotwise_config::Victims;

use crate::array::Array;
use crate::footprint::scale;
use crate::hash::Hash;
use crate::list::List;
use crate::set::Set;
use crate::sorted_set::SortedSet;
use crate::stream::Stream;
use crate::string::Str;
use crate::table::Db;
use crate::{Entry, EntryRef, Key, Kind, Samples, Shard, Type};

/// One for the empty value, and one for each power of two that a length can reach.
pub(crate) const SIZE_CLASSES: usize = 64;
const KINDS: usize = Kind::Array as usize + 1;

/// The bytes of a string, and the elements of anything else, that make a value an outlier.
const OUTLIER_BYTES: usize = 256 << 10;
const OUTLIER_ELEMENTS: usize = 1024;

/// An estimate measures this many of a shard's keys, and this many of each database's outliers.
const SAMPLED_KEYS: usize = 256;
const SAMPLED_OUTLIERS: usize = 32;
const SAMPLED_CHUNKS: usize = 8;

/// A kind of value and a class of size.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Bin(usize);

impl Bin {
    const VACANT: Bin = Bin(KINDS * SIZE_CLASSES);

    #[inline(always)]
    const fn new(kind: Kind, size: usize) -> Bin {
        Bin(kind as usize * SIZE_CLASSES + (usize::BITS - size.leading_zeros()) as usize)
    }

    #[inline(always)]
    pub fn of(place: &Option<Entry>) -> Bin {
        match place.as_ref().map(Entry::view) {
            None => Bin::VACANT,
            Some(entry) if entry.kind() == Kind::String && entry.object().is_none() => {
                Bin::new(Kind::String, entry.inline().len())
            }
            Some(entry) => Bin::of_any(entry),
        }
    }

    #[inline(never)]
    fn of_any(entry: EntryRef) -> Bin {
        let size = match entry.kind() {
            Kind::String => Str::view(entry).bytes().len(),
            Kind::List => List::view(entry).len(),
            Kind::Set => Set::view(entry).len(),
            Kind::SortedSet => SortedSet::view(entry).len(),
            Kind::Hash => Hash::view(entry).len(),
            Kind::Stream => Stream::view(entry).log.len(),
            Kind::Array => Array::view(entry).count(),
        };
        Bin::new(entry.kind(), size)
    }

    #[inline]
    fn is_outlier(self) -> bool {
        let least = if self.0 < SIZE_CLASSES { OUTLIER_BYTES } else { OUTLIER_ELEMENTS };
        self.0 % SIZE_CLASSES > least.ilog2() as usize
    }
}

#[derive(Default)]
pub(crate) struct Sizes {
    /// The keys in each bin. Empty until the first write.
    counts: Vec<usize>,
    /// The names of values so large that a sample must not miss them. Their hashes put them in a random order.
    outliers: BTreeSet<(u64, Box<[u8]>)>,
}

impl Sizes {
    #[inline(never)]
    pub fn shift(&mut self, key: Key, from: Bin, to: Bin) {
        if self.counts.is_empty() {
            self.counts = vec![0; Bin::VACANT.0];
        }
        self.counts.get_mut(from.0).into_iter().for_each(|count| *count -= 1);
        self.counts.get_mut(to.0).into_iter().for_each(|count| *count += 1);
        match (from.is_outlier(), to.is_outlier()) {
            (false, true) => _ = self.outliers.insert((key.hash(), key.name.into())),
            (true, false) => _ = self.outliers.remove(&(key.hash(), key.name.into())),
            _ => {}
        }
    }

    pub fn count(&self, kind: Kind, class: usize) -> usize {
        self.counts.get(Bin::new(kind, 0).0 + class).copied().unwrap_or(0)
    }
}

impl Db {
    fn outlier_bytes(&self) -> usize {
        Samples::at_most(SAMPLED_OUTLIERS).sum_of_first(self.sizes.outliers.iter(), |(_, name), _| {
            self.get(Key::new(name)).expect("an outlier exists").footprint(Samples::at_most(SAMPLED_CHUNKS))
        })
    }
}

impl Shard {
    /// About the sum of its keys' footprints. The time that it takes does not grow with the data.
    pub fn estimated_bytes(&self) -> usize {
        let keys: usize = self.dbs.iter().map(|db| db.stats.keys).sum();
        let stride = keys.div_ceil(SAMPLED_KEYS);
        // A fixed seed keeps the figure steady while the data is.
        let (mut skip, mut rng, mut sample) = (stride / 2, fastrand::Rng::with_seed(0), Vec::new());
        for db in &self.dbs {
            db.sample(Victims::All, (&mut skip, stride), 1, &mut rng, &mut sample);
        }
        let ordinary = sample.iter().filter(|&&entry| !Bin::of_any(entry).is_outlier());
        let sampled: usize = ordinary.map(|entry| entry.footprint(Samples::at_most(1))).sum();
        scale(sampled, sample.len(), keys) + self.dbs.iter().map(Db::outlier_bytes).sum::<usize>()
    }
}
