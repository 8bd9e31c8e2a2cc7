//! Connections that have changed the cluster, and get no replies until nodes.conf is saved.

use super::{ConnectionId, Core};
use crate::session::Session;

/// Each with the edition that it waits for.
#[derive(Default)]
pub(super) struct Unsaved(Vec<(ConnectionId, u64)>);

impl Unsaved {
    #[inline]
    pub fn note(&mut self, id: ConnectionId, session: &mut Session) {
        if let edition @ 1.. = std::mem::take(&mut session.awaited_edition) {
            self.forget(id);
            self.0.push((id, edition));
        }
    }

    #[inline]
    pub fn holds(&self, id: ConnectionId) -> bool {
        self.0.iter().any(|&(held, _)| held == id)
    }

    pub fn forget(&mut self, id: ConnectionId) {
        self.0.retain(|&(held, _)| held != id);
    }
}

impl Core {
    #[inline]
    pub(super) fn release_saved(&mut self) {
        let file = &self.engine.cluster.file;
        while let Some(at) = self.clients.unsaved.0.iter().position(|&(_, edition)| file.has(edition)) {
            let (id, _) = self.clients.unsaved.0.swap_remove(at);
            self.clients.mark_changed(id);
        }
    }
}
