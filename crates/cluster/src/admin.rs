//! The changes that an operator asks for. One that is refused changes nothing.

use std::net::IpAddr;

use crate::gossip::BAN_SECONDS;
use crate::node::Greeting;
use crate::{Address, Cluster, Move, Node, NodeId, Role, SlotSet};

/// The text of an error reply, after its code.
pub type Refusal = String;

/// Whether this node has keys: any at all, or in the slot concerned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    Empty,
    Keys,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reset {
    Soft,
    /// Also takes a new id and starts the epochs again.
    Hard,
}

/// Nodes are named as the operator wrote them.
#[derive(Clone, Copy, Debug)]
pub enum SlotChange<'a> {
    Migrating(&'a [u8]),
    Importing(&'a [u8]),
    Stable,
    Owner(&'a [u8]),
}

impl Cluster {
    fn named(&self, name: &[u8], complaint: &str) -> Result<&Node, Refusal> {
        let node = NodeId::parse(name).and_then(|id| self.nodes.get(&id));
        node.ok_or_else(|| format!("{complaint} {}", String::from_utf8_lossy(name)))
    }

    fn known(&self, name: &[u8]) -> Result<&Node, Refusal> {
        self.named(name, "Unknown node")
    }

    fn owner_of(&self, slot: u16) -> Option<NodeId> {
        self.nodes.values().find(|node| node.slots.contains(slot)).map(|node| node.id)
    }

    pub fn meet(&mut self, ip: IpAddr, port: u16, bus_port: u16) {
        let address = Address::from_ports(ip.to_string(), [port, 0], bus_port, self.settings.bus);
        self.greet(address, Greeting::Meet);
    }

    pub fn forget(&mut self, name: &[u8]) -> Result<(), Refusal> {
        let is_banned = |id| self.banned.contains_key(&id) && !self.nodes.contains_key(&id);
        if NodeId::parse(name).is_some_and(is_banned) {
            return Ok(());
        }
        match self.known(name)?.id {
            id if id == self.my_id => Err("I tried hard but I can't forget myself...".into()),
            id if Some(id) == self.me().primary() => Err("Can't forget my master!".into()),
            id => {
                self.ban(id, BAN_SECONDS);
                Ok(())
            }
        }
    }

    pub fn replicate(&mut self, name: &[u8], contents: Contents) -> Result<(), Refusal> {
        let (node, me) = (self.known(name)?, self.me());
        if node.is_myself {
            Err("Can't replicate myself".into())
        } else if node.role != Role::Primary {
            Err("I can only replicate a master, not a replica.".into())
        } else if !me.is_replica() && (me.is_voter() || contents == Contents::Keys) {
            Err("To set a master the node must be empty and without assigned slots.".into())
        } else {
            self.follow(node.id);
            Ok(())
        }
    }

    /// A replica becomes a primary, and the caller deletes its keys.
    pub fn reset(&mut self, how: Reset, contents: Contents) -> Result<(), Refusal> {
        if !self.me().is_replica() && contents == Contents::Keys {
            return Err("CLUSTER RESET can't be called with master nodes containing keys".into());
        }
        self.ids_of(|_| true).into_iter().for_each(|id| self.remove_node(id));
        // Or the others' pings would be taken for those of nodes that are still known.
        self.links.keys().copied().collect::<Vec<_>>().into_iter().for_each(|link| self.close(link));
        let mut me = self.nodes.remove(&self.my_id).expect("a node knows itself");
        if me.is_replica() || how == Reset::Hard {
            me.shard_id = NodeId::random(&mut self.rng);
        }
        if how == Reset::Hard {
            (me.id, me.epoch) = (NodeId::random(&mut self.rng), 0);
            (self.summary.current_epoch, self.last_vote_epoch) = (0, 0);
        }
        (me.role, me.slots, me.had_replicas) = (Role::Primary, SlotSet::default(), false);
        (self.election, self.manual, self.disowned) = (None, None, SlotSet::default());
        self.banned.clear();
        self.my_id = me.id;
        self.add_node(me);
        Ok(())
    }

    /// Checks each slot in the order given.
    fn distinct(
        slots: impl IntoIterator<Item = u16>,
        complaint: impl Fn(u16) -> Option<&'static str>,
    ) -> Result<SlotSet, Refusal> {
        let mut set = SlotSet::default();
        for slot in slots {
            if let Some(fault) = complaint(slot).or((!set.insert(slot)).then_some("specified multiple times"))
            {
                return Err(format!("Slot {slot} {fault}"));
            }
        }
        Ok(set)
    }

    pub fn add_slots(&mut self, slots: impl IntoIterator<Item = u16>) -> Result<(), Refusal> {
        let slots = Self::distinct(slots, |slot| self.owner_of(slot).map(|_| "is already busy"))?;
        if self.me().is_replica() {
            return Err("Slots can only be added to a master".into());
        }
        self.me_mut().moves.retain(|&slot, _| !slots.contains(slot));
        self.assign(&slots, Some(self.my_id));
        Ok(())
    }

    pub fn delete_slots(&mut self, slots: impl IntoIterator<Item = u16>) -> Result<(), Refusal> {
        let slots =
            Self::distinct(slots, |slot| self.owner_of(slot).is_none().then_some("is already unassigned"))?;
        self.me_mut().moves.retain(|&slot, _| !slots.contains(slot));
        self.assign(&slots, None);
        Ok(())
    }

    pub fn flush_slots(&mut self, contents: Contents) -> Result<(), Refusal> {
        if contents == Contents::Keys {
            return Err("DB must be empty to perform CLUSTER FLUSHSLOTS.".into());
        }
        self.assign(&self.me().slots.clone(), None);
        Ok(())
    }

    pub fn set_slot(&mut self, slot: u16, change: SlotChange, contents: Contents) -> Result<(), Refusal> {
        if self.me().is_replica() {
            return Err("Please use SETSLOT only with masters.".into());
        }
        let primary = |name, complaint| match self.named(name, complaint)? {
            node if node.role == Role::Primary => Ok(node.id),
            _ => Err(Refusal::from("Target node is not a master")),
        };
        let is_mine = self.me().slots.contains(slot);
        let motion = match change {
            SlotChange::Migrating(_) if !is_mine => {
                return Err(format!("I'm not the owner of hash slot {slot}"));
            }
            SlotChange::Importing(_) if is_mine => {
                return Err(format!("I'm already the owner of hash slot {slot}"));
            }
            SlotChange::Migrating(name) => Some(Move::To(primary(name, "I don't know about node")?)),
            SlotChange::Importing(name) => Some(Move::From(primary(name, "I don't know about node")?)),
            SlotChange::Stable => None,
            SlotChange::Owner(name) => return self.set_owner(slot, primary(name, "Unknown node")?, contents),
        };
        match motion {
            Some(motion) => self.me_mut().moves.insert(slot, motion),
            None => self.me_mut().moves.remove(&slot),
        };
        self.changed();
        Ok(())
    }

    fn set_owner(&mut self, slot: u16, owner: NodeId, contents: Contents) -> Result<(), Refusal> {
        let slots = SlotSet::from_iter([slot]);
        if owner != self.my_id {
            if self.me().slots.contains(slot) && contents == Contents::Keys {
                return Err(format!(
                    "Can't assign hashslot {slot} to a different node while I still hold keys for this hash slot."
                ));
            }
            self.transfer(&slots, owner);
            return Ok(());
        }
        self.assign(&slots, Some(owner));
        match self.me().moves.get(&slot) {
            Some(Move::From(_)) => {
                self.me_mut().moves.remove(&slot);
                self.bump_epoch();
                self.announce(|_| true);
            }
            Some(Move::To(_)) if contents == Contents::Empty => drop(self.me_mut().moves.remove(&slot)),
            _ => {}
        }
        Ok(())
    }

    /// Makes this node's epoch the greatest that it knows, without a vote. Returns false if it was already.
    pub fn bump_epoch(&mut self) -> bool {
        let epoch = self.me().epoch;
        let is_behind = epoch == 0 || epoch < self.greatest_epoch();
        if is_behind {
            self.take_new_epoch();
        }
        is_behind
    }

    pub fn set_epoch(&mut self, epoch: u64) -> Result<(), Refusal> {
        if self.nodes.len() > 1 {
            return Err(
                "The user can assign a config epoch only when the node does not know any other node.".into(),
            );
        }
        if self.me().epoch != 0 {
            return Err("Node config epoch is already non-zero".into());
        }
        self.me_mut().epoch = epoch;
        self.summary.current_epoch = self.greatest_epoch();
        self.changed();
        Ok(())
    }

    pub fn failure_reports(&self, name: &[u8]) -> Result<usize, Refusal> {
        Ok(self.known(name)?.reports.len())
    }

    /// Accounts for the slots that a primary's loaded data has keys in: it takes those that have no owner, and
    /// marks those of others as being imported.
    pub fn account_for(&mut self, occupied: impl IntoIterator<Item = u16>) {
        if self.me().is_replica() {
            return;
        }
        let mut unowned = SlotSet::default();
        for slot in occupied {
            match self.owner_of(slot) {
                None => drop(unowned.insert(slot)),
                Some(owner) if owner == self.my_id => {}
                Some(owner) => drop(self.me_mut().moves.entry(slot).or_insert(Move::From(owner))),
            }
        }
        self.assign(&unowned, Some(self.my_id));
    }
}
