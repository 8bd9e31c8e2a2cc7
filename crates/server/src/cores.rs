//! The threads that serve connections.

use std::io;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Instant;

use crossbeam_channel::Sender;
use rustix::event::{EventfdFlags, eventfd};
use slotwise_config::{Config, IoDriver};
use slotwise_engine::{Core, Engine, Origin};

use crate::acceptor::{Accepted, refuse};
use crate::background::BackgroundThreads;
use crate::control::Control;
use crate::driver::{Driver, Message, Worker};
use crate::host::Machine;
use crate::os::because;
use crate::reclaimer;
use crate::tls::common_name;

pub struct Cores {
    engine: Arc<Engine>,
    background: Arc<BackgroundThreads>,
    inboxes: Vec<Sender<Message>>,
    threads: Vec<JoinHandle<()>>,
}

impl Cores {
    pub fn start(config: Config, control: Control) -> io::Result<Cores> {
        let start = |driver| Cores::start_on(driver, config.clone(), control.clone());
        match config.io_driver {
            IoDriver::IoUring => start(Driver::Uring)
                .map_err(|error| io::Error::other(format!("io_uring is not available: {error}"))),
            IoDriver::Epoll => start(Driver::Epoll),
            IoDriver::Auto => start(Driver::Uring).or_else(|error| {
                tracing::info!("Using epoll, since io_uring is not available: {error}");
                start(Driver::Epoll)
            }),
        }
    }

    pub fn engine(&self) -> Arc<Engine> {
        self.engine.clone()
    }

    pub fn load_users(&self) -> io::Result<()> {
        self.engine.load_users()
    }

    /// Returns once every core can serve.
    fn start_on(driver: Driver, config: Config, control: Control) -> io::Result<Cores> {
        let new_waker = |_| Ok(Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?));
        let wakers = (0..config.shards).map(new_waker).collect::<io::Result<Vec<_>>>()?;
        let reclaimer = reclaimer::start()?;
        let background = Arc::new(BackgroundThreads::new(config.shards));
        let (senders, inboxes): (Vec<_>, Vec<_>) =
            wakers.iter().map(|_| crossbeam_channel::unbounded()).unzip();
        let machine = Machine {
            inboxes: senders.clone().into(),
            background: background.clone(),
            started: Instant::now(),
            usable_bytes: crate::host::usable_bytes()?,
            io_driver: driver.name(),
            wakers: wakers.clone(),
            reclaimer,
            control,
        };
        let engine = Engine::new(config, Box::new(machine), fastrand::u64(..));

        let mut cores = Cores { engine, background, inboxes: Vec::new(), threads: Vec::new() };
        for (index, ((waker, sender), inbox)) in wakers.into_iter().zip(senders).zip(inboxes).enumerate() {
            let (report, started) = crossbeam_channel::bounded(1);
            let engine = cores.engine.clone();
            let serve = move || {
                let worker = Worker { core: Core::new(engine, index), inbox, waker };
                if let Err(error) = driver.serve(worker, || _ = report.send(Ok(()))) {
                    _ = report.send(Err(error));
                }
            };
            cores.inboxes.push(sender);
            let outcome = thread::Builder::new()
                .name(format!("core-{index}"))
                .stack_size(slotwise_engine::STACK_BYTES)
                .spawn(serve)
                .and_then(|thread| {
                    cores.threads.push(thread);
                    started.recv().expect("a core reports how it started")
                });
            if let Err(error) = outcome {
                cores.stop()?;
                return Err(error);
            }
        }
        Ok(cores)
    }

    /// Returns at once. Clients get LOADING until `loaded` is called.
    pub fn load(&self, loaded: impl FnOnce(io::Result<()>) + Send + 'static) -> io::Result<()> {
        self.background.start(self.engine.clone(), loaded)
    }

    pub fn request_shutdown(&self) {
        self.engine.request_shutdown();
    }

    pub fn adopt(&self, Accepted { socket, peer, local, role, tls }: Accepted) {
        match self.engine.admit(Origin {
            peer,
            local,
            shard: role.shard(),
            is_tls: tls.is_some(),
            socket: socket.as_raw_fd(),
        }) {
            Ok(mut admitted) => {
                if let Some(tls) = &tls {
                    self.engine.log_in_by_certificate(&mut admitted, || common_name(tls));
                }
                self.tell(admitted.core, Message::Serve(socket, tls, admitted));
            }
            Err(refusal) => refuse(socket, tls, refusal),
        }
    }

    fn tell(&self, core: usize, message: Message) {
        if self.inboxes[core].send(message).is_ok() {
            self.engine.ring(core);
        }
    }

    pub fn stop(self) -> io::Result<()> {
        (0..self.inboxes.len()).for_each(|core| self.tell(core, Message::Stop));
        self.threads.into_iter().for_each(|thread| thread.join().expect("a panic ends the process"));
        let outcome = self.engine.close_log().map_err(because("Cannot write the end of the append-only log"));
        // The system takes the data back far faster than freeing each key would.
        std::mem::forget(self.engine);
        outcome
    }
}
