//! The real machine, as the engine sees it.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use crossbeam_channel::Sender;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use slotwise_config::{Address, ApplyError, Config};
use slotwise_disk::SystemDisk;
use slotwise_engine::{Background, Dial, Garbage, Host, Link, Process};
use slotwise_persist::Disk;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::allocator;
use crate::background::BackgroundThreads;
use crate::control::Control;
use crate::driver::Message;
use crate::migration_link::BlockingLink;

/// How things stood when the cores were ready, before any data was loaded.
#[derive(Clone, Copy, Default)]
pub struct Start {
    pub allocated_bytes: usize,
    pub has_systemd: bool,
}

pub static START: OnceLock<Start> = OnceLock::new();

pub struct Machine {
    pub started: Instant,
    pub usable_bytes: usize,
    pub io_driver: &'static str,
    /// An eventfd for each core.
    pub wakers: Vec<Arc<OwnedFd>>,
    pub reclaimer: Sender<Garbage>,
    pub control: Control,
    pub inboxes: Arc<[Sender<Message>]>,
    pub background: Arc<BackgroundThreads>,
}

impl Host for Machine {
    fn unix_time(&self) -> Duration {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    fn uptime(&self) -> Duration {
        self.started.elapsed()
    }

    fn wake(&self, core: usize) {
        // Drivers wait for the edge and never read the counter, which 64 bits leave room for.
        rustix::io::write(&self.wakers[core], &1u64.to_ne_bytes()).expect("an eventfd can be written");
    }

    fn wake_background(&self, which: Background) {
        self.background.wake(which);
    }

    fn dial(&self, primary: Dial) {
        crate::dialer::dial_primary(
            self.background.engine(),
            primary,
            self.control.outgoing_tls.clone(),
            self.inboxes.clone(),
        );
    }

    fn connect(
        &self,
        address: &Address,
        config: &Config,
        timeout: Duration,
    ) -> std::io::Result<Box<dyn Link>> {
        Ok(Box::new(BlockingLink::open(address, config, &self.control.outgoing_tls, timeout)?))
    }

    fn disk(&self) -> Arc<dyn Disk> {
        Arc::new(SystemDisk)
    }

    fn parallelism(&self) -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }

    #[allow(unsafe_code)]
    fn is_connected(&self, socket: i32) -> bool {
        // SAFETY: a socket stays open for as long as its client waits.
        let socket = unsafe { BorrowedFd::borrow_raw(socket) };
        poll(&mut [PollFd::new(&socket, PollFlags::RDHUP)], Some(&Timespec::default())) != Ok(1)
    }

    fn allocated_bytes(&self) -> usize {
        allocator::allocated_bytes()
    }

    fn usable_bytes(&self) -> usize {
        self.usable_bytes
    }

    fn release_free_memory(&self) {
        allocator::release_free_memory();
    }

    fn discard(&self, garbage: Garbage) {
        self.reclaimer.send(garbage).expect("the reclaimer outlives the engine");
    }

    fn reconfigure(&self, old: &Config, new: &Config) -> Result<(), ApplyError> {
        self.control.reconfigure(old, new)
    }

    fn shut_down(&self) {
        self.control.shut_down();
    }

    fn process(&self) -> Process {
        let (allocated_bytes, peak_allocated_bytes) = allocator::usage();
        let (system, kernel) = (rustix::system::sysinfo(), rustix::system::uname());
        let names = [kernel.sysname(), kernel.release(), kernel.machine()];
        let (user_cpu, system_cpu) = cpu_times();
        let (resident_bytes, file_bytes) = resident_bytes().unwrap_or_default();
        let start = START.get().copied().unwrap_or_default();
        Process {
            id: std::process::id(),
            os: names.map(|name| name.to_string_lossy()).join(" "),
            executable: std::env::current_exe().unwrap_or_default(),
            io_driver: self.io_driver,
            allocator: allocator::NAME,
            allocated_bytes,
            peak_allocated_bytes,
            peak_unix_seconds: allocator::peak_unix_seconds(),
            startup_bytes: start.allocated_bytes,
            resident_bytes,
            anonymous_bytes: resident_bytes.saturating_sub(file_bytes),
            has_systemd: start.has_systemd,
            system_memory_bytes: system.totalram as usize * system.mem_unit as usize,
            user_cpu,
            system_cpu,
        }
    }
}

/// All of them, and those that files back.
fn resident_bytes() -> Option<(usize, usize)> {
    let statm = std::fs::read_to_string("/proc/self/statm").ok()?;
    let column = |at| Some(statm.split(' ').nth(at)?.parse::<usize>().ok()? * rustix::param::page_size());
    column(1).zip(column(2))
}

pub fn usable_bytes() -> std::io::Result<usize> {
    let (mut system, own) =
        (System::new().map_err(std::io::Error::other)?, Pid::from_u32(std::process::id()));
    system.refresh_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, ProcessRefreshKind::nothing());
    let limits = system.process(own).and_then(sysinfo::Process::cgroup_limits);
    Ok(limits.map_or(system.total_memory(), |limits| limits.total_memory) as usize)
}

#[allow(unsafe_code)]
fn cpu_times() -> (Duration, Duration) {
    // SAFETY: the struct is plain integers, and the call only writes to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &raw mut usage);
        usage
    };
    let duration = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    (duration(usage.ru_utime), duration(usage.ru_stime))
}
