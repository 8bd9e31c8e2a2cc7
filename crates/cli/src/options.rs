//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::{ArgAction, ArgGroup, Parser};

const CONNECTION: &str = "Connection";
const TLS: &str = "TLS";
const OUTPUT: &str = "Output";
const MODES: &str = "Modes";

/// A client for Slotwise and Redis. Without a command it shows a prompt, or reads commands from standard input.
#[derive(Parser)]
#[command(name = "slotwise-cli", version, disable_help_flag = true, disable_version_flag = true)]
#[command(args_override_self = true)]
#[command(group(ArgGroup::new("mode").args(["scan", "pipe", "stat", "latency", "top"]).conflicts_with_all(["command", "eval"])))]
pub struct Options {
    /// The command and its arguments
    #[arg(trailing_var_arg = true)]
    pub command: Vec<OsString>,
    /// Run the command, or refresh --stat or --top, this many times; -1 is for ever
    #[arg(short, value_name = "TIMES", allow_negative_numbers = true)]
    repeat: Option<i64>,
    /// Pause after each command, or between refreshes
    #[arg(short, value_name = "SECONDS", value_parser = seconds)]
    pub interval: Option<Duration>,
    /// Take the last argument from standard input
    #[arg(short = 'x', conflicts_with = "stdin_tag")]
    pub stdin_last: bool,
    /// Replace the argument TAG with standard input
    #[arg(short = 'X', value_name = "TAG")]
    pub stdin_tag: Option<OsString>,
    /// Stop with status 1 at an error reply
    #[arg(short = 'e')]
    pub stop_at_error: bool,
    /// Print this help
    #[arg(long, action = ArgAction::Help)]
    help: (),
    /// Print the version
    #[arg(short, long, action = ArgAction::Version)]
    version: (),

    /// The server's name or address
    #[arg(short, default_value = "127.0.0.1", help_heading = CONNECTION)]
    pub host: String,
    /// The server's port
    #[arg(short, default_value_t = 6379, help_heading = CONNECTION)]
    pub port: u16,
    /// A Unix socket, in place of the host and port
    #[arg(short, help_heading = CONNECTION)]
    pub socket: Option<PathBuf>,
    /// redis://[[user:]password@]host[:port][/database], or rediss:// for TLS
    #[arg(short, help_heading = CONNECTION)]
    pub url: Option<String>,
    /// Give up connecting after this long
    #[arg(short, value_name = "SECONDS", value_parser = seconds, help_heading = CONNECTION)]
    pub timeout: Option<Duration>,
    /// The user to sign in as
    #[arg(long, help_heading = CONNECTION)]
    pub user: Option<OsString>,
    /// The password. Other users cannot see it if it is in REDISCLI_AUTH instead
    #[arg(short = 'a', long = "pass", allow_hyphen_values = true, help_heading = CONNECTION)]
    pub password: Option<OsString>,
    /// Ask for the password on the terminal
    #[arg(long, help_heading = CONNECTION)]
    pub askpass: bool,
    /// Do not warn of a password on the command line
    #[arg(long, help_heading = CONNECTION)]
    pub no_auth_warning: bool,
    /// The database
    #[arg(short = 'n', default_value_t = 0, help_heading = CONNECTION)]
    pub database: u32,
    /// The connection's name in CLIENT LIST
    #[arg(long, help_heading = CONNECTION)]
    pub name: Option<String>,
    /// Speak RESP2, which is the default except for JSON
    #[arg(short = '2', conflicts_with = "resp3", help_heading = CONNECTION)]
    pub resp2: bool,
    /// Speak RESP3
    #[arg(short = '3', help_heading = CONNECTION)]
    pub resp3: bool,
    /// Follow MOVED and ASK redirections
    #[arg(short, help_heading = CONNECTION)]
    pub cluster: bool,

    /// Connect with TLS
    #[arg(long, help_heading = TLS)]
    pub tls: bool,
    /// Trust these authorities in place of the system's
    #[arg(long, value_name = "FILE", help_heading = TLS)]
    pub cacert: Option<PathBuf>,
    /// The client's certificate
    #[arg(long, value_name = "FILE", requires = "key", help_heading = TLS)]
    pub cert: Option<PathBuf>,
    /// The client's private key
    #[arg(long, value_name = "FILE", requires = "cert", help_heading = TLS)]
    pub key: Option<PathBuf>,
    /// The name to ask for and to verify, in place of the host
    #[arg(long, value_name = "NAME", help_heading = TLS)]
    pub sni: Option<String>,
    /// Accept any certificate
    #[arg(long, help_heading = TLS)]
    pub insecure: bool,

    /// Print replies' bytes as they are, which is the default in a pipe
    #[arg(long, overrides_with_all = ["no_raw", "csv", "json", "quoted_json"], help_heading = OUTPUT)]
    pub raw: bool,
    /// Print replies for reading, which is the default on a terminal
    #[arg(long, overrides_with_all = ["csv", "json", "quoted_json"], help_heading = OUTPUT)]
    pub no_raw: bool,
    /// Print each reply as a line of CSV
    #[arg(long, overrides_with_all = ["json", "quoted_json"], help_heading = OUTPUT)]
    pub csv: bool,
    /// Print each reply as a line of JSON
    #[arg(long, overrides_with = "quoted_json", help_heading = OUTPUT)]
    pub json: bool,
    /// As --json, with strings escaped into ASCII first
    #[arg(long, help_heading = OUTPUT)]
    pub quoted_json: bool,
    /// What separates the elements of a raw reply
    #[arg(short = 'd', value_name = "TEXT", default_value = "\n", hide_default_value = true, help_heading = OUTPUT)]
    pub element_delimiter: String,
    /// What ends a raw reply
    #[arg(short = 'D', value_name = "TEXT", default_value = "\n", hide_default_value = true, help_heading = OUTPUT)]
    pub reply_delimiter: String,
    /// Whether to print RESP3 pushes. By default, only on a terminal
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true, help_heading = OUTPUT)]
    pub show_pushes: Option<bool>,

    /// Run a Lua script. The arguments are its keys, a lone comma, and its other arguments
    #[arg(long, value_name = "FILE", help_heading = MODES)]
    pub eval: Option<PathBuf>,
    /// List the keys
    #[arg(long, help_heading = MODES)]
    pub scan: bool,
    /// The keys that --scan lists
    #[arg(long, default_value = "*", allow_hyphen_values = true, help_heading = MODES)]
    pub pattern: OsString,
    /// How many keys --scan asks for at a time
    #[arg(long, default_value_t = 10, help_heading = MODES)]
    pub count: u64,
    /// Send standard input to the server as it is, and count the replies
    #[arg(long, help_heading = MODES)]
    pub pipe: bool,
    /// How long --pipe waits for a reply once all is sent; 0 is for ever
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds, help_heading = MODES)]
    pub pipe_timeout: Duration,
    /// Print a line of the server's figures every second
    #[arg(long, help_heading = MODES)]
    pub stat: bool,
    /// Time PINGs, in milliseconds
    #[arg(long, help_heading = MODES)]
    pub latency: bool,
    /// Show each shard's load, keys and memory, live
    #[arg(long, help_heading = MODES)]
    pub top: bool,
}

impl Options {
    pub fn times(&self) -> Option<u64> {
        self.repeat.map(|times| u64::try_from(times).unwrap_or(u64::MAX))
    }

    /// The time between the readings of a mode that watches the server.
    pub fn period(&self) -> Duration {
        self.interval.filter(|interval| !interval.is_zero()).unwrap_or(Duration::from_secs(1))
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number of seconds from 0 to 1000000000")
}
