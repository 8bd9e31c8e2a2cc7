//! Takes each core through a driver's loop, one stage at a time, and gives the background threads their turns,
//! in an order that the seed picks.

mod pressure;
mod pushes;

use std::path::Path;

use fastrand::Rng;
use slotwise_engine::{Background, ConnectionId};
use slotwise_persist::Disk;
use slotwise_resp::Frame;

use crate::client::{Client, Ending, Role};
use crate::disk::SimulatedDisk;
use crate::machine::{START_MS, drain_output};
use crate::reference::{Reference, Round, compare_contents, load};
use crate::server::{Server, config};

const SNAPSHOT_PATH: &str = "/data/dump.rdb";

#[derive(Clone, Copy)]
enum Stage {
    Asleep { until_ms: u64 },
    Receive,
    Resume,
    Publish,
    RunOwnShard,
    Help,
    Collect,
    Rest,
}

pub struct Simulation {
    rng: Rng,
    pub server: Server,
    stages: Vec<Stage>,
    /// How likely each core is to be picked: uneven, so that some fall far behind.
    speeds: Vec<u8>,
    /// How likely a background thread that is due is to get a turn.
    background_speed: u8,
    /// The most that the clock moves at once.
    max_tick_ms: u64,
    pub clients: Vec<Client>,
    /// For each core, the requests in its open round.
    open: Vec<Vec<(usize, usize)>>,
    pub order: Vec<Round>,
    /// For each BGSAVE that has ended, a disk with its file alone.
    pub saved: Vec<SimulatedDisk>,
    requests_left: usize,
    short_ttls: bool,
    broken_order: bool,
    /// Whether memory comes and goes. The disk then never stops.
    has_pressure: bool,
}

impl Simulation {
    pub fn new(seed: u64, shards: usize) -> Simulation {
        let mut rng = Rng::with_seed(seed);
        let server = Server::boot(config(shards), &SimulatedDisk::new(seed), START_MS, seed);
        let short_ttls = rng.bool();
        Simulation::of(server.expect("an empty disk loads"), rng, short_ttls).with_clients(24)
    }

    pub fn of(server: Server, mut rng: Rng, short_ttls: bool) -> Simulation {
        let shards = server.cores.len();
        Simulation {
            stages: vec![Stage::Rest; shards],
            speeds: (0..shards).map(|_| rng.u8(20..)).collect(),
            background_speed: rng.u8(8..128),
            max_tick_ms: 7,
            clients: Vec::new(),
            open: vec![Vec::new(); shards],
            order: Vec::new(),
            saved: Vec::new(),
            requests_left: 0,
            short_ttls,
            broken_order: false,
            has_pressure: false,
            rng,
            server,
        }
    }

    /// A client's id is its place plus one, so no other connection may come before these.
    fn with_clients(mut self, limit: usize) -> Simulation {
        self.connect(Role::Janitor);
        for _ in 0..self.rng.usize(2..limit) {
            let role = if self.rng.bool() { Role::Plain } else { Role::Waiter };
            self.connect(role);
        }
        self
    }

    /// Its clock may also run fast enough for `everysec` to sync.
    pub fn with_operator(mut self) -> Simulation {
        self = self.with_clients(8);
        self.connect(Role::Operator);
        Simulation { max_tick_ms: 7 << self.rng.u8(..5), ..self }
    }

    /// Now and then, one shard takes two rounds in the wrong order.
    pub fn with_broken_order(self) -> Simulation {
        Simulation { broken_order: true, ..self }
    }

    /// Runs about this many requests, and describes the first thing that one thread would not have done.
    pub fn check(mut self, requests: usize) -> Result<(), String> {
        self.run(requests)?;
        let mut reference = Reference::new(load(&SimulatedDisk::new(0), START_MS)?, &self.clients);
        self.order.iter().for_each(|round| reference.run(round));
        for (number, (client, expected)) in self.clients.iter().zip(reference.compare_replies()?).enumerate()
        {
            let (got, sent) = (client.replies.len(), client.commands.len());
            if got > expected || (client.ending != Some(Ending::Abrupt) && got != sent) {
                return Err(format!(
                    "client {number} got {got} replies to {sent} requests, and not {expected}"
                ));
            }
        }
        let expected = reference.contents_at(self.server.machine.now_ms());
        compare_contents("at the end", &self.server.contents(), &expected)
    }

    /// Ends early if the disk stops.
    pub fn run(&mut self, requests: usize) -> Result<(), String> {
        self.requests_left = requests;
        let (machine, cores) = (self.server.machine.clone(), 0..self.stages.len());
        while !machine.disk.has_stopped() {
            let runnable: Vec<_> = cores.clone().filter(|&core| self.is_runnable(core)).collect();
            let (core, thread) = (self.rng.choice(runnable), self.rng.choice(machine.due_threads()));
            match (core, thread) {
                (None, None) => break,
                (_, Some(thread)) if self.rng.u8(..) < self.background_speed => self.background_turn(thread),
                (Some(core), _) if self.rng.u8(..) < self.speeds[core] => self.advance(core),
                _ => {}
            }
            if self.rng.u8(..40) == 0 {
                machine.set_clock(machine.now_ms() + self.rng.u64(1..=self.max_tick_ms));
            }
            if self.has_pressure {
                self.vary_memory();
            }
            if self.broken_order && self.rng.u8(..4) == 0 {
                self.server.engine.misorder(self.rng.usize(cores.clone()));
            }
            let is_idle = !cores.clone().any(|core| self.has_work(core)) && machine.due_threads().is_empty();
            if is_idle && !machine.disk.has_stopped() {
                self.end_a_wait()?;
            }
        }
        Ok(())
    }

    fn background_turn(&mut self, thread: Background) {
        let (disk, path) = (self.server.machine.disk.clone(), Path::new(SNAPSHOT_PATH));
        let modified = || disk.metadata(path).ok().flatten().map(|file| file.modified);
        let before = modified();
        // The keeper makes few of the operations, and the most delicate ones.
        if matches!(thread, Background::Keeper)
            && !self.has_pressure
            && self.server.engine.last_logged_round() != 0
            && self.rng.u8(..60) == 0
        {
            disk.stop_after(self.rng.u64(..12));
        }
        self.server.background_turn(thread);
        if modified() != before {
            let copy = SimulatedDisk::new(0);
            copy.put(path, &disk.read(path));
            self.saved.push(copy);
        }
    }

    /// The requests that are known to have started a BGSAVE.
    pub fn started_saves(&self) -> impl Iterator<Item = (usize, usize)> {
        let started =
            |reply: &Frame| matches!(reply, Frame::Status(text) if text == b"Background saving started");
        self.clients.iter().enumerate().flat_map(move |(number, client)| {
            (0..client.replies.len())
                .filter(move |&at| started(&client.replies[at]))
                .map(move |at| (number, at))
        })
    }

    fn connect(&mut self, role: Role) {
        let (core, connection) = self.server.connect();
        self.clients.push(Client::new(&mut self.rng, role, core, connection, self.short_ttls));
    }

    fn has_input(&self, client: &Client) -> bool {
        let wanted = client.connection.is_some_and(|id| self.server.cores[client.core].wants_input(id));
        wanted && (client.can_send(self.requests_left > 0) || (self.requests_left == 0 && client.can_leave()))
    }

    fn has_work(&self, core: usize) -> bool {
        !matches!(self.stages[core], Stage::Asleep { .. })
            || self.server.machine.is_woken(core)
            || self.clients.iter().any(|client| client.core == core && self.has_input(client))
    }

    fn is_runnable(&self, core: usize) -> bool {
        let timer_rang = matches!(self.stages[core], Stage::Asleep { until_ms } if until_ms <= self.server.machine.now_ms());
        self.has_work(core) || (timer_rang && self.requests_left > 0)
    }

    /// With every core asleep, only a blocked client may be waiting. A timer would hide a lost wake-up.
    fn end_a_wait(&mut self) -> Result<(), String> {
        if self.started_saves().count() > self.saved.len() {
            return Err("every thread sleeps during a BGSAVE".into());
        }
        let Some(waiting) = self
            .clients
            .iter()
            .position(|client| client.role != Role::Janitor && client.connection.is_some())
        else {
            return Ok(());
        };
        let janitor = &mut self.clients[0];
        if !janitor.is_answered() || janitor.replies.last().is_some_and(|reply| *reply != Frame::Integer(1)) {
            return Err("every core sleeps while a client waits".into());
        }
        janitor.planned.push_back(["CLIENT", "UNBLOCK", &(waiting + 1).to_string()].map(Vec::from).into());
        Ok(())
    }

    fn advance(&mut self, index: usize) {
        if matches!(self.stages[index], Stage::Receive) && self.rng.u8(..4) > 0 && self.receive(index) {
            return;
        }
        let core = &mut self.server.cores[index];
        self.stages[index] = match self.stages[index] {
            Stage::Asleep { .. } => {
                self.server.machine.clear_wake_up(index);
                core.wake_up();
                Stage::Receive
            }
            Stage::Receive | Stage::Resume => match core.resume_one() {
                Some(id) => {
                    self.note_requests(self.client_on(index, id));
                    Stage::Resume
                }
                None => Stage::Publish,
            },
            Stage::Publish => {
                if core.publish() {
                    let requests = std::mem::take(&mut self.open[index]);
                    self.order.push(Round {
                        requests,
                        now_ms: self.server.machine.now_ms(),
                        log_round: core.published_log_round(),
                    });
                }
                Stage::RunOwnShard
            }
            Stage::RunOwnShard => {
                core.run_own_shard(&mut |_| {});
                Stage::Help
            }
            Stage::Help if core.help_one(&mut |_| {}) => Stage::Help,
            Stage::Help => Stage::Collect,
            Stage::Collect => {
                core.collect();
                self.send(index);
                Stage::Rest
            }
            Stage::Rest => match core.sleep_allowed().as_millis() as u64 {
                0 => {
                    core.wake_up();
                    Stage::Receive
                }
                millis => Stage::Asleep { until_ms: self.server.machine.now_ms() + millis },
            },
        };
    }

    fn client_on(&self, core: usize, id: ConnectionId) -> usize {
        let is_it = |client: &Client| (client.core, client.connection) == (core, Some(id));
        self.clients.iter().position(is_it).expect("the connection has a client")
    }

    /// Lets one of the core's clients send or leave. Returns false if none can.
    fn receive(&mut self, index: usize) -> bool {
        let able = |at: &usize| self.clients[*at].core == index && self.has_input(&self.clients[*at]);
        let able: Vec<_> = (0..self.clients.len()).filter(able).collect();
        let Some(at) = self.rng.choice(able) else { return false };
        let (core, client) = (&mut self.server.cores[index], &mut self.clients[at]);
        let id = client.connection.expect("the client is connected");
        if self.requests_left > 0 && client.role == Role::Plain && self.rng.u16(..300) == 0 {
            client.ending = Some(Ending::Abrupt);
            core.lost(id);
            self.connect(Role::Plain);
        } else if self.requests_left == 0 && client.can_leave() {
            client.ending = Some(Ending::Orderly);
            core.end_of_input(id);
        } else {
            let before = client.commands.len();
            core.receive(id, &client.send(&mut self.rng));
            self.requests_left = self.requests_left.saturating_sub(client.commands.len() - before);
            self.note_requests(at);
        }
        true
    }

    /// Records the requests of this client that have just gone into its core's open round.
    fn note_requests(&mut self, at: usize) {
        let client = &mut self.clients[at];
        let taken = self.server.cores[client.core]
            .requests_taken(client.connection.expect("the client is connected")) as usize;
        let places = std::mem::replace(&mut client.taken, taken)..taken;
        self.open[client.core].extend(places.map(|place| (at, place)));
    }

    fn send(&mut self, index: usize) {
        while let Some(id) = self.server.cores[index].next_changed() {
            let at = self.client_on(index, id);
            let client = &mut self.clients[at];
            if drain_output(&mut self.server.cores[index], id, &mut client.unread) {
                client.connection = None;
                assert!(
                    client.ending == Some(Ending::Abrupt) || client.taken == client.commands.len(),
                    "requests were dropped"
                );
            }
            client.read(self.server.machine.now_ms());
        }
    }
}
