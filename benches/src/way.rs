//! The ways in which a load can reach a server.

use std::fs::File;
use std::io::{self, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use slotwise_testkit::{Client, Frame, show};

use crate::load::STALL;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Tcp,
    Resp3,
    UnixSocket,
    /// That of the first shard, if the server has such ports.
    ShardPort,
}

impl Way {
    /// The connections do not block.
    pub fn connect(self, mut server: SocketAddr, count: usize) -> io::Result<Vec<File>> {
        let setting = |name: &str| -> io::Result<String> {
            match Client::connect(server)?.try_call(&format!("CONFIG GET {name}"))? {
                Frame::Array(pair) => Ok(pair.get(1).map(show).unwrap_or_default()),
                other => Err(io::Error::other(show(&other))),
            }
        };
        if self == Way::UnixSocket {
            let path = PathBuf::from(setting("dir")?).join(setting("unixsocket")?);
            let connect = |_| {
                let socket = UnixStream::connect(&path)?;
                socket.set_nonblocking(true).map(|()| OwnedFd::from(socket).into())
            };
            return (0..count).map(connect).collect();
        }
        if self == Way::ShardPort && setting("shard-ports")? == "yes" {
            server.set_port(server.port() + 1);
        }
        let connect = |_| {
            let socket = TcpStream::connect_timeout(&server, STALL)?;
            socket.set_nodelay(true)?;
            // Waiting for each to be served keeps thousands from overflowing the server's backlog.
            (&socket).write_all(if self == Way::Resp3 { b"HELLO 3\r\n" } else { b"PING\r\n" })?;
            Client::over(socket.try_clone()?)?.try_read()?;
            socket.set_nonblocking(true).map(|()| OwnedFd::from(socket).into())
        };
        (0..count).map(connect).collect()
    }
}
