//! What lies between a socket's bytes and a core's: nothing, or TLS records. Both drivers go through it.

use std::io::{self, BufRead, ErrorKind, IoSlice, Write};

use rustls::Connection;
use slotwise_engine::{ConnectionId, Core, Output};
use slotwise_resp::{Reply, Sending};
use tracing::debug;

use super::MAX_SLICES;

/// The most of a reply that is encrypted before the socket has taken the last part.
const SEALED_BYTES: usize = 64 * 1024;

pub(super) struct Wire(Option<Box<Tls>>);

struct Tls {
    connection: Connection,
    /// The part of a reply that is not yet encrypted.
    unsealed: Option<Sending>,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Open,
    /// The peer broke the protocol, and is owed only the alert.
    Failed,
    /// The close_notify has been written.
    Closed,
}

impl Wire {
    /// Takes a connection whose handshake is complete, and passes on the requests that came with that.
    pub fn new(core: &mut Core, id: ConnectionId, tls: Option<Box<Connection>>) -> Wire {
        Wire(tls.map(|connection| {
            let mut tls = Box::new(Tls { connection: *connection, unsealed: None, state: State::Open });
            tls.connection.set_buffer_limit(Some(SEALED_BYTES));
            tls.receive(core, id, &[]);
            tls
        }))
    }

    #[inline]
    pub fn receive(&mut self, core: &mut Core, id: ConnectionId, bytes: &[u8]) {
        match &mut self.0 {
            None => core.receive(id, bytes),
            Some(tls) => tls.receive(core, id, bytes),
        }
    }

    #[inline]
    pub fn output(&mut self, core: &mut Core, id: ConnectionId) -> Output {
        match &mut self.0 {
            None => core.output(id),
            Some(tls) => tls.output(core, id),
        }
    }

    /// The statistics count replies, not the records around them.
    #[inline]
    pub fn sent(&self, core: &mut Core, id: ConnectionId, bytes: usize) {
        core.sent(id, if self.0.is_none() { bytes } else { 0 });
    }

    /// Of the buffers that carry a long reply's records, only the last came from the core.
    #[inline]
    pub fn recycle(&self, core: &mut Core, sent: Sending) {
        if self.0.as_ref().is_none_or(|tls| tls.unsealed.is_none()) {
            core.recycle(sent.into_reply());
        }
    }
}

impl Tls {
    fn receive(&mut self, core: &mut Core, id: ConnectionId, bytes: &[u8]) {
        if self.state == State::Open
            && let Err(error) = self.unseal(core, id, bytes)
        {
            debug!("Closing a TLS connection: {error}");
            (self.state, self.unsealed) = (State::Failed, None);
            core.end_of_input(id);
        }
    }

    fn unseal(&mut self, core: &mut Core, id: ConnectionId, mut bytes: &[u8]) -> io::Result<()> {
        loop {
            let mut reader = self.connection.reader();
            match reader.fill_buf() {
                // That is the peer's close_notify.
                Ok([]) => {
                    core.end_of_input(id);
                    return Ok(());
                }
                Ok(requests) => {
                    let len = requests.len();
                    core.receive(id, requests);
                    reader.consume(len);
                }
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
                Err(_) if bytes.is_empty() => return Ok(()),
                Err(_) => {
                    self.connection.read_tls(&mut bytes)?;
                    self.connection.process_new_packets().map_err(io::Error::other)?;
                }
            }
        }
    }

    fn output(&mut self, core: &mut Core, id: ConnectionId) -> Output {
        if self.state == State::Failed && !self.connection.wants_write() && !core.is_lost(id) {
            core.lost(id);
        }
        if core.is_lost(id) {
            return core.output(id);
        }
        if self.connection.wants_write() {
            return self.records(Reply::default());
        }
        let mut unsealed = match self.unsealed.take() {
            Some(rest) => rest,
            None => match core.output(id) {
                Output::Send(reply) => Sending::new(reply),
                Output::Close if self.state == State::Open => {
                    self.state = State::Closed;
                    self.connection.send_close_notify();
                    return self.records(Reply::default());
                }
                other => return other,
            },
        };
        let mut writer = self.connection.writer();
        let sealed = match unsealed.contiguous() {
            Some(bytes) => writer.write(bytes),
            None => writer.write_vectored(&unsealed.slices().take(MAX_SLICES).collect::<Vec<IoSlice>>()),
        };
        let sealed = sealed.expect("rustls writes to memory");
        core.sent(id, sealed);
        if !unsealed.advance(sealed) {
            self.unsealed = Some(unsealed);
            return self.records(Reply::with_capacity(sealed + sealed / 64));
        }
        let mut buffer = unsealed.into_reply();
        buffer.clear(2 * SEALED_BYTES);
        self.records(buffer)
    }

    fn records(&mut self, mut buffer: Reply) -> Output {
        while self.connection.wants_write() {
            self.connection.write_tls(&mut Appending(&mut buffer)).expect("a buffer takes everything");
        }
        Output::Send(buffer)
    }
}

struct Appending<'a>(&'a mut Reply);

impl Write for Appending<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.raw(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
