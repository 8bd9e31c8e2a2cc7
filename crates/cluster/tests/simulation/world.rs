//! Nodes on a network that delays and partitions, each with a disk that outlives it.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::sync::Arc;

use slotwise_cluster::{Action, Address, Cluster, LinkId, Moment, NodeId, Settings, SlotSet};

pub const TIMEOUT_MS: u64 = 2000;
pub const IP: IpAddr = IpAddr::V4(std::net::Ipv4Addr::LOCALHOST);
const TICK_MS: u64 = 100;

/// A node, which of its lives, and a link of that life.
type End = (usize, u32, LinkId);

enum Event {
    Tick(usize),
    Dial(End, usize),
    /// None closes the link.
    Carry(End, Option<Arc<[u8]>>),
}

#[derive(Default)]
pub struct Host {
    pub node: Option<Cluster>,
    /// Hosts on different sides cannot reach each other.
    pub side: u8,
    file: String,
    life: u32,
}

pub struct World {
    pub hosts: Vec<Host>,
    pub rng: fastrand::Rng,
    pub max_delay_ms: u64,
    seed: u64,
    now: u64,
    events: BTreeMap<(u64, u64), Event>,
    scheduled: u64,
    peers: HashMap<End, End>,
    /// A link delivers in order.
    last_arrival: HashMap<End, u64>,
    claims: HashMap<u64, BTreeMap<NodeId, SlotSet>>,
}

impl World {
    pub fn new(seed: u64, size: usize) -> World {
        let mut world = World {
            hosts: (0..size).map(|_| Host::default()).collect(),
            rng: fastrand::Rng::with_seed(seed),
            max_delay_ms: 5,
            seed,
            now: 1_000_000_000_000,
            events: BTreeMap::new(),
            scheduled: 0,
            peers: HashMap::new(),
            last_arrival: HashMap::new(),
            claims: HashMap::new(),
        };
        for index in 0..size {
            world.start(index);
            let first_tick = world.now + world.rng.u64(..TICK_MS);
            world.schedule(first_tick, Event::Tick(index));
        }
        world
    }

    /// From its file, whether or not it was running. A host's ports are its index plus one.
    pub fn start(&mut self, index: usize) {
        let port = index as u16 + 1;
        let settings = Settings {
            address: Address { port, bus_port: port, ..Address::default() },
            node_timeout_ms: TIMEOUT_MS,
            migration_barrier: 1,
            allows_replica_migration: true,
            requires_full_coverage: true,
            ..Settings::default()
        };
        let host = &mut self.hosts[index];
        host.node = Some(Cluster::load(&host.file, settings, self.rng.u64(..), self.now).unwrap());
        host.life += 1;
        self.with(index, |_| ());
    }

    pub fn node(&self, index: usize) -> &Cluster {
        self.hosts[index].node.as_ref().unwrap()
    }

    pub fn with<T>(&mut self, index: usize, act: impl FnOnce(&mut Cluster) -> T) -> Option<T> {
        let Host { node, file, life, .. } = &mut self.hosts[index];
        let (node, life) = (node.as_mut()?, *life);
        let are_writes_held = node.holds_writes();
        node.observe(Moment { unix_ms: self.now, offset: 1, silence_ms: Some(0), are_writes_held });
        let outcome = act(node);
        if let Some(text) = node.take_unsaved() {
            *file = text;
            let (me, seed) = (node.me(), self.seed);
            let claims = self.claims.entry(me.epoch).or_default();
            let is_rival = |(id, slots): (&NodeId, &SlotSet)| *id != me.id && slots.meets(&me.slots);
            assert!(!claims.iter().any(is_rival), "two primaries in epoch {}: SEED={seed}", me.epoch);
            if !me.slots.is_empty() {
                claims.insert(me.id, me.slots.clone());
            }
        }
        for action in node.take_actions() {
            match action {
                Action::Dial { link, port, .. } => {
                    let from = (index, life, link);
                    self.send(from, Event::Dial(from, usize::from(port) - 1));
                }
                Action::Send(link, bytes) => self.carry((index, life, link), Some(bytes)),
                Action::Close(link) => self.carry((index, life, link), None),
                Action::Deliver(_) => {}
            }
        }
        Some(outcome)
    }

    fn carry(&mut self, from: End, bytes: Option<Arc<[u8]>>) {
        self.send(from, Event::Carry(from, bytes));
    }

    fn send(&mut self, from: End, event: Event) {
        let last = self.last_arrival.entry(from).or_default();
        *last = (self.now + self.rng.u64(1..=self.max_delay_ms)).max(*last);
        let at = *last;
        self.schedule(at, event);
    }

    fn schedule(&mut self, at: u64, event: Event) {
        self.scheduled += 1;
        self.events.insert((at, self.scheduled), event);
    }

    fn with_end(&mut self, (index, life, _): End, act: impl FnOnce(&mut Cluster)) -> Option<()> {
        (self.hosts[index].life == life).then(|| self.with(index, act)).flatten()
    }

    fn happen(&mut self, event: Event) {
        let is_cut = |one: usize, other: usize| self.hosts[one].side != self.hosts[other].side;
        match event {
            Event::Tick(index) => {
                self.with(index, Cluster::tick);
                self.schedule(self.now + TICK_MS, Event::Tick(index));
            }
            Event::Dial(from, to) if is_cut(from.0, to) => {}
            Event::Dial(from, to) => match self.with(to, |node| node.accepted(IP, IP)) {
                Some(link) => {
                    let to = (to, self.hosts[to].life, link);
                    self.peers.extend([(from, to), (to, from)]);
                }
                None => _ = self.with_end(from, |node| node.closed(from.2)),
            },
            Event::Carry(from, bytes) => {
                let Some(&to) = self.peers.get(&from).filter(|to| !is_cut(from.0, to.0)) else { return };
                let deliver = |node: &mut Cluster| match bytes {
                    Some(bytes) => node.received(to.2, &bytes),
                    None => node.closed(to.2),
                };
                if self.with_end(to, deliver).is_none() {
                    self.with_end(from, |node| node.closed(from.2));
                }
            }
        }
    }

    pub fn run(&mut self, ms: u64) {
        let end = self.now + ms;
        while let Some(next) = self.events.first_entry().filter(|next| next.key().0 <= end) {
            self.now = next.key().0;
            let event = next.remove();
            self.happen(event);
        }
        self.now = end;
    }

    #[track_caller]
    pub fn run_until(&mut self, what: &str, limit_ms: u64, holds: impl Fn(&World) -> bool) {
        let end = self.now + limit_ms;
        while !holds(self) {
            assert!(self.now < end, "no {what}: SEED={}\n{}", self.seed, self.hosts[0].file);
            self.run(TICK_MS);
        }
    }

    /// Every node serves, and sees each node's role and slots as that node does.
    pub fn has_converged(&self) -> bool {
        let nodes = || self.hosts.iter().filter_map(|host| host.node.as_ref());
        let truth: BTreeMap<_, _> = nodes().map(|node| (node.me().id, node.me())).collect();
        nodes().all(|node| node.summary().is_up)
            && nodes().map(Cluster::describe).all(|view| {
                view.len() == truth.len()
                    && view.iter().all(|seen| {
                        truth.get(&seen.id).is_some_and(|it| (it.role, &it.slots) == (seen.role, &seen.slots))
                            && !seen.has_failed()
                    })
            })
    }
}
