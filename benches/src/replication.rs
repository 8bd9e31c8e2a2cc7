//! A primary with one replica of its own kind.

use std::io;
use std::time::{Duration, Instant};

use slotwise_testkit::Server;

use crate::load::Load;
use crate::measure::cpu_seconds;
use crate::report::{Figure, median};

#[derive(Clone, Copy)]
pub enum Trial {
    /// Writes a second, counting the time until the replica has them all.
    Replicated,
    /// Writes for each second of the primary's CPU time, which a replica that shares the load's CPU cannot limit.
    PerCpuSecond,
    /// From REPLICAOF until the link is up.
    FullSync,
}

impl Trial {
    /// The primary holds the load's whole range.
    pub fn once(
        self,
        primary: &Server,
        replica: &mut Server,
        load: Load,
        length: Duration,
    ) -> io::Result<f64> {
        if matches!(self, Trial::FullSync) {
            replica.restart();
            let start = Instant::now();
            replica.follow(primary);
            return Ok(start.elapsed().as_secs_f64() * 1e3);
        }
        let count =
            || primary.client().info("total_commands_processed").parse::<f64>().map_err(io::Error::other);
        let (count_before, cpu_before, start) = (count()?, cpu_seconds(primary.pid())?, Instant::now());
        load.measure(primary.address(), length, 1)?;
        primary.client().check("WAIT 1 0", "1");
        let seconds = match self {
            Trial::PerCpuSecond => cpu_seconds(primary.pid())? - cpu_before,
            _ => start.elapsed().as_secs_f64(),
        };
        if primary.sync_counts()[0] > 1 {
            return Err(io::Error::other("a replica did not keep up"));
        }
        Ok((count()? - count_before) / seconds)
    }

    pub fn figure(self, values: Vec<f64>) -> Figure {
        match self {
            Trial::FullSync => Figure::Millis(median(values)),
            _ => Figure::Rate(median(values)),
        }
    }
}
