//! The specification: one shard, running one request at a time.

use slotwise_resp::Frame;
use slotwise_testkit::generate::{Command, Referee};
use slotwise_testkit::{show, show_command};

use crate::client::Client;
use crate::disk::SimulatedDisk;
use crate::operator::is_about_files;
use crate::server::{Connection, Contents, Server, config};

/// A round, at its place in the order.
pub struct Round {
    /// For each request, its client and its place among that client's.
    pub requests: Vec<(usize, usize)>,
    pub now_ms: u64,
    /// The last logged round that it can have seen, or 0 if it needed no shard.
    pub log_round: u64,
}

pub struct Reference<'a> {
    server: Server,
    clients: &'a [Client],
    connections: Vec<Connection>,
}

/// What a server with one shard and no log finds on a disk.
pub fn load(disk: &SimulatedDisk, now_ms: u64) -> Result<Server, String> {
    Server::boot(config(1), disk, now_ms, 0).map_err(|error| format!("one shard cannot load it: {error}"))
}

impl<'a> Reference<'a> {
    pub fn new(mut server: Server, clients: &'a [Client]) -> Reference<'a> {
        Reference { connections: clients.iter().map(|_| server.connect()).collect(), server, clients }
    }

    pub fn run(&mut self, round: &Round) {
        self.server.machine.set_clock(round.now_ms);
        for &(client, at) in &round.requests {
            match &self.clients[client].commands[at] {
                command if is_about_files(command) => {
                    self.server.receive(self.connections[client], &["PING"])
                }
                command => self.server.receive(self.connections[client], command),
            }
            self.server.run_cores();
        }
    }

    /// Compares the replies that both have given, and returns how many the reference has given each client.
    pub fn compare_replies(&mut self) -> Result<Vec<usize>, String> {
        let mut counts = Vec::new();
        for (number, (client, &connection)) in self.clients.iter().zip(&self.connections).enumerate() {
            let (expected, mut referee) = (self.server.replies(connection), Referee::default());
            for ((command, got), expected) in client.commands.iter().zip(&client.replies).zip(&expected) {
                if !is_about_files(command) && !referee.agree(command, got, expected) {
                    return Err(difference(&format!("client {number}"), command, Some(got), Some(expected)));
                }
            }
            counts.push(expected.len());
        }
        Ok(counts)
    }

    pub fn contents_at(&mut self, now_ms: u64) -> Contents {
        self.server.machine.set_clock(now_ms);
        self.server.contents()
    }
}

pub fn compare_contents(place: &str, got: &Contents, expected: &Contents) -> Result<(), String> {
    for read @ (db, command) in got.keys().chain(expected.keys()) {
        let (got, expected) = (got.get(read), expected.get(read));
        // The referee allows for real clocks, which differ.
        let is_exact = command[0].ends_with(b"EXPIRETIME");
        let is_close = |(got, expected)| {
            (!is_exact && Referee::default().agree(command, got, expected))
                || (command[0] == b"ZRANGE" && with_plain_zeros(got) == with_plain_zeros(expected))
        };
        if got != expected && !got.zip(expected).is_some_and(is_close) {
            return Err(difference(&format!("{place}, database {db}"), command, got, expected));
        }
    }
    Ok(())
}

/// As in Redis, a sorted set that has shrunk loads in the small form, where a zero has no sign.
fn with_plain_zeros(members_and_scores: &Frame) -> String {
    show(members_and_scores).replace(" -0 ", " 0 ").replace(" -0]", " 0]")
}

fn difference(place: &str, command: &Command, got: Option<&Frame>, expected: Option<&Frame>) -> String {
    let [got, expected] = [got, expected].map(|reply| reply.map_or("nothing".into(), show));
    format!("{place}: {:.300} gave {got:.900}, but on one thread {expected:.900}", show_command(command))
}
