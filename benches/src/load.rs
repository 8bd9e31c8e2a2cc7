//! Drives a server: each connection sends a batch and waits for all its replies.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::thread;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};

use crate::batch::Batch;
use crate::replies::Replies;
use crate::way::Way;

/// A server that is silent for this long has failed.
pub const STALL: Duration = Duration::from_secs(20);
const LONGEST_FILL: Duration = Duration::from_secs(300);
const MOST_REQUESTS_PER_THREAD: u64 = 1_000_000_000;
const FILL_BATCH_BYTES: usize = 16 * 1024;
const READ_BYTES: usize = 256 * 1024;

#[derive(Clone, Copy)]
pub struct Load {
    /// Commands separated by `;`. `{n}` is a number below `range`, and `{value}` has `value_bytes` bytes.
    /// `{k}` is such a number and `{e}` one below `elements`, each the same throughout a request. `{r}` is any digits.
    pub request: &'static str,
    pub range: u64,
    pub elements: u64,
    pub value_bytes: usize,
    pub pipeline: usize,
    pub connections: usize,
    /// If there are any, the load publishes to them, and what counts is the messages that they get.
    pub subscribers: usize,
    pub way: Way,
    /// Number `n` is drawn with a chance near `1 / (n + 1)`.
    pub is_skewed: bool,
    /// Requests a second that fall due whether or not earlier ones have been answered.
    pub offered: Option<u32>,
}

pub struct Measurement {
    pub requests: u64,
    pub requests_per_second: f64,
    /// From sending a batch to its last reply.
    pub p99: Duration,
    pub p999: Duration,
    pub worst: Duration,
}

impl Measurement {
    pub fn new(requests: u64, elapsed: Duration, latency_nanos: &Histogram<u64>) -> Measurement {
        Measurement {
            requests,
            requests_per_second: requests as f64 / elapsed.as_secs_f64(),
            p99: Duration::from_nanos(latency_nanos.value_at_quantile(0.99)),
            p999: Duration::from_nanos(latency_nanos.value_at_quantile(0.999)),
            worst: Duration::from_nanos(latency_nanos.max()),
        }
    }
}

impl Load {
    pub const fn new(request: &'static str) -> Load {
        Load {
            request,
            range: 1_000_000,
            elements: 1,
            value_bytes: 32,
            pipeline: 1,
            connections: 50,
            subscribers: 0,
            way: Way::Tcp,
            is_skewed: false,
            offered: None,
        }
    }

    pub const fn range(self, range: u64) -> Load {
        Load { range, ..self }
    }

    pub const fn elements(self, elements: u64) -> Load {
        Load { elements, ..self }
    }

    pub const fn value_bytes(self, value_bytes: usize) -> Load {
        Load { value_bytes, ..self }
    }

    pub const fn pipeline(self, pipeline: usize) -> Load {
        Load { pipeline, ..self }
    }

    pub const fn connections(self, connections: usize) -> Load {
        Load { connections, ..self }
    }

    pub const fn subscribers(self, subscribers: usize) -> Load {
        Load { subscribers, ..self }
    }

    pub const fn by(self, way: Way) -> Load {
        Load { way, ..self }
    }

    pub const fn skewed(self) -> Load {
        Load { is_skewed: true, ..self }
    }

    pub const fn offered(self, per_second: u32) -> Load {
        Load { offered: Some(per_second), ..self }
    }

    /// Sends the request once for each number of the range, and each element in order.
    pub fn fill(self, server: SocketAddr) -> io::Result<()> {
        let load = self
            .connections(if self.elements > 1 { 1 } else { 4 })
            .pipeline((FILL_BATCH_BYTES / self.value_bytes.max(1)).clamp(1, 64));
        let mut worker = Worker::connect(&load, server, Numbers::InOrder, 0..load.range * load.elements)?;
        worker.run(LONGEST_FILL)?;
        if worker.unsent.is_empty() { Ok(()) } else { Err(io::Error::other("filling took too long")) }
    }

    /// Sends the request with random numbers, sharing the connections among `threads`.
    pub fn measure(self, server: SocketAddr, duration: Duration, threads: usize) -> io::Result<Measurement> {
        if self.subscribers > 0 {
            return crate::fanout::measure(&self, server, duration);
        }
        let threads = threads.min(self.connections);
        let connect = |index| {
            let offered = self.offered.map(|all| all / threads as u32);
            let share = Load { offered, ..self.connections((self.connections + index) / threads) };
            let numbers = Numbers::Random(fastrand::Rng::new());
            Worker::connect(&share, server, numbers, 0..MOST_REQUESTS_PER_THREAD)
        };
        let mut workers = (0..threads).map(connect).collect::<io::Result<Vec<_>>>()?;
        let start = Instant::now();
        thread::scope(|scope| {
            let running: Vec<_> =
                workers.iter_mut().map(|worker| scope.spawn(|| worker.run(duration))).collect();
            running.into_iter().try_for_each(|thread| thread.join().expect("a load thread panicked"))
        })?;
        let elapsed = start.elapsed();
        let requests: u64 = workers.iter().map(|worker| worker.unsent.start).sum();
        let latencies: Histogram<u64> = workers.into_iter().map(|worker| worker.latency_nanos).sum();
        Ok(Measurement::new(requests, elapsed, &latencies))
    }
}

enum Numbers {
    InOrder,
    Random(fastrand::Rng),
}

struct Worker {
    load: Load,
    poll: Poll,
    connections: Vec<Connection>,
    numbers: Numbers,
    /// Requests are counted from 0.
    unsent: Range<u64>,
    latency_nanos: Histogram<u64>,
}

struct Connection {
    socket: File,
    batch: Batch,
    unwritten: Range<usize>,
    replies: Replies,
    /// When the batch in flight was sent.
    sent_at: Option<Instant>,
}

impl Worker {
    fn connect(load: &Load, server: SocketAddr, numbers: Numbers, unsent: Range<u64>) -> io::Result<Worker> {
        let (poll, batch) = (Poll::new()?, Batch::new(load));
        let mut connections = Vec::new();
        for (index, socket) in load.way.connect(server, load.connections)?.into_iter().enumerate() {
            poll.registry().register(
                &mut SourceFd(&socket.as_raw_fd()),
                Token(index),
                Interest::READABLE | Interest::WRITABLE,
            )?;
            let (batch, replies) = (batch.clone(), Replies::default());
            connections.push(Connection { socket, batch, unwritten: 0..0, replies, sent_at: None });
        }
        let latency_nanos = Histogram::new(3).expect("three digits are a valid precision");
        Ok(Worker { load: *load, poll, connections, numbers, unsent, latency_nanos })
    }

    fn run(&mut self, duration: Duration) -> io::Result<()> {
        let mut events = Events::with_capacity(self.connections.len());
        let mut buffer = vec![0; READ_BYTES];
        let (mut idle, mut due): (VecDeque<_>, _) = ((0..self.connections.len()).collect(), Instant::now());
        let deadline = due + duration;
        let interval = self.load.offered.map(|rate| Duration::from_secs(self.load.pipeline as u64) / rate);
        loop {
            self.send_due(&mut idle, &mut due, interval, deadline)?;
            let is_sending = due < deadline && !self.unsent.is_empty();
            if !is_sending && idle.len() == self.connections.len() {
                return Ok(());
            }
            // Sleeping until the next is due would be less exact than the latencies to be measured.
            let timeout = if is_sending && !idle.is_empty() { Duration::ZERO } else { STALL };
            match self.poll.poll(&mut events, Some(timeout)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                outcome => outcome?,
            }
            if (events.is_empty() && timeout == STALL) || Instant::now() > deadline + STALL {
                return Err(io::Error::other("the server stopped answering"));
            }
            for event in &events {
                let Token(index) = event.token();
                let connection = &mut self.connections[index];
                connection.write()?;
                if event.is_readable() {
                    connection.read(&mut buffer)?;
                }
                if let Some(sent_at) = connection.sent_at.take_if(|_| connection.replies.are_complete()) {
                    self.latency_nanos
                        .record(sent_at.elapsed().as_nanos() as u64)
                        .map_err(io::Error::other)?;
                    idle.push_back(index);
                    self.send_due(&mut idle, &mut due, interval, deadline)?;
                }
            }
        }
    }

    /// Without an interval, a batch is due whenever a connection is idle.
    fn send_due(
        &mut self,
        idle: &mut VecDeque<usize>,
        due: &mut Instant,
        interval: Option<Duration>,
        deadline: Instant,
    ) -> io::Result<()> {
        while let Some(&index) = idle.front() {
            let now = Instant::now();
            *due = interval.map_or(now, |_| *due);
            if *due > now || *due >= deadline || !self.send(index, *due)? {
                break;
            }
            idle.pop_front();
            *due += interval.unwrap_or_default();
        }
        Ok(())
    }

    /// Returns whether there was anything left to send.
    fn send(&mut self, index: usize, now: Instant) -> io::Result<bool> {
        let first = self.unsent.start;
        let requests = (self.load.pipeline as u64).min(self.unsent.end - first);
        if requests == 0 {
            return Ok(false);
        }
        self.unsent.start += requests;
        let connection = &mut self.connections[index];
        let (bytes, replies) = connection.batch.prepare(requests as usize, |index| match &mut self.numbers {
            Numbers::InOrder => first + index as u64,
            Numbers::Random(rng) if self.load.is_skewed => {
                (self.load.range as f64).powf(rng.f64()) as u64 - 1
            }
            Numbers::Random(rng) => rng.u64(..self.load.range * self.load.elements),
        });
        connection.unwritten = 0..bytes;
        connection.replies.expect(replies);
        connection.sent_at = Some(now);
        connection.write().map(|()| true)
    }
}

impl Connection {
    fn write(&mut self) -> io::Result<()> {
        while !self.unwritten.is_empty() {
            match self.socket.write(&self.batch.wire()[self.unwritten.clone()]) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                written => self.unwritten.start += written?,
            }
        }
        Ok(())
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        loop {
            let length = match self.socket.read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                Ok(0) => return Err(io::Error::other("the server closed a connection")),
                length => length?,
            };
            self.replies.feed(&buffer[..length])?;
            // A short read has drained the socket; asking again would cost a system call.
            if length < buffer.len() {
                return Ok(());
            }
        }
    }
}
