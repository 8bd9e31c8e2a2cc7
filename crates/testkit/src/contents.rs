//! All that a server holds, in a form that is the same whatever its encodings, shard count and clock.

use std::collections::BTreeMap;

use crate::{Client, Frame, Server, show};

const DATABASES: usize = 16;
/// The fields of XINFO that no log keeps: layout, statistics, and what the clock changes.
const UNKEPT: [&str; 5] = ["radix-tree-", "seen-time", "active-time", "pids-", "iids-"];
/// Those that Redis 7.0 and Valkey lack, or work out in another way.
const UNSHARED: [&str; 4] = ["idmp-", "nacked-", "lag", "entries-read"];

/// Each key's deadline and value, by database and name.
pub struct Contents(BTreeMap<(usize, String), String>);

impl Contents {
    /// Nothing may be about to expire.
    pub fn of(server: &Server) -> Contents {
        Contents::without(server, &UNKEPT)
    }

    /// What every peer shows alike.
    pub fn shared(server: &Server) -> Contents {
        Contents::without(server, &[&UNKEPT[..], &UNSHARED].concat())
    }

    fn without(server: &Server, unkept: &[&str]) -> Contents {
        let (mut client, mut contents) = (server.client(), BTreeMap::new());
        let has_field_deadlines = !client.info("redis_version").starts_with("7.0.");
        for db in 0..DATABASES {
            client.check(&format!("SELECT {db}"), "OK");
            for name in items(client.call("KEYS *")) {
                let mut key =
                    KeyReader { client: &mut client, name: bytes(&name), unkept, has_field_deadlines };
                if let Some(value) = key.value() {
                    let deadline = show(&key.call("PEXPIRETIME {key}"));
                    contents.insert((db, show(&name)), format!("until {deadline}: {}", show(&value)));
                }
            }
        }
        Contents(contents)
    }

    pub fn key_count(&self) -> usize {
        self.0.len()
    }

    #[track_caller]
    pub fn assert_same(&self, expected: &Contents, context: &str) {
        for place in self.0.keys().chain(expected.0.keys()) {
            let [found, expected] =
                [self, expected].map(|all| all.0.get(place).map_or("missing", |text| text));
            assert!(
                found == expected,
                "{context}: {place:?} is\n{found:.4000}\nbut should be\n{expected:.4000}"
            );
        }
    }
}

struct KeyReader<'a> {
    client: &'a mut Client,
    name: &'a [u8],
    unkept: &'a [&'a str],
    has_field_deadlines: bool,
}

impl KeyReader<'_> {
    fn call(&mut self, line: &str) -> Frame {
        self.call_with(line, &[])
    }

    fn call_with(&mut self, line: &str, more: &[&[u8]]) -> Frame {
        let words = line.split(' ').map(|word| if word == "{key}" { self.name } else { word.as_bytes() });
        let reply = self.client.call_args(&words.chain(more.iter().copied()).collect::<Vec<_>>());
        assert!(!matches!(reply, Frame::Error(_)), "{line} gave {}", show(&reply));
        reply
    }

    /// None for a hash whose fields have all expired.
    fn value(&mut self) -> Option<Frame> {
        let kind = self.call("TYPE {key}");
        let mut parts = match &*show(&kind) {
            "string" => vec![self.call("GET {key}")],
            "list" => items(self.call("LRANGE {key} 0 -1")),
            "set" => sorted(items(self.call("SMEMBERS {key}"))),
            "zset" => self.scored_members(),
            "hash" | "none" => Some(sorted(self.fields())).filter(|fields| !fields.is_empty())?,
            "array" => vec![self.call("ARSCAN {key} 0 18446744073709551614"), self.call("ARNEXT {key}")],
            "stream" => vec![without_unkept(self.call("XINFO STREAM {key} FULL COUNT 0"), self.unkept)],
            other => panic!("cannot read a {other}"),
        };
        parts.insert(0, kind);
        Some(Frame::Array(parts))
    }

    /// Only the large form keeps the sign of a zero, here as in Redis.
    fn scored_members(&mut self) -> Vec<Frame> {
        let mut pairs = items(self.call("ZRANGE {key} 0 -1 WITHSCORES"));
        for score in pairs.iter_mut().skip(1).step_by(2) {
            *score = Frame::Bulk((show(score).parse::<f64>().unwrap() + 0.0).to_string().into());
        }
        pairs
    }

    fn fields(&mut self) -> Vec<Frame> {
        let pairs = items(self.call("HGETALL {key}"));
        let with_deadline = |pair: &[Frame]| {
            let deadline = match self.has_field_deadlines {
                true => self.call_with("HPEXPIRETIME {key} FIELDS 1", &[bytes(&pair[0])]),
                false => Frame::Array(vec![Frame::Integer(-1)]),
            };
            Frame::Array([pair, &[deadline]].concat())
        };
        pairs.chunks(2).map(with_deadline).collect()
    }
}

fn without_unkept(frame: Frame, unkept: &[&str]) -> Frame {
    let Frame::Array(items) = frame else { return frame };
    let (mut items, mut kept) = (items.into_iter(), Vec::new());
    while let Some(item) = items.next() {
        match &item {
            Frame::Bulk(name) if unkept.iter().any(|start| name.starts_with(start.as_bytes())) => {
                _ = items.next()
            }
            _ => kept.push(without_unkept(item, unkept)),
        }
    }
    Frame::Array(kept)
}

fn sorted(mut items: Vec<Frame>) -> Vec<Frame> {
    items.sort();
    items
}

fn items(frame: Frame) -> Vec<Frame> {
    let Frame::Array(items) = frame else { panic!("expected an array, got {}", show(&frame)) };
    items
}

fn bytes(frame: &Frame) -> &[u8] {
    let Frame::Bulk(bytes) = frame else { panic!("expected a string, got {}", show(frame)) };
    bytes
}
