//! MIGRATE's connections, which block the core that uses them.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rustls::{ClientConnection, Stream};
use slotwise_config::{Address, Config};
use slotwise_engine::Link;

use crate::dialer::{connect, secure, set_timeouts};
use crate::tls::Outgoing;

pub struct BlockingLink {
    socket: TcpStream,
    tls: Option<ClientConnection>,
    timeout: Duration,
}

impl BlockingLink {
    pub fn open(address: &Address, config: &Config, tls: &Outgoing, timeout: Duration) -> io::Result<Self> {
        let mut socket = connect(address, config, timeout)?;
        set_timeouts(&socket, timeout)?;
        let tls = config.tls_cluster.then(|| secure(&mut socket, tls)).transpose()?;
        Ok(BlockingLink { socket, tls, timeout })
    }
}

impl Link for BlockingLink {
    fn set_timeout(&mut self, timeout: Duration) -> io::Result<()> {
        if std::mem::replace(&mut self.timeout, timeout) == timeout {
            return Ok(());
        }
        set_timeouts(&self.socket, timeout)
    }
}

impl Read for BlockingLink {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.tls {
            Some(tls) => Stream::new(tls, &mut self.socket).read(buffer),
            None => self.socket.read(buffer),
        }
    }
}

impl Write for BlockingLink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(tls) = &mut self.tls else { return self.socket.write(bytes) };
        let taken = tls.writer().write(bytes)?;
        while tls.wants_write() {
            tls.write_tls(&mut self.socket)?;
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
