//! A few dozen records in one allocation: a tag for each, then a length for each, then their bytes.

use triomphe::Arc;
use wide::u8x16;

use super::Layout;
use crate::defragment::Budget;
use crate::entry::size_class;
use crate::footprint::ARC_BYTES;
use crate::key::same_bytes;
use crate::prefetch::prefetch;

/// A longer record has its own allocation, so that its neighbours never move or copy it.
const MAX_PACKED_BYTES: usize = 128;
/// The length of such a record. It takes no bytes here.
const SPILLED: u8 = u8::MAX;

#[derive(Clone, Default)]
pub(super) struct Bucket {
    /// Longer than what is used, by the allocator's rounding.
    bytes: Box<[u8]>,
    len: u32,
    used: u32,
    #[expect(clippy::box_collection, reason = "a bucket stays at half a cache line")]
    spilled: Option<Box<Vec<Arc<[u8]>>>>,
}

const _: () = assert!(size_of::<Bucket>() == 32);

#[inline]
fn packed_len(len: u8) -> usize {
    if len == SPILLED { 0 } else { len.into() }
}

#[inline]
fn write(mut out: &mut [u8], pieces: &[&[u8]]) {
    for piece in pieces {
        out.split_off_mut(..piece.len()).expect("there is room").copy_from_slice(piece);
    }
}

impl Bucket {
    #[inline]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    #[inline]
    fn lengths(&self) -> &[u8] {
        &self.bytes[self.len()..2 * self.len()]
    }

    #[inline]
    fn start_of(&self, index: usize) -> usize {
        2 * self.len()
            + self.lengths()[..index].iter().map(|&len| packed_len(len) as u32).sum::<u32>() as usize
    }

    fn spilled_before(&self, index: usize) -> usize {
        self.lengths()[..index].iter().filter(|&&len| len == SPILLED).count()
    }

    fn spilled(&self) -> &[Arc<[u8]>] {
        self.spilled.as_ref().map_or(&[], |spilled| spilled)
    }

    #[inline]
    pub fn record(&self, index: usize) -> &[u8] {
        match self.lengths()[index] {
            SPILLED => &self.spilled()[self.spilled_before(index)],
            len => &self.bytes[self.start_of(index)..][..len.into()],
        }
    }

    pub fn records(&self) -> impl Iterator<Item = &[u8]> + Clone {
        let (mut packed, mut spilled) = (&self.bytes[2 * self.len()..], self.spilled().iter());
        self.lengths().iter().map(move |&len| match len {
            SPILLED => &spilled.next().expect("the record was spilled")[..],
            len => packed.split_off(..len.into()).expect("the record is packed"),
        })
    }

    /// Offers the index of each record with this tag, until `visit` finds something.
    #[inline(always)]
    fn tagged<T>(&self, tag: u8, mut visit: impl FnMut(usize) -> Option<T>) -> Option<T> {
        for (start, block) in (0..self.len()).step_by(16).zip(self.bytes.as_chunks().0) {
            let mut hits = u8x16::from_array(*block).simd_eq(u8x16::splat(tag)).to_bitmask();
            while hits != 0 {
                let index =
                    Some(start + hits.trailing_zeros() as usize).filter(|&index| index < self.len())?;
                if let Some(found) = visit(index) {
                    return Some(found);
                }
                hits &= hits - 1;
            }
        }
        None
    }

    #[inline]
    pub fn find<L: Layout>(&self, tag: u8, key: &[u8]) -> Option<(usize, &[u8])> {
        self.tagged(tag, |index| {
            Some((index, self.record(index))).filter(|(_, record)| same_bytes(L::key(record), key))
        })
    }

    #[inline]
    pub fn prefetch_head(&self) {
        prefetch(self.bytes.as_ptr());
        prefetch(self.bytes.as_ptr().wrapping_add(2 * self.len()));
    }

    /// Without a match, the record will probably be added, which moves all the bytes.
    #[inline]
    pub fn prefetch_record(&self, tag: u8) {
        let found = self.tagged(tag, |index| Some((self.start_of(index), packed_len(self.lengths()[index]))));
        let (start, len) = found.unwrap_or((64, (self.used as usize).min(1024)));
        (0..len + 63)
            .step_by(64)
            .for_each(|offset| prefetch(self.bytes.as_ptr().wrapping_add(start + offset.min(len))));
    }

    /// Whole blocks of sixteen, so that tags can be read a block at a time.
    fn capacity_for(used: usize) -> usize {
        size_class(used.next_multiple_of(16))
    }

    /// Keeps the bytes that are in use, up to the new size.
    #[inline]
    fn set_used(&mut self, used: usize) {
        if used > self.bytes.len() || used < self.bytes.len() / 2 {
            let mut bytes = Vec::with_capacity(Bucket::capacity_for(used));
            bytes.extend_from_slice(&self.bytes[..used.min(self.used as usize)]);
            bytes.resize(bytes.capacity(), 0);
            self.bytes = bytes.into();
        }
        self.used = used as u32;
    }

    pub fn push(&mut self, tag: u8, pieces: &[&[u8]]) {
        let size: usize = pieces.iter().map(|piece| piece.len()).sum();
        if size > MAX_PACKED_BYTES {
            self.spilled.get_or_insert_default().push(pieces.concat().into());
        }
        let (length, pieces) =
            if size > MAX_PACKED_BYTES { (SPILLED, &[][..]) } else { (size as u8, pieces) };
        let (len, used) = (self.len(), self.used as usize);
        self.set_used(used + 2 + packed_len(length));
        self.bytes.copy_within(2 * len..used, 2 * len + 2);
        self.bytes.copy_within(len..2 * len, len + 1);
        (self.bytes[len], self.bytes[2 * len + 1]) = (tag, length);
        write(&mut self.bytes[used + 2..], pieces);
        self.len += 1;
    }

    /// Returns the size of the old record.
    #[inline]
    pub fn replace(&mut self, index: usize, pieces: &[&[u8]]) -> usize {
        let (size, length) = (pieces.iter().map(|piece| piece.len()).sum::<usize>(), self.lengths()[index]);
        if length != SPILLED && size == length.into() {
            let start = self.start_of(index);
            write(&mut self.bytes[start..], pieces);
            return size;
        }
        let tag = self.bytes[index];
        let old_size = self.remove(index);
        self.push(tag, pieces);
        old_size
    }

    /// Returns the size of the record.
    pub fn remove(&mut self, index: usize) -> usize {
        let (len, start, length) = (self.len(), self.start_of(index), self.lengths()[index]);
        let mut size = length.into();
        if length == SPILLED {
            let rank = self.spilled_before(index);
            size = self.spilled.as_mut().expect("the record was spilled").remove(rank).len();
            self.spilled.take_if(|spilled| spilled.is_empty());
        }
        let used = self.used as usize;
        self.bytes.copy_within(index + 1..len + index, index);
        self.bytes.copy_within(len + index + 1..start, len + index - 1);
        self.bytes.copy_within(start + packed_len(length)..used, start - 2);
        self.len -= 1;
        self.set_used(used - 2 - packed_len(length));
        size
    }

    pub fn relocate(&mut self, budget: &mut Budget) {
        budget.spend_on(self.bytes.len());
        *self = self.clone();
        for record in self.spilled.iter_mut().flat_map(|spilled| spilled.iter_mut()) {
            budget.relocate_bytes(record);
        }
    }

    /// What it allocates beyond the bytes of its records.
    pub fn overhead(&self) -> usize {
        let for_spilled = self.spilled.as_deref().map_or(0, |spilled| {
            size_of_val(spilled) + spilled.capacity() * size_of::<Arc<[u8]>>() + spilled.len() * ARC_BYTES
        });
        self.bytes.len() - self.used as usize + 2 * self.len() + for_spilled
    }

    /// Makes a bucket of the chosen records of others, sharing the spilled ones.
    fn gather(sources: &[&Bucket], chosen: impl Fn(usize) -> bool) -> Bucket {
        let all = || {
            sources.iter().flat_map(|source| {
                source.bytes[..source.len()].iter().zip(source.lengths()).zip(source.records())
            })
        };
        let picked = || all().enumerate().filter(|(at, _)| chosen(*at)).map(|(_, item)| item);
        let (len, size) =
            picked().fold((0, 0), |(len, size), ((_, &length), _)| (len + 1, size + packed_len(length)));
        let mut bucket = Bucket { len: len as u32, ..Bucket::default() };
        bucket.set_used(2 * len + size);
        let mut end = 2 * len;
        for (index, ((&tag, &length), record)) in picked().enumerate() {
            (bucket.bytes[index], bucket.bytes[len + index]) = (tag, length);
            bucket.bytes[end..][..packed_len(length)].copy_from_slice(&record[..packed_len(length)]);
            end += packed_len(length);
        }
        if sources.iter().any(|source| source.spilled.is_some()) {
            let places = all().enumerate().filter(|(_, ((_, length), _))| **length == SPILLED);
            let spilled = sources.iter().flat_map(|source| source.spilled()).zip(places);
            let kept: Vec<_> =
                spilled.filter(|(_, (at, _))| chosen(*at)).map(|(record, _)| record.clone()).collect();
            bucket.spilled = (!kept.is_empty()).then(|| kept.into());
        }
        bucket
    }

    /// The records that stay, and those that move.
    pub fn partition(&self, moves: impl Fn(&[u8]) -> bool) -> (Bucket, Bucket) {
        let moving: Vec<bool> = self.records().map(moves).collect();
        (Bucket::gather(&[self], |at| !moving[at]), Bucket::gather(&[self], |at| moving[at]))
    }

    pub fn joined(&self, other: &Bucket) -> Bucket {
        Bucket::gather(&[self, other], |_| true)
    }
}
