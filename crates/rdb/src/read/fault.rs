//! Why bytes cannot be loaded, and how that is put to whoever runs the server.

use std::{fmt, io};

use crate::format::version;

/// A message shows this much of a key.
const SHOWN_KEY_BYTES: usize = 200;
const MODULE_NAME_LETTERS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

#[derive(Debug)]
pub(super) enum Fault {
    Io(io::Error),
    Truncated,
    Damaged(&'static str),
    NotRdb,
    UnknownVersion(u32),
    UnknownType(u8),
    /// With the module's id, where the format gives one.
    Module(Option<u64>),
    PrereleaseFunction,
    SlotImport,
    Database {
        number: u64,
        count: usize,
    },
}

pub(super) type Parsed<T> = Result<T, Fault>;

#[inline]
pub(super) fn ensure(holds: bool, otherwise: &'static str) -> Parsed<()> {
    if holds { Ok(()) } else { Err(Fault::Damaged(otherwise)) }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Fault {
        if error.kind() == io::ErrorKind::UnexpectedEof { Fault::Truncated } else { Fault::Io(error) }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const REPLACE: &str = "Replace the file with a backup or a fresh snapshot";
        match self {
            Fault::Io(error) => write!(f, "{error}"),
            Fault::Truncated => write!(f, "the data ends too soon. {REPLACE}"),
            Fault::Damaged(what) => write!(f, "the data is damaged ({what}). {REPLACE}"),
            Fault::NotRdb => write!(f, "this is not an RDB file. {REPLACE}, or move it away"),
            Fault::UnknownVersion(found) => write!(
                f,
                "RDB version {found} is unknown; Redis's 1 to {} and Valkey's {} can be loaded. Copy the data \
                 with commands instead",
                version::LATEST,
                version::VALKEY
            ),
            Fault::UnknownType(number) => {
                write!(f, "record type {number} is unknown, so the data is damaged or too new. {REPLACE}")
            }
            Fault::Module(id) => {
                let name = id.map_or("a module".into(), |id| format!("the module type {}", module_name(id)));
                write!(
                    f,
                    "this data belongs to {name}, and Slotwise has no modules. On the server that wrote the \
                     file, delete the module's keys, unload it, and save again"
                )
            }
            Fault::PrereleaseFunction => f.write_str(
                "this function is from a release candidate of Redis 7.0. On the server that wrote the file, run \
                 FUNCTION FLUSH and save again",
            ),
            Fault::SlotImport => f.write_str(
                "Valkey saved this file while it was importing slots, so their keys are incomplete. Finish or \
                 cancel the migration, and save again",
            ),
            Fault::Database { number, count } => write!(
                f,
                "the file uses database {number}, but `databases` is {count}. Set it to more than {number}"
            ),
        }
    }
}

/// An id is nine letters of six bits, and ten bits of version.
fn module_name(id: u64) -> String {
    (0..9).map(|at| char::from(MODULE_NAME_LETTERS[(id >> (58 - 6 * at)) as usize % 64])).collect()
}

/// A fault, and where it is.
pub(super) struct Failure {
    fault: Fault,
    /// Where the record starts.
    offset: Option<u64>,
    key: Option<String>,
}

impl Fault {
    pub fn at(self, offset: u64) -> Failure {
        Failure { fault: self, offset: Some(offset), key: None }
    }

    pub fn in_key(self, key: &[u8]) -> Failure {
        Failure { key: Some(quoted(key)), ..self.into() }
    }
}

impl Failure {
    pub fn at(self, offset: u64) -> Failure {
        Failure { offset: Some(offset), ..self }
    }

    pub fn offset(&self) -> u64 {
        self.offset.unwrap_or(0)
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Failure {
        Failure { fault, offset: None, key: None }
    }
}

impl From<Failure> for io::Error {
    fn from(Failure { fault, offset, key }: Failure) -> io::Error {
        let kind = if let Fault::Io(error) = &fault { error.kind() } else { io::ErrorKind::InvalidData };
        let place = [key.map(|key| format!("key {key}")), offset.map(|offset| format!("at byte {offset}"))];
        let place: Vec<_> = place.into_iter().flatten().collect();
        io::Error::new(kind, format!("{}: {fault}", place.join(" ")))
    }
}

/// The start of a name, escaped for a message.
pub fn quoted(key: &[u8]) -> String {
    let (shown, rest) = key.split_at(key.len().min(SHOWN_KEY_BYTES));
    format!("\"{}\"{}", shown.escape_ascii(), if rest.is_empty() { "" } else { "..." })
}
