//! Why a piece of work stopped.

use std::io::{self, Write};

use crate::escape::printable;

pub type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    /// Another connection may do better.
    Disconnected(String),
    Fatal(String),
    Interrupted,
    /// Whoever read our output has gone, as `head` does.
    OutputClosed,
    /// The causes have been printed.
    Reported,
}

impl Failure {
    pub fn lost(error: io::Error) -> Failure {
        Failure::Disconnected(match error.kind() {
            io::ErrorKind::UnexpectedEof => "Error: Server closed the connection".into(),
            _ => format!("Error: {}", cause(&error)),
        })
    }

    pub fn output(error: io::Error) -> Failure {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Failure::OutputClosed,
            _ => Failure::Fatal(format!("Error writing the output: {}", cause(&error))),
        }
    }

    pub fn input(error: io::Error) -> Failure {
        Failure::Fatal(format!("Error reading from stdin: {}", cause(&error)))
    }

    pub fn report(&self) {
        if let Failure::Disconnected(message) | Failure::Fatal(message) = self {
            warn(message);
        }
    }
}

/// Prints a line, which may quote a server, on standard error.
pub fn warn(message: impl AsRef<[u8]>) {
    // There is nowhere left to report a failure to report.
    let _ = io::stderr().write_all((printable(message) + "\n").as_bytes());
}

/// The system's words for an error, without its number.
pub fn cause(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or(&text).to_owned()
}
