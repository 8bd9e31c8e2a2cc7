//! What the engine needs from the machine, or from the simulator.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use slotwise_config::{Address, ApplyError, Config};
use slotwise_persist::Disk;
use slotwise_store::Garbage;

/// Work that waits for the disk.
#[derive(Clone, Copy)]
pub enum Background {
    /// [`Keeper::turn`](crate::Keeper::turn).
    Keeper,
    /// [`Engine::sync_turn`](crate::Engine::sync_turn), for this segment.
    Syncer(usize),
    /// [`Engine::load_turn`](crate::Engine::load_turn).
    Loader,
}

/// A connection to another server. Its reads and writes wait, and its writes are not buffered.
pub trait Link: Read + Write + Send {
    /// Limits each wait from now on.
    fn set_timeout(&mut self, timeout: Duration) -> io::Result<()>;
}

pub trait Host: Send + Sync {
    /// The time since the Unix epoch, which deadlines are set by.
    fn unix_time(&self) -> Duration;

    /// The time since start-up, which never jumps.
    fn uptime(&self) -> Duration;

    /// Ends the core's sleep, or its next one.
    fn wake(&self, core: usize);

    /// Makes a background thread take another turn soon.
    fn wake_background(&self, which: Background);

    /// Returns at once.
    fn dial(&self, primary: crate::Dial);

    /// Waits for a connection for MIGRATE, where there is a network.
    fn connect(&self, _: &Address, _: &Config, _timeout: Duration) -> io::Result<Box<dyn Link>> {
        Err(io::ErrorKind::NetworkUnreachable.into())
    }

    fn disk(&self) -> Arc<dyn Disk>;

    /// How many threads are worth starting for work that every client waits for.
    fn parallelism(&self) -> usize;

    /// False once the client has closed its side of this [`Origin::socket`](crate::Origin::socket).
    fn is_connected(&self, socket: i32) -> bool;

    /// The process's allocations, to within a few kilobytes for each thread. It is cheap enough for every round.
    fn allocated_bytes(&self) -> usize;

    /// The memory of the machine, or of the process's control group if that is less.
    fn usable_bytes(&self) -> usize;

    /// Gives the memory that no allocation uses back to the system.
    fn release_free_memory(&self);

    /// Frees something large without holding up a shard.
    fn discard(&self, garbage: Garbage);

    /// Applies the settings that belong to the operating system, or none of them.
    fn reconfigure(&self, old: &Config, new: &Config) -> Result<(), ApplyError>;

    fn shut_down(&self);

    fn process(&self) -> Process;
}

/// Facts about the running process, for INFO.
#[derive(Default)]
pub struct Process {
    pub id: u32,
    pub os: String,
    pub executable: PathBuf,
    pub io_driver: &'static str,
    pub allocator: &'static str,
    pub allocated_bytes: usize,
    pub peak_allocated_bytes: usize,
    pub peak_unix_seconds: u64,
    /// What was allocated before any data or client came.
    pub startup_bytes: usize,
    pub resident_bytes: usize,
    /// The resident bytes that no file backs.
    pub anonymous_bytes: usize,
    pub has_systemd: bool,
    pub system_memory_bytes: usize,
    pub user_cpu: Duration,
    pub system_cpu: Duration,
}
