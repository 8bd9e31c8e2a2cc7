//! Runs the cluster bus: one thread moves its packets, and nodes.conf keeps its state.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use crossbeam_channel::{Receiver, Sender};
use mio::Waker;
use slotwise_cluster::{Action, Audience, Cluster, LinkId};
use slotwise_config::{Address, Config, replace_file};
use slotwise_disk::SystemDisk;
use slotwise_engine::{BusHost, Engine, cluster_settings, primary_address};
use slotwise_persist::{Disk, FileLock};
use tracing::info;

use crate::acceptor::Accepted;
use crate::control::Control;
use crate::links::{Event, Links};
use crate::os::at_path;

const TICK: Duration = Duration::from_millis(100);
/// Room for the largest packet, and as much again.
const MAX_BUFFER_BYTES: usize = 2 << 30;

/// A node as its file describes it.
pub struct Saved {
    machine: Cluster,
    path: PathBuf,
    lock: FileLock,
    config: Config,
}

/// A node has one database, and one that was a replica starts as one.
pub fn load(config: &mut Config) -> io::Result<Saved> {
    let path = config.dir.join(config.cluster_config_file.clone().unwrap_or_default());
    let read = || {
        let in_use = "another node is using it. Give each its own cluster-config-file";
        let lock =
            SystemDisk.try_lock(&path.with_added_extension("lock"))?.ok_or(io::Error::other(in_use))?;
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            text => text?,
        };
        let unix_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let machine = Cluster::load(&text, cluster_settings(config), fastrand::u64(..), unix_ms)
            .map_err(|line| io::Error::other(line.to_string()))?;
        replace_file(&path, machine.nodes_conf().as_bytes())?;
        Ok((machine, lock))
    };
    let (machine, lock) = read().map_err(at_path("Cannot use the cluster's file", &path))?;
    info!("This is cluster node {}", machine.me().id);
    (config.replicaof, config.databases) = (primary_address(&machine, config), 1);
    Ok(Saved { machine, path, lock, config: config.clone() })
}

struct Host {
    path: PathBuf,
    _lock: FileLock,
    control: Control,
    waker: Arc<Waker>,
}

impl BusHost for Host {
    fn save(&self, text: &str) -> io::Result<()> {
        replace_file(&self.path, text.as_bytes()).inspect_err(|error| {
            self.control.fail(at_path("Cannot save", &self.path)(io::Error::other(error.to_string())));
        })
    }

    fn wake(&self) {
        self.waker.wake().expect("an eventfd can always be written");
    }
}

pub struct Bus {
    arrivals: Sender<Accepted>,
    waker: Arc<Waker>,
}

impl Bus {
    pub fn start(saved: Saved, engine: Arc<Engine>, control: Control) -> io::Result<Bus> {
        let Saved { machine, path, lock, config } = saved;
        let mut links = Links::new(Arc::new(config), control.outgoing_tls.clone())?;
        links.max_buffer_bytes = MAX_BUFFER_BYTES;
        let (waker, (sender, arrivals)) = (links.waker(), crossbeam_channel::unbounded());
        let host = Host { path, _lock: lock, control: control.clone(), waker: waker.clone() };
        engine.join_cluster(machine, Box::new(host));
        let mut driver = Driver { links, arrivals, unopened: HashMap::new(), next_tick: Instant::now() };
        let run = move || driver.run(&engine).unwrap_or_else(|error| control.fail(error));
        std::thread::Builder::new().name("bus".into()).spawn(run)?;
        Ok(Bus { arrivals: sender, waker })
    }

    pub fn adopt(&self, connection: Accepted) {
        _ = self.arrivals.send(connection);
        self.waker.wake().expect("an eventfd can always be written");
    }
}

struct Driver {
    links: Links,
    arrivals: Receiver<Accepted>,
    /// What waits for each link that is still being dialled.
    unopened: HashMap<LinkId, Vec<u8>>,
    next_tick: Instant,
}

impl Driver {
    fn run(&mut self, engine: &Engine) -> io::Result<()> {
        loop {
            let events = self.links.wait(self.next_tick.saturating_duration_since(Instant::now()))?;
            let actions = engine.turn_bus(|machine, config| self.feed(machine, config, events));
            actions.into_iter().for_each(|action| self.carry_out(engine, action));
        }
    }

    /// Packets come before the tick, so that a pause of this process is not taken for the others' silence.
    fn feed(&mut self, machine: &mut Cluster, config: &Config, events: Vec<Event>) {
        self.links.dials_with_tls = config.tls_cluster;
        for Accepted { socket, peer, local, tls, .. } in self.arrivals.try_iter() {
            if let Some((peer, local)) = peer.zip(local) {
                self.links.adopt(machine.accepted(peer.ip(), local.ip()), socket, tls);
            }
        }
        for event in events {
            match event {
                Event::Opened { link, .. } => {
                    self.links.send(link, &self.unopened.remove(&link).unwrap_or_default());
                }
                Event::Received(link) => {
                    machine.received(link, &self.links.input(link).map(std::mem::take).unwrap_or_default());
                }
                Event::Closed(link, _) => {
                    self.unopened.remove(&link);
                    machine.closed(link);
                }
                Event::Resolved { .. } => {}
            }
        }
        if Instant::now() >= self.next_tick {
            self.next_tick = Instant::now() + TICK;
            let limit = Some(config.cluster_link_sendbuf_limit).filter(|&limit| limit != 0);
            let unopened = |link| self.unopened.get(&link).map(Vec::len);
            machine
                .gauge_links(limit, |link| unopened(link).unwrap_or_else(|| self.links.unsent_bytes(link)));
            machine.tick();
        }
    }

    fn carry_out(&mut self, engine: &Engine, action: Action) {
        match action {
            Action::Dial { link, host, port } => {
                self.unopened.insert(link, Vec::new());
                self.links.dial(link, Address { host, port });
            }
            Action::Send(link, bytes) => match self.unopened.get_mut(&link) {
                Some(waiting) => waiting.extend_from_slice(&bytes),
                None => self.links.send(link, &bytes),
            },
            Action::Close(link) => {
                self.unopened.remove(&link);
                self.links.close(link);
            }
            Action::Deliver(sent) => {
                engine.deliver_message(sent.audience == Audience::Shard, sent.channel, sent.message)
            }
        }
    }
}
