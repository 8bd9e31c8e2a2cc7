//! Every command, with hostile and extreme arguments, on keys of every type. A panic would end the server.
//!
//! Requests follow the syntax in COMMAND DOCS, so that they get past the parsers, and some are then broken.
//! `SEED` and `COUNT` choose other requests, and how many for each command.

use std::io;

use fastrand::Rng;
use slotwise_testkit::{Client, Frame, encode_request, show, show_command};

use crate::slotwise;

/// Commands or subcommands that end the connection or the server, change the rules, or take seconds.
const SPARED: &[&str] = &[
    "shutdown",
    "cluster|meet",
    "debug",
    "config",
    "quit",
    "reset",
    "pfselftest",
    "monitor",
    "client|pause",
    "acl|setuser",
    "client|kill",
    "client|reply",
    "sync",
    "psync",
    "replconf",
];
/// A command with such an argument would connect to whatever it was given.
const ADDRESSES: [&str; 2] = ["host", "ip"];
const REQUESTS_PER_FILLING: usize = 40;

/// A key's name, the commands that make it small, and those that then make it large under that name and a `+`.
const FILLINGS: [(&str, &str, &str); 9] = [
    ("string", "SET @ 1", "SETRANGE @ 20000 a"),
    ("hll", "PFADD @ a b", "PFDEBUG TODENSE @"),
    ("list", "RPUSH @ a b 1 a", "RPUSH @ LONG LONG 2"),
    ("set", "SADD @ 1 2 0", "SADD @ a b LONG"),
    ("hash", "HSETEX @ EX 1000 FIELDS 2 a 1 b x", "HSET @ 1 LONG"),
    ("zset", "ZADD @ 1 a 2 b -inf 1 inf 0", "ZADD @ 1e300 LONG"),
    ("geo", "GEOADD @ 1 1 a 180 85 b", "GEOADD @ 0 0 LONG"),
    ("array", "ARINSERT @ a 1 2", "ARMSET @ 18446744073709551614 9223372036854775807 500 LONG"),
    (
        "stream",
        "XADD @ 1 a 1;XADD @ 2 b 2;XADD @ 3 a 3;XGROUP CREATE @ a 0;XREADGROUP GROUP a a COUNT 2 STREAMS @ >",
        "XDEL @ 1;XADD @ 18446744073709551615-18446744073709551614 a LONG;XGROUP CREATE @ b $",
    ),
];

const NAMES: &str = "a a a b 1";
const SMALL_NUMBERS: &str = "1 1 1 2 2 0 -1 3";
const EXTREMES: &str = "0 -0 -2 63 64 65 255 256 65535 65536 100000 -100000 2147483647 2147483648 -2147483648 \
    4294967295 4294967296 70368744177663 70368744177664 281474976710656 9007199254740993 9223372036854775 \
    1152921504606846976 4611686018427387903 4611686018427387904 -4611686018427387904 9223372036854775806 \
    9223372036854775807 -9223372036854775807 -9223372036854775808 9223372036854775808 18446744073709551614 \
    18446744073709551615 18446744073709551616 0.5 -0.5 180 -180 85.05112878 1e18 1e308 -1e308 5e-324 1e4932 \
    1e-4950 inf -inf nan";
const ODDITIES: &str = "- + * $ > ~ = ( [ (1 (inf [a (b 0-0 1-* (0-0 (1-0 0-18446744073709551615 \
    18446744073709551615-* 18446744073709551615-18446744073709551615 (18446744073709551615-18446744073709551615 \
    i1 u1 u8 u63 i64 u64 i0 # #1 #-1 #9223372036854775807 *->a hash* string* -> nosort [^ \\ (a*)*b a{9999} \
    {} {a} é \0 \r\n  STORE STREAMS FIELDS IDS GET BY";

type Request = Vec<Vec<u8>>;

fn words(line: &str) -> Request {
    line.split([' ', '|']).map(Vec::from).collect()
}

fn items(frame: &Frame) -> &[Frame] {
    match frame {
        Frame::Array(items) | Frame::Set(items) | Frame::Map(items) => items,
        _ => &[],
    }
}

fn field<'a>(map: &'a Frame, name: &str) -> Option<&'a Frame> {
    items(map).chunks(2).find(|pair| show(&pair[0]) == name).map(|pair| &pair[1])
}

fn text(frame: &Frame) -> String {
    let (Frame::Bulk(text) | Frame::Status(text)) = frame else { panic!("{} is not text", show(frame)) };
    String::from_utf8_lossy(text).into()
}

/// A node of a command's syntax.
struct Argument {
    name: String,
    kind: String,
    token: Option<String>,
    flags: Vec<String>,
    parts: Vec<Argument>,
}

impl Argument {
    fn all_of(docs: &Frame) -> Vec<Argument> {
        let list = |docs, name| field(docs, name).map_or(&[][..], items);
        let parse = |docs| Argument {
            name: text(field(docs, "name").unwrap()),
            kind: text(field(docs, "type").unwrap()),
            token: field(docs, "token").map(text),
            flags: list(docs, "flags").iter().map(text).collect(),
            parts: Argument::all_of(docs),
        };
        list(docs, "arguments").iter().map(parse).collect()
    }

    fn is(&self, flag: &str) -> bool {
        self.flags.iter().any(|other| other == flag)
    }

    fn is_address(&self) -> bool {
        ADDRESSES.contains(&&*self.name) || self.parts.iter().any(Argument::is_address)
    }
}

struct Writer<'a> {
    rng: &'a mut Rng,
    /// Names the keys that most arguments get.
    favourite: &'static str,
    /// How often a list repeats, which is also what its count says.
    repeats: usize,
    request: Request,
}

impl Writer<'_> {
    fn one_of(&mut self, words: &str) -> Vec<u8> {
        self.rng.choice(words.split(' ').collect::<Vec<_>>()).unwrap().into()
    }

    fn key(&mut self) -> Vec<u8> {
        let other = self.rng.choice(FILLINGS).unwrap().0;
        let name = if self.rng.u8(..5) == 0 { other } else { self.favourite };
        [name.as_bytes(), &self.one_of("  + + :missing")].concat()
    }

    fn hostile(&mut self) -> Vec<u8> {
        match self.rng.u8(..20) {
            0 => vec![self.rng.u8(..); self.rng.choice([1, 129, 20_000]).unwrap()],
            1 => self.key(),
            2..8 => self.one_of(ODDITIES),
            _ => self.one_of(EXTREMES),
        }
    }

    fn value(&mut self, Argument { name, kind, .. }: &Argument) -> Vec<u8> {
        let is_name = ["group", "consumer", "member", "field"].iter().any(|word| name.contains(word));
        match self.rng.u8(..12) {
            0 => self.hostile(),
            _ if kind == "key" => self.key(),
            _ if name.starts_with("num") => self.repeats.to_string().into(),
            _ if is_name => self.one_of(NAMES),
            2..7 if name == "min" || name == "max" => self.one_of("- + [a (b"),
            _ if name == "encoding" => self.one_of("i1 u8 u63 i64"),
            1..5 => self.hostile(),
            _ => self.one_of(SMALL_NUMBERS),
        }
    }

    fn write(&mut self, argument: &Argument) {
        if argument.is("optional") && self.rng.u8(..5) < 3 {
            return;
        }
        for nth in 0..if argument.is("multiple") { self.repeats } else { 1 } {
            if nth == 0 || argument.is("multiple_token") {
                self.request.extend(argument.token.clone().map(Vec::from));
            }
            match &*argument.kind {
                "pure-token" => {}
                "block" => argument.parts.iter().for_each(|part| self.write(part)),
                "oneof" => {
                    let part = self.rng.choice(&argument.parts).unwrap();
                    self.write(part);
                }
                _ => {
                    let value = self.value(argument);
                    self.request.push(value);
                }
            }
        }
    }

    /// Moves keywords and keys to where a key finder and a parser might read them differently.
    fn spoil(&mut self) {
        let [at, other] = [(); 2].map(|()| self.rng.usize(..self.request.len()));
        let hostile = self.hostile();
        match self.rng.u8(..6) {
            0 => drop(self.request.remove(at)),
            1 => self.request.truncate(at),
            2 => self.request.extend_from_within(at..),
            3 => self.request.swap(at, other),
            4 => self.request[at] = self.request[other].clone(),
            _ => self.request.insert(at, hostile),
        }
    }
}

fn request(rng: &mut Rng, name: &str, syntax: &[Argument], favourite: &'static str) -> Request {
    let mut writer = Writer { repeats: rng.usize(1..4), rng, favourite, request: Vec::new() };
    syntax.iter().for_each(|argument| writer.write(argument));
    while !writer.request.is_empty() && writer.rng.u8(..4) == 0 {
        writer.spoil();
    }
    [words(name), writer.request].concat()
}

fn fill(client: &mut Client) {
    let long = "x".repeat(5000);
    let forms = FILLINGS.iter().flat_map(|(key, first, second)| {
        [first.replace('@', key), format!("{first};{second}").replace('@', &format!("{key}+"))]
    });
    let script = format!("FLUSHALL;{}", forms.collect::<Vec<_>>().join(";")).replace("LONG", &long);
    for reply in client.pipeline(script.split(';')) {
        assert!(!matches!(reply, Frame::Error(_)), "{}", show(&reply));
    }
}

/// RESET undoes what they did to the connection, and marks the end of however many replies they had.
fn run_and_reset(client: &mut Client, requests: &[Request]) -> io::Result<()> {
    let mut wire = Vec::new();
    requests.iter().chain([&words("RESET")]).for_each(|request| encode_request(&mut wire, request));
    client.send_raw(wire);
    while client.try_read()? != Frame::Status(b"RESET".into()) {}
    Ok(())
}

/// The key of the type that a command is for, if it is for one.
fn own_key(group: &str) -> Option<&'static str> {
    let name = match group {
        "bitmap" => "string",
        "hyperloglog" => "hll",
        "sorted-set" => "zset",
        other => other,
    };
    FILLINGS.iter().map(|filling| filling.0).find(|key| *key == name)
}

#[test]
fn no_arguments_end_the_server() {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (seed, count) = (setting("SEED", 1), setting("COUNT", 80));
    // The log makes commands record their effects. The limit keeps the strings that large offsets make small.
    let launch =
        slotwise().set("appendonly", "yes").set("appendfsync", "no").set("proto-max-bulk-len", "1mb");
    let server = launch.set("shards", 4).start();
    let mut client = server.client();
    let mut names: Vec<_> = items(&client.call("COMMAND LIST")).iter().map(text).collect();
    names
        .retain(|name| !SPARED.iter().any(|spared| name == spared || name.split('|').next() == Some(spared)));
    names.sort();
    assert!(names.len() > 250);

    let rng = &mut Rng::with_seed(seed as u64);
    for name in names {
        let docs = client.call(&format!("COMMAND DOCS {name}"));
        let (syntax, group) = (Argument::all_of(&items(&docs)[1]), field(&items(&docs)[1], "group"));
        if syntax.iter().any(Argument::is_address) {
            continue;
        }
        let own_key = own_key(&text(group.unwrap()));
        let blocks = show(&client.call(&format!("COMMAND INFO {name}"))).contains("blocking");
        for nth in 0..if syntax.is_empty() { 1 } else { count } {
            if nth % REQUESTS_PER_FILLING == 0 {
                fill(&mut client);
            }
            let favourite = own_key.unwrap_or(rng.choice(FILLINGS).unwrap().0);
            let request = request(rng, &name, &syntax, favourite);
            let mut parts = vec![words(&format!("HELLO {}", rng.u8(2..=3)))];
            parts.push([words("COMMAND GETKEYSANDFLAGS"), request.clone()].concat());
            // In a transaction, a blocking command returns at once.
            parts.extend(blocks.then(|| words("MULTI")));
            parts.push(request.clone());
            parts.extend(blocks.then(|| words("EXEC")));
            if let Err(error) = run_and_reset(&mut client, &parts) {
                panic!("{error} after {:.500}; SEED={seed}", show_command(&request));
            }
        }
    }
}
