//! Seven entries in one cache line.
#![allow(unsafe_code)]

use std::num::NonZeroU16;
use std::ptr::{self, NonNull};

use wide::i16x8;

use crate::prefetch::prefetch;
use crate::{Entry, EntryRef, UnixMs};

pub(super) const LANES: usize = 7;
const ALL_LANES: u8 = (1 << LANES) - 1;
const MAX_U48: u64 = (1 << 48) - 1;

/// Sixteen bits of an entry's hash.
pub(super) type Tag = NonZeroU16;

#[derive(Clone, Copy)]
struct U48([u8; 6]);

impl U48 {
    #[inline]
    fn new(value: u64) -> U48 {
        let [bytes @ .., _, _] = value.to_le_bytes();
        U48(bytes)
    }

    #[inline]
    fn get(self) -> u64 {
        let mut bytes = [0; 8];
        bytes[..6].copy_from_slice(&self.0);
        u64::from_le_bytes(bytes)
    }
}

#[repr(C, align(64))]
pub(super) struct Bucket {
    /// A lane owns the entry at its address exactly when its tag is not zero.
    tags: [u16; LANES],
    /// How many entries found this bucket full and lie further on. It sticks at its maximum.
    pub overflow: u8,
    /// The lanes whose entries can expire.
    timed: u8,
    addresses: [U48; LANES],
    earliest: U48,
}

const _: () = assert!(size_of::<Bucket>() == 64);

/// A set of lanes.
#[derive(Clone, Copy)]
pub(super) struct Lanes(u8);

impl Lanes {
    /// The same lanes, once round the bucket from this one.
    pub fn starting_at(self, lane: usize) -> impl Iterator<Item = usize> {
        let earlier = (1 << lane) - 1;
        Lanes(self.0 & !earlier).chain(Lanes(self.0 & earlier))
    }
}

impl Iterator for Lanes {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let lane = self.0.trailing_zeros() as usize;
        self.0 &= self.0.wrapping_sub(1);
        (lane < LANES).then_some(lane)
    }
}

impl Bucket {
    pub fn empty() -> Bucket {
        Bucket {
            tags: [0; LANES],
            overflow: 0,
            timed: 0,
            addresses: [U48::new(0); LANES],
            earliest: U48::new(MAX_U48),
        }
    }

    #[inline]
    fn lanes_tagged(&self, tag: u16) -> u8 {
        // SAFETY: the first sixteen bytes are plain integers, and the bucket is aligned.
        let head = unsafe { ptr::from_ref(self).cast::<i16x8>().read() };
        head.simd_eq(i16x8::splat(tag as i16)).to_bitmask() as u8 & ALL_LANES
    }

    #[inline]
    pub fn matching(&self, tag: Tag) -> Lanes {
        Lanes(self.lanes_tagged(tag.get()))
    }

    #[inline]
    pub fn vacant(&self) -> Lanes {
        Lanes(self.lanes_tagged(0))
    }

    #[inline]
    pub fn occupied(&self) -> Lanes {
        Lanes(!self.lanes_tagged(0) & ALL_LANES)
    }

    pub fn timed(&self) -> Lanes {
        Lanes(self.timed)
    }

    #[inline]
    pub fn tag(&self, lane: usize) -> Tag {
        Tag::new(self.tags[lane]).expect("the lane is occupied")
    }

    #[inline]
    fn address(&self, lane: usize) -> NonNull<u8> {
        assert!(self.tags[lane] != 0);
        // SAFETY: an occupied lane holds the address of an entry, which is not null.
        unsafe {
            NonNull::new_unchecked(ptr::with_exposed_provenance_mut(self.addresses[lane].get() as usize))
        }
    }

    #[inline]
    pub fn entry(&self, lane: usize) -> EntryRef<'_> {
        // SAFETY: the lane owns the entry, and cannot change while the bucket is borrowed.
        unsafe { EntryRef::from_raw(self.address(lane)) }
    }

    #[inline]
    pub fn prefetch_entry(&self, lane: usize) {
        let address = self.address(lane).as_ptr();
        prefetch(address);
        prefetch(address.wrapping_add(63));
    }

    /// No entry in the bucket expires before this.
    #[inline]
    pub fn earliest(&self) -> UnixMs {
        self.earliest.get()
    }

    #[inline]
    pub fn set_earliest(&mut self, due: UnixMs) {
        self.earliest = U48::new(due.min(MAX_U48));
    }

    /// A lower bound of the time at which the lane's entry expires, without reading it.
    #[inline]
    pub fn due_bound(&self, lane: usize) -> UnixMs {
        if self.timed & 1 << lane == 0 { crate::NEVER } else { self.earliest() }
    }

    #[inline]
    pub fn put(&mut self, lane: usize, tag: Tag, entry: Entry, due: UnixMs) {
        debug_assert_eq!(self.tags[lane], 0);
        let address = entry.into_raw().as_ptr().expose_provenance() as u64;
        assert!(address <= MAX_U48, "Linux hands out 48-bit addresses unless asked for more");
        self.addresses[lane] = U48::new(address);
        self.tags[lane] = tag.get();
        if due < MAX_U48 {
            self.timed |= 1 << lane;
            self.set_earliest(due.min(self.earliest()));
        }
    }

    #[inline]
    pub fn take(&mut self, lane: usize) -> Entry {
        let address = self.address(lane);
        self.tags[lane] = 0;
        self.timed &= !(1 << lane);
        // SAFETY: the lane owned the entry, and has just given it up.
        unsafe { Entry::from_raw(address) }
    }
}

impl Drop for Bucket {
    fn drop(&mut self) {
        self.occupied().for_each(|lane| self.prefetch_entry(lane));
        self.occupied().for_each(|lane| drop(self.take(lane)));
    }
}
