//! Small aids for dealing with the operating system.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use slotwise_config::os_cause;
use tracing::warn;

/// Adds what was being done to a system error, and keeps its kind.
pub fn because(action: impl fmt::Display) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{action}: {}", os_cause(&error)))
}

pub fn at_path(action: &str, path: &Path) -> impl Fn(io::Error) -> io::Error + use<> {
    because(format!("{action} '{}'", path.display()))
}

/// A file that exists only while the server runs. The path is absolute, since `dir` can change.
pub struct RemovedAtExit(pub PathBuf);

impl Drop for RemovedAtExit {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_file(&self.0) {
            warn!("{}", at_path("Cannot remove", &self.0)(error));
        }
    }
}

/// A host name stands for its first IPv4 address, if it has one. The port is 0.
pub fn resolve(host: &str) -> io::Result<SocketAddr> {
    (host, 0).to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::NotFound.into())
}
