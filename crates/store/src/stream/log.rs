//! The entries of a stream.

use std::iter::successors;

use super::node::{Measures, Node};
use super::nodes::Nodes;
use super::{Contents, Groups, Id, Pairs, Record, References};
use crate::defragment::Budget;
use crate::{Offcuts, Samples, Settings};

/// However few entries a node has, freeing or encoding it costs as much as this many elements.
const NODE_ELEMENTS: usize = 16;

const MAX_ENTRY_BYTES: usize = 1 << 30;

/// The names and values of an entry add up to more than a gigabyte.
#[derive(Debug)]
pub struct TooLarge;

#[derive(Clone, Copy)]
pub enum Threshold {
    MaxLen(usize),
    MinId(Id),
}

#[derive(Clone, Copy)]
pub struct Trim {
    pub threshold: Threshold,
    /// Makes the trim approximate: it stops at a node that would take it past this many entries.
    pub limit: Option<usize>,
    pub references: References,
}

/// What a trim did.
#[derive(Clone, Copy)]
pub struct Trimmed {
    pub count: usize,
    /// An exact trim with these two does the same, however the entries lie in nodes.
    pub threshold: Threshold,
    pub references: References,
}

#[derive(Clone, Default)]
pub struct Log {
    nodes: Nodes,
    len: usize,
    /// The highest id given out. It must not be set below that of the last entry.
    pub last_id: Id,
    /// The highest id deleted other than by trimming.
    pub max_deleted_id: Id,
    /// How many entries were ever appended.
    pub added: i64,
}

impl Log {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// The entries of each node that has any.
    pub fn nodes(&self) -> impl Iterator<Item = impl Iterator<Item = Record<'_>>> {
        self.nodes.iter().filter(|node| node.live() > 0).map(|node| node.records(Id::ZERO))
    }

    /// The entries, or one if there are none, and the bytes of each node.
    pub(super) fn node_sizes(&self) -> impl Iterator<Item = (usize, usize)> {
        self.nodes.iter().map(|node| (node.live().max(NODE_ELEMENTS), node.footprint()))
    }

    pub(super) fn relocate(&mut self, first: usize, budget: &mut Budget) -> Option<usize> {
        self.nodes.relocate(first, budget)
    }

    pub(super) fn footprint(&self, samples: Samples) -> usize {
        self.nodes.footprint(samples)
    }

    /// The entries from `first` on.
    pub fn forwards(&self, first: Id) -> impl Iterator<Item = Record<'_>> {
        successors(self.nodes.holding(first).or(self.nodes.first()), |node| self.nodes.after(node.base))
            .filter(move |node| node.last >= first)
            .flat_map(move |node| node.records(first))
    }

    /// The entries from `last` back.
    pub fn backwards(&self, last: Id) -> impl Iterator<Item = Record<'_>> {
        successors(self.nodes.holding(last), |node| self.nodes.holding(node.base.previous()?)).flat_map(
            move |node| {
                // A node can only be read forwards.
                let mut records = Vec::with_capacity(node.live());
                records.extend(node.records(Id::ZERO).take_while(|record| record.id <= last));
                records.into_iter().rev()
            },
        )
    }

    pub fn first(&self) -> Option<Record<'_>> {
        self.forwards(Id::ZERO).next()
    }

    pub fn last(&self) -> Option<Record<'_>> {
        self.backwards(Id::MAX).next()
    }

    /// Zero if there is no entry.
    pub fn first_id(&self) -> Id {
        self.first().map_or(Id::ZERO, |record| record.id)
    }

    pub fn get(&self, id: Id) -> Option<Record<'_>> {
        self.nodes.holding(id)?.records(id).next().filter(|record| record.id == id)
    }

    /// The id must be above [`last_id`](Self::last_id).
    #[inline]
    pub fn append<'a>(
        &mut self,
        id: Id,
        fields: impl Pairs<'a>,
        settings: &Settings,
    ) -> Result<(), TooLarge> {
        debug_assert!(id > self.last_id);
        let measures = Measures::of(fields.clone());
        if measures.text_bytes > MAX_ENTRY_BYTES {
            return Err(TooLarge);
        }
        // Trimming can leave a node of deleted entries, and the last id may since have been set below it.
        while let Some(tail) = self.nodes.last().filter(|tail| tail.base >= id) {
            self.nodes.remove(tail.base);
        }
        if !self.nodes.last().is_some_and(|tail| tail.has_room_for(&measures, settings)) {
            self.nodes.push(Node::new(id, fields.clone(), &measures, self.nodes.last()));
        }
        self.nodes.last_mut().expect("there is a node").push(id, fields, &measures);
        (self.len, self.last_id, self.added) = (self.len + 1, id, self.added.wrapping_add(1));
        Ok(())
    }

    /// Says whether the entry was there.
    pub fn delete(&mut self, id: Id) -> bool {
        let Some((base, live)) = self.nodes.holding(id).map(|node| (node.base, node.live())) else {
            return false;
        };
        if self.nodes.delete_from(base, |node| node.delete(id).into()) == 0 {
            return false;
        }
        if live == 1 {
            self.nodes.remove(base);
        }
        self.len -= 1;
        self.max_deleted_id = self.max_deleted_id.max(id);
        true
    }

    /// Deletes old entries.
    #[inline]
    pub fn trim(&mut self, trim: &Trim, groups: &mut Groups, offcuts: &mut Offcuts) -> Trimmed {
        let (len_before, mut last_spared, mut last_judged) = (self.len, None, Id::ZERO);
        loop {
            let (excess, min_id) = match trim.threshold {
                Threshold::MaxLen(most) if self.len <= most => break,
                Threshold::MaxLen(most) => (self.len - most, None),
                Threshold::MinId(id) => (usize::MAX, Some(id)),
            };
            let Some(node) = last_spared.map_or(self.nodes.first(), |base| self.nodes.after(base)) else {
                break;
            };
            let (base, live) = (node.base, node.live());
            if trim.limit.is_some_and(|limit| len_before - self.len + live > limit) {
                break;
            }
            let is_all_old = live <= excess && min_id.is_none_or(|min_id| node.last < min_id);
            let deleted = match trim.references {
                References::Keep if is_all_old => live,
                References::Keep if trim.limit.is_some() => break,
                references => self.nodes.delete_from(base, |node| {
                    node.trim(excess, min_id, |id| {
                        last_judged = id;
                        groups.let_go(id, references)
                    })
                }),
            };
            self.len -= deleted;
            if !is_all_old {
                break;
            }
            if deleted == live {
                if last_spared.is_none() && (trim.references == References::Keep || groups.iter().len() == 0)
                {
                    let allowance = trim.limit.map_or(usize::MAX, |limit| limit - (len_before - self.len));
                    self.cut_pages(trim.threshold, allowance, offcuts);
                }
                self.nodes.remove(base);
            } else {
                last_spared = Some(base);
            }
        }
        // Where entries may be spared, a length does not say how far the trim went.
        let threshold = if trim.references == References::Respect && groups.iter().len() > 0 {
            last_judged.next().map_or(Threshold::MaxLen(0), Threshold::MinId)
        } else {
            Threshold::MaxLen(self.len)
        };
        Trimmed { count: len_before - self.len, threshold, references: trim.references }
    }

    /// Deletes whole pages of old entries from behind the first node, without a look at the entries.
    #[inline(never)]
    fn cut_pages(&mut self, threshold: Threshold, allowance: usize, offcuts: &mut Offcuts) {
        let mut len = 0;
        let cut = self.nodes.cut_pages(|page| {
            let is_old = match threshold {
                Threshold::MaxLen(most) => self.len - len - page.live > most,
                Threshold::MinId(id) => page.last() < id,
            };
            let goes = is_old && len + page.live <= allowance;
            len += if goes { page.live } else { 0 };
            goes
        });
        if let Some(nodes) = cut {
            self.len -= len;
            offcuts.add(Contents { log: Log { nodes, len, ..Log::default() }, ..Contents::default() }.into());
        }
    }

    /// How many entries had been added when `id` was, if deletions and trimming leave a way to tell.
    pub fn added_up_to(&self, id: Id, first_id: Id) -> Option<i64> {
        if self.added == 0 || self.is_empty() && id <= self.last_id {
            return Some(self.added);
        }
        if id != Id::ZERO && id < self.max_deleted_id || id > self.last_id {
            return None;
        }
        if id == self.last_id {
            return Some(self.added);
        }
        let is_known = self.max_deleted_id < first_id && id <= first_id;
        is_known.then(|| self.added.wrapping_sub(self.len as i64).wrapping_add((id == first_id).into()))
    }

    /// Whether `id` or a later entry has been deleted.
    pub(super) fn has_gap_from(&self, id: Id) -> bool {
        self.max_deleted_id != Id::ZERO && self.max_deleted_id >= id
    }

    #[inline]
    pub(crate) fn prefetch_ends(&self) {
        self.nodes.first().into_iter().for_each(Node::prefetch_start);
        self.nodes.last().into_iter().for_each(Node::prefetch_end);
    }
}
