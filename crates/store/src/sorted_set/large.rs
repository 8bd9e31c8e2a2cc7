//! A sorted set outside its entry: a table from member to score, and a tree that keeps the order.

use std::ops::Range;

use super::Cut;
use super::record::{self, Record};
use super::tree::{Doomed, Tree};
use crate::Samples;
use crate::defragment::Budget;
use crate::dict::Dict;

/// Leaves are full when members arrive in order, and about two thirds full otherwise. With its branches, the tree
/// takes about this much more than its records.
const TREE_SLACK_PERCENT: usize = 30;
/// The longest record that lies in a leaf. A longer one has no slack.
const LEAF_RECORD_BYTES: usize = 128;

#[derive(Clone, Default)]
pub(crate) struct Large {
    pub(super) scores: Dict<Record>,
    pub(super) tree: Box<Tree>,
}

impl Large {
    /// Its parts are the table's pages, and then the tree's ranks.
    pub fn relocate(&mut self, first: usize, budget: &mut Budget) -> Option<usize> {
        let pages = self.scores.page_count();
        let in_table = self.scores.relocate(first, budget);
        in_table.or_else(|| Some(pages + self.tree.relocate(first.saturating_sub(pages), budget)?))
    }

    pub fn is_slow_to_free(&self) -> bool {
        self.scores.is_slow_to_free()
    }

    /// The tree holds the table's records again, each with its length.
    pub fn footprint(&self, samples: Samples) -> usize {
        let records = self.scores.record_bytes() + self.scores.len();
        let slack = records.min(self.scores.len() * LEAF_RECORD_BYTES) * TREE_SLACK_PERCENT / 100;
        self.scores.footprint(samples) + size_of::<Tree>() + records + slack
    }

    #[inline]
    pub(super) fn score(&self, member: &[u8]) -> Option<f64> {
        self.scores.get(member).map(|found| record::decode(found).1)
    }

    #[inline]
    pub(super) fn update(&mut self, member: &[u8], decide: impl FnOnce(Option<f64>) -> Option<f64>) {
        let place = self.scores.place(member);
        let old = place.record().map(|found| record::decode(found).1);
        let Some(new) = decide(old).filter(|&new| Some(new) != old) else { return };
        place.set(&[&record::head(new), member]);
        if let Some(old) = old {
            self.tree.remove(Doomed::Before(Cut::after((member, old))), &mut |_| {});
        }
        self.tree.insert((member, new));
    }

    pub(super) fn remove(&mut self, member: &[u8]) -> bool {
        let place = self.scores.place(member);
        let Some((_, score)) = place.record().map(record::decode) else { return false };
        self.tree.remove(Doomed::Before(Cut::after((member, score))), &mut |_| {});
        place.remove()
    }

    pub(super) fn remove_ranks(&mut self, ranks: Range<usize>) {
        let mut left = ranks.len();
        while left > 0 {
            left -= self.tree.remove(Doomed::Run { rank: ranks.start, most: left }, &mut |member| {
                self.scores.place(member).remove();
            });
        }
    }
}
