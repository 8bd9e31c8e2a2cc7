//! Redis's snapshot format, for files and for DUMP payloads. This crate knows nothing of paths.
#![forbid(unsafe_code)]

mod checksum;
pub mod format;
mod lzf;
mod read;
mod write;

pub use checksum::Checksum;
pub use format::opcode::END;
pub use format::{HEADER_BYTES, header, version};
pub use read::{
    DuplicateKey, Loaded, Options, RestoreError, Sink, load, quoted, read_aux, restore, restore_functions,
    scan,
};
pub use write::{Encoder, Reader, dump, dump_functions};
