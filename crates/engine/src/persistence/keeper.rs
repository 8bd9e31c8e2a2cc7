//! Writes background snapshots to their files, and decides when the next is due.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use slotwise_config::Config;
use slotwise_persist::SnapshotFile;
use slotwise_replication::Form;
use tracing::{info, warn};

use super::files::Rewrite;
use super::snapshot::{Purpose, Snapshot};
use super::{History, Job, Status, save};
use crate::Engine;
use crate::replication::Transfer;
use crate::round::lock;

const IDLE_WAIT: Duration = Duration::from_millis(100);
const DRAIN_WAIT: Duration = Duration::from_millis(2);
const RETRY_DELAY: Duration = Duration::from_secs(1);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(60);
/// Each restart adds a generation of segments, and recovery opens them all.
const MAX_GENERATIONS: usize = 8;

/// The host gives it turns on a thread of its own.
pub struct Keeper {
    engine: Arc<Engine>,
    rewrite: Option<Rewrite>,
    /// After a failure the pieces are still taken, since the shards must finish their walks.
    file: Option<io::Result<SnapshotFile>>,
    transfer: Option<io::Result<Transfer>>,
    was_transferring: bool,
}

impl History {
    fn may_retry(&self, now: Duration) -> bool {
        let delay =
            self.failures_in_a_row.checked_sub(1).map(|doublings| RETRY_DELAY * (1 << doublings.min(6)));
        now >= self.last_start + delay.unwrap_or_default().min(MAX_RETRY_DELAY)
    }
}

impl Keeper {
    pub fn new(engine: Arc<Engine>) -> Keeper {
        Keeper { engine, rewrite: None, file: None, transfer: None, was_transferring: false }
    }

    /// Returns how long it may wait before the next turn, unless it is woken.
    pub fn turn(&mut self) -> Duration {
        let persistence = &self.engine.persistence;
        assert!(!persistence.keeper_must_panic.load(SeqCst), "DEBUG asked for a panic");
        if persistence.loading.load(SeqCst) || persistence.halted.load(SeqCst) {
            return IDLE_WAIT;
        }
        if !self.close_disabled_log() {
            return DRAIN_WAIT;
        }
        let snapshot = lock(&persistence.snapshot).clone();
        let running = persistence.status().running;
        match (snapshot, running) {
            (Some(snapshot), Some(Purpose::Transfer(form))) => return self.transfer(&snapshot, form),
            (Some(snapshot), _) => return self.write(&snapshot),
            (None, Some(Purpose::Rewrite)) if self.rewrite.is_none() => self.begin_rewrite(),
            (None, Some(_)) => {}
            (None, None) => self.start_what_is_due(),
        }
        IDLE_WAIT
    }

    /// Returns false while its last rounds are still on their way.
    fn close_disabled_log(&self) -> bool {
        let (engine, log) = (&self.engine, &self.engine.persistence.log);
        if engine.persistence.status().log_open.is_none() {
            return true;
        }
        // It may have been enabled just as the setting changed.
        if !engine.config().appendonly {
            log.disable();
        }
        if log.is_enabled() {
            return true;
        }
        let drained = log.is_drained();
        if drained {
            log.close(|| engine.host.uptime());
            engine.persistence.status().log_open = None;
            engine.ring_acknowledged();
        }
        drained
    }

    fn start_what_is_due(&mut self) {
        let (engine, config) = (&self.engine, self.engine.config());
        let generations = lock(&engine.persistence.files)
            .log
            .as_ref()
            .and_then(|log| Some(log.manifest.as_ref()?.generations.len()));
        let transfer = engine.due_transfer();
        let mut status = engine.persistence.status();
        if status.running.is_some() {
            return;
        }
        // Replicas that keep failing must not keep the data from being saved.
        let was_transferring = std::mem::take(&mut self.was_transferring);
        if let Some(form) = transfer.filter(|_| !was_transferring) {
            (status.running, self.was_transferring) = (Some(Purpose::Transfer(form)), true);
            engine.request(Job::BeginTransfer(form));
        } else if status.rewrite_scheduled || self.rewrite_is_due(&status, &config, generations.unwrap_or(0))
        {
            engine.start_saving(&mut status, Purpose::Rewrite);
        } else if status.save_scheduled || self.save_is_due(&status, &config) {
            engine.start_saving(&mut status, Purpose::Save);
        }
    }

    fn rewrite_is_due(&self, status: &Status, config: &Config, generations: usize) -> bool {
        let persistence = &self.engine.persistence;
        let (bytes, percent) = (persistence.log_bytes(status), config.auto_aof_rewrite_percentage);
        let growth = bytes.saturating_mul(100) / status.base_bytes.max(1);
        let has_grown =
            percent > 0 && bytes > config.auto_aof_rewrite_min_size as u64 && growth >= 100 + percent;
        let has_no_base = status.log_open.is_none() || status.log_open != status.log_on_disk;
        config.appendonly
            && (has_grown || has_no_base || generations > MAX_GENERATIONS || persistence.log.needs_new_base())
            && status.rewrites.may_retry(self.engine.host.uptime())
    }

    fn save_is_due(&self, status: &Status, config: &Config) -> bool {
        let changes = self.engine.persistence.changes().saturating_sub(status.changes_at_last_save);
        let age = self.engine.host.unix_time().saturating_sub(status.last_save_unix);
        let point_reached =
            config.save.iter().any(|point| changes >= point.changes && age.as_secs() >= point.seconds);
        // Writes are refused after a failure, so no save point would come by itself.
        let must_recover = self.engine.persistence.save_failed.load(SeqCst) && !config.save.is_empty();
        (point_reached || must_recover) && status.saves.may_retry(self.engine.host.uptime())
    }

    fn begin_rewrite(&mut self) {
        let engine = &self.engine;
        let begun =
            lock(&engine.persistence.files).log_files(engine).and_then(|log| log.begin_rewrite(engine));
        engine.ring_acknowledged();
        match begun {
            Ok(rewrite) => {
                self.rewrite = Some(rewrite);
                engine.request(Job::BeginBase { after: engine.order.last_number() });
            }
            Err(error) => self.end(Purpose::Rewrite, Err(error)),
        }
    }

    fn write(&mut self, snapshot: &Snapshot) -> Duration {
        let engine = &*self.engine;
        let file = self.file.get_or_insert_with(|| {
            let path = match &self.rewrite {
                Some(rewrite) => rewrite.base_path.clone(),
                None => lock(&engine.persistence.files).claim_snapshot(engine)?,
            };
            save::create_file(engine, path, "background", &snapshot.instant)
        });
        let finished = snapshot.drain(engine, |piece| {
            let Ok(open) = file else { return };
            piece.append_to(open).unwrap_or_else(|error| *file = Err(error));
        });
        if !finished {
            return IDLE_WAIT;
        }
        let file =
            self.file.take().expect("it was just set").and_then(|mut file| file.finish().map(|()| file));
        let outcome = match self.rewrite.take() {
            Some(rewrite) => file.and_then(|base| self.finish_rewrite(rewrite, base, snapshot)),
            None => save::commit(engine, &mut lock(&engine.persistence.files), file, &snapshot.instant),
        };
        self.end(snapshot.purpose, outcome);
        Duration::ZERO
    }

    fn transfer(&mut self, snapshot: &Snapshot, form: Form) -> Duration {
        let engine = &self.engine;
        let transfer = self.transfer.get_or_insert_with(|| Transfer::begin(engine, form, &snapshot.instant));
        let write = |piece| {
            let Ok(open) = transfer else { return };
            open.write(piece).unwrap_or_else(|error| *transfer = Err(error));
        };
        if engine.is_transfer_backed_up() || !snapshot.drain(engine, write) {
            return IDLE_WAIT;
        }
        let outcome = match self
            .transfer
            .take()
            .expect("it was just set")
            .and_then(|mut open| Ok((open.finish()?, open)))
        {
            Ok((false, open)) => {
                self.transfer = Some(Ok(open));
                return Duration::ZERO;
            }
            outcome => outcome.map(drop),
        };
        engine.end_transfer(outcome);
        *lock(&engine.persistence.snapshot) = None;
        engine.persistence.status().running = None;
        Duration::ZERO
    }

    fn finish_rewrite(&self, rewrite: Rewrite, base: SnapshotFile, snapshot: &Snapshot) -> io::Result<()> {
        let engine = &*self.engine;
        let mut files = lock(&engine.persistence.files);
        // The log was turned off meanwhile, so the segments end too soon for a later start to trust them.
        if rewrite.has_segments() && !engine.persistence.log.is_enabled() {
            return Ok(());
        }
        // A SAVE has overtaken this base, and no segments will bring it up to date.
        if !rewrite.has_segments() && snapshot.instant.changes < files.snapshot_changes {
            return Ok(());
        }
        files.log.as_mut().expect("the rewrite began there").finish_rewrite(
            engine,
            rewrite,
            base,
            snapshot.through_round,
        )
    }

    fn end(&self, purpose: Purpose, outcome: io::Result<()>) {
        let persistence = &self.engine.persistence;
        *lock(&persistence.snapshot) = None;
        let mut status = persistence.status();
        let status = &mut *status;
        let history = if purpose == Purpose::Save { &mut status.saves } else { &mut status.rewrites };
        history.count += 1;
        history.last_duration = Some(self.engine.host.uptime() - history.last_start);
        match (purpose, outcome) {
            (Purpose::Save | Purpose::Transfer(_), _) => {}
            (Purpose::Rewrite, Ok(())) => {
                info!("The append-only log has been rewritten");
                history.failures_in_a_row = 0;
                persistence.log_missing.store(false, SeqCst);
            }
            (Purpose::Rewrite, Err(error)) => {
                warn!("Cannot rewrite the append-only log: {error}");
                history.failures_in_a_row += 1;
                status.rewrite_error = error.to_string();
                // A log without a base keeps nothing, so it lets go of its replies, and new writes are refused.
                if status.log_open.is_none() || status.log_open != status.log_on_disk {
                    persistence.log.disable();
                    persistence.log_missing.store(true, SeqCst);
                }
            }
        }
        status.running = None;
    }
}
