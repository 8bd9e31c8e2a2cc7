//! Lengths, times and strings: what every record is made of.

use std::cell::RefCell;
use std::io::{self, BufWriter, Write};

use slotwise_resp::parse_integer;
use slotwise_store::UnixMs;

use super::{Encoder, Reader};
use crate::format::length;
use crate::lzf;

/// No write is longer, and no more than this is compressed into memory.
const PIECE_BYTES: usize = 64 << 10;
const MIN_COMPRESSED_INPUT_BYTES: usize = 21;
/// What compression must save to pay for its longer header.
const MIN_SAVED_BYTES: usize = 4;
const MAX_INT_32_DIGITS: usize = 11;

thread_local! {
    static COMPRESSED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Compression {
    Off,
    Lzf,
}

pub(super) struct Output<'a, W> {
    out: &'a mut W,
    encoder: &'a mut Encoder,
    /// A file has the key between the type and the value. A payload has none.
    key: Option<&'a [u8]>,
}

impl<'a, W: Write> Output<'a, W> {
    pub fn new(out: &'a mut W, encoder: &'a mut Encoder) -> Self {
        Output { out, encoder, key: None }
    }

    pub fn with_key(self, key: &'a [u8]) -> Self {
        Output { key: Some(key), ..self }
    }

    pub fn reader(&self) -> Reader {
        self.encoder.reader
    }

    pub fn needs(&mut self, version: u32) {
        self.encoder.version = self.encoder.version.max(version);
    }

    /// Writes what comes before a value.
    #[inline]
    pub fn begin(&mut self, value_type: u8) -> io::Result<()> {
        self.byte(value_type)?;
        self.key.map_or(Ok(()), |key| self.string(key))
    }

    #[inline]
    pub fn byte(&mut self, byte: u8) -> io::Result<()> {
        self.raw([byte])
    }

    #[inline]
    pub fn raw<const N: usize>(&mut self, bytes: [u8; N]) -> io::Result<()> {
        self.out.write_all(&bytes)
    }

    pub fn time(&mut self, time: UnixMs) -> io::Result<()> {
        self.raw(time.to_le_bytes())
    }

    #[inline]
    pub fn count(&mut self, count: usize) -> io::Result<()> {
        self.length(count as u64)
    }

    #[inline]
    pub fn length(&mut self, length: u64) -> io::Result<()> {
        match length {
            ..0x40 => self.byte(length as u8),
            0x40..0x4000 => self.raw([length::BITS_14 | (length >> 8) as u8, length as u8]),
            0x4000..=0xFFFF_FFFF => self.tagged(length::BITS_32, (length as u32).to_be_bytes()),
            _ => self.tagged(length::BITS_64, length.to_be_bytes()),
        }
    }

    fn tagged<const N: usize>(&mut self, tag: u8, bytes: [u8; N]) -> io::Result<()> {
        self.byte(tag)?;
        self.raw(bytes)
    }

    /// Writes a string in the shortest form that is quick to find.
    #[inline]
    pub fn string(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.len() >= MIN_COMPRESSED_INPUT_BYTES && self.encoder.compression == Compression::Lzf {
            return self.compressible(bytes);
        }
        if bytes.len() <= MAX_INT_32_DIGITS
            && let Some(Ok(integer)) = parse_integer(bytes).map(i32::try_from)
        {
            return match integer {
                -0x80..0x80 => self.tagged(length::INT_8, [integer as u8]),
                -0x8000..0x8000 => self.tagged(length::INT_16, (integer as i16).to_le_bytes()),
                _ => self.tagged(length::INT_32, integer.to_le_bytes()),
            };
        }
        self.verbatim(bytes)
    }

    #[inline]
    fn verbatim(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.count(bytes.len())?;
        bytes.chunks(PIECE_BYTES).try_for_each(|piece| self.out.write_all(piece))
    }

    fn compressible(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.len() <= PIECE_BYTES {
            return COMPRESSED.with_borrow_mut(|compressed| {
                compressed.clear();
                lzf::compress(bytes, compressed)?;
                self.shorter(bytes, compressed.len(), |out| out.write_all(compressed))
            });
        }
        // The length comes first. Compressing twice finds it without a second copy of a huge string in memory.
        let mut counter = Counter(0);
        lzf::compress(bytes, &mut counter)?;
        self.shorter(bytes, counter.0, |out| {
            let mut buffered = BufWriter::with_capacity(PIECE_BYTES, out);
            lzf::compress(bytes, &mut buffered)?;
            buffered.into_inner()?;
            Ok(())
        })
    }

    /// Writes `bytes` or their compressed form, whichever is shorter.
    fn shorter(
        &mut self,
        bytes: &[u8],
        compressed_len: usize,
        write_compressed: impl FnOnce(&mut W) -> io::Result<()>,
    ) -> io::Result<()> {
        if compressed_len + MIN_SAVED_BYTES > bytes.len() {
            return self.verbatim(bytes);
        }
        self.byte(length::LZF)?;
        self.count(compressed_len)?;
        self.count(bytes.len())?;
        write_compressed(self.out)
    }
}

struct Counter(usize);

impl Write for Counter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
