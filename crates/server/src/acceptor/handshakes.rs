//! TLS connections that are not yet clients. Their public-key work is done here, so that it delays no command.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, Write};
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::net::TcpStream;
use mio::{Interest, Registry, Token};
use rustls::{Connection, ServerConfig, ServerConnection};
use tracing::debug;

use super::{Accepted, Role};

pub const MAX_HANDSHAKES: usize = 256;
const TIME_LIMIT: Duration = Duration::from_secs(10);
/// The limit while there is no room for more, so that stalled peers cannot keep the others out for long.
const CROWDED_TIME_LIMIT: Duration = Duration::from_secs(1);
/// Bounds a turn, since a core may be waiting for this thread.
const STEPS_PER_TURN: usize = 8;
/// Above every descriptor. Tokens count up from here, so their order is that of age.
const FIRST_TOKEN: usize = 1 << 32;

#[derive(Default)]
pub struct Handshakes {
    pending: BTreeMap<Token, Handshake>,
    begun: usize,
}

struct Handshake {
    role: Role,
    stream: TcpStream,
    peer: SocketAddr,
    local: Option<SocketAddr>,
    tls: Box<Connection>,
    since: Instant,
}

impl Handshakes {
    pub fn is_full(&self) -> bool {
        self.pending.len() >= MAX_HANDSHAKES
    }

    pub fn has(&self, token: Token) -> bool {
        self.pending.contains_key(&token)
    }

    pub fn begin(&mut self, accepted: Accepted, config: &Arc<ServerConfig>, registry: &Registry) {
        // TCP gives no address for a peer that has already gone.
        let Accepted { socket, peer: Some(peer), local, role, .. } = accepted else { return };
        let (mut stream, token) = (TcpStream::from(socket), Token(FIRST_TOKEN + self.begun));
        self.begun += 1;
        let registered = registry.register(&mut stream, token, Interest::READABLE | Interest::WRITABLE);
        match registered.and_then(|()| {
            ServerConnection::new(config.clone()).map(Connection::from).map_err(io::Error::other)
        }) {
            Ok(tls) => {
                self.pending.insert(
                    token,
                    Handshake { stream, peer, local, role, tls: tls.into(), since: Instant::now() },
                );
            }
            Err(error) => report(peer, &error),
        }
    }

    /// Takes its own tokens from `ready`, as many as a turn allows, and then closes what has stalled.
    pub fn advance(
        &mut self,
        ready: &mut BTreeSet<Token>,
        registry: &Registry,
        adopt: &mut impl FnMut(Accepted),
    ) {
        for token in ready.extract_if(Token(FIRST_TOKEN).., |_| true).take(STEPS_PER_TURN) {
            let Some(mut handshake) = self.pending.remove(&token) else { continue };
            match handshake.step().and_then(|()| registry.deregister(&mut handshake.stream)) {
                Ok(()) => {
                    let Handshake { stream, peer, local, role, tls, .. } = handshake;
                    adopt(Accepted { socket: stream.into(), peer: Some(peer), local, role, tls: Some(tls) });
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    _ = self.pending.insert(token, handshake)
                }
                Err(error) => report(handshake.peer, &error),
            }
        }
        while self.time_left() == Some(Duration::ZERO) {
            let (_, stalled) = self.pending.pop_first().expect("one has run out of time");
            report(stalled.peer, &ErrorKind::TimedOut.into());
        }
    }

    /// Until the oldest is closed.
    pub fn time_left(&self) -> Option<Duration> {
        let limit = if self.is_full() { CROWDED_TIME_LIMIT } else { TIME_LIMIT };
        self.pending.values().next().map(|oldest| limit.saturating_sub(oldest.since.elapsed()))
    }
}

impl Handshake {
    /// Succeeds once the handshake is complete, and gives `WouldBlock` while it needs the peer.
    fn step(&mut self) -> io::Result<()> {
        loop {
            while self.tls.wants_write() {
                self.tls.write_tls(&mut self.stream)?;
            }
            if !self.tls.is_handshaking() {
                return Ok(());
            }
            if self.tls.read_tls(&mut self.stream)? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            if let Err(error) = self.tls.process_new_packets() {
                // The alert tells the peer why.
                _ = self.tls.write_tls(&mut self.stream);
                return Err(io::Error::other(error));
            }
        }
    }
}

fn report(peer: SocketAddr, error: &io::Error) {
    debug!("The TLS handshake with {peer} failed: {error}");
}

/// Says why a connection is turned away. A new socket has room for that, and a client that has gone is owed nothing.
pub fn refuse(socket: OwnedFd, tls: Option<Box<Connection>>, reply: &str) {
    let mut socket = std::fs::File::from(socket);
    let Some(mut tls) = tls else {
        _ = socket.write(reply.as_bytes());
        return;
    };
    _ = tls.writer().write(reply.as_bytes());
    tls.send_close_notify();
    _ = tls.write_tls(&mut socket);
}
