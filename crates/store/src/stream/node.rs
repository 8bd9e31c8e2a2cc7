//! A run of entries in one buffer, which clones share.
//!
//! ```text
//! node:  the field names of its first entry, then entries
//! entry: varint(body length, flags), varint(ms past the base), varint(sequence), body
//! body:  the values, or with OWN_NAMES the names and values in turn
//! ```

use std::iter::{self, repeat_n};

use triomphe::Arc;

use super::Id;
use crate::defragment::Budget;
use crate::footprint::ARC_BYTES;
use crate::packed::{Elements, encode, encoded_len};
use crate::prefetch::prefetch;
use crate::{Settings, listpack_size};

const DELETED: u8 = 1;
const OWN_NAMES: u8 = 2;
const FLAG_BITS: u32 = 2;
/// Three varints: a length below 2^35 and two 64-bit numbers.
const MAX_HEADER_BYTES: usize = 26;
/// A node closes here whatever the settings allow, since a write may have to copy all of it.
const MAX_BYTES: usize = 1 << 20;
/// The most room that a new node reserves on the evidence of the one before it.
const MAX_RESERVED_BYTES: usize = 4096;

/// An entry's fields, as names and values.
pub trait Pairs<'a>: Iterator<Item = (&'a [u8], &'a [u8])> + Clone {}

impl<'a, T: Iterator<Item = (&'a [u8], &'a [u8])> + Clone> Pairs<'a> for T {}

/// One entry of a stream.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub id: Id,
    shared_names: Option<&'a [u8]>,
    body: &'a [u8],
}

impl<'a> Record<'a> {
    #[inline]
    pub fn field_count(&self) -> usize {
        match self.shared_names {
            Some(names) => Elements::new(names).count(),
            None => Elements::new(self.body).count() / 2,
        }
    }

    #[inline]
    pub fn fields(&self) -> impl Pairs<'a> + use<'a> {
        let (mut names, mut body) = (self.shared_names.map(Elements::new), Elements::new(self.body));
        iter::from_fn(move || Some((names.as_mut().unwrap_or(&mut body).next()?, body.next()?)))
    }
}

/// What the names, or the values, of a new entry add up to.
#[derive(Clone, Copy, Default)]
struct Size {
    packed: usize,
    in_listpack: usize,
}

impl Size {
    #[inline]
    fn add(&mut self, text: &[u8]) {
        self.packed += encoded_len(text.len());
        self.in_listpack += listpack_size::text(text);
    }
}

#[derive(Default)]
pub(super) struct Measures {
    pub text_bytes: usize,
    count: usize,
    names: Size,
    values: Size,
}

impl Measures {
    #[inline]
    pub fn of<'a>(fields: impl Pairs<'a>) -> Measures {
        let mut measures = Measures::default();
        for (name, value) in fields {
            measures.text_bytes += name.len() + value.len();
            measures.count += 1;
            measures.names.add(name);
            measures.values.add(value);
        }
        measures
    }
}

/// An entry, which may be deleted, and where it lies.
struct Slot {
    id: Id,
    flags: u8,
    start: usize,
    body: usize,
    end: usize,
}

#[derive(Clone)]
pub(super) struct Node {
    /// Has room to spare after `end`.
    bytes: Arc<[u8]>,
    /// The id of the first entry written. No live entry has a lower one.
    pub base: Id,
    /// The id of the last entry written. No live entry has a higher one.
    pub last: Id,
    names_end: u32,
    /// Trimming only moves this, so it never has to copy a shared buffer.
    start: u32,
    end: u32,
    live: u32,
    written: u32,
    /// Without the two counts, whose size varies.
    listpack_bytes: u32,
}

impl Node {
    pub fn relocate(&mut self, budget: &mut Budget) {
        budget.relocate_bytes(&mut self.bytes);
    }

    /// An empty node for the entry that is about to be pushed.
    pub fn new<'a>(base: Id, fields: impl Pairs<'a>, measures: &Measures, previous: Option<&Node>) -> Node {
        let Measures { count, names, values, .. } = *measures;
        let likely = previous.map_or(0, |node| (node.end as usize * 17 / 16).min(MAX_RESERVED_BYTES));
        let mut bytes = zeros(likely.max(names.packed + MAX_HEADER_BYTES + values.packed));
        fields.fold(Arc::get_mut(&mut bytes).expect("it is new"), |room, (name, _)| encode(room, name));
        let listpack_bytes =
            listpack_size::EMPTY + listpack_size::count(count) + names.in_listpack + listpack_size::count(0);
        let (start, listpack_bytes) = (narrow(names.packed), narrow(listpack_bytes));
        let last = base;
        Node { bytes, base, last, names_end: start, start, end: start, live: 0, written: 0, listpack_bytes }
    }

    #[inline]
    pub fn live(&self) -> usize {
        self.live as usize
    }

    pub fn footprint(&self) -> usize {
        ARC_BYTES + self.bytes.len()
    }

    #[inline]
    fn names(&self) -> &[u8] {
        &self.bytes[..self.names_end as usize]
    }

    #[inline]
    pub fn has_room_for(&self, measures: &Measures, settings: &Settings) -> bool {
        let or_unlimited = |limit| if limit == 0 { usize::MAX } else { limit };
        let counts =
            listpack_size::count(self.live()) + listpack_size::count(self.written as usize - self.live());
        let bytes = self.listpack_bytes as usize + counts + measures.text_bytes;
        bytes < or_unlimited(settings.stream_node_max_bytes).min(MAX_BYTES)
            && (self.written as usize) < or_unlimited(settings.stream_node_max_entries)
    }

    #[inline]
    pub fn push<'a>(&mut self, id: Id, fields: impl Pairs<'a>, measures: &Measures) {
        let Measures { count, names, values, .. } = *measures;
        let shares_names = Elements::new(self.names()).eq(fields.clone().map(|(name, _)| name));
        let (flags, body_len, in_listpack) = if shares_names {
            (0, values.packed, listpack_size::count(count + 3))
        } else {
            let counts = listpack_size::count(count) + listpack_size::count(2 * count + 4);
            (OWN_NAMES, names.packed + values.packed, counts + names.in_listpack)
        };
        let (ms, seq_delta) = (id.ms - self.base.ms, id.seq.wrapping_sub(self.base.seq));
        let header = listpack_size::count(0) + listpack_size::integer(ms as i64);
        let added = header + listpack_size::integer(seq_delta as i64) + in_listpack + values.in_listpack;
        self.listpack_bytes += narrow(added);

        let end = self.end as usize;
        let bytes = self.writable(end + MAX_HEADER_BYTES + body_len);
        let mut at = put_varint(bytes, end, (body_len as u64) << FLAG_BITS | u64::from(flags));
        at = put_varint(bytes, at, ms);
        at = put_varint(bytes, at, if ms == 0 { seq_delta } else { id.seq });
        fields.fold(&mut bytes[at..], |room, (name, value)| {
            encode(if shares_names { room } else { encode(room, name) }, value)
        });
        (self.end, self.last) = (narrow(at + body_len), id);
        self.live += 1;
        self.written += 1;
    }

    /// The buffer, unshared and at least `len` long.
    #[inline]
    fn writable(&mut self, len: usize) -> &mut [u8] {
        if len > self.bytes.len() {
            self.move_to(len.max(self.bytes.len() * 2));
        } else if !self.bytes.is_unique() {
            self.move_to(self.bytes.len());
        }
        Arc::get_mut(&mut self.bytes).expect("it is unshared")
    }

    #[cold]
    fn move_to(&mut self, capacity: usize) {
        let (mut moved, end) = (zeros(capacity), self.end as usize);
        Arc::get_mut(&mut moved).expect("it is new")[..end].copy_from_slice(&self.bytes[..end]);
        self.bytes = moved;
    }

    /// Gives back spare room, if that is worth a copy.
    pub fn close(&mut self) {
        let end = self.end as usize;
        if self.bytes.len() - end > MAX_HEADER_BYTES + end / 8 {
            self.move_to(end);
        }
    }

    #[inline(always)]
    fn slot(&self, start: usize) -> Option<Slot> {
        if start == self.end as usize {
            return None;
        }
        let mut body = start;
        let mut next = || take_varint(&self.bytes, &mut body);
        let (header, ms, seq) = (next(), next(), next());
        let id = Id { ms: self.base.ms + ms, seq: if ms == 0 { self.base.seq + seq } else { seq } };
        Some(Slot { id, flags: header as u8, start, body, end: body + (header >> FLAG_BITS) as usize })
    }

    #[inline]
    fn live_slots(&self) -> impl Iterator<Item = Slot> {
        let mut at = self.start as usize;
        iter::from_fn(move || self.slot(at).inspect(|slot| at = slot.end))
            .filter(|slot| slot.flags & DELETED == 0)
    }

    /// The entries from `first` on.
    #[inline]
    pub fn records(&self, first: Id) -> impl Iterator<Item = Record<'_>> {
        self.live_slots().skip_while(move |slot| slot.id < first).map(|slot| Record {
            id: slot.id,
            shared_names: (slot.flags & OWN_NAMES == 0).then(|| self.names()),
            body: &self.bytes[slot.body..slot.end],
        })
    }

    /// Says whether the entry was there.
    pub fn delete(&mut self, id: Id) -> bool {
        let found = self.live_slots().find(|slot| slot.id >= id).filter(|slot| slot.id == id);
        found.inspect(|slot| self.bury(slot)).is_some()
    }

    #[inline]
    fn bury(&mut self, slot: &Slot) {
        if slot.start == self.start as usize {
            self.start = slot.end as u32;
        } else {
            self.writable(0)[slot.start] |= DELETED;
        }
        self.live -= 1;
    }

    /// Deletes the oldest entries that `may_go`, up to `most` of them and short of `min_id`. Counts them.
    #[inline]
    pub fn trim(&mut self, most: usize, min_id: Option<Id>, mut may_go: impl FnMut(Id) -> bool) -> usize {
        let (mut at, mut deleted) = (self.start as usize, 0);
        while deleted < most
            && let Some(slot) = self.slot(at)
            && min_id.is_none_or(|min_id| slot.id < min_id)
        {
            if slot.flags & DELETED == 0 {
                if may_go(slot.id) {
                    self.bury(&slot);
                    deleted += 1;
                }
            } else if slot.start == self.start as usize {
                self.start = slot.end as u32;
            }
            at = slot.end;
        }
        deleted
    }

    #[inline]
    pub fn prefetch_start(&self) {
        prefetch((*self.bytes).as_ptr().wrapping_add(self.start as usize));
    }

    /// Asks for the reference count and names, and for where the next entry will go.
    #[inline]
    pub fn prefetch_end(&self) {
        prefetch((*self.bytes).as_ptr());
        let end = (*self.bytes).as_ptr().wrapping_add(self.end as usize);
        prefetch(end);
        prefetch(end.wrapping_add(63));
    }
}

fn zeros(len: usize) -> Arc<[u8]> {
    repeat_n(0, len).collect()
}

#[inline]
fn narrow(size: usize) -> u32 {
    u32::try_from(size).expect("the size of an entry is limited")
}

/// Returns where the number ends.
#[inline]
fn put_varint(bytes: &mut [u8], mut at: usize, mut value: u64) -> usize {
    while value >= 0x80 {
        bytes[at] = value as u8 | 0x80;
        (at, value) = (at + 1, value >> 7);
    }
    bytes[at] = value as u8;
    at + 1
}

#[inline(always)]
fn take_varint(bytes: &[u8], at: &mut usize) -> u64 {
    let (mut value, mut shift) = (0, 0);
    loop {
        let byte = bytes[*at];
        *at += 1;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return value;
        }
        shift += 7;
    }
}
