//! Becoming a replica or a primary, and keeping a replica's link.
//!
//! A new replica refuses writes at once. Those that other cores had already taken in still belong to its own
//! stream, so it dials only when the [fence](crate::fence) is passed and they have run.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use slotwise_config::{Address, Config};
use slotwise_store::Keyspace;
use tracing::{info, warn};

use crate::persistence::Job;
use crate::round::lock;
use crate::session::{Peer, Session};
use crate::{Admitted, Engine, Origin, blocking};

const RETRY_INTERVAL: Duration = Duration::from_secs(1);
const OWN_KEY_DELAY_MS: u64 = 10_000;

/// Asks the host to connect to a primary. It answers with [`Engine::admit_primary`] or [`Engine::lose_link`].
pub struct Dial {
    pub address: Address,
    pub generation: u64,
    pub config: Arc<Config>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum LinkStage {
    #[default]
    Unused,
    Fencing(u64),
    /// Rounds up to this one must run first.
    Settling(u64),
    Resting,
    Dialling,
    Greeting,
    Syncing,
    Up,
}

#[derive(Clone, Default)]
pub(crate) struct Link {
    pub stage: LinkStage,
    client: Option<u64>,
    /// These times are in uptime.
    next_attempt: Duration,
    pub last_heard: Duration,
    pub down_since: Option<Duration>,
    pub attempts: u64,
    /// How much of the stream has arrived, and of the snapshot.
    pub read_offset: u64,
    pub snapshot_bytes: u64,
}

impl Link {
    pub fn new(config: &Config) -> Link {
        Link {
            stage: config.replicaof.as_ref().map_or(LinkStage::Unused, |_| LinkStage::Resting),
            ..Link::default()
        }
    }
}

impl Engine {
    /// Follows another primary, or none. Every shard is held. Returns the raising of the fence that tells when no
    /// more writes of the old role can come.
    pub(crate) fn follow(&self, db: &mut Keyspace, primary: Option<Address>) -> u64 {
        let (replication, now) = (&self.replication, self.host.uptime());
        match &primary {
            Some(address) => info!("Becoming a replica of {address}"),
            None => info!("Becoming a primary"),
        }
        let is_primary = primary.is_none();
        self.set_config(db, Arc::new(Config { replicaof: primary, ..Config::clone(&self.config()) }));
        let raising = self.raise_fence();
        let mut link = lock(&replication.link);
        replication.generation.fetch_add(1, SeqCst);
        replication.is_link_up.store(false, SeqCst);
        let stage = if is_primary { LinkStage::Unused } else { LinkStage::Fencing(raising) };
        let old = std::mem::replace(&mut *link, Link { stage, ..Link::default() });
        drop(link);
        old.client.inspect(|&client| self.close_peer(client));
        if is_primary && replication.is_following.swap(false, SeqCst) {
            self.change_source(|source| source.rename(self.new_replication_id(), now));
            self.drop_replicas(|_| true);
        }
        self.hurry_replication();
        raising
    }

    /// Says whether it waits for the fence.
    pub(super) fn advance_link(&self, now: Duration) -> bool {
        let link = &mut *lock(&self.replication.link);
        match link.stage {
            _ if self.persistence.loading.load(SeqCst) => return false,
            LinkStage::Fencing(raising) if !self.fence.is_passed(raising) => return true,
            LinkStage::Fencing(_) => {}
            LinkStage::Resting if now >= link.next_attempt => {}
            _ => return false,
        }
        link.stage = LinkStage::Settling(self.order.last_number());
        self.request(Job::Replication);
        false
    }

    pub(super) fn settle_link(&self, db: &mut Keyspace, place: u64) {
        let (replication, config) = (&self.replication, self.config());
        let mut link = lock(&replication.link);
        match link.stage {
            LinkStage::Settling(after) if place <= after => return self.request(Job::Replication),
            LinkStage::Settling(_) => {}
            _ => return,
        }
        let generation = replication.generation.fetch_add(1, SeqCst) + 1;
        (link.stage, link.next_attempt) = (LinkStage::Dialling, self.host.uptime() + RETRY_INTERVAL);
        link.attempts += 1;
        drop(link);
        if !replication.is_following.swap(true, SeqCst) {
            blocking::interrupt_all(
                self,
                db,
                |_| true,
                |_, _, reply| {
                    reply.error(b"UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)")
                },
            );
        }
        let address = config.replicaof.clone().expect("a link has a primary");
        self.host.dial(Dial { address, generation, config });
    }

    /// A slice of expiry on a writable replica. A key that its primary has left for so long must be its own.
    pub(crate) fn expire_own_keys(&self, mut db: Keyspace, shard: usize) -> bool {
        db.delay_expiry(OWN_KEY_DELAY_MS);
        let was_hiding = std::mem::take(&mut db.effects.hides_expired);
        let has_more =
            self.replication.is_link_up() && !db.settings().replica_read_only && db.expire_slice(shard);
        db.effects.hides_expired = was_hiding;
        has_more
    }

    /// Changes the link, unless that one has been replaced.
    pub(crate) fn with_link<R>(&self, generation: u64, change: impl FnOnce(&mut Link) -> R) -> Option<R> {
        let link = &mut *lock(&self.replication.link);
        let result = self.replication.is_current(generation).then(|| change(link));
        self.replication.is_link_up.store(link.stage == LinkStage::Up, SeqCst);
        result
    }

    /// Takes the connection that a [`Dial`] asked for, unless it is no longer wanted.
    pub fn admit_primary(&self, generation: u64, origin: Origin) -> Option<Admitted> {
        self.with_link(generation, |link| {
            let mut login = self.access.default_login();
            (login.is_authenticated, login.is_admitted, login.is_unchecked) = (true, true, true);
            let Admitted { core, session } = self.seat(origin, login);
            (link.stage, link.client) = (LinkStage::Greeting, Some(session.id));
            Admitted { core, session: Box::new(Session { peer: Peer::Primary(generation), ..*session }) }
        })
    }

    /// The link could not be made, or has ended.
    pub fn lose_link(&self, generation: u64, cause: &str) {
        let lose = |link: &mut Link| {
            if matches!(link.stage, LinkStage::Resting | LinkStage::Settling(_)) {
                return None;
            }
            if std::mem::replace(&mut link.stage, LinkStage::Resting) == LinkStage::Up {
                (link.down_since, link.attempts) = (Some(self.host.uptime()), 0);
            }
            Some(link.client.take())
        };
        if let Some(client) = self.with_link(generation, lose).flatten() {
            warn!("There is no link to the primary: {cause}");
            client.inspect(|&client| self.close_peer(client));
            self.abandon_failover(cause);
            self.hurry_replication();
        }
    }

    /// The primary goes on from where the stream stopped.
    pub(crate) fn resume_link(&self, generation: u64, id: Option<String>) {
        let is_renamed = self.with_link(generation, |link| {
            link.stage = LinkStage::Up;
            self.change_source(|source| {
                link.read_offset = source.offset();
                id.filter(|id| *id != source.id).map(|id| source.rename(id, self.host.uptime())).is_some()
            })
        });
        info!("The primary has accepted a partial resynchronization");
        self.drop_replicas(|_| is_renamed == Some(true));
    }
}
