//! Whether this node serves a request, and the error that says where to go instead.

use slotwise_cluster::{Claim, Keys, Redirect, SLOT_COUNT, SlotMap};
use slotwise_commands::table::Flags;
use slotwise_commands::{Args, Error, Outcome};
use slotwise_config::Config;
use slotwise_store::{Key, Keyspace, shard_of_slot, slot_of};

use crate::registry::Registered;
use crate::{Engine, Origin};

const ASKING: Flags = Flags::parse("asking");
const PUBSUB: Flags = Flags::parse("pubsub");

/// What a client has said with ASKING and READONLY.
#[derive(Clone, Copy, Default)]
pub(crate) struct Manner {
    pub is_asking: bool,
    pub accepts_replica: bool,
}

pub(crate) struct Slots {
    pub map: SlotMap,
    pub version: u64,
    /// A bit for each slot that is simply this node's, and for each that is simply its primary's.
    own: [u64; SLOT_COUNT / 64],
    replicated: [u64; SLOT_COUNT / 64],
}

impl Slots {
    pub fn new(map: SlotMap, version: u64) -> Slots {
        let bits_of = |node: Option<u16>| {
            let mut bits = [0; SLOT_COUNT / 64];
            for (slot, &owner) in map.owners.iter().enumerate().filter(|_| map.is_up && node.is_some()) {
                bits[slot / 64] |=
                    u64::from(owner == node && !map.motions.contains_key(&(slot as u16))) << (slot % 64);
            }
            bits
        };
        Slots { own: bits_of(Some(0)), replicated: bits_of(map.primary), map, version }
    }

    /// A short cut for [`SlotMap::route`]. False only means that it must be asked.
    #[inline(always)]
    pub fn plainly_serves(&self, slot: u16, command: &Registered, manner: Manner) -> bool {
        let has =
            |bits: &[u64; SLOT_COUNT / 64]| bits[usize::from(slot) % SLOT_COUNT / 64] >> (slot % 64) & 1 == 1;
        !manner.is_asking
            && (has(&self.own) || (manner.accepts_replica && !command.writes && has(&self.replicated)))
    }

    /// A client of a shard's own port is sent to the other node's shard, if that has a port too.
    #[cold]
    pub fn refusal(&self, redirect: Redirect, slot: u16, origin: Origin) -> Error {
        let (code, node) = match redirect {
            Redirect::Moved(node) => ("MOVED", node),
            Redirect::Ask(node) => ("ASK", node),
            Redirect::TryAgain => {
                return Error::new("TRYAGAIN Multiple keys request during rehashing of slot");
            }
            Redirect::Unassigned => return Error::new("CLUSTERDOWN Hash slot not served"),
            Redirect::Down => return Error::new("CLUSTERDOWN The cluster is down"),
            Redirect::DownForWrites => {
                return Error::new("CLUSTERDOWN The cluster is down and only accepts read commands");
            }
        };
        let node = &self.map.nodes[usize::from(node)];
        let port = match node.shard_ports {
            _ if origin.is_tls => node.tls_port.into(),
            count @ 1.. if origin.shard.is_some() => usize::from(node.port) + 1 + shard_of_slot(slot, count),
            _ => node.port.into(),
        };
        format!("{code} {slot} {}:{port}", node.host).into()
    }
}

/// Adds the keys of a request, its name included, to the one slot that earlier ones have.
pub(crate) fn find_slot(command: &Registered, request: &Args, slot: &mut Option<u16>) -> Outcome {
    let mut crosses = false;
    command.spec.find_keys(request, |at, _| {
        crosses |= request.peek(at).map(slot_of).is_some_and(|this| *slot.get_or_insert(this) != this);
    });
    if crosses { Err(Error::new("CROSSSLOT Keys in request don't hash to the same slot")) } else { Ok(()) }
}

pub(crate) fn claim_of(command: &Registered, manner: Manner, config: &Config) -> Claim {
    let is_pubsub = command.spec.flags.has(PUBSUB);
    Claim {
        writes: command.writes,
        is_asking: manner.is_asking || command.spec.flags.has(ASKING),
        accepts_replica: manner.accepts_replica,
        is_pubsub,
        moves_keys: command.spec.name == "migrate",
        survives_outage: if is_pubsub {
            config.cluster_allow_pubsubshard_when_down
        } else {
            config.cluster_allow_reads_when_down
        },
    }
}

pub(crate) fn count_keys(db: &mut Keyspace, mut names: Vec<&[u8]>) -> Keys {
    names.sort_unstable();
    names.dedup();
    let present = names.iter().filter(|name| db.live_kind(Key::new(name)).is_some()).count();
    Keys { present, missing: names.len() - present }
}

impl Engine {
    pub(crate) fn origin_of(&self, client: u64) -> Origin {
        self.directory.find(client).map(|card| card.origin).unwrap_or_default()
    }
}
