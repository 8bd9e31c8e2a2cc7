//! One run of the engine, from loading its files on, with the threads that a host would give it.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use slotwise_config::Config;
use slotwise_engine::{Background, ConnectionId, Core, Engine, Keeper, Origin};
use slotwise_resp::{Frame, encode_request};
use slotwise_testkit::generate::{Command, FAMILIES};
use slotwise_testkit::show;

use crate::disk::SimulatedDisk;
use crate::machine::{Handle, Machine, drain_output};

/// Its core, and its id there.
pub type Connection = (usize, ConnectionId);

/// For each database, the commands that show its keys, and their replies.
pub type Contents = BTreeMap<(usize, Command), Frame>;

pub struct Server {
    pub machine: Arc<Machine>,
    pub engine: Arc<Engine>,
    pub cores: Vec<Core>,
    keeper: Keeper,
}

/// It has no save points, and small values already change their encoding.
pub fn config(shards: usize) -> Config {
    let config = Config { shards, dir: "/data".into(), save: Vec::new(), ..Config::default() };
    FAMILIES.iter().flat_map(|family| family.settings).fold(config, |config, (name, value)| {
        config.changed(&[(name.as_bytes(), value.as_bytes())], true).expect("the setting is valid")
    })
}

impl Server {
    pub fn boot(config: Config, disk: &SimulatedDisk, now_ms: u64, seed: u64) -> io::Result<Server> {
        let machine = Arc::new(Machine::new(config.shards, disk.clone(), now_ms));
        let engine = Engine::new(config, Box::new(Handle(machine.clone())), seed);
        engine.load()?;
        let cores = (0..engine.shard_count()).map(|index| Core::new(engine.clone(), index)).collect();
        Ok(Server { machine, cores, keeper: Keeper::new(engine.clone()), engine })
    }

    /// The thread then sleeps for as long as its turn says, unless it is woken.
    pub fn background_turn(&mut self, thread: Background) {
        self.machine.park(thread, None);
        let wait = match thread {
            Background::Keeper => Some(self.keeper.turn()),
            // It would wait for the rest of the snapshot, which only this thread can bring.
            Background::Loader if self.engine.is_snapshot_arriving() => Some(Duration::from_millis(1)),
            Background::Loader => {
                self.engine.load_turn();
                None
            }
            Background::Syncer(segment) => self.engine.sync_turn(segment),
        };
        if !self.machine.is_due(thread) {
            self.machine.park(thread, wait);
        }
    }

    /// Cores only ever tick in a wake-up, so this never expires a key that nobody asks for.
    pub fn run_cores(&mut self) {
        while self.cores.iter_mut().fold(false, |worked, core| core.turn() | worked) {}
    }

    /// Does all that can be done without time passing.
    pub fn settle(&mut self) {
        self.run_cores();
        while let Some(&thread) = self.machine.due_threads().first() {
            self.background_turn(thread);
            self.run_cores();
        }
    }

    pub fn connect(&mut self) -> Connection {
        let admitted = self.engine.admit(Origin::default()).expect("there is room");
        (admitted.core, self.cores[admitted.core].connect(admitted))
    }

    pub fn receive(&mut self, (core, id): Connection, command: &[impl AsRef<[u8]>]) {
        let mut request = Vec::new();
        encode_request(&mut request, command);
        self.cores[core].receive(id, &request);
    }

    pub fn replies(&mut self, (core, id): Connection) -> Vec<Frame> {
        let mut wire = Vec::new();
        drain_output(&mut self.cores[core], id, &mut wire);
        let mut rest = &wire[..];
        std::iter::from_fn(|| Frame::parse(&mut rest).expect("the server writes RESP")).collect()
    }

    /// None if the reply needs more than the cores.
    pub fn call(&mut self, connection: Connection, command: &[impl AsRef<[u8]>]) -> Option<Frame> {
        self.receive(connection, command);
        self.run_cores();
        self.replies(connection).pop()
    }

    pub fn contents(&mut self) -> Contents {
        let (auditor, mut contents) = (self.connect(), Contents::new());
        let mut read = |command: &[&[u8]]| self.call(auditor, command).expect("a read is answered");
        for db in 0..16 {
            read(&[b"SELECT", db.to_string().as_bytes()]);
            let Frame::Array(keys) = read(&[b"KEYS", b"*"]) else { panic!("KEYS failed") };
            for key in keys {
                let Frame::Bulk(key) = key else { panic!("a key is a string") };
                let kind = show(&read(&[b"TYPE", &key]));
                let lines =
                    FAMILIES.iter().flat_map(|family| family.read_back).filter(|(name, _)| *name == kind);
                for line in lines.map(|(_, line)| *line).chain(["PEXPIRETIME {key}"]) {
                    let word = |word: &'static str| if word == "{key}" { &key[..] } else { word.as_bytes() };
                    let words: Vec<_> = line.split(' ').map(word).collect();
                    contents.insert((db, words.iter().map(|word| word.to_vec()).collect()), read(&words));
                }
            }
        }
        self.cores[auditor.0].lost(auditor.1);
        self.run_cores();
        self.replies(auditor);
        contents
    }
}
