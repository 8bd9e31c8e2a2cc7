//! What operators can learn of the commands that run: counts, times, the slow log, MONITOR and hot keys.

pub(crate) mod hot_keys;
mod monitors;
mod slot_costs;
mod slow;
mod tally;

use std::collections::BTreeMap;
use std::sync::Mutex;

pub(crate) use monitors::Monitors;
pub(crate) use slot_costs::{Cost, SlotCosts};
use slotwise_commands::Args;
use slotwise_config::Config;
pub(crate) use slow::{History, SlowLog, Spikes};
pub(crate) use tally::{Tallies, Totals};

use crate::commands::credential_count;
use crate::registry::Registered;
use crate::round::lock;

/// Under this `slowlog-log-slower-than`, even a quick command can be slow enough.
const MIN_SHARED_TIMING_US: i64 = 100;
/// Scripts can make up any number of codes.
const MAX_ERROR_CODES: usize = 128;
const MAX_ERROR_CODE_BYTES: usize = 32;

#[derive(Default)]
pub(crate) struct Observers {
    pub slow_log: Mutex<SlowLog>,
    pub spikes: Mutex<Spikes>,
    pub monitors: Monitors,
    pub hot_keys: hot_keys::HotKeys,
    pub slot_costs: SlotCosts,
    pub errors: Mutex<Errors>,
}

#[derive(Default)]
pub(crate) struct Errors {
    pub total: u64,
    pub by_code: BTreeMap<String, u64>,
    /// For each command's name, how often it was refused, and how often it ran and failed.
    pub by_command: BTreeMap<&'static str, [u64; 2]>,
}

#[derive(Clone, Copy)]
pub(crate) enum Mishap {
    Refused,
    Failed,
}

impl Errors {
    pub fn blame(&mut self, command: &Registered, mishap: Mishap) {
        self.by_command.entry(command.spec.name).or_default()[mishap as usize] += 1;
    }
}

impl Observers {
    /// Whether each request must be a step of its own, whole, and timed by itself.
    #[inline]
    pub fn want_detail(&self, config: &Config) -> bool {
        self.monitors.are_present() || (0..MIN_SHARED_TIMING_US).contains(&config.slowlog_log_slower_than)
    }

    #[cold]
    pub fn count_error(&self, command: Option<&Registered>, mishap: Mishap, message: &[u8]) {
        let code = message.split(|&byte| byte == b' ').next().and_then(|code| str::from_utf8(code).ok());
        let is_plain = |code: &&str| {
            (1..=MAX_ERROR_CODE_BYTES).contains(&code.len())
                && code.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        let (code, errors) = (code.filter(is_plain).unwrap_or("ERR"), &mut *lock(&self.errors));
        errors.total += 1;
        if let Some(count) = errors.by_code.get_mut(code) {
            *count += 1;
        } else if errors.by_code.len() < MAX_ERROR_CODES {
            errors.by_code.insert(code.into(), 1);
        }
        command.inspect(|command| errors.blame(command, mishap));
    }
}

/// A request's words as others may see them. `args` are those after the command's name.
fn without_secrets<'a>(command: &Registered, args: &Args<'a>) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    let (name, name_len) = (command.spec.name, command.name_len);
    let mut hidden = 0_usize;
    args.with_name(name_len).enumerate().map(move |(at, word)| {
        let is_secret = hidden > 0
            || (at >= name_len && matches!(name, "auth" | "acl|setuser" | "acl|getuser" | "acl|deluser"));
        hidden = match name {
            // It may be a client's name, with the option right after it.
            "hello" if word.eq_ignore_ascii_case(b"auth") => 2,
            // A key may be named like an option too, so one never shortens what another hides.
            "migrate" => credential_count(word).max(hidden.saturating_sub(1)),
            _ if hidden > 0 => hidden - 1,
            "config|set" if at >= name_len && at % 2 == 0 && slotwise_config::is_secret(word) => 1,
            _ => 0,
        };
        if is_secret { &b"(redacted)"[..] } else { word }
    })
}
