//! The append-only log while it is being written.
//!
//! Whoever runs a part queues its block while it holds the shard, which keeps each segment in order, and writes
//! it after letting go. Another thread syncs. A reply may leave once its round is [`acknowledged`](Log::acknowledged).

mod progress;

use std::io::{self, IoSlice};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam_utils::CachePadded;
use progress::Progress;
use slotwise_config::{Fsync, os_cause};
use slotwise_resp::Reply;

use crate::block::Header;
use crate::disk::write_all;
use crate::{File, locked};

const SPARE_BODIES: usize = 4;
const SPARE_BODY_BYTES: usize = 256 * 1024;
const RETRY_INTERVAL: Duration = Duration::from_millis(100);
/// The top bit of the round counter.
const ENABLED: u64 = 1 << 63;

/// The commands of one part of a round.
pub struct Block {
    pub round: u64,
    pub parts: usize,
    pub unix_ms: u64,
    pub body: Reply,
}

#[derive(Default)]
struct Queue {
    blocks: Vec<Block>,
    spare: Vec<Reply>,
}

#[derive(Default)]
struct Writer {
    /// Without one, blocks are dropped as if they were durable.
    file: Option<Arc<dyn File>>,
    log_id: u64,
    len: u64,
    /// Kept through errors, to be tried again.
    unwritten: Vec<Block>,
    headers: Vec<u8>,
    failed: bool,
    /// The mark in its headers.
    synced: u64,
}

/// Its locks are taken in this order.
#[derive(Default)]
struct Segment {
    syncing: Mutex<()>,
    writer: Mutex<Writer>,
    queue: Mutex<Queue>,
}

pub struct Log {
    /// The last round that was numbered, and [`ENABLED`].
    counter: CachePadded<AtomicU64>,
    segments: Box<[CachePadded<Segment>]>,
    progress: Mutex<Progress>,
    acknowledged: CachePadded<AtomicU64>,
    synced: AtomicU64,
    stalled: AtomicBool,
    failing: AtomicBool,
    bytes_written: AtomicU64,
}

impl Log {
    pub fn new(shards: usize, policy: Fsync) -> Log {
        Log {
            counter: CachePadded::default(),
            segments: (0..shards).map(|_| CachePadded::default()).collect(),
            progress: Mutex::new(Progress::new(shards, policy)),
            acknowledged: CachePadded::default(),
            synced: AtomicU64::new(0),
            stalled: AtomicBool::new(false),
            failing: AtomicBool::new(false),
            bytes_written: AtomicU64::new(0),
        }
    }

    /// Called in the order of the rounds. Returns the last logged round that this one can have seen, and whether
    /// that is this one: then each of its parts must [`queue`](Self::queue) a block, even an empty one.
    #[inline]
    pub fn number(&self, may_write: bool) -> (u64, bool) {
        let next = |counter: u64| (may_write && counter & ENABLED != 0).then_some(counter + 1);
        match self.counter.try_update(SeqCst, SeqCst, next) {
            Ok(before) => ((before & !ENABLED) + 1, true),
            Err(counter) => (counter & !ENABLED, false),
        }
    }

    /// The last round that was numbered.
    pub fn last_round(&self) -> u64 {
        self.counter.load(SeqCst) & !ENABLED
    }

    pub fn is_enabled(&self) -> bool {
        self.counter.load(SeqCst) & ENABLED != 0
    }

    /// Replies that depend on no later round may be sent.
    #[inline]
    pub fn acknowledged(&self) -> u64 {
        self.acknowledged.load(SeqCst)
    }

    /// Rounds up to this one are durable.
    pub fn synced(&self) -> u64 {
        self.synced.load(SeqCst)
    }

    /// The disk is failing or far behind, so replies to reads should not wait for it.
    #[inline]
    pub fn is_stalled(&self) -> bool {
        self.stalled.load(SeqCst)
    }

    #[inline]
    pub fn is_failing(&self) -> bool {
        self.failing.load(SeqCst)
    }

    pub fn failure(&self) -> Option<String> {
        locked(&self.progress).failure().map(String::from)
    }

    /// A sync has failed, so what the disk holds is unknown until a new base replaces it.
    pub fn needs_new_base(&self) -> bool {
        locked(&self.progress).lost.is_some()
    }

    /// Since the process started.
    pub fn bytes_written(&self) -> u64 {
        self.bytes_written.load(SeqCst)
    }

    fn update<R>(&self, now: Duration, change: impl FnOnce(&mut Progress) -> R) -> R {
        let mut progress = locked(&self.progress);
        let result = change(&mut progress);
        let (synced, acknowledged, stalled) = progress.marks(now);
        self.synced.store(synced, SeqCst);
        self.acknowledged.fetch_max(acknowledged, SeqCst);
        for (flag, value) in [(&self.stalled, stalled), (&self.failing, progress.failure().is_some())] {
            if flag.load(SeqCst) != value {
                flag.store(value, SeqCst);
            }
        }
        result
    }

    pub fn set_policy(&self, policy: Fsync, now: Duration) {
        self.update(now, |progress| progress.policy = policy);
    }

    /// Returns an empty buffer for a later block.
    pub fn queue(&self, segment: usize, block: Block) -> Reply {
        let mut queue = locked(&self.segments[segment].queue);
        queue.blocks.push(block);
        queue.spare.pop().unwrap_or_default()
    }

    /// Writes what is queued. Returns whether [`maintain`](Self::maintain) has new work.
    pub fn flush(&self, segment: usize, now: Duration) -> bool {
        let mut writer = locked(&self.segments[segment].writer);
        writer.unwritten.append(&mut locked(&self.segments[segment].queue).blocks);
        // While it fails, only the retries try.
        writer.failed || self.write(segment, &mut writer, now)
    }

    fn write(&self, segment: usize, writer: &mut Writer, now: Duration) -> bool {
        if writer.unwritten.is_empty() {
            return false;
        }
        let len_before = writer.len;
        // A retry writes the same bytes, so that no power loss can mix two versions of a block.
        if !writer.failed {
            writer.synced = self.synced.load(SeqCst);
        }
        let (whole, outcome) = writer.write();
        self.bytes_written.fetch_add(writer.len - len_before, SeqCst);
        match (&outcome, std::mem::replace(&mut writer.failed, outcome.is_err())) {
            (Err(error), false) => {
                tracing::warn!("Cannot write the append-only log, so writes are refused: {error}")
            }
            (Ok(()), true) => tracing::warn!("The append-only log can be written again"),
            _ => {}
        }
        let became_dirty = self.update(now, |progress| {
            progress.segments[segment].write_error = outcome.as_ref().err().map(os_cause);
            progress.written(writer.file.is_some().then_some(segment), &writer.unwritten[..whole], now)
        });
        let mut queue = locked(&self.segments[segment].queue);
        for Block { mut body, .. } in writer.unwritten.drain(..whole) {
            if queue.spare.len() < SPARE_BODIES {
                body.clear(SPARE_BODY_BYTES);
                queue.spare.push(body);
            }
        }
        became_dirty || writer.failed
    }

    /// Retries a failed write, and syncs if the policy says so. Returns how soon to be called again, if at all.
    pub fn maintain(&self, segment: usize, now: impl Fn() -> Duration) -> Option<Duration> {
        let failed = {
            let mut writer = locked(&self.segments[segment].writer);
            if writer.failed {
                self.write(segment, &mut writer, now());
            }
            writer.failed
        };
        let sync_due = || locked(&self.progress).sync_due(segment);
        if sync_due().is_some_and(|due| due <= now()) {
            self.sync(segment, &now, |_| {});
        }
        sync_due()
            .map(|due| due.saturating_sub(now()))
            .into_iter()
            .chain(failed.then_some(RETRY_INTERVAL))
            .min()
    }

    /// Syncs what the segment's file holds now. `meanwhile` may give later blocks another file.
    fn sync(&self, segment: usize, now: &impl Fn() -> Duration, meanwhile: impl FnOnce(&mut Writer)) {
        let _one_at_a_time = locked(&self.segments[segment].syncing);
        let file = {
            let mut writer = locked(&self.segments[segment].writer);
            let file = writer.file.clone().filter(|_| locked(&self.progress).begin_sync(segment));
            meanwhile(&mut writer);
            file
        };
        let outcome = file.map_or(Ok(()), |file| file.sync());
        if let Err(error) = &outcome {
            tracing::warn!(
                "Cannot sync the append-only log, so writes are refused until it is rewritten: {error}"
            );
        }
        let last_round = self.last_round();
        self.update(now(), |progress| {
            progress.end_sync(segment, outcome.err().as_ref().map(os_cause), last_round)
        });
    }

    /// Sends later blocks to these files, one for each segment, and syncs the old ones.
    pub fn switch_to(&self, log_id: u64, files: Vec<Arc<dyn File>>, now: impl Fn() -> Duration) {
        for (segment, file) in files.into_iter().enumerate() {
            self.sync(segment, &now, |writer| {
                (writer.file, writer.log_id, writer.len) = (Some(file), log_id, 0)
            });
        }
    }

    /// Starts numbering rounds, from after `last_round` if that is later than any so far.
    pub fn enable(&self, last_round: u64, now: Duration) {
        let last_round = self.counter.load(SeqCst).max(last_round);
        self.covered_through(last_round, now);
        self.counter.store(last_round | ENABLED, SeqCst);
    }

    /// Rounds that are already numbered still write their blocks.
    pub fn disable(&self) {
        self.counter.fetch_and(!ENABLED, SeqCst);
    }

    /// Whether every numbered round is written, or cannot be.
    pub fn is_drained(&self) -> bool {
        self.is_failing() || locked(&self.progress).written_through() >= self.last_round()
    }

    /// A durable base holds every round up to this one.
    pub fn covered_through(&self, round: u64, now: Duration) {
        self.update(now, |progress| progress.cover(round));
    }

    /// Writes and syncs all that has been queued.
    pub fn sync_all(&self, now: impl Fn() -> Duration) -> io::Result<()> {
        for segment in 0..self.segments.len() {
            self.flush(segment, now());
            self.sync(segment, &now, |_| {});
        }
        self.failure().map_or(Ok(()), |cause| Err(io::Error::other(cause)))
    }

    /// Lets go of the files of a disabled log, and of every reply that waits for them.
    pub fn close(&self, now: impl Fn() -> Duration) {
        for segment in 0..self.segments.len() {
            self.flush(segment, now());
            self.sync(segment, &now, |writer| {
                writer.file = None;
                self.write(segment, writer, now());
            });
        }
        self.covered_through(self.counter.load(SeqCst), now());
    }
}

impl Writer {
    /// Returns how many blocks are now whole in the file. A retry overwrites any part of the next.
    fn write(&mut self) -> (usize, io::Result<()>) {
        let Some(file) = &self.file else { return (self.unwritten.len(), Ok(())) };
        self.headers.clear();
        let mut ends = Vec::with_capacity(self.unwritten.len());
        let (mut end, synced) = (self.len, self.synced);
        for Block { round, parts, unix_ms, body } in &self.unwritten {
            let len = body.pieces().map(|piece| piece.len() as u64).sum();
            let header = Header { round: *round, parts: *parts as u64, synced, unix_ms: *unix_ms, len };
            let start = self.headers.len();
            header.write(header.checksum(self.log_id, body.pieces()), &mut self.headers);
            end += (self.headers.len() - start) as u64 + len;
            ends.push((start..self.headers.len(), end));
        }
        let pieces = self.unwritten.iter().zip(&ends).flat_map(|(block, (header, _))| {
            std::iter::once(&self.headers[header.clone()]).chain(block.body.pieces()).map(IoSlice::new)
        });
        let mut reached = self.len;
        let outcome = write_all(&**file, &mut pieces.collect::<Vec<_>>(), &mut reached);
        let whole = ends.partition_point(|(_, end)| *end <= reached);
        self.len = ends[..whole].last().map_or(self.len, |(_, end)| *end);
        (whole, outcome)
    }
}
