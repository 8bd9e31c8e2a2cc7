//! The replies that wait to be sent to one client.

use std::collections::VecDeque;

use slotwise_resp::Reply;

/// Replies queue in buffers of about this size, so that a long queue never has to be moved.
pub(crate) const CHUNK_BYTES: usize = 128 * 1024;
/// Replies that wait for different rounds of the log are kept apart, up to this many buffers.
const MAX_SMALL_CHUNKS: usize = 8;

#[derive(Default)]
pub(crate) struct Outbox {
    /// Each with the round of the log that must be acknowledged before it is sent, or 0.
    buffers: VecDeque<(u64, Reply)>,
    /// Of all but the last, which may still grow.
    sealed_bytes: usize,
}

impl Outbox {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.buffers.is_empty()
    }

    pub fn buffer_count(&self) -> usize {
        self.buffers.len()
    }

    #[inline]
    pub fn size_bytes(&self) -> usize {
        self.sealed_bytes + self.buffers.back().map_or(0, |(_, last)| last.len())
    }

    /// Where to write replies that have seen this round of the log.
    #[inline]
    pub fn end(&mut self, log_round: u64, new_buffer: impl FnOnce() -> Reply) -> &mut Reply {
        let may_join = |(awaited, last): &(u64, Reply)| {
            last.len() < CHUNK_BYTES && (*awaited == log_round || self.buffers.len() >= MAX_SMALL_CHUNKS)
        };
        if !self.buffers.back().is_some_and(may_join) {
            self.sealed_bytes = self.size_bytes();
            self.buffers.push_back((0, new_buffer()));
        }
        let (awaited, last) = self.buffers.back_mut().expect("there is a buffer");
        *awaited = log_round.max(*awaited);
        last
    }

    /// The round of the log that the first buffer waits for.
    #[inline]
    pub fn awaited(&self) -> Option<u64> {
        self.buffers.front().map(|&(awaited, _)| awaited)
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Reply> {
        let (_, first) = self.buffers.pop_front()?;
        self.sealed_bytes = self.sealed_bytes.saturating_sub(first.len());
        Some(first)
    }
}
