//! What all cores share.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, RwLock};

use crossbeam_utils::CachePadded;
use slotwise_config::Config;
use slotwise_order::Order;
use slotwise_store::{Keyspace, Shard};

use crate::Host;
use crate::access::{AccessControl, Login};
use crate::blocking::{Blocked, Links};
use crate::cluster::Cluster;
use crate::core::Pause;
use crate::directory::Directory;
use crate::fence::Fence;
use crate::memory::Memory;
use crate::migration::IdleLinks;
use crate::observe::Observers;
use crate::persistence::Persistence;
use crate::push::{Channels, Inbox, Listener, Post, Tracking};
use crate::registry::Registry;
use crate::replication::{self, Replication};
use crate::round::{Work, lock};
use crate::scripting::{Pace, Scripts};
use crate::sentinel::SentinelFront;
use crate::session::{Origin, Session};
use crate::stats::{CoreStats, Counter};

const TOO_MANY_CLIENTS: &str = "-ERR max number of clients reached\r\n";
const PROTECTED_MODE: &str = "-DENIED Redis is running in protected mode: no password is set, so only loopback \
    and Unix socket clients are served. Set one with requirepass, or, if no stranger can reach this server, \
    set protected-mode to no.\r\n";

type Released = Vec<Arc<Blocked>>;

pub struct Engine {
    pub(crate) order: Order<Box<Shard>, Work, Links>,
    pub(crate) host: Box<dyn Host>,
    pub(crate) cores: Box<[CachePadded<CoreStats>]>,
    pub(crate) registry: &'static Registry,
    pub(crate) db_count: usize,
    pub(crate) persistence: Persistence,
    pub(crate) replication: Replication,
    pub(crate) cluster: Cluster,
    pub(crate) memory: Memory,
    pub(crate) migration_links: IdleLinks,
    pub(crate) post: Post,
    pub(crate) inbox: Inbox,
    pub(crate) channels: Channels,
    pub(crate) tracking: Tracking,
    pub(crate) pace: CachePadded<Pace>,
    pub(crate) pause: Pause,
    pub(crate) fence: Fence,
    pub(crate) scripts: Scripts,
    pub(crate) sentinel: SentinelFront,
    pub(crate) observers: Observers,
    pub(crate) access: AccessControl,
    /// Every client, by its id.
    pub(crate) directory: Directory,
    /// It replays a log, and serves nobody.
    pub(crate) is_replaying: bool,
    rng: Mutex<fastrand::Rng>,
    /// Only replaced by a step that holds every shard, so a step sees it as of its place in the order.
    config: RwLock<Arc<Config>>,
    config_version: AtomicU64,
    last_client: AtomicU64,
    pub(crate) connections_admitted: Counter,
    pub(crate) connections_refused: Counter,
    pub(crate) blocked_clients: AtomicU64,
    pub(crate) waits_with_timeout: AtomicU64,
    /// The waits that are in no key's queue, by client.
    pub(crate) keyless_waits: Mutex<std::collections::BTreeMap<u64, Arc<Blocked>>>,
    /// For each core, its clients whose waits have ended.
    pub(crate) released: Box<[CachePadded<Mutex<Released>>]>,
    /// Tests turn it off, to see keys expire only when they are asked for.
    pub(crate) active_expiry: AtomicBool,
    /// And this, to stop all of the cores' regular housekeeping.
    pub(crate) is_ticking: AtomicBool,
    /// Distinguishes this run of the server from every other.
    pub(crate) seed: u64,
}

/// A connection that the server has agreed to serve.
pub struct Admitted {
    pub core: usize,
    pub(crate) session: Box<Session>,
}

impl Engine {
    /// `config.shards` is the real count, not 0. All of the engine's randomness comes from `seed`.
    /// Data commands are refused until [`load`](Self::load) has run.
    pub fn new(config: Config, host: Box<dyn Host>, seed: u64) -> Arc<Engine> {
        Arc::new(Engine::unshared(config, host, seed))
    }

    pub(crate) fn for_replay(config: Config, host: Box<dyn Host>) -> Arc<Engine> {
        let mut engine = Engine::unshared(config, host, 0);
        (engine.is_replaying, *engine.persistence.loading.get_mut()) = (true, false);
        Arc::new(engine)
    }

    fn unshared(config: Config, host: Box<dyn Host>, seed: u64) -> Engine {
        let config = Arc::new(config);
        let mut rng = fastrand::Rng::with_seed(seed);
        let shard = |_| Box::new(Shard::new(config.databases as usize, config.clone(), rng.u64(..)));
        Engine {
            order: Order::new((0..config.shards).map(shard).collect(), Links::new(config.shards)),
            host,
            cores: (0..config.shards).map(|_| CachePadded::default()).collect(),
            blocked_clients: AtomicU64::new(0),
            waits_with_timeout: AtomicU64::new(0),
            keyless_waits: Mutex::default(),
            released: (0..config.shards).map(|_| CachePadded::default()).collect(),
            is_ticking: AtomicBool::new(true),
            active_expiry: AtomicBool::new(true),
            persistence: Persistence::new(&config),
            replication: Replication::new(&config, replication::new_id(&mut rng.fork())),
            cluster: Cluster::new(&config),
            memory: Memory::new(&config),
            is_replaying: false,
            inbox: Inbox::default(),
            migration_links: IdleLinks::default(),
            post: Post::new(config.shards),
            channels: Channels::default(),
            tracking: Tracking::new(config.shards),
            pace: CachePadded::default(),
            pause: Pause::default(),
            fence: Fence::new(config.shards),
            scripts: Scripts::default(),
            sentinel: SentinelFront::default(),
            observers: Observers::default(),
            access: AccessControl::new(&config),
            directory: Directory::new(config.shards),
            registry: Registry::for_clients(&config),
            db_count: config.databases as usize,
            config: RwLock::new(config),
            config_version: AtomicU64::new(0),
            last_client: AtomicU64::new(0),
            connections_admitted: Counter::default(),
            connections_refused: Counter::default(),
            seed,
            rng: Mutex::new(rng),
        }
    }

    #[inline]
    pub fn shard_count(&self) -> usize {
        self.cores.len()
    }

    pub fn config(&self) -> Arc<Config> {
        self.config.read().expect("a panic ends the process").clone()
    }

    #[inline]
    pub(crate) fn config_version(&self) -> u64 {
        self.config_version.load(Ordering::Acquire)
    }

    pub(crate) fn set_config(&self, db: &mut Keyspace, config: Arc<Config>) {
        db.held().for_each(|shard| shard.settings = config.clone());
        self.memory.reconfigure(&config);
        *self.config.write().expect("a panic ends the process") = config;
        self.config_version.fetch_add(1, Ordering::Release);
    }

    pub(crate) fn unique_number(&self) -> u64 {
        lock(&self.rng).u64(..)
    }

    pub(crate) fn find_client(&self, id: u64) -> Option<Listener> {
        self.directory.find(id).map(|card| card.listener)
    }

    pub(crate) fn client_count(&self) -> usize {
        self.cores.iter().map(|core| core.clients.load(Ordering::Relaxed)).sum()
    }

    /// None stands for the Unix socket.
    pub(crate) fn spell_address(&self, address: Option<SocketAddr>) -> String {
        match address {
            Some(address) => SocketAddr::new(address.ip().to_canonical(), address.port()).to_string(),
            None => format!("{}:0", self.config().unixsocket.clone().unwrap_or_default().display()),
        }
    }

    pub(crate) fn reset_stats(&self) {
        self.cores.iter().for_each(|core| core.tallies.reset());
        self.cores.iter().for_each(|core| core.cycles.reset());
        self.cores.iter().for_each(|core| core.rounds.reset());
        self.replication.feed().source.sync_counts = [0; 3];
        self.memory.discarded.freed_values.store(0, Ordering::Relaxed);
        self.observers.slot_costs.reset_where(|_| true);
        *lock(&self.observers.errors) = Default::default();
        lock(&self.observers.slow_log).totals = Default::default();
        let of_cores = self.cores.iter().flat_map(|core| {
            [
                &core.commands,
                &core.input_bytes,
                &core.output_bytes,
                &core.replication_input_bytes,
                &core.replication_output_bytes,
                &core.reads,
                &core.writes,
                &core.expiry_nanos,
                &core.query_limit_disconnections,
                &core.output_limit_disconnections,
                &core.evicted_clients,
            ]
        });
        of_cores
            .chain([&self.connections_admitted, &self.connections_refused, &self.scripts.cache.evictions])
            .chain(&self.access.refusals)
            .for_each(Counter::reset);
    }

    pub fn is_protected_from(&self, origin: &Origin) -> bool {
        !origin.is_local()
            && self.config().protected_mode
            && !self.access.default_login().user.needs_password()
    }

    /// Chooses a core for a new connection, or gives the reply with which to turn it away.
    /// Only one thread calls this.
    pub fn admit(&self, origin: Origin) -> Result<Admitted, &'static str> {
        let config = self.config();
        let login = self.access.default_login();
        let refusal = if self.client_count() >= config.maxclients {
            Some(TOO_MANY_CLIENTS)
        } else {
            self.is_protected_from(&origin).then_some(PROTECTED_MODE)
        };
        if let Some(reply) = refusal {
            self.connections_refused.add(1);
            return Err(reply);
        }
        self.connections_admitted.add(1);
        Ok(self.seat(origin, login))
    }

    pub(crate) fn seat(&self, origin: Origin, login: Login) -> Admitted {
        let id = self.last_client.fetch_add(1, Ordering::Relaxed) + 1;
        // Ties rotate, so that short connections do not all land on the first core.
        let rotation = (0..self.shard_count()).map(|offset| (id as usize + offset) % self.shard_count());
        let emptiest = rotation.min_by_key(|&core| self.cores[core].clients.load(Ordering::Relaxed));
        let core = origin.shard.or(emptiest).expect("there is a shard");
        self.cores[core].clients.fetch_add(1, Ordering::Relaxed);
        Admitted { core, session: Box::new(Session::new(id, core, origin, login)) }
    }

    /// Makes a core take another turn, after work for it has been made visible.
    pub fn ring(&self, core: usize) {
        if self.order.doorbell(core).ring() {
            self.host.wake(core);
        }
    }

    pub(crate) fn ring_all(&self) {
        (0..self.shard_count()).for_each(|core| self.ring(core));
    }

    /// Has a client's core close it, before it is sent anything more. Returns false if it has gone already.
    pub(crate) fn dismiss(&self, client: Listener) -> bool {
        let was_there = self.directory.dismiss(client);
        self.ring(client.core);
        was_there
    }

    #[cfg(feature = "sabotage")]
    pub fn misorder(&self, shard: usize) {
        self.order.misorder(shard);
    }
}
