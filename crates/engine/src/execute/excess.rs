//! A round cannot stop half way, so replies that would be too much for their client are dropped as they are made.

use slotwise_resp::Mark;

use super::steps::PartRun;
use crate::round::lock;

/// Until a part has replied this much, its replies are left to their clients' own cores.
pub(super) const NOTABLE_BYTES: usize = 256 * 1024;

impl PartRun<'_> {
    /// `timed` are the last steps that ran, and have replied `bytes` since `start`.
    #[cold]
    pub(super) fn review_output(&mut self, timed: &[u32], start: Mark, bytes: usize, ends: &mut [Mark]) {
        let (engine, work) = (self.engine, self.work);
        let client_of = |at: &u32| work.client_of(&work.steps[*at as usize]);
        if bytes == 0 {
            return;
        }
        // Quick steps of several clients cannot have made much for any one.
        let client = client_of(&timed[0]);
        if timed.iter().rev().any(|at| client_of(at) != client) {
            return;
        }
        let total = *lock(&work.large_output).entry(client).and_modify(|sum| *sum += bytes).or_insert(bytes);
        let limit = self.cx.db.settings().client_output_buffer_limit.normal.hard_bytes;
        if total <= engine.room_for_one_client(total) && (limit == 0 || total < limit.max(NOTABLE_BYTES)) {
            return;
        }
        if engine.find_client(client).is_some_and(|listener| engine.dismiss(listener)) {
            engine.note_excess_output(self.cx.db.effects.runner, client, total);
        }
        self.cx.reply.truncate(start);
        for end in ends.iter_mut().rev().take(timed.len()).rev() {
            // Never sent, but the pieces of a split command are read to be merged.
            self.cx.reply.count(0);
            *end = self.cx.reply.mark();
        }
    }
}
