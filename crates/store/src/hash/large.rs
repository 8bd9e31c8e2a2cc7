//! A large hash: a table of records, and a schedule of the fields that have deadlines.
//!
//! ```text
//! record: head, [name length: 4 bytes], name, [deadline: 6 bytes], value
//! ```
//!
//! The head's top bit says whether there is a deadline. The rest is the name's length, unless that is long.

use super::schedule::{Mark, Schedule};
use super::{DEADLINE_BYTES, Field, StoredDeadline, deadline_after};
use crate::defragment::Budget;
use crate::dict::{Dict, Layout};
use crate::key::hash_of;
use crate::probe::Walk;
use crate::{Probe, Samples, Ttl, UnixMs};

const HAS_DEADLINE: u8 = 0x80;
const LONG_NAME: u8 = 0x7f;

struct Records;

impl Layout for Records {
    #[inline]
    fn key(record: &[u8]) -> &[u8] {
        split_name(record).0
    }
}

/// The name, and what follows it.
#[inline]
fn split_name(record: &[u8]) -> (&[u8], &[u8]) {
    match record[0] & LONG_NAME {
        LONG_NAME => {
            let (len, rest) = record[1..].split_first_chunk().expect("a long name has its length");
            rest.split_at(u32::from_le_bytes(*len) as usize)
        }
        len => record[1..].split_at(len.into()),
    }
}

#[inline]
fn decode(record: &[u8]) -> Field<'_> {
    let (name, rest) = split_name(record);
    match record[0] & HAS_DEADLINE {
        0 => Field { name, value: rest, deadline: None },
        _ => Field { name, value: &rest[DEADLINE_BYTES..], deadline: StoredDeadline::read(rest) },
    }
}

fn mark_of(name: &[u8], deadline: UnixMs) -> Mark {
    Mark { deadline, hash: hash_of(name) as u32 }
}

#[derive(Clone, Default)]
pub(crate) struct Large {
    table: Dict<Records>,
    schedule: Schedule,
}

const _: () = assert!(size_of::<Large>() <= 64);

impl Large {
    pub fn relocate(&mut self, first: usize, budget: &mut Budget) -> Option<usize> {
        self.table.relocate(first, budget)
    }

    pub fn is_slow_to_free(&self) -> bool {
        self.table.is_slow_to_free()
    }

    pub fn footprint(&self, samples: Samples) -> usize {
        self.table.footprint(samples) + self.schedule.footprint(samples)
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.table.len()
    }

    #[inline]
    pub(super) fn get(&self, name: &[u8]) -> Option<Field<'_>> {
        self.table.get(name).map(decode)
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = Field<'_>> {
        self.table.records().map(decode)
    }

    pub(super) fn scan<'a>(&'a self, cursor: u64, count: usize, mut visit: impl FnMut(Field<'a>)) -> u64 {
        self.table.scan(cursor, count, |record| visit(decode(record)))
    }

    pub(super) fn random(&self, rng: &mut fastrand::Rng) -> Option<Field<'_>> {
        self.table.random(rng).map(decode)
    }

    #[inline]
    pub(super) fn probe(&self, name: &[u8]) -> Probe<'_> {
        Probe(Walk::Dict(self.table.probe(name)))
    }

    pub(super) fn earliest_deadline(&self) -> Option<UnixMs> {
        self.schedule.first().map(|mark| mark.deadline)
    }

    /// Says whether the field is new.
    pub(super) fn set(&mut self, name: &[u8], value: &[u8], ttl: Ttl) -> bool {
        let place = self.table.place(name);
        let old = place.record().map(|record| decode(record).deadline);
        let deadline = deadline_after(ttl, old.flatten());
        let len = u32::try_from(name.len()).expect("an argument's length fits in 32 bits");
        let short_len = len.min(LONG_NAME.into()) as u8;
        let head = short_len | deadline.map_or(0, |_| HAS_DEADLINE);
        let long_len = &len.to_le_bytes()[..if short_len == LONG_NAME { 4 } else { 0 }];
        match (long_len, deadline) {
            ([], None) => place.set(&[&[head], name, value]),
            _ => place.set(&[&[head], long_len, name, StoredDeadline::new(deadline).bytes(), value]),
        }
        self.reschedule(name, old.flatten(), deadline);
        old.is_none()
    }

    /// Says whether the field existed.
    pub(super) fn remove(&mut self, name: &[u8]) -> bool {
        let place = self.table.place(name);
        let deadline = place.record().and_then(|record| decode(record).deadline);
        let existed = place.remove();
        self.reschedule(name, deadline, None);
        existed
    }

    #[inline]
    fn reschedule(&mut self, name: &[u8], from: Option<UnixMs>, to: Option<UnixMs>) {
        if from != to {
            from.into_iter().for_each(|deadline| self.schedule.remove(mark_of(name, deadline)));
            to.into_iter().for_each(|deadline| self.schedule.insert(mark_of(name, deadline)));
        }
    }

    /// Removes up to `limit` expired fields, and returns how many.
    pub(super) fn remove_earliest(
        &mut self,
        now: UnixMs,
        limit: usize,
        mut gone: impl FnMut(&[u8]),
    ) -> usize {
        let (mut count, mut name) = (0, Vec::new());
        while let Some(mark) = self.schedule.first().filter(|mark| mark.deadline < now && count < limit) {
            self.name_at(mark).clone_into(&mut name);
            self.remove(&name);
            gone(&name);
            count += 1;
        }
        count
    }

    /// The low half of a hash is the cursor at which a scan reads that hash's bucket.
    fn name_at(&self, mark: Mark) -> &[u8] {
        let mut found = None;
        self.scan(mark.hash.into(), 1, |Field { name, deadline, .. }| {
            if found.is_none() && deadline == Some(mark.deadline) && mark_of(name, mark.deadline) == mark {
                found = Some(name);
            }
        });
        found.expect("every mark has its field")
    }
}
