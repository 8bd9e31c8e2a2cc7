//! The slot tables of one database, allocated a group at a time.

use slotwise_config::Victims;

use super::POSITION_BITS;
use super::bucket::{Bucket, LANES, Lanes};
use super::segment::Segment;
use super::slot_table::SlotTable;
use crate::prefetch::prefetch;
use crate::sizes::{Bin, Sizes};
use crate::{DbStats, Entry, EntryRef, Key, NEVER, SLOT_COUNT, UnixMs};

const GROUP_SLOTS: usize = 64;
/// What a snapshot's walk counts for a value outside its entry, and for each entry or segment that it looks at.
const OBJECT_BYTES: usize = 16 * 1024;
const VISIT_BYTES: usize = 64;

/// A place in the order of slots and hashes. It means the same at every table size and shard count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor(pub u64);

impl Cursor {
    pub const END: Cursor = Cursor::at_slot(SLOT_COUNT);

    pub(crate) const fn at_slot(slot: usize) -> Cursor {
        Cursor((slot as u64) << POSITION_BITS)
    }

    pub(crate) fn slot(self) -> usize {
        (self.0 >> POSITION_BITS) as usize
    }
}

#[repr(C, align(32))]
struct Group {
    tables: [SlotTable; GROUP_SLOTS],
}

/// What is known of a group without reading it.
struct GroupHeader {
    group: Option<Box<Group>>,
    len: usize,
    /// How many of its keys have deadlines.
    expiring: usize,
    earliest: UnixMs,
}

pub(crate) struct Db {
    /// Empty until the first write.
    groups: Vec<GroupHeader>,
    pub stats: DbStats,
    pub sizes: Sizes,
    /// No entry expires before this.
    pub earliest: UnixMs,
    /// Flips when a snapshot begins, which marks every entry as not yet copied.
    epoch: bool,
    pub saving: Option<Box<Saving>>,
}

/// A database's share of a running snapshot.
pub(crate) struct Saving {
    /// Its number at the snapshot's instant.
    pub number: usize,
    pub copies: Vec<Entry>,
    cursor: Cursor,
}

impl Saving {
    /// Returns about how many bytes it will take to save.
    #[inline(never)]
    fn copy(&mut self, entry: EntryRef) -> usize {
        let copy = entry.copy_as(entry.key());
        copy.view().set_clock(entry.clock());
        self.copies.push(copy);
        entry.key().len() + entry.object().map_or(entry.inline().len(), |_| OBJECT_BYTES)
    }
}

impl Default for Db {
    fn default() -> Self {
        Db {
            groups: Vec::new(),
            stats: DbStats::default(),
            sizes: Sizes::default(),
            earliest: NEVER,
            epoch: false,
            saving: None,
        }
    }
}

/// A lookup whose memory is being fetched. Each stage reads what the one before it asked for.
#[derive(Clone, Copy)]
pub struct Prefetch<'a> {
    table: &'a SlotTable,
    hash: u64,
}

impl<'a> Prefetch<'a> {
    /// Probably the key's entry, since only its tag is compared.
    #[inline]
    pub fn likely_entry(&self) -> Option<EntryRef<'a>> {
        self.table.segment(self.hash).likely_entry(self.hash)
    }

    #[inline(always)]
    pub fn bucket(&self) {
        self.table.segment(self.hash).prefetch_bucket(self.hash);
    }

    #[inline(always)]
    pub fn entry(&self) {
        self.table.segment(self.hash).prefetch_entry(self.hash);
    }
}

impl GroupHeader {
    fn tables(&self) -> &[SlotTable] {
        self.group.as_ref().map_or(&[], |group| &group.tables)
    }

    /// The entries in these lanes, from about the one with this rank and once round the group.
    fn entries_from(
        &self,
        mut rank: usize,
        lanes: impl Fn(&Bucket) -> Lanes + Copy,
        chance: usize,
    ) -> impl Iterator<Item = EntryRef<'_>> {
        let holds_rank = |table: &SlotTable| rank.checked_sub(table.len()).map(|rest| rank = rest).is_none();
        let first = self.tables().iter().position(holds_rank).unwrap_or(0);
        let segments =
            rotated(self.tables(), first).flat_map(move |table| rotated(table.segments(), chance >> 8));
        segments.flat_map(move |segment| rotated(segment.buckets(), chance)).flat_map(move |bucket| {
            // A sample that always began at the first lane would never reach the keys in the last ones.
            lanes(bucket).starting_at((chance >> 32) % LANES).map(|lane| {
                bucket.prefetch_entry(lane);
                bucket.entry(lane)
            })
        })
    }
}

impl Db {
    #[inline]
    fn table(&self, slot: usize) -> Option<&SlotTable> {
        Some(&self.groups.get(slot / GROUP_SLOTS)?.group.as_ref()?.tables[slot % GROUP_SLOTS])
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<EntryRef<'_>> {
        self.table(key.slot().into())?.segment(key.hash()).get(key)
    }

    #[inline(always)]
    pub fn prefetch(&self, slot: u16, hash: u64) -> Option<Prefetch<'_>> {
        let table = self.table(slot.into())?;
        prefetch(table);
        Some(Prefetch { table, hash })
    }

    /// Lets `change` create, replace or remove the key's entry. Every change to a table comes through here.
    #[inline]
    pub fn alter<R>(&mut self, key: Key, change: impl FnOnce(&mut Option<Entry>) -> R) -> R {
        if self.groups.is_empty() {
            self.groups.resize_with(SLOT_COUNT / GROUP_SLOTS, || GroupHeader {
                group: None,
                len: 0,
                expiring: 0,
                earliest: NEVER,
            });
        }
        let slot = usize::from(key.slot());
        let header = &mut self.groups[slot / GROUP_SLOTS];
        let mut result = None;
        header.group.get_or_insert_with(new_group).tables[slot % GROUP_SLOTS].alter(key, |place| {
            let before = place.as_ref().map(|entry| entry.view().deadline());
            self.stats.with_expiring_fields -= usize::from(has_expiring_fields(place));
            if let Some(unsaved) = place.as_ref().filter(|entry| entry.view().epoch() != self.epoch) {
                self.saving.as_mut().expect("a snapshot is running").copy(unsaved.view());
            }
            let old_bin = Bin::of(place);
            result = Some(change(place));
            let new_bin = Bin::of(place);
            if old_bin != new_bin {
                self.sizes.shift(key, old_bin, new_bin);
            }
            place.iter().for_each(|entry| entry.view().set_epoch(self.epoch));
            self.stats.with_expiring_fields += usize::from(has_expiring_fields(place));
            let after = place.as_ref().map(|entry| entry.view().deadline());
            if before != after {
                header.len = header.len + usize::from(after.is_some()) - usize::from(before.is_some());
                header.expiring = header.expiring + usize::from(after.flatten().is_some())
                    - usize::from(before.flatten().is_some());
                self.stats.replace(before, after);
            }
            let due = place.as_ref().map_or(NEVER, |entry| entry.view().due());
            if due < header.earliest {
                header.earliest = due;
                self.earliest = self.earliest.min(due);
            }
            due
        });
        result.expect("the table always calls back")
    }

    /// Visits a bucket's worth of entries from `cursor`, and returns the cursor after them.
    /// An empty slot is passed over whole.
    pub fn scan<'a>(&'a self, cursor: Cursor, visit: impl FnMut(EntryRef<'a>)) -> Cursor {
        let (slot, position) = (cursor.slot(), cursor.0 % (1 << POSITION_BITS));
        match self.table(slot).filter(|table| table.len() != 0) {
            Some(table) => {
                let next = table.segment(position << (u64::BITS - POSITION_BITS)).scan(position, visit);
                Cursor(Cursor::at_slot(slot).0 + next)
            }
            None => Cursor::at_slot(slot + 1),
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = EntryRef<'_>> {
        self.groups
            .iter()
            .flat_map(GroupHeader::tables)
            .flat_map(SlotTable::segments)
            .flat_map(Segment::fetched_entries)
    }

    pub fn begin_snapshot(&mut self, number: usize) {
        if self.stats.keys != 0 {
            self.epoch = !self.epoch;
            self.saving = Some(Box::new(Saving { number, copies: Vec::new(), cursor: Cursor::default() }));
        }
    }

    /// Copies entries that the snapshot still lacks, until `budget` runs out. Returns whether it has them all.
    pub fn walk(&mut self, budget: &mut usize) -> bool {
        let Some(mut saving) = self.saving.take() else { return true };
        while *budget > 0
            && let Some(slot) = self.next_used_slot(saving.cursor.slot())
        {
            let position = saving.cursor.0.saturating_sub(Cursor::at_slot(slot).0);
            let segment = self
                .table(slot)
                .expect("the slot is in use")
                .segment(position << (u64::BITS - POSITION_BITS));
            *budget = budget.saturating_sub(VISIT_BYTES);
            // A segment that is left half done is read again, and its marks say what is left.
            let whole = segment.fetched_entries().filter(|entry| entry.epoch() != self.epoch).all(|entry| {
                *budget = budget.saturating_sub(saving.copy(entry) + VISIT_BYTES);
                entry.set_epoch(self.epoch);
                *budget > 0
            });
            saving.cursor = Cursor(Cursor::at_slot(slot).0 + if whole { segment.end() } else { position });
        }
        self.saving = Some(saving);
        *budget > 0
    }

    /// Moves the first segment from `cursor` on to new allocations, and returns the cursor after it.
    pub fn relocate(&mut self, cursor: Cursor, visit: impl FnMut(EntryRef)) -> Cursor {
        let Some(slot) = self.next_used_slot(cursor.slot()) else { return Cursor::END };
        let position = cursor.0.saturating_sub(Cursor::at_slot(slot).0);
        let group = self.groups[slot / GROUP_SLOTS].group.as_mut().expect("the slot is in use");
        let segment = group.tables[slot % GROUP_SLOTS].segment_mut(position << (u64::BITS - POSITION_BITS));
        segment.relocate(visit);
        Cursor(Cursor::at_slot(slot).0 + segment.end())
    }

    /// The first slot from `slot` on that has a key.
    pub fn next_used_slot(&self, slot: usize) -> Option<usize> {
        let groups =
            self.groups.iter().enumerate().skip(slot / GROUP_SLOTS).filter(|(_, header)| header.len != 0);
        let mut tables = groups.flat_map(|(at, header)| {
            (at * GROUP_SLOTS..).zip(header.tables()).skip(slot.saturating_sub(at * GROUP_SLOTS))
        });
        tables.find(|(_, table)| table.len() != 0).map(|(slot, _)| slot)
    }

    pub fn slot_len(&self, slot: u16) -> usize {
        self.table(slot.into()).map_or(0, SlotTable::len)
    }

    /// The entry with this rank in an arbitrary order.
    pub fn nth(&self, mut rank: usize) -> Option<EntryRef<'_>> {
        let mut holds_rank = |len: usize| rank.checked_sub(len).map(|rest| rank = rest).is_none();
        let header = self.groups.iter().find(|header| holds_rank(header.len))?;
        let table = header.tables().iter().find(|table| holds_rank(table.len()))?;
        let segment = table.segments().iter().find(|segment| holds_rank(segment.len()))?;
        segment.entries().nth(rank)
    }

    pub fn count(&self, victims: Victims) -> usize {
        match victims {
            Victims::None => 0,
            Victims::WithDeadline => self.stats.expiring,
            Victims::All => self.stats.keys,
        }
    }

    /// Passes over `skip` victims, and then takes one to `run` neighbours at every `stride`th.
    /// It leaves in `skip` what the next database should pass over.
    pub fn sample<'a>(
        &'a self,
        victims: Victims,
        (skip, stride): (&mut usize, usize),
        run: usize,
        rng: &mut fastrand::Rng,
        sample: &mut Vec<EntryRef<'a>>,
    ) {
        for header in &self.groups {
            let count = if victims == Victims::All { header.len } else { header.expiring };
            while *skip < count {
                let (chance, before) = (rng.usize(..), sample.len());
                if victims == Victims::All {
                    sample.extend(header.entries_from(*skip, Bucket::occupied, chance).take(run));
                } else {
                    let (rank, has_deadline) =
                        (rng.usize(..header.len), |entry: &EntryRef| entry.deadline().is_some());
                    sample.extend(
                        header.entries_from(rank, Bucket::timed, chance).filter(has_deadline).take(run),
                    );
                    // Buckets do not mark deadlines that are thousands of years away.
                    if sample.len() == before {
                        sample.extend(header.entries_from(rank, Bucket::occupied, chance).find(has_deadline));
                    }
                }
                *skip += stride;
            }
            *skip -= count;
        }
    }

    /// Reports entries due before `horizon` until `budget` runs out. The caller must then alter each one.
    pub fn collect_due(&mut self, horizon: UnixMs, budget: &mut usize, due: &mut impl FnMut(EntryRef)) {
        if self.earliest >= horizon {
            return;
        }
        for header in self.groups.iter_mut().filter(|header| header.earliest < horizon) {
            let mut earliest = NEVER;
            for segment in
                header.group.iter_mut().flat_map(|group| &mut group.tables).flat_map(SlotTable::segments_mut)
            {
                if segment.earliest < horizon {
                    if *budget == 0 {
                        return;
                    }
                    *budget = budget.saturating_sub(segment.collect_due(horizon, due));
                }
                earliest = earliest.min(segment.earliest);
            }
            header.earliest = earliest;
        }
        self.earliest = self.groups.iter().map(|header| header.earliest).min().unwrap_or(NEVER);
    }
}

fn rotated<T>(items: &[T], by: usize) -> impl Iterator<Item = &T> {
    let (head, tail) = items.split_at(if items.len() > 1 { by % items.len() } else { 0 });
    tail.iter().chain(head)
}

#[inline]
fn has_expiring_fields(place: &Option<Entry>) -> bool {
    place.as_ref().is_some_and(|entry| entry.view().field_deadline().is_some())
}

#[cold]
fn new_group() -> Box<Group> {
    Box::new(Group { tables: std::array::from_fn(|_| SlotTable::default()) })
}
