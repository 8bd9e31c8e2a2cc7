//! The files that keep the data, and the order in which they must be written to survive any crash.
//! All access goes through a [`Disk`]. This crate knows nothing of commands, connections or threads.
#![forbid(unsafe_code)]

mod block;
mod disk;
mod folder;
mod foreign;
mod log;
mod manifest;
mod recovery;
mod snapshot_file;
mod source;

pub use disk::{Disk, File, FileLock, FileReader, Metadata, lock};
pub use folder::Folder;
pub use foreign::{Ending, RedisAof};
pub use log::{Block, Log};
pub use manifest::{Generation, Manifest};
pub use recovery::{Reading, Recovered, Round, RoundPart, read_rounds, recover};
pub use snapshot_file::SnapshotFile;
pub use source::{PassedOver, Relation, Source};

use std::io;
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the process")
}

/// Names the file in an error.
pub fn at<E: Into<io::Error>>(path: &Path) -> impl Fn(E) -> io::Error {
    move |error| {
        let error = error.into();
        io::Error::new(error.kind(), format!("{}: {}", path.display(), slotwise_config::os_cause(&error)))
    }
}

fn damage(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}
