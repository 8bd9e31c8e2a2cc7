//! One memory limit for all shards.
//!
//! Each shard publishes its level: how warm the keys are that it would evict. A core that finds memory over the
//! limit ends its round with an eviction step on the coldest shard, so writers wait for the room that they need.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use crossbeam_utils::CachePadded;
use slotwise_commands::Error;
use slotwise_commands::table::Flags;
use slotwise_config::{Config, Victims};
use slotwise_store::{Demand, Keyspace, Level, Retired, Shard, Warmth};

use crate::Engine;
use crate::defragment::Defragmenter;
use crate::persistence::Gate;

pub(crate) const DENY_OOM: Flags = Flags::parse("denyoom");
pub(crate) const OUT_OF_MEMORY: Error = Error::new("OOM command not allowed when used memory > 'maxmemory'.");

/// Keys that a step evicts beyond those that make up for new growth: about 200 µs of work.
const SLICE_KEYS: usize = 512;
/// Bounds a step whatever the growth.
const MAX_SLICE_KEYS: usize = 64 * 1024;
/// An excess of more than the limit divided by this is evicted with every shard held, which no writer can outrun.
const FAR_BEHIND: usize = 64;

/// In the order in which shards are asked.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Unknown,
    At(Level),
    NothingToEvict,
}

/// A reader may see the halves of two levels, which only makes it ask a shard out of turn.
#[derive(Default)]
struct Published {
    warmth: AtomicU64,
    share: AtomicU64,
}

impl Published {
    fn get(&self) -> Standing {
        match self.warmth.load(Relaxed) {
            0 => Standing::Unknown,
            u64::MAX => Standing::NothingToEvict,
            above => Standing::At(Level { warmth: above - 1, share: self.share.load(Relaxed) }),
        }
    }

    fn set(&self, level: Standing) {
        let bits = match level {
            Standing::Unknown => 0,
            Standing::At(Level { warmth, share }) => {
                self.share.store(share, Relaxed);
                warmth.min(u64::MAX - 2) + 1
            }
            Standing::NothingToEvict => u64::MAX,
        };
        self.warmth.store(bits, Relaxed);
    }

    /// Unlike the others, this may be called without holding the shard.
    fn forget(&self) {
        _ = self.warmth.fetch_update(Relaxed, Relaxed, |bits| (bits != u64::MAX).then_some(0));
    }
}

/// The shards that an eviction step needs.
#[derive(Clone, Copy)]
pub(crate) enum Evictor {
    Shard(usize),
    AllShards,
}

/// What the host has been given to free.
#[derive(Default)]
pub(crate) struct Discarded {
    pub pending_bytes: AtomicUsize,
    pub pending_values: AtomicUsize,
    /// Pending ones included.
    pub freed_values: AtomicUsize,
}

/// Follows a value to the thread that frees it, and is dropped after it.
struct Receipt {
    discarded: Arc<Discarded>,
    bytes: usize,
    objects: usize,
}

impl Drop for Receipt {
    fn drop(&mut self) {
        self.discarded.pending_bytes.fetch_sub(self.bytes, Relaxed);
        self.discarded.pending_values.fetch_sub(self.objects, Relaxed);
    }
}

pub(crate) struct Memory {
    /// `maxmemory`, for cores whose copy of the settings may be old.
    limit: AtomicUsize,
    /// The least use that a step has left since the limit was set. Anything above it is new growth.
    low_mark: CachePadded<AtomicUsize>,
    levels: Box<[Published]>,
    pub discarded: Arc<Discarded>,
    pub defragmenter: Defragmenter,
}

fn limit_of(config: &Config) -> usize {
    if config.replicaof.is_some() && config.replica_ignore_maxmemory { 0 } else { config.maxmemory }
}

impl Memory {
    pub fn new(config: &Config) -> Memory {
        let levels: Box<[_]> = (0..config.shards).map(|_| Published::default()).collect();
        if config.maxmemory_policy.victims() == Victims::None {
            levels.iter().for_each(|level| level.set(Standing::NothingToEvict));
        }
        let (limit, low_mark) = (limit_of(config).into(), AtomicUsize::new(usize::MAX).into());
        Memory {
            limit,
            low_mark,
            levels,
            discarded: Arc::default(),
            defragmenter: Defragmenter::new(config.shards),
        }
    }

    pub fn reconfigure(&self, config: &Config) {
        self.limit.store(limit_of(config), Relaxed);
        self.low_mark.store(usize::MAX, Relaxed);
        self.forget_levels();
    }

    /// A shard that looks warm is not asked to evict, so its level would otherwise never be corrected.
    pub fn forget_levels(&self) {
        self.levels.iter().for_each(Published::forget);
    }

    fn coldest(&self, among: impl Fn(usize) -> bool) -> Option<(Standing, usize)> {
        (0..self.levels.len())
            .filter(|&shard| among(shard))
            .map(|shard| (self.levels[shard].get(), shard))
            .min()
    }
}

impl Engine {
    /// The memory that counts against the limit.
    fn counted_bytes(&self) -> usize {
        let uncounted =
            self.memory.discarded.pending_bytes.load(Relaxed) + self.replication.excess_bytes.load(Relaxed);
        self.host.allocated_bytes().saturating_sub(uncounted)
    }

    /// By how much the limit would be passed with `incoming_bytes` more.
    #[inline]
    fn excess_bytes(&self, incoming_bytes: usize) -> usize {
        match self.memory.limit.load(Relaxed) {
            0 => 0,
            limit => (self.counted_bytes() + incoming_bytes).saturating_sub(limit),
        }
    }

    /// Whether memory is over the limit, and no key can be evicted.
    #[inline]
    pub(crate) fn is_out_of_memory(&self) -> bool {
        self.excess_bytes(0) > 0
            && self.memory.levels.iter().all(|level| level.get() == Standing::NothingToEvict)
    }

    /// What keeps writes out, apart from a lack of memory.
    #[inline]
    pub(crate) fn write_gate(&self, config: &Config) -> Gate {
        match (self.persistence.gate(config), self.replication.gate(config)) {
            (own @ Gate::Loading, _) | (own, Gate::Open) => own,
            (_, role) => role,
        }
    }

    #[inline]
    pub(crate) fn gate(&self, config: &Config) -> Gate {
        match self.write_gate(config) {
            Gate::Open if self.is_out_of_memory() => Gate::OutOfMemory,
            gate => gate,
        }
    }

    /// Who should evict at the end of a round that writes about `incoming_bytes`, if anyone.
    #[inline]
    pub(crate) fn evictor(&self, incoming_bytes: usize) -> Option<Evictor> {
        let excess = self.excess_bytes(incoming_bytes);
        if excess == 0 || self.persistence.loading.load(Relaxed) || self.pace.slowness().is_some() {
            return None;
        }
        match self.memory.coldest(|_| true)? {
            (Standing::NothingToEvict, _) => None,
            (Standing::At(_), shard) if excess <= self.memory.limit.load(Relaxed) / FAR_BEHIND => {
                Some(Evictor::Shard(shard))
            }
            _ => Some(Evictor::AllShards),
        }
    }

    /// Evicts one slice from the shards that are held, for as long as no other shard has colder keys.
    pub(crate) fn evict(&self, db: &mut Keyspace) {
        let memory = &self.memory;
        db.held().for_each(|shard| self.discard_garbage(shard));
        let (mut owed_bytes, mut keys) = (self.excess_bytes(0), 0);
        let mut growth_bytes = self.counted_bytes().saturating_sub(memory.low_mark.load(Relaxed));
        while owed_bytes > 0 && keys < if growth_bytes > 0 { MAX_SLICE_KEYS } else { SLICE_KEYS } {
            let (level, shard) = memory.coldest(|shard| db.holds_shard(shard)).expect("a step holds a shard");
            let demand = match level {
                Standing::NothingToEvict => break,
                Standing::Unknown => Demand { bytes: 0, ceiling: 0, level: None },
                Standing::At(level) => {
                    let ceiling = match memory.coldest(|other| other != shard) {
                        Some((Standing::Unknown, _)) => None,
                        Some((Standing::At(rival), _)) => db.eviction_ceiling(level, rival),
                        _ => Some(Warmth::MAX),
                    };
                    let Some(ceiling) = ceiling else { break };
                    Demand { bytes: owed_bytes, ceiling, level: Some(level) }
                }
            };
            let evicted = db.evict_batch(shard, demand);
            memory.levels[shard].set(evicted.level.map_or(Standing::NothingToEvict, Standing::At));
            keys += evicted.keys.max(1);
            growth_bytes = growth_bytes.saturating_sub(evicted.bytes);
            // What a snapshot or a reply still holds is freed later, and other cores may be evicting too.
            owed_bytes = owed_bytes.saturating_sub(evicted.bytes).min(self.excess_bytes(0));
        }
        db.held().for_each(|shard| self.discard_garbage(shard));
        memory.low_mark.fetch_min(self.counted_bytes(), Relaxed);
    }

    /// Follows every part, for each of its shards.
    #[inline]
    pub(crate) fn review_memory(&self, index: usize, shard: &mut Shard) {
        self.discard_garbage(shard);
        if shard.settings.maxmemory != 0 {
            let level = &self.memory.levels[index];
            match (level.get() != Standing::NothingToEvict, shard.has_evictable_keys()) {
                (true, false) => level.set(Standing::NothingToEvict),
                (false, true) => level.set(Standing::Unknown),
                _ => {}
            }
        }
    }

    #[inline]
    pub(crate) fn discard_garbage(&self, shard: &mut Shard) {
        let discarded = &self.memory.discarded;
        for Retired { garbage, bytes, objects } in shard.take_garbage() {
            discarded.pending_bytes.fetch_add(bytes, Relaxed);
            discarded.pending_values.fetch_add(objects, Relaxed);
            discarded.freed_values.fetch_add(objects, Relaxed);
            self.host.discard(Box::new((garbage, Receipt { discarded: discarded.clone(), bytes, objects })));
        }
    }
}
