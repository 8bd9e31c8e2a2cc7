//! A small blocking client.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

use rustix::net::sockopt::{Timeout, set_socket_timeout};
use slotwise_resp::split_words;

use crate::{Frame, PATIENCE, assert_reply, encode_request, show, wait_until};

trait Socket: Read + Write + AsFd + Send {}
impl<T: Read + Write + AsFd + Send> Socket for T {}

/// Methods that take a `line` split it into arguments as redis-cli does.
pub struct Client {
    socket: Box<dyn Socket>,
    received: Vec<u8>,
    consumed: usize,
}

impl Client {
    pub fn connect(address: impl ToSocketAddrs) -> io::Result<Client> {
        let socket = TcpStream::connect(address)?;
        socket.set_nodelay(true)?;
        Client::over(socket)
    }

    pub fn connect_unix(path: impl AsRef<Path>) -> io::Result<Client> {
        Client::over(UnixStream::connect(path)?)
    }

    /// For a stream that is already open, such as one under TLS.
    pub fn over(socket: impl Read + Write + AsFd + Send + 'static) -> io::Result<Client> {
        for direction in [Timeout::Recv, Timeout::Send] {
            set_socket_timeout(&socket, direction, Some(PATIENCE))?;
        }
        Ok(Client { socket: Box::new(socket), received: Vec::new(), consumed: 0 })
    }

    #[track_caller]
    pub fn call(&mut self, line: &str) -> Frame {
        self.send(line);
        self.read()
    }

    #[track_caller]
    pub fn call_args(&mut self, args: &[impl AsRef<[u8]>]) -> Frame {
        self.send_args(args);
        self.read()
    }

    /// For a connection that may break.
    pub fn try_call(&mut self, line: &str) -> io::Result<Frame> {
        self.try_send([line])?;
        self.try_read()
    }

    pub fn try_send(&mut self, lines: impl IntoIterator<Item: AsRef<str>>) -> io::Result<()> {
        self.socket.write_all(&encode_lines(lines))
    }

    /// Checks the reply against the notation of [`assert_reply`].
    #[track_caller]
    pub fn check(&mut self, line: &str, expected: &str) {
        assert_reply(&self.call(line), expected, line);
    }

    /// The reply, which must be a string.
    #[track_caller]
    pub fn text(&mut self, line: &str) -> String {
        match self.call(line) {
            Frame::Bulk(text) | Frame::Status(text) => String::from_utf8_lossy(&text).into(),
            Frame::Verbatim(text) => String::from_utf8_lossy(&text["txt:".len()..]).into(),
            other => panic!("{line} gave {}, which is not a string", show(&other)),
        }
    }

    /// The reply, which must be an integer or a string that holds one.
    #[track_caller]
    pub fn integer(&mut self, line: &str) -> i64 {
        let reply = show(&self.call(line));
        let Ok(number) = reply.parse() else { panic!("{line} gave {reply}, which is not an integer") };
        number
    }

    /// One field of INFO.
    #[track_caller]
    pub fn info(&mut self, field: &str) -> String {
        let info = self.text("INFO everything debug");
        let value = info.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        let Some(value) = value else { panic!("INFO has no {field}:\n{info}") };
        value.into()
    }

    /// Polls until a field of INFO has this value.
    #[track_caller]
    pub fn await_info(&mut self, field: &str, value: &str) {
        wait_until(&format!("{field}:{value}"), || self.info(field) == value);
    }

    /// Runs BGSAVE to a good end.
    #[track_caller]
    pub fn save_in_background(&mut self) {
        self.check("BGSAVE", r#""Background saving started""#);
        self.await_info("rdb_bgsave_in_progress", "0");
        assert_eq!(self.info("rdb_last_bgsave_status"), "ok");
    }

    /// Waits for the good end of any rewrite of the log that is scheduled or running.
    #[track_caller]
    pub fn await_rewrite(&mut self) {
        self.await_info("aof_rewrite_scheduled", "0");
        self.await_info("aof_rewrite_in_progress", "0");
        assert_eq!(self.info("aof_last_bgrewrite_status"), "ok");
    }

    /// Writes every command at once, then reads every reply.
    #[track_caller]
    pub fn pipeline(&mut self, lines: impl IntoIterator<Item: AsRef<str>>) -> Vec<Frame> {
        let mut count = 0;
        self.send_raw(encode_lines(lines.into_iter().inspect(|_| count += 1)));
        self.read_many(count)
    }

    #[track_caller]
    pub fn send(&mut self, line: &str) {
        self.send_raw(encode_lines([line]));
    }

    #[track_caller]
    pub fn send_args(&mut self, args: &[impl AsRef<[u8]>]) {
        let mut wire = Vec::new();
        encode_request(&mut wire, args);
        self.send_raw(wire);
    }

    #[track_caller]
    pub fn send_raw(&mut self, bytes: impl AsRef<[u8]>) {
        self.try_send_raw(bytes.as_ref()).expect("cannot send");
    }

    pub fn try_send_raw(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.socket.write_all(bytes)
    }

    /// Tells the server that no more requests will come.
    pub fn finish_sending(&mut self) {
        rustix::net::shutdown(&self.socket, rustix::net::Shutdown::Write).expect("cannot shut down");
    }

    #[track_caller]
    pub fn read(&mut self) -> Frame {
        self.try_read().expect("no reply")
    }

    #[track_caller]
    pub fn read_many(&mut self, count: usize) -> Vec<Frame> {
        (0..count).map(|_| self.try_read()).collect::<io::Result<_>>().expect("too few replies")
    }

    pub fn try_read(&mut self) -> io::Result<Frame> {
        loop {
            let mut unread = &self.received[self.consumed..];
            let Ok(frame) = Frame::parse(&mut unread) else {
                let start = &unread[..unread.len().min(200)];
                return Err(io::Error::other(format!("malformed reply: {}", start.escape_ascii())));
            };
            if let Some(frame) = frame {
                self.consumed = self.received.len() - unread.len();
                return Ok(frame);
            }
            self.receive()?;
        }
    }

    /// Waits for the server to close the connection, with no further reply.
    #[track_caller]
    pub fn assert_closed(&mut self) {
        match self.try_read() {
            Ok(reply) => panic!("expected the connection to close, got {}", show(&reply)),
            Err(error) => assert!(
                matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset),
                "expected the connection to close: {error}"
            ),
        }
    }

    fn receive(&mut self) -> io::Result<()> {
        self.received.drain(..std::mem::take(&mut self.consumed));
        let mut chunk = [0; 128 * 1024];
        match self.socket.read(&mut chunk) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(len) => self.received.extend_from_slice(&chunk[..len]),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Err(ErrorKind::TimedOut.into()),
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

fn encode_lines(lines: impl IntoIterator<Item: AsRef<str>>) -> Vec<u8> {
    let mut wire = Vec::new();
    for line in lines {
        let line = line.as_ref();
        let args = split_words(line.as_bytes()).unwrap_or_else(|_| panic!("unbalanced quotes in {line}"));
        encode_request(&mut wire, &args);
    }
    wire
}
