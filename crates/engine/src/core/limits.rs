//! Keeps the memory that clients hold, in unprocessed input and unsent output, within its limits.

use super::{ConnectionId, Core};
use crate::connection::Phase;
use crate::outbox::CHUNK_BYTES;
use crate::session::Peer;

/// Redis sends this much from a fixed buffer, which its limits leave out.
pub(crate) const FREE_OUTPUT_BYTES: usize = 16 * 1024;
/// A client without an output limit runs nothing more while this much waits for it.
pub(super) const THROTTLE_BYTES: usize = 256 << 20;
/// Keeps a round's arena within 32-bit offsets, whatever `client-query-buffer-limit` is.
const MAX_SMALL_ARGUMENT_BYTES: usize = 1 << 30;
/// A client's memory is reported to the other cores when it has changed by this much.
const REPORT_STEP_BYTES: usize = 4096;

impl Core {
    /// `arriving` bytes are about to be taken in.
    #[inline]
    pub(super) fn check_input_limit(&mut self, id: ConnectionId, arriving: usize) {
        let connection = &self.clients.connections[id];
        if connection.input_bytes + arriving > REPORT_STEP_BYTES || connection.reported_bytes != 0 {
            self.check_large_input(id, arriving);
        }
    }

    #[inline(never)]
    fn check_large_input(&mut self, id: ConnectionId, arriving: usize) {
        let connection = &self.clients.connections[id];
        if connection.phase == Phase::Closing || matches!(connection.peer, Peer::Primary(_)) {
            return;
        }
        let bytes = connection.input_bytes + arriving;
        let needed = bytes + connection.transaction.steps_bytes();
        if bytes > self.config.client_query_buffer_limit
            || needed > self.engine.room_for_one_client(needed)
            || connection.small_argument_bytes() > MAX_SMALL_ARGUMENT_BYTES
        {
            tracing::warn!(
                "Closing client {}, which has {bytes} bytes of unprocessed input (client-query-buffer-limit)",
                connection.client
            );
            self.stats().query_limit_disconnections.add(1);
            self.disconnect(id);
        }
        self.report_memory(id);
    }

    /// Follows the taking in of some of a connection's input.
    #[inline]
    pub(super) fn review_input(&mut self, id: ConnectionId) {
        let connection = &mut self.clients.connections[id];
        connection.input_bytes = connection.buffered_bytes();
        let is_stranger = connection.session.as_ref().is_some_and(|session| !session.login.is_admitted);
        // Disconnecting makes it resumable, and resuming leads back here.
        if is_stranger && connection.phase != Phase::Closing && connection.outbox.size_bytes() >= CHUNK_BYTES
        {
            self.disconnect(id);
        }
        self.check_input_limit(id, 0);
    }

    #[inline]
    pub(super) fn check_grown_outboxes(&mut self) {
        while let Some(id) = self.clients.grown.pop() {
            self.check_output_limit(id);
        }
    }

    /// Time alone can take a client past its soft limit.
    pub(super) fn check_all_outboxes(&mut self) {
        let suspects = self
            .clients
            .connections
            .iter()
            .filter(|(_, connection)| !connection.outbox.is_empty() || connection.reported_bytes != 0);
        self.clients.grown.extend(suspects.map(|(id, _)| id));
        self.check_grown_outboxes();
    }

    #[inline(never)]
    pub(super) fn check_output_limit(&mut self, id: ConnectionId) {
        self.refresh_config();
        let (connection, limits) =
            (&mut self.clients.connections[id], &self.config.client_output_buffer_limit);
        let limit = if connection.hearing.is_subscribed { limits.pubsub } else { limits.normal };
        let bytes = if connection.lost || connection.peer != Peer::Client {
            0
        } else {
            connection.outbox.size_bytes()
        };
        let is_over = |limit: usize| limit != 0 && bytes >= limit.max(FREE_OUTPUT_BYTES);
        connection.over_soft_limit_since =
            is_over(limit.soft_bytes).then(|| connection.over_soft_limit_since.unwrap_or(self.uptime));
        let for_too_long = connection
            .over_soft_limit_since
            .is_some_and(|since| (self.uptime - since).as_secs() > limit.soft_seconds);
        let was_throttled = connection.is_throttled;
        connection.is_throttled = (limit.hard_bytes, limit.soft_bytes) == (0, 0) && bytes >= THROTTLE_BYTES;
        if is_over(limit.hard_bytes) || for_too_long || bytes > self.engine.room_for_one_client(bytes) {
            self.engine.note_excess_output(self.index, connection.client, bytes);
            self.disconnect(id);
        } else if was_throttled && !connection.is_throttled {
            self.clients.mark_resumable(id);
        }
        self.report_memory(id);
    }

    /// Shows what a connection holds on its card, and applies `maxmemory-clients`.
    fn report_memory(&mut self, id: ConnectionId) {
        let connection = &mut self.clients.connections[id];
        let output = (connection.outbox.buffer_count(), connection.outbox.size_bytes());
        let bytes = Some(connection.input_bytes + output.1).filter(|&bytes| bytes > REPORT_STEP_BYTES);
        let (before, bytes) = (connection.reported_bytes, bytes.unwrap_or(0));
        if before.abs_diff(bytes) >= REPORT_STEP_BYTES {
            connection.reported_bytes = bytes;
            let mut state = connection.card.state();
            (state.input_bytes, state.output) = (connection.input_bytes, output);
            drop(state);
            self.stats().replace_client_bytes(before, bytes);
        }
        if bytes != 0 && self.engine.evict_clients(self.index, &self.config) {
            self.close_dismissed();
        }
    }
}
