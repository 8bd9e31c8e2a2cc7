//! Connections to other servers, for a state machine on one thread. Nothing here waits except [`Links::wait`].

use std::collections::{HashMap, VecDeque};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token, Waker};
use rustls::Connection;
use slotwise_config::{Address, Config};

use crate::tls::Outgoing;
use crate::{dialer, os};

const MAX_BUFFER_BYTES: usize = 4 << 20;
const WAKER: Token = Token(usize::MAX);

/// The owner chooses it, and never uses one twice.
pub type LinkId = usize;

pub enum Event {
    Resolved {
        host: String,
        ip: IpAddr,
    },
    Opened {
        link: LinkId,
        local: IpAddr,
    },
    /// There is more in [`Links::input`].
    Received(LinkId),
    Closed(LinkId, io::Error),
}

pub struct Links {
    /// A link is closed when it has more than this unsent, or received and not taken.
    pub max_buffer_bytes: usize,
    pub dials_with_tls: bool,
    poll: Poll,
    waker: Arc<Waker>,
    config: Arc<Config>,
    tls: Outgoing,
    links: HashMap<LinkId, Link>,
    /// The links and ports that wait for each name. A name has one lookup at a time, however slow that is.
    lookups: HashMap<String, Vec<(LinkId, u16)>>,
    answers: (Sender<Answer>, Receiver<Answer>),
    events: Vec<Event>,
}

type Answer = (String, io::Result<IpAddr>);

struct Link {
    socket: TcpStream,
    tls: Option<Box<Connection>>,
    is_open: bool,
    input: Vec<u8>,
    output: VecDeque<u8>,
}

impl Links {
    pub fn new(config: Arc<Config>, tls: Outgoing) -> io::Result<Links> {
        let poll = Poll::new()?;
        Ok(Links {
            max_buffer_bytes: MAX_BUFFER_BYTES,
            dials_with_tls: config.tls_replication,
            waker: Arc::new(Waker::new(poll.registry(), WAKER)?),
            poll,
            config,
            tls,
            links: HashMap::new(),
            lookups: HashMap::new(),
            answers: crossbeam_channel::unbounded(),
            events: Vec::new(),
        })
    }

    /// Ends a [`wait`](Links::wait) from another thread.
    pub fn waker(&self) -> Arc<Waker> {
        self.waker.clone()
    }

    pub fn dial(&mut self, id: LinkId, Address { host, port }: Address) {
        if let Ok(ip) = host.parse() {
            return self.connect(id, SocketAddr::new(ip, port));
        }
        if let Some(waiting) = self.lookups.get_mut(&host) {
            return waiting.push((id, port));
        }
        let (name, answers, waker) = (host.clone(), self.answers.0.clone(), self.waker());
        let look_up = move || {
            let ip = os::resolve(&name).map(|address| address.ip());
            _ = answers.send((name, ip));
            _ = waker.wake();
        };
        match std::thread::Builder::new().name("resolver".into()).spawn(look_up) {
            Ok(_) => _ = self.lookups.insert(host, vec![(id, port)]),
            Err(error) => self.fail(id, error),
        }
    }

    fn connect(&mut self, id: LinkId, target: SocketAddr) {
        let mut attempt = || {
            let socket = dialer::socket_for(target, &self.config)?;
            socket.set_nonblocking(true)?;
            match socket.connect(&target.into()) {
                Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => return Err(error),
                _ => {}
            }
            let tls = self.dials_with_tls.then(|| self.tls.begin(target.ip())).transpose()?;
            let (mut socket, tls) = (TcpStream::from_std(socket.into()), tls.map(|tls| Box::new(tls.into())));
            self.poll.registry().register(&mut socket, Token(id), Interest::READABLE | Interest::WRITABLE)?;
            self.links
                .insert(id, Link { socket, tls, is_open: false, input: Vec::new(), output: VecDeque::new() });
            Ok(())
        };
        attempt().unwrap_or_else(|error| self.fail(id, error));
    }

    /// Takes a connection that was accepted, after any handshake.
    pub fn adopt(&mut self, id: LinkId, socket: OwnedFd, mut tls: Option<Box<Connection>>) {
        let (mut socket, mut input) = (TcpStream::from_std(socket.into()), Vec::new());
        // Bytes may have come with the end of the handshake.
        let early =
            tls.as_mut().map_or(Ok(()), |tls| until_blocked(tls.reader().read_to_end(&mut input).map(drop)));
        let interest = Interest::READABLE | Interest::WRITABLE;
        if let Err(error) =
            early.and_then(|()| self.poll.registry().register(&mut socket, Token(id), interest))
        {
            return self.fail(id, error);
        }
        self.links.insert(id, Link { socket, tls, is_open: true, input, output: VecDeque::new() });
        self.events.push(Event::Received(id));
    }

    pub fn unsent_bytes(&self, id: LinkId) -> usize {
        self.links.get(&id).map_or(0, |link| link.output.len())
    }

    /// For a link that has opened. It may since have closed.
    pub fn send(&mut self, id: LinkId, bytes: &[u8]) {
        let Some(link) = self.links.get_mut(&id) else { return };
        link.output.extend(bytes);
        let sent = link.flush().and_then(|()| within_limit(link.output.len(), self.max_buffer_bytes));
        sent.unwrap_or_else(|error| self.fail(id, error));
    }

    /// What has arrived. The owner removes what it has used.
    pub fn input(&mut self, id: LinkId) -> Option<&mut Vec<u8>> {
        self.links.get_mut(&id).map(|link| &mut link.input)
    }

    pub fn close(&mut self, id: LinkId) {
        match self.links.remove(&id) {
            // A child process may hold the descriptor for a moment, which would keep it registered.
            Some(mut link) => _ = self.poll.registry().deregister(&mut link.socket),
            None => self.lookups.values_mut().for_each(|waiting| waiting.retain(|&(link, _)| link != id)),
        }
    }

    pub fn fail(&mut self, id: LinkId, error: io::Error) {
        self.close(id);
        self.events.push(Event::Closed(id, error));
    }

    pub fn wait(&mut self, timeout: Duration) -> io::Result<Vec<Event>> {
        let mut ready = Events::with_capacity(256);
        match self.poll.poll(&mut ready, Some(if self.events.is_empty() { timeout } else { Duration::ZERO }))
        {
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
        for Token(id) in ready.iter().map(|event| event.token()) {
            if let Some(Err(error)) =
                self.links.get_mut(&id).map(|link| link.advance(id, self.max_buffer_bytes, &mut self.events))
            {
                self.fail(id, error);
            }
        }
        while let Ok((host, answer)) = self.answers.1.try_recv() {
            let waiting = self.lookups.remove(&host).unwrap_or_default();
            self.events.extend(answer.as_ref().ok().map(|&ip| Event::Resolved { host, ip }));
            for (id, port) in waiting {
                match &answer {
                    Ok(ip) => self.connect(id, SocketAddr::new(*ip, port)),
                    Err(error) => self.fail(id, io::Error::other(error.to_string())),
                }
            }
        }
        Ok(std::mem::take(&mut self.events))
    }
}

impl Link {
    fn advance(&mut self, id: LinkId, max_bytes: usize, events: &mut Vec<Event>) -> io::Result<()> {
        if !self.is_open {
            self.socket.take_error()?.map_or(Ok(()), Err)?;
            match self.socket.peer_addr() {
                Err(error) if error.kind() == ErrorKind::NotConnected => return Ok(()),
                outcome => self.is_open = outcome.map(|_| true)?,
            }
            events.push(Event::Opened { link: id, local: self.socket.local_addr()?.ip().to_canonical() });
        }
        let held = self.input.len();
        until_blocked(self.fill(max_bytes))?;
        events.extend((self.input.len() > held).then_some(Event::Received(id)));
        self.flush()
    }

    /// Ends only with an error.
    fn fill(&mut self, max_bytes: usize) -> io::Result<()> {
        let mut piece = [0; 16 * 1024];
        loop {
            let count = match &mut self.tls {
                None => self.socket.read(&mut piece).inspect(|&count| self.input.extend(&piece[..count]))?,
                Some(tls) => {
                    let count = tls.read_tls(&mut self.socket)?;
                    tls.process_new_packets().map_err(io::Error::other)?;
                    until_blocked(tls.reader().read_to_end(&mut self.input).map(drop))?;
                    count
                }
            };
            if count == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            within_limit(self.input.len(), max_bytes)?;
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut write = || loop {
            let taken = match &mut self.tls {
                Some(tls) if tls.wants_write() => tls.write_tls(&mut self.socket).map(|_| 0)?,
                _ if self.output.is_empty() => return Ok(()),
                Some(tls) if tls.is_handshaking() => return Ok(()),
                Some(tls) => tls.writer().write(self.output.as_slices().0)?,
                None => self.socket.write(self.output.as_slices().0)?,
            };
            self.output.drain(..taken);
        };
        until_blocked(write())
    }
}

fn until_blocked(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == ErrorKind::WouldBlock { Ok(()) } else { Err(error) })
}

fn within_limit(bytes: usize, max_bytes: usize) -> io::Result<()> {
    if bytes > max_bytes { Err(io::Error::other("its buffer is full")) } else { Ok(()) }
}
