//! One connection to the metrics port: a request, its response, and the close.

use std::io::{self, BufRead, ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr};
use std::time::{Duration, Instant};

use mio::net::TcpStream;

use super::http::{self, MAX_REQUEST_BYTES, Method, Page, Response};

/// For the request to come, for the cores to report, and for the response to be taken.
const STAGE_TIME: Duration = Duration::from_secs(5);
/// What a client may send after its request before it is cut off.
const MAX_IGNORED_BYTES: u64 = 64 * 1024;

enum Stage {
    Reading(Vec<u8>),
    Waiting,
    /// What is left to send.
    Writing(io::Cursor<Vec<u8>>),
    /// Closing with input unread would reset the connection, and could lose the response.
    Draining {
        bytes_left: u64,
    },
}

pub(super) struct Exchange {
    stream: TcpStream,
    peer: Option<SocketAddr>,
    method: Method,
    stage: Stage,
    deadline: Instant,
}

impl Exchange {
    pub fn new(stream: TcpStream, peer: Option<SocketAddr>) -> Exchange {
        let (stage, deadline) = (Stage::Reading(Vec::new()), Instant::now() + STAGE_TIME);
        Exchange { stream, peer, method: Method::Get, stage, deadline }
    }

    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.stage, Stage::Waiting)
    }

    pub fn respond(&mut self, response: &Response) {
        self.begin(Stage::Writing(io::Cursor::new(response.to_bytes(self.method))));
    }

    fn begin(&mut self, stage: Stage) {
        (self.stage, self.deadline) = (stage, Instant::now() + STAGE_TIME);
    }

    /// Goes as far as it can without waiting. Returns false when the connection should close.
    pub fn advance(&mut self, answer: impl Fn(Page, Option<SocketAddr>) -> Option<Response>) -> bool {
        if Instant::now() >= self.deadline {
            if !self.is_waiting() {
                return false;
            }
            self.respond(&Response::unavailable("the cores did not report in time"));
        }
        loop {
            if let Err(error) = self.step(&answer) {
                return error.kind() == ErrorKind::WouldBlock;
            }
        }
    }

    fn step(&mut self, answer: impl Fn(Page, Option<SocketAddr>) -> Option<Response>) -> io::Result<()> {
        let mut buffer = [0; MAX_REQUEST_BYTES];
        match &mut self.stage {
            Stage::Reading(request) => {
                let count = moved(self.stream.read(&mut buffer[request.len()..]))?;
                request.extend(&buffer[request.len()..][..count]);
                let Some((method, page)) = http::parse(request) else { return Ok(()) };
                self.method = method;
                match page.map_or_else(Some, |page| answer(page, self.peer)) {
                    Some(response) => self.respond(&response),
                    None => self.begin(Stage::Waiting),
                }
            }
            Stage::Waiting => return Err(ErrorKind::WouldBlock.into()),
            Stage::Writing(response) => match response.fill_buf()? {
                [] => {
                    self.stream.shutdown(Shutdown::Write)?;
                    self.stage = Stage::Draining { bytes_left: MAX_IGNORED_BYTES };
                }
                rest => {
                    let count = moved(self.stream.write(rest))?;
                    response.consume(count);
                }
            },
            Stage::Draining { bytes_left } => {
                *bytes_left -= moved((&self.stream).take(*bytes_left).read(&mut buffer))? as u64;
            }
        }
        Ok(())
    }
}

/// Makes an error of the stream's end.
fn moved(count: io::Result<usize>) -> io::Result<usize> {
    match count? {
        0 => Err(ErrorKind::UnexpectedEof.into()),
        count => Ok(count),
    }
}
