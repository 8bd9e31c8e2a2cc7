//! How the cores ask the main thread for what belongs to the whole process.

use std::io;
use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use mio::{Registry, Token, Waker};
use slotwise_config::{ApplyError, Config};

use crate::tls::Outgoing;

pub enum Request {
    /// With the error that ends the process, if any.
    ShutDown(io::Result<()>),
    Reconfigure {
        old: Box<Config>,
        new: Box<Config>,
        outcome: Sender<Result<(), ApplyError>>,
    },
}

#[derive(Clone)]
pub struct Control {
    requests: Sender<Request>,
    waker: Arc<Waker>,
    /// The main thread keeps it up to date.
    pub outgoing_tls: Outgoing,
}

impl Control {
    /// Dropping the receiver discards the waiting requests, which frees their senders.
    pub fn new(registry: &Registry, token: Token) -> io::Result<(Self, Receiver<Request>)> {
        let (requests, receiver) = unbounded();
        Ok((
            Self {
                requests,
                waker: Arc::new(Waker::new(registry, token)?),
                outgoing_tls: Outgoing::default(),
            },
            receiver,
        ))
    }

    /// Returns at once. The main thread then closes the listeners and stops the cores.
    pub fn shut_down(&self) {
        self.send(Request::ShutDown(Ok(())));
    }

    pub fn fail(&self, error: io::Error) {
        self.send(Request::ShutDown(Err(error)));
    }

    /// Makes the listeners, the log and the process follow `new`, or leaves them all as they were.
    /// It waits for the main thread, which therefore must never wait for a core while it accepts.
    pub fn reconfigure(&self, old: &Config, new: &Config) -> Result<(), ApplyError> {
        let (outcome, answer) = bounded(1);
        self.send(Request::Reconfigure { old: old.clone().into(), new: new.clone().into(), outcome });
        let stopping = || ApplyError { setting: "port", cause: "the server is shutting down".into() };
        answer.recv().unwrap_or_else(|_| Err(stopping()))
    }

    fn send(&self, request: Request) {
        if self.requests.send(request).is_ok() {
            self.waker.wake().expect("an eventfd can always be written");
        }
    }
}
