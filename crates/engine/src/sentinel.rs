//! The engine as the front of a Sentinel: it serves the clients, and passes SENTINEL on.

use std::io;
use std::sync::OnceLock;

use slotwise_config::{Config, DirectiveLine};
use slotwise_resp::Reply;

use crate::Engine;
use crate::registry::Registered;

#[rustfmt::skip]
const SHARED_COMMANDS: &[&str] = &[
    "acl", "auth", "client", "command", "hello", "info", "ping", "psubscribe", "publish", "punsubscribe", "quit",
    "role", "shutdown", "subscribe", "unsubscribe",
];

/// The Sentinel itself.
pub trait SentinelService: Send + Sync {
    /// `name` is a subcommand of SENTINEL, in lower case. The error is the text of the reply.
    fn command(&self, name: &str, args: &[&[u8]], reply: &mut Reply) -> Result<(), String>;

    fn publish(&self, channel: &[u8], message: &[u8]) -> Result<(), &'static str>;

    fn primary_names(&self) -> Vec<String>;

    fn info(&self) -> Vec<(String, String)>;
}

#[derive(Default)]
pub(crate) struct SentinelFront {
    pub service: OnceLock<Box<dyn SentinelService>>,
}

/// Whether a server with this configuration has the command.
pub(crate) fn is_served(command: &Registered, config: &Config) -> bool {
    let container = command.spec.name.split('|').next().unwrap_or_default();
    match config.sentinel {
        Some(_) => container == "sentinel" || SHARED_COMMANDS.contains(&container),
        None => container != "sentinel",
    }
}

impl Engine {
    /// Called once, before any client is admitted.
    pub fn serve_sentinel(&self, service: Box<dyn SentinelService>) {
        self.sentinel.service.get_or_init(|| service);
    }

    /// Rewrites the configuration file with these as its `sentinel` lines, and with the users as they now are.
    pub fn save_sentinel(&self, directives: Vec<Vec<Vec<u8>>>) -> io::Result<()> {
        let lines = directives.into_iter().map(|words| DirectiveLine { place: String::new(), words });
        let config = Config { sentinel: Some(lines.collect()), ..Config::clone(&self.config()) };
        let file = config.config_file.as_ref().expect("a Sentinel does not start without one");
        config.rewrite(file, &|written| crate::commands::user_edits(self, written))
    }
}
