//! Work that needs every shard, between two rounds.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use slotwise_commands::Error;
use slotwise_replication::Form;
use slotwise_store::Keyspace;
use tracing::{info, warn};

use super::{Purpose, Snapshot, load, save_now};
use crate::Engine;
use crate::commands::whole_info;
use crate::replication::{Aim, Arrived};
use crate::round::lock;

pub(crate) const SHUTDOWN_FAILED: Error = Error::new("ERR Errors trying to SHUTDOWN. Check logs.");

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
    BeginTransfer(Form),
    Install(Box<Arrived>),
    InstallSlots(Box<slotwise_cluster::SlotMap>),
    /// See [`Engine::settle_membership`].
    Membership,
    /// See [`Engine::settle_replication`].
    Replication,
    ShutDown,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Stop {
    /// Overrides the save points.
    pub save: Option<bool>,
    /// Ignores a failure to save.
    pub is_forced: bool,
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
            Job::BeginTransfer(form) => engine.begin_transfer(db, form, place, through_round),
            Job::Install(arrived) => engine.install(db, arrived, place),
            Job::InstallSlots(map) => engine.install_slots(db, *map),
            Job::Membership => engine.settle_membership(db, place),
            Job::Replication => engine.settle_replication(db, place),
            // A second signal does not wait for replicas.
            Job::ShutDown if !engine.is_shutting_down() && begin_shutdown(engine, Stop::default()) => {}
            Job::ShutDown => _ = shut_down(engine, db, Stop::default()),
        }
    }
}

/// Returns false if there are no replicas to wait for. Every shard is held.
pub(crate) fn begin_shutdown(engine: &Engine, stop: Stop) -> bool {
    let (config, has_replicas) = (engine.config(), !engine.replication.feed().source.replicas.is_empty());
    let must_wait = has_replicas && config.shutdown_timeout != 0 && config.replicaof.is_none();
    if must_wait {
        info!("Waiting for replicas before shutting down");
        engine.begin_handover(Aim::ShutDown(stop), Some(Duration::from_secs(config.shutdown_timeout)));
    }
    must_wait
}

/// Returns whether the server stops.
pub(crate) fn shut_down(engine: &Engine, db: &mut Keyspace, Stop { save, is_forced }: Stop) -> bool {
    let (config, persistence) = (engine.config(), &engine.persistence);
    let log_is_sound = matches!(persistence.relation(), slotwise_persist::Relation::Behind(_))
        && !persistence.log.is_failing();
    let needs_saving = save.unwrap_or(!config.save.is_empty() || (config.appendonly && !log_is_sound));
    // Until it has all been loaded, the data in memory must not replace the files.
    if needs_saving && !persistence.loading.load(SeqCst) && !persistence.halted.load(SeqCst) {
        info!("Saving before shutting down");
        if save_now(engine, db).is_err() && !is_forced {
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
