use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU16, Ordering};
use std::thread::{self, JoinHandle};

use rustix::fs::{OFlags, fcntl_getfl};
use rustix::net::sockopt;
use slotwise_config::BindAddress;

use super::*;

/// The first of eight free ports, below the range that the kernel hands out by itself.
fn free_ports() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let next = || 10_000 + (std::process::id() % 100) as u16 * 64 + TAKEN.fetch_add(8, Ordering::Relaxed);
    let is_free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
    std::iter::repeat_with(next).take(100).find(|&first| (first..first + 8).all(is_free)).unwrap()
}

struct Running {
    config: Config,
    control: Control,
    accepted: Receiver<Accepted>,
    thread: JoinHandle<io::Result<()>>,
}

impl Running {
    fn start() -> Self {
        let bind = vec![BindAddress { host: "127.0.0.1".into(), optional: false }];
        let config = Config { bind, port: free_ports(), shards: 2, shard_ports: true, ..Config::default() };
        let (acceptor, control) = Acceptor::open(&config).unwrap();
        let (sender, accepted) = crossbeam_channel::unbounded();
        let thread =
            thread::spawn(move || acceptor.run(|connection| sender.send(connection).unwrap(), || {}));
        Self { config, control, accepted, thread }
    }

    fn set(&mut self, pairs: &[(&str, &str)]) -> Result<(), &'static str> {
        let pairs: Vec<_> = pairs.iter().map(|(name, value)| (name.as_bytes(), value.as_bytes())).collect();
        let new = self.config.changed(&pairs, true).unwrap();
        self.control.reconfigure(&self.config, &new).map_err(|error| error.setting)?;
        self.config = new;
        Ok(())
    }

    fn connect(&self, host: &str, port: u16) -> Option<Accepted> {
        let client = TcpStream::connect((host, port)).ok()?;
        let accepted = self.accepted.recv_timeout(Duration::from_secs(30)).unwrap();
        assert_eq!((accepted.peer, accepted.local), (client.local_addr().ok(), client.peer_addr().ok()));
        Some(accepted)
    }

    /// What each of four ports from `first` leads to.
    fn ports(&self, host: &str, first: u16) -> Vec<String> {
        let name =
            |accepted: Accepted| accepted.role.shard().map_or("main".into(), |shard| shard.to_string());
        (first..first + 4).map(|port| self.connect(host, port).map_or("closed".into(), name)).collect()
    }
}

#[test]
fn connections_arrive_tuned() {
    let mut server = Running::start();
    let socket = |server: &Running| server.connect("127.0.0.1", server.config.port).unwrap().socket;
    assert!(sockopt::tcp_nodelay(socket(&server)).unwrap());
    assert!(fcntl_getfl(socket(&server)).unwrap().contains(OFlags::NONBLOCK));
    for (setting, idle_secs) in [("300", 300), ("1", 1), ("1000000", 32_767)] {
        server.set(&[("tcp-keepalive", setting)]).unwrap();
        assert_eq!(sockopt::tcp_keepidle(socket(&server)).unwrap().as_secs(), idle_secs);
    }
    server.set(&[("tcp-keepalive", "0")]).unwrap();
    assert!(!sockopt::socket_keepalive(socket(&server)).unwrap());
}

#[test]
fn listeners_follow_port_and_bind() {
    let mut server = Running::start();
    let first = server.config.port;
    assert_eq!(server.ports("127.0.0.1", first), ["main", "0", "1", "closed"]);
    server.set(&[("port", &(first + 1).to_string())]).unwrap();
    assert_eq!(server.ports("127.0.0.1", first), ["closed", "main", "0", "1"]);
    server.set(&[("bind", "127.0.0.2 127.0.0.2 -::1")]).unwrap();
    assert_eq!(server.ports("127.0.0.2", first), ["closed", "main", "0", "1"]);
    assert_eq!(server.ports("127.0.0.1", first), ["closed"; 4]);
}

#[test]
fn a_refused_change_leaves_everything_as_it_was() {
    let mut server = Running::start();
    let first = server.config.port;
    let _in_the_way = TcpListener::bind(("127.0.0.1", first + 4)).unwrap();
    let moved = (first + 2).to_string();
    assert_eq!(server.set(&[("port", &moved), ("tcp-keepalive", "0")]), Err("port"));
    assert_eq!(server.set(&[("port", "65535")]), Err("port"));
    let _also_in_the_way = TcpListener::bind(("127.0.0.3", first)).unwrap();
    assert_eq!(server.set(&[("bind", "127.0.0.2 -127.0.0.3")]), Err("bind"));
    assert_eq!(server.set(&[("port", "0"), ("maxclients", "4000000000")]), Err("maxclients"));
    assert_eq!(server.ports("127.0.0.1", first), ["main", "0", "1", "closed"]);
    assert_eq!(server.ports("127.0.0.2", first), ["closed"; 4]);
    assert!(sockopt::socket_keepalive(server.connect("127.0.0.1", first).unwrap().socket).unwrap());
}

#[test]
fn a_change_during_shutdown_is_refused_rather_than_left_waiting() {
    let mut server = Running::start();
    server.control.shut_down();
    assert!(server.set(&[("timeout", "1")]).is_err());
    server.thread.join().unwrap().unwrap();
    assert!(TcpStream::connect(("127.0.0.1", server.config.port)).is_err());
}
