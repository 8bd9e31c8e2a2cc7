//! Writes that leave their order in the data, so that any state shows whether it is a prefix of some history.
//!
//! Each write appends its number to one key, or to several in a transaction.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fastrand::Rng;
use slotwise_resp::Frame;

use super::node::Socket;

/// With their databases.
pub const KEYS: [(usize, &str); 6] = [(0, "cat"), (0, "fox"), (0, "ant"), (0, "elk"), (3, "cat"), (3, "owl")];

struct Write {
    keys: BTreeSet<usize>,
    /// Writes that its primary must have run before it.
    after: Vec<usize>,
}

#[derive(Default)]
pub struct History {
    writes: Vec<Write>,
    /// For a key and a write, the write that was first seen before it there.
    predecessors: BTreeMap<(usize, usize), Option<usize>>,
    /// Each write that WAIT has answered for, with its server and the count.
    pub confirmations: Vec<(usize, usize, usize)>,
}

enum Awaited {
    Other,
    Write(usize),
    Wait(usize),
}

/// It must not outlive its server's time as a primary.
pub struct Writer {
    pub node: usize,
    pub socket: Socket,
    db: usize,
    awaited: VecDeque<Awaited>,
    last_sent: Option<usize>,
    pub last_acknowledged: Option<usize>,
    is_refused: bool,
}

impl Writer {
    pub fn new(node: usize, socket: Socket) -> Writer {
        let awaited = VecDeque::new();
        Writer { node, socket, db: 0, awaited, last_sent: None, last_acknowledged: None, is_refused: false }
    }

    pub fn is_ready(&self) -> bool {
        self.awaited.is_empty() && !self.is_refused
    }

    fn send(&mut self, line: &str, awaited: Awaited) {
        self.socket.send(line);
        self.awaited.push_back(awaited);
    }

    /// `known` are writes that its server has acknowledged to others.
    pub fn send_pipeline(&mut self, history: &mut History, known: &[usize], rng: &mut Rng) {
        for _ in 0..rng.usize(1..4) {
            let number = history.writes.len();
            let keys: BTreeSet<_> = (0..rng.usize(1..4)).map(|_| rng.usize(..KEYS.len())).collect();
            let is_transaction = keys.len() > 1;
            if is_transaction {
                self.send("MULTI", Awaited::Other);
            }
            for (db, name) in keys.iter().map(|&key| KEYS[key]) {
                if std::mem::replace(&mut self.db, db) != db {
                    self.send(&format!("SELECT {db}"), Awaited::Other);
                }
                let awaited = if is_transaction { Awaited::Other } else { Awaited::Write(number) };
                self.send(&format!("APPEND {name} {number},"), awaited);
            }
            if is_transaction {
                self.send("EXEC", Awaited::Write(number));
            }
            let after = known.iter().copied().chain(self.last_sent.replace(number)).collect();
            history.writes.push(Write { keys, after });
        }
        let (last, other) = (history.writes.len() - 1, rng.u8(..4));
        match rng.u8(..12) {
            0 | 1 => self.send(&format!("WAIT {} 300", rng.u8(1..3)), Awaited::Wait(last)),
            2 => self.send(&format!("SET filler {}", "x".repeat(rng.usize(1..30_000))), Awaited::Other),
            3 => self.send(&format!("SET brief{other} 1 PX {}", rng.u64(1..300)), Awaited::Other),
            4 => self.send(&format!("INCR brief{other}"), Awaited::Other),
            5 => self.send(&format!("GET brief{other}"), Awaited::Other),
            6 => self.send(&format!("RPUSH list{other} {last}"), Awaited::Other),
            7 => self.send(&format!("BLMOVE list{other} list{} LEFT RIGHT 0.2", rng.u8(..4)), Awaited::Other),
            _ => {}
        }
    }

    pub fn read(&mut self, history: &mut History) {
        while let Some(reply) = self.socket.reply() {
            match (self.awaited.pop_front().expect("a reply has a request"), reply) {
                (_, Frame::Error(_)) => self.is_refused = true,
                (Awaited::Write(number), _) => self.last_acknowledged = Some(number),
                (Awaited::Wait(number), Frame::Integer(count)) if !self.is_refused => {
                    history.confirmations.push((number, self.node, count as usize))
                }
                _ => {}
            }
        }
    }
}

impl History {
    pub fn len(&self) -> usize {
        self.writes.len()
    }

    /// Takes the values of [`KEYS`] at one instant, and returns the writes in them.
    pub fn check_state(&mut self, values: &[String]) -> Result<BTreeSet<usize>, String> {
        let mut found = BTreeMap::<usize, BTreeSet<usize>>::new();
        for (key, value) in values.iter().enumerate() {
            let mut previous = None;
            for number in value.split_terminator(',').map(|number| number.parse().expect("it is a number")) {
                let is_new = found.entry(number).or_default().insert(key);
                if !is_new || *self.predecessors.entry((key, number)).or_insert(previous) != previous {
                    return Err(format!("write {number} is out of place in {:?}", KEYS[key]));
                }
                previous = Some(number);
            }
        }
        for (number, keys) in &found {
            let write = &self.writes[*number];
            if *keys != write.keys {
                return Err(format!("write {number} is in keys {keys:?}, and not {:?}", write.keys));
            }
            if let Some(earlier) = write.after.iter().find(|earlier| !found.contains_key(earlier)) {
                return Err(format!("write {number} shows without the earlier {earlier}"));
            }
        }
        Ok(found.into_keys().collect())
    }
}

#[test]
fn states_that_are_no_prefix_are_caught() {
    let writes = [(vec![0, 1], vec![]), (vec![2], vec![0]), (vec![0], vec![])];
    let writes = writes.map(|(keys, after)| Write { keys: keys.into_iter().collect(), after }).into();
    let mut history = History { writes, ..History::default() };
    let mut is_prefix = |values: [&str; 3]| history.check_state(&values.map(String::from)).is_ok();
    assert!(is_prefix(["0,2,", "0,", "1,"]) && is_prefix(["0,", "0,", ""]));
    for values in [["0,", "", ""], ["", "", "1,"], ["2,0,", "0,", ""], ["0,0,", "0,", ""]] {
        assert!(!is_prefix(values), "{values:?}");
    }
}
