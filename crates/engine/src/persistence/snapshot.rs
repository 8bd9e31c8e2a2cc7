//! A snapshot that is taken while the server runs.
//!
//! From its instant on, each shard hands out copies of its entries: in slices of a walk, and just before a
//! write to one that the walk has not reached. The core encodes them after it has let go of the shard.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use slotwise_persist::{Relation, SnapshotFile};
use slotwise_replication::{Form, Point};
use slotwise_store::{Entry, Keyspace, Shard, Usage};

use super::save::PieceEncoder;
use crate::round::lock;
use crate::{Background, Engine};

/// Past this much unwritten data, the walks wait for the disk.
const MAX_QUEUED_BYTES: usize = 2 << 20;
const WAKE_KEEPER_BYTES: usize = MAX_QUEUED_BYTES / 4;
/// What a large value counts as while it waits. It shares its memory with the keyspace.
const LARGE_VALUE_BYTES: usize = 16 * 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Save,
    /// A new base for the append-only log.
    Rewrite,
    /// For replicas.
    Transfer(Form),
}

pub(crate) enum Piece {
    /// Whole keys, and the RDB version that they need.
    Encoded(Vec<u8>, u32),
    /// To be streamed from its database.
    Large(usize, Entry, Option<Usage>),
}

/// What was true at a snapshot's instant.
pub(crate) struct Instant {
    pub unix_time: Duration,
    pub changes: u64,
    pub relation: Relation,
    pub functions: Vec<Vec<u8>>,
    pub point: Option<Point>,
}

impl Instant {
    /// `db` holds every shard, or none before the server has begun.
    pub fn now(engine: &Engine, db: &mut Keyspace) -> Instant {
        Instant {
            unix_time: engine.host.unix_time(),
            changes: db.held().map(|shard| shard.stats.changes).sum(),
            relation: engine.persistence.relation(),
            functions: engine.scripts.libraries().sources(),
            // The stream lacks what this round has written so far.
            point: engine.replication.feed().source.point().filter(|_| db.effects.journal.is_empty()),
        }
    }

    /// The aux fields of its snapshot.
    pub fn fields(&self) -> Vec<(&'static str, String)> {
        let own = [
            ("redis-ver", crate::REDIS_VERSION.into()),
            ("redis-bits", "64".into()),
            ("ctime", self.unix_time.as_secs().to_string()),
            ("slotwise-ver", env!("CARGO_PKG_VERSION").into()),
            (Relation::FIELD, self.relation.to_text()),
        ];
        own.into_iter().chain(self.point.iter().flat_map(Point::to_fields)).collect()
    }
}

pub(crate) struct Snapshot {
    pub(super) purpose: Purpose,
    pub(super) instant: Instant,
    pub(super) through_round: u64,
    /// In uptime.
    began: Duration,
    keys: usize,
    pieces: Mutex<Vec<Piece>>,
    /// Shards that are still walking, and batches that are being encoded.
    unfinished: AtomicUsize,
}

/// Entries that a shard has handed out.
pub(crate) struct Batch {
    snapshot: Arc<Snapshot>,
    entries: Vec<(usize, Entry)>,
}

impl Piece {
    pub fn append_to(self, file: &mut SnapshotFile) -> std::io::Result<()> {
        match self {
            Piece::Encoded(bytes, version) => file.append(&bytes, version),
            Piece::Large(db, entry, usage) => file.append_entry(db, entry.view(), usage),
        }
    }

    fn weight(&self) -> usize {
        match self {
            Piece::Encoded(bytes, _) => bytes.capacity(),
            Piece::Large(..) => LARGE_VALUE_BYTES,
        }
    }
}

impl Snapshot {
    pub(crate) fn begin(engine: &Engine, db: &mut Keyspace, purpose: Purpose, through_round: u64) {
        db.held().for_each(Shard::begin_snapshot);
        let mut instant = Instant::now(engine, db);
        if let Purpose::Transfer(form) = purpose {
            instant.relation = Relation::Alone;
            instant.functions.retain(|_| !form.omits_functions);
        }
        *lock(&engine.persistence.snapshot) = Some(Arc::new(Snapshot {
            purpose,
            instant,
            through_round,
            began: engine.host.uptime(),
            keys: (0..engine.db_count).map(|number| db.db_stats(number).keys).sum(),
            pieces: Mutex::default(),
            unfinished: AtomicUsize::new(engine.shard_count()),
        }));
        for (core, shard) in engine.persistence.shards.iter().enumerate() {
            shard.walking.store(true, SeqCst);
            engine.ring(core);
        }
    }

    /// Hands each waiting piece to `write`. Returns whether they were the last.
    pub(super) fn drain(&self, engine: &Engine, mut write: impl FnMut(Piece)) -> bool {
        let finished = self.unfinished.load(SeqCst) == 0;
        let pieces = std::mem::take(&mut *lock(&self.pieces));
        for piece in pieces {
            let weight = piece.weight();
            write(piece);
            let before = engine.persistence.queued_bytes.fetch_sub(weight, SeqCst);
            if before >= MAX_QUEUED_BYTES && before - weight < MAX_QUEUED_BYTES {
                engine.ring_all();
            }
        }
        let delay = Duration::from_micros(u64::from(engine.config().rdb_key_save_delay) * self.keys as u64);
        finished && engine.host.uptime() >= self.began + delay
    }
}

impl Engine {
    #[inline]
    pub(crate) fn wants_snapshot_slice(&self, shard: usize) -> bool {
        self.persistence.shards[shard].walking.load(SeqCst)
            && self.persistence.queued_bytes.load(SeqCst) < MAX_QUEUED_BYTES
    }
}

impl Batch {
    #[inline]
    pub fn take(engine: &Engine, index: usize, shard: &mut Shard) -> Option<Batch> {
        let (entries, is_last) = shard.take_snapshot_batch()?;
        let snapshot = lock(&engine.persistence.snapshot).clone().expect("a snapshot is running");
        if is_last {
            // This batch takes over the shard's count.
            engine.persistence.shards[index].walking.store(false, SeqCst);
        } else {
            snapshot.unfinished.fetch_add(1, SeqCst);
        }
        Some(Batch { snapshot, entries })
    }

    pub fn encode(self, engine: &Engine) {
        let (mut encoder, mut pieces) = (PieceEncoder::new(engine), Vec::new());
        if let Purpose::Transfer(form) = self.snapshot.purpose {
            encoder.encoder.reader = form.reader;
        }
        for (db, entry) in self.entries {
            if !encoder.add(db, entry.view()) {
                let usage = encoder.usage(entry.view());
                pieces.push(Piece::Large(db, entry, usage));
            }
        }
        pieces.push(Piece::Encoded(encoder.bytes, encoder.encoder.version));
        let weight: usize = pieces.iter().map(Piece::weight).sum();
        let queued = engine.persistence.queued_bytes.fetch_add(weight, SeqCst) + weight;
        lock(&self.snapshot.pieces).append(&mut pieces);
        if self.snapshot.unfinished.fetch_sub(1, SeqCst) == 1 || queued >= WAKE_KEEPER_BYTES {
            engine.host.wake_background(Background::Keeper);
        }
    }
}
