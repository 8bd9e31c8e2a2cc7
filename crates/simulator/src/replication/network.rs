//! Links between servers, which delay and cut up what they carry.

use std::collections::BTreeSet;

use fastrand::Rng;
use slotwise_engine::Origin;

use super::node::{Node, Socket};

/// A server's port is its number plus this.
pub const FIRST_PORT: u16 = 7000;

struct Link {
    nodes: [usize; 2],
    sockets: [Socket; 2],
    /// When each direction next carries something.
    due_ms: [u64; 2],
}

#[derive(Default)]
pub struct Network {
    links: Vec<Link>,
    /// Nothing reaches these servers or leaves them, though their links stay open.
    pub isolated: BTreeSet<usize>,
    pub max_delay_ms: u64,
    pub is_frozen: bool,
}

impl Network {
    pub fn break_a_link(&mut self, rng: &mut Rng) {
        if let Some(at) = rng.choice(0..self.links.len()) {
            self.links.swap_remove(at).sockets.iter().for_each(Socket::reset);
        }
    }

    pub fn step(&mut self, nodes: &mut [Node], now_ms: u64, rng: &mut Rng) {
        self.answer_a_dial(nodes, rng);
        for link in &mut self.links {
            let (from, is_cut) = (rng.usize(..2), link.nodes.iter().any(|node| self.isolated.contains(node)));
            if is_cut || self.is_frozen || now_ms < link.due_ms[from] {
                continue;
            }
            let [mut source, mut target] = [from, 1 - from].map(|end| link.sockets[end].0.borrow_mut());
            match source.output.len() {
                0 => target.is_hung_up |= source.is_closed,
                len => {
                    target
                        .input
                        .extend_from_slice(source.output.drain(..rng.usize(1..3 * len).min(len)).as_slice());
                    link.due_ms[from] = now_ms + rng.u64(..=self.max_delay_ms);
                }
            }
        }
        self.links.retain(|link| !link.sockets.iter().all(|socket| socket.0.borrow().is_closed));
    }

    fn answer_a_dial(&mut self, nodes: &mut [Node], rng: &mut Rng) {
        let from = rng.usize(..nodes.len());
        let dial = nodes[from].server.machine.dials.lock().expect("a panic ends the test").pop();
        let Some(dial) = dial else { return };
        let (engine, to) = (&nodes[from].server.engine, usize::from(dial.address.port - FIRST_PORT));
        if self.isolated.contains(&from) || self.isolated.contains(&to) {
            engine.lose_link(dial.generation, "it cannot be reached");
        } else if let Some(admitted) = engine.admit_primary(dial.generation, Origin::default()) {
            let sockets = [nodes[from].serve(admitted), nodes[to].accept()];
            self.links.push(Link { nodes: [from, to], sockets, due_ms: [0; 2] });
        }
    }
}
