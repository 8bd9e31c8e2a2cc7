//! The hash table inside a large set, hash or sorted set.
//!
//! Records lie packed in buckets of about twenty, at two bytes each beyond their own. Linear hashing splits or
//! merges one bucket at a time, so there is never a resize. Buckets come in shared pages, so a clone costs one
//! count for each page, and a later write copies only its own page.

mod bucket;

use std::marker::PhantomData;

use bucket::Bucket;
use triomphe::Arc;

use crate::Samples;
use crate::defragment::Budget;
use crate::footprint::{ARC_BYTES, is_bulky};
use crate::key::hash_of;
use crate::prefetch::prefetch;

const PAGE_BUCKETS: usize = 32;
const SPLIT_LOAD: usize = 20;
const MERGE_LOAD: usize = 6;

/// How records of one kind hold their keys.
pub trait Layout {
    fn key(record: &[u8]) -> &[u8];
}

type Page = [Bucket; PAGE_BUCKETS];

pub struct Dict<L> {
    pages: Vec<Arc<Page>>,
    buckets: usize,
    len: usize,
    record_bytes: usize,
    /// No bucket is longer.
    longest: usize,
    layout: PhantomData<fn() -> L>,
}

impl<L> Clone for Dict<L> {
    fn clone(&self) -> Self {
        Dict { pages: self.pages.clone(), ..*self }
    }
}

impl<L> Default for Dict<L> {
    fn default() -> Self {
        Dict {
            pages: vec![Arc::default()],
            buckets: 1,
            len: 0,
            record_bytes: 0,
            longest: 0,
            layout: PhantomData,
        }
    }
}

#[inline]
fn tag_of(hash: u64) -> u8 {
    (hash >> 56) as u8
}

impl<L: Layout> Dict<L> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn record_bytes(&self) -> usize {
        self.record_bytes
    }

    pub fn is_slow_to_free(&self) -> bool {
        is_bulky(self.len, self.record_bytes)
    }

    pub fn footprint(&self, samples: Samples) -> usize {
        self.pages.capacity() * size_of::<Arc<Page>>()
            + self.pages.len() * (ARC_BYTES + size_of::<Page>())
            + self.record_bytes
            + samples.sum(self.buckets, |at, _| self.bucket(at).overhead())
    }

    /// The low bits of a hash choose its bucket: one bit fewer if that bucket has not been split off yet.
    #[inline]
    fn locate(&self, hash: u64) -> usize {
        let span = self.buckets.next_power_of_two();
        let at = hash as usize & (span - 1);
        if at < self.buckets { at } else { at - span / 2 }
    }

    #[inline]
    fn bucket(&self, at: usize) -> &Bucket {
        &self.pages[at / PAGE_BUCKETS][at % PAGE_BUCKETS]
    }

    #[inline]
    fn bucket_mut(&mut self, at: usize) -> &mut Bucket {
        &mut Arc::make_mut(&mut self.pages[at / PAGE_BUCKETS])[at % PAGE_BUCKETS]
    }

    #[inline]
    pub fn get(&self, key: &[u8]) -> Option<&[u8]> {
        let hash = hash_of(key);
        self.bucket(self.locate(hash)).find::<L>(tag_of(hash), key).map(|(_, record)| record)
    }

    /// Finds a key's place, to read, replace or remove its record without a second lookup.
    #[inline]
    pub fn place(&mut self, key: &[u8]) -> Place<'_, L> {
        let hash = hash_of(key);
        let (bucket, tag) = (self.locate(hash), tag_of(hash));
        let index = self.bucket(bucket).find::<L>(tag, key).map(|(index, _)| index);
        Place { dict: self, bucket, tag, index }
    }

    fn split(&mut self) {
        let new = self.buckets;
        if new.is_multiple_of(PAGE_BUCKETS) {
            self.pages.push(Arc::default());
        }
        self.buckets += 1;
        let bit = self.buckets.next_power_of_two() / 2;
        let (kept, moved) =
            self.bucket(new - bit).partition(|record| hash_of(L::key(record)) as usize & bit != 0);
        (*self.bucket_mut(new - bit), *self.bucket_mut(new)) = (kept, moved);
    }

    fn merge(&mut self) {
        let (last, bit) = (self.buckets - 1, self.buckets.next_power_of_two() / 2);
        let moved = std::mem::take(self.bucket_mut(last));
        let bucket = self.bucket_mut(last - bit);
        *bucket = bucket.joined(&moved);
        self.longest = self.longest.max(self.bucket(last - bit).len());
        self.buckets = last;
        if last.is_multiple_of(PAGE_BUCKETS) {
            self.pages.pop();
            if self.pages.len() < self.pages.capacity() / 4 {
                self.pages.shrink_to_fit();
            }
        }
    }

    /// Moves pages to new allocations, from this one on. Returns the next, if the budget runs out first.
    pub(crate) fn relocate(&mut self, first: usize, budget: &mut Budget) -> Option<usize> {
        budget.relocate_each(self.pages.iter_mut(), first, |page, budget| {
            budget.spend_on(size_of::<Page>());
            if let Some(buckets) = Arc::get_mut(page) {
                buckets.iter_mut().for_each(|bucket| bucket.relocate(budget));
                *page = Arc::new(std::mem::take(buckets));
            }
        })
    }

    pub fn page_count(&self) -> usize {
        self.pages.len()
    }

    pub fn records(&self) -> impl Iterator<Item = &[u8]> + Clone {
        (0..self.buckets).flat_map(|at| {
            if at + 2 < self.buckets {
                self.bucket(at + 2).prefetch_head();
            }
            self.bucket(at).records()
        })
    }

    /// Visits whole buckets from `cursor` until about `count` records are done. Returns the next cursor, or 0 at
    /// the end. A record that is there from the first call to the last is visited at least once.
    pub fn scan<'a>(&'a self, cursor: u64, count: usize, mut visit: impl FnMut(&'a [u8])) -> u64 {
        // In the order of reversed bits, a bucket's two halves together take exactly its place.
        let (mut position, mut visited) = (u64::from((cursor as u32).reverse_bits()), 0);
        while visited < count && position <= u32::MAX.into() {
            let at = self.locate((position as u32).reverse_bits().into());
            let span = self.buckets.next_power_of_two();
            let unsplit = at < span / 2 && at + span / 2 >= self.buckets;
            self.bucket(at).records().for_each(&mut visit);
            visited += self.bucket(at).len();
            position = (position | u64::from(u32::MAX >> (span.ilog2() - u32::from(unsplit)))) + 1;
        }
        (position as u32).reverse_bits().into()
    }

    /// Each record is equally likely.
    pub fn random(&self, rng: &mut fastrand::Rng) -> Option<&[u8]> {
        let width = self.longest.min(self.len);
        let attempt = || {
            let (bucket, index) = (self.bucket(rng.usize(..self.buckets)), rng.usize(..width));
            (index < bucket.len()).then(|| bucket.record(index))
        };
        (self.len > 0).then(|| std::iter::repeat_with(attempt).flatten().next())?
    }

    pub fn probe(&self, key: &[u8]) -> DictProbe<'_> {
        let hash = hash_of(key);
        let bucket = self.bucket(self.locate(hash));
        prefetch(bucket);
        DictProbe { bucket, tag: tag_of(hash), has_head: false }
    }
}

/// Where a key's record is, or would be.
pub struct Place<'a, L> {
    dict: &'a mut Dict<L>,
    bucket: usize,
    tag: u8,
    index: Option<usize>,
}

impl<L: Layout> Place<'_, L> {
    #[inline]
    pub fn record(&self) -> Option<&[u8]> {
        self.index.map(|index| self.dict.bucket(self.bucket).record(index))
    }

    /// Stores the record that these pieces make. Its key must be the one that was looked up.
    #[inline]
    pub fn set(self, pieces: &[&[u8]]) {
        let Place { dict, bucket, tag, index } = self;
        dict.record_bytes += pieces.iter().map(|piece| piece.len()).sum::<usize>();
        let bucket = dict.bucket_mut(bucket);
        match index {
            Some(index) => dict.record_bytes -= bucket.replace(index, pieces),
            None => {
                bucket.push(tag, pieces);
                let bucket_len = bucket.len();
                dict.longest = dict.longest.max(bucket_len);
                dict.len += 1;
                if dict.len > dict.buckets * SPLIT_LOAD {
                    dict.split();
                }
            }
        }
    }

    /// Says whether there was a record.
    pub fn remove(self) -> bool {
        let Place { dict, bucket, index: Some(index), .. } = self else { return false };
        dict.record_bytes -= dict.bucket_mut(bucket).remove(index);
        dict.len -= 1;
        if dict.buckets > 1 && dict.len < dict.buckets * MERGE_LOAD {
            dict.merge();
        }
        true
    }
}

/// A lookup whose memory is being fetched.
#[derive(Clone, Copy)]
pub struct DictProbe<'a> {
    bucket: &'a Bucket,
    tag: u8,
    has_head: bool,
}

impl DictProbe<'_> {
    /// Fetches the next level, and says whether there is another.
    #[inline]
    pub fn advance(&mut self) -> bool {
        if self.has_head {
            self.bucket.prefetch_record(self.tag)
        } else {
            self.bucket.prefetch_head()
        }
        !std::mem::replace(&mut self.has_head, true)
    }
}

#[cfg(test)]
mod tests;
