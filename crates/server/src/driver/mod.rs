//! The event loop, and the two ways in which it moves bytes between sockets and a core.

mod epoll;
mod idle;
mod uring;
mod wire;

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::Receiver;
use rustls::Connection;
use slotwise_engine::{Admitted, ConnectionId, Core, Tick};

use self::wire::Wire;

/// The most pieces of a reply that one send takes.
const MAX_SLICES: usize = 64;

#[derive(Clone, Copy)]
pub enum Driver {
    Uring,
    Epoll,
}

pub enum Message {
    Serve(OwnedFd, Option<Box<Connection>>, Admitted),
    Stop,
}

pub struct Worker {
    pub core: Core,
    pub inbox: Receiver<Message>,
    /// The eventfd that other threads write to end this one's sleep.
    pub waker: Arc<OwnedFd>,
}

/// A core's sockets.
trait Sockets {
    fn add(&mut self, core: &mut Core, id: ConnectionId, socket: OwnedFd, wire: Wire);

    /// Waits until something happens, for `timeout` at most.
    fn wait(&mut self, timeout: Duration);

    /// Passes what has happened to the core, until its round is full. Returns whether any is left.
    fn dispatch(&mut self, core: &mut Core) -> bool;

    /// Sends, reads, pauses or closes a connection, as the core now wants.
    fn attend(&mut self, core: &mut Core, id: ConnectionId);

    /// Starts the sends that would otherwise go with the next wait.
    fn flush(&mut self);
}

impl Driver {
    pub fn name(self) -> &'static str {
        match self {
            Driver::Uring => "io_uring",
            Driver::Epoll => "epoll",
        }
    }

    /// Serves until told to stop. It can only fail before it calls `started`.
    pub fn serve(self, worker: Worker, started: impl FnOnce()) -> io::Result<()> {
        match self {
            Driver::Uring => {
                // First, since glommio ends the process where io_uring is refused.
                let sockets = uring::Uring::new(worker.waker.clone())?;
                // No reply waits on one of its futures, so its own rings and buffers stay at their smallest.
                let executor = glommio::LocalExecutorBuilder::default().io_memory(0).ring_depth(8).make()?;
                started();
                executor.run(async { worker.run(sockets) });
            }
            Driver::Epoll => {
                let sockets = epoll::Epoll::new(&worker.waker)?;
                started();
                worker.run(sockets);
            }
        }
        Ok(())
    }
}

impl Worker {
    fn run(mut self, sockets: impl Sockets) {
        let (core, mut serving) = (&mut self.core, Serving { sockets, inbox: self.inbox, stopping: false });
        let (mut polling, mut idle) = (false, idle::Idle::default());
        while !serving.stopping {
            if polling {
                // A client on this CPU may be about to send the very request that we wait for.
                std::thread::yield_now();
            }
            let timeout = if polling { Duration::ZERO } else { core.sleep_allowed() };
            let worked = serving.turn(core, timeout);
            if worked {
                core.end_cycle();
            }
            polling = idle.should_poll(
                core.uptime(),
                worked,
                Duration::from_micros(core.config().busy_poll_us.into()),
            );
        }
        serving.sockets.flush();
    }
}

struct Serving<S> {
    sockets: S,
    inbox: Receiver<Message>,
    stopping: bool,
}

impl<S: Sockets> Serving<S> {
    /// A busy script calls this again from within it. Says whether the core did any work.
    fn turn(&mut self, core: &mut Core, timeout: Duration) -> bool {
        self.sockets.wait(timeout);
        if core.wake_up() == Tick::Passed {
            crate::allocator::release_own_pages();
        }
        // Checking first avoids the fence of a failed receive.
        while !self.inbox.is_empty() {
            match self.inbox.try_recv() {
                Ok(Message::Serve(socket, tls, admitted)) => {
                    let id = core.connect(admitted);
                    let wire = Wire::new(core, id, tls);
                    self.sockets.add(core, id, socket, wire);
                }
                Ok(Message::Stop) | Err(_) => self.stopping = true,
            }
        }
        let mut worked = false;
        loop {
            let more = self.sockets.dispatch(core);
            worked |= core.turn_with(&mut |core| _ = self.turn(core, Duration::ZERO));
            while let Some(id) = core.next_changed() {
                self.sockets.attend(core, id);
            }
            if !more {
                return worked;
            }
            self.sockets.flush();
        }
    }
}

/// Per-connection state, indexed as the core indexes it.
struct Slots<T>(Vec<Option<T>>);

impl<T> Slots<T> {
    fn insert(&mut self, id: ConnectionId, state: T) {
        if self.0.len() <= id {
            self.0.resize_with(id + 1, || None);
        }
        self.0[id] = Some(state);
    }

    #[inline]
    fn get(&mut self, id: ConnectionId) -> Option<&mut T> {
        self.0[id].as_mut()
    }

    fn remove(&mut self, core: &mut Core, id: ConnectionId) {
        // In this order, a client that sees the socket close finds its place free.
        core.remove(id);
        self.0[id] = None;
    }
}
