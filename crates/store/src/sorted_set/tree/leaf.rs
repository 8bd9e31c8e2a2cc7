//! A few dozen members in order, in one shared allocation: all their scores, then their lengths, then their bytes.

use std::iter::repeat_n;
use std::ops::Range;

use triomphe::Arc;

use crate::defragment::Budget;
use crate::entry::size_class;
use crate::prefetch::prefetch;
use crate::sorted_set::width::Width;
use crate::sorted_set::{Cut, Direction, Scored};

const ARC_HEADER_BYTES: usize = size_of::<usize>();
const MAX_BYTES: usize = 1024 - ARC_HEADER_BYTES;
/// A longer member has its own allocation, so that its neighbours never move or copy it.
const MAX_PACKED_BYTES: usize = 128;
/// The length of such a member. It takes no bytes here.
const SPILLED: u8 = u8::MAX;

#[derive(Clone)]
pub(super) struct Leaf {
    /// Longer than what is used, to leave room to grow.
    bytes: Arc<[u8]>,
    len: u16,
    used: u16,
    /// Of every score.
    width: Width,
    spilled: Option<Arc<Vec<Arc<[u8]>>>>,
}

#[inline]
fn length_of(member: &[u8]) -> u8 {
    if member.len() > MAX_PACKED_BYTES { SPILLED } else { member.len() as u8 }
}

#[inline]
fn packed_len(length: u8) -> usize {
    if length == SPILLED { 0 } else { length.into() }
}

/// Zeros, as many as the allocator would give anyway.
fn allocate(size: usize) -> Arc<[u8]> {
    repeat_n(0, size_class(size + ARC_HEADER_BYTES) - ARC_HEADER_BYTES).collect()
}

impl Default for Leaf {
    fn default() -> Leaf {
        Leaf::with_capacity(0)
    }
}

impl Leaf {
    pub fn relocate(&mut self, budget: &mut Budget) {
        budget.relocate_bytes(&mut self.bytes);
        for member in self.spilled.iter_mut().filter_map(Arc::get_mut).flatten() {
            budget.relocate_bytes(member);
        }
    }

    fn with_capacity(size: usize) -> Leaf {
        Leaf { bytes: allocate(size), len: 0, used: 0, width: Width::Narrow, spilled: None }
    }

    /// An empty leaf that is expected to fill.
    pub fn roomy() -> Leaf {
        Leaf::with_capacity(MAX_BYTES)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len.into()
    }

    #[inline]
    fn used(&self) -> usize {
        self.used.into()
    }

    #[inline]
    pub fn has_room_for(&self, (member, score): Scored) -> bool {
        let width = self.width.max(Width::of(score)).bytes();
        let widening = (width - self.width.bytes()) * self.len();
        self.used() + widening + width + 1 + packed_len(length_of(member)) <= MAX_BYTES
    }

    #[inline]
    pub fn is_sparse(&self) -> bool {
        self.used() < MAX_BYTES / 4
    }

    pub fn is_overfull(&self) -> bool {
        self.used() > MAX_BYTES
    }

    #[inline]
    fn lengths_start(&self) -> usize {
        self.width.bytes() * self.len()
    }

    #[inline]
    fn lengths(&self) -> &[u8] {
        &self.bytes[self.lengths_start()..][..self.len()]
    }

    #[inline]
    fn start_of(&self, index: usize) -> usize {
        let before: u16 = self.lengths()[..index].iter().map(|&length| packed_len(length) as u16).sum();
        self.lengths_start() + self.len() + usize::from(before)
    }

    #[inline]
    fn spilled_before(&self, index: usize) -> usize {
        let count = |_| self.lengths()[..index].iter().filter(|&&length| length == SPILLED).count();
        self.spilled.as_ref().map_or(0, count)
    }

    #[inline]
    fn spilled(&self, indices: Range<usize>) -> &[Arc<[u8]>] {
        let Some(spilled) = &self.spilled else { return &[] };
        &spilled[self.spilled_before(indices.start)..self.spilled_before(indices.end)]
    }

    #[inline]
    fn member(&self, index: usize) -> &[u8] {
        match self.lengths()[index] {
            SPILLED => &self.spilled(index..index + 1)[0],
            length => &self.bytes[self.start_of(index)..][..length.into()],
        }
    }

    pub fn get(&self, index: usize) -> Scored<'_> {
        (self.member(index), self.width.read(&self.bytes[self.width.bytes() * index..]))
    }

    #[inline]
    pub fn rank(&self, cut: Cut) -> usize {
        let (scores, member) = (&self.bytes[..self.lengths_start()], |index| self.member(index));
        match self.width {
            Width::Narrow => {
                cut.rank_among(scores.as_chunks::<4>().0, |score| Width::Narrow.read(score), member)
            }
            Width::Wide => cut.rank_among(scores.as_chunks::<8>().0, |score| Width::Wide.read(score), member),
        }
    }

    #[inline]
    pub fn run(&self, indices: Range<usize>) -> Run<'_> {
        Run {
            width: self.width,
            scores: &self.bytes[self.width.bytes() * indices.start..self.width.bytes() * indices.end],
            lengths: &self.lengths()[indices.clone()],
            packed: &self.bytes[self.start_of(indices.start)..self.start_of(indices.end)],
            spilled: self.spilled(indices),
        }
    }

    #[inline]
    pub fn prefetch(&self) {
        let start = self.bytes.heap_ptr().cast::<u8>();
        (0..ARC_HEADER_BYTES + self.used())
            .step_by(64)
            .for_each(|offset| prefetch(start.wrapping_add(offset)));
    }

    fn reallocate(&mut self, size: usize) {
        let (old, used) = (std::mem::replace(&mut self.bytes, allocate(size)), self.used());
        self.writable(size)[..used].copy_from_slice(&old[..used]);
    }

    /// At least `size` bytes that no clone shares, starting with those in use.
    #[inline]
    fn writable(&mut self, size: usize) -> &mut [u8] {
        if size > self.bytes.len() || !self.bytes.is_unique() {
            self.reallocate(size);
        }
        Arc::get_mut(&mut self.bytes).expect("the bytes are not shared")
    }

    pub fn insert(&mut self, index: usize, (member, score): Scored) {
        if Width::of(score) > self.width {
            self.widen();
        }
        let length = length_of(member);
        if length == SPILLED {
            let rank = self.spilled_before(index);
            Arc::make_mut(self.spilled.get_or_insert_default()).insert(rank, member.into());
        }
        let (width, packed, used) = (self.width, &member[..packed_len(length)], self.used());
        let (score_at, length_at, member_at) =
            (width.bytes() * index, self.lengths_start() + index, self.start_of(index));
        let fixed = width.bytes() + 1;
        let added = fixed + packed.len();
        let bytes = self.writable(used + added);
        bytes.copy_within(member_at..used, member_at + added);
        bytes.copy_within(length_at..member_at, length_at + fixed);
        bytes.copy_within(score_at..length_at, score_at + width.bytes());
        width.write(score, &mut bytes[score_at..]);
        bytes[length_at + width.bytes()] = length;
        bytes[member_at + fixed..][..packed.len()].copy_from_slice(packed);
        (self.len, self.used) = (self.len + 1, (used + added) as u16);
    }

    #[cold]
    fn widen(&mut self) {
        if self.len == 0 {
            self.width = Width::Wide;
        } else {
            *self = Leaf::gather(&[self.whole()], Width::Wide);
        }
    }

    pub fn remove(&mut self, indices: Range<usize>) {
        let ranks = self.spilled_before(indices.start)..self.spilled_before(indices.end);
        if let Some(spilled) = self.spilled.as_mut().filter(|_| !ranks.is_empty()) {
            Arc::make_mut(spilled).drain(ranks);
            self.spilled.take_if(|spilled| spilled.is_empty());
        }
        let (Range { start, end }, count, width) = (indices.clone(), indices.len(), self.width.bytes());
        let (lengths_at, members, used) =
            (self.lengths_start(), self.start_of(start)..self.start_of(end), self.used());
        let fixed = (width + 1) * count;
        let bytes = self.writable(used);
        bytes.copy_within(width * end..lengths_at + start, width * start);
        bytes.copy_within(lengths_at + end..members.start, lengths_at + start - width * count);
        bytes.copy_within(members.end..used, members.start - fixed);
        self.len -= count as u16;
        self.used -= (fixed + members.len()) as u16;
        // A sparse leaf is about to be merged.
        if self.used() < self.bytes.len() * 5 / 8 && !self.is_sparse() {
            self.reallocate(self.used());
        }
    }

    fn whole(&self) -> Run<'_> {
        self.run(0..self.len())
    }

    /// Makes a leaf whose scores are at least this wide.
    fn gather(runs: &[Run], least: Width) -> Leaf {
        let scores = runs
            .iter()
            .flat_map(|run| run.scores.chunks(run.width.bytes()).map(|score| run.width.read(score)));
        let width = scores.clone().map(Width::of).fold(least, Width::max);
        let len = runs.iter().map(|run| run.lengths.len()).sum::<usize>();
        let used = (width.bytes() + 1) * len + runs.iter().map(|run| run.packed.len()).sum::<usize>();
        let mut leaf = Leaf::with_capacity(used);
        let mut out = leaf.writable(used);
        let mut next = |size| out.split_off_mut(..size).expect("there is room");
        scores.for_each(|score| width.write(score, next(width.bytes())));
        for piece in runs.iter().map(|run| run.lengths).chain(runs.iter().map(|run| run.packed)) {
            next(piece.len()).copy_from_slice(piece);
        }
        let spilled: Vec<_> = runs.iter().flat_map(|run| run.spilled).cloned().collect();
        let spilled = (!spilled.is_empty()).then(|| Arc::new(spilled));
        Leaf { len: len as u16, used: used as u16, width, spilled, ..leaf }
    }

    /// Keeps the lower half, and returns the upper.
    pub fn halve(&mut self) -> Leaf {
        let middle = self.len() / 2;
        let upper = Leaf::gather(&[self.run(middle..self.len())], Width::Narrow);
        *self = Leaf::gather(&[self.run(0..middle)], Width::Narrow);
        upper
    }

    pub fn append(&mut self, upper: &Leaf) {
        *self = Leaf::gather(&[self.whole(), upper.whole()], Width::Narrow);
    }
}

/// Neighbours in one leaf, to be read from either end.
#[derive(Clone, Default)]
pub(super) struct Run<'a> {
    width: Width,
    scores: &'a [u8],
    lengths: &'a [u8],
    packed: &'a [u8],
    spilled: &'a [Arc<[u8]>],
}

impl<'a> Run<'a> {
    #[inline(always)]
    pub fn take(&mut self, direction: Direction) -> Option<Scored<'a>> {
        let member = match take(&mut self.lengths, 1, direction)?[0] {
            SPILLED => &take(&mut self.spilled, 1, direction)?[0],
            length => take(&mut self.packed, length.into(), direction)?,
        };
        Some((member, self.width.read(take(&mut self.scores, self.width.bytes(), direction)?)))
    }
}

#[inline(always)]
fn take<'a, T>(items: &mut &'a [T], count: usize, direction: Direction) -> Option<&'a [T]> {
    match direction {
        Direction::Ascending => items.split_off(..count),
        Direction::Descending => items.split_off(items.len().checked_sub(count)?..),
    }
}
