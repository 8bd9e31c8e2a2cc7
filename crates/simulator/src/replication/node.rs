//! One server of several, with its sockets. Its cores go through a driver's loop one stage at a time.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use fastrand::Rng;
use slotwise_config::Config;
use slotwise_engine::{Admitted, Origin};
use slotwise_resp::{Frame, encode_request};

use crate::disk::SimulatedDisk;
use crate::machine::drain_output;
use crate::server::{Connection, Server};

/// A server's end of a connection.
#[derive(Default)]
pub struct Buffers {
    pub input: Vec<u8>,
    pub output: Vec<u8>,
    /// The other end has closed.
    pub is_hung_up: bool,
    pub is_closed: bool,
}

#[derive(Clone, Default)]
pub struct Socket(pub Rc<RefCell<Buffers>>);

impl Socket {
    pub fn send(&self, line: &str) {
        encode_request(&mut self.0.borrow_mut().input, &line.split(' ').collect::<Vec<_>>());
    }

    pub fn reply(&self) -> Option<Frame> {
        let output = &mut self.0.borrow_mut().output;
        let mut rest = &output[..];
        let frame = Frame::parse(&mut rest).expect("the server writes RESP")?;
        output.drain(..output.len() - rest.len());
        Some(frame)
    }

    /// What has yet to be read is lost.
    pub fn reset(&self) {
        let buffers = &mut *self.0.borrow_mut();
        buffers.input.clear();
        buffers.is_hung_up = true;
    }
}

#[derive(Clone, Copy)]
enum Stage {
    Asleep { until_ms: u64 },
    Receive,
    Publish,
    RunOwnShard,
    Help,
    Collect,
}

pub struct Node {
    pub server: Server,
    stages: Vec<Stage>,
    /// How likely each core is to take a step that it is offered.
    speeds: Vec<u8>,
    sockets: BTreeMap<Connection, Socket>,
    /// Connections on their way to their cores.
    arriving: Vec<(Admitted, Socket)>,
}

impl Node {
    pub fn boot(config: Config, disk: &SimulatedDisk, now_ms: u64, rng: &mut Rng) -> Node {
        Node {
            stages: vec![Stage::Collect; config.shards],
            speeds: (0..config.shards).map(|_| rng.u8(30..)).collect(),
            sockets: BTreeMap::new(),
            arriving: Vec::new(),
            server: Server::boot(config, disk, now_ms, rng.u64(..)).expect("its files load"),
        }
    }

    pub fn accept(&mut self) -> Socket {
        let origin = Origin { peer: Some(([127, 0, 0, 1], 1).into()), ..Origin::default() };
        self.serve(self.server.engine.admit(origin).expect("there is room"))
    }

    pub fn serve(&mut self, admitted: Admitted) -> Socket {
        let socket = Socket::default();
        self.arriving.push((admitted, socket.clone()));
        socket
    }

    pub fn close_sockets(&self) {
        let arriving = self.arriving.iter().map(|(_, socket)| socket);
        self.sockets.values().chain(arriving).for_each(|socket| socket.0.borrow_mut().is_closed = true);
    }

    fn has_input(&self, (core, id): Connection, socket: &Socket) -> bool {
        let buffers = socket.0.borrow();
        (buffers.is_hung_up || !buffers.input.is_empty()) && self.server.cores[core].wants_input(id)
    }

    fn is_runnable(&self, core: usize) -> bool {
        let machine = &self.server.machine;
        !matches!(self.stages[core], Stage::Asleep { until_ms } if until_ms > machine.now_ms())
            || machine.is_woken(core)
            || self.arriving.iter().any(|(admitted, _)| admitted.core == core)
            || self.sockets.range((core, 0)..(core + 1, 0)).any(|(&at, socket)| self.has_input(at, socket))
    }

    /// Offers a step to each core and to a background thread. Returns false if all of them sleep.
    pub fn step(&mut self, rng: &mut Rng) -> bool {
        let thread = rng.choice(self.server.machine.due_threads());
        if let Some(thread) = thread.filter(|_| rng.u8(..3) == 0) {
            self.server.background_turn(thread);
        }
        let mut is_awake = thread.is_some();
        for core in 0..self.stages.len() {
            if self.is_runnable(core) {
                is_awake = true;
                if rng.u8(..) < self.speeds[core] {
                    self.advance(core, rng);
                }
            }
        }
        is_awake
    }

    fn advance(&mut self, index: usize, rng: &mut Rng) {
        let core = &mut self.server.cores[index];
        self.stages[index] = match self.stages[index] {
            Stage::Asleep { .. } => {
                self.server.machine.clear_wake_up(index);
                core.wake_up();
                Stage::Receive
            }
            Stage::Receive => {
                self.receive(index, rng);
                Stage::Publish
            }
            Stage::Publish => {
                while core.resume_one().is_some() {}
                core.publish();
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
                while let Some(id) = core.next_changed() {
                    let socket = self.sockets[&(index, id)].clone();
                    let buffers = &mut *socket.0.borrow_mut();
                    if drain_output(core, id, &mut buffers.output) {
                        buffers.is_closed = true;
                        self.sockets.remove(&(index, id));
                    }
                }
                let until_ms = self.server.machine.now_ms() + core.sleep_allowed().as_millis() as u64;
                Stage::Asleep { until_ms }
            }
        };
    }

    fn receive(&mut self, index: usize, rng: &mut Rng) {
        let has_arrived = |(admitted, _): &mut (Admitted, _)| admitted.core == index && rng.u8(..3) == 0;
        for (admitted, socket) in self.arriving.extract_if(.., has_arrived) {
            self.sockets.insert((index, self.server.cores[index].connect(admitted)), socket);
        }
        for (&(_, id), socket) in self.sockets.range((index, 0)..(index + 1, 0)) {
            if self.has_input((index, id), socket) {
                let (core, input) = (&mut self.server.cores[index], &mut socket.0.borrow_mut().input);
                match input.len() {
                    0 if rng.bool() => core.lost(id),
                    0 => core.end_of_input(id),
                    len => core.receive(id, input.drain(..rng.usize(1..3 * len).min(len)).as_slice()),
                }
            }
        }
    }
}
