//! Surveys of the keys that cost the most time and traffic, for HOTKEYS.

mod heaviest;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use crossbeam_utils::CachePadded;
use slotwise_store::shard_of_slot;

use self::heaviest::Heaviest;
use crate::Host;
use crate::round::{Step, Work, lock, widen};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Metric {
    /// In nanoseconds.
    Cpu,
    /// In bytes of requests and replies.
    Net,
}

/// The keys that a total covers. Each is a part of the one before.
#[derive(Clone, Copy)]
pub(crate) enum Scope {
    All,
    SelectedSlots,
    Sampled,
}

pub(crate) struct Plan {
    pub metrics: Vec<Metric>,
    /// How many keys to report.
    pub count: usize,
    pub duration: Option<Duration>,
    pub sample_ratio: u32,
    /// None selects every slot.
    pub slots: Option<BTreeSet<u16>>,
}

/// The clocks at the start or the end of a survey.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub uptime: Duration,
    pub user_cpu: Duration,
    pub system_cpu: Duration,
}

impl Reading {
    fn take(host: &dyn Host) -> Reading {
        let process = host.process();
        Reading { uptime: host.uptime(), user_cpu: process.user_cpu, system_cpu: process.system_cpu }
    }
}

/// What the keys of one shard have cost. Only the holder of the shard adds to it, so its lock is never contended.
struct Ledger {
    /// By scope and metric.
    totals: [[u64; 2]; 3],
    heaviest: [Heaviest; 2],
    overhead: Duration,
    rng: fastrand::Rng,
}

pub(crate) struct Survey {
    pub plan: Plan,
    pub start_time: Duration,
    pub start: Reading,
    end: OnceLock<Reading>,
    ledgers: Box<[CachePadded<Mutex<Ledger>>]>,
}

impl Survey {
    pub fn is_running(&self) -> bool {
        self.end.get().is_none()
    }

    /// The end, or the present if it has not come.
    pub fn latest(&self, host: &dyn Host) -> Reading {
        self.end.get().copied().unwrap_or_else(|| Reading::take(host))
    }

    /// Shares out the cost of a step that has just run equally among its keys, of which it has at least one.
    pub fn charge(&self, host: &dyn Host, work: &Work, step: &Step, began: Duration, bytes: usize) {
        let (keys, mut ended) = (&work.keys[widen(&step.keys)], host.uptime());
        let costs = [(ended - began).as_nanos() as u64, bytes as u64];
        for (nth, key) in (0..).zip(keys) {
            let (slot, shares) = (key.address.slot(), costs.map(|cost| (cost + nth) / keys.len() as u64));
            let ledger = &mut *lock(&self.ledgers[shard_of_slot(slot, self.ledgers.len())]);
            let is_selected = self.plan.slots.as_ref().is_none_or(|slots| slots.contains(&slot));
            let is_sampled = is_selected && ledger.rng.u32(..self.plan.sample_ratio) == 0;
            for (totals, covers) in ledger.totals.iter_mut().zip([true, is_selected, is_sampled]) {
                totals.iter_mut().zip(shares).for_each(|(total, share)| *total += share * u64::from(covers));
            }
            if is_sampled {
                for &metric in &self.plan.metrics {
                    ledger.heaviest[metric as usize].add(work.requests.arg(key.arg), shares[metric as usize]);
                }
                let before = std::mem::replace(&mut ended, host.uptime());
                ledger.overhead += ended - before;
            }
        }
    }

    pub fn findings(&self) -> Findings<'_> {
        Findings(self.ledgers.iter().map(|ledger| lock(ledger)).collect())
    }
}

/// A survey's figures, over all shards.
pub(crate) struct Findings<'a>(Vec<MutexGuard<'a, Ledger>>);

impl Findings<'_> {
    pub fn total(&self, scope: Scope, metric: Metric) -> u64 {
        self.0.iter().map(|ledger| ledger.totals[scope as usize][metric as usize]).sum()
    }

    pub fn heaviest(&self, metric: Metric, count: usize) -> Vec<(&[u8], u64)> {
        Heaviest::among(self.0.iter().map(|ledger| &ledger.heaviest[metric as usize]), count)
    }

    /// The time that ranking the keys has taken.
    pub fn overhead(&self) -> Duration {
        self.0.iter().map(|ledger| ledger.overhead).sum()
    }
}

/// The latest survey. It changes only in steps that hold every shard, except that its time can run out.
#[derive(Default)]
pub(crate) struct HotKeys {
    survey: Mutex<Option<Arc<Survey>>>,
    is_running: AtomicBool,
}

impl HotKeys {
    #[inline]
    pub fn running(&self, host: &dyn Host) -> Option<Arc<Survey>> {
        self.is_running.load(Relaxed).then(|| self.latest(host).filter(|survey| survey.is_running()))?
    }

    /// Ends the survey first if its time is up.
    #[cold]
    pub fn latest(&self, host: &dyn Host) -> Option<Arc<Survey>> {
        let survey = lock(&self.survey).clone()?;
        if survey.plan.duration.is_some_and(|duration| host.uptime() >= survey.start.uptime + duration) {
            self.stop(&survey, host);
        }
        Some(survey)
    }

    pub fn start(&self, plan: Plan, shard_count: usize, host: &dyn Host) {
        let ledger = |shard| Ledger {
            totals: Default::default(),
            heaviest: Default::default(),
            overhead: Duration::ZERO,
            rng: fastrand::Rng::with_seed(shard as u64),
        };
        *lock(&self.survey) = Some(Arc::new(Survey {
            plan,
            start_time: host.unix_time(),
            start: Reading::take(host),
            end: OnceLock::new(),
            ledgers: (0..shard_count).map(|shard| Mutex::new(ledger(shard)).into()).collect(),
        }));
        self.is_running.store(true, Relaxed);
    }

    pub fn stop(&self, survey: &Survey, host: &dyn Host) {
        survey.end.get_or_init(|| Reading::take(host));
        self.is_running.store(false, Relaxed);
    }

    pub fn forget(&self) {
        *lock(&self.survey) = None;
    }
}

/// The size in RESP of a step's request, or of its part of one that was split.
pub(crate) fn request_bytes(work: &Work, step: &Step, name_len: usize) -> usize {
    let header = |count: usize| "*0\r\n".len() + count.checked_ilog10().unwrap_or(0) as usize;
    let words = work.args("", step).with_name(if step.continues { 0 } else { name_len });
    let opening = if step.continues { 0 } else { header(words.len()) };
    opening + words.map(|word| header(word.len()) + word.len() + "\r\n".len()).sum::<usize>()
}
