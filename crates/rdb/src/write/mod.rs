//! Writing records, in the oldest forms that lose nothing.

mod collections;
mod listpack;
mod output;
mod stream;
#[cfg(test)]
mod tests;
mod ziplist;

use std::io::{self, Write};

use output::{Compression, Output};
use slotwise_store::array::Array;
use slotwise_store::hash::Hash;
use slotwise_store::list::List;
use slotwise_store::set::Set;
use slotwise_store::sorted_set::SortedSet;
use slotwise_store::stream::Stream;
use slotwise_store::string::Str;
use slotwise_store::{EntryRef, Kind, Type, Usage};

use crate::Checksum;
use crate::format::{HEADER_BYTES, header, opcode, value_type, version};

/// Who is to load a file. A value that it cannot hold is written all the same, so that it is refused and not lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    /// Gets everything, in Redis's forms.
    Any,
    /// May be Redis 7.0, so it is not told when consumers were last active.
    OldRedis,
    /// Valkey 9, which has its own form for the deadlines of fields.
    Valkey,
}

impl Reader {
    /// `version` is the lowest of Redis's that has everything in the file.
    pub fn header(self, version: u32) -> [u8; HEADER_BYTES] {
        match self {
            Reader::Any | Reader::OldRedis => header(version),
            Reader::Valkey => *b"VALKEY080",
        }
    }
}

/// Enough for the type, the lengths, the version and the checksum of a string's payload.
const FRAMING_BYTES: usize = 32;

/// Writes the records of a file. It costs nothing to make, and `out` should be buffered.
pub struct Encoder {
    /// The lowest version that has everything written so far.
    pub version: u32,
    pub reader: Reader,
    compression: Compression,
}

impl Encoder {
    pub fn new(compress: bool) -> Self {
        Encoder {
            version: version::BASE,
            reader: Reader::Any,
            compression: if compress { Compression::Lzf } else { Compression::Off },
        }
    }

    pub fn for_reader(self, reader: Reader) -> Self {
        Encoder { reader, ..self }
    }

    pub fn aux(
        &mut self,
        out: &mut impl Write,
        name: impl AsRef<[u8]>,
        value: impl AsRef<[u8]>,
    ) -> io::Result<()> {
        let mut out = Output::new(out, self);
        out.byte(opcode::AUX)?;
        out.string(name.as_ref())?;
        out.string(value.as_ref())
    }

    /// What comes before any key: aux fields, and the code of libraries.
    pub fn preamble(
        &mut self,
        out: &mut impl Write,
        fields: Vec<(&str, String)>,
        functions: &[Vec<u8>],
    ) -> io::Result<()> {
        fields.iter().try_for_each(|(name, value)| self.aux(out, name, value))?;
        functions.iter().try_for_each(|code| self.function(out, code))
    }

    pub fn function(&mut self, out: &mut impl Write, code: &[u8]) -> io::Result<()> {
        let mut out = Output::new(out, self);
        out.needs(version::FUNCTIONS);
        out.byte(opcode::FUNCTION)?;
        out.string(code)
    }

    pub fn select_db(&mut self, out: &mut impl Write, db: usize) -> io::Result<()> {
        let mut out = Output::new(out, self);
        out.byte(opcode::SELECT_DB)?;
        out.count(db)
    }

    /// Writes a key with its deadline and value, expired or not. A large value goes out a piece at a time.
    pub fn entry(&mut self, out: &mut impl Write, entry: EntryRef, usage: Option<Usage>) -> io::Result<()> {
        let mut out = Output::new(out, self);
        if let Some(deadline) = entry.deadline() {
            out.byte(opcode::DEADLINE_MS)?;
            out.time(deadline)?;
        }
        match usage {
            Some(Usage::IdleSeconds(seconds)) => {
                out.byte(opcode::IDLE)?;
                out.count(seconds as usize)?;
            }
            Some(Usage::Frequency(counter)) => {
                out.byte(opcode::FREQUENCY)?;
                out.byte(counter)?;
            }
            None => {}
        }
        value(&mut out.with_key(entry.key()), entry)
    }
}

/// The payload that DUMP gives and RESTORE takes.
pub fn dump(entry: EntryRef, compress: bool) -> Vec<u8> {
    // A large string would otherwise be moved once more, to make room for the seal.
    let string_bytes = if entry.kind() == Kind::String { Str::view(entry).bytes().len() } else { 0 };
    let (mut encoder, mut payload) =
        (Encoder::new(compress), Vec::with_capacity(string_bytes + FRAMING_BYTES));
    value(&mut Output::new(&mut payload, &mut encoder), entry).expect("a vector takes every write");
    seal(payload, encoder.version)
}

/// The payload that FUNCTION DUMP gives.
pub fn dump_functions(sources: &[Vec<u8>], compress: bool) -> Vec<u8> {
    let (mut encoder, mut payload) = (Encoder::new(compress), Vec::new());
    sources
        .iter()
        .try_for_each(|source| encoder.function(&mut payload, source))
        .expect("a vector takes every write");
    seal(payload, encoder.version)
}

fn seal(mut payload: Vec<u8>, version: u32) -> Vec<u8> {
    payload.extend((version as u16).to_le_bytes());
    payload.extend(Checksum::of(&payload).to_le_bytes());
    payload
}

fn value(out: &mut Output<impl Write>, entry: EntryRef) -> io::Result<()> {
    match entry.kind() {
        Kind::String => {
            out.begin(value_type::STRING)?;
            out.string(Str::view(entry).bytes())
        }
        Kind::List => collections::list(out, List::view(entry)),
        Kind::Set => collections::set(out, Set::view(entry)),
        Kind::SortedSet => collections::sorted_set(out, SortedSet::view(entry)),
        Kind::Hash => collections::hash(out, Hash::view(entry)),
        Kind::Stream => stream::stream(out, Stream::view(entry)),
        Kind::Array => collections::array(out, Array::view(entry)),
    }
}
