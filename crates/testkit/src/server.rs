//! A running server process.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::{Child, ExitStatus, Stdio};

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, prlimit};
use tempfile::TempDir;

use crate::ports::PortBlock;
use crate::{Client, Frame, Launch, wait_for, wait_until};

const LOG_FILE: &str = "output.log";

/// Killed when dropped. If the test is failing, its command line and log are shown.
pub struct Server {
    launch: Launch,
    process: Child,
    ports: PortBlock,
    dir: TempDir,
}

impl Server {
    pub(crate) fn spawn(launch: Launch) -> Server {
        let ports = PortBlock::reserve();
        let dir = TempDir::with_prefix("slotwise-").expect("cannot create a temporary folder");
        Server { process: run(&launch, ports.first, dir.path()), launch, ports, dir }
    }

    pub fn wait_until_ready(&mut self) {
        wait_until("the server to answer", || {
            if let Some(status) = self.process.try_wait().unwrap() {
                panic!("the server ended at start-up with {status}");
            }
            let reply = Client::connect(self.address()).and_then(|mut client| client.try_call("PING"));
            reply.is_ok_and(|reply| !matches!(reply, Frame::Error(text) if text.starts_with(b"LOADING")))
        });
    }

    /// The ports that follow it are reserved too, for up to 31 shards.
    pub fn port(&self) -> u16 {
        self.ports.first
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.port()).into()
    }

    /// The working directory.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    #[track_caller]
    pub fn client(&self) -> Client {
        Client::connect(self.address()).expect("cannot connect")
    }

    #[track_caller]
    pub fn shard_client(&self, shard: usize) -> Client {
        Client::connect((Ipv4Addr::LOCALHOST, self.port() + 1 + shard as u16)).expect("cannot connect")
    }

    /// Standard output and standard error so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.dir().join(LOG_FILE)).unwrap_or_default()).into()
    }

    pub fn resident_bytes(&self) -> u64 {
        let statm = fs::read_to_string(format!("/proc/{}/statm", self.pid())).unwrap();
        let pages: u64 = statm.split(' ').nth(1).unwrap().parse().unwrap();
        pages * rustix::param::page_size() as u64
    }

    pub fn signal(&mut self, signal: Signal) {
        // Once reaped, the id may belong to a stranger.
        assert_eq!(self.process.try_wait().unwrap(), None, "the server has already ended");
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    /// Returns once every thread has stopped. `Signal::CONT` sets it going again.
    pub fn freeze(&mut self) {
        self.signal(Signal::STOP);
        let is_stopped = |task: fs::DirEntry| {
            fs::read_to_string(task.path().join("stat")).is_ok_and(|stat| stat.contains(") T "))
        };
        wait_until("the server to stop", || {
            fs::read_dir(format!("/proc/{}/task", self.pid())).unwrap().flatten().all(is_stopped)
        });
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        wait_for("the server to exit", || self.process.try_wait().unwrap())
    }

    /// Ends the process with `kill -9`, if it still runs, and starts it again on the same port and folder.
    pub fn restart(&mut self) {
        self.restart_as(self.launch.clone());
    }

    /// As [`restart`](Server::restart), with other settings or another binary.
    pub fn restart_as(&mut self, launch: Launch) {
        self.respawn_as(launch);
        self.wait_until_ready();
    }

    /// As [`restart_as`](Server::restart_as), but returns at once.
    pub fn respawn_as(&mut self, launch: Launch) {
        self.kill();
        self.process = run(&launch, self.port(), self.dir());
        self.launch = launch;
    }

    /// Waits for start-up to fail, with each of `causes` in the last line of the log.
    #[track_caller]
    pub fn assert_refuses_to_start(&mut self, causes: &[&str]) {
        assert_eq!(self.wait_for_exit().code(), Some(1));
        let log = self.log();
        let message = log.lines().last().unwrap_or_default();
        assert!(causes.iter().all(|cause| message.contains(cause)), "expected {causes:?} in {message:?}");
    }

    /// Ends the process with SIGTERM, which must succeed.
    #[track_caller]
    pub fn stop(&mut self) {
        self.signal(Signal::TERM);
        assert_eq!(self.wait_for_exit().code(), Some(0));
    }

    /// Makes writes past this offset of any file fail, as on a full disk. None lifts the limit.
    pub fn limit_file_size(&self, bytes: Option<u64>) {
        let maximum = getrlimit(Resource::Fsize).maximum;
        let limit = Rlimit { current: bytes.or(maximum), maximum };
        prlimit(Some(Pid::from_child(&self.process)), Resource::Fsize, limit).unwrap();
    }

    pub fn kill(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).expect("cannot end the server");
    }
}

fn run(launch: &Launch, port: u16, dir: &Path) -> Child {
    let log = File::options().create(true).append(true).open(dir.join(LOG_FILE)).unwrap();
    let mut command = launch.command(port, dir);
    command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
    command.spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"))
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- {:?}\n{}", self.launch.command(self.port(), self.dir()), self.log());
        }
    }
}
