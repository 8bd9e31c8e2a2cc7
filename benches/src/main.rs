//! Measures RESP servers, alone or side by side.

mod batch;
mod chart;
mod cluster;
mod fanout;
mod load;
mod measure;
mod persistence;
mod replication;
mod replies;
mod report;
mod scale;
mod soak;
mod suites;
mod sweep;
mod varied;
mod way;

use std::io::{self, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::process::ExitCode;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser};

use measure::{Contender, Effort};
use report::Figure;
use suites::{Case, SUITES, Suite};

/// Measures RESP servers and prints a Markdown table. Build it with --release.
#[derive(Parser)]
#[command(version)]
enum Cli {
    /// Measure a running server. Its database 0 must be empty, and is emptied after each case
    Run {
        #[command(flatten)]
        plan: Plan,
        /// HOST:PORT
        #[arg(value_parser = resolve)]
        address: SocketAddr,
    },
    /// Start servers on loopback, afresh for each case, and measure them in turns
    Compare {
        #[command(flatten)]
        plan: Plan,
        /// Such as slotwise=target/release/slotwise-server 'redis=/usr/bin/redis-server --io-threads 4'.
        /// The first is set against the best of the others
        #[arg(required = true, value_name = "NAME=BINARY")]
        servers: Vec<Contender>,
    },
    /// Start Slotwise with 1, 2, 4 and more shards, and report throughput and the use of the order's lock
    Scale {
        /// The most shards. Each gets a CPU of its own, up to half the machine's
        #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u16).range(1..=256))]
        shards: u16,
        #[command(flatten)]
        effort: Effort,
        #[arg(value_name = "NAME=BINARY")]
        server: Contender,
    },
    /// Run a primary and a replica with every feature on, through disconnections and kills
    Soak {
        #[arg(long, default_value_t = 20)]
        minutes: u32,
        #[arg(long, default_value_t = 1)]
        seed: u64,
        /// Such as 'slotwise=target/release/slotwise-server --io-driver epoll'
        #[arg(value_name = "NAME=BINARY")]
        server: Contender,
    },
    /// Start servers as `compare` does, each on one CPU, and time every data command
    Sweep {
        /// Keep only the cases whose name holds this text, or one of several with | between them
        #[arg(long, default_value = "", hide_default_value = true)]
        case: String,
        #[command(flatten)]
        effort: Effort,
        #[arg(num_args = 2.., required = true, value_name = "NAME=BINARY")]
        servers: Vec<Contender>,
    },
    /// Draw one of `compare`'s tables of throughput, from Markdown on standard input, as SVG
    Chart {
        /// The table's first cell, such as core
        table: String,
    },
}

#[derive(Args)]
struct Plan {
    #[arg(value_parser = suite_names())]
    suite: &'static Suite,
    /// Keep only the cases whose name holds this text
    #[arg(long, default_value = "", hide_default_value = true)]
    case: String,
    #[command(flatten)]
    effort: Effort,
}

fn suite_names() -> impl TypedValueParser<Value = &'static Suite> {
    PossibleValuesParser::new(SUITES.iter().map(|suite| PossibleValue::new(suite.name).help(suite.about)))
        .map(|name| SUITES.iter().find(|suite| suite.name == name).expect("the name came from this list"))
}

fn resolve(address: &str) -> io::Result<SocketAddr> {
    address.to_socket_addrs()?.next().ok_or_else(|| io::Error::other("the name has no address"))
}

impl Plan {
    fn print(
        &self,
        servers: &[String],
        measure: impl Fn(&Case) -> io::Result<Vec<Figure>>,
    ) -> io::Result<()> {
        let cases: Vec<_> = self.suite.cases.iter().filter(|case| case.name.contains(&self.case)).collect();
        if cases.is_empty() {
            return Err(io::Error::other(format!("no case of {} is named '{}'", self.suite.name, self.case)));
        }
        writeln!(io::stdout(), "{}", report::header(self.suite.name, servers))?;
        for case in cases {
            let figures =
                measure(case).map_err(|error| io::Error::other(format!("{}: {error}", case.name)))?;
            writeln!(io::stdout(), "{}", report::row(case.name, &figures))?;
        }
        Ok(())
    }
}

fn main() -> ExitCode {
    let outcome = match Cli::parse() {
        Cli::Run { plan, .. } if plan.suite.needs_own_servers() => {
            Err(io::Error::other("this suite must start its own servers: use `compare`"))
        }
        Cli::Run { plan, address } => {
            plan.print(&[address.to_string()], |case| measure::on_running(address, case, &plan.effort))
        }
        Cli::Scale { shards, effort, server } => scale::run(&server.launch, shards.into(), &effort),
        Cli::Soak { minutes, seed, server } => {
            soak::run(&server.launch, std::time::Duration::from_secs(60) * minutes, seed)
        }
        Cli::Sweep { case, effort, servers } => sweep::run(&servers, &case, &effort),
        Cli::Chart { table } => chart::run(&table),
        Cli::Compare { plan, servers } => {
            let names: Vec<_> = servers.iter().map(|server| server.name.clone()).collect();
            plan.print(&names, |case| measure::side_by_side(&servers, plan.suite, case, &plan.effort))
        }
    };
    if let Err(error) = &outcome {
        eprintln!("slotwise-bench: {error}");
    }
    ExitCode::from(u8::from(outcome.is_err()))
}
