//! The bus's state machine, which the bus's thread and the CLUSTER commands share.
//!
//! Whoever changes it saves nodes.conf before letting go, so nothing is sent or served that a restart would forget.

use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, MutexGuard};

use slotwise_cluster::{
    Action, Address, Audience, Cluster, Moment, Naming, Publication, Refusal, SLOT_COUNT, Settings, Transport,
};
use slotwise_commands::Error;
use slotwise_config::{Config, EndpointType, os_cause};
use slotwise_store::Keyspace;

use crate::Engine;
use crate::persistence::Job;
use crate::replication::LinkStage;
use crate::round::lock;

pub(crate) const NOT_IN_A_CLUSTER: Error = Error::new("ERR This instance has cluster support disabled");

/// What a node needs from its process.
pub trait BusHost: Send + Sync {
    /// Replaces nodes.conf durably. A failure also ends the process.
    fn save(&self, text: &str) -> io::Result<()>;

    /// Makes the bus's thread take another turn soon.
    fn wake(&self);
}

pub(crate) struct Membership {
    host: Box<dyn BusHost>,
    state: Mutex<State>,
    /// Apart from the state, so that PUBLISH never waits for a save.
    outbox: Mutex<Vec<Publication>>,
}

struct State {
    machine: Cluster,
    /// The machine's version that the engine follows.
    installed: u64,
    hold: Hold,
    has_checked_keys: bool,
    has_failed_to_save: bool,
}

/// How far a primary is in stopping writes for a manual failover.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Hold {
    Off,
    Fencing(u64),
    /// Rounds up to this one must run first.
    Settling(u64),
    Complete,
}

pub fn cluster_settings(config: &Config) -> Settings {
    let announced = |port, otherwise| if port == 0 { otherwise } else { port };
    let port = announced(config.cluster_announce_port, config.port);
    let patience_ms = config.cluster_node_timeout * (config.cluster_replica_validity_factor + 1);
    Settings {
        address: Address {
            ip: config.cluster_announce_ip.clone(),
            port,
            tls_port: announced(config.cluster_announce_tls_port, config.tls_port),
            bus_port: announced(config.cluster_announce_bus_port, config.bus_port().unwrap_or_default()),
        },
        hostname: config.cluster_announce_hostname.clone(),
        human_name: config.cluster_announce_human_nodename.clone(),
        shard_ports: if config.shard_ports && port != 0 { config.shards } else { 0 },
        bus: if config.tls_cluster { Transport::Tls } else { Transport::Plain },
        naming: match config.cluster_preferred_endpoint_type {
            EndpointType::Ip => Naming::Ip,
            EndpointType::Hostname => Naming::Hostname,
            EndpointType::Unknown => Naming::Unknown,
        },
        node_timeout_ms: config.cluster_node_timeout,
        max_silence_ms: (config.cluster_replica_validity_factor != 0)
            .then_some(patience_ms + config.repl_ping_replica_period * 1000),
        migration_barrier: config.cluster_migration_barrier,
        allows_replica_migration: config.cluster_allow_replica_migration,
        requires_full_coverage: config.cluster_require_full_coverage,
        declines_failover: config.cluster_replica_no_failover,
    }
}

/// Where a node replicates from, if it is a replica that knows.
pub fn primary_address(machine: &Cluster, config: &Config) -> Option<slotwise_config::Address> {
    let address = &machine.my_primary()?.address;
    let port = if config.tls_replication { address.tls_port } else { address.port };
    (!address.ip.is_empty()).then(|| slotwise_config::Address { host: address.ip.clone(), port })
}

pub(crate) fn occupied_slots(db: &mut Keyspace) -> Vec<u16> {
    db.restrict_to(None);
    (0..SLOT_COUNT as u16).filter(|&slot| db.slot_len(slot) > 0).collect()
}

impl Membership {
    fn save(&self, state: &mut State) -> io::Result<()> {
        let saved = state.machine.take_unsaved().map_or(Ok(()), |text| self.host.save(&text));
        saved.inspect_err(|_| state.has_failed_to_save = true)
    }
}

impl Engine {
    pub fn join_cluster(&self, machine: Cluster, host: Box<dyn BusHost>) {
        let state = State {
            machine,
            installed: 0,
            hold: Hold::Off,
            has_checked_keys: false,
            has_failed_to_save: false,
        };
        self.cluster.membership.get_or_init(|| Membership {
            host,
            state: Mutex::new(state),
            outbox: Mutex::default(),
        });
    }

    /// Locks the machine, and tells it the time, the settings and how replication stands.
    fn brief<'a>(&self, membership: &'a Membership) -> MutexGuard<'a, State> {
        let mut state = lock(&membership.state);
        let (config, link) = (self.config(), lock(&self.replication.link).clone());
        let last_heard = if link.stage == LinkStage::Up { Some(link.last_heard) } else { link.down_since };
        // Until a replica has synchronized, its offset may be that of another stream.
        let has_data = config.replicaof.is_none() || last_heard.is_some();
        let moment = Moment {
            unix_ms: self.host.unix_time().as_millis() as u64,
            offset: if has_data { self.replication.feed().source.offset() } else { 0 },
            silence_ms: last_heard.map(|time| self.host.uptime().saturating_sub(time).as_millis() as u64),
            are_writes_held: state.hold == Hold::Complete,
        };
        state.machine.observe(moment);
        state.machine.configure(cluster_settings(&config));
        state
    }

    /// A turn of the bus's thread, which gives the machine its events and then carries out what is returned.
    pub fn turn_bus(&self, feed: impl FnOnce(&mut Cluster, &Config)) -> Vec<Action> {
        let membership = self.cluster.membership.get().expect("the node has joined");
        let state = &mut *self.brief(membership);
        feed(&mut state.machine, &self.config());
        let publications = std::mem::take(&mut *lock(&membership.outbox));
        publications.into_iter().for_each(|publication| state.machine.publish(publication));
        if state.has_failed_to_save || membership.save(state).is_err() {
            return Vec::new();
        }
        if matches!(state.hold, Hold::Fencing(raising) if self.fence.is_passed(raising)) {
            state.hold = Hold::Settling(self.order.last_number());
        }
        if state.installed != state.machine.version()
            || matches!(state.hold, Hold::Settling(_))
            || self.must_check_keys(state)
        {
            self.request(Job::Membership);
        }
        state.machine.take_actions()
    }

    fn must_check_keys(&self, state: &State) -> bool {
        !state.has_checked_keys && !self.persistence.loading.load(SeqCst)
    }

    /// Every shard is held, in the round of this number.
    pub(crate) fn settle_membership(&self, db: &mut Keyspace, place: u64) {
        let membership = self.cluster.membership.get().expect("the node has joined");
        let state = &mut *self.brief(membership);
        if matches!(state.hold, Hold::Settling(after) if place > after) {
            state.hold = Hold::Complete;
        }
        if self.must_check_keys(state) {
            state.has_checked_keys = true;
            state.machine.account_for(occupied_slots(db));
        }
        if membership.save(state).is_ok() {
            self.obey(db, state);
        }
    }

    /// Makes the map, the role and the pause what the machine says. Every shard is held.
    fn obey(&self, db: &mut Keyspace, state: &mut State) {
        state.installed = state.machine.version();
        let (map, config) = (state.machine.slot_map(), self.config());
        if self.cluster.slots().is_some_and(|slots| slots.map != map) {
            self.install_slots(db, map);
        }
        let primary = primary_address(&state.machine, &config);
        if primary != config.replicaof && (primary.is_some() || !state.machine.me().is_replica()) {
            self.follow(db, primary);
        }
        match (state.machine.holds_writes(), state.hold) {
            (true, Hold::Off) => {
                self.pause.hold(true);
                state.hold = Hold::Fencing(self.raise_fence());
            }
            (true, _) | (false, Hold::Off) => {}
            (false, _) => {
                state.hold = Hold::Off;
                self.pause.hold(self.is_shutting_down());
                self.ring_all();
            }
        }
    }

    /// Returns once the change is saved and in force. Every shard is held.
    pub(crate) fn change_cluster<T>(
        &self,
        db: &mut Keyspace,
        change: impl FnOnce(&mut Cluster) -> Result<T, Refusal>,
    ) -> Result<T, Error> {
        let membership = self.cluster.membership.get().ok_or(NOT_IN_A_CLUSTER)?;
        let state = &mut *self.brief(membership);
        let outcome = change(&mut state.machine).map_err(|refusal| format!("ERR {refusal}"))?;
        let failure = |error| format!("ERR error saving the cluster node config: {}", os_cause(&error));
        membership.save(state).map_err(failure)?;
        self.obey(db, state);
        membership.host.wake();
        Ok(outcome)
    }

    /// None on a standalone server.
    pub(crate) fn with_cluster<T>(&self, look: impl FnOnce(&mut Cluster) -> T) -> Option<T> {
        self.cluster.membership.get().map(|membership| look(&mut self.brief(membership).machine))
    }

    pub(crate) fn publish_on_bus(&self, audience: Audience, channel: &[u8], message: &[u8]) {
        let Some(membership) = self.cluster.membership.get() else { return };
        let mut outbox = lock(&membership.outbox);
        outbox.push(Publication { audience, channel: channel.into(), message: message.into() });
        if outbox.len() == 1 {
            membership.host.wake();
        }
    }
}
