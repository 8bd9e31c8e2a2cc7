//! The limits on clients' memory that concern the whole server.

use std::sync::atomic::Ordering::Relaxed;

use slotwise_config::Config;

use crate::Engine;
use crate::directory::Card;
use crate::session::Peer;

/// However full the machine is, a client may hold this much.
const MIN_ROOM_BYTES: usize = 16 << 20;
/// A smaller `maxmemory-clients` counts as this, so that an operator can still connect.
const MIN_CLIENTS_LIMIT_BYTES: usize = 128 * 1024;

impl Engine {
    /// The most that a client which holds `held_bytes` may hold: a third of the memory that the rest of the
    /// server leaves free, since a growing buffer is copied.
    #[inline]
    pub(crate) fn room_for_one_client(&self, held_bytes: usize) -> usize {
        if held_bytes <= MIN_ROOM_BYTES {
            return MIN_ROOM_BYTES;
        }
        let others = self.host.allocated_bytes().saturating_sub(held_bytes);
        (self.host.usable_bytes().saturating_sub(others) / 3).max(MIN_ROOM_BYTES)
    }

    pub(crate) fn client_bytes(&self) -> usize {
        self.cores.iter().map(|core| core.client_bytes.load(Relaxed)).sum()
    }

    #[cold]
    pub(crate) fn note_excess_output(&self, core: usize, client: u64, bytes: usize) {
        tracing::warn!(
            "Closing client {client}, which has {bytes} bytes of unsent output (client-output-buffer-limit)"
        );
        self.cores[core].output_limit_disconnections.add(1);
    }

    /// Closes the largest clients until the rest fit in `maxmemory-clients`. Says whether there were any.
    pub(crate) fn evict_clients(&self, core: usize, config: &Config) -> bool {
        let limit = match config.maxmemory_clients.bytes_of(config.maxmemory) {
            0 => return false,
            limit => limit.max(MIN_CLIENTS_LIMIT_BYTES),
        };
        if self.client_bytes() <= limit {
            return false;
        }
        let evictable = |card: &Card| {
            let state = card.state();
            (!state.is_unevictable && state.peer == Peer::Client)
                .then(|| (state.memory_bytes(), card.listener))
        };
        let mut sizes: Vec<_> = self.directory.all().iter().filter_map(|card| evictable(card)).collect();
        sizes.sort_unstable();
        let (mut total, mut any) = (sizes.iter().map(|(bytes, _)| bytes).sum::<usize>(), false);
        while let Some((bytes, listener)) = sizes.pop().filter(|_| total > limit) {
            total -= bytes;
            if self.dismiss(listener) {
                tracing::info!(
                    "Closing client {}, which holds {bytes} bytes (maxmemory-clients)",
                    listener.client
                );
                self.cores[core].evicted_clients.add(1);
                any = true;
            }
        }
        any
    }
}
