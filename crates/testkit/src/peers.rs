//! The other servers and clients that `scripts/interop` installs.

use std::env;
use std::path::PathBuf;

use crate::Launch;

#[derive(Clone, Copy, Debug)]
pub enum Peer {
    Redis,
    Redis7,
    Valkey,
}

impl Peer {
    pub fn launch(self) -> Launch {
        Launch::new(self.tool("server"))
    }

    /// One of the peer's programs, such as `cli` or `benchmark`.
    pub fn tool(self, tool: &str) -> PathBuf {
        let (folder, name) = match self {
            Peer::Redis => ("redis", "redis"),
            Peer::Redis7 => ("redis-7.0", "redis"),
            Peer::Valkey => ("valkey", "valkey"),
        };
        peer_file(&format!("{folder}/bin/{name}-{tool}"))
    }
}

/// A file under the peers' folder, which must exist.
pub fn peer_file(relative: &str) -> PathBuf {
    let folder = |variable| env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
    let cache = || folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")));
    let peers = folder("SLOTWISE_PEERS").or_else(|| Some(cache()?.join("slotwise-peers")));
    let path = peers.expect("set SLOTWISE_PEERS or HOME").join(relative);
    assert!(path.exists(), "{} is missing: run scripts/interop, which installs it", path.display());
    path
}
