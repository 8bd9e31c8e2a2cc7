//! The table of one slot: a single segment, or a directory of them once a hash tag makes it large.

use std::mem::take;

use super::segment::{MAX_LEN, Segment};
use crate::{Entry, Key, UnixMs};

/// Leaves a scan cursor room for a tag. Past three billion keys in one slot, segments grow instead.
const MAX_DEPTH: u8 = 23;

pub(super) enum SlotTable {
    One(Segment),
    Many(Box<Directory>),
}

const _: () = assert!(size_of::<SlotTable>() == 32);

impl Default for SlotTable {
    fn default() -> Self {
        SlotTable::One(Segment::default())
    }
}

/// Extendible hashing: the leading `depth` bits of a hash choose its segment.
pub(super) struct Directory {
    depth: u8,
    index: Vec<u32>,
    segments: Vec<Segment>,
    len: usize,
}

impl SlotTable {
    pub fn len(&self) -> usize {
        match self {
            SlotTable::One(segment) => segment.len(),
            SlotTable::Many(directory) => directory.len,
        }
    }

    #[inline]
    pub fn segment(&self, hash: u64) -> &Segment {
        match self {
            SlotTable::One(segment) => segment,
            SlotTable::Many(directory) => &directory.segments[directory.locate(hash)],
        }
    }

    pub fn segments(&self) -> &[Segment] {
        match self {
            SlotTable::One(segment) => std::slice::from_ref(segment),
            SlotTable::Many(directory) => &directory.segments,
        }
    }

    pub fn segments_mut(&mut self) -> &mut [Segment] {
        match self {
            SlotTable::One(segment) => std::slice::from_mut(segment),
            SlotTable::Many(directory) => &mut directory.segments,
        }
    }

    #[inline]
    pub fn segment_mut(&mut self, hash: u64) -> &mut Segment {
        match self {
            SlotTable::One(segment) => segment,
            SlotTable::Many(directory) => {
                let at = directory.locate(hash);
                &mut directory.segments[at]
            }
        }
    }

    /// See [`Segment::alter`].
    #[inline]
    pub fn alter(&mut self, key: Key, change: impl FnOnce(&mut Option<Entry>) -> UnixMs) {
        let segment = self.segment_mut(key.hash());
        let before = segment.len();
        segment.alter(key, change);
        let after = segment.len();
        if after != before && (after >= MAX_LEN || matches!(self, SlotTable::Many(_))) {
            self.rebalance(key.hash(), before, after);
        }
    }

    #[inline(never)]
    fn rebalance(&mut self, hash: u64, before: usize, after: usize) {
        if let SlotTable::One(segment) = self {
            let directory =
                Directory { depth: 0, index: vec![0], segments: vec![take(segment)], len: before };
            *self = SlotTable::Many(Box::new(directory));
        }
        let SlotTable::Many(directory) = self else { unreachable!() };
        directory.len = directory.len + after - before;
        if after >= MAX_LEN {
            directory.split(directory.locate(hash));
        } else if after < before {
            while directory.merge(directory.locate(hash)) {}
        }
        if let [only] = &mut directory.segments[..] {
            *self = SlotTable::One(take(only));
        }
    }
}

impl Directory {
    #[inline]
    fn locate(&self, hash: u64) -> usize {
        self.index[(hash >> 32 << self.depth >> 32) as usize] as usize
    }

    /// Points the index at the segment that now lies at `at`.
    fn link(&mut self, at: usize) {
        let Segment { depth, prefix, .. } = self.segments[at];
        let spare_bits = self.depth - depth;
        self.index[(prefix as usize) << spare_bits..][..1 << spare_bits].fill(at as u32);
    }

    fn split(&mut self, at: usize) {
        let Segment { depth, prefix, .. } = self.segments[at];
        if depth == MAX_DEPTH {
            return;
        }
        if depth == self.depth {
            self.index = self.index.iter().flat_map(|&segment| [segment; 2]).collect();
            self.depth += 1;
        }
        let entries = take(&mut self.segments[at]).into_entries();
        let (low, high) = entries.into_iter().partition(|(hash, _)| hash << depth >> 63 == 0);
        self.segments[at] = Segment::build(depth + 1, prefix << 1, low);
        self.segments.push(Segment::build(depth + 1, prefix << 1 | 1, high));
        self.link(self.segments.len() - 1);
    }

    /// Joins a segment to its other half if both are nearly empty, and says whether it did.
    fn merge(&mut self, at: usize) -> bool {
        let Segment { depth, prefix, .. } = self.segments[at];
        if depth == 0 || self.segments[at].len() > MAX_LEN / 4 {
            return false;
        }
        let sibling = self.index[(prefix as usize ^ 1) << (self.depth - depth)] as usize;
        if self.segments[sibling].depth != depth
            || self.segments[at].len() + self.segments[sibling].len() > MAX_LEN / 4
        {
            return false;
        }
        let (kept, freed) = (at.min(sibling), at.max(sibling));
        let mut entries = self.segments.swap_remove(freed).into_entries();
        entries.append(&mut take(&mut self.segments[kept]).into_entries());
        self.segments[kept] = Segment::build(depth - 1, prefix >> 1, entries);
        self.link(kept);
        if freed < self.segments.len() {
            self.link(freed);
        }
        if self.segments.len() < self.segments.capacity() / 4 {
            self.segments.shrink_to_fit();
        }
        true
    }
}
