//! A primary's snapshot is loaded as it arrives, into shards of its own. The old data is served until it is whole.

use std::io::{self, BufRead, Read};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

use slotwise_replication::Point;
use slotwise_store::{Event, Keyspace};
use tracing::info;

use super::LinkStage;
use crate::persistence::{Data, Job, load_transferred};
use crate::round::lock;
use crate::{Background, Engine};

/// The loader shares out its work a chunk at a time.
const CHUNK_BYTES: usize = 512 * 1024;
const MAX_QUEUED_CHUNKS: usize = 8;

/// The link's end of the queue. Dropping it ends the snapshot.
pub(crate) struct Intake {
    chunk: Vec<u8>,
    chunks: mpsc::Sender<Vec<u8>>,
    queued: Arc<AtomicUsize>,
}

pub(super) struct Arrival {
    generation: u64,
    point: Point,
    chunks: mpsc::Receiver<Vec<u8>>,
    queued: Arc<AtomicUsize>,
}

pub(crate) struct Arrived {
    generation: u64,
    point: Point,
    data: Data,
}

impl Intake {
    pub fn has_room(&self) -> bool {
        self.queued.load(SeqCst) < MAX_QUEUED_CHUNKS
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.chunk.extend_from_slice(bytes);
        if self.chunk.len() >= CHUNK_BYTES {
            self.flush();
            self.chunk.reserve(2 * CHUNK_BYTES);
        }
    }

    fn flush(&mut self) {
        self.queued.fetch_add(1, SeqCst);
        // A loader that has stopped has either closed the link, or needs no more.
        _ = self.chunks.send(std::mem::take(&mut self.chunk));
    }
}

impl Drop for Intake {
    fn drop(&mut self) {
        self.flush();
    }
}

struct Reader<'a> {
    engine: &'a Engine,
    arrival: &'a Arrival,
    chunk: io::Cursor<Vec<u8>>,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.chunk.read(buffer)
    }
}

impl BufRead for Reader<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.chunk.fill_buf()?.is_empty() {
            self.chunk = io::Cursor::new(self.arrival.chunks.recv().unwrap_or_default());
            if self.arrival.queued.fetch_sub(1, SeqCst) >= MAX_QUEUED_CHUNKS {
                self.engine.announce_news(|core| self.engine.ring(core));
            }
        }
        self.chunk.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.chunk.consume(count);
    }
}

impl Engine {
    pub(crate) fn expect_snapshot(&self, generation: u64, point: Point) -> Intake {
        info!("The primary has begun a full resynchronization");
        self.with_link(generation, |link| (link.stage, link.snapshot_bytes) = (LinkStage::Syncing, 0));
        let ((sender, chunks), queued) = (mpsc::channel(), Arc::<AtomicUsize>::default());
        *lock(&self.replication.arrival) =
            Some(Arrival { generation, point, chunks, queued: queued.clone() });
        self.host.wake_background(Background::Loader);
        Intake { chunk: Vec::new(), chunks: sender, queued }
    }

    /// Whether [`load_turn`](Self::load_turn) would have to wait for the network.
    pub fn is_snapshot_arriving(&self) -> bool {
        lock(&self.replication.arrival).as_ref().is_some_and(|arrival| Arc::strong_count(&arrival.queued) > 1)
    }

    /// Loads the snapshot that a primary is sending, if one is.
    pub fn load_turn(&self) {
        let Some(arrival) = lock(&self.replication.arrival).take() else { return };
        let generation = arrival.generation;
        match load_transferred(
            self,
            &mut Reader { engine: self, arrival: &arrival, chunk: Default::default() },
        ) {
            Ok((data, saved)) => {
                let point = Point { db: saved.map_or(0, |saved| saved.db), ..arrival.point };
                self.request(Job::Install(Box::new(Arrived { generation, point, data })));
            }
            Err(error) => self.lose_link(generation, &format!("its snapshot cannot be loaded: {error}")),
        }
    }

    /// `place` is the running round's number.
    pub(crate) fn install(&self, db: &mut Keyspace, arrived: Box<Arrived>, place: u64) {
        if !self.replication.is_current(arrived.generation) {
            return self.host.discard(arrived);
        }
        let Arrived { generation, point, data } = *arrived;
        data.install(self, db);
        db.held().for_each(|shard| shard.stats.changes += 1);
        if db.effects.lists_changes {
            db.effects.events.push(Event::Flushed);
        }
        self.restart_log();
        self.drop_replicas(|_| true);
        let offset = point.offset;
        self.begin_stream(point, place);
        self.with_link(generation, |link| {
            if link.stage == LinkStage::Syncing {
                (link.stage, link.read_offset) = (LinkStage::Up, offset);
            }
        });
        self.announce_news(|core| self.ring(core));
        info!("The primary's snapshot has replaced the data");
    }
}
