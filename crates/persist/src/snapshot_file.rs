//! An RDB file that is put together from pieces, and takes its name only when it is whole and durable.

use std::io::{self, BufReader, IoSlice, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use slotwise_config::Config;
use slotwise_rdb::{Checksum, END, Encoder, HEADER_BYTES, Reader};
use slotwise_store::{EntryRef, Usage};

use crate::disk::write_all;
use crate::folder::replace;
use crate::{Disk, File, FileReader, at};

const BUFFER_BYTES: usize = 256 * 1024;
/// The device works while the rest is encoded, and other files' syncs do not queue behind gigabytes.
const WRITEBACK_BYTES: u64 = 4 << 20;

pub struct SnapshotFile {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    temporary: PathBuf,
    encoder: Encoder,
    body: Body,
    checksummed: bool,
}

/// What follows the header, which is written last since its version depends on the data.
struct Body {
    file: Arc<dyn File>,
    buffer: Vec<u8>,
    offset: u64,
    checksum: Checksum,
}

impl Body {
    fn write_through(&mut self, more: &[u8]) -> io::Result<()> {
        let before = self.offset;
        self.checksum.update(&self.buffer);
        self.checksum.update(more);
        write_all(&*self.file, &mut [IoSlice::new(&self.buffer), IoSlice::new(more)], &mut self.offset)?;
        self.buffer.clear();
        if before / WRITEBACK_BYTES != self.offset / WRITEBACK_BYTES {
            self.file.start_writeback();
        }
        Ok(())
    }
}

impl Write for Body {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() + bytes.len() <= BUFFER_BYTES {
            self.buffer.extend_from_slice(bytes);
        } else {
            self.write_through(bytes)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write_through(&[])
    }
}

impl SnapshotFile {
    /// `writer` tells the temporary files of different writers apart. One that a crash left is overwritten.
    pub fn create(
        disk: Arc<dyn Disk>,
        path: PathBuf,
        writer: &str,
        config: &Config,
    ) -> io::Result<SnapshotFile> {
        let temporary = path.with_added_extension(format!("{writer}.tmp"));
        let file = disk.create(&temporary).map_err(at(&temporary))?;
        let body = Body {
            file,
            buffer: Vec::with_capacity(BUFFER_BYTES),
            offset: HEADER_BYTES as u64,
            checksum: Checksum::default(),
        };
        let encoder = Encoder::new(config.rdbcompression);
        Ok(SnapshotFile { disk, path, temporary, encoder, body, checksummed: config.rdbchecksum })
    }

    /// Comes before any key.
    pub fn set_reader(&mut self, reader: Reader) {
        self.encoder.reader = reader;
    }

    /// The lowest version that has everything written so far.
    pub fn version(&self) -> u32 {
        self.encoder.version
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Comes before any key.
    pub fn describe(&mut self, fields: Vec<(&str, String)>, functions: &[Vec<u8>]) -> io::Result<()> {
        self.encoder.preamble(&mut self.body, fields, functions).map_err(at(&self.temporary))
    }

    /// Takes whole keys, after their SELECTDB, and the version that they need.
    pub fn append(&mut self, piece: &[u8], version: u32) -> io::Result<()> {
        self.encoder.version = self.encoder.version.max(version);
        self.body.write_all(piece).map_err(at(&self.temporary))
    }

    /// Streams a value, however large.
    pub fn append_entry(&mut self, db: usize, entry: EntryRef, usage: Option<Usage>) -> io::Result<()> {
        let Self { encoder, body, .. } = self;
        encoder
            .select_db(body, db)
            .and_then(|()| encoder.entry(body, entry, usage))
            .map_err(at(&self.temporary))
    }

    fn complete(&mut self) -> io::Result<()> {
        let (header, body) = (self.encoder.reader.header(self.encoder.version), &mut self.body);
        body.write_through(&[END])?;
        let checksum = if self.checksummed { body.checksum.after(&header) } else { 0 };
        write_all(&*body.file, &mut [IoSlice::new(&checksum.to_le_bytes())], &mut body.offset)?;
        write_all(&*body.file, &mut [IoSlice::new(&header)], &mut 0)
    }

    /// Makes the contents durable, still under the temporary name.
    pub fn finish(&mut self) -> io::Result<()> {
        self.complete().and_then(|()| self.body.file.sync()).map_err(at(&self.temporary))
    }

    /// Ends a file that is only to be read back, and gives its length too.
    pub fn read_back(&mut self) -> io::Result<(u64, BufReader<FileReader>)> {
        self.complete().map_err(at(&self.temporary))?;
        Ok((self.body.offset, FileReader::open(&*self.disk, &self.temporary)?))
    }

    pub fn commit(self) -> io::Result<()> {
        replace(&*self.disk, &self.temporary, &self.path).map_err(at(&self.path))
    }
}

impl Drop for SnapshotFile {
    /// After a commit there is nothing by that name.
    fn drop(&mut self) {
        _ = self.disk.remove(&self.temporary);
    }
}
