//! Reading files and DUMP payloads. Nothing in them is trusted: no count is reserved for, and every value is rebuilt.

mod array;
mod fault;
mod file;
mod hash;
mod input;
mod loader;
mod packed;
mod sink;
mod skim;
mod source;
mod stream;
#[cfg(test)]
mod tests;
mod value;

use slotwise_store::{Entry, Key, Settings, UnixMs};

pub use self::fault::quoted;
pub use self::file::{Loaded, Options, load, read_aux, scan};
use self::input::Input;
pub use self::sink::{DuplicateKey, Sink};
use self::value::Decoder;
use crate::Checksum;
use crate::format::{opcode, version};

/// Valkey went its own way after version 11, and gives other meanings to the numbers added since.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Redis,
    Valkey,
}

#[derive(Debug, PartialEq, Eq)]
pub enum RestoreError {
    VersionOrChecksum,
    BadData,
}

/// Makes an entry, with no deadline, from a DUMP payload. Fields that expired before `expired_before` are left out,
/// so a hash may come back empty.
pub fn restore(
    payload: &[u8],
    key: Key,
    settings: &Settings,
    expired_before: UnixMs,
) -> Result<Entry, RestoreError> {
    let (dialect, body) = open(payload).ok_or(RestoreError::VersionOrChecksum)?;
    let (&value_type, mut body) = body.split_first().ok_or(RestoreError::BadData)?;
    let mut decoder = Decoder::new(settings, dialect, expired_before);
    let entry = decoder.value(&mut body, value_type, key, None).ok();
    entry
        .filter(|entry| body.is_empty() && (decoder.expired_fields > 0 || !entry.view().is_spent()))
        .ok_or(RestoreError::BadData)
}

/// The source of each library in a FUNCTION DUMP payload.
pub fn restore_functions(payload: &[u8]) -> Result<Vec<Vec<u8>>, RestoreError> {
    let (_, mut body) = open(payload).ok_or(RestoreError::VersionOrChecksum)?;
    let mut sources = Vec::new();
    while let Some(&kind) = body.split_off_first() {
        let source = (kind == opcode::FUNCTION).then(|| body.string().ok()).flatten();
        sources.push(source.ok_or(RestoreError::BadData)?);
    }
    Ok(sources)
}

/// Checks what ends a payload, and returns the rest.
fn open(payload: &[u8]) -> Option<(Dialect, &[u8])> {
    let (covered, &checksum) = payload.split_last_chunk()?;
    let (body, &found) = covered.split_last_chunk()?;
    let dialect = match u16::from_le_bytes(found).into() {
        ..=version::LATEST => Dialect::Redis,
        version::VALKEY => Dialect::Valkey,
        _ => return None,
    };
    is_right(checksum, Checksum::of(covered)).then_some((dialect, body))
}

/// A server with `rdbchecksum no` writes zeros.
fn is_right(stated: [u8; 8], computed: u64) -> bool {
    [0, computed].contains(&u64::from_le_bytes(stated))
}
