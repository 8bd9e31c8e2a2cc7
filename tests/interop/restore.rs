//! Restores the DUMP payloads of Redis and Valkey in Slotwise, and compares contents.

use std::collections::BTreeSet;

use slotwise_testkit::generate::{FAMILIES, Generator};
use slotwise_testkit::{Client, Frame, Peer, Server, show, show_command};

use crate::differential::command;
use crate::dump::{compare, elements_at_boundaries, read_back, run_round};
use crate::slotwise;

const ROUNDS: usize = 12;

struct Pair {
    peer: Peer,
    ours: Client,
    theirs: Client,
    /// The type numbers that have been restored.
    types: BTreeSet<u8>,
    _servers: [Server; 2],
}

impl Pair {
    fn start(peer: Peer) -> Pair {
        let servers =
            [slotwise(), peer.launch()].map(|launch| launch.set("enable-debug-command", "yes").start());
        let [ours, theirs] = servers.each_ref().map(Server::client);
        Pair { peer, ours, theirs, types: BTreeSet::new(), _servers: servers }
    }

    fn copy(&mut self, key: &[u8]) {
        let mut ask = |line| self.theirs.call_args(&command(line, key));
        let Frame::Bulk(payload) = ask("DUMP {key}") else { panic!("no payload") };
        let (kind, deadline) = (show(&ask("TYPE {key}")), show(&ask("PEXPIRETIME {key}")).replace("-1", "0"));
        let restore = [b"RESTORE", key, deadline.as_bytes(), &payload, b"REPLACE", b"ABSTTL"];
        assert_eq!(show(&self.ours.call_args(&restore)), "OK", "{:.500}", show_command(&restore));
        self.types.insert(payload[0]);
        let lines = match (self.peer, kind.as_str()) {
            (Peer::Redis, _) => read_back(&kind),
            // Valkey's digest leaves out the deadlines of fields, and its XINFO has other fields and lags.
            (Peer::Valkey, "hash") => vec!["HGETALL {key}", "HPEXPIRETIME {key} FIELDS 3 a b c"],
            (Peer::Valkey, "stream") => vec!["XRANGE {key} - +", "XPENDING {key} g"],
            _ => vec!["DEBUG DIGEST-VALUE {key}"],
        };
        compare(&mut self.ours, &mut self.theirs, &lines, key);
    }

    /// Makes the key `k` afresh on the peer, and copies it after each line.
    fn copy_after(&mut self, lines: &[&str]) {
        self.theirs.call("DEL k");
        for line in lines {
            let reply = self.theirs.call(line);
            assert!(!matches!(reply, Frame::Error(_)), "{line:.100}: {}", show(&reply));
            self.copy(b"k");
        }
    }
}

#[test]
fn generated_values_of_every_type_and_encoding_are_restored() {
    for (peer, expected) in [
        (Peer::Redis, &[0, 2, 4, 5, 11, 16, 17, 18, 20, 24, 25, 27, 28][..]),
        (Peer::Valkey, &[0, 2, 4, 5, 11, 16, 17, 18, 20, 21, 22]),
    ] {
        let mut types = BTreeSet::new();
        for family in FAMILIES.iter().filter(|family| !family.read_back.is_empty()) {
            let (mut pair, mut generator) = (Pair::start(peer), Generator::new(1, [*family]));
            for (name, value) in family.settings {
                pair.theirs.call(&format!("CONFIG SET {name} {value}"));
            }
            for _ in 0..ROUNDS {
                run_round(&mut pair.theirs, &mut generator).iter().for_each(|key| pair.copy(key));
            }
            types.append(&mut pair.types);
        }
        assert_eq!(Vec::from_iter(types), expected, "{peer:?}");
    }
}

#[test]
fn elements_at_every_boundary_of_size_are_restored() {
    for mut pair in [Peer::Redis, Peer::Valkey].map(Pair::start) {
        pair.theirs.check("CONFIG SET list-max-listpack-size -4", "OK");
        for element in elements_at_boundaries() {
            for line in ["SET k $", "RPUSH k $ a $", "SADD k $", "ZADD k 1 $", "HSET k $ $", "XADD k 1-1 $ $"]
            {
                pair.copy_after(&[&line.replace('$', &element)]);
            }
        }
    }
}

#[test]
fn the_fields_of_valkey_keep_their_deadlines() {
    Pair::start(Peer::Valkey).copy_after(&["HSET k a 1 b 2 c 3", "HEXPIRE k 5000 FIELDS 2 a c"]);
}

#[test]
fn a_restored_stream_carries_on_as_in_redis() {
    let mut pair = Pair::start(Peer::Redis);
    pair.copy_after(&[
        "XADD k 1-18446744073709551615 f v",
        "XADD k 2-0 g w h x",
        "XADD k 3-0 f v",
        "XGROUP CREATE k group 0",
        "XREADGROUP GROUP group busy STREAMS k >",
        "XDEL k 2-0",
        "XCFGSET k IDMP-DURATION 5000 IDMP-MAXSIZE 2",
        "XADD k IDMP producer z * f v",
        "XADD k IDMP producer a * f v",
        "XNACK k group FAIL IDS 2 3-0 1-18446744073709551615",
    ]);
    let uses = [
        "XADD {key} 9000000000000-0 f v",
        "XADD {key} IDMP producer z * f v",
        "XADD {key} IDMP producer new * f v",
        "XADD {key} IDMP producer a * f v",
        "XADD {key} IDMP producer z * f v",
        "XREADGROUP GROUP group other COUNT 1 CLAIM 0 STREAMS {key} >",
    ];
    compare(&mut pair.ours, &mut pair.theirs, &uses, b"k");
}

#[test]
fn the_numbers_in_an_array_get_their_text_back() {
    let (mut pair, mut rng) = (Pair::start(Peer::Redis), fastrand::Rng::with_seed(1));
    let mut elements = vec!["0.0".to_owned(), "-0.0".to_owned(), "-7".to_owned()];
    for _ in 0..1000 {
        // At most 15 digits: past those, Redis rarely spells the same double in another way.
        let number = f64::from(rng.i16(..)) * 2_f64.powi(rng.i32(-14..34));
        let scientific = format!("{number:e}").replace('e', "e+").replace("+-", "-");
        elements.extend([format!("{number}"), format!("{number:.1}"), scientific]);
    }
    pair.copy_after(&[&format!("ARINSERT k {}", elements.join(" ")), "ARSEEK k 18446744073709551615"]);
    compare(&mut pair.ours, &mut pair.theirs, &["ARGETRANGE {key} 0 3002", "ARNEXT {key}"], b"k");
}
