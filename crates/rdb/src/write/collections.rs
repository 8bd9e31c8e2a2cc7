//! Lists, sets, sorted sets, hashes and arrays.

use std::io::{self, Write};

use slotwise_resp::DoubleText;
use slotwise_store::array::{ArrayView, MAX_INDEX};
use slotwise_store::hash::HashView;
use slotwise_store::list::ListView;
use slotwise_store::set::SetView;
use slotwise_store::sorted_set::{Direction, SortedSetView};

use super::Reader;
use super::output::Output;
use super::ziplist::Ziplist;
use crate::format::{array_element, value_type, version};

/// Redis keeps a list's nodes as it finds them, so they get the size that it gives its own.
const NODE_BYTES: usize = 8000;
const ELEMENT_OVERHEAD_BYTES: usize = 3;
/// A longer element compresses well enough alone, and is not worth copying into a node.
const MAX_PACKED_ELEMENT_BYTES: usize = 64 << 10;

pub(super) fn list(out: &mut Output<impl Write>, list: ListView) -> io::Result<()> {
    let Some(node_lens) = node_lens(list) else {
        out.begin(value_type::LIST)?;
        out.count(list.len())?;
        return list.iter().try_for_each(|element| out.string(element));
    };
    out.begin(value_type::LIST_QUICKLIST)?;
    out.count(node_lens.len())?;
    let mut elements = list.iter();
    node_lens.into_iter().try_for_each(|len| {
        let mut node = Ziplist::new();
        elements.by_ref().take(len.into()).for_each(|element| node.push(element));
        out.string(&node.finish())
    })
}

/// How many elements go in each node, unless one is too long for any.
fn node_lens(list: ListView) -> Option<Vec<u16>> {
    let (mut lens, mut room) = (Vec::new(), 0);
    for element in list.iter() {
        let size = element.len() + ELEMENT_OVERHEAD_BYTES;
        if size > MAX_PACKED_ELEMENT_BYTES {
            return None;
        }
        if size > room {
            lens.push(0);
            room = NODE_BYTES;
        }
        *lens.last_mut()? += 1;
        room = room.saturating_sub(size);
    }
    Some(lens)
}

pub(super) fn set(out: &mut Output<impl Write>, set: SetView) -> io::Result<()> {
    let width_of = |integer| match integer {
        -0x8000..0x8000 => 2,
        -0x8000_0000..0x8000_0000 => 4,
        _ => 8,
    };
    let width: Option<usize> = set.integers().and_then(|integers| integers.map(width_of).max());
    let Some((width, integers)) = width.zip(set.integers()) else {
        out.begin(value_type::SET)?;
        out.count(set.len())?;
        return set.members().try_for_each(|member| out.string(&member));
    };
    let mut intset = Vec::with_capacity(8 + width * set.len());
    intset.extend((width as u32).to_le_bytes());
    intset.extend((set.len() as u32).to_le_bytes());
    integers.for_each(|integer| intset.extend_from_slice(&integer.to_le_bytes()[..width]));
    out.begin(value_type::SET_INTSET)?;
    out.string(&intset)
}

pub(super) fn sorted_set(out: &mut Output<impl Write>, set: SortedSetView) -> io::Result<()> {
    if set.is_packed() {
        let mut ziplist = Ziplist::new();
        for (member, score) in set.iter() {
            ziplist.push(member);
            ziplist.push(DoubleText::new(score).as_ref());
        }
        out.begin(value_type::ZSET_ZIPLIST)?;
        return out.string(&ziplist.finish());
    }
    out.begin(value_type::ZSET_2)?;
    out.count(set.len())?;
    // Highest first is the order that Redis writes, and loads without searching.
    set.range(0..set.len(), Direction::Descending).try_for_each(|(member, score)| {
        out.string(member)?;
        out.raw(score.to_le_bytes())
    })
}

pub(super) fn hash(out: &mut Output<impl Write>, hash: HashView) -> io::Result<()> {
    let earliest = hash.earliest_deadline();
    if earliest.is_some() && out.reader() == Reader::Valkey {
        return valkey_hash(out, hash);
    } else if let Some(earliest) = earliest {
        out.needs(version::FIELD_DEADLINES);
        out.begin(value_type::HASH_DEADLINES)?;
        out.time(earliest)?;
    } else if hash.is_packed() {
        let mut ziplist = Ziplist::new();
        for field in hash.fields() {
            ziplist.push(field.name);
            ziplist.push(field.value);
        }
        out.begin(value_type::HASH_ZIPLIST)?;
        return out.string(&ziplist.finish());
    } else {
        out.begin(value_type::HASH)?;
    }
    out.count(hash.len())?;
    hash.fields().try_for_each(|field| {
        if let Some(earliest) = earliest {
            out.length(field.deadline.map_or(0, |deadline| deadline - earliest + 1))?;
        }
        out.string(field.name)?;
        out.string(field.value)
    })
}

fn valkey_hash(out: &mut Output<impl Write>, hash: HashView) -> io::Result<()> {
    out.begin(value_type::HASH_DEADLINES_PRERELEASE)?;
    out.count(hash.len())?;
    hash.fields().try_for_each(|field| {
        out.string(field.name)?;
        out.string(field.value)?;
        out.time(field.deadline.unwrap_or(u64::MAX))
    })
}

pub(super) fn array(out: &mut Output<impl Write>, array: ArrayView) -> io::Result<()> {
    out.needs(version::ARRAYS);
    out.begin(value_type::ARRAY)?;
    out.count(array.count())?;
    let last_insert = array.cursor().checked_sub(1);
    out.length(last_insert.is_some().into())?;
    last_insert.map_or(Ok(()), |index| out.length(index))?;
    array.between(0, MAX_INDEX).try_for_each(|(index, element)| {
        out.length(index)?;
        out.byte(array_element::STRING)?;
        out.string(element)
    })
}
