//! Some rules, such as a pause, are applied as requests are taken in. When one changes, other cores may still hold
//! requests that passed the old rule. The change raises the fence, and its reply waits until every core has
//! published those, so that they all come before it.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crate::Engine;

pub(crate) struct Fence {
    raised: AtomicU64,
    /// For each core, the count of raisings that it has passed.
    passed: Box<[AtomicU64]>,
}

impl Fence {
    pub fn new(cores: usize) -> Fence {
        Fence { raised: AtomicU64::new(0), passed: (0..cores).map(|_| AtomicU64::new(0)).collect() }
    }

    /// What a core has yet to pass.
    #[inline]
    pub fn ahead_of(&self, core: usize) -> Option<u64> {
        Some(self.raised.load(SeqCst)).filter(|&raised| raised != self.passed[core].load(SeqCst))
    }

    pub fn is_passed(&self, raising: u64) -> bool {
        self.passed.iter().all(|passed| passed.load(SeqCst) >= raising)
    }
}

impl Engine {
    /// Follows the change of a rule. Returns what to give [`Fence::is_passed`].
    pub(crate) fn raise_fence(&self) -> u64 {
        let raising = self.fence.raised.fetch_add(1, SeqCst) + 1;
        self.ring_all();
        raising
    }

    pub(crate) fn pass_fence(&self, core: usize, raising: u64) {
        self.fence.passed[core].store(raising, SeqCst);
        if self.fence.is_passed(raising) {
            self.ring_all();
        }
    }
}
