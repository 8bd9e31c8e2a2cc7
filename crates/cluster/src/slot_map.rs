//! Which node serves each slot, as of one moment, and what that means for a request.

use std::collections::BTreeMap;

pub const SLOT_COUNT: usize = 16384;

/// Where clients are sent to find a node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Endpoint {
    /// As `cluster-preferred-endpoint-type` wants it.
    pub host: String,
    pub port: u16,
    pub tls_port: u16,
    /// How many shards have ports of their own, after `port`. 0 for none.
    pub shard_ports: usize,
}

/// A slot's move from or to this node, with the other node's place in [`SlotMap::nodes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Migrating(u16),
    Importing(u16),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlotMap {
    /// This node comes first.
    pub nodes: Vec<Endpoint>,
    /// For each slot, its owner's place among those.
    pub owners: Vec<Option<u16>>,
    pub motions: BTreeMap<u16, Motion>,
    /// That of this node's primary, if it is a replica.
    pub primary: Option<u16>,
    /// `cluster_state` is ok.
    pub is_up: bool,
}

/// What a request asks of a slot.
#[derive(Clone, Copy, Default)]
pub struct Claim {
    pub writes: bool,
    /// It follows ASKING, or implies it.
    pub is_asking: bool,
    /// Its client has sent READONLY.
    pub accepts_replica: bool,
    /// It names shard channels, which are never moved one by one.
    pub is_pubsub: bool,
    /// It is MIGRATE, which works on what is here.
    pub moves_keys: bool,
    /// The settings let it be served while the cluster is down.
    pub survives_outage: bool,
}

/// How many of a request's different keys exist here, and how many do not.
#[derive(Clone, Copy)]
pub struct Keys {
    pub present: usize,
    pub missing: usize,
}

/// Why a request is not served here. Nodes are places in [`SlotMap::nodes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Redirect {
    Moved(u16),
    Ask(u16),
    TryAgain,
    Unassigned,
    Down,
    DownForWrites,
}

impl Default for SlotMap {
    fn default() -> SlotMap {
        SlotMap {
            nodes: vec![Endpoint::default()],
            owners: vec![None; SLOT_COUNT],
            motions: BTreeMap::new(),
            primary: None,
            is_up: false,
        }
    }
}

impl SlotMap {
    #[inline]
    pub fn owns(&self, slot: u16) -> bool {
        self.owners[usize::from(slot)] == Some(0)
    }

    /// Whether the slot is this node's, or on a replica its primary's.
    pub fn covers(&self, slot: u16) -> bool {
        self.owners[usize::from(slot)] == Some(self.primary.unwrap_or(0))
    }

    /// Whether this node has the slot's keys, or some of them, by right.
    pub fn keeps(&self, slot: u16) -> bool {
        let owner = self.owners[usize::from(slot)];
        owner == Some(0) || (owner.is_some() && owner == self.primary) || self.motions.contains_key(&slot)
    }

    /// `count_keys` is called only for a slot that is moving.
    pub fn route(&self, slot: u16, claim: Claim, count_keys: impl FnOnce() -> Keys) -> Result<(), Redirect> {
        let owner = self.owners[usize::from(slot)].ok_or(Redirect::Unassigned)?;
        match (self.is_up, claim.survives_outage) {
            (false, false) => return Err(Redirect::Down),
            (false, true) if claim.writes => return Err(Redirect::DownForWrites),
            _ => {}
        }
        match self.motions.get(&slot).filter(|_| !claim.is_pubsub) {
            Some(_) if claim.moves_keys => Ok(()),
            Some(&Motion::Migrating(to)) if owner == 0 => match count_keys() {
                Keys { missing: 0, .. } => Ok(()),
                Keys { present: 0, .. } => Err(Redirect::Ask(to)),
                _ => Err(Redirect::TryAgain),
            },
            Some(Motion::Importing(_)) if claim.is_asking => match count_keys() {
                Keys { present, missing } if missing > 0 && present + missing > 1 => Err(Redirect::TryAgain),
                _ => Ok(()),
            },
            _ if owner == 0 => Ok(()),
            _ if Some(owner) == self.primary
                && (claim.accepts_replica || claim.is_pubsub)
                && !claim.writes =>
            {
                Ok(())
            }
            _ => Err(Redirect::Moved(owner)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moving_slot_is_served_where_all_of_a_requests_keys_are() {
        let mut map = SlotMap { is_up: true, ..SlotMap::default() };
        map.owners[..2].copy_from_slice(&[Some(0), Some(1)]);
        map.motions = [(0, Motion::Migrating(1)), (1, Motion::Importing(1))].into();
        let asking = Claim { is_asking: true, ..Claim::default() };
        for (slot, claim, present, missing, expected) in [
            (0, Claim::default(), 2, 0, Ok(())),
            (0, Claim::default(), 0, 2, Err(Redirect::Ask(1))),
            (0, Claim::default(), 1, 1, Err(Redirect::TryAgain)),
            (1, Claim::default(), 1, 0, Err(Redirect::Moved(1))),
            (1, asking, 0, 1, Ok(())),
            (1, asking, 1, 1, Err(Redirect::TryAgain)),
            (2, asking, 1, 0, Err(Redirect::Unassigned)),
        ] {
            assert_eq!(map.route(slot, claim, || Keys { present, missing }), expected);
        }
    }
}
