//! The receiving end, from a new connection to the first byte of the stream.

use std::collections::VecDeque;

use slotwise_config::Config;
use slotwise_resp::encode_request;

use crate::point::is_id;
use crate::replica::OWN_CAPABILITY;
use crate::{ID_LEN, Point};

const MAX_LINE_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    Follow,
    /// The other server is our replica, and must first become a primary.
    ChangePlaces,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Event<'a> {
    Send(Vec<u8>),
    /// The stream follows, from where it stopped. It may have another id.
    Resumed(Option<String>),
    /// A snapshot follows. Its database is in the snapshot.
    Restarted(Point),
    /// Some bytes that are not the snapshot's may follow its end.
    Snapshot(&'a [u8]),
    /// The stream follows, once the snapshot has been acknowledged.
    SnapshotEnded,
}

enum Stage {
    /// The commands that have not been answered.
    Greeting(VecDeque<&'static str>),
    Asked,
    BeforeSnapshot,
    Sized {
        left: u64,
    },
    Marked {
        mark: Vec<u8>,
        tail: Vec<u8>,
    },
}

pub struct Handshake {
    stage: Stage,
    line: Vec<u8>,
    psync: Vec<u8>,
}

impl Handshake {
    /// Also returns the first bytes to send.
    pub fn new(config: &Config, point: Option<Point>, intent: Intent) -> (Handshake, Vec<u8>) {
        let (mut bytes, mut awaited) = (Vec::new(), VecDeque::new());
        let mut send = |name: &'static str, args: &[&[u8]]| {
            encode_request(&mut bytes, &[&[name.as_bytes()], args].concat());
            awaited.push_back(name);
        };
        match (&config.masteruser[..], &config.masterauth[..]) {
            (_, []) => {}
            ([], password) => send("AUTH", &[password]),
            (user, password) => send("AUTH", &[user, password]),
        }
        send("PING", &[]);
        let port = match config.replica_announce_port {
            0 if config.tls_replication && config.tls_port != 0 => config.tls_port,
            0 => config.port,
            announced => announced,
        };
        send("REPLCONF", &[b"listening-port", port.to_string().as_bytes()]);
        if !config.replica_announce_ip.is_empty() {
            send("REPLCONF", &[b"ip-address", &config.replica_announce_ip]);
        }
        send("REPLCONF", &[b"capa", b"eof", b"capa", b"psync2", b"capa", OWN_CAPABILITY.as_bytes()]);
        // Without it, Valkey writes a snapshot that cannot hold the deadlines of fields. Redis just refuses it.
        send("REPLCONF", &[b"version", b"9.1.0"]);

        let (id, offset) = point.map_or(("?".into(), -1), |point| (point.id, point.offset as i64 + 1));
        let words = ["PSYNC", &id, &offset.to_string(), "FAILOVER"];
        let mut psync = Vec::new();
        encode_request(&mut psync, &words[..if intent == Intent::Follow { 3 } else { 4 }]);
        (Handshake { stage: Stage::Greeting(awaited), line: Vec::new(), psync }, bytes)
    }

    /// Consumes `input` up to the next event. The error says why the link must be closed.
    pub fn receive<'a>(&mut self, input: &mut &'a [u8]) -> Result<Option<Event<'a>>, String> {
        loop {
            match &mut self.stage {
                Stage::Sized { left: 0 } => return Ok(Some(Event::SnapshotEnded)),
                Stage::Marked { mark, tail } if mark == tail => return Ok(Some(Event::SnapshotEnded)),
                _ if input.is_empty() => return Ok(None),
                Stage::Sized { left } => {
                    let bytes = input.split_off(..input.len().min(*left as usize)).expect("they are there");
                    *left -= bytes.len() as u64;
                    return Ok(Some(Event::Snapshot(bytes)));
                }
                Stage::Marked { tail, .. } => {
                    tail.extend_from_slice(&input[input.len().saturating_sub(ID_LEN)..]);
                    tail.drain(..tail.len().saturating_sub(ID_LEN));
                    return Ok(Some(Event::Snapshot(std::mem::take(input))));
                }
                _ => {
                    if let Some(event) =
                        self.take_line(input)?.map(|line| self.answer(&line)).transpose()?.flatten()
                    {
                        return Ok(Some(event));
                    }
                }
            }
        }
    }

    /// Empty lines only keep the link alive.
    fn take_line(&mut self, input: &mut &[u8]) -> Result<Option<String>, String> {
        let len = input.iter().position(|&byte| byte == b'\n').map_or(input.len(), |at| at + 1);
        if self.line.len() + len > MAX_LINE_BYTES {
            return Err("it does not speak Redis's protocol".into());
        }
        self.line.extend_from_slice(input.split_off(..len).expect("they are there"));
        let line = self.line.ends_with(b"\n").then(|| std::mem::take(&mut self.line));
        Ok(line.map(|line| line.trim_ascii_end().escape_ascii().to_string()).filter(|line| !line.is_empty()))
    }

    fn answer(&mut self, line: &str) -> Result<Option<Event<'static>>, String> {
        let words: Vec<_> = line.split(' ').collect();
        match (&mut self.stage, &words[..]) {
            (Stage::Greeting(awaited), [code, ..]) => {
                match (awaited.pop_front().expect("a reply is awaited"), *code) {
                    _ if line.starts_with('+') => {}
                    // The rest of an error may quote the password.
                    ("AUTH", _) => return Err(format!("it refuses masteruser and masterauth ({code:.16})")),
                    ("PING", "-NOAUTH") => return Err("it needs a password: set masterauth".into()),
                    ("PING", "-NOPERM") => {}
                    ("REPLCONF", _) if line.starts_with('-') => {}
                    (name, _) => return Err(format!("it answers {name} with {line}")),
                }
                Ok(awaited.is_empty().then(|| {
                    self.stage = Stage::Asked;
                    Event::Send(std::mem::take(&mut self.psync))
                }))
            }
            (Stage::Asked, ["+CONTINUE"]) => Ok(Some(Event::Resumed(None))),
            (Stage::Asked, ["+CONTINUE", id]) if is_id(id) => Ok(Some(Event::Resumed(Some((*id).into())))),
            (Stage::Asked, ["+FULLRESYNC", id, offset])
                if let Some(point) = Point::parse(id, offset, "0") =>
            {
                self.stage = Stage::BeforeSnapshot;
                Ok(Some(Event::Restarted(point)))
            }
            (Stage::BeforeSnapshot, _)
                if let Some(mark) = line.strip_prefix("$EOF:").filter(|mark| is_id(mark)) =>
            {
                self.stage = Stage::Marked { mark: mark.into(), tail: Vec::new() };
                Ok(None)
            }
            (Stage::BeforeSnapshot, _)
                if let Some(left) = line.strip_prefix('$').and_then(|len| len.parse().ok()) =>
            {
                self.stage = Stage::Sized { left };
                Ok(None)
            }
            _ => Err(format!("it answers PSYNC with {line}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "0123456789012345678901234567890123456789";
    const GREETED: &str = "+PONG\r\n+OK\r\n+OK\r\n-ERR unknown\r\n";

    /// The snapshot, and what is left for the stream.
    fn follow(wire: &[u8], piece_len: usize) -> Result<(Vec<u8>, Vec<u8>), String> {
        let (mut handshake, mut snapshot) =
            (Handshake::new(&Config::default(), None, Intent::Follow).0, Vec::new());
        for (count, mut piece) in (1..).zip(wire.chunks(piece_len)) {
            while let Some(event) = handshake.receive(&mut piece)? {
                match event {
                    Event::Snapshot(bytes) => snapshot.extend_from_slice(bytes),
                    Event::SnapshotEnded | Event::Resumed(_) => {
                        return Ok((
                            snapshot,
                            [piece, wire.get(count * piece_len..).unwrap_or_default()].concat(),
                        ));
                    }
                    Event::Send(_) | Event::Restarted(_) => {}
                }
            }
        }
        Err("cut short".into())
    }

    #[test]
    fn the_stream_begins_at_the_right_byte_however_the_input_is_cut() {
        for (wire, snapshot, rest) in [
            (format!("{GREETED}+CONTINUE {ID}\r\n*1"), String::new(), "*1"),
            (format!("{GREETED}\n+FULLRESYNC {ID} 7\r\n\n\n$5\r\nRE\nIS*1"), "RE\nIS".into(), "*1"),
            (format!("{GREETED}+FULLRESYNC {ID} 7\r\n$EOF:{ID}\r\nREDIS{ID}"), format!("REDIS{ID}"), ""),
        ] {
            for piece_len in 1..=wire.len() {
                assert_eq!(follow(wire.as_bytes(), piece_len), Ok((snapshot.clone().into(), rest.into())));
            }
        }
    }

    #[test]
    fn damaged_answers_never_panic() {
        let wire = format!("{GREETED}+FULLRESYNC {ID} 7\r\n$5\r\nREDIS*1").into_bytes();
        let mut rng = fastrand::Rng::with_seed(1);
        let refused = (0..5000).filter(|_| {
            let mut wire = wire.clone();
            (0..rng.usize(1..4)).for_each(|_| *rng.choice(&mut wire).unwrap() = rng.u8(..));
            follow(&wire, rng.usize(1..40)).is_err()
        });
        assert!(refused.count() > 1000);
    }

    #[test]
    fn a_refused_password_is_not_quoted() {
        let config = Config { masterauth: b"sesame".into(), ..Config::default() };
        let mut handshake = Handshake::new(&config, None, Intent::Follow).0;
        let refusal = handshake.receive(&mut &b"-ERR unknown command 'AUTH', with args 'sesame'\r\n"[..]);
        assert_eq!(refusal, Err("it refuses masteruser and masterauth (-ERR)".into()));
    }
}
