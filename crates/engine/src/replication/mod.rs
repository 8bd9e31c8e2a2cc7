//! This server's place among primaries and replicas.
//!
//! Its replicas and the link to its primary are connections of some core, like any client's. What they share is
//! here, and core 0 keeps the time for it.

mod arrival;
mod feed;
mod handover;
mod role;
mod transfer;

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

pub(crate) use arrival::{Arrived, Intake as SnapshotIntake};
pub(crate) use feed::{Feed, Piece, Relay};
pub(crate) use handover::{Aim, Handover};
pub use role::Dial;
pub(crate) use role::{Link, LinkStage};
use slotwise_commands::Acks;
use slotwise_config::Config;
use slotwise_replication::{ID_LEN, Replica, Source};
use slotwise_store::Keyspace;
pub(crate) use transfer::{MAX_UNSENT_BYTES, Transfer};

use crate::persistence::{Gate, Job};
use crate::round::lock;
use crate::{Background, Engine};

/// Of its locks, `handover` is taken first, then `link`, and then `feed`.
#[derive(Default)]
pub(crate) struct Replication {
    pub handover: Mutex<Option<Handover>>,
    pub link: Mutex<Link>,
    feed: Mutex<Feed>,
    arrival: Mutex<Option<arrival::Arrival>>,
    /// These three change only while every shard is held. The first says that a stream is kept.
    has_stream: AtomicBool,
    /// The stream is a primary's, and so are the decisions on expiry.
    is_following: AtomicBool,
    /// Counts the links. What an old one still delivers is ignored.
    generation: AtomicU64,
    is_link_up: AtomicBool,
    good_replicas: AtomicUsize,
    /// Memory that is held for slow replicas. Evicting for its sake would only add to it.
    pub excess_bytes: AtomicUsize,
    /// Core 0 must not wait for its next tick.
    pub is_hurried: AtomicBool,
    /// Counts the changes that the attentive cores must hear of.
    pub news: AtomicU64,
    pub attentive: Box<[AtomicBool]>,
}

pub(crate) fn new_id(rng: &mut fastrand::Rng) -> String {
    (0..ID_LEN).map(|_| rng.digit(16)).collect()
}

impl Replication {
    pub fn new(config: &Config, id: String) -> Replication {
        Replication {
            feed: Mutex::new(Feed::new(Source::new(id))),
            link: Mutex::new(Link::new(config)),
            is_following: config.replicaof.is_some().into(),
            attentive: (0..config.shards).map(|_| AtomicBool::new(false)).collect(),
            ..Replication::default()
        }
    }

    pub fn feed(&self) -> MutexGuard<'_, Feed> {
        lock(&self.feed)
    }

    #[inline]
    pub fn has_stream(&self) -> bool {
        self.has_stream.load(SeqCst)
    }

    #[inline]
    pub fn is_following(&self) -> bool {
        self.is_following.load(SeqCst)
    }

    /// Whether this server's own writes make the stream.
    #[inline]
    pub fn is_recording(&self) -> bool {
        self.has_stream() && !self.is_following()
    }

    #[inline]
    pub fn is_current(&self, generation: u64) -> bool {
        self.generation.load(SeqCst) == generation
    }

    pub fn is_link_up(&self) -> bool {
        self.is_link_up.load(SeqCst)
    }

    #[inline]
    pub fn gate(&self, config: &Config) -> Gate {
        match config.replicaof {
            Some(_) if !config.replica_serve_stale_data && !self.is_link_up() => Gate::PrimaryDown,
            Some(_) if config.replica_read_only => Gate::ReadOnly,
            None if config.min_replicas_to_write > self.good_replicas.load(SeqCst)
                && config.min_replicas_max_lag != 0 =>
            {
                Gate::TooFewReplicas
            }
            _ => Gate::Open,
        }
    }
}

impl Engine {
    pub(crate) fn new_replication_id(&self) -> String {
        new_id(&mut fastrand::Rng::with_seed(self.unique_number()))
    }

    /// Tells the cores that have replicas, a primary, or clients that wait for either.
    #[inline]
    pub(crate) fn announce_news(&self, mut ring: impl FnMut(usize)) {
        self.replication.news.fetch_add(1, SeqCst);
        let cores = self.replication.attentive.iter().enumerate();
        cores.filter(|(_, is_attentive)| is_attentive.load(SeqCst)).for_each(|(core, _)| ring(core));
    }

    /// Changes the stream or its replicas, and tells whoever waits for that.
    pub(crate) fn change_source<R>(&self, change: impl FnOnce(&mut Source) -> R) -> R {
        let (config, mut feed) = (self.config(), self.replication.feed());
        let result = change(&mut feed.source);
        self.replication.good_replicas.store(feed.source.good_replicas(self.host.uptime(), &config), SeqCst);
        self.replication.excess_bytes.store(feed.source.trim(config.repl_backlog_size), SeqCst);
        feed.backlog_bytes = config.repl_backlog_size;
        drop(feed);
        self.announce_news(|core| self.ring(core));
        if self.replication.is_hurried.load(SeqCst) {
            self.ring(0);
        }
        result
    }

    pub(crate) fn drop_replicas(&self, is_chosen: impl Fn(&Replica) -> bool) {
        self.change_source(|source| source.detach(is_chosen))
            .into_iter()
            .for_each(|client| self.close_peer(client));
        self.host.wake_background(Background::Keeper);
    }

    fn close_peer(&self, client: u64) {
        self.find_client(client).map(|listener| self.dismiss(listener));
    }

    pub(crate) fn hurry_replication(&self) {
        self.replication.is_hurried.store(true, SeqCst);
        self.ring(0);
    }

    /// Ten times a second, on core 0.
    pub(crate) fn tick_replication(&self, config: &Config, now: Duration) {
        if self.replication.has_stream() || !self.replication.feed().source.replicas.is_empty() {
            let may_ping = self.replication.is_recording() && self.pause.at(now).is_none();
            let (faults, is_unused) = self.change_source(|source| {
                if may_ping {
                    source.ping_if_due(now, config);
                }
                (source.tick(now, config), may_ping && source.has_outlived_its_replicas(now, config))
            });
            for (client, cause) in faults {
                tracing::warn!("Dropping the replica that is client {client}, since {cause}");
                self.cores[0].output_limit_disconnections.add(cause.contains("buffer").into());
                self.close_peer(client);
            }
            if is_unused {
                self.request(Job::Replication);
            }
        }
        self.advance_replication(now);
    }

    /// Takes the steps that wait for the fence, for the replicas or for the time. On core 0.
    pub(crate) fn advance_replication(&self, now: Duration) {
        self.replication.is_hurried.store(false, SeqCst);
        if self.advance_handover(now) | self.advance_link(now) {
            self.replication.is_hurried.store(true, SeqCst);
        }
    }

    /// The steps that need every shard, and every earlier round to be in the stream. `place` is this round's number.
    pub(crate) fn settle_replication(&self, db: &mut Keyspace, place: u64) {
        self.settle_handover(db, place);
        self.settle_link(db, place);
        let (now, config, source) = (self.host.uptime(), self.config(), &mut self.replication.feed().source);
        if self.replication.is_recording() && source.has_outlived_its_replicas(now, &config) {
            source.stop(self.new_replication_id());
            self.replication.has_stream.store(false, SeqCst);
        }
    }

    /// What WAIT or WAITAOF would reply: whether the log has synced this round, and how many replicas have `offset`.
    pub(crate) fn count_acks(&self, wanted: Acks, offset: u64, log_round: u64) -> (bool, usize) {
        let has_it = |replica: &&Replica| match wanted.local {
            None => replica.has_applied(offset),
            Some(_) => replica.synced >= Some(offset),
        };
        let feed = self.replication.feed();
        let count = feed.source.replicas.iter().filter(|replica| replica.is_online()).filter(has_it).count();
        drop(feed);
        (wanted.local.is_some() && self.persistence.has_synced(log_round), count)
    }
}
