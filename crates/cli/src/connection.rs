//! One socket, plain or with TLS. It never blocks outside `poll`, so Ctrl-C can end any wait.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::net::sockopt;
use rustls::ClientConnection;
use slotwise_resp::{Frame, encode_request};

use crate::endpoint::{Address, Endpoint};
use crate::failure::{Failure, Outcome, cause};
use crate::inbox::Inbox;
use crate::terminal;

pub const CHUNK_BYTES: usize = 64 * 1024;
const KEEPALIVE: Duration = Duration::from_secs(15);

pub struct Connection {
    socket: File,
    tls: Option<ClientConnection>,
    inbox: Inbox,
    chunk: Vec<u8>,
    outgoing: Vec<u8>,
    sent: usize,
}

impl Connection {
    pub fn open(endpoint: &Endpoint) -> Outcome<Connection> {
        let failed = |what: &str, error| Failure::Disconnected(format!("{what}: {}", cause(&error)));
        let (socket, host) = match &endpoint.address {
            Address::Tcp { host, port } => (dial(host, *port, endpoint.timeout), host.as_str()),
            Address::Unix(path) => (UnixStream::connect(path).map(OwnedFd::from), "localhost"),
        };
        let socket = socket
            .and_then(|socket| Ok(rustix::io::ioctl_fionbio(&socket, true).map(|()| socket)?))
            .map_err(|error| failed(&format!("Could not connect to Redis at {}", endpoint.address), error))?;
        let mut socket = File::from(socket);
        let mut tls = None;
        if let Some(settings) = &endpoint.tls {
            let refused = |error| failed("Could not negotiate a TLS connection", error);
            let tls = tls.insert(settings.begin(host).map_err(refused)?);
            while tls.is_handshaking() {
                if unless_blocked(tls.complete_io(&mut socket)).map_err(refused)?.is_none() {
                    let events = if tls.wants_write() { PollFlags::OUT } else { PollFlags::IN };
                    if !terminal::wait(&mut [PollFd::new(&socket, events)], endpoint.timeout)? {
                        return Err(refused(ErrorKind::TimedOut.into()));
                    }
                }
            }
        }
        let (inbox, chunk) = (Inbox::default(), vec![0; CHUNK_BYTES]);
        Ok(Connection { socket, tls, inbox, chunk, outgoing: Vec::new(), sent: 0 })
    }

    /// Queued bytes leave while replies are waited for.
    pub fn queue(&mut self, bytes: &[u8]) {
        self.outgoing.extend_from_slice(bytes);
    }

    pub fn queue_command(&mut self, args: &[impl AsRef<[u8]>]) {
        encode_request(&mut self.outgoing, args);
    }

    pub fn is_sending(&self) -> bool {
        !self.outgoing.is_empty() || self.tls.as_ref().is_some_and(|tls| tls.wants_write())
    }

    /// Returns the command's reply, passing over pushes.
    pub fn call(&mut self, args: &[impl AsRef<[u8]>]) -> Outcome<Frame> {
        self.queue_command(args);
        loop {
            match self.receive()? {
                Frame::Push(_) => {}
                reply => return Ok(reply),
            }
        }
    }

    pub fn receive(&mut self) -> Outcome<Frame> {
        loop {
            if let Some(reply) = self.take()? {
                return Ok(reply);
            }
            self.exchange(None, None)?;
        }
    }

    /// A reply that has already arrived.
    pub fn take(&mut self) -> Outcome<Option<Frame>> {
        self.inbox
            .take()
            .map_err(|_| Failure::Disconnected("Error: Protocol error in the server's reply".into()))
    }

    /// Sends and receives what it can, after waiting for the socket or for `input` to be ready.
    pub fn exchange(&mut self, input: Option<BorrowedFd>, limit: Option<Duration>) -> Outcome<Woken> {
        if self.is_sending() {
            if unless_blocked(self.write()).is_err() {
                // A server that hangs up may have said why. Reading finds that, or else the failure.
                self.outgoing.clear();
                self.sent = 0;
            } else if !self.is_sending() {
                return Ok(Woken::Socket);
            }
        }
        let events = if self.is_sending() { PollFlags::IN | PollFlags::OUT } else { PollFlags::IN };
        let mut watched = vec![PollFd::new(&self.socket, events)];
        watched.extend(input.map(|input| PollFd::from_borrowed_fd(input, PollFlags::IN)));
        if !terminal::wait(&mut watched, limit)? {
            return Ok(Woken::Timeout);
        }
        let has_input = watched.get(1).is_some_and(|input| !input.revents().is_empty());
        if !watched[0].revents().difference(PollFlags::OUT).is_empty() {
            unless_blocked(self.read()).map_err(Failure::lost)?;
        }
        Ok(if has_input { Woken::Input } else { Woken::Socket })
    }

    fn write(&mut self) -> io::Result<()> {
        while self.is_sending() {
            let rest = &self.outgoing[self.sent..];
            self.sent += match &mut self.tls {
                Some(tls) if tls.wants_write() => tls.write_tls(&mut self.socket).map(|_| 0)?,
                Some(tls) => tls.writer().write(rest)?,
                None => self.socket.write(rest)?,
            };
            if self.sent == self.outgoing.len() {
                self.outgoing.clear();
                self.sent = 0;
            }
        }
        Ok(())
    }

    fn read(&mut self) -> io::Result<()> {
        let received = match &mut self.tls {
            Some(tls) => {
                let received = tls.read_tls(&mut self.socket)?;
                let plain = tls.process_new_packets().map_err(io::Error::other)?.plaintext_bytes_to_read();
                self.chunk.resize(plain, 0);
                tls.reader().read_exact(&mut self.chunk)?;
                self.inbox.add(&self.chunk);
                received
            }
            None => {
                let received = self.socket.read(&mut self.chunk)?;
                self.inbox.add(&self.chunk[..received]);
                received
            }
        };
        if received == 0 { Err(ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
    }
}

#[derive(PartialEq)]
pub enum Woken {
    Socket,
    Input,
    Timeout,
}

fn unless_blocked<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}

fn dial(host: &str, port: u16, timeout: Option<Duration>) -> io::Result<OwnedFd> {
    let mut attempt = Err(ErrorKind::AddrNotAvailable.into());
    for address in (host, port).to_socket_addrs()? {
        attempt = attempt.or_else(|_| match timeout {
            Some(timeout) => TcpStream::connect_timeout(&address, timeout),
            None => TcpStream::connect(address),
        });
    }
    let stream = attempt?;
    stream.set_nodelay(true)?;
    sockopt::set_socket_keepalive(&stream, true)?;
    sockopt::set_tcp_keepidle(&stream, KEEPALIVE)?;
    Ok(stream.into())
}
