//! The set of listeners that a configuration asks for.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use mio::{Registry, Token};
use rustix::io::Errno;
use slotwise_config::Config;
use tracing::{info, warn};

use super::listener::{Listener, Role};
use crate::os::{RemovedAtExit, at_path, because};

/// A server that was just killed holds its sockets until the kernel has torn it down.
const TAKEN_ADDRESS_PATIENCE: Duration = Duration::from_secs(1);
const TAKEN_ADDRESS_PAUSE: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Listeners {
    tcp: BTreeMap<SocketAddr, Listener>,
    unix: Option<(Listener, RemovedAtExit)>,
}

struct Wanted {
    role: Role,
    optional: bool,
}

impl Listeners {
    pub fn open(config: &Config, registry: &Registry) -> io::Result<Self> {
        let mut listeners = Self::default();
        patiently(|| listeners.rebind(config, registry))?;
        if let Some(path) = &config.unixsocket {
            let opened = patiently(|| Listener::unix(path, config, registry));
            listeners.unix = Some(opened.map_err(at_path("Failed opening Unix socket", path))?);
        }
        if listeners.tcp.values().all(|listener| listener.role == Role::Metrics) && listeners.unix.is_none() {
            return Err(io::Error::other(
                "Configured to not listen anywhere: set port or tls-port and bind, or unixsocket",
            ));
        }
        Ok(listeners)
    }

    pub fn find(&self, token: Token) -> Option<&Listener> {
        let unix = self.unix.iter().map(|(listener, _)| listener);
        unix.chain(self.tcp.values()).find(|listener| listener.token() == token)
    }

    /// Moves to the TCP addresses of `config`, or stays on the present ones.
    pub fn rebind(&mut self, config: &Config, registry: &Registry) -> io::Result<()> {
        let wanted = wanted(config)?;
        // A wildcard and a specific address cannot share a port, so such listeners must close first.
        // The others stay open until the new ones are certain.
        let is_in_the_way = |old: &SocketAddr| {
            let overlaps = |new: &SocketAddr| {
                (new.port(), new.is_ipv6()) == (old.port(), old.is_ipv6())
                    && (new.ip().is_unspecified() || old.ip().is_unspecified())
            };
            !wanted.contains_key(old) && wanted.keys().any(overlaps)
        };
        let closed = self
            .tcp
            .extract_if(.., |address, _| is_in_the_way(address))
            .map(|(address, listener)| (address, Wanted { role: listener.role, optional: false }))
            .collect();
        if let Err(error) = self.add(&wanted, config, registry) {
            if let Err(error) = self.add(&closed, config, registry) {
                warn!("Cannot return to the previous addresses. {error}");
            }
            return Err(error);
        }
        self.tcp.retain(|address, _| wanted.contains_key(address));
        Ok(())
    }

    /// Listens on all of `wanted`, or changes nothing.
    fn add(
        &mut self,
        wanted: &BTreeMap<SocketAddr, Wanted>,
        config: &Config,
        registry: &Registry,
    ) -> io::Result<()> {
        let (mut opened, mut skipped) = (Vec::new(), Vec::new());
        for (&address, want) in wanted.iter().filter(|(address, _)| !self.tcp.contains_key(address)) {
            match Listener::tcp(address, config, registry) {
                Ok(listener) => opened.push((address, listener)),
                Err(error) if is_absent(&error, want) => {
                    skipped.extend(want.role.shard().is_none().then_some(address))
                }
                Err(error) => return Err(failed_listening(address.port(), address.ip())(error)),
            }
        }
        for address in skipped {
            info!("Not listening on {address}, which this machine does not have");
        }
        self.tcp.extend(opened);
        // A listener that stays can serve another shard, when the port moves by less than the shard count.
        for (address, want) in wanted {
            self.tcp.entry(*address).and_modify(|listener| listener.role = want.role);
        }
        Ok(())
    }
}

impl fmt::Display for Listeners {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let describe = |(address, listener): (&SocketAddr, &Listener)| match listener.role {
            Role::Main => Some(format!("tcp {address}")),
            Role::Tls => Some(format!("tls {address}")),
            Role::Metrics => Some(format!("metrics {address}")),
            Role::Bus => Some(format!("cluster bus {address}")),
            Role::Shard(_) => None,
        };
        let mut parts: Vec<_> = self.tcp.iter().filter_map(describe).collect();
        let shard_ports =
            self.tcp.iter().filter_map(|(address, listener)| listener.role.shard().map(|_| address.port()));
        if let (Some(first), Some(last)) = (shard_ports.clone().min(), shard_ports.max()) {
            parts.push(format!("shard ports {first} to {last}"));
        }
        parts.extend(self.unix.iter().map(|(_, file)| format!("unix {}", file.0.display())));
        out.write_str(&parts.join(", "))
    }
}

fn patiently<T>(mut bind: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let start = Instant::now();
    loop {
        match bind() {
            Err(error)
                if error.kind() == ErrorKind::AddrInUse && start.elapsed() < TAKEN_ADDRESS_PATIENCE =>
            {
                thread::sleep(TAKEN_ADDRESS_PAUSE);
            }
            outcome => return outcome,
        }
    }
}

/// As in Redis, a kernel without IPv6 excuses even an address that is not optional.
fn is_absent(error: &io::Error, want: &Wanted) -> bool {
    match Errno::from_io_error(error) {
        Some(Errno::AFNOSUPPORT | Errno::PROTONOSUPPORT) => true,
        Some(Errno::ADDRNOTAVAIL) => want.optional,
        _ => false,
    }
}

fn failed_listening(port: u16, host: impl fmt::Display) -> impl Fn(io::Error) -> io::Error {
    because(format!("Failed listening on port {port} of {host}"))
}

fn wanted(config: &Config) -> io::Result<BTreeMap<SocketAddr, Wanted>> {
    let mut wanted = BTreeMap::new();
    let ports = ports(config)?;
    let Some(&(first_port, _)) = ports.first() else { return Ok(wanted) };
    for bind in &config.bind {
        let mut address = match resolve(&bind.host).map_err(failed_listening(first_port, &bind.host)) {
            Ok(address) => address,
            Err(error) if bind.optional => {
                info!("Skipping an optional address. {error}");
                continue;
            }
            Err(error) => return Err(error),
        };
        for &(port, role) in &ports {
            address.set_port(port);
            let want = Wanted { role, optional: true };
            wanted.entry(address).or_insert(want).optional &= bind.optional;
        }
    }
    Ok(wanted)
}

fn ports(config: &Config) -> io::Result<Vec<(u16, Role)>> {
    let mut ports = Vec::new();
    if config.port != 0 {
        let shard_ports = if config.shard_ports { config.shards } else { 0 };
        let last_port = u16::try_from(usize::from(config.port) + shard_ports).map_err(|_| {
            io::Error::other(format!(
                "Port {} leaves no room above it for {shard_ports} shard ports",
                config.port
            ))
        })?;
        let roles = std::iter::once(Role::Main).chain((0..).map(Role::Shard));
        ports.extend((config.port..=last_port).zip(roles));
    }
    if ports.iter().any(|&(port, _)| port == config.tls_port) {
        return Err(io::Error::other(format!("tls-port {} is also port or a shard port", config.tls_port)));
    }
    ports.extend((config.tls_port != 0).then_some((config.tls_port, Role::Tls)));
    if ports.iter().any(|&(port, _)| port == config.metrics_port) {
        let port = config.metrics_port;
        return Err(io::Error::other(format!("metrics-port {port} is also port, tls-port or a shard port")));
    }
    ports.extend((config.metrics_port != 0).then_some((config.metrics_port, Role::Metrics)));
    if config.cluster_enabled {
        let is_free = |bus: &u16| ports.iter().all(|(port, _)| port != bus);
        let advice = "The cluster bus's port is over 65535 or is another of this server's: set cluster-port";
        ports.push((config.bus_port().filter(is_free).ok_or(io::Error::other(advice))?, Role::Bus));
    }
    Ok(ports)
}

fn resolve(host: &str) -> io::Result<SocketAddr> {
    match host {
        "*" => Ok((Ipv4Addr::UNSPECIFIED, 0).into()),
        "::*" => Ok((Ipv6Addr::UNSPECIFIED, 0).into()),
        _ => crate::os::resolve(host),
    }
}
