//! Work that needs every shard, between two rounds.

use std::sync::atomic::Ordering::SeqCst;

use slotwise_store::Keyspace;
use tracing::{info, warn};

use super::{Purpose, Snapshot, load, save_now};
use crate::Engine;
use crate::commands::whole_info;
use crate::round::lock;

pub(crate) enum Job {
    BeginSave,
    /// Rounds up to this place in the order may have been published before the log was on, so the base must hold them.
    BeginBase {
        after: u64,
    },
    /// For DEBUG LOADAOF.
    ReloadLog,
    /// Gives the text of `INFO everything` to this.
    Report(Box<dyn FnOnce(String) + Send>),
    ShutDown,
}

impl Engine {
    /// The job runs at the end of the next part that holds every shard, which may be the running one.
    pub(crate) fn request(&self, job: Job) {
        lock(&self.persistence.jobs).push(job);
        self.persistence.has_jobs.store(true, SeqCst);
        self.ring(0);
    }

    #[inline]
    pub(crate) fn has_jobs(&self) -> bool {
        self.persistence.has_jobs.load(SeqCst)
    }

    /// `deliver` gets the text of `INFO everything` while every shard is held, so it must not wait.
    pub fn request_info(&self, deliver: impl FnOnce(String) + Send + 'static) {
        self.request(Job::Report(Box::new(deliver)));
    }

    /// As SHUTDOWN does, this saves first if there are save points, and keeps serving if that fails.
    pub fn request_shutdown(&self) {
        self.request(Job::ShutDown);
    }
}

/// `place` is the running round's number in the order. Every logged round up to `through_round` has run and queued
/// its blocks, and no later one has begun.
#[cold]
pub(crate) fn run_jobs(engine: &Engine, db: &mut Keyspace, place: u64, through_round: u64) {
    engine.persistence.has_jobs.store(false, SeqCst);
    let jobs = std::mem::take(&mut *lock(&engine.persistence.jobs));
    for job in jobs {
        match job {
            Job::BeginSave => Snapshot::begin(engine, db, Purpose::Save, through_round),
            Job::BeginBase { after } if place <= after => engine.request(job),
            Job::BeginBase { .. } => Snapshot::begin(engine, db, Purpose::Rewrite, through_round),
            Job::ReloadLog => {
                load::reload_log(engine, db).unwrap_or_else(|error| warn!("DEBUG LOADAOF failed: {error}"))
            }
            Job::Report(deliver) => deliver(whole_info(engine, db)),
            Job::ShutDown => _ = shut_down(engine, db, None, false),
        }
    }
}

/// `save` overrides the save points, and `force` ignores a failure. Returns whether the server stops.
pub(crate) fn shut_down(engine: &Engine, db: &mut Keyspace, save: Option<bool>, force: bool) -> bool {
    let (config, persistence) = (engine.config(), &engine.persistence);
    let log_is_sound = matches!(persistence.relation(), slotwise_persist::Relation::Behind(_))
        && !persistence.log.is_failing();
    let needs_saving = save.unwrap_or(!config.save.is_empty() || (config.appendonly && !log_is_sound));
    // Until it has all been loaded, the data in memory must not replace the files.
    if needs_saving && !persistence.loading.load(SeqCst) && !persistence.halted.load(SeqCst) {
        info!("Saving before shutting down");
        if save_now(engine, db).is_err() && !force {
            warn!(
                "Not shutting down, since the data could not be saved. SHUTDOWN NOSAVE stops the server regardless"
            );
            return false;
        }
    }
    persistence.halted.store(true, SeqCst);
    engine.host.shut_down();
    true
}
