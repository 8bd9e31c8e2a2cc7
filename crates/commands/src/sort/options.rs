//! SORT's arguments. The command, its key finder and its reach all read them through [`Clause`], so they agree.

use std::iter;
use std::ops::Range;

use slotwise_resp::parse_integer;
use slotwise_store::Key;
use slotwise_store::sorted_set::Direction;

use super::pattern::Pattern;
use crate::table::KeyFlags;
use crate::{Args, Error};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Comparison {
    Numeric,
    Bytewise,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Storing {
    Allowed,
    Refused,
}

enum Clause<'a> {
    Direction(Direction),
    Alpha,
    Limit(&'a [u8], &'a [u8]),
    By(Pattern<'a>),
    Get(Pattern<'a>),
    /// The destination, and how many arguments follow it.
    Store(Key<'a>, usize),
}

impl<'a> Clause<'a> {
    fn read(word: &[u8], args: &mut Args<'a>) -> Result<Self, Error> {
        Ok(match word {
            b"ASC" => Clause::Direction(Direction::Ascending),
            b"DESC" => Clause::Direction(Direction::Descending),
            b"ALPHA" => Clause::Alpha,
            b"LIMIT" => Clause::Limit(args.bytes()?, args.bytes()?),
            b"BY" => Clause::By(Pattern::parse(args.bytes()?)),
            b"GET" => Clause::Get(Pattern::parse(args.bytes()?)),
            b"STORE" => Clause::Store(args.key()?, args.len()),
            _ => return Err(Error::SYNTAX),
        })
    }

    /// Takes the arguments after the key.
    fn all(mut args: Args<'a>) -> impl Iterator<Item = Result<Self, Error>> {
        iter::from_fn(move || Some(Clause::read(&args.word()?, &mut args)))
    }
}

pub(super) struct Options<'a> {
    pub direction: Direction,
    pub comparison: Comparison,
    /// What gives each element its weight. `None` leaves the elements as they lie.
    pub by: Option<Pattern<'a>>,
    /// What is output for each element. Never empty.
    pub gets: Vec<Pattern<'a>>,
    pub destination: Option<Key<'a>>,
    offset: usize,
    count: usize,
}

impl<'a> Options<'a> {
    pub fn parse(args: Args<'a>, storing: Storing) -> Result<Self, Error> {
        let mut options = Options {
            direction: Direction::Ascending,
            comparison: Comparison::Numeric,
            by: Some(Pattern::Element),
            gets: Vec::new(),
            destination: None,
            offset: 0,
            count: usize::MAX,
        };
        let size = |text| parse_integer(text).map(usize::try_from).ok_or(Error::NOT_INTEGER);
        for clause in Clause::all(args) {
            match clause? {
                Clause::Direction(direction) => options.direction = direction,
                Clause::Alpha => options.comparison = Comparison::Bytewise,
                Clause::Limit(offset, count) => {
                    (options.offset, options.count) =
                        (size(offset)?.unwrap_or(0), size(count)?.unwrap_or(usize::MAX));
                }
                // One BY without a `*` turns sorting off, whatever others say.
                Clause::By(pattern) => options.by = options.by.and(pattern.reads_keys().then_some(pattern)),
                Clause::Get(pattern) => options.gets.push(pattern),
                Clause::Store(key, _) if storing == Storing::Allowed => options.destination = Some(key),
                Clause::Store(..) => return Err(Error::SYNTAX),
            }
        }
        if options.gets.is_empty() {
            options.gets.push(Pattern::Element);
        }
        Ok(options)
    }

    /// In a cluster, every key that a pattern can name must be in the source's slot.
    pub fn check_slots(&self, slot: u16) -> Result<(), Error> {
        let patterns = self.by.iter().map(|by| ("BY", by)).chain(self.gets.iter().map(|get| ("GET", get)));
        match patterns.into_iter().find(|(_, pattern)| !pattern.keeps_to(slot)) {
            Some((option, _)) => Err(format!(
                "ERR {option} option of SORT denied in Cluster mode when keys formed by the pattern may be in different slots."
            ).into()),
            None => Ok(()),
        }
    }

    /// The ranks that LIMIT keeps of `len` elements.
    pub fn window(&self, len: usize) -> Range<usize> {
        self.offset.min(len)..self.offset.saturating_add(self.count).min(len)
    }
}

pub(super) fn reads_other_keys(mut args: Args) -> bool {
    args.next();
    Clause::all(args).any(
        |clause| matches!(clause, Ok(Clause::By(pattern) | Clause::Get(pattern)) if pattern.reads_keys()),
    )
}

/// The first option of a whole request by which it could read keys that it does not name.
pub fn sort_pattern_option(request: &Args) -> Option<&'static str> {
    let mut options = request.clone();
    options.nth(1);
    Clause::all(options).find_map(|clause| match clause {
        Ok(Clause::By(pattern)) if pattern.reads_keys() => Some("BY"),
        Ok(Clause::Get(_)) => Some("GET"),
        _ => None,
    })
}

pub(super) fn find_source(_: Args, found: &mut dyn FnMut(usize, KeyFlags)) {
    found(1, const { KeyFlags::parse("RO access") });
}

pub(super) fn find_source_and_destination(mut request: Args, found: &mut dyn FnMut(usize, KeyFlags)) {
    find_source(request.clone(), found);
    let last = request.len() - 1;
    request.nth(1);
    let stores = Clause::all(request).filter_map(|clause| match clause {
        Ok(Clause::Store(_, following)) => Some(last - following),
        _ => None,
    });
    if let Some(at) = stores.last() {
        found(at, const { KeyFlags::parse("OW update") });
    }
}
