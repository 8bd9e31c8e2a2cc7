//! Times every data command, on small values and on large ones.
//!
//! A figure is requests for each second of the server's own CPU time, since reading a long reply can take the load
//! generator longer than it took the server to write it.

mod rows;

use std::io::{self, Write};

use slotwise_testkit::{Server, allowed_cpus, on_cpus};

use self::rows::{FAMILIES, Family};
use crate::load::Load;
use crate::measure::{Contender, Effort, cpu_seconds};
use crate::report::{self, Figure, median};

struct Size {
    name: &'static str,
    /// For collections, and then for strings.
    loads: [Load; 2],
}

const PIPELINED: Load = Load::new("").pipeline(32).connections(8);
const SIZES: [Size; 2] = [
    Size {
        name: "small",
        loads: [
            PIPELINED.range(20_000).elements(10).value_bytes(16),
            PIPELINED.range(200_000).value_bytes(16),
        ],
    },
    Size {
        name: "large",
        loads: [
            PIPELINED.range(200).elements(1000).value_bytes(100),
            PIPELINED.range(5000).value_bytes(4096),
        ],
    },
];

pub fn run(all: &[Contender], wanted: &str, effort: &Effort) -> io::Result<()> {
    let cpus = allowed_cpus();
    let (server_cpus, load_cpus) = cpus
        .split_at_checked(1)
        .filter(|(_, rest)| !rest.is_empty())
        .ok_or(io::Error::other("it needs two CPUs"))?;
    let names: Vec<_> = all.iter().map(|contender| contender.name.clone()).collect();
    writeln!(io::stdout(), "{}", report::header("sweep", &names))?;
    let mut ratios = Vec::new();
    for (family, size) in FAMILIES.iter().flat_map(|family| SIZES.iter().map(move |size| (family, size))) {
        let title = |request: &str| {
            format!("{}, {}", request.split([' ', ';']).next().unwrap_or_default(), size.name)
        };
        let requests = family.requests.lines().map(str::trim).filter(|request| !request.is_empty());
        let requests: Vec<_> =
            requests.filter(|request| wanted.split('|').any(|part| title(request).contains(part))).collect();
        if requests.is_empty() {
            continue;
        }
        let servers: Vec<_> =
            on_cpus(server_cpus, || all.iter().map(|contender| contender.launch.start()).collect());
        let load = size.loads[usize::from(!family.fill[0].contains("{e}"))];
        on_cpus(load_cpus, || {
            let filled: Vec<_> =
                servers.iter().map(|server| fill(server, family, load).map(|()| server)).collect();
            requests.iter().try_for_each(|request| {
                let figures = rates(&filled, Load { request, ..load }, effort)?;
                ratios.extend(report::ratio(&figures).map(|ratio| (ratio, title(request))));
                writeln!(io::stdout(), "{}", report::row(&title(request), &figures))
            })
        })?;
    }
    ratios.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mean = (ratios.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    let slower: Vec<_> = ratios
        .iter()
        .filter(|(ratio, _)| *ratio < 1.0)
        .map(|(ratio, title)| format!("{title} ({ratio:.2}x)"))
        .collect();
    writeln!(
        io::stdout(),
        "\nGeometric mean of {} ratios: {mean:.2}x. Slower: {}.",
        ratios.len(),
        if slower.is_empty() { "none".into() } else { slower.join("; ") }
    )
}

fn fill(server: &Server, family: &Family, load: Load) -> io::Result<()> {
    let once_a_key = load.elements(1);
    family.fill.iter().try_for_each(|&request| {
        Load { request, ..if request.contains("{e}") { load } else { once_a_key } }.fill(server.address())
    })
}

/// Another server that refuses the request has no figure. The first must not.
fn rates(servers: &[io::Result<&Server>], load: Load, effort: &Effort) -> io::Result<Vec<Figure>> {
    let once = |server: &io::Result<&Server>| {
        let server = server.as_ref().map_err(|error| io::Error::other(error.to_string()))?;
        let before = cpu_seconds(server.pid())?;
        let requests = load.measure(server.address(), effort.length(), 1)?.requests;
        Ok(requests as f64 / (cpu_seconds(server.pid())? - before))
    };
    let mut runs: Vec<io::Result<Vec<f64>>> = servers.iter().map(|_| Ok(Vec::new())).collect();
    for _ in 0..effort.runs {
        for (server, outcome) in servers.iter().zip(&mut runs) {
            if let Ok(values) = outcome {
                once(server).map(|value| values.push(value)).unwrap_or_else(|error| *outcome = Err(error));
            }
        }
    }
    if let Err(error) = &runs[0] {
        return Err(io::Error::other(format!("{}: {error}", load.request)));
    }
    Ok(runs
        .into_iter()
        .map(|values| values.map_or(Figure::Missing, |values| Figure::Rate(median(values))))
        .collect())
}
