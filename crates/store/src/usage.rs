//! What the 24 bits of an entry's clock say of its use.
//!
//! ```text
//! recency:   0, second[23]
//! frequency: 1, minute[15], counter[8]
//! ```
//!
//! Either form can be read as the other, so the policy may change at any time.

use slotwise_config::{Criterion, Victims};

use crate::{EntryRef, Settings, UnixMs};

const IS_FREQUENCY: u32 = 1 << 23;
/// Seconds wrap after 97 days, and minutes after 22.
const SECONDS: u32 = IS_FREQUENCY - 1;
const MINUTES: u32 = SECONDS >> 8;
/// Gives a new key time to be used before it is the coldest.
const FIRST_FREQUENCY: u8 = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Use {
    Look,
    Change,
}

/// What a file keeps of a key's use.
#[derive(Clone, Copy)]
pub enum Usage {
    IdleSeconds(u64),
    Frequency(u8),
}

fn minute(now: UnixMs) -> u32 {
    (now / 60_000) as u32 & MINUTES
}

impl EntryRef<'_> {
    #[inline]
    pub(crate) fn record_use(self, how: Use, now: UnixMs, settings: &Settings, rng: &mut fastrand::Rng) {
        match settings.maxmemory_policy.criterion() {
            Criterion::Frequency => self.count_use(now, settings, rng),
            Criterion::LastChange if how == Use::Look => {}
            _ => self.touch(now),
        }
    }

    #[inline]
    pub(crate) fn touch(self, now: UnixMs) {
        self.update_clock((now / 1000) as u32 & SECONDS);
    }

    #[inline]
    fn update_clock(self, clock: u32) {
        // Most reads then leave the cache line clean.
        if self.clock() != clock {
            self.set_clock(clock);
        }
    }

    /// The higher the counter, the less likely a use is to raise it.
    #[inline(never)]
    fn count_use(self, now: UnixMs, settings: &Settings, rng: &mut fastrand::Rng) {
        if self.clock() & IS_FREQUENCY == 0 {
            return self.set_frequency(now, FIRST_FREQUENCY);
        }
        let counter = self.frequency(now, settings);
        let odds = u64::from(counter.saturating_sub(FIRST_FREQUENCY)) * settings.lfu_log_factor;
        self.set_frequency(now, counter.saturating_add((rng.u64(..=odds) == 0).into()));
    }

    /// The counter, less one for each `lfu-decay-time` since the last use.
    pub fn frequency(self, now: UnixMs, settings: &Settings) -> u8 {
        let counter = if self.clock() & IS_FREQUENCY == 0 { FIRST_FREQUENCY } else { self.clock() as u8 };
        let decay = (self.idle_seconds(now) / 60).checked_div(settings.lfu_decay_time).unwrap_or(0);
        counter.saturating_sub(decay.try_into().unwrap_or(u8::MAX))
    }

    pub fn set_frequency(self, now: UnixMs, counter: u8) {
        self.update_clock(IS_FREQUENCY | minute(now) << 8 | u32::from(counter));
    }

    pub fn idle_seconds(self, now: UnixMs) -> u32 {
        match self.clock() {
            second @ ..IS_FREQUENCY => ((now / 1000) as u32).wrapping_sub(second) & SECONDS,
            clock => (minute(now).wrapping_sub(clock >> 8) & MINUTES) * 60,
        }
    }

    /// What the policy evicts by, if it evicts by use.
    #[inline]
    pub fn usage(self, now: UnixMs, settings: &Settings) -> Option<Usage> {
        match settings.maxmemory_policy.criterion() {
            _ if settings.maxmemory_policy.victims() == Victims::None => None,
            Criterion::LastUse | Criterion::LastChange => {
                Some(Usage::IdleSeconds(self.idle_seconds(now).into()))
            }
            Criterion::Frequency => Some(Usage::Frequency(self.frequency(now, settings))),
            Criterion::Deadline | Criterion::Chance => None,
        }
    }

    #[inline]
    pub fn set_usage(self, now: UnixMs, usage: Usage) {
        match usage {
            Usage::IdleSeconds(seconds) => self.set_idle_seconds(now, seconds),
            Usage::Frequency(counter) => self.set_frequency(now, counter),
        }
    }

    /// Backdates the last access, as far as the clock can tell.
    #[inline]
    pub fn set_idle_seconds(self, now: UnixMs, seconds: u64) {
        // Half the range, so that the key does not soon look new again.
        let seconds = seconds.min((SECONDS / 2).into());
        self.set_clock((now / 1000).wrapping_sub(seconds) as u32 & SECONDS);
    }
}
