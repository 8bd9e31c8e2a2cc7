//! When the open round is full. Its requests and their replies should stay in the cache.

use slotwise_resp::Requests;

const MAX_ARGS: usize = 8192;
const MAX_REQUEST_BYTES: usize = 256 * 1024;
/// How long replies will be is guessed from the last round's.
const REPLY_BYTES: usize = 192 * 1024;

#[derive(Clone, Copy)]
pub(super) struct RoundSize {
    args: usize,
}

impl Default for RoundSize {
    fn default() -> RoundSize {
        RoundSize { args: MAX_ARGS }
    }
}

impl RoundSize {
    #[inline]
    pub fn is_reached_by(self, requests: &Requests) -> bool {
        requests.arg_count() >= self.args || requests.size_bytes() >= MAX_REQUEST_BYTES
    }

    /// A connection's batch goes in whole, unless replies have been long.
    #[inline]
    pub fn args_for_batch(self) -> usize {
        if self.args == MAX_ARGS { usize::MAX } else { self.args }
    }

    /// Follows a round that had this many arguments and copied this much into replies.
    #[inline]
    pub fn learn(&mut self, args: usize, reply_bytes: usize) {
        if args != 0 {
            self.args = (args * REPLY_BYTES / reply_bytes.max(1)).clamp(1, MAX_ARGS.min(4 * self.args));
        }
    }
}
