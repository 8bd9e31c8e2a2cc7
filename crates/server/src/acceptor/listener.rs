//! One listening socket, and the connections that it yields.

use std::fs::{self, Permissions};
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};
use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType, sockopt};
use rustls::Connection;
use slotwise_config::Config;
use tracing::debug;

use crate::os::RemovedAtExit;

const FLAGS: SocketFlags = SocketFlags::NONBLOCK.union(SocketFlags::CLOEXEC);
/// Linux refuses longer keepalive times.
const MAX_KEEPALIVE_SECS: u32 = 32_767;
const KEEPALIVE_PROBES: u32 = 3;

/// A new connection, non-blocking and with its TCP options set.
pub struct Accepted {
    pub socket: OwnedFd,
    /// None on the Unix socket, as is `local`.
    pub peer: Option<SocketAddr>,
    pub local: Option<SocketAddr>,
    /// That of the port that the client connected to.
    pub role: Role,
    /// On the TLS port, once the handshake is complete.
    pub tls: Option<Box<Connection>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Main,
    Shard(usize),
    Tls,
    Metrics,
    Bus,
}

impl Role {
    pub fn shard(self) -> Option<usize> {
        if let Role::Shard(shard) = self { Some(shard) } else { None }
    }
}

pub struct Listener {
    socket: OwnedFd,
    pub role: Role,
}

fn stream_socket(family: AddressFamily) -> Result<OwnedFd, Errno> {
    net::socket_with(family, SocketType::STREAM, FLAGS, None)
}

impl Listener {
    pub fn tcp(address: SocketAddr, config: &Config, registry: &Registry) -> io::Result<Self> {
        let socket =
            stream_socket(if address.is_ipv6() { AddressFamily::INET6 } else { AddressFamily::INET })?;
        sockopt::set_socket_reuseaddr(&socket, true)?;
        if address.is_ipv6() {
            sockopt::set_ipv6_v6only(&socket, true)?;
        }
        net::bind(&socket, &address)?;
        Self::listen(socket, config, registry)
    }

    pub fn unix(path: &Path, config: &Config, registry: &Registry) -> io::Result<(Self, RemovedAtExit)> {
        let address = SocketAddrUnix::new(path)?;
        if let Ok(existing) = path.symlink_metadata() {
            if !existing.file_type().is_socket() {
                return Err(io::Error::other("a file that is not a socket is in the way"));
            }
            // Only a dead server's socket refuses connections.
            if net::connect(stream_socket(AddressFamily::UNIX)?, &address) == Err(Errno::CONNREFUSED) {
                fs::remove_file(path)?;
            }
        }
        let socket = stream_socket(AddressFamily::UNIX)?;
        net::bind(&socket, &address)?;
        let file = RemovedAtExit(config.dir.join(path));
        // Before listening, so that nobody connects under looser permissions.
        if config.unixsocketperm != 0 {
            fs::set_permissions(path, Permissions::from_mode(config.unixsocketperm))?;
        }
        Ok((Self::listen(socket, config, registry)?, file))
    }

    fn listen(socket: OwnedFd, config: &Config, registry: &Registry) -> io::Result<Self> {
        net::listen(&socket, config.tcp_backlog)?;
        let listener = Self { socket, role: Role::Main };
        registry.register(
            &mut SourceFd(&listener.socket.as_raw_fd()),
            listener.token(),
            Interest::READABLE,
        )?;
        Ok(listener)
    }

    pub fn token(&self) -> Token {
        Token(self.socket.as_raw_fd() as usize)
    }

    pub fn accept(&self, keepalive_secs: u32) -> Result<Accepted, Errno> {
        let (socket, peer) = net::acceptfrom_with(&self.socket, FLAGS)?;
        let peer = peer.and_then(|address| SocketAddr::try_from(address).ok());
        let local = SocketAddr::try_from(net::getsockname(&socket)?).ok();
        if let Some(peer) = peer {
            tune(&socket, keepalive_secs)?;
            debug!("Accepted {peer}");
        }
        Ok(Accepted { socket, peer, local, role: self.role, tls: None })
    }
}

/// The probes are spaced so that a vanished peer is noticed after twice the keepalive time.
fn tune(socket: &OwnedFd, keepalive_secs: u32) -> Result<(), Errno> {
    sockopt::set_tcp_nodelay(socket, true)?;
    if keepalive_secs > 0 {
        let idle = Duration::from_secs(keepalive_secs.min(MAX_KEEPALIVE_SECS).into());
        sockopt::set_socket_keepalive(socket, true)?;
        sockopt::set_tcp_keepidle(socket, idle)?;
        sockopt::set_tcp_keepintvl(socket, idle / KEEPALIVE_PROBES)?;
        sockopt::set_tcp_keepcnt(socket, KEEPALIVE_PROBES)?;
    }
    Ok(())
}
