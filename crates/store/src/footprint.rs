//! How much a value holds: the memory that it takes, and whether it is too much to handle on a core.

use crate::EntryRef;
use crate::value::Object;

/// Freeing or encoding more than either of these could hold up a shard.
pub(crate) const QUICK_ELEMENTS: usize = 2048;
pub(crate) const QUICK_BYTES: usize = 256 << 10;

/// The count before the contents of a shared allocation.
pub(crate) const ARC_BYTES: usize = size_of::<usize>();

#[inline]
pub(crate) fn is_bulky(elements: usize, bytes: usize) -> bool {
    elements > QUICK_ELEMENTS || bytes > QUICK_BYTES
}

/// How many of a value's chunks an estimate may look at.
#[derive(Clone, Copy)]
pub struct Samples(usize);

impl Samples {
    /// Enough for every chunk of a value with [`QUICK_ELEMENTS`].
    pub const MOST: Samples = Samples(2 * QUICK_ELEMENTS);

    pub fn at_most(count: usize) -> Samples {
        Samples(count.clamp(1, Samples::MOST.0))
    }

    /// Estimates a sum over `count` parts from evenly spaced ones. Each gets a share of the samples for its own parts.
    pub(crate) fn sum(self, count: usize, mut measure: impl FnMut(usize, Samples) -> usize) -> usize {
        let taken = count.min(self.0);
        let middles = (0..taken).map(|nth| (2 * nth + 1) * count / (2 * taken));
        scale(middles.map(|index| measure(index, Samples(self.0 / taken))).sum(), taken, count)
    }

    /// The same from the first parts, for those that have no index.
    pub(crate) fn sum_of_first<T>(
        self,
        mut parts: impl ExactSizeIterator<Item = T>,
        measure: impl Fn(T, Samples) -> usize,
    ) -> usize {
        self.sum(parts.len(), |_, share| measure(parts.next().expect("there are that many"), share))
    }
}

pub(crate) fn scale(sum: usize, taken: usize, count: usize) -> usize {
    (sum as u128 * count as u128).checked_div(taken as u128).unwrap_or(0) as usize
}

impl Object {
    /// Whether freeing or encoding it could hold up a shard. Asking is quick at any size.
    pub(crate) fn is_slow_to_free(&self) -> bool {
        match self {
            Object::String(blob) => is_bulky(1, blob.len()),
            Object::List(list) => list.is_slow_to_free(),
            Object::Set(set) => set.is_slow_to_free(),
            Object::SortedSet(set) => set.is_slow_to_free(),
            Object::Hash(hash) => hash.is_slow_to_free(),
            Object::Stream(stream) => stream.is_slow_to_free(),
            Object::Array(array) => array.is_slow_to_free(),
        }
    }

    pub(crate) fn footprint(&self, samples: Samples) -> usize {
        match self {
            Object::String(blob) => 2 * ARC_BYTES + size_of::<Vec<u8>>() + blob.capacity(),
            Object::List(list) => list.footprint(samples),
            Object::Set(set) => set.footprint(samples),
            Object::SortedSet(set) => set.footprint(samples),
            Object::Hash(hash) => hash.footprint(samples),
            Object::Stream(stream) => stream.footprint(samples),
            Object::Array(array) => array.footprint(samples),
        }
    }
}

/// An entry's share of its slot's table: a cache line for seven, about two thirds full.
const TABLE_SHARE_BYTES: usize = 14;

impl EntryRef<'_> {
    /// Whether reading all of the value could hold up a core.
    #[inline]
    pub fn is_large(self) -> bool {
        match self.object() {
            Some(object) => matches!(object, Object::String(_)) || object.is_slow_to_free(),
            None => is_bulky(1, self.inline().len()),
        }
    }

    /// About how many bytes are allocated for the key and its value, including chunks that copies share.
    pub fn footprint(self, samples: Samples) -> usize {
        let outside = self.object().map_or(0, |object| size_of::<Object>() + object.footprint(samples));
        TABLE_SHARE_BYTES + self.allocated_bytes() + outside
    }
}

#[cfg(test)]
mod tests;
