//! Runs a few servers with different shard counts over a seeded network, while clients write to their primaries.

mod history;
mod network;
mod node;
mod operator;

use std::collections::BTreeSet;

use fastrand::Rng;
use slotwise_config::Config;
use slotwise_resp::Frame;

use self::history::{History, KEYS, Writer};
use self::network::{FIRST_PORT, Network};
use self::node::Node;
use crate::disk::SimulatedDisk;
use crate::machine::START_MS;
use crate::server::config;

/// Nothing that is awaited may take longer, in simulated time.
const PATIENCE_MS: u64 = 60_000;
/// Without time passing, only a thread that spins takes this many steps.
const MAX_STEPS_AT_ONCE: usize = 20_000;

type Checked<T = ()> = Result<T, String>;

pub struct Group {
    rng: Rng,
    now_ms: u64,
    busy_steps: usize,
    nodes: Vec<Node>,
    network: Network,
    history: History,
    writers: Vec<Writer>,
    pipelines_left: usize,
    /// A replica may since have lost the writes before this one, by a crash or by following another primary.
    first_undisturbed: usize,
}

impl Group {
    /// None has a primary yet.
    pub fn new(seed: u64) -> Group {
        let mut rng = Rng::with_seed(seed);
        let boot = |number| {
            let config = Config {
                port: FIRST_PORT + number,
                appendonly: rng.u8(..3) == 0,
                repl_backlog_size: 1 << rng.u8(10..20),
                repl_backlog_ttl: rng.u64(..4),
                repl_diskless_sync: rng.u8(..4) != 0,
                repl_ping_replica_period: 1,
                repl_timeout: 2,
                shutdown_timeout: 1,
                ..config(rng.usize(1..5))
            };
            Node::boot(config, &SimulatedDisk::new(rng.u64(..)), START_MS, &mut rng)
        };
        Group {
            nodes: (0..2 + (seed % 3) as u16).map(boot).collect(),
            rng,
            now_ms: START_MS,
            busy_steps: 0,
            network: Network::default(),
            history: History::default(),
            writers: Vec::new(),
            pipelines_left: 0,
            first_undisturbed: 0,
        }
    }

    fn step(&mut self) {
        let rng = &mut self.rng;
        let is_awake = self.nodes.iter_mut().fold(false, |is_awake, node| node.step(rng) | is_awake);
        self.network.step(&mut self.nodes, self.now_ms, rng);
        self.writers.iter_mut().for_each(|writer| writer.read(&mut self.history));
        if let Some(at) = rng.choice(0..self.writers.len())
            && self.writers[at].is_ready()
            && self.pipelines_left > 0
            && rng.u8(..4) == 0
        {
            let known = self.acknowledged(self.writers[at].node);
            self.writers[at].send_pipeline(&mut self.history, &known, &mut self.rng);
            self.pipelines_left -= 1;
        }
        self.busy_steps += 1;
        assert!(self.busy_steps < MAX_STEPS_AT_ONCE, "some thread never sleeps");
        if !is_awake {
            self.busy_steps = 0;
            self.now_ms += self.rng.u64(..25);
            self.nodes.iter().for_each(|node| node.server.machine.set_clock(self.now_ms));
        }
    }

    /// The last write that this server has acknowledged to each of its writers.
    fn acknowledged(&self, node: usize) -> Vec<usize> {
        let own = self.writers.iter().filter(|writer| writer.node == node);
        own.filter_map(|writer| writer.last_acknowledged).collect()
    }

    fn wait_for<T>(
        &mut self,
        what: &str,
        mut attempt: impl FnMut(&mut Group) -> Checked<Option<T>>,
    ) -> Checked<T> {
        let deadline = self.now_ms + PATIENCE_MS;
        while self.now_ms < deadline {
            if let Some(result) = attempt(self)? {
                return Ok(result);
            }
            self.step();
        }
        Err(format!("gave up waiting for {what}"))
    }

    fn rest(&mut self, millis: u64) -> Checked {
        let until_ms = self.now_ms + millis;
        self.wait_for("time to pass", |group| {
            group.check_confirmations()?;
            Ok((group.now_ms >= until_ms).then_some(()))
        })
    }

    /// Returns the last reply. Everything else goes on meanwhile.
    fn ask(&mut self, node: usize, lines: &[impl AsRef<str>]) -> Checked<Frame> {
        let socket = self.nodes[node].accept();
        lines.iter().for_each(|line| socket.send(line.as_ref()));
        let what = format!("server {node} to answer {}", lines[0].as_ref());
        let mut replies: Vec<_> =
            lines.iter().map(|_| self.wait_for(&what, |_| Ok(socket.reply()))).collect::<Checked<_>>()?;
        socket.reset();
        Ok(replies.pop().expect("there is a request"))
    }

    fn info<const N: usize>(&mut self, node: usize, fields: [&str; N]) -> Checked<[String; N]> {
        let text = text_of(&self.ask(node, &["INFO replication stats"])?);
        let value = |field| text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        Ok(fields.map(|field| value(field).unwrap_or_default().into()))
    }

    /// The writes that a server shows, which must be a prefix of a history.
    fn audit(&mut self, node: usize) -> Checked<BTreeSet<usize>> {
        let reads = KEYS.iter().flat_map(|(db, name)| [format!("SELECT {db}"), format!("GET {name}")]);
        let lines: Vec<_> = ["MULTI".into()].into_iter().chain(reads).chain(["EXEC".into()]).collect();
        let Frame::Array(replies) = self.ask(node, &lines)? else {
            return Err(format!("server {node} refuses reads"));
        };
        let values: Vec<_> = replies.iter().skip(1).step_by(2).map(text_of).collect();
        self.history.check_state(&values).map_err(|fault| format!("on server {node}, {fault}"))
    }

    fn check_confirmations(&mut self) -> Checked {
        while let Some((write, primary, count)) = self.history.confirmations.pop() {
            if write < self.first_undisturbed || count == 0 {
                continue;
            }
            // What is still on its way must not count.
            self.network.is_frozen = true;
            let mut holders = 0;
            for node in (0..self.nodes.len()).filter(|&node| node != primary) {
                holders += usize::from(self.audit(node)?.contains(&write));
            }
            self.network.is_frozen = false;
            if holders < count {
                return Err(format!(
                    "WAIT counted {count} replicas with write {write}, and {holders} have it"
                ));
            }
        }
        Ok(())
    }
}

fn text_of(frame: &Frame) -> String {
    match frame {
        Frame::Bulk(bytes) => String::from_utf8_lossy(bytes).into(),
        _ => String::new(),
    }
}
