//! A list too long for its entry.

use std::ops::Range;

use triomphe::Arc;

use super::End;
use super::chunk::{CHUNK_BYTES, Chunk};
use super::inline::Inline;
use super::pages::Pages;
use super::run::{self, Tally};
use crate::Samples;
use crate::defragment::Budget;
use crate::footprint::is_bulky;

#[derive(Clone, Default)]
pub(crate) struct Large {
    /// The outermost chunks, kept out of the pages so that a push or a pop reaches them in one step.
    /// Either may be absent or empty.
    pub(super) ends: [Option<Arc<Chunk>>; 2],
    pub(super) pages: Pages,
    pub(super) tally: Tally,
}

const _: () = assert!(size_of::<Large>() <= 64);

impl Large {
    pub(super) fn new(Inline { run, tally }: Inline) -> Large {
        Large { ends: [Some(Arc::new(Chunk::holding(run, tally))), None], pages: Pages::default(), tally }
    }

    /// Its parts are the chunks in its pages.
    pub fn relocate(&mut self, first: usize, budget: &mut Budget) -> Option<usize> {
        let relocate = |chunk: &mut Arc<Chunk>, budget: &mut Budget| {
            if budget.admits(chunk.size(), chunk.is_unique()) {
                *chunk = Arc::new(Chunk::clone(chunk));
            }
        };
        let slots = self.pages.0.iter_mut().filter_map(|page| Arc::get_mut(&mut page.slots)).flatten();
        let next = budget.relocate_each(slots, first, |slot, budget| relocate(&mut slot.chunk, budget));
        if next.is_none() {
            self.ends.iter_mut().flatten().for_each(|chunk| relocate(chunk, budget));
        }
        next
    }

    pub fn is_slow_to_free(&self) -> bool {
        is_bulky(self.tally.len, self.tally.listpack_bytes)
    }

    /// Only the difference from the tally is sampled, so that no huge element is missed or multiplied.
    pub fn footprint(&self, samples: Samples) -> usize {
        let at_ends: usize = self.ends.iter().flatten().map(|chunk| chunk.overhead()).sum();
        self.tally.listpack_bytes + at_ends + self.pages.overhead(samples)
    }

    fn take_outermost(&mut self, end: End) -> Option<Arc<Chunk>> {
        let own = self.ends[end as usize].take();
        own.or_else(|| self.pages.pop(end)).or_else(|| self.ends[end.opposite() as usize].take())
    }

    #[inline]
    pub(super) fn push(&mut self, end: End, element: &[u8]) {
        if !self.ends[end as usize].as_ref().is_some_and(|chunk| chunk.accepts(end, element)) {
            self.open(end, element);
        }
        Arc::make_mut(self.ends[end as usize].as_mut().expect("the end is open")).push(end, element);
        self.tally += Tally::of(element);
    }

    /// Puts a chunk that accepts the element at this end.
    #[inline(never)]
    fn open(&mut self, end: End, element: &[u8]) {
        match self.take_outermost(end) {
            Some(chunk) if chunk.accepts(end, element) => return self.ends[end as usize] = Some(chunk),
            Some(chunk) => self.close(end, chunk),
            None => {}
        }
        // Spare room stays in proportion to the list.
        let capacity = (self.tally.listpack_bytes / 4).min(CHUNK_BYTES).max(run::encoded_len(element));
        self.ends[end as usize] = Some(Arc::new(Chunk::with_room(end, capacity)));
    }

    fn close(&mut self, end: End, mut chunk: Arc<Chunk>) {
        let other = &mut self.ends[end.opposite() as usize];
        if other.is_none() && self.pages.0.is_empty() {
            return *other = Some(chunk);
        }
        if chunk.is_roomy() {
            Arc::make_mut(&mut chunk).shrink();
        }
        self.pages.push(end, chunk);
    }

    /// Brings the chunk with the outermost element to this end. The list is not empty.
    #[inline]
    fn fill(&mut self, end: End) -> &mut Arc<Chunk> {
        if self.ends[end as usize].as_ref().is_none_or(|chunk| chunk.tally.len == 0) {
            self.ends[end as usize] = None;
            self.ends[end as usize] = self.take_outermost(end);
        }
        self.ends[end as usize].as_mut().expect("the list is not empty")
    }

    /// An emptied chunk stays until the next pop, so that a stack at a chunk's edge does not allocate each time.
    #[inline]
    pub(super) fn pop(&mut self, end: End, read: impl FnOnce(&[u8])) {
        let chunk = self.fill(end);
        let before = chunk.tally;
        if chunk.size() > CHUNK_BYTES {
            read(chunk.run().next().expect("the chunk is not empty"));
            self.ends[end as usize] = None;
            return self.tally -= before;
        }
        let chunk = Arc::make_mut(chunk);
        read(chunk.pop(end));
        let popped = before - chunk.tally;
        self.tally -= popped;
    }

    /// Removes `count` elements, which the list has. Whole pages go to `offcut`, to be freed elsewhere.
    pub(super) fn cut(&mut self, end: End, count: usize, offcut: &mut Large) {
        let target = self.tally.len - count;
        while self.tally.len > target {
            let excess = self.tally.len - target;
            let whole = self.fill(end).tally;
            if whole.len > excess {
                return (0..excess).for_each(|_| self.pop(end, |_| {}));
            }
            self.ends[end as usize] = None;
            self.tally -= whole;
            while let Some(page) = self.pages.pop_page(end, self.tally.len - target) {
                self.tally -= page.tally;
                offcut.tally += page.tally;
                offcut.pages.0.push_back(page);
            }
        }
    }

    fn edit(
        &mut self,
        indices: Range<usize>,
        change: impl FnMut(&mut Arc<Chunk>, Range<usize>) -> Vec<Chunk>,
    ) {
        for end in [End::Front, End::Back] {
            self.ends[end as usize].take().into_iter().for_each(|chunk| self.pages.push(end, chunk));
        }
        self.pages.edit(indices, &mut self.tally, change);
    }

    /// Puts `added` before the element at `index`, and removes that element if `removed` is one.
    pub(super) fn splice(&mut self, index: usize, removed: usize, added: Option<&[u8]>) {
        self.edit(index..index + 1, |chunk, share| {
            Arc::make_mut(chunk).splice(share.start..share.start + removed, added)
        });
    }

    pub(super) fn remove_equal(&mut self, indices: Range<usize>, unwanted: &[u8]) {
        self.edit(indices, |chunk, share| {
            if let Some(kept) = chunk.without(share, unwanted) {
                *chunk = Arc::new(kept);
            }
            Vec::new()
        });
    }
}
