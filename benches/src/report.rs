//! Figures, as the rows of a Markdown table.

use std::fmt;

use crate::load::Measurement;

pub enum Figure {
    Speed {
        per_second: f64,
        p99_millis: f64,
    },
    /// The 99th and 99.9th percentiles, in milliseconds.
    Tail([f64; 2]),
    Rate(f64),
    /// The server lacks the command.
    Missing,
    Bytes(f64),
    Megabytes(f64),
    Millis(f64),
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

impl Figure {
    pub fn median(runs: &[Measurement]) -> Figure {
        let median = |part: fn(&Measurement) -> f64| median(runs.iter().map(part));
        Figure::Speed {
            per_second: median(|run| run.requests_per_second),
            p99_millis: median(|run| run.p99.as_secs_f64() * 1e3),
        }
    }

    pub fn tail(runs: &[Measurement]) -> Figure {
        Figure::Tail(
            [0, 1].map(|at| median(runs.iter().map(|run| [run.p99, run.p999][at].as_secs_f64() * 1e3))),
        )
    }

    /// More is better.
    fn merit(&self) -> f64 {
        match self {
            Figure::Speed { per_second, .. } | Figure::Rate(per_second) => *per_second,
            Figure::Tail([p99, p999]) => (p99 * p999).sqrt().recip(),
            Figure::Missing => 0.0,
            Figure::Bytes(cost) | Figure::Megabytes(cost) | Figure::Millis(cost) => cost.recip(),
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Figure::Speed { per_second, p99_millis } => {
                write!(out, "{:.0}k/s, p99 {p99_millis:.2} ms", per_second / 1e3)
            }
            Figure::Tail([p99, p999]) => write!(out, "{p99:.2} ms, {p999:.2} ms"),
            Figure::Missing => write!(out, "-"),
            Figure::Rate(per_second @ ..1e5) => write!(out, "{:.2}k/s", per_second / 1e3),
            Figure::Rate(per_second) => write!(out, "{:.0}k/s", per_second / 1e3),
            Figure::Bytes(bytes) => write!(out, "{bytes:.0} B"),
            Figure::Megabytes(megabytes) => write!(out, "{megabytes:.1} MB"),
            Figure::Millis(millis) => write!(out, "{millis:.1} ms"),
        }
    }
}

pub fn header(suite: &str, servers: &[String]) -> String {
    let ratio = (servers.len() > 1).then(|| format!("{} / best other", servers[0]));
    titles(suite, &servers.iter().cloned().chain(ratio).collect::<Vec<_>>())
}

pub fn titles(first: &str, others: &[String]) -> String {
    format!("{}\n{}|", line(first, others), "|---".repeat(others.len() + 1))
}

/// The ratio is above 1 where the first server is better than every other.
pub fn ratio(figures: &[Figure]) -> Option<f64> {
    figures[1..].iter().map(Figure::merit).reduce(f64::max).map(|best| figures[0].merit() / best)
}

pub fn row(case: &str, figures: &[Figure]) -> String {
    let ratio = ratio(figures).map(|ratio| format!("{ratio:.2}x"));
    line(case, &figures.iter().map(Figure::to_string).chain(ratio).collect::<Vec<_>>())
}

pub fn line(title: &str, cells: &[String]) -> String {
    cells.iter().fold(format!("| {title:32} |"), |line, cell| format!("{line} {cell:>21} |"))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn cells(figures: &[Figure]) -> Vec<String> {
        row("", figures).split('|').map(str::trim).filter(|cell| !cell.is_empty()).map(From::from).collect()
    }

    #[test]
    fn the_ratio_sets_the_first_median_against_the_best_other() {
        let speed = |thousands: &[u32]| {
            let run = |&rate| Measurement {
                requests: 1,
                requests_per_second: f64::from(rate * 1000),
                p99: Duration::from_millis(1),
                p999: Duration::from_millis(2),
                worst: Duration::from_millis(2),
            };
            Figure::median(&thousands.iter().map(run).collect::<Vec<_>>())
        };
        assert_eq!(
            cells(&[speed(&[90, 1, 6]), speed(&[1]), speed(&[2, 4])]),
            ["6k/s, p99 1.00 ms", "1k/s, p99 1.00 ms", "3k/s, p99 1.00 ms", "2.00x"]
        );
        assert_eq!(cells(&[40.0, 90.0, 60.0].map(Figure::Bytes)), ["40 B", "90 B", "60 B", "1.50x"]);
    }
}
