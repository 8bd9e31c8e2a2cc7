//! Runs one case, on a running server or on servers started side by side.

use std::io;
use std::net::SocketAddr;
use std::str::FromStr;
use std::thread::sleep;
use std::time::Duration;

use slotwise_testkit::{Client, Frame, Launch, Server, allowed_cpus, on_cpus, show};

use crate::cluster::{claim_all_slots, move_slot};
use crate::load::Measurement;
use crate::report::{Figure, median};
use crate::suites::{Case, Kind, Suite};

/// Lets a server finish resizing and return its buffers before its memory is read.
const SETTLE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Effort {
    /// Runs of each case on each server; the median is reported
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..=99))]
    pub runs: u16,
    /// Length of one run, in milliseconds
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..=600_000))]
    millis: u64,
    /// Threads that generate the load; raise it on a large machine
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=256))]
    threads: u16,
}

impl Effort {
    pub fn length(&self) -> Duration {
        Duration::from_millis(self.millis)
    }
}

/// A server that `compare` starts.
#[derive(Clone)]
pub struct Contender {
    pub name: String,
    pub launch: Launch,
}

impl FromStr for Contender {
    type Err = String;

    fn from_str(text: &str) -> Result<Contender, String> {
        let (name, command) = text.split_once('=').ok_or("expected NAME=BINARY, perhaps with flags")?;
        let mut parts = command.split(" --");
        let binary = parts.next().unwrap_or_default().trim();
        // Servers run in a folder of their own, where a relative path would mean something else.
        let path = std::path::absolute(binary).ok().filter(|path| path.is_file());
        let launch = Launch::new(path.ok_or_else(|| format!("there is no file at '{binary}'"))?);
        let launch = parts.fold(launch, |launch, flag| {
            let mut words = flag.split_whitespace();
            launch.set_all(words.next().unwrap_or_default(), words)
        });
        Ok(Contender { name: name.into(), launch })
    }
}

/// Refuses a server that holds keys, and deletes what it wrote.
pub fn on_running(server: SocketAddr, case: &Case, effort: &Effort) -> io::Result<Vec<Figure>> {
    match Client::connect(server)?.try_call("DBSIZE")? {
        Frame::Integer(0) => {}
        Frame::Integer(_) => return Err(io::Error::other("database 0 holds keys; use an empty server")),
        other => return Err(io::Error::other(format!("the server replied {}", show(&other)))),
    }
    let figures = speeds(&[server], case, effort);
    Client::connect(server)?.try_call("FLUSHDB")?;
    figures
}

pub fn side_by_side(
    all: &[Contender],
    suite: &Suite,
    case: &Case,
    effort: &Effort,
) -> io::Result<Vec<Figure>> {
    let cpus = allowed_cpus();
    let (server_cpus, load_cpus) = match suite.kind {
        Kind::Machine => (&cpus[..], &cpus[..]),
        Kind::Memory => (&cpus[..1], &cpus[..]),
        Kind::OneCore | Kind::Cluster if cpus.len() < 2 => {
            return Err(io::Error::other("this suite needs two CPUs"));
        }
        Kind::OneCore | Kind::Cluster => cpus.split_at(1),
    };
    let start = |contender: &Contender| {
        let own = case.own_settings.iter().filter(|_| contender.name == all[0].name);
        let settings = suite.settings.iter().chain(case.settings).chain(own);
        settings.fold(contender.launch.clone(), |launch, (name, value)| launch.set(name, value)).start()
    };
    let start_all = || {
        let servers: Vec<Server> = on_cpus(server_cpus, || all.iter().map(start).collect());
        servers.iter().filter(|_| suite.kind == Kind::Cluster).for_each(claim_all_slots);
        servers
    };
    if let Some(batch_keys) = case.migration_batch {
        let mut times = vec![Vec::new(); all.len()];
        for _ in 0..effort.runs {
            for ((contender, source), times) in all.iter().zip(start_all()).zip(&mut times) {
                times.push(on_cpus(load_cpus, || {
                    move_slot(&source, &start(contender), case.load, batch_keys)
                })?);
            }
        }
        return Ok(times.into_iter().map(|times| Figure::Millis(median(times))).collect());
    }
    let mut servers = start_all();
    if let Some(cost) = case.cost {
        return servers.iter_mut().map(|server| cost.measure(server, case.load, effort.runs)).collect();
    }
    if let Some(trial) = case.trial {
        return on_cpus(load_cpus, || {
            let mut pairs = Vec::new();
            for (contender, primary) in all.iter().zip(&servers) {
                case.load.fill(primary.address())?;
                let replica = start(contender);
                replica.follow(primary);
                pairs.push((primary, replica, Vec::new()));
            }
            for _ in 0..effort.runs {
                for (primary, replica, values) in &mut pairs {
                    values.push(trial.once(primary, replica, case.load, effort.length())?);
                }
            }
            Ok(pairs.into_iter().map(|(.., values)| trial.figure(values)).collect())
        });
    }
    on_cpus(load_cpus, || match suite.kind {
        Kind::Memory => servers.iter().map(|server| bytes_per_item(server, case)).collect(),
        _ => speeds(&servers.iter().map(Server::address).collect::<Vec<_>>(), case, effort),
    })
}

/// Servers take turns, so that a noisy moment is shared among them.
fn speeds(servers: &[SocketAddr], case: &Case, effort: &Effort) -> io::Result<Vec<Figure>> {
    if let Some((fill, times)) = case.fill {
        servers.repeat(times).into_iter().try_for_each(|server| fill.fill(server))?;
    }
    let mut runs: Vec<Vec<Measurement>> = servers.iter().map(|_| Vec::new()).collect();
    for _ in 0..effort.runs {
        for (&server, runs) in servers.iter().zip(&mut runs) {
            runs.push(case.load.measure(server, effort.length(), effort.threads.into())?);
        }
    }
    Ok(runs
        .iter()
        .map(|runs| if case.load.offered.is_some() { Figure::tail(runs) } else { Figure::median(runs) })
        .collect())
}

fn bytes_per_item(server: &Server, case: &Case) -> io::Result<Figure> {
    let before = server.resident_bytes();
    case.load.fill(server.address())?;
    sleep(SETTLE);
    Ok(Figure::Bytes(server.resident_bytes().saturating_sub(before) as f64 / case.load.range as f64))
}

pub fn cpu_seconds(pid: u32) -> io::Result<f64> {
    let nanos = |task: std::fs::DirEntry| {
        std::fs::read_to_string(task.path().join("schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok()
    };
    Ok(std::fs::read_dir(format!("/proc/{pid}/task"))?.flatten().filter_map(nanos).sum::<f64>() / 1e9)
}
