//! The network, the servers and the disks. A node's port is its index plus one, and the servers come first.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use slotwise_config::{Config, DirectiveLine};
use slotwise_resp::{Frame, Reply};
use slotwise_sentinel::{Action, Files, LinkId, Millis, Sentinel, Words};

pub const SERVERS: usize = 4;
const STEP: Millis = 10;

#[derive(Default)]
pub struct Server {
    upstream: Option<usize>,
    pub priority: u32,
    pub offset: u64,
    pub is_loading: bool,
    boots: usize,
}

pub struct Disk {
    lines: Vec<Words>,
    pub is_full: bool,
}

impl Files for Disk {
    fn save(&mut self, directives: Vec<Words>) -> bool {
        if !self.is_full {
            self.lines = directives;
        }
        !self.is_full
    }

    fn is_executable(&self, _: &str) -> bool {
        false
    }
}

enum Packet {
    Dial,
    Request(Vec<String>),
    Reply(Frame),
}

/// Its packets arrive in order. A partition holds them up, as TCP would.
struct Connection {
    to: usize,
    is_subscribed: bool,
    packets: Vec<(Millis, Packet)>,
}

pub struct World {
    pub now: Millis,
    pub rng: fastrand::Rng,
    pub servers: Vec<Server>,
    pub disks: Vec<Disk>,
    /// Nodes reach only those on their own side.
    pub sides: Vec<bool>,
    pub is_garbling: bool,
    seed: u64,
    is_up: Vec<bool>,
    /// With the time of their next ticks.
    sentinels: BTreeMap<usize, (Sentinel, Millis)>,
    connections: BTreeMap<(usize, LinkId), Connection>,
    max_delay: Millis,
    events: Vec<&'static str>,
    /// The epoch that each Sentinel last voted in, and the leader of each epoch.
    pub votes: BTreeMap<usize, String>,
    leaders: BTreeMap<String, usize>,
}

impl World {
    pub fn new(seed: u64, sentinels: usize, quorum: usize) -> World {
        let file = format!(
            "monitor m 127.0.0.1 1 {quorum}\ndown-after-milliseconds m 1500\nfailover-timeout m 4000"
        );
        let lines: Vec<Words> = file.lines().map(|line| line.split(' ').map(Vec::from).collect()).collect();
        let mut world = World {
            now: 0,
            rng: fastrand::Rng::with_seed(seed),
            servers: (0..SERVERS)
                .map(|at| Server { upstream: (at > 0).then_some(0), priority: 100, ..Server::default() })
                .collect(),
            disks: (0..sentinels).map(|_| Disk { lines: lines.clone(), is_full: false }).collect(),
            sides: vec![false; SERVERS + sentinels],
            is_garbling: false,
            seed,
            is_up: vec![false; SERVERS + sentinels],
            sentinels: BTreeMap::new(),
            connections: BTreeMap::new(),
            max_delay: 0,
            events: Vec::new(),
            votes: BTreeMap::new(),
            leaders: BTreeMap::new(),
        };
        world.heal();
        world
    }

    pub fn count(&self, kind: &str) -> usize {
        self.events.iter().filter(|event| **event == kind).count()
    }

    pub fn disturb(&mut self) {
        let node = self.rng.usize(..self.is_up.len());
        match self.rng.u8(..8) {
            0 => self.crash(node),
            1 => self.crash(self.servers.iter().position(|server| server.upstream.is_none()).unwrap_or(node)),
            2 => {
                self.crash(node);
                self.start(node);
            }
            3 | 4 => self.sides.fill_with(|| self.rng.bool()),
            5 => self.max_delay = self.rng.u64(20..600),
            6 => self.disks[node.saturating_sub(SERVERS)].is_full = true,
            _ => self.heal(),
        }
    }

    pub fn heal(&mut self) {
        self.sides.fill(false);
        self.disks.iter_mut().for_each(|disk| disk.is_full = false);
        self.max_delay = 20;
        (0..self.is_up.len()).for_each(|node| self.start(node));
    }

    pub fn crash(&mut self, node: usize) {
        self.is_up[node] = false;
        self.sentinels.remove(&node);
        self.connections.retain(|&(from, _), _| from != node);
        for ((from, link), _) in self.connections.extract_if(.., |_, connection| connection.to == node) {
            self.sentinels.get_mut(&from).unwrap().0.closed(self.now, link);
        }
    }

    /// It comes back at once as an empty primary, with a new run id.
    pub fn reboot(&mut self, node: usize) {
        self.crash(node);
        self.servers[node] =
            Server { boots: self.servers[node].boots + 1, priority: 100, ..Server::default() };
        self.start(node);
    }

    pub fn start(&mut self, node: usize) {
        if std::mem::replace(&mut self.is_up[node], true) || node < SERVERS {
            return;
        }
        let disk = &self.disks[node - SERVERS];
        let lines =
            disk.lines.iter().map(|words| DirectiveLine { place: "disk".into(), words: words.clone() });
        let config = Config { port: node as u16 + 1, sentinel: Some(lines.collect()), ..Config::default() };
        let sentinel = Sentinel::new(&config, disk, self.now, self.rng.u64(..)).unwrap();
        self.sentinels.insert(node, (sentinel, self.now));
    }

    pub fn run(&mut self, time: Millis) {
        for _ in 0..time / STEP {
            self.now += STEP;
            for node in SERVERS..self.is_up.len() {
                let Some((sentinel, due)) = self.sentinels.get_mut(&node) else { continue };
                if *due <= self.now {
                    *due = self.now + sentinel.tick(self.now);
                }
                for action in sentinel.take_actions(&mut self.disks[node - SERVERS]) {
                    self.carry_out(node, action);
                }
            }
            let mut arrived = Vec::new();
            for (&key, connection) in &mut self.connections {
                if !connection.packets.is_empty() && self.sides.get(connection.to) == Some(&self.sides[key.0])
                {
                    let count = connection.packets.iter().take_while(|(time, _)| *time <= self.now).count();
                    arrived.extend(
                        connection.packets.drain(..count).map(|(_, packet)| (key, connection.to, packet)),
                    );
                }
            }
            arrived.into_iter().for_each(|(key, to, packet)| self.deliver(key, to, packet));
        }
    }

    #[track_caller]
    pub fn run_until(&mut self, kind: &str) {
        while self.count(kind) == 0 {
            assert!(self.now < 100_000, "no {kind}");
            self.run(STEP);
        }
    }

    fn post(&mut self, key: (usize, LinkId), packet: Packet) {
        let arrival = self.now + self.rng.u64(..=self.max_delay);
        self.connections.entry(key).and_modify(|connection| connection.packets.push((arrival, packet)));
    }

    fn carry_out(&mut self, node: usize, action: Action) {
        match action {
            Action::Open(link, address) => {
                let to = usize::from(address.port) - 1;
                self.connections
                    .insert((node, link), Connection { to, is_subscribed: false, packets: Vec::new() });
                self.post((node, link), Packet::Dial);
            }
            Action::Send(link, bytes) => {
                let mut rest = &bytes[..];
                while let Some(Frame::Array(words)) = Frame::parse(&mut rest).unwrap() {
                    self.post((node, link), Packet::Request(words.iter().map(text).collect()));
                }
            }
            Action::Close(link) => _ = self.connections.remove(&(node, link)),
            Action::Event { kind, text, .. } => {
                self.events.push(kind);
                if kind == "+vote-for-leader" && text.starts_with(self.sentinels[&node].0.id()) {
                    self.votes.insert(node, text[41..].into());
                } else if kind == "+elected-leader" {
                    let earlier = self.leaders.insert(self.votes[&node].clone(), node);
                    assert_eq!(earlier, None, "two leaders in an epoch; replay with SEED={}", self.seed);
                }
            }
            Action::Run(..) | Action::Kill(_) => panic!("there are no scripts"),
        }
    }

    fn deliver(&mut self, key @ (from, link): (usize, LinkId), to: usize, packet: Packet) {
        let sentinel = &mut self.sentinels.get_mut(&from).unwrap().0;
        match packet {
            Packet::Dial if self.is_up[to] => sentinel.opened(self.now, link, Ipv4Addr::LOCALHOST.into()),
            Packet::Dial => {
                self.connections.remove(&key);
                sentinel.closed(self.now, link);
            }
            Packet::Reply(mut frame) => {
                if self.is_garbling {
                    garble(&mut frame, &mut self.rng);
                }
                sentinel.received(self.now, link, frame);
            }
            Packet::Request(words) => {
                let reply = self.answer(key, to, &words.iter().map(String::as_str).collect::<Vec<_>>());
                self.post(key, Packet::Reply(reply));
            }
        }
    }

    fn answer(&mut self, key: (usize, LinkId), node: usize, request: &[&str]) -> Frame {
        match *request {
            ["PING"] if node < SERVERS && self.servers[node].is_loading => {
                return Frame::Error("LOADING".into());
            }
            ["PING"] => return Frame::Status("PONG".into()),
            ["INFO"] => return Frame::Bulk(self.info(node).into()),
            ["SENTINEL", name, ref args @ ..] => return self.command(node, name, args),
            ["SLAVEOF", _, port] => {
                self.servers[node].upstream = port.parse().ok().map(|port: usize| port - 1)
            }
            ["SUBSCRIBE", _] => _ = self.connections.entry(key).and_modify(|it| it.is_subscribed = true),
            ["PUBLISH", _, hello] if node >= SERVERS => {
                self.sentinels.get_mut(&node).unwrap().0.hear_hello(self.now, hello.as_bytes());
            }
            ["PUBLISH", channel, hello] => {
                let listeners = self.connections.iter().filter(|(_, it)| it.to == node && it.is_subscribed);
                for key in listeners.map(|(&key, _)| key).collect::<Vec<_>>() {
                    let message = ["message", channel, hello].map(|word| Frame::Bulk(word.into()));
                    self.post(key, Packet::Reply(Frame::Array(message.into())));
                }
            }
            _ => {}
        }
        Frame::Status("OK".into())
    }

    pub fn command(&mut self, node: usize, name: &str, args: &[&str]) -> Frame {
        let (args, mut reply): (Vec<_>, _) =
            (args.iter().map(|arg| arg.as_bytes()).collect(), Reply::default());
        let sentinel = &mut self.sentinels.get_mut(&node).unwrap().0;
        sentinel.command(self.now, name, &args, &mut reply, &mut self.disks[node - SERVERS]).unwrap();
        Frame::parse(&mut &reply.pieces().collect::<Vec<_>>().concat()[..]).unwrap().unwrap()
    }

    fn info(&self, node: usize) -> String {
        let reaches = |other: usize| self.is_up[other] && self.sides[other] == self.sides[node];
        let Server { upstream, priority, offset, boots, .. } = self.servers[node];
        let mut text = format!("run_id:{node:020}{boots:020}\r\n");
        text += &upstream.map_or("role:master\r\n".into(), |primary| {
            format!(
                "role:slave\r\nmaster_host:127.0.0.1\r\nmaster_port:{}\r\nmaster_link_status:{}\r\n\
                 slave_priority:{priority}\r\nslave_repl_offset:{offset}\r\n",
                primary + 1,
                if reaches(primary) { "up" } else { "down" },
            )
        });
        for replica in (0..SERVERS).filter(|&at| self.servers[at].upstream == Some(node) && reaches(at)) {
            text += &format!("slave{replica}:ip=127.0.0.1,port={},state=online\r\n", replica + 1);
        }
        text
    }

    /// Asserts that every Sentinel names it, and that every other server follows it.
    #[track_caller]
    pub fn agreed_primary(&mut self) -> usize {
        let mut named = Vec::new();
        for node in SERVERS..self.is_up.len() {
            let Frame::Array(address) = self.command(node, "get-master-addr-by-name", &["m"]) else {
                panic!()
            };
            named.push(text(&address[1]).parse::<usize>().unwrap() - 1);
        }
        let (primary, seed) = (named[0], self.seed);
        assert!(named.iter().all(|&other| other == primary), "{named:?}; replay with SEED={seed}");
        for (at, server) in self.servers.iter().enumerate() {
            assert_eq!(server.upstream, (at != primary).then_some(primary), "replay with SEED={seed}");
        }
        primary
    }
}

fn text(frame: &Frame) -> String {
    let Frame::Bulk(bytes) = frame else { panic!("{frame:?} is not a string") };
    String::from_utf8(bytes.clone()).unwrap()
}

fn garble(frame: &mut Frame, rng: &mut fastrand::Rng) {
    match frame {
        Frame::Array(items) => items.iter_mut().for_each(|item| garble(item, rng)),
        Frame::Bulk(bytes) => {
            let at = rng.usize(..bytes.len());
            let noise =
                rng.choice([&b""[..], b",", b":", b"-1", b"\xff", b"\n", b"9", b"9223372036854775807"]);
            bytes.splice(at..at + rng.usize(..2), noise.unwrap().iter().copied());
        }
        _ if rng.u8(..20) == 0 => *frame = Frame::Array(Vec::new()),
        _ => {}
    }
}
