//! Keeps nodes.conf up with the state machine, without holding that machine while the disk works.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use slotwise_cluster::Cluster;

use super::BusHost;
use crate::Engine;
use crate::round::lock;

/// A text for the file. Editions count up from 1.
#[derive(Clone, Default)]
pub(super) struct Draft {
    pub edition: u64,
    text: Arc<str>,
}

impl Draft {
    pub fn revise(&mut self, machine: &mut Cluster) {
        if let Some(text) = machine.take_unsaved() {
            *self = Draft { edition: self.edition + 1, text: text.into() };
        }
    }
}

#[derive(Default)]
pub(crate) struct File {
    saved_edition: AtomicU64,
    writing: Mutex<()>,
}

impl File {
    pub fn has(&self, edition: u64) -> bool {
        self.saved_edition.load(SeqCst) >= edition
    }
}

impl Engine {
    /// Says whether the file is now at least as new as the draft. If it is not, the process is ending.
    pub(super) fn save_draft(&self, host: &dyn BusHost, draft: &Draft) -> bool {
        let file = &self.cluster.file;
        let _writing = lock(&file.writing);
        if !file.has(draft.edition) && host.save(&draft.text).is_ok() {
            file.saved_edition.store(draft.edition, SeqCst);
            self.ring_all();
        }
        file.has(draft.edition)
    }
}
