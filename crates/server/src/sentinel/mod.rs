//! Runs a Sentinel: one thread drives its links and scripts, and the engine's core brings it the clients' commands.

mod files;
mod scripts;

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use mio::Waker;
use slotwise_config::{Config, os_cause};
use slotwise_engine::{Engine, SentinelService};
use slotwise_resp::{Frame, Reply};
use slotwise_sentinel::{Action, HELLO_CHANNEL, Level, Millis, Sentinel};
use tracing::{debug, info, warn};

use self::files::ConfigFile;
use self::scripts::Scripts;
use crate::control::Control;
use crate::links::{Event, Links};

/// A Sentinel holds no data, whatever its file says.
pub fn adapt(config: &mut Config) -> io::Result<()> {
    if config.config_file.is_none() {
        return Err(io::Error::other("A Sentinel needs a configuration file, in which it keeps its state"));
    }
    if config.replicaof.is_some() {
        return Err(io::Error::other("replicaof: a Sentinel cannot be a replica"));
    }
    config.adapt(|config| {
        (config.shards, config.shard_ports, config.busy_poll_us) = (1, false, 0);
        (config.save, config.appendonly) = (Vec::new(), false);
    });
    Ok(())
}

#[derive(Clone)]
struct Shared {
    state: Arc<Mutex<(Sentinel, ConfigFile)>>,
    started: Instant,
    waker: Arc<Waker>,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, (Sentinel, ConfigFile)> {
        self.state.lock().expect("a panic ends the process")
    }

    fn now(&self) -> Millis {
        self.started.elapsed().as_millis() as Millis
    }

    fn wake(&self) {
        self.waker.wake().expect("an eventfd can always be written");
    }
}

impl SentinelService for Shared {
    fn command(&self, name: &str, args: &[&[u8]], reply: &mut Reply) -> Result<(), String> {
        let (sentinel, file) = &mut *self.lock();
        self.wake();
        sentinel.command(self.now(), name, args, reply, file)
    }

    fn publish(&self, channel: &[u8], message: &[u8]) -> Result<(), &'static str> {
        if channel != HELLO_CHANNEL.as_bytes() {
            return Err("ERR Only HELLO messages are accepted by Sentinel instances.");
        }
        self.lock().0.hear_hello(self.now(), message);
        self.wake();
        Ok(())
    }

    fn primary_names(&self) -> Vec<String> {
        self.lock().0.names()
    }

    fn info(&self) -> Vec<(String, String)> {
        self.lock().0.info(self.now())
    }
}

pub fn start(config: Config, engine: Arc<Engine>, control: Control) -> io::Result<()> {
    let mut file = ConfigFile::new(engine.clone());
    let mut sentinel = Sentinel::new(&config, &file, 0, fastrand::u64(..)).map_err(io::Error::other)?;
    if !sentinel.save(&mut file) {
        let path = config.config_file.unwrap_or_default();
        return Err(io::Error::other(format!("A Sentinel must be able to replace '{}'", path.display())));
    }
    info!("Sentinel ID is {}", sentinel.id());
    let links = Links::new(Arc::new(config), control.outgoing_tls.clone())?;
    let shared = Shared {
        state: Arc::new(Mutex::new((sentinel, file))),
        started: Instant::now(),
        waker: links.waker(),
    };
    engine.serve_sentinel(Box::new(shared.clone()));
    let mut driver = Driver { links, scripts: Scripts::default(), engine };
    let run = move || driver.run(&shared).unwrap_or_else(|error| control.fail(error));
    std::thread::Builder::new().name("sentinel".into()).spawn(run).map(drop)
}

struct Driver {
    links: Links,
    scripts: Scripts,
    engine: Arc<Engine>,
}

impl Driver {
    fn run(&mut self, shared: &Shared) -> io::Result<()> {
        let mut next_tick: Millis = 0;
        loop {
            let events = self.links.wait(Duration::from_millis(next_tick.saturating_sub(shared.now())))?;
            let (sentinel, file) = &mut *shared.lock();
            let now = shared.now();
            // The tick comes first, so that after a pause TILT begins before anything stale is acted on.
            if now >= next_tick {
                self.scripts.reap(sentinel);
                next_tick = now + sentinel.tick(now);
            }
            events.into_iter().for_each(|event| self.deliver(sentinel, now, event));
            sentinel.take_actions(file).into_iter().for_each(|action| self.carry_out(sentinel, action));
        }
    }

    fn deliver(&mut self, sentinel: &mut Sentinel, now: Millis, event: Event) {
        match event {
            Event::Resolved { host, ip } => sentinel.resolved(&host, ip),
            Event::Opened { link, local } => sentinel.opened(now, link, local),
            Event::Closed(link, error) => {
                debug!("A link has closed: {}", os_cause(&error));
                sentinel.closed(now, link);
            }
            Event::Received(link) => {
                let Some(input) = self.links.input(link) else { return };
                let mut rest = &input[..];
                loop {
                    match Frame::parse(&mut rest) {
                        Ok(Some(frame)) => sentinel.received(now, link, frame),
                        Ok(None) => break,
                        Err(_) => return self.links.fail(link, io::Error::other("the reply is not RESP")),
                    }
                }
                input.drain(..input.len() - rest.len());
            }
        }
    }

    fn carry_out(&mut self, sentinel: &mut Sentinel, action: Action) {
        match action {
            Action::Open(link, address) => self.links.dial(link, address),
            Action::Send(link, bytes) => self.links.send(link, &bytes),
            Action::Close(link) => self.links.close(link),
            Action::Run(job, words) => self.scripts.run(sentinel, job, &words),
            Action::Kill(job) => self.scripts.kill(job),
            Action::Event { level, kind, text } => {
                match level {
                    Level::Verbose => debug!("{kind} {text}"),
                    Level::Notice => info!("{kind} {text}"),
                    Level::Warning => warn!("{kind} {text}"),
                }
                self.engine.deliver_message(false, kind.into(), text.into());
            }
        }
    }
}
