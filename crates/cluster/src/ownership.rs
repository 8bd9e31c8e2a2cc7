//! Who owns each slot and who follows whom. Of two claims to a slot, the one with the greater epoch wins.

use std::collections::BTreeMap;

use tracing::info;

use crate::packet::{Body, Header};
use crate::{Cluster, Health, LinkId, Move, Node, NodeId, Role, SlotSet};

/// How long a primary must have been without replicas, so that a failover is not mistaken for that.
const ORPHAN_DELAY_MS: u64 = 5000;

impl Cluster {
    /// Takes in what a known node says of its own role and slots.
    pub(crate) fn take_account(&mut self, link: LinkId, header: &Header) {
        let sender = header.sender;
        match header.primary {
            None => self.take_claim(sender, header.config_epoch, &header.slots),
            Some(primary) => self.take_replica(sender, primary, header.config_epoch),
        }
        let head = self.head_of(&self.nodes[&sender]);
        if (head.slots != header.slots || head.epoch > header.config_epoch)
            && let Some(owner) = self.newer_owner(header).filter(|owner| owner.id != sender)
        {
            let update = Body::Update { owner: owner.id, epoch: owner.epoch, slots: owner.slots.clone() };
            self.send([link], update);
        }
        // Of two primaries with one epoch, the one with the lesser id moves on.
        let me = self.me();
        if header.primary.is_none()
            && me.role == Role::Primary
            && header.config_epoch == me.epoch
            && me.id < sender
        {
            self.take_new_epoch();
        }
    }

    /// A node that has some of the slots in a header, by a later epoch.
    pub(crate) fn newer_owner(&self, header: &Header) -> Option<&Node> {
        let claimed = header.slots.without(&self.disowned);
        self.nodes.values().find(|node| node.epoch > header.config_epoch && node.slots.meets(&claimed))
    }

    pub(crate) fn take_new_epoch(&mut self) {
        self.summary.current_epoch = self.greatest_epoch() + 1;
        self.me_mut().epoch = self.summary.current_epoch;
        self.changed();
    }

    pub(crate) fn greatest_epoch(&self) -> u64 {
        self.nodes.values().map(|node| node.epoch).fold(self.summary.current_epoch, u64::max)
    }

    pub(crate) fn on_update(&mut self, owner: NodeId, epoch: u64, slots: &SlotSet) {
        if self
            .nodes
            .get(&owner)
            .is_some_and(|node| !node.is_myself && !node.is_stranger() && node.epoch < epoch)
        {
            self.take_claim(owner, epoch, slots);
        }
    }

    fn take_claim(&mut self, id: NodeId, epoch: u64, claimed: &SlotSet) {
        let node = self.node_mut(id);
        // Its two links can deliver its packets out of order.
        let is_outdated = epoch < node.epoch;
        if node.role != Role::Primary || epoch > node.epoch {
            node.had_replicas |= node.primary().is_some();
            (node.role, node.epoch) = (Role::Primary, epoch.max(node.epoch));
            self.changed();
        }
        let held = &self.nodes[&id].slots;
        if held == claimed && !self.disowned.meets(held) {
            return;
        }
        let importing = self.me().moves.iter().filter(|(_, motion)| matches!(motion, Move::From(_)));
        let mut won = claimed.without(held).without(&importing.map(|(&slot, _)| slot).collect());
        if !is_outdated {
            self.disowned = self.disowned.without(held).with(&held.without(claimed));
        }
        for rival in self.nodes.values().filter(|rival| rival.epoch >= epoch) {
            if rival.slots.meets(&won) {
                won = won.without(&rival.slots.without(&self.disowned));
            }
        }
        if !won.is_empty() {
            self.transfer(&won, id);
        }
    }

    /// Gives slots to another node, and follows it if they were the last of this node or of its primary.
    pub(crate) fn transfer(&mut self, slots: &SlotSet, heir: NodeId) {
        let head = self.head_of(self.me());
        let loses_all = !head.slots.is_empty() && head.id != heir && head.slots.without(slots).is_empty();
        let is_successor = head.shard_id == self.nodes[&heir].shard_id;
        self.assign(slots, Some(heir));
        if loses_all && (is_successor || self.settings.allows_replica_migration) {
            self.follow(heir);
        }
    }

    pub(crate) fn assign(&mut self, slots: &SlotSet, owner: Option<NodeId>) {
        for node in self.nodes.values_mut() {
            if Some(node.id) == owner {
                node.slots = node.slots.with(slots);
            } else if node.slots.meets(slots) {
                node.slots = node.slots.without(slots);
                node.moves.retain(|&slot, _| !slots.contains(slot));
            }
        }
        self.disowned = self.disowned.without(slots);
        self.changed();
    }

    fn take_replica(&mut self, id: NodeId, primary: NodeId, epoch: u64) {
        let (node, primary) = (&self.nodes[&id], self.nodes.get(&primary).filter(|node| !node.is_stranger()));
        let role = Role::Replica(primary.map(|primary| primary.id));
        if node.role == role {
            return;
        }
        let successor = primary.filter(|primary| primary.shard_id == node.shard_id).map(|primary| primary.id);
        let (slots, own_epoch) = (node.slots.clone(), node.epoch);
        match successor.filter(|_| !slots.is_empty()) {
            // It was sent before the node was promoted.
            Some(_) if epoch < own_epoch => return,
            // Word of a failover can come from the loser first. Its slots are not left without an owner meanwhile.
            Some(successor) if successor != self.my_id && epoch > own_epoch => {
                let claimed = self.nodes[&successor].slots.with(&slots);
                self.take_claim(successor, epoch, &claimed);
            }
            _ => {}
        }
        self.assign(&self.nodes[&id].slots.clone(), None);
        self.set_replica(id, role);
    }

    fn set_replica(&mut self, id: NodeId, role: Role) {
        let node = self.node_mut(id);
        (node.role, node.had_replicas) = (role, false);
        if let Some(primary) = node.primary() {
            self.node_mut(primary).had_replicas = true;
            self.node_mut(id).shard_id = self.nodes[&primary].shard_id;
        }
        self.changed();
    }

    /// This node must have no slots.
    pub(crate) fn follow(&mut self, primary: NodeId) {
        info!("Becoming a replica of node {primary}");
        self.set_replica(self.my_id, Role::Replica(Some(primary)));
        self.me_mut().moves.clear();
        (self.election, self.manual) = (None, None);
        self.announce(|_| true);
    }

    /// Replicas have no replicas.
    pub(crate) fn leave_demoted_primary(&mut self) {
        let next = self.my_primary().and_then(Node::primary);
        if let Some(next) = next.filter(|next| self.nodes[next].role == Role::Primary) {
            self.follow(next);
        }
    }

    /// A primary that has lost all its replicas is given one by the primaries that have most.
    pub(crate) fn adopt_orphan(&mut self) {
        let mut working = BTreeMap::<NodeId, Vec<NodeId>>::new();
        for node in self.nodes.values().filter(|node| node.health == Health::Well) {
            if let Some(primary) = node.primary() {
                working.entry(primary).or_default().push(node.id);
            }
        }
        let now = self.now();
        for node in self.nodes.values_mut() {
            let is_orphan =
                node.is_voter() && node.had_replicas && !node.has_failed() && !working.contains_key(&node.id);
            match (is_orphan, node.orphaned_ms) {
                (false, _) => node.orphaned_ms = 0,
                (true, 0) => node.orphaned_ms = now,
                (true, _) => {}
            }
        }
        let most = working.values().map(Vec::len).max().unwrap_or(0);
        let chosen = working.values().filter(|replicas| replicas.len() == most).flatten().min();
        let may_go = self.settings.allows_replica_migration
            && self.summary.is_up
            && most > self.settings.migration_barrier.max(1)
            && chosen == Some(&self.my_id);
        let orphan = self
            .others()
            .find(|node| node.orphaned_ms != 0 && self.since(node.orphaned_ms) > ORPHAN_DELAY_MS);
        if let Some(orphan) = orphan.filter(|_| may_go) {
            self.follow(orphan.id);
        }
    }
}
