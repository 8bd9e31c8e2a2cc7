//! What a core tells of its own loop: that it makes progress, how long its turns take, and its rates.

use std::time::Duration;

use super::{Core, TICKS_PER_SECOND};

#[derive(Default)]
pub(super) struct Pulse {
    delivered_at_tick: u64,
    commands_at_cycle: u64,
    /// When the rates were last worked out.
    sampled_at: Duration,
}

impl Core {
    /// Called after each turn of the driver's loop that did some work.
    #[inline]
    pub fn end_cycle(&mut self) {
        let stats = &self.engine.cores[self.index];
        let (cycles, commands) = (&stats.cycles, stats.commands.total());
        let nanos = self.nanos_awake();
        cycles.count.add(1);
        cycles.nanos.add(nanos);
        cycles.longest_nanos.raise_to(nanos);
        cycles
            .most_commands
            .raise_to(commands - std::mem::replace(&mut self.pulse.commands_at_cycle, commands));
    }

    /// The last act of a tick.
    pub(super) fn take_pulse(&mut self) {
        let stats = &self.engine.cores[self.index];
        // A core can keep turning while its rounds wait for a shard that is never put down.
        let delivered_before = std::mem::replace(&mut self.pulse.delivered_at_tick, self.delivered);
        if self.in_flight.is_empty() || self.delivered != delivered_before {
            stats.progress_at_ms.set(self.uptime.as_millis() as u64);
        }
        if self.ticks.is_multiple_of(TICKS_PER_SECOND) {
            let period = self.uptime - std::mem::replace(&mut self.pulse.sampled_at, self.uptime);
            stats.rates().into_iter().for_each(|(rate, counter)| rate.sample(counter, period));
        }
        stats.cycles.tick_nanos.add(self.nanos_awake());
    }

    #[inline]
    fn nanos_awake(&self) -> u64 {
        (self.engine.host.uptime() - self.uptime).as_nanos() as u64
    }
}
