//! What a command costs as shards are added.

use std::io::{self, Write};

use slotwise_testkit::{Launch, allowed_cpus, on_cpus};

use crate::load::Load;
use crate::measure::{Effort, cpu_seconds};
use crate::report::{self, median};
use crate::suites::{GET, SET};

const CONNECTIONS_PER_SHARD: usize = 32;
const LOADS: [(&str, Load); 2] =
    [("GET, pipeline 16", GET.pipeline(16)), ("SET, pipeline 64", SET.pipeline(64))];
const COLUMNS: [(&str, usize); 7] = [
    ("thousands a second", 0),
    ("CPU ns a command", 0),
    ("commands a round", 0),
    ("shards a round", 1),
    ("lock ns a round", 0),
    ("lock ns a command", 2),
    ("lock busy, %", 2),
];

pub fn run(launch: &Launch, most_shards: usize, effort: &Effort) -> io::Result<()> {
    for (name, load) in LOADS {
        writeln!(io::stdout(), "{}", report::titles(name, &COLUMNS.map(|(title, _)| title.into())))?;
        for shards in (0..=most_shards.ilog2()).map(|power| 1 << power) {
            let runs = measure(launch, shards, load.connections(CONNECTIONS_PER_SHARD * shards), effort)?;
            let cell = |at: usize| format!("{:.*}", COLUMNS[at].1, median(runs.iter().map(|run| run[at])));
            let cells: Vec<_> = (0..COLUMNS.len()).map(cell).collect();
            writeln!(io::stdout(), "{}", report::line(&format!("--shards {shards}"), &cells))?;
        }
        writeln!(io::stdout())?;
    }
    Ok(())
}

/// The server gets a CPU for each shard, up to half the machine, and the load gets the rest.
fn measure(
    launch: &Launch,
    shards: usize,
    load: Load,
    effort: &Effort,
) -> io::Result<Vec<[f64; COLUMNS.len()]>> {
    let cpus = allowed_cpus();
    if cpus.len() < 2 {
        return Err(io::Error::other("this needs two CPUs"));
    }
    let (server_cpus, load_cpus) = cpus.split_at(shards.min(cpus.len() / 2));
    let server = on_cpus(server_cpus, || launch.clone().set("shards", shards).start());
    SET.fill(server.address())?;
    let mut client = server.client();
    let mut once = || {
        client.check("CONFIG RESETSTAT", "OK");
        let cpu_before = cpu_seconds(server.pid())?;
        let threads = load_cpus.len().min(2 * shards);
        let run = on_cpus(load_cpus, || load.measure(server.address(), effort.length(), threads))?;
        let (commands, cpu) = (run.requests as f64, cpu_seconds(server.pid())? - cpu_before);
        let [rounds, visits, lock] = ["order_rounds", "order_shard_visits", "order_lock_held_nanos"]
            .map(|field| client.info(field).parse::<f64>().expect("the field is a number"));
        Ok([
            run.requests_per_second / 1e3,
            cpu * 1e9 / commands,
            commands / rounds,
            visits / rounds,
            lock / rounds,
            lock / commands,
            lock / commands * run.requests_per_second / 1e7,
        ])
    };
    (0..effort.runs).map(|_| once()).collect()
}
