//! How much a stream holds.

use imbl::OrdMap;

use super::{Contents, Large};
use crate::Samples;
use crate::defragment::Budget;
use crate::footprint::{ARC_BYTES, is_bulky};

/// The room in a leaf of an ordered map. Keys that arrive in order leave each half full.
const LEAF_ITEMS: usize = 16;

/// Of an ordered map or set with this many items.
pub(super) fn tree_bytes<Item>(len: usize) -> usize {
    (2 * len).next_multiple_of(LEAF_ITEMS) * size_of::<Item>()
}

/// Without what its keys and values point to.
pub(super) fn map_bytes<K, V>(map: &OrdMap<K, V>) -> usize {
    tree_bytes::<(K, V)>(map.len())
}

pub(super) fn name_bytes(name: &[u8]) -> usize {
    2 * ARC_BYTES + name.len()
}

impl Large {
    pub fn relocate(&mut self, first: usize, budget: &mut Budget) -> Option<usize> {
        self.0.log.relocate(first, budget)
    }

    /// Every part counts as an element or more, so the walk ends early.
    pub fn is_slow_to_free(&self) -> bool {
        let Contents { log, groups, producers } = &*self.0;
        let in_groups = groups.iter().flat_map(|(name, group)| {
            let consumers = group.consumers().map(|(name, _)| (1, name.len()));
            [(1 + group.pending_count(), name.len())].into_iter().chain(consumers)
        });
        let in_producers = producers
            .iter()
            .flat_map(|(name, tokens)| [name].into_iter().chain(tokens.map(|(token, _)| token)))
            .map(|name| (1, name.len()));
        let (mut elements, mut bytes) = (0, 0);
        log.node_sizes().chain(in_groups).chain(in_producers).any(|(more_elements, more_bytes)| {
            (elements, bytes) = (elements + more_elements, bytes + more_bytes);
            is_bulky(elements, bytes)
        })
    }

    pub fn footprint(&self, samples: Samples) -> usize {
        let Contents { log, groups, producers } = &*self.0;
        size_of::<Contents>()
            + log.footprint(samples)
            + groups.footprint(samples)
            + producers.footprint(samples)
    }
}
