//! This server as a node of a cluster.
//!
//! Requests are routed by a [`SlotMap`], which changes only while every shard is held. A core checks a request
//! against its copy as it takes it in. If the slot is moving, or the map has changed by the request's place in
//! the order, it is checked again there.
//!
//! The map follows the state machine in [`membership`], from a step or a job that holds every shard.

mod file;
mod membership;
mod outbox;
mod routing;
mod settings;
mod strays;

use std::sync::{Arc, Mutex};

pub use membership::BusHost;
pub(crate) use membership::{NOT_IN_A_CLUSTER, occupied_slots};
pub(crate) use routing::{Manner, Slots, claim_of, count_keys, find_slot};
pub use settings::{cluster_settings, primary_address};
use slotwise_cluster::SlotMap;
use slotwise_config::Config;
use slotwise_store::{Keyspace, slot_of};
pub(crate) use strays::Strays;

use crate::Engine;
use crate::blocking::{Blocked, interrupt_all};
use crate::persistence::Job;
use crate::push::{Parcel, Topic};
use crate::round::lock;

pub(crate) struct Cluster {
    /// None on a standalone server.
    slots: Mutex<Option<Arc<Slots>>>,
    /// That of those slots, or 0.
    pub version: std::sync::atomic::AtomicU64,
    membership: std::sync::OnceLock<membership::Membership>,
    pub file: file::File,
    /// For each shard.
    pub strays: Box<[Strays]>,
}

impl Cluster {
    pub fn new(config: &Config) -> Cluster {
        Cluster {
            slots: Mutex::new(config.cluster_enabled.then(|| Arc::new(Slots::new(SlotMap::default(), 1)))),
            version: u64::from(config.cluster_enabled).into(),
            membership: Default::default(),
            file: Default::default(),
            strays: (0..config.shards).map(|_| Strays::default()).collect(),
        }
    }

    pub fn slots(&self) -> Option<Arc<Slots>> {
        lock(&self.slots).clone()
    }
}

impl Engine {
    /// Has the map installed between two rounds, for a host that runs no bus, as the simulator does.
    pub fn request_slot_map(&self, map: SlotMap) {
        self.request(Job::InstallSlots(Box::new(map)));
    }

    /// Every shard is held. Clients that wait or listen in slots which have left are sent away, and a primary deletes
    /// the keys of those that another node has taken.
    pub(crate) fn install_slots(&self, db: &mut Keyspace, map: SlotMap) {
        let old = self.cluster.slots().expect("the server is in a cluster");
        let new = Arc::new(Slots::new(map, old.version + 1));
        *lock(&self.cluster.slots) = Some(new.clone());
        self.cluster.version.store(new.version, std::sync::atomic::Ordering::SeqCst);
        // That makes the cores fetch the new map.
        self.set_config(db, self.config());
        interrupt_all(
            self,
            db,
            |blocked| blocked.redirection(self).is_some(),
            |blocked, engine, reply| {
                reply.error(blocked.redirection(engine).expect("it was chosen for that").message())
            },
        );
        for (channel, audience) in self.channels.read().of(Topic::ShardChannel) {
            if !new.map.keeps(slot_of(channel)) {
                audience
                    .iter()
                    .for_each(|&listener| Parcel::Unsubscription(listener, channel.clone()).send(db));
            }
        }
        self.observers.slot_costs.reset_where(|slot| old.map.covers(slot) != new.map.covers(slot));
        self.find_strays(db, &old.map, &new.map);
    }
}

impl Blocked {
    /// A wait goes on while its slot is only moving.
    fn redirection(&self, engine: &Engine) -> Option<slotwise_commands::Error> {
        let (slots, slot) = (engine.cluster.slots()?, slot_of(self.wait.keys.first()?));
        let claim = claim_of(self.command, Manner { is_asking: true, ..self.manner }, &engine.config());
        let redirect =
            slots.map.route(slot, claim, || slotwise_cluster::Keys { present: 1, missing: 0 }).err()?;
        Some(slots.refusal(redirect, slot, engine.origin_of(self.client)))
    }
}
