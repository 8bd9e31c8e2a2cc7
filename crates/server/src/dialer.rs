//! Connections that this server opens to others.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::Sender;
use rustls::ClientConnection;
use slotwise_config::{Address, Config, os_cause};
use slotwise_engine::{Dial, Engine, Origin};
use socket2::{Domain, Socket, TcpKeepalive, Type};

use crate::driver::Message;
use crate::tls::Outgoing;

/// It is not yet connected.
pub fn socket_for(target: SocketAddr, config: &Config) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(target), Type::STREAM, None)?;
    if !config.bind_source_addr.is_empty() {
        let source: IpAddr =
            String::from_utf8_lossy(&config.bind_source_addr).parse().map_err(io::Error::other)?;
        socket.bind(&SocketAddr::new(source, 0).into())?;
    }
    socket.set_tcp_nodelay(true)?;
    if config.tcp_keepalive != 0 {
        let idle = Duration::from_secs(config.tcp_keepalive.min(32_767).into());
        socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(idle))?;
    }
    Ok(socket)
}

/// Waits for the name and for the other side, so a core calls it only for MIGRATE.
pub fn connect(address: &Address, config: &Config, timeout: Duration) -> io::Result<TcpStream> {
    let connect_to = |target: SocketAddr| {
        let socket = socket_for(target, config)?;
        socket.connect_timeout(&target.into(), timeout)?;
        Ok(socket.into())
    };
    let mut outcome = Err(io::ErrorKind::NotFound.into());
    for target in (&*address.host, address.port).to_socket_addrs()? {
        outcome = outcome.or_else(|_| connect_to(target));
    }
    outcome
}

pub fn set_timeouts(socket: &TcpStream, timeout: Duration) -> io::Result<()> {
    socket.set_read_timeout(Some(timeout))?;
    socket.set_write_timeout(Some(timeout))
}

/// Waits for the handshake, within the socket's timeouts.
pub fn secure(socket: &mut TcpStream, tls: &Outgoing) -> io::Result<ClientConnection> {
    let mut session = tls.begin(socket.peer_addr()?.ip())?;
    while session.is_handshaking() {
        session.complete_io(socket)?;
    }
    Ok(session)
}

/// Gives a core the connection to a primary, or tells the engine why there is none.
pub fn dial_primary(engine: Arc<Engine>, dial: Dial, tls: Outgoing, inboxes: Arc<[Sender<Message>]>) {
    let (generation, reporter) = (dial.generation, engine.clone());
    let attempt = move || -> io::Result<()> {
        let timeout = Duration::from_secs(dial.config.repl_timeout);
        let mut socket = connect(&dial.address, &dial.config, timeout)?;
        set_timeouts(&socket, timeout)?;
        let tls = dial.config.tls_replication.then(|| secure(&mut socket, &tls)).transpose()?;
        let tls = tls.map(|tls| Box::new(tls.into()));
        socket.set_nonblocking(true)?;
        let (peer, local) = (Some(socket.peer_addr()?), Some(socket.local_addr()?));
        if let Some(admitted) = engine.admit_primary(
            generation,
            Origin { peer, local, socket: socket.as_raw_fd(), ..Origin::default() },
        ) {
            let core = admitted.core;
            _ = inboxes[core].send(Message::Serve(socket.into(), tls, admitted));
            engine.ring(core);
        }
        Ok(())
    };
    let dial = move || attempt().unwrap_or_else(|error| reporter.lose_link(generation, &os_cause(&error)));
    std::thread::Builder::new()
        .name("dialer".into())
        .spawn(dial)
        .expect("a replica needs a thread to connect");
}
