//! The records behind SLOWLOG and LATENCY.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use slotwise_commands::Args;
use slotwise_commands::table::Flags;
use slotwise_config::Config;

use super::without_secrets;
use crate::Engine;
use crate::registry::Registered;
use crate::round::lock;

const FAST: Flags = Flags::parse("fast");
const SKIP_SLOWLOG: Flags = Flags::parse("skip_slowlog");
const MAX_SPIKES: usize = 160;

pub(crate) struct SlowCommand {
    pub id: u64,
    pub unix_seconds: u64,
    pub took: Duration,
    pub words: Vec<Vec<u8>>,
    pub address: String,
    pub client_name: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct SlowLog {
    /// The newest first.
    pub commands: VecDeque<SlowCommand>,
    next_id: u64,
    pub totals: SlowTotals,
}

/// Of all the commands that have entered the log since the statistics were reset.
#[derive(Clone, Copy, Default)]
pub(crate) struct SlowTotals {
    pub count: u64,
    pub time: Duration,
    pub longest: Duration,
}

#[derive(Default)]
pub(crate) struct History {
    /// Unix seconds, each with its longest time in milliseconds.
    pub samples: VecDeque<(u64, u64)>,
    pub worst_ms: u64,
}

/// By the name of the event.
pub(crate) type Spikes = BTreeMap<&'static str, History>;

impl Engine {
    /// `request` gives the client's id and the arguments after the command's name.
    #[inline]
    pub(crate) fn note_if_slow<'a>(
        &self,
        config: &Config,
        command: &Registered,
        took: Duration,
        request: impl FnOnce() -> (u64, Args<'a>),
    ) {
        if (0..=took.as_micros() as i64).contains(&config.slowlog_log_slower_than) {
            let (client, args) = request();
            self.log_slow_command(config, command, took, client, &args);
        }
        self.note_if_spike(
            config,
            if command.spec.flags.has(FAST) { "fast-command" } else { "command" },
            took,
        );
    }

    #[inline]
    pub(crate) fn note_if_spike(&self, config: &Config, event: &'static str, took: Duration) {
        if (1..=took.as_millis() as u64).contains(&config.latency_monitor_threshold) {
            self.note_spike(event, took);
        }
    }

    #[cold]
    fn log_slow_command(
        &self,
        config: &Config,
        command: &Registered,
        took: Duration,
        client: u64,
        args: &Args,
    ) {
        if command.spec.flags.has(SKIP_SLOWLOG) {
            return;
        }
        let (count, max_bytes) = (args.len() + command.name_len, config.slowlog_entry_max_string_len);
        let kept =
            if count > config.slowlog_entry_max_argc { config.slowlog_entry_max_argc - 1 } else { count };
        let shorten = |word: &[u8]| match word.split_at_checked(max_bytes) {
            Some((start, rest @ [_, ..])) => {
                [start, format!("... ({} more bytes)", rest.len()).as_bytes()].concat()
            }
            _ => word.to_vec(),
        };
        let mut words: Vec<_> = without_secrets(command, args).take(kept).map(shorten).collect();
        words.extend((kept < count).then(|| format!("... ({} more arguments)", count - kept).into_bytes()));
        let card = self.directory.find(client);
        let address = card.as_ref().map_or(String::new(), |card| self.spell_address(card.origin.peer));
        let client_name = card.map_or(Vec::new(), |card| card.state().name.clone());
        let (unix_seconds, log) = (self.host.unix_time().as_secs(), &mut *lock(&self.observers.slow_log));
        log.commands.push_front(SlowCommand {
            id: log.next_id,
            unix_seconds,
            took,
            words,
            address,
            client_name,
        });
        log.commands.truncate(config.slowlog_max_len);
        log.next_id += 1;
        let SlowTotals { count, time, longest } = log.totals;
        log.totals = SlowTotals { count: count + 1, time: time + took, longest: longest.max(took) };
    }

    #[cold]
    fn note_spike(&self, event: &'static str, took: Duration) {
        let (now, ms) = (self.host.unix_time().as_secs(), took.as_millis() as u64);
        let mut spikes = lock(&self.observers.spikes);
        let history = spikes.entry(event).or_default();
        let earlier_ms = history.samples.pop_back_if(|(second, _)| *second == now).map_or(0, |(_, ms)| ms);
        history.samples.push_back((now, ms.max(earlier_ms)));
        history.worst_ms = history.worst_ms.max(ms);
        if history.samples.len() > MAX_SPIKES {
            history.samples.pop_front();
        }
    }
}
