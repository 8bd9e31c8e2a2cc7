//! A stream's nodes in order, in shared pages. The two at its ends stay out of them, since most writes touch only those.

use std::collections::VecDeque;

use triomphe::Arc;

use super::Id;
use super::node::Node;
use crate::Samples;
use crate::defragment::Budget;
use crate::footprint::ARC_BYTES;

/// Small in tests, so that their streams have many pages.
const PAGE_NODES: usize = if cfg!(test) { 4 } else { 64 };

/// Never empty.
#[derive(Clone)]
pub(super) struct Page {
    /// Repeats the first node's, so that a search reads none of the pages that it passes.
    base: Id,
    /// The entries in all its nodes.
    pub live: usize,
    nodes: Arc<VecDeque<Node>>,
}

impl Page {
    /// No entry in the page has a higher id.
    pub fn last(&self) -> Id {
        self.nodes.back().expect("no page is empty").last
    }

    fn footprint(&self, samples: Samples) -> usize {
        let own = ARC_BYTES + size_of::<VecDeque<Node>>() + self.nodes.capacity() * size_of::<Node>();
        own + samples.sum(self.nodes.len(), |at, _| self.nodes[at].footprint())
    }
}

/// There is a tail if there is any node, and a head if there are two.
#[derive(Clone, Default)]
pub(super) struct Nodes {
    head: Option<Node>,
    tail: Option<Node>,
    pages: VecDeque<Page>,
}

impl Nodes {
    /// Its parts are the nodes in its pages.
    pub fn relocate(&mut self, first: usize, budget: &mut Budget) -> Option<usize> {
        let nodes = self.pages.iter_mut().filter_map(|page| Arc::get_mut(&mut page.nodes)).flatten();
        let next = budget.relocate_each(nodes, first, Node::relocate);
        if next.is_none() {
            self.head.iter_mut().chain(&mut self.tail).for_each(|node| node.relocate(budget));
        }
        next
    }

    pub fn len(&self) -> usize {
        self.ends().count() + self.pages.iter().map(|page| page.nodes.len()).sum::<usize>()
    }

    fn ends(&self) -> impl Iterator<Item = &Node> {
        self.head.iter().chain(&self.tail)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Node> {
        self.head.iter().chain(self.pages.iter().flat_map(|page| page.nodes.iter())).chain(&self.tail)
    }

    pub fn footprint(&self, samples: Samples) -> usize {
        self.ends().map(Node::footprint).sum::<usize>()
            + self.pages.capacity() * size_of::<Page>()
            + samples.sum(self.pages.len(), |at, share| self.pages[at].footprint(share))
    }

    #[inline]
    pub fn first(&self) -> Option<&Node> {
        self.head.as_ref().or(self.tail.as_ref())
    }

    #[inline]
    pub fn last(&self) -> Option<&Node> {
        self.tail.as_ref()
    }

    #[inline]
    pub fn last_mut(&mut self) -> Option<&mut Node> {
        self.tail.as_mut()
    }

    /// The page, and the place in it, of the last node there whose base is at most `id`.
    fn locate(&self, id: Id) -> Option<(usize, usize)> {
        let page = self.pages.partition_point(|page| page.base <= id).checked_sub(1)?;
        Some((page, self.pages[page].nodes.partition_point(|node| node.base <= id) - 1))
    }

    /// The last node whose base is at most `id`.
    #[inline]
    pub fn holding(&self, id: Id) -> Option<&Node> {
        let reaches = |node: &&Node| node.base <= id;
        let in_pages = || self.locate(id).map(|(page, at)| &self.pages[page].nodes[at]);
        self.tail.as_ref().filter(reaches).or_else(in_pages).or(self.head.as_ref().filter(reaches))
    }

    /// The node that follows the one with this base.
    pub fn after(&self, base: Id) -> Option<&Node> {
        let tail = self.tail.as_ref().filter(|tail| tail.base > base)?;
        let (page, at) = self.locate(base).map_or((0, 0), |(page, at)| (page, at + 1));
        let node_at = |page: usize, at| self.pages.get(page)?.nodes.get(at);
        Some(node_at(page, at).or_else(|| node_at(page + 1, 0)).unwrap_or(tail))
    }

    /// Deletes entries from the node with this base. `delete` counts them.
    #[inline]
    pub fn delete_from(&mut self, base: Id, delete: impl FnOnce(&mut Node) -> usize) -> usize {
        if let Some(node) = self.head.iter_mut().chain(&mut self.tail).find(|node| node.base == base) {
            return delete(node);
        }
        let (page, at) = self.locate(base).expect("the node is there");
        let page = &mut self.pages[page];
        let deleted = delete(&mut Arc::make_mut(&mut page.nodes)[at]);
        page.live -= deleted;
        deleted
    }

    pub fn push(&mut self, node: Node) {
        let Some(mut closed) = self.tail.replace(node) else { return };
        closed.close();
        if self.head.is_none() {
            return self.head = Some(closed);
        }
        if self.pages.back().is_none_or(|page| page.nodes.len() == PAGE_NODES) {
            self.pages.push_back(Page { base: closed.base, live: 0, nodes: Arc::default() });
        }
        let page = self.pages.back_mut().expect("there is a page");
        page.live += closed.live();
        Arc::make_mut(&mut page.nodes).push_back(closed);
    }

    pub fn remove(&mut self, base: Id) {
        let is_it = |node: &Option<Node>| node.as_ref().is_some_and(|node| node.base == base);
        if is_it(&self.head) {
            self.head = (!self.pages.is_empty()).then(|| self.take((0, 0)));
        } else if is_it(&self.tail) {
            self.tail = self.locate(Id::MAX).map(|last| self.take(last)).or_else(|| self.head.take());
        } else {
            self.take(self.locate(base).expect("the node is there"));
        }
    }

    fn take(&mut self, (index, at): (usize, usize)) -> Node {
        let page = &mut self.pages[index];
        let nodes = Arc::make_mut(&mut page.nodes);
        let node = nodes.remove(at).expect("the node is there");
        if nodes.len() < nodes.capacity() / 4 {
            nodes.shrink_to_fit();
        }
        match nodes.front() {
            Some(first) => (page.base, page.live) = (first.base, page.live - node.live()),
            None => drop(self.pages.remove(index)),
        }
        node
    }

    /// Takes out the pages that follow the head, for as long as they are `doomed`.
    pub fn cut_pages(&mut self, mut doomed: impl FnMut(&Page) -> bool) -> Option<Nodes> {
        let count = self.pages.iter().take_while(|page| doomed(page)).count();
        (count > 0).then(|| Nodes { pages: self.pages.drain(..count).collect(), ..Nodes::default() })
    }
}
