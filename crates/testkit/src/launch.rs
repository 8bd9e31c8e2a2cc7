//! Describes a server to start.

use std::ffi::{OsStr, OsString};
use std::io::{Write, stderr};
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use crate::Server;

/// A command line for any server that takes Redis's flags. It listens on loopback, in a temporary folder,
/// and saves nothing, unless [`set`](Launch::set) says otherwise.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The binary, with whatever wraps it.
    program: Vec<OsString>,
    settings: Vec<(String, Vec<String>)>,
}

impl Launch {
    pub fn new(binary: impl AsRef<OsStr>) -> Launch {
        Launch { program: vec![binary.as_ref().into()], settings: Vec::new() }
            .set("bind", "127.0.0.1")
            .set("save", "")
    }

    /// Passes `--name value`, in place of any earlier value.
    pub fn set(self, name: &str, value: impl ToString) -> Launch {
        self.set_all(name, [value])
    }

    pub fn set_all(mut self, name: &str, values: impl IntoIterator<Item: ToString>) -> Launch {
        self.settings.retain(|(earlier, _)| earlier != name);
        self.settings.push((name.into(), values.into_iter().map(|value| value.to_string()).collect()));
        self
    }

    /// Names a configuration file, which the settings override.
    pub fn with_file(mut self, path: impl AsRef<OsStr>) -> Launch {
        self.program.push(path.as_ref().into());
        self
    }

    pub fn as_sentinel(&self) -> Launch {
        self.clone().set_all("sentinel", [""; 0])
    }

    /// Runs a shell command, such as `ulimit`, in the process that then becomes the server.
    pub fn after_shell(mut self, command: &str) -> Launch {
        let script = format!(r#"{command} && exec "$0" "$@""#);
        self.program.splice(..0, ["sh".into(), "-c".into(), script.into()]);
        self
    }

    /// This launch on one shard and on four.
    pub fn shard_counts(&self) -> [Launch; 2] {
        [1, 4].map(|shards| self.clone().set("shards", shards))
    }

    /// This launch on each I/O driver that the machine allows.
    pub fn drivers(&self) -> Vec<Launch> {
        let drivers = io_uring_is_allowed().then_some("io_uring").into_iter().chain(["epoll"]);
        drivers.map(|driver| self.clone().set("io-driver", driver)).collect()
    }

    /// This launch on each driver with each shard count.
    pub fn setups(&self) -> Vec<Launch> {
        self.drivers().iter().flat_map(Launch::shard_counts).collect()
    }

    /// Returns once the server answers.
    pub fn start(&self) -> Server {
        let mut server = self.spawn();
        server.wait_until_ready();
        server
    }

    /// Returns at once, for a server that may refuse to start.
    pub fn spawn(&self) -> Server {
        Server::spawn(self.clone())
    }

    pub(crate) fn command(&self, port: u16, dir: &Path) -> Command {
        let mut command = Command::new(&self.program[0]);
        command.args(&self.program[1..]).current_dir(dir).args(["--port", &port.to_string()]);
        for (name, values) in &self.settings {
            command.arg(format!("--{name}")).args(values);
            if name == "cluster-enabled" {
                command.args(["--cluster-port", &(port + crate::membership::BUS_PORT_OFFSET).to_string()]);
            }
        }
        command
    }
}

/// Says so, once, where the kernel or a container refuses io_uring.
pub fn io_uring_is_allowed() -> bool {
    static ALLOWED: LazyLock<bool> = LazyLock::new(|| {
        let probe = io_uring::IoUring::new(2);
        if let Err(error) = &probe {
            // The test harness would hide `eprintln!`.
            let note = format!("note: io_uring is refused here ({error}), so only epoll is tested\n");
            stderr().write_all(note.as_bytes()).unwrap();
        }
        probe.is_ok()
    });
    *ALLOWED
}
