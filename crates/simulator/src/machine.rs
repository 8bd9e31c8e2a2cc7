//! A machine whose clock and wake-ups are plain variables.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use slotwise_config::{ApplyError, Config};
use slotwise_engine::{Background, ConnectionId, Core, Dial, Garbage, Host, Output, Process};
use slotwise_persist::Disk;
use slotwise_resp::Sending;

use crate::disk::SimulatedDisk;

pub const START_MS: u64 = 1_800_000_000_000;

pub struct Machine {
    boot_ms: u64,
    unix_ms: AtomicU64,
    woken: Vec<AtomicBool>,
    /// When the keeper takes its next turn, then the loader, and then each syncer.
    due_ms: Vec<AtomicU64>,
    pub disk: SimulatedDisk,
    /// The connections that the engine has asked for.
    pub dials: Mutex<Vec<Dial>>,
    pub has_shut_down: AtomicBool,
    /// What the allocator and the system are said to report, whatever the engine does.
    pub allocated_bytes: AtomicUsize,
    pub resident_bytes: AtomicUsize,
    pub usable_bytes: AtomicUsize,
}

impl Machine {
    pub fn new(shards: usize, disk: SimulatedDisk, now_ms: u64) -> Machine {
        Machine {
            boot_ms: now_ms,
            unix_ms: AtomicU64::new(now_ms),
            woken: (0..shards).map(|_| AtomicBool::new(false)).collect(),
            // A syncer starts when it is first woken.
            due_ms: (0..shards + 2).map(|at| AtomicU64::new(if at == 0 { 0 } else { u64::MAX })).collect(),
            disk,
            dials: Mutex::default(),
            has_shut_down: AtomicBool::new(false),
            allocated_bytes: AtomicUsize::new(0),
            resident_bytes: AtomicUsize::new(0),
            usable_bytes: AtomicUsize::new(usize::MAX),
        }
    }

    pub fn now_ms(&self) -> u64 {
        self.unix_ms.load(Relaxed)
    }

    pub fn set_clock(&self, unix_ms: u64) {
        self.unix_ms.store(unix_ms, Relaxed);
    }

    pub fn is_woken(&self, core: usize) -> bool {
        self.woken[core].load(Relaxed)
    }

    pub fn clear_wake_up(&self, core: usize) {
        self.woken[core].store(false, Relaxed);
    }

    fn due_ms(&self, thread: Background) -> &AtomicU64 {
        match thread {
            Background::Loader => &self.due_ms[1],
            Background::Keeper => &self.due_ms[0],
            Background::Syncer(segment) => &self.due_ms[2 + segment],
        }
    }

    pub fn park(&self, thread: Background, wait: Option<Duration>) {
        self.due_ms(thread)
            .store(wait.map_or(u64::MAX, |wait| self.now_ms() + wait.as_millis() as u64), Relaxed);
    }

    pub fn is_due(&self, thread: Background) -> bool {
        self.due_ms(thread).load(Relaxed) <= self.now_ms()
    }

    pub fn due_threads(&self) -> Vec<Background> {
        let syncers = (0..self.woken.len()).map(Background::Syncer);
        syncers
            .chain([Background::Keeper, Background::Loader])
            .filter(|&thread| self.is_due(thread))
            .collect()
    }
}

pub struct Handle(pub Arc<Machine>);

impl Host for Handle {
    fn unix_time(&self) -> Duration {
        Duration::from_millis(self.0.now_ms())
    }

    fn uptime(&self) -> Duration {
        Duration::from_millis(self.0.now_ms() - self.0.boot_ms)
    }

    fn wake(&self, core: usize) {
        self.0.woken[core].store(true, Relaxed);
    }

    fn wake_background(&self, thread: Background) {
        self.0.park(thread, Some(Duration::ZERO));
    }

    fn dial(&self, primary: Dial) {
        self.0.dials.lock().expect("a panic ends the test").push(primary);
    }

    fn disk(&self) -> Arc<dyn Disk> {
        Arc::new(self.0.disk.clone())
    }

    fn parallelism(&self) -> usize {
        1
    }

    fn is_connected(&self, _: i32) -> bool {
        true
    }

    fn allocated_bytes(&self) -> usize {
        self.0.allocated_bytes.load(Relaxed)
    }

    fn usable_bytes(&self) -> usize {
        self.0.usable_bytes.load(Relaxed)
    }

    fn release_free_memory(&self) {}

    fn discard(&self, _: Garbage) {}

    fn reconfigure(&self, _: &Config, _: &Config) -> Result<(), ApplyError> {
        Ok(())
    }

    fn shut_down(&self) {
        self.0.has_shut_down.store(true, Relaxed);
    }

    fn process(&self) -> Process {
        Process { resident_bytes: self.0.resident_bytes.load(Relaxed), ..Process::default() }
    }
}

/// Does a driver's sending. Returns whether the connection has closed.
pub fn drain_output(core: &mut Core, id: ConnectionId, wire: &mut Vec<u8>) -> bool {
    loop {
        match core.output(id) {
            Output::Send(reply) => {
                let sending = Sending::new(reply);
                sending.slices().for_each(|slice| wire.extend_from_slice(&slice));
                core.recycle(sending.into_reply());
            }
            Output::Nothing => return false,
            Output::Close => {
                core.remove(id);
                return true;
            }
        }
    }
}
