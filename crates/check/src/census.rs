//! Counts keys by database and type, and remembers the largest.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use indicatif::HumanBytes;
use slotwise_rdb::quoted;
use slotwise_store::{EntryRef, Kind, Samples};

const LARGEST_KEYS: usize = 10;
const SIZE_SAMPLES: usize = 64;

#[derive(Clone, Copy, Default)]
struct Tally {
    keys: u64,
    with_deadline: u64,
    bytes: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct LargeKey {
    bytes: u64,
    db: usize,
    kind: &'static str,
    quoted_name: String,
}

#[derive(Default)]
pub struct Census {
    /// By database, and by the number of the type.
    tallies: BTreeMap<(usize, u8), (Kind, Tally)>,
    largest: BTreeSet<LargeKey>,
    pub libraries: usize,
}

impl Census {
    pub fn count(&mut self, db: usize, entry: EntryRef) {
        let (kind, bytes) = (entry.kind(), entry.footprint(Samples::at_most(SIZE_SAMPLES)) as u64);
        self.add(db, kind, Tally { keys: 1, with_deadline: entry.deadline().is_some().into(), bytes });
        if self.largest.len() < LARGEST_KEYS || self.largest.first().is_some_and(|least| least.bytes < bytes)
        {
            self.rank(LargeKey { bytes, db, kind: kind.name(), quoted_name: quoted(entry.key()) });
        }
    }

    pub fn merge(&mut self, other: Census) {
        other.tallies.into_iter().for_each(|((db, _), (kind, tally))| self.add(db, kind, tally));
        other.largest.into_iter().for_each(|key| self.rank(key));
    }

    fn add(&mut self, db: usize, kind: Kind, more: Tally) {
        let (_, tally) = self.tallies.entry((db, kind as u8)).or_insert((kind, Tally::default()));
        tally.keys += more.keys;
        tally.with_deadline += more.with_deadline;
        tally.bytes += more.bytes;
    }

    fn rank(&mut self, key: LargeKey) {
        self.largest.insert(key);
        if self.largest.len() > LARGEST_KEYS {
            self.largest.pop_first();
        }
    }

    pub fn show(&self, out: &mut impl Write) -> io::Result<()> {
        let keys: u64 = self.tallies.values().map(|(_, tally)| tally.keys).sum();
        writeln!(out, "Keys: {keys}, function libraries: {}", self.libraries)?;
        if keys == 0 {
            return Ok(());
        }
        writeln!(out, "\n   db  type          keys  with deadline       memory")?;
        for ((db, _), (kind, Tally { keys, with_deadline, bytes })) in &self.tallies {
            let (kind, memory) = (kind.name(), HumanBytes(*bytes).to_string());
            writeln!(out, "{db:>5}  {kind:<6}{keys:>12}{with_deadline:>15}{memory:>13}")?;
        }
        writeln!(out, "\n   db  type        memory  largest keys")?;
        for LargeKey { bytes, db, kind, quoted_name } in self.largest.iter().rev() {
            writeln!(out, "{db:>5}  {kind:<6}{:>12}  {quoted_name}", HumanBytes(*bytes).to_string())?;
        }
        writeln!(out)
    }
}
