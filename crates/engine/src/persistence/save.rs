//! Saving while every shard is held, and what follows any save.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use slotwise_config::Config;
use slotwise_persist::SnapshotFile;
use slotwise_rdb::Encoder;
use slotwise_store::{EntryRef, Keyspace, Shard, UnixMs, Usage};
use tracing::{info, warn};

use super::files::Files;
use super::snapshot::Instant;
use crate::Engine;
use crate::round::lock;

const PIECE_BYTES: usize = 512 * 1024;

/// Encodes keys into a piece of an RDB file, which may go anywhere among the other pieces.
pub(super) struct PieceEncoder {
    pub encoder: Encoder,
    pub bytes: Vec<u8>,
    db: Option<usize>,
    config: Arc<Config>,
    now: UnixMs,
}

impl PieceEncoder {
    /// It reads the clock, so the keys must not be used afterwards.
    pub fn new(engine: &Engine) -> PieceEncoder {
        let (config, now) = (engine.config(), engine.host.unix_time().as_millis() as UnixMs);
        PieceEncoder {
            encoder: Encoder::new(config.rdbcompression),
            bytes: Vec::new(),
            db: None,
            config,
            now,
        }
    }

    #[inline]
    pub fn usage(&self, entry: EntryRef) -> Option<Usage> {
        entry.usage(self.now, &self.config)
    }

    /// Returns false for a value that is too large, and must be streamed instead.
    #[inline]
    pub fn add(&mut self, db: usize, entry: EntryRef) -> bool {
        if entry.is_large() {
            return false;
        }
        if self.db.replace(db) != Some(db) {
            self.encoder.select_db(&mut self.bytes, db).expect("a vector takes any write");
        }
        let usage = self.usage(entry);
        self.encoder.entry(&mut self.bytes, entry, usage).expect("a vector takes any write");
        true
    }

    fn append_to(&mut self, file: &Mutex<SnapshotFile>) -> io::Result<()> {
        lock(file).append(&self.bytes, self.encoder.version)?;
        self.bytes.clear();
        self.db = None;
        Ok(())
    }
}

pub(crate) fn create_file(
    engine: &Engine,
    path: PathBuf,
    writer: &str,
    instant: &Instant,
) -> io::Result<SnapshotFile> {
    let mut file = SnapshotFile::create(engine.host.disk(), path, writer, &engine.config())?;
    file.describe(instant.fields(), &instant.functions)?;
    Ok(file)
}

/// Writes whole shards, in parallel, and returns the finished file.
pub(super) fn write_shards(
    engine: &Engine,
    path: PathBuf,
    instant: &Instant,
    mut shards: Vec<&mut Shard>,
) -> io::Result<SnapshotFile> {
    let file = Mutex::new(create_file(engine, path, "save", instant)?);
    let write = |shards: &mut [&mut Shard]| {
        let mut piece = PieceEncoder::new(engine);
        let mut add = |db, entry: EntryRef| match piece.add(db, entry) {
            false => lock(&file).append_entry(db, entry, piece.usage(entry)),
            true if piece.bytes.len() >= PIECE_BYTES => piece.append_to(&file),
            true => Ok(()),
        };
        shards.iter().try_for_each(|shard| shard.try_for_each_entry(&mut add))?;
        piece.append_to(&file)
    };
    let share = shards.len().div_ceil(engine.host.parallelism());
    let (own, others) = shards.split_at_mut(share);
    std::thread::scope(|scope| {
        let threads: Vec<_> = others.chunks_mut(share).map(|shards| scope.spawn(|| write(shards))).collect();
        threads
            .into_iter()
            .fold(write(own), |outcome, thread| outcome.and(thread.join().expect("a panic ends the process")))
    })?;
    let mut file = file.into_inner().expect("a panic ends the process");
    file.finish().map(|()| file)
}

/// SAVE. As in Redis, it holds up every client.
pub(crate) fn save_now(engine: &Engine, db: &mut Keyspace) -> io::Result<()> {
    // Held throughout, so that what the snapshot says of the log is still true when it is put in place.
    let files = &mut lock(&engine.persistence.files);
    let instant = Instant::now(engine, db);
    let file = files
        .claim_snapshot(engine)
        .and_then(|path| write_shards(engine, path, &instant, db.held().collect()));
    let outcome = commit(engine, files, file, &instant);
    engine.persistence.status().saves.count += 1;
    outcome
}

/// Puts a finished file in place of the last one, and records how the save went.
pub(super) fn commit(
    engine: &Engine,
    files: &mut Files,
    file: io::Result<SnapshotFile>,
    instant: &Instant,
) -> io::Result<()> {
    let outcome = file.and_then(|file| files.commit_snapshot(engine, file, instant));
    let mut status = engine.persistence.status();
    engine.persistence.save_failed.store(outcome.is_err(), SeqCst);
    match &outcome {
        Ok(()) => {
            info!("DB saved on disk");
            status.saves.failures_in_a_row = 0;
            status.last_save_unix = engine.host.unix_time();
            status.changes_at_last_save = status.changes_at_last_save.max(instant.changes);
        }
        Err(error) => {
            warn!("Cannot save the snapshot: {error}");
            status.saves.failures_in_a_row += 1;
        }
    }
    outcome
}
