//! A set of slots.

use std::ops::RangeInclusive;

use crate::SLOT_COUNT;

const WORDS: usize = SLOT_COUNT / 64;
pub(crate) const BITMAP_BYTES: usize = SLOT_COUNT / 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlotSet {
    len: usize,
    words: Box<[u64; WORDS]>,
}

impl Default for SlotSet {
    fn default() -> SlotSet {
        SlotSet { len: 0, words: Box::new([0; WORDS]) }
    }
}

impl FromIterator<u16> for SlotSet {
    fn from_iter<I: IntoIterator<Item = u16>>(slots: I) -> SlotSet {
        let mut set = SlotSet::default();
        for slot in slots {
            set.insert(slot);
        }
        set
    }
}

impl SlotSet {
    fn of_words(word: impl Fn(usize) -> u64) -> SlotSet {
        let words: Box<[u64; WORDS]> = Box::new(std::array::from_fn(word));
        SlotSet { len: words.iter().map(|word| word.count_ones() as usize).sum(), words }
    }

    pub(crate) fn from_bitmap(bitmap: &[u8; BITMAP_BYTES]) -> SlotSet {
        let (words, _) = bitmap.as_chunks();
        SlotSet::of_words(|index| u64::from_le_bytes(words[index]))
    }

    pub(crate) fn write_bitmap(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.words.map(u64::to_le_bytes).as_flattened());
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn contains(&self, slot: u16) -> bool {
        self.words[usize::from(slot / 64)] >> (slot % 64) & 1 == 1
    }

    /// Returns false if it was there already.
    pub fn insert(&mut self, slot: u16) -> bool {
        let is_new = !self.contains(slot);
        self.words[usize::from(slot / 64)] |= 1 << (slot % 64);
        self.len += usize::from(is_new);
        is_new
    }

    pub(crate) fn with(&self, other: &SlotSet) -> SlotSet {
        SlotSet::of_words(|index| self.words[index] | other.words[index])
    }

    pub(crate) fn without(&self, other: &SlotSet) -> SlotSet {
        SlotSet::of_words(|index| self.words[index] & !other.words[index])
    }

    pub fn meets(&self, other: &SlotSet) -> bool {
        !self.is_empty() && self.words.iter().zip(other.words.iter()).any(|(ours, theirs)| ours & theirs != 0)
    }

    pub fn iter(&self) -> impl Iterator<Item = u16> {
        let occupied = (0..WORDS as u16).filter(|&index| self.words[usize::from(index)] != 0);
        occupied.flat_map(|index| index * 64..(index + 1) * 64).filter(|&slot| self.contains(slot))
    }

    pub fn ranges(&self) -> Vec<RangeInclusive<u16>> {
        let mut ranges: Vec<RangeInclusive<u16>> = Vec::new();
        for slot in self.iter() {
            let adjoining = ranges.pop_if(|range| range.end() + 1 == slot);
            ranges.push(adjoining.map_or(slot, |range| *range.start())..=slot);
        }
        ranges
    }
}
