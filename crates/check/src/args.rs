//! The command line.

use std::path::PathBuf;

use chrono::DateTime;
use clap::{ArgGroup, Command, arg, value_parser};

use crate::export::Stop;
use crate::repair::Consent;

/// What `--list` shows unless it is given names: the commands that take away whole databases.
const SWEEPING_COMMANDS: &str = "FLUSHALL,FLUSHDB,SWAPDB,TRIMSLOTS";

pub struct Args {
    pub path: PathBuf,
    pub databases: u32,
    pub task: Task,
}

pub enum Task {
    Verify,
    Fix(Consent),
    List(Vec<String>),
    Export { to: PathBuf, stop: Stop },
}

fn command() -> Command {
    Command::new("slotwise-check")
        .version(env!("CARGO_PKG_VERSION"))
        .about(
            "Verifies, repairs and exports the snapshots and append-only logs of Slotwise, Redis and Valkey",
        )
        // After --list, a path would be taken for the names of commands.
        .override_usage("slotwise-check <PATH> [OPTIONS]")
        .after_help(
            "Exit status: 0 if all is sound or was repaired, 1 if anything is damaged, 2 on other errors.",
        )
        .args([
            arg!(<PATH> "An RDB file, an AOF file, a manifest, a log's folder or a data folder")
                .value_parser(value_parser!(PathBuf)),
            arg!(--fix "Cut a damaged log back to its last whole transaction, and keep a copy"),
            arg!(--yes "Repair without asking").requires("fix").conflicts_with_all(["list", "export"]),
            arg!(--list [COMMANDS] "Show the round and time of each of these commands in a Slotwise log")
                .value_delimiter(',')
                .default_missing_value(SWEEPING_COMMANDS),
            arg!(--export <FILE> "Write a Slotwise log as one new Redis AOF")
                .value_parser(value_parser!(PathBuf)),
            arg!(--until <TIME> "Export no round after this time: 2027-01-02T15:04:05Z, or Unix seconds")
                .value_parser(parse_time),
            arg!(--before <COMMAND> "Export up to the round that holds the last such command"),
            arg!(--"before-round" <NUMBER> "Export up to this round, and without it")
                .value_parser(value_parser!(u64)),
            arg!(--databases <COUNT> "How many databases the files may use")
                .value_parser(value_parser!(u32).range(1..=100_000))
                .default_value("1024"),
        ])
        .group(ArgGroup::new("task").args(["fix", "list", "export"]))
        .group(
            ArgGroup::new("stop")
                .args(["until", "before", "before-round"])
                .requires("export")
                .conflicts_with_all(["fix", "list"]),
        )
}

impl Args {
    pub fn parse() -> Args {
        let mut given = command().get_matches();
        let task = if given.get_flag("fix") {
            Task::Fix(if given.get_flag("yes") { Consent::Given } else { Consent::Ask })
        } else if let Some(names) = given.remove_many("list") {
            Task::List(names.collect())
        } else if let Some(to) = given.remove_one("export") {
            let stop = (given.remove_one("until").map(Stop::AfterTime))
                .or(given.remove_one("before").map(Stop::BeforeLast))
                .or(given.remove_one("before-round").map(Stop::BeforeRound));
            Task::Export { to, stop: stop.unwrap_or(Stop::AtEnd) }
        } else {
            Task::Verify
        };
        let path = given.remove_one("PATH").expect("it is required");
        Args { path, databases: given.remove_one("databases").expect("it has a default"), task }
    }
}

/// Gives Unix milliseconds. The bound on seconds keeps milliseconds from passing for them.
fn parse_time(text: &str) -> Result<u64, &'static str> {
    let seconds = text.parse::<u32>().ok().map(|seconds| u64::from(seconds) * 1000);
    seconds
        .or_else(|| DateTime::parse_from_rfc3339(text).ok()?.timestamp_millis().try_into().ok())
        .ok_or("give Unix seconds, or a date and time with its zone, such as 2027-01-02T15:04:05.250+01:00")
}
