//! An open-addressed table for the hashes that share a prefix.

use std::mem::replace;

use super::POSITION_BITS;
use super::bucket::{Bucket, LANES, Tag};
use crate::key::{hash_of, same_bytes};
use crate::prefetch::prefetch;
use crate::{Entry, EntryRef, Key, NEVER, UnixMs};

const MAX_BUCKETS: usize = 64;
pub(super) const MAX_LEN: usize = capacity(MAX_BUCKETS);
const TAG_BITS: u32 = u16::BITS;
const _: () = assert!(capacity(1) <= LANES);

/// About six sevenths full.
const fn capacity(buckets: usize) -> usize {
    if buckets == 0 { 0 } else { buckets * (LANES - 1) + 1 }
}

/// The allocator has four sizes between powers of two, and each of these fills one. Above 1 KiB it only
/// aligns the powers of two by itself, so the others leave it a bucket's room to do so.
fn buckets_for(len: usize) -> usize {
    let size_class = |buckets: usize| buckets.next_multiple_of((buckets.next_power_of_two() / 8).max(1));
    let needed = if len == 0 { 0 } else { (len - 1).div_ceil(LANES - 1).max(1) };
    if needed <= 16 || needed.is_power_of_two() {
        return size_class(needed);
    }
    let class = size_class(needed + 1);
    class - usize::from(!class.is_power_of_two())
}

/// The sixteen bits after the prefix are an entry's tag. The tag alone gives its home bucket at any size,
/// so resizing never has to read the entries.
pub(super) struct Segment {
    buckets: Box<[Bucket]>,
    /// No entry expires before this.
    pub earliest: UnixMs,
    len: u16,
    /// The number of leading bits that all hashes here share, and their value.
    pub depth: u8,
    pub prefix: u32,
}

impl Default for Segment {
    fn default() -> Self {
        Segment { buckets: Box::default(), earliest: NEVER, len: 0, depth: 0, prefix: 0 }
    }
}

impl Segment {
    /// Takes entries with their hashes.
    pub fn build(depth: u8, prefix: u32, entries: Vec<(u64, Entry)>) -> Segment {
        let mut segment = Segment { depth, prefix, ..Segment::default() };
        segment.resize(buckets_for(entries.len() + entries.len() / 8));
        for (hash, entry) in entries {
            let due = entry.view().due();
            segment.insert(segment.tag_of(hash), entry, due);
        }
        segment
    }

    /// Gives up the entries, with their hashes.
    pub fn into_entries(mut self) -> Vec<(u64, Entry)> {
        let mut entries = Vec::with_capacity(self.len());
        _ = self.fetched_entries();
        for bucket in &mut self.buckets {
            entries
                .extend(bucket.occupied().map(|lane| (hash_of(bucket.entry(lane).key()), bucket.take(lane))));
        }
        entries
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len.into()
    }

    #[inline]
    fn tag_of(&self, hash: u64) -> Tag {
        Tag::new((hash << self.depth >> (u64::BITS - TAG_BITS)) as u16).unwrap_or(Tag::MIN)
    }

    #[inline]
    fn home(&self, tag: Tag) -> usize {
        (usize::from(tag.get()) * self.buckets.len()) >> TAG_BITS
    }

    #[inline]
    fn after(&self, bucket: usize) -> usize {
        if bucket + 1 == self.buckets.len() { 0 } else { bucket + 1 }
    }

    /// Visits the buckets that may hold entries whose home is `at`, until `visit` finds something.
    #[inline(always)]
    fn probe<'a, T>(
        &'a self,
        mut at: usize,
        mut visit: impl FnMut(usize, &'a Bucket) -> Option<T>,
    ) -> Option<T> {
        let home = at;
        loop {
            let bucket = self.buckets.get(at)?;
            let found = visit(at, bucket);
            if found.is_some() || bucket.overflow == 0 {
                return found;
            }
            at = Some(self.after(at)).filter(|&next| next != home)?;
        }
    }

    #[inline(always)]
    fn find(&self, tag: Tag, name: &[u8]) -> Option<(usize, usize, EntryRef<'_>)> {
        self.probe(
            self.home(tag),
            #[inline(always)]
            |at, bucket| {
                for lane in bucket.matching(tag) {
                    let entry = bucket.entry(lane);
                    if same_bytes(entry.key(), name) {
                        return Some((at, lane, entry));
                    }
                }
                None
            },
        )
    }

    #[inline(always)]
    pub fn get(&self, key: Key) -> Option<EntryRef<'_>> {
        self.find(self.tag_of(key.hash()), key.name).map(|(.., entry)| entry)
    }

    #[inline]
    pub fn prefetch_bucket(&self, hash: u64) {
        let home = self.buckets.as_ptr().wrapping_add(self.home(self.tag_of(hash)));
        prefetch(home);
        prefetch(home.wrapping_add(1));
    }

    #[inline(always)]
    pub fn prefetch_entry(&self, hash: u64) {
        let tag = self.tag_of(hash);
        self.probe(self.home(tag), |_, bucket| {
            bucket.matching(tag).next().map(|lane| bucket.prefetch_entry(lane))
        });
    }

    #[inline]
    pub fn likely_entry(&self, hash: u64) -> Option<EntryRef<'_>> {
        let tag = self.tag_of(hash);
        self.probe(self.home(tag), |_, bucket| bucket.matching(tag).next().map(|lane| bucket.entry(lane)))
    }

    /// Lets `change` create, replace or remove the key's entry. It returns the due time of what it leaves.
    #[inline]
    pub fn alter(&mut self, key: Key, change: impl FnOnce(&mut Option<Entry>) -> UnixMs) {
        let tag = self.tag_of(key.hash());
        let found = self.find(tag, key.name).map(|(at, lane, _)| (at, lane));
        let mut place = found.map(|(at, lane)| self.buckets[at].take(lane));
        let due = change(&mut place);
        match (found, place) {
            (Some((at, lane)), Some(entry)) => {
                self.buckets[at].put(lane, tag, entry, due);
                self.earliest = self.earliest.min(due);
            }
            (Some((at, _)), None) => self.forget(tag, at),
            (None, Some(entry)) => self.insert(tag, entry, due),
            (None, None) => {}
        }
    }

    fn insert(&mut self, tag: Tag, entry: Entry, due: UnixMs) {
        if self.len() == capacity(self.buckets.len()) {
            self.resize(buckets_for(self.len() + 1));
        }
        self.place(tag, entry, due);
        self.len += 1;
        self.earliest = self.earliest.min(due);
    }

    #[inline]
    fn place(&mut self, tag: Tag, entry: Entry, due: UnixMs) {
        let mut at = self.home(tag);
        loop {
            let bucket = &mut self.buckets[at];
            if let Some(lane) = bucket.vacant().next() {
                return bucket.put(lane, tag, entry, due);
            }
            bucket.overflow = bucket.overflow.saturating_add(1);
            at = self.after(at);
        }
    }

    /// Accounts for an entry taken out of bucket `from`.
    fn forget(&mut self, tag: Tag, from: usize) {
        let mut at = self.home(tag);
        while at != from {
            let overflow = &mut self.buckets[at].overflow;
            *overflow -= u8::from(*overflow != u8::MAX);
            at = self.after(at);
        }
        self.len -= 1;
        if self.len() * 3 <= capacity(self.buckets.len()) {
            let buckets = buckets_for(self.len() * 3 / 2);
            if buckets < self.buckets.len() {
                self.resize(buckets);
            }
        }
    }

    #[cold]
    fn resize(&mut self, buckets: usize) {
        let mut old = replace(&mut self.buckets, (0..buckets).map(|_| Bucket::empty()).collect());
        old.iter().for_each(|bucket| prefetch(bucket));
        for bucket in &mut old {
            for lane in bucket.occupied() {
                let (tag, due) = (bucket.tag(lane), bucket.due_bound(lane));
                self.place(tag, bucket.take(lane), due);
            }
        }
    }

    /// Moves the buckets and every entry to new allocations, and shows each entry.
    pub fn relocate(&mut self, mut visit: impl FnMut(EntryRef)) {
        _ = self.fetched_entries();
        for bucket in &mut self.buckets {
            for lane in bucket.occupied() {
                let (tag, due) = (bucket.tag(lane), bucket.due_bound(lane));
                let entry = bucket.take(lane).relocated();
                visit(entry.view());
                bucket.put(lane, tag, entry, due);
            }
        }
        self.buckets = self.buckets.iter_mut().map(|bucket| replace(bucket, Bucket::empty())).collect();
    }

    pub fn buckets(&self) -> &[Bucket] {
        &self.buckets
    }

    pub fn entries(&self) -> impl Iterator<Item = EntryRef<'_>> {
        self.buckets.iter().flat_map(|bucket| bucket.occupied().map(|lane| bucket.entry(lane)))
    }

    /// For a reader of all of them.
    pub fn fetched_entries(&self) -> impl Iterator<Item = EntryRef<'_>> {
        self.buckets.iter().for_each(|bucket| prefetch(bucket));
        for bucket in &self.buckets {
            bucket.occupied().for_each(|lane| bucket.prefetch_entry(lane));
        }
        self.entries()
    }

    /// The position after its last hash.
    pub fn end(&self) -> u64 {
        (u64::from(self.prefix) + 1) << (POSITION_BITS - u32::from(self.depth))
    }

    /// Visits the entries from `position` to the end of its home bucket, and returns the position after them.
    pub fn scan<'a>(&'a self, position: u64, mut visit: impl FnMut(EntryRef<'a>)) -> u64 {
        let finer_bits = POSITION_BITS - TAG_BITS - u32::from(self.depth);
        let first = self.tag_of(position << (u64::BITS - POSITION_BITS));
        let home = self.home(first);
        let end = ((home + 1) << TAG_BITS).div_ceil(self.buckets.len().max(1));
        self.probe(home, |_, bucket| {
            let lanes = bucket
                .occupied()
                .filter(|&lane| (first.get().into()..end).contains(&bucket.tag(lane).get().into()));
            lanes.clone().for_each(|lane| bucket.prefetch_entry(lane));
            lanes.for_each(|lane| visit(bucket.entry(lane)));
            None::<()>
        });
        ((u64::from(self.prefix) << TAG_BITS) + end as u64) << finer_bits
    }

    /// Reports the entries due before `horizon`, which the caller must then alter: the bounds no longer
    /// cover them. Returns the work done, in entries read.
    pub fn collect_due(&mut self, horizon: UnixMs, due: &mut impl FnMut(EntryRef)) -> usize {
        let mut work = 1 + self.buckets.len() / 8;
        for bucket in self.buckets.iter().filter(|bucket| bucket.earliest() < horizon) {
            bucket.timed().for_each(|lane| bucket.prefetch_entry(lane));
        }
        self.earliest = NEVER;
        for bucket in &mut self.buckets {
            if bucket.earliest() < horizon {
                let mut earliest = NEVER;
                for entry in bucket.timed().map(|lane| bucket.entry(lane)) {
                    work += 1;
                    if entry.due() < horizon { due(entry) } else { earliest = earliest.min(entry.due()) }
                }
                bucket.set_earliest(earliest);
            }
            self.earliest = self.earliest.min(bucket.earliest());
        }
        work
    }
}
