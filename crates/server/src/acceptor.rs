//! The main thread's loop: new connections, signals and the cores' requests.

mod handshakes;
mod listener;
mod listeners;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use libc::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use mio::{Events, Interest, Poll, Token};
use rustix::io::Errno;
use rustls::ServerConfig;
use signal_hook_mio::v1_0::Signals;
use slotwise_config::{ApplyError, Config, os_cause};
use tracing::{info, warn};

use self::handshakes::Handshakes;
pub use self::handshakes::{MAX_HANDSHAKES, refuse};
pub use self::listener::{Accepted, Role};
use self::listeners::Listeners;
use crate::control::{Control, Request};
use crate::{log, open_files, tls};

/// Signals and requests. A listener's token is its descriptor.
const MESSAGES: Token = Token(usize::MAX);
/// Bounds a turn, so that a flood on one listener holds up neither the others nor a shutdown.
const ACCEPTS_PER_TURN: usize = 128;
const RETRY_PAUSE: Duration = Duration::from_millis(100);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

pub struct Acceptor {
    poll: Poll,
    signals: Signals,
    requests: Receiver<Request>,
    listeners: Listeners,
    /// There is one while there is a TLS port.
    tls: Option<Arc<ServerConfig>>,
    outgoing_tls: tls::Outgoing,
    /// There is one with `tls-cluster`.
    incoming_bus_tls: Option<Arc<ServerConfig>>,
    handshakes: Handshakes,
    /// Listeners and handshakes that may have something waiting: epoll reports each arrival only once.
    ready: BTreeSet<Token>,
    keepalive_secs: u32,
    last_warning: Option<Instant>,
}

impl Acceptor {
    pub fn open(config: &Config) -> io::Result<(Self, Control)> {
        let poll = Poll::new()?;
        let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP, SIGXFSZ])?;
        poll.registry().register(&mut signals, MESSAGES, Interest::READABLE)?;
        let (control, requests) = Control::new(poll.registry(), MESSAGES)?;
        let tls = tls::load(config).map_err(|error| io::Error::other(tls::describe(&error)))?;
        control.outgoing_tls.replace(tls.outgoing);
        let listeners = Listeners::open(config, poll.registry())?;
        let (ready, keepalive_secs) = (BTreeSet::new(), config.tcp_keepalive);
        Ok((
            Self {
                poll,
                signals,
                requests,
                listeners,
                tls: tls.incoming,
                outgoing_tls: control.outgoing_tls.clone(),
                incoming_bus_tls: tls.incoming_bus,
                handshakes: Handshakes::default(),
                ready,
                keepalive_secs,
                last_warning: None,
            },
            control,
        ))
    }

    pub fn endpoints(&self) -> String {
        self.listeners.to_string()
    }

    /// Runs until a core asks for shutdown, which a signal only proposes. By then the listeners are closed and no
    /// core is left waiting for an answer.
    pub fn run(mut self, mut adopt: impl FnMut(Accepted), propose_shutdown: impl Fn()) -> io::Result<()> {
        let mut events = Events::with_capacity(256);
        loop {
            // SIGHUP is caught only so that closing a terminal does not kill the server, and SIGXFSZ so that a
            // limit on the size of files fails the write instead.
            if let Some(signal) =
                self.signals.pending().filter(|signal| [SIGINT, SIGTERM].contains(signal)).last()
            {
                info!("Received {}, shutting down", if signal == SIGINT { "SIGINT" } else { "SIGTERM" });
                propose_shutdown();
            }
            while let Ok(request) = self.requests.try_recv() {
                match request {
                    Request::ShutDown(outcome) => return outcome,
                    Request::Reconfigure { old, new, outcome } => {
                        _ = outcome.send(self.reconfigure(&old, &new))
                    }
                }
            }
            self.handshakes.advance(&mut self.ready, self.poll.registry(), &mut adopt);
            let timeout =
                self.accept_waiting(&mut adopt).into_iter().chain(self.handshakes.time_left()).min();
            match self.poll.poll(&mut events, timeout) {
                Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
                _ => self.ready.extend(events.iter().map(|event| event.token())),
            }
        }
    }

    /// Returns how long the loop may sleep.
    fn accept_waiting(&mut self, adopt: &mut impl FnMut(Accepted)) -> Option<Duration> {
        let (mut failure, mut held_back) = (None, 0);
        self.ready.retain(|&token| {
            let Some(listener) = self.listeners.find(token) else { return self.handshakes.has(token) };
            let tls = match listener.role {
                Role::Tls => self.tls.as_ref(),
                Role::Bus => self.incoming_bus_tls.as_ref(),
                _ => None,
            };
            for _ in 0..ACCEPTS_PER_TURN {
                if tls.is_some() && self.handshakes.is_full() {
                    held_back += 1;
                    break;
                }
                match listener.accept(self.keepalive_secs) {
                    Ok(connection) => match tls {
                        Some(tls) => self.handshakes.begin(connection, tls, self.poll.registry()),
                        None => adopt(connection),
                    },
                    Err(Errno::AGAIN) => return false,
                    Err(Errno::CONNABORTED | Errno::INTR) => {}
                    Err(error) => {
                        failure = Some(error);
                        break;
                    }
                }
            }
            true
        });
        let Some(error) = failure else { return (self.ready.len() > held_back).then_some(Duration::ZERO) };
        // Descriptors or memory ran out. Clients wait in the backlog until some are freed.
        if self.last_warning.is_none_or(|time| time.elapsed() > WARNING_INTERVAL) {
            warn!("Cannot accept connections for now: {}", os_cause(&error.into()));
            self.last_warning = Some(Instant::now());
        }
        Some(RETRY_PAUSE)
    }

    /// The steps that can fail come first, and the one that is hardest to undo is the last of those.
    fn reconfigure(&mut self, old: &Config, new: &Config) -> Result<(), ApplyError> {
        if (new.maxclients > old.maxclients || (old.tls_port == 0 && new.tls_port != 0))
            && let room = open_files::make_room(new)
            && room < new.maxclients
        {
            let cause = "The operating system is not able to handle the specified number of clients";
            return Err(ApplyError { setting: "maxclients", cause: format!("{cause}, try with {room}") });
        }
        let tls = (new.tls_revision != old.tls_revision).then(|| reload_tls(new)).transpose()?;
        change_dir(old, new)?;
        if let Err(error) = self.move_listeners(old, new) {
            return change_dir(new, old).and(Err(error));
        }
        if let Some(tls) = tls {
            self.tls = tls.incoming;
            self.outgoing_tls.replace(tls.outgoing);
            self.incoming_bus_tls = tls.incoming_bus;
        }
        self.keepalive_secs = new.tcp_keepalive;
        if new.loglevel != old.loglevel {
            log::set_level(new.loglevel);
        }
        Ok(())
    }

    fn move_listeners(&mut self, old: &Config, new: &Config) -> Result<(), ApplyError> {
        let (setting, cause) = if new.bind != old.bind {
            ("bind", "Failed to bind to specified addresses.")
        } else if new.port != old.port {
            ("port", "Unable to listen on this port. Check server logs.")
        } else if new.tls_port != old.tls_port {
            ("tls-port", "Unable to listen on this port. Check server logs.")
        } else {
            return Ok(());
        };
        self.listeners.rebind(new, self.poll.registry()).map_err(|error| {
            warn!("{error}");
            ApplyError { setting, cause: cause.into() }
        })?;
        info!("Now listening on: {}", self.listeners);
        Ok(())
    }
}

/// The cause goes only to the log, since it tells what is in the server's folders.
fn reload_tls(config: &Config) -> Result<tls::Sides, ApplyError> {
    tls::load(config).map_err(|error| {
        warn!("{}", tls::describe(&error));
        ApplyError { cause: "Unable to update TLS configuration. Check server logs.".into(), ..error }
    })
}

fn change_dir(from: &Config, to: &Config) -> Result<(), ApplyError> {
    if from.dir == to.dir {
        return Ok(());
    }
    std::env::set_current_dir(&to.dir).map_err(|error| ApplyError { setting: "dir", cause: os_cause(&error) })
}
