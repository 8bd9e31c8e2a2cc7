//! Sets. A small one lies in its entry, as sorted integers or packed members; a large one is a [`Dict`].

mod editor;
mod intset;
mod member;

use std::ops::Range;

pub use editor::SetEditor;
use intset::Intset;
pub use member::Member;
use slotwise_resp::parse_integer;

use crate::defragment::Budget;
use crate::dict::{Dict, Layout};
use crate::key::same_bytes;
use crate::packed::Packed;
use crate::probe::Walk;
use crate::value::Object;
use crate::{Entry, EntryRef, Kind, Probe, Samples, Settings, Type};

pub struct Set;

/// A record is a member and nothing else.
pub(crate) struct Whole;

impl Layout for Whole {
    #[inline]
    fn key(record: &[u8]) -> &[u8] {
        record
    }
}

#[derive(Clone)]
pub(crate) struct Large(Dict<Whole>);

impl Large {
    pub fn relocate(&mut self, first: usize, budget: &mut Budget) -> Option<usize> {
        self.0.relocate(first, budget)
    }

    pub fn is_slow_to_free(&self) -> bool {
        self.0.is_slow_to_free()
    }

    pub fn footprint(&self, samples: Samples) -> usize {
        self.0.footprint(samples)
    }
}

impl Type for Set {
    const KIND: Kind = Kind::Set;
    type View<'a> = SetView<'a>;
    type Editor<'a> = SetEditor<'a>;

    /// The variant flag marks packed members, so an empty entry is an intset.
    #[inline]
    fn view(entry: EntryRef<'_>) -> SetView<'_> {
        SetView(match entry.object() {
            Some(Object::Set(Large(dict))) => Form::Table(dict),
            _ if entry.variant() => Form::Packed(Packed::of(entry)),
            _ => Form::Integers(Intset::of(entry)),
        })
    }

    #[inline]
    fn editor<'a>(entry: &'a mut Entry, settings: &'a Settings) -> SetEditor<'a> {
        SetEditor { entry, settings }
    }

    fn encoding(entry: EntryRef) -> &'static str {
        match Set::view(entry).0 {
            Form::Integers(_) => "intset",
            Form::Packed(_) => "listpack",
            Form::Table(_) => "hashtable",
        }
    }

    #[inline]
    fn is_spent(entry: EntryRef) -> bool {
        Set::view(entry).is_empty()
    }
}

#[derive(Clone, Copy)]
pub struct SetView<'a>(Form<'a>);

#[derive(Clone, Copy)]
enum Form<'a> {
    Integers(Intset<'a>),
    Packed(Packed<'a>),
    Table(&'a Dict<Whole>),
}

/// Where in the body a packed member lies, with its length.
#[inline]
fn find_packed(packed: Packed, member: &[u8]) -> Option<Range<usize>> {
    let mut elements = packed.elements();
    loop {
        let start = elements.offset();
        if same_bytes(elements.next()?, member) {
            return Some(start..elements.offset());
        }
    }
}

impl<'a> SetView<'a> {
    #[inline]
    pub fn len(self) -> usize {
        match self.0 {
            Form::Integers(integers) => integers.len(),
            Form::Packed(packed) => packed.len(),
            Form::Table(dict) => dict.len(),
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Whether finding a member means walking through the others.
    pub fn is_packed(self) -> bool {
        matches!(self.0, Form::Packed(_))
    }

    #[inline]
    pub fn contains(self, member: &[u8]) -> bool {
        match self.0 {
            Form::Integers(integers) => {
                parse_integer(member).is_some_and(|value| integers.position(value).is_ok())
            }
            Form::Packed(packed) => find_packed(packed, member).is_some(),
            Form::Table(dict) => dict.get(member).is_some(),
        }
    }

    /// An intset's come in ascending order, and packed ones in the order of their arrival.
    pub fn members(self) -> impl Iterator<Item = Member<'a>> + Clone {
        match self.0 {
            Form::Integers(integers) => Members::Integers(integers.values()),
            Form::Packed(packed) => Members::Packed(packed.elements()),
            Form::Table(dict) => Members::Table(dict.records()),
        }
    }

    /// The members in ascending order, if this is an intset.
    pub fn integers(self) -> Option<impl Iterator<Item = i64>> {
        let Form::Integers(integers) = self.0 else { return None };
        Some(integers.values())
    }

    /// Each member is equally likely. The set must not be empty.
    pub fn random(self, rng: &mut fastrand::Rng) -> Member<'a> {
        let member = match self.0 {
            Form::Integers(integers) => return integers.get(rng.usize(..integers.len())).into(),
            Form::Packed(packed) => packed.elements().nth(rng.usize(..packed.len())),
            Form::Table(dict) => dict.random(rng),
        };
        member.expect("the set is not empty").into()
    }

    /// Visits about `count` members from `cursor`, or all of a small set. Returns the next cursor, or 0 at the end.
    pub fn scan(self, cursor: u64, count: usize, mut visit: impl FnMut(&[u8])) -> u64 {
        if let Form::Table(dict) = self.0 {
            return dict.scan(cursor, count, visit);
        }
        self.members().for_each(|member| visit(&member));
        0
    }

    #[inline]
    pub fn probe(self, member: &[u8]) -> Option<Probe<'a>> {
        let Form::Table(dict) = self.0 else { return None };
        Some(Probe(Walk::Dict(dict.probe(member))))
    }
}

#[derive(Clone)]
enum Members<I, P, T> {
    Integers(I),
    Packed(P),
    Table(T),
}

impl<'a, I, P, T> Iterator for Members<I, P, T>
where
    I: Iterator<Item = i64>,
    P: Iterator<Item = &'a [u8]>,
    T: Iterator<Item = &'a [u8]>,
{
    type Item = Member<'a>;

    #[inline]
    fn next(&mut self) -> Option<Member<'a>> {
        match self {
            Members::Integers(integers) => integers.next().map(Member::from),
            Members::Packed(elements) => elements.next().map(Member::from),
            Members::Table(records) => records.next().map(Member::from),
        }
    }
}

#[cfg(test)]
mod tests;
