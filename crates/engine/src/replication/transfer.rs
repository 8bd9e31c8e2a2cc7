//! Writes a snapshot for replicas. It waits for the slowest of them, and holds little of it in memory.

use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::sync::Arc;

use slotwise_persist::{FileReader, SnapshotFile};
use slotwise_rdb::{Checksum, END, Encoder, Reader, version};
use slotwise_replication::{Form, Point, Stage};
use slotwise_store::Keyspace;

use crate::Engine;
use crate::persistence::{Instant, Piece, Purpose, Snapshot, create_file};

/// No more of the snapshot is taken while this much waits for a replica.
pub(crate) const MAX_UNSENT_BYTES: usize = 4 << 20;
const BUFFER_BYTES: usize = 64 * 1024;

/// The bytes that go to the replicas.
pub(crate) struct Wire {
    engine: Arc<Engine>,
    checksum: Checksum,
}

impl Write for Wire {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.checksum.update(bytes);
        match self.engine.change_source(|source| source.append_snapshot(bytes)) {
            true => Ok(bytes.len()),
            false => Err(io::Error::other("no replica wants it any more")),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

enum Way {
    Streamed {
        encoder: Encoder,
        mark: String,
    },
    /// A replica that must be told the length first gets it through a file.
    Writing(Box<SnapshotFile>),
    Reading(BufReader<FileReader>),
}

pub(crate) struct Transfer {
    form: Form,
    wire: BufWriter<Wire>,
    way: Way,
}

impl Transfer {
    pub fn begin(engine: &Arc<Engine>, form: Form, instant: &Instant) -> io::Result<Transfer> {
        let (config, mut wire) =
            (engine.config(), Wire { engine: engine.clone(), checksum: Checksum::default() });
        if !form.is_streamed {
            let mut file = create_file(engine, config.dir.join(&config.dbfilename), "replica", instant)?;
            file.set_reader(form.reader);
            return Ok(Transfer { form, wire: BufWriter::new(wire), way: Way::Writing(Box::new(file)) });
        }
        let (mut encoder, mark) =
            (Encoder::new(config.rdbcompression).for_reader(form.reader), engine.new_replication_id());
        wire.write_all(format!("$EOF:{mark}\r\n").as_bytes())?;
        wire.checksum = Checksum::default();
        let mut wire = BufWriter::with_capacity(BUFFER_BYTES, wire);
        // The version that the data needs is known too late. Readers go by the types of the values.
        wire.write_all(&form.reader.header(version::FUNCTIONS))?;
        encoder.preamble(&mut wire, instant.fields(), &instant.functions)?;
        Ok(Transfer { form, wire, way: Way::Streamed { encoder, mark } })
    }

    pub fn write(&mut self, piece: Piece) -> io::Result<()> {
        let version = match (&mut self.way, piece) {
            _ if self.form.omits_keys => return Ok(()),
            (Way::Streamed { .. }, Piece::Encoded(bytes, version)) => {
                self.wire.write_all(&bytes).map(|()| version)
            }
            (Way::Streamed { encoder, .. }, Piece::Large(db, entry, usage)) => {
                encoder.select_db(&mut self.wire, db)?;
                encoder.entry(&mut self.wire, entry.view(), usage).map(|()| encoder.version)
            }
            (Way::Writing(file), piece) => piece.append_to(file).map(|()| file.version()),
            (Way::Reading(_), _) => unreachable!("the pieces have ended"),
        }?;
        // Valkey would exit on meeting such a value in a whole snapshot.
        if self.form.reader == Reader::Valkey && version > version::CONSUMER_ACTIVITY {
            return Err(io::Error::other(
                "Valkey cannot hold arrays, or streams that use idempotent ids or XNACK",
            ));
        }
        Ok(())
    }

    /// Follows the last piece. It must be called until it returns true.
    pub fn finish(&mut self) -> io::Result<bool> {
        let is_done = match &mut self.way {
            Way::Streamed { mark, .. } => {
                self.wire.write_all(&[END]).and_then(|()| self.wire.flush())?;
                let checksum = self.wire.get_ref().checksum.finish();
                self.wire.write_all(&[&checksum.to_le_bytes(), mark.as_bytes()].concat())?;
                true
            }
            Way::Writing(file) => {
                let (len, reader) = file.read_back()?;
                self.way = Way::Reading(reader);
                write!(self.wire, "${len}\r\n").map(|()| false)?
            }
            Way::Reading(reader) => {
                let len =
                    reader.fill_buf().and_then(|bytes| self.wire.write_all(bytes).map(|()| bytes.len()))?;
                reader.consume(len);
                len == 0
            }
        };
        self.wire.flush().map(|()| is_done)
    }
}

impl Engine {
    /// The form of the snapshot that replicas are waiting for, if it is due.
    pub(crate) fn due_transfer(&self) -> Option<Form> {
        self.replication.feed().source.due_snapshot(self.host.uptime(), &self.config())
    }

    /// `place` is the running round's number, and `through_round` the log's.
    pub(crate) fn begin_transfer(&self, db: &mut Keyspace, form: Form, place: u64, through_round: u64) {
        if !self.replication.has_stream() && !self.replication.is_following() {
            let offset = self.replication.feed().source.offset();
            self.begin_stream(Point { id: self.new_replication_id(), offset, db: 0 }, place);
        }
        self.change_source(|source| source.begin_snapshot(form, self.host.uptime(), &self.config()));
        Snapshot::begin(self, db, Purpose::Transfer(form), through_round);
    }

    pub(crate) fn is_transfer_backed_up(&self) -> bool {
        self.replication.feed().source.unsent_snapshot_bytes() >= MAX_UNSENT_BYTES
    }

    pub(crate) fn end_transfer(&self, outcome: io::Result<()>) {
        match outcome {
            Ok(()) => self.change_source(|source| source.end_snapshot()),
            Err(error) => {
                tracing::warn!("Cannot send a snapshot to replicas: {error}");
                self.drop_replicas(|replica| matches!(replica.stage, Stage::ReceivingSnapshot(_)));
            }
        }
    }
}
