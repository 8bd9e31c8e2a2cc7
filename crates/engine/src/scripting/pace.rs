//! What slow scripts mean for everyone else.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use slotwise_commands::Error;

use crate::Engine;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flavour {
    Script,
    Function,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Slowness {
    /// New requests wait unread.
    Holding,
    /// They are refused.
    Busy(Flavour),
}

impl Slowness {
    /// Each kind is counted in sixteen bits of one word.
    fn unit(self) -> u64 {
        match self {
            Slowness::Holding => 1,
            Slowness::Busy(Flavour::Script) => 1 << 16,
            Slowness::Busy(Flavour::Function) => 1 << 32,
        }
    }
}

impl Flavour {
    pub fn busy_error(self) -> Error {
        let command = if self == Flavour::Script { "SCRIPT" } else { "FUNCTION" };
        format!("BUSY Redis is busy running a script. You can only call {command} KILL or SHUTDOWN NOSAVE.")
            .into()
    }
}

#[derive(Default)]
pub(crate) struct Pace(AtomicU64);

impl Pace {
    /// That of the slowest script.
    #[inline]
    pub fn slowness(&self) -> Option<Slowness> {
        let counts = self.0.load(SeqCst);
        [Slowness::Busy(Flavour::Function), Slowness::Busy(Flavour::Script), Slowness::Holding]
            .into_iter()
            .find(|kind| counts >= kind.unit())
    }
}

impl Engine {
    pub(super) fn change_pace(&self, from: Option<Slowness>, to: Option<Slowness>) {
        let [from, to] = [from, to].map(|slowness| slowness.map_or(0, Slowness::unit));
        self.pace.0.fetch_add(to.wrapping_sub(from), SeqCst);
        self.ring_all();
    }
}
