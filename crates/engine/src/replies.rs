//! Puts the replies of a round's parts back into each connection's order.

use std::sync::MutexGuard;

use slotwise_resp::{Mark, Reply, parse_integer};

use crate::round::{KEEP_BYTES, PartOutput, Round, lock, recycle};

/// What becomes of a step's reply.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Merge {
    Whole,
    Dropped,
    /// An array, whose elements are the first of one of this length.
    Opening(u32),
    /// An array, whose elements continue one that is already open.
    Elements,
    /// An integer, kept for the next [`Merge::Total`].
    Addend,
    Total,
}

enum Source {
    /// The plan's own replies, up to this mark.
    Local(Mark),
    /// The next steps of the part that this shard is in.
    Steps { shard: u16, count: u32, merge: Merge },
}

struct Piece {
    connection: u32,
    /// That of its request if that is a listener's, and otherwise of the last one that was.
    position: u32,
    source: Source,
}

/// Where a round's replies come from, in the order of its requests.
#[derive(Default)]
pub(crate) struct ReplyPlan {
    pieces: Vec<Piece>,
    local: Reply,
    /// Set for each request of a listener, whose replies are kept apart so that pushes can go between them.
    position: u32,
    /// The replies of the request that is being added are dropped.
    pub is_muted: bool,
}

impl ReplyPlan {
    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    pub fn ends_with(&self, connection: usize) -> bool {
        self.pieces.last().is_some_and(|piece| piece.connection as usize == connection)
    }

    pub fn begin_request(&mut self, position: u32) {
        self.position = position;
    }

    /// Adds a reply that needs no shard.
    #[inline]
    pub fn local<R>(&mut self, connection: usize, write: impl FnOnce(&mut Reply) -> R) -> R {
        let start = self.local.mark();
        let result = write(&mut self.local);
        if self.is_muted {
            self.local.truncate(start);
        }
        let (connection, source) = (connection as u32, Source::Local(self.local.mark()));
        match self.pieces.last_mut() {
            Some(last @ Piece { source: Source::Local(_), .. })
                if (last.connection, last.position) == (connection, self.position) =>
            {
                last.source = source
            }
            _ => self.pieces.push(Piece { connection, position: self.position, source }),
        }
        result
    }

    /// Adds the reply of the step just made.
    #[inline(always)]
    pub fn step(&mut self, connection: usize, shard: u16, merge: Merge) {
        let (connection, merge) = (connection as u32, if self.is_muted { Merge::Dropped } else { merge });
        if let Some(Piece {
            connection: last,
            position,
            source: Source::Steps { shard: last_shard, count, merge: last_merge },
        }) = self.pieces.last_mut()
            && (*last, *position, *last_shard, *last_merge) == (connection, self.position, shard, merge)
            && matches!(merge, Merge::Whole | Merge::Dropped)
        {
            *count += 1;
        } else {
            self.pieces.push(Piece {
                connection,
                position: self.position,
                source: Source::Steps { shard, count: 1, merge },
            });
        }
    }

    pub fn clear(&mut self) {
        recycle(&mut self.pieces);
        self.local.clear(KEEP_BYTES);
        self.position = 0;
    }
}

struct PartReader<'a> {
    output: MutexGuard<'a, PartOutput>,
    steps_read: usize,
    read_to: Mark,
}

/// Finds the buffer for a connection's replies.
pub(crate) trait Outboxes {
    fn outbox(&mut self, connection: usize) -> &mut Reply;

    /// Called before the replies of the listener's request at this position.
    fn reach(&mut self, _round: &Round, _position: u32) {}
}

/// Hands out the replies of a finished round, and empties its parts. Returns the bytes that those had copied.
pub(crate) fn deliver(round: &Round, outboxes: &mut impl Outboxes) -> usize {
    let plan = &round.work.plan;
    let mut parts: Vec<Option<PartReader>> = round.work.outputs.iter().map(|_| None).collect();
    for shard in round.grouping.parts() {
        parts[shard] = Some(PartReader {
            output: lock(&round.work.outputs[shard]),
            steps_read: 0,
            read_to: Mark::default(),
        });
    }
    let (mut local_read_to, mut sum) = (Mark::default(), 0);
    for pieces in plan.pieces.chunk_by(|a, b| (a.connection, a.position) == (b.connection, b.position)) {
        if round.work.has_listeners {
            outboxes.reach(round, pieces[0].position);
        }
        let outbox = outboxes.outbox(pieces[0].connection as usize);
        for piece in pieces {
            match piece.source {
                Source::Local(end) => {
                    outbox.append(&plan.local, std::mem::replace(&mut local_read_to, end), end)
                }
                Source::Steps { shard, count, merge } => {
                    let part =
                        parts[round.grouping.part_of(shard.into())].as_mut().expect("the step has a part");
                    part.steps_read += count as usize;
                    let (from, end) = (&part.output.reply, part.output.ends[part.steps_read - 1]);
                    merge.apply(from, std::mem::replace(&mut part.read_to, end), end, outbox, &mut sum);
                }
            }
        }
    }
    let empty = |mut part: PartReader| {
        let bytes = part.output.reply.between(Mark::default(), part.read_to).len();
        part.output.reply.clear(KEEP_BYTES);
        recycle(&mut part.output.ends);
        bytes
    };
    parts.into_iter().flatten().map(empty).sum()
}

impl Merge {
    #[inline]
    fn apply(self, from: &Reply, start: Mark, end: Mark, outbox: &mut Reply, sum: &mut i64) {
        let first_line = || {
            let bytes = from.between(start, end);
            &bytes[..=bytes.iter().position(|&byte| byte == b'\n').expect("a split step replies")]
        };
        match self {
            Merge::Whole => outbox.append(from, start, end),
            Merge::Dropped => {}
            // Every piece of a denied command gives the error, in one line.
            Merge::Opening(_) | Merge::Total if first_line()[0] == b'-' => outbox.append(from, start, end),
            Merge::Addend if first_line()[0] == b'-' => {}
            Merge::Opening(len) => {
                outbox.array(len as usize);
                outbox.append(from, start.skip(first_line().len()), end);
            }
            Merge::Elements => outbox.append(from, start.skip(first_line().len()), end),
            Merge::Addend | Merge::Total => {
                *sum += parse_integer(first_line()[1..].trim_ascii_end())
                    .expect("a summed step replies with a count");
                if self == Merge::Total {
                    outbox.integer(std::mem::take(sum));
                }
            }
        }
    }
}
