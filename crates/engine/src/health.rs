//! Whether the server can serve, as any thread can tell without waiting for a core.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crate::Engine;

const STUCK_AFTER: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub enum Health {
    Serving,
    Loading,
    Stopping,
    /// This core has stopped turning, or its rounds have stopped finishing.
    Stuck(usize),
}

impl Engine {
    pub fn health(&self) -> Health {
        if self.persistence.halted.load(SeqCst) {
            return Health::Stopping;
        }
        if self.persistence.loading.load(SeqCst) {
            return Health::Loading;
        }
        let oldest_ms = self.host.uptime().saturating_sub(STUCK_AFTER).as_millis() as u64;
        let stuck = self.cores.iter().position(|core| core.progress_at_ms.total() < oldest_ms);
        stuck.map_or(Health::Serving, Health::Stuck)
    }
}
