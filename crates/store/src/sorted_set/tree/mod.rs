//! The order of a large sorted set: a B+ tree whose branches count the members below them.
//! Nodes are shared between clones, and a write copies only its own path.

mod branch;
mod leaf;
mod walk;

use std::mem;

use branch::{Branch, Child, FANOUT, Floor};
use leaf::Leaf;
use triomphe::Arc;
pub(super) use walk::{Descent, Span};

use super::{Cut, Direction, Scored};
use crate::defragment::Budget;

#[derive(Clone, Default)]
pub(super) struct Tree {
    root: Node,
}

/// All leaves are at one depth, and only the root can be empty.
#[derive(Clone)]
enum Node {
    Leaf(Leaf),
    Branch(Arc<Branch>),
}

const _: () = assert!(size_of::<Node>() == 32);

/// What to remove, which must exist.
#[derive(Clone, Copy)]
pub(super) enum Doomed<'a> {
    /// The member just before this cut.
    Before(Cut<'a>),
    /// Members from this rank on, as far as the end of its leaf.
    Run { rank: usize, most: usize },
}

/// Which ends of the whole set a node touches. Members that arrive in order come there, so a node that overflows
/// at such an end stays full instead of splitting in half.
#[derive(Clone, Copy)]
struct Ends {
    low: bool,
    high: bool,
}

impl Ends {
    #[inline]
    fn narrowed(self, index: usize, last: usize) -> Ends {
        Ends { low: self.low && index == 0, high: self.high && index == last }
    }
}

impl Tree {
    /// Moves nodes to new allocations, from this rank on. Returns the next, if the budget runs out first.
    pub fn relocate(&mut self, first: usize, budget: &mut Budget) -> Option<usize> {
        self.root.relocate(first, budget)
    }

    /// How many members come before the cut.
    #[inline]
    pub fn rank(&self, cut: Cut) -> usize {
        let (mut node, mut rank) = (&self.root, 0);
        loop {
            match node {
                Node::Leaf(leaf) => return rank + leaf.rank(cut),
                Node::Branch(branch) => {
                    let index = branch.child_at_cut(cut);
                    rank += branch.counts[..index].iter().sum::<usize>();
                    node = &branch.nodes[index];
                }
            }
        }
    }

    /// The leaf that holds a rank, and the index within it.
    #[inline]
    fn leaf_at(&self, mut rank: usize) -> (&Leaf, usize) {
        let mut node = &self.root;
        loop {
            match node {
                Node::Leaf(leaf) => return (leaf, rank),
                Node::Branch(branch) => {
                    let (index, inner_rank) = branch.child_at_rank(rank);
                    (node, rank) = (&branch.nodes[index], inner_rank);
                }
            }
        }
    }

    pub fn get(&self, rank: usize) -> Scored<'_> {
        let (leaf, index) = self.leaf_at(rank);
        leaf.get(index)
    }

    /// Adds a member that is not there.
    pub fn insert(&mut self, scored: Scored) {
        if let Some(upper) = self.root.insert(scored, Ends { low: true, high: true }) {
            let mut root = Branch::default();
            root.insert(0, Child::new(Floor::default(), mem::take(&mut self.root)));
            root.insert(1, upper);
            self.root = Node::Branch(Arc::new(root));
        }
    }

    /// Shows each member to `visit` before it goes, and returns how many went.
    #[inline]
    pub fn remove(&mut self, doomed: Doomed, visit: &mut impl FnMut(&[u8])) -> usize {
        let removed = self.root.remove(doomed, visit);
        while let Node::Branch(root) = &self.root
            && let [only] = &root.nodes[..]
        {
            self.root = only.clone();
        }
        removed
    }
}

impl Default for Node {
    fn default() -> Node {
        Node::Leaf(Leaf::default())
    }
}

impl Node {
    fn relocate(&mut self, first: usize, budget: &mut Budget) -> Option<usize> {
        match self {
            _ if budget.is_spent() => return Some(first),
            Node::Leaf(leaf) => leaf.relocate(budget),
            Node::Branch(shared) => {
                budget.spend_on(size_of::<Branch>());
                let (branch, mut rank) = (Arc::get_mut(shared)?, 0);
                for (node, count) in branch.nodes.iter_mut().zip(&branch.counts) {
                    if rank + count > first
                        && let Some(next) = node.relocate(first.saturating_sub(rank), budget)
                    {
                        return Some(rank + next);
                    }
                    rank += count;
                }
                *shared = Arc::new(mem::take(branch));
            }
        }
        None
    }

    fn count(&self) -> usize {
        match self {
            Node::Leaf(leaf) => leaf.len(),
            Node::Branch(branch) => branch.counts.iter().sum(),
        }
    }

    #[inline]
    fn is_sparse(&self) -> bool {
        match self {
            Node::Leaf(leaf) => leaf.is_sparse(),
            Node::Branch(branch) => branch.len() <= FANOUT / 4,
        }
    }

    /// Returns the upper part, if the node splits.
    fn insert(&mut self, scored: Scored, ends: Ends) -> Option<Child> {
        let branch = match self {
            Node::Leaf(leaf) => return insert_in_leaf(leaf, scored, ends),
            Node::Branch(branch) => Arc::make_mut(branch),
        };
        let index = branch.child_at_cut(Cut::after(scored));
        let ends = ends.narrowed(index, branch.len() - 1);
        branch.counts[index] += 1;
        let upper = branch.nodes[index].insert(scored, ends)?;
        branch.counts[index] -= upper.count;
        branch.insert(index + 1, upper);
        let kept = match ends {
            Ends { high: true, .. } => FANOUT,
            Ends { low: true, .. } => 1,
            _ => FANOUT / 2,
        };
        (branch.len() > FANOUT).then(|| branch.split_off(kept))
    }

    fn remove(&mut self, doomed: Doomed, visit: &mut impl FnMut(&[u8])) -> usize {
        let branch = match self {
            Node::Leaf(leaf) => return remove_from_leaf(leaf, doomed, visit),
            Node::Branch(branch) => Arc::make_mut(branch),
        };
        let (index, doomed) = match doomed {
            Doomed::Before(cut) => (branch.child_at_cut(cut), doomed),
            Doomed::Run { rank, most } => {
                let (index, rank) = branch.child_at_rank(rank);
                (index, Doomed::Run { rank, most })
            }
        };
        let removed = branch.nodes[index].remove(doomed, visit);
        branch.counts[index] -= removed;
        if branch.counts[index] == 0 {
            branch.remove(index);
        } else if branch.nodes[index].is_sparse() && branch.len() > 1 {
            rebalance(branch, index.min(branch.len() - 2));
        }
        removed
    }
}

fn insert_in_leaf(leaf: &mut Leaf, scored: Scored, ends: Ends) -> Option<Child> {
    let index = leaf.rank(Cut::after(scored));
    if leaf.has_room_for(scored) {
        leaf.insert(index, scored);
        return None;
    }
    let ends = ends.narrowed(index, leaf.len());
    let mut upper = match ends {
        Ends { high: true, .. } => Leaf::roomy(),
        Ends { low: true, .. } => mem::replace(leaf, Leaf::roomy()),
        _ => leaf.halve(),
    };
    if ends.high || index > leaf.len() {
        upper.insert(index - leaf.len(), scored);
    } else {
        leaf.insert(index, scored);
    }
    Some(next_leaf(leaf, upper))
}

fn next_leaf(lower: &Leaf, upper: Leaf) -> Child {
    Child::new(Floor::between(lower.get(lower.len() - 1), upper.get(0)), Node::Leaf(upper))
}

#[inline]
fn remove_from_leaf(leaf: &mut Leaf, doomed: Doomed, visit: &mut impl FnMut(&[u8])) -> usize {
    let indices = match doomed {
        Doomed::Before(cut) => {
            let end = leaf.rank(cut);
            end - 1..end
        }
        Doomed::Run { rank, most } => rank..leaf.len().min(rank + most),
    };
    let mut run = leaf.run(indices.clone());
    while let Some((member, _)) = run.take(Direction::Ascending) {
        visit(member);
    }
    leaf.remove(indices.clone());
    indices.len()
}

/// Merges a child with the next, or if they are too large for that, evens them out.
#[cold]
fn rebalance(parent: &mut Branch, index: usize) {
    let Child { floor, mut node, .. } = parent.remove(index + 1);
    let upper = match (&mut parent.nodes[index], &mut node) {
        (Node::Leaf(lower), Node::Leaf(upper)) => {
            lower.append(upper);
            lower.is_overfull().then(|| lower.halve()).map(|upper| next_leaf(lower, upper))
        }
        (Node::Branch(lower), Node::Branch(upper)) => {
            Arc::make_mut(lower).share_with(Arc::make_mut(upper), floor).map(|floor| Child::new(floor, node))
        }
        _ => unreachable!("all leaves are at one depth"),
    };
    parent.counts[index] = parent.nodes[index].count();
    if let Some(upper) = upper {
        parent.insert(index + 1, upper);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leaves_and_depth(node: &Node) -> (usize, usize) {
        let Node::Branch(branch) = node else { return (1, 0) };
        let below = branch.nodes.iter().map(leaves_and_depth);
        below.fold((0, 0), |(total, _), (leaves, depth)| (total + leaves, depth + 1))
    }

    #[test]
    fn members_that_arrive_in_order_fill_every_node() {
        const PER_LEAF: usize = 53;
        for step in [1.0, -1.0, 0.0] {
            let mut tree = Tree::default();
            for number in 0..PER_LEAF * FANOUT * FANOUT {
                tree.insert((format!("m:{number:012}").as_bytes(), number as f64 * step));
            }
            assert_eq!(leaves_and_depth(&tree.root), (FANOUT * FANOUT, 2));
        }
    }

    #[test]
    fn a_thinned_tree_gives_up_its_nodes() {
        let mut tree = Tree::default();
        (0..20_000).for_each(|number| tree.insert((b"member", number.into())));
        for number in (0..20_000).filter(|number| number % 100 != 0) {
            tree.remove(Doomed::Before(Cut::after((b"member", number.into()))), &mut |_| {});
        }
        let (leaves, depth) = leaves_and_depth(&tree.root);
        assert!(leaves <= 12 && depth <= 2, "{leaves} leaves, {depth} deep");
    }
}
