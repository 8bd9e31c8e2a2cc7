//! Snapshots and the append-only log, as the running server drives them.
//!
//! Cores walk, encode and write to the page cache. Everything that waits for the device happens in the
//! [`Keeper`]'s turns and in [`Engine::sync_turn`], which the host runs on other threads.

mod files;
mod jobs;
mod keeper;
mod load;
mod offline;
mod replay;
mod save;
mod snapshot;

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use crossbeam_utils::CachePadded;
pub(crate) use jobs::{Job, SHUTDOWN_FAILED, Stop, begin_shutdown, run_jobs, shut_down};
pub use keeper::Keeper;
pub(crate) use load::{Data, load_transferred, reload_snapshot};
pub use offline::Offline;
pub use replay::Replay;
pub(crate) use replay::first_error;
pub(crate) use save::{create_file, save_now};
use slotwise_commands::Error;
use slotwise_config::{ApplyError, Config};
use slotwise_persist::{Log, Relation};
use slotwise_replication::Point;
pub(crate) use snapshot::{Batch, Instant, Piece, Purpose, Snapshot};

use crate::round::lock;
use crate::{Background, Engine};

/// How one kind of background save has gone.
#[derive(Clone, Default)]
pub(crate) struct History {
    pub count: u64,
    pub failures_in_a_row: u32,
    /// In uptime.
    pub last_start: Duration,
    pub last_duration: Option<Duration>,
}

/// Never locked for long.
#[derive(Clone, Default)]
pub(crate) struct Status {
    /// There is one snapshot at a time.
    pub running: Option<Purpose>,
    pub save_scheduled: bool,
    pub rewrite_scheduled: bool,
    pub saves: History,
    pub rewrites: History,
    pub last_save_unix: Duration,
    pub changes_at_last_save: u64,
    /// The id of the usable log on disk, and of the one being written. They differ until its first base is done.
    pub log_on_disk: Option<u64>,
    pub log_open: Option<u64>,
    pub rewrite_error: String,
    pub base_bytes: u64,
    /// The log's size at some moment, and [`Log::bytes_written`] then.
    pub log_bytes_at: (u64, u64),
    pub load: load::Progress,
}

#[derive(Default)]
pub(crate) struct ShardState {
    pub changes: AtomicU64,
    /// It has keys left to add to the running snapshot.
    pub walking: AtomicBool,
    /// The first round that its core holds replies for, or 0.
    pub awaited_round: AtomicU64,
}

pub(crate) struct Persistence {
    pub log: Log,
    pub loading: AtomicBool,
    save_failed: AtomicBool,
    /// The log is wanted, but its first base could not be written.
    log_missing: AtomicBool,
    /// The final save is done, so nothing more may be acknowledged.
    pub halted: AtomicBool,
    /// Set by DEBUG PANIC.
    pub keeper_must_panic: AtomicBool,
    status: Mutex<Status>,
    files: Mutex<files::Files>,
    jobs: Mutex<Vec<Job>>,
    has_jobs: AtomicBool,
    snapshot: Mutex<Option<Arc<Snapshot>>>,
    /// What the snapshot has encoded and not yet written.
    queued_bytes: AtomicUsize,
    pub shards: Box<[CachePadded<ShardState>]>,
}

/// Why commands are refused as they are taken in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Gate {
    Open,
    Loading,
    SaveFailed,
    LogFailing,
    OutOfMemory,
    ReadOnly,
    PrimaryDown,
    TooFewReplicas,
}

impl Persistence {
    pub fn new(config: &Config) -> Persistence {
        Persistence {
            log: Log::new(config.shards, config.appendfsync),
            loading: AtomicBool::new(true),
            save_failed: AtomicBool::new(false),
            log_missing: AtomicBool::new(false),
            halted: AtomicBool::new(false),
            keeper_must_panic: AtomicBool::new(false),
            status: Mutex::default(),
            files: Mutex::default(),
            jobs: Mutex::default(),
            has_jobs: AtomicBool::new(false),
            snapshot: Mutex::default(),
            queued_bytes: AtomicUsize::new(0),
            shards: (0..config.shards).map(|_| CachePadded::default()).collect(),
        }
    }

    pub fn status(&self) -> MutexGuard<'_, Status> {
        lock(&self.status)
    }

    #[inline]
    pub fn gate(&self, config: &Config) -> Gate {
        if self.loading.load(SeqCst) {
            Gate::Loading
        } else if self.log_is_failing(config) {
            Gate::LogFailing
        } else if self.save_failed.load(SeqCst)
            && config.stop_writes_on_bgsave_error
            && !config.save.is_empty()
        {
            Gate::SaveFailed
        } else {
            Gate::Open
        }
    }

    #[inline]
    pub fn log_is_failing(&self, config: &Config) -> bool {
        self.log.is_failing() || (config.appendonly && self.log_missing.load(SeqCst))
    }

    #[cold]
    pub fn refusal(&self, gate: Gate) -> Error {
        match gate {
            Gate::Open => unreachable!("an open gate refuses nothing"),
            Gate::OutOfMemory => crate::memory::OUT_OF_MEMORY,
            Gate::ReadOnly => Error::new("READONLY You can't write against a read only replica."),
            Gate::PrimaryDown => {
                Error::new("MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.")
            }
            Gate::TooFewReplicas => Error::new("NOREPLICAS Not enough good replicas to write."),
            Gate::Loading => Error::new("LOADING Redis is loading the dataset in memory"),
            Gate::SaveFailed => Error::new(
                "MISCONF Redis is configured to save RDB snapshots, but it's currently unable to persist to disk. \
                 Writes are refused until a save succeeds (stop-writes-on-bgsave-error). The log says why it failed.",
            ),
            Gate::LogFailing => {
                let cause = self.log.failure().unwrap_or_else(|| self.status().rewrite_error.clone());
                format!("MISCONF Errors writing to the AOF file: {cause}").into()
            }
        }
    }

    /// Whether a restart would find this round in the log, even after a power loss.
    pub fn has_synced(&self, round: u64) -> bool {
        self.log.synced() >= round && matches!(self.relation(), Relation::Behind(_))
    }

    /// As of each shard's last part.
    fn changes(&self) -> u64 {
        self.shards.iter().map(|shard| shard.changes.load(SeqCst)).sum()
    }

    pub fn log_bytes(&self, status: &Status) -> u64 {
        let (bytes, written_then) = status.log_bytes_at;
        bytes + self.log.bytes_written().saturating_sub(written_then)
    }

    /// What a snapshot of this moment should say of the log.
    fn relation(&self) -> Relation {
        let status = self.status();
        match status.log_on_disk {
            Some(id) if status.log_open == Some(id) && self.log.is_enabled() => Relation::Behind(id),
            Some(id) => Relation::Replaces(id),
            None => Relation::Alone,
        }
    }
}

impl Engine {
    /// Syncs one segment of the log if that is due. Returns how soon it must be called again without being woken.
    pub fn sync_turn(&self, segment: usize) -> Option<Duration> {
        let wait = self.persistence.log.maintain(segment, || self.host.uptime());
        self.ring_acknowledged();
        self.announce_news(|core| self.ring(core));
        wait
    }

    /// After a recovery, this is the last round that was kept.
    pub fn last_logged_round(&self) -> u64 {
        self.persistence.log.last_round()
    }

    pub(crate) fn flush_log(&self, segment: usize) -> Duration {
        let started = self.host.uptime();
        if self.persistence.log.flush(segment, started) {
            self.host.wake_background(Background::Syncer(segment));
        }
        self.ring_acknowledged();
        self.host.uptime() - started
    }

    /// Rings the cores that hold replies which may now be sent.
    fn ring_acknowledged(&self) {
        let log = &self.persistence.log;
        let through = if log.is_stalled() { u64::MAX } else { log.acknowledged() };
        for (core, shard) in self.persistence.shards.iter().enumerate() {
            if (1..=through).contains(&shard.awaited_round.load(SeqCst)) {
                self.ring(core);
            }
        }
    }

    /// Starts a background save of this kind, unless one of either kind is running.
    pub(crate) fn start_saving(&self, status: &mut Status, purpose: Purpose) {
        let (scheduled, history) = match purpose {
            Purpose::Save => (&mut status.save_scheduled, &mut status.saves),
            Purpose::Rewrite => (&mut status.rewrite_scheduled, &mut status.rewrites),
            Purpose::Transfer(_) => unreachable!("the keeper starts it"),
        };
        *scheduled = status.running.is_some();
        if status.running.is_none() {
            (status.running, history.last_start) = (Some(purpose), self.host.uptime());
            match purpose {
                Purpose::Save => self.request(Job::BeginSave),
                // Its files come first.
                _ => self.host.wake_background(Background::Keeper),
            }
        }
    }

    /// Refuses to turn on a log whose folder cannot be made, or is another server's.
    pub(crate) fn prepare_log(&self, old: &Config, new: &Config) -> Result<(), ApplyError> {
        if old.appendonly || !new.appendonly || old.dir != new.dir {
            return Ok(());
        }
        self.persistence.log_missing.store(false, SeqCst);
        let claimed = lock(&self.persistence.files).log_files(self).and_then(|log| log.claim(self));
        claimed.map_err(|error| ApplyError { setting: "appendonly", cause: error.to_string() })
    }

    /// Follows a change of settings, at its place in the order.
    pub(crate) fn reconfigure_persistence(&self, old: &Config, new: &Config) {
        let log = &self.persistence.log;
        if new.appendfsync != old.appendfsync {
            log.set_policy(new.appendfsync, self.host.uptime());
            (0..self.shard_count())
                .for_each(|segment| self.host.wake_background(Background::Syncer(segment)));
        }
        let mut status = self.persistence.status();
        match (old.appendonly, new.appendonly) {
            (false, true) => self.start_saving(&mut status, Purpose::Rewrite),
            (true, false) => {
                log.disable();
                status.rewrite_scheduled = false;
                self.host.wake_background(Background::Keeper);
            }
            _ => {}
        }
    }

    /// The data has been replaced. What is on disk stays the log until a new one has its base.
    pub(crate) fn restart_log(&self) {
        self.persistence.log.disable();
        self.host.wake_background(Background::Keeper);
    }

    /// Follows the end of every core. The next start can then go on with the stream from here.
    pub fn close_log(&self) -> std::io::Result<()> {
        self.sync_log()?;
        let (last_number, relation) = (self.order.last_number(), self.persistence.relation());
        let feed = self.replication.feed();
        let point = feed.source.point().filter(|_| feed.through_round == last_number);
        drop(feed);
        let (Some(Point { id, offset, db }), Relation::Behind(log_id)) = (point, relation) else {
            return Ok(());
        };
        let note = format!("{log_id} {} {id} {offset} {db}", self.last_logged_round());
        lock(&self.persistence.files).log.as_ref().map_or(Ok(()), |log| log.folder.leave_note(&note))
    }

    /// Makes every round that has run durable.
    pub fn sync_log(&self) -> std::io::Result<()> {
        let outcome = self.persistence.log.sync_all(|| self.host.uptime());
        self.ring_acknowledged();
        outcome
    }
}
