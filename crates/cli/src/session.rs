//! Runs commands: connects when needed, follows redirections, and keeps track of the connection's state.

use std::os::fd::BorrowedFd;

use slotwise_resp::Frame;

use crate::connection::{Connection, Woken};
use crate::endpoint::{Address, Endpoint};
use crate::escape::printable;
use crate::failure::{Failure, Outcome, warn};
use crate::options::Options;
use crate::output::{Output, Style};
use crate::{format, terminal};

const MAX_REDIRECTIONS: usize = 16;

/// Commands whose reply is a page of text.
const PAGES: &[&[&str]] = &[
    &["info"],
    &["lolwut"],
    &["client", "info"],
    &["client", "list"],
    &["cluster", "info"],
    &["cluster", "nodes"],
    &["debug", "client-eviction"],
    &["debug", "htstats"],
    &["debug", "htstats-key"],
    &["latency", "doctor"],
    &["latency", "graph"],
    &["memory", "doctor"],
    &["memory", "malloc-stats"],
];

/// Whether a command begins with these words, in any case.
pub fn begins(args: &[Vec<u8>], words: &[&str]) -> bool {
    args.len() >= words.len()
        && args.iter().zip(words).all(|(arg, word)| arg.eq_ignore_ascii_case(word.as_bytes()))
}

/// What the server forgets when the connection ends.
#[derive(Default)]
struct State {
    database: u32,
    /// Inside MULTI, the database that the queued commands will leave selected.
    transaction: Option<u32>,
    subscriptions: i64,
    shard_subscriptions: i64,
    /// Whether the connection has been seen to speak RESP3.
    has_pushes: bool,
}

pub struct Session<'a> {
    pub output: Output<'a>,
    options: &'a Options,
    endpoint: Endpoint,
    connection: Option<Connection>,
    state: State,
}

impl<'a> Session<'a> {
    pub fn new(options: &'a Options) -> Outcome<Self> {
        let (output, endpoint) = (Output::new(options)?, Endpoint::new(options)?);
        Ok(Session { output, options, endpoint, connection: None, state: State::default() })
    }

    pub fn address(&self) -> &Address {
        &self.endpoint.address
    }

    pub fn is_connected(&self) -> bool {
        self.connection.is_some()
    }

    pub fn is_subscribed(&self) -> bool {
        self.state.subscriptions > 0 || self.state.shard_subscriptions > 0
    }

    pub fn in_transaction(&self) -> bool {
        self.state.transaction.is_some()
    }

    pub fn prompt(&self) -> String {
        if !self.is_connected() {
            return "not connected> ".into();
        }
        let kind = if matches!(self.address(), Address::Unix(_)) { "redis " } else { "" };
        let database = match self.state.transaction.unwrap_or(self.state.database) {
            0 => String::new(),
            number => format!("[{number}]"),
        };
        let transaction = if self.in_transaction() { "(TX)" } else { "" };
        let subscribed = if self.is_subscribed() { "(subscribed mode)" } else { "" };
        printable(format!("{kind}{}{database}{transaction}{subscribed}> ", self.address()))
    }

    pub fn disconnect(&mut self) {
        self.connection = None;
        self.state = State::default();
    }

    pub fn move_to(&mut self, address: Address) {
        self.disconnect();
        self.endpoint.address = address;
    }

    /// Connects if need be.
    pub fn connection(&mut self) -> Outcome<&mut Connection> {
        if !self.is_connected() {
            let mut connection = Connection::open(&self.endpoint)?;
            if let Some(credentials) = &self.endpoint.credentials {
                let args = [&[b"AUTH".to_vec()], &credentials[..]].concat();
                warn_if_refused("AUTH", &connection.call(&args)?);
            }
            self.select_database(&mut connection)?;
            if self.options.resp3 || (matches!(self.output.style, Style::Json(_)) && !self.options.resp2) {
                warn_if_refused("HELLO 3", &connection.call(&["HELLO", "3"])?);
            }
            if let Some(name) = &self.options.name {
                warn_if_refused("CLIENT SETNAME", &connection.call(&["CLIENT", "SETNAME", name])?);
            }
            self.connection = Some(connection);
        }
        Ok(self.connection.as_mut().expect("connected above"))
    }

    /// Selects the wanted database, so that no command runs in another.
    fn select_database(&mut self, connection: &mut Connection) -> Outcome {
        let wanted = self.endpoint.database;
        if self.state.database != wanted {
            match connection.call(&["SELECT", &wanted.to_string()])? {
                // Every command is refused until AUTH, after which this is tried again.
                Frame::Error(error) if error.starts_with(b"NOAUTH") => {}
                Frame::Error(error) => {
                    return Err(Failure::Fatal(format!("SELECT {wanted} failed: {}", printable(error))));
                }
                _ => self.state.database = wanted,
            }
        }
        Ok(())
    }

    /// For the program's own questions, to which an error reply is a failure.
    pub fn ask(&mut self, args: &[impl AsRef<[u8]>]) -> Outcome<Frame> {
        match self.connection()?.call(args).inspect_err(|_| self.disconnect())? {
            Frame::Error(error) => Err(Failure::Fatal(format!("ERROR: {}", printable(error)))),
            reply => Ok(reply),
        }
    }

    /// Runs the user's command and prints its replies.
    pub fn run(&mut self, args: &[Vec<u8>], times: u64) -> Outcome {
        for _ in 0..times {
            self.run_once(args).inspect_err(|_| self.disconnect())?;
            self.output.flush()?;
            self.options.interval.map_or(Ok(()), terminal::pause)?;
        }
        Ok(())
    }

    fn run_once(&mut self, args: &[Vec<u8>]) -> Outcome {
        self.connection()?;
        let reply = match self.follow_redirections(args) {
            Err(Failure::Disconnected(_)) if begins(args, &["shutdown"]) => {
                self.disconnect();
                return Ok(());
            }
            reply => reply?,
        };
        match &reply {
            Frame::Error(error) if self.options.stop_at_error => {
                return Err(Failure::Fatal(printable(error)));
            }
            _ if PAGES.iter().any(|words| begins(args, words)) => self.output.page(&reply)?,
            _ => self.output.reply(&reply)?,
        }
        if begins(args, &["monitor"]) && matches!(&reply, Frame::Status(status) if status == b"OK") {
            return self.print_arrivals(None);
        }
        self.track(args, &reply)
    }

    fn follow_redirections(&mut self, args: &[Vec<u8>]) -> Outcome<Frame> {
        for _ in 0..=MAX_REDIRECTIONS {
            let reply = self.request(args)?;
            // On another connection, a command of a transaction would run at once and by itself.
            let follows = self.options.cluster && !self.in_transaction();
            let Some(to) = Redirection::parse(&reply).filter(|_| follows) else { return Ok(reply) };
            let host = match (to.host, self.address()) {
                ("", Address::Tcp { host, .. }) => host.clone(),
                (host, _) => host.into(),
            };
            if self.options.command.is_empty() && self.options.eval.is_none() {
                let notice = format!("-> Redirected to slot [{}] located at {host}:{}\n", to.slot, to.port);
                self.output.show(printable(notice))?;
            }
            self.move_to(Address::Tcp { host, port: to.port });
            if to.kind == "ASK" {
                self.connection()?.call(&["ASKING"])?;
            }
        }
        Err(Failure::Disconnected(format!("Error: More than {MAX_REDIRECTIONS} redirections")))
    }

    /// Returns the command's last reply, having printed whatever came before it.
    fn request(&mut self, args: &[Vec<u8>]) -> Outcome<Frame> {
        self.connection()?.queue_command(args);
        let name = args[0].to_ascii_lowercase();
        let about_channels = name.ends_with(b"subscribe") && !self.in_transaction();
        let mut confirmations = args.len().saturating_sub(1).max(1);
        loop {
            let reply = self.connection()?.receive()?;
            let listening = about_channels || self.is_subscribed();
            match self.note_event(&reply, listening) {
                Some(kind) if kind == name && confirmations == 1 => return Ok(reply),
                Some(kind) => {
                    confirmations -= usize::from(kind == name);
                    self.output.reply(&reply)?;
                }
                None if matches!(reply, Frame::Push(_)) => self.output.push(&reply)?,
                None => return Ok(reply),
            }
            self.output.flush()?;
        }
    }

    /// Returns the kind of a pub/sub message or confirmation, and keeps the counts of subscriptions.
    fn note_event<'r>(&mut self, reply: &'r Frame, listening: bool) -> Option<&'r [u8]> {
        let [Frame::Bulk(kind), _, .., last] = format::elements(reply) else { return None };
        // In RESP3 an array is a command's reply, whatever it holds.
        let is_event = match reply {
            Frame::Push(_) => true,
            _ => listening && !self.state.has_pushes,
        };
        self.state.has_pushes |= matches!(reply, Frame::Push(_));
        match (&kind[..], last) {
            _ if !is_event => return None,
            (b"ssubscribe" | b"sunsubscribe", Frame::Integer(count)) => {
                self.state.shard_subscriptions = *count
            }
            (kind, Frame::Integer(count)) if kind.ends_with(b"subscribe") => {
                self.state.subscriptions = *count
            }
            (kind, _) if kind.ends_with(b"message") => {}
            _ => return None,
        }
        Some(kind)
    }

    fn track(&mut self, args: &[Vec<u8>], reply: &Frame) -> Outcome {
        let state = &mut self.state;
        match (&args[0].to_ascii_lowercase()[..], reply) {
            (b"exec", Frame::Array(_)) if let Some(database) = state.transaction.take() => {
                (state.database, self.endpoint.database) = (database, database);
            }
            (b"exec", _) => state.transaction = None,
            (_, Frame::Error(_)) => {}
            (b"discard", _) => state.transaction = None,
            (b"multi", _) => state.transaction = Some(state.database),
            (b"reset", _) => (*state, self.endpoint.database) = (State::default(), 0),
            (b"select", _) if let Some(database) = args.get(1).and_then(|arg| number(arg)) => {
                match &mut state.transaction {
                    Some(queued) => *queued = database,
                    None => (state.database, self.endpoint.database) = (database, database),
                }
            }
            (name @ (b"auth" | b"hello"), _) if state.transaction.is_none() => {
                if name == b"auth" {
                    self.endpoint.credentials = Some(args[1..].to_vec());
                } else {
                    state.has_pushes = matches!(reply, Frame::Map(_));
                }
                let mut connection = self.connection.take().expect("it has just replied");
                self.select_database(&mut connection)?;
                self.connection = Some(connection);
            }
            _ => {}
        }
        Ok(())
    }

    /// Prints what the server sends, until `input` has something to read.
    pub fn print_arrivals(&mut self, input: Option<BorrowedFd>) -> Outcome {
        loop {
            self.print_received()?;
            if self.await_arrival(input)? == Woken::Input {
                return Ok(());
            }
        }
    }

    pub fn print_received(&mut self) -> Outcome {
        while let Some(reply) = self.connection()?.take()? {
            self.note_event(&reply, true);
            self.output.reply(&reply)?;
        }
        self.output.flush()
    }

    pub fn await_arrival(&mut self, input: Option<BorrowedFd>) -> Outcome<Woken> {
        self.connection()?.exchange(input, None)
    }
}

fn warn_if_refused(command: &str, reply: &Frame) {
    if let Frame::Error(error) = reply {
        warn(format!("{command} failed: {}", printable(error)));
    }
}

pub fn number<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

struct Redirection<'a> {
    kind: &'a str,
    slot: &'a str,
    /// Empty for the host that sent it.
    host: &'a str,
    port: u16,
}

impl Redirection<'_> {
    fn parse(reply: &Frame) -> Option<Redirection<'_>> {
        let Frame::Error(error) = reply else { return None };
        let words = Vec::from_iter(str::from_utf8(error).ok()?.split(' '));
        let [kind @ ("MOVED" | "ASK"), slot, address] = words[..] else { return None };
        let (host, port) = address.rsplit_once(':')?;
        Some(Redirection { kind, slot, host, port: port.parse().ok()? })
    }
}
