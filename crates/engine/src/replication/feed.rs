//! Makes one stream from the journals of rounds that finish in any order.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;

use slotwise_replication::{Point, Source};
use slotwise_resp::Reply;
use slotwise_store::{Journal, Record};

use crate::Engine;
use crate::round::{KEEP_BYTES, Round};

const MULTI: &[u8] = b"*1\r\n$5\r\nMULTI\r\n";
const EXEC: &[u8] = b"*1\r\n$4\r\nEXEC\r\n";

/// The part of a primary's stream that a round applies. Such a round holds nothing else.
#[derive(Default)]
pub(crate) struct Relay {
    pub generation: u64,
    pub bytes: Reply,
    /// The database that it leaves selected.
    pub db: usize,
}

/// One round's share of the stream.
#[derive(Default)]
pub(crate) struct Piece {
    /// Whether it begins with a transaction, and in which database. Only the stream knows if that needs a SELECT.
    opening: Option<(bool, usize)>,
    bytes: Reply,
    last_db: usize,
}

#[derive(Default)]
pub(crate) struct Feed {
    pub source: Source,
    /// Every round up to this one is in the stream.
    pub through_round: u64,
    /// A core wants to hear when that changes.
    pub is_awaited: bool,
    /// The later rounds.
    finished: VecDeque<Option<Piece>>,
    pub(super) backlog_bytes: usize,
}

impl Piece {
    fn write<'a>(&mut self, records: impl Iterator<Item = (&'a Journal, &'a Record)> + Clone) {
        let mut records = records.peekable();
        while let Some(first @ (_, &Record { place, db, .. })) = records.next() {
            let is_in_unit = |(_, record): &(_, &Record)| record.place.unit == place.unit;
            let is_transaction = records.peek().is_some_and(is_in_unit)
                && !records
                    .clone()
                    .take_while(is_in_unit)
                    .chain([first])
                    .all(|(_, record)| record.is_unasked);
            match self.opening {
                None => (self.opening, self.last_db) = (Some((is_transaction, db)), db),
                Some(_) if is_transaction => self.bytes.raw(MULTI),
                Some(_) => {}
            }
            self.add(first);
            while let Some(next) = records.next_if(is_in_unit) {
                self.add(next);
            }
            if is_transaction {
                self.bytes.raw(EXEC);
            }
        }
    }

    #[inline]
    fn add(&mut self, (journal, record): (&Journal, &Record)) {
        if std::mem::replace(&mut self.last_db, record.db) != record.db {
            self.bytes.bulks(["SELECT", &record.db.to_string()]);
        }
        journal.copy(record, &mut self.bytes);
    }

    fn merge(&mut self, journals: &[&Journal]) {
        fn records(journal: &Journal) -> impl Iterator<Item = (&Journal, &Record)> + Clone {
            journal.records().iter().map(move |record| (journal, record))
        }
        if let [only] = journals {
            return self.write(records(only));
        }
        let mut all: Vec<_> = journals.iter().flat_map(|journal| records(journal)).collect();
        all.sort_by_key(|(_, record)| record.place);
        self.write(all.iter().copied());
    }

    fn append_to(&self, source: &mut Source) {
        if let Some((is_transaction, db)) = self.opening {
            if is_transaction {
                source.command(&["MULTI"]);
            }
            source.select(db);
        }
        if !self.bytes.is_empty() {
            self.bytes.pieces().for_each(|bytes| source.append(bytes, self.last_db));
        }
    }
}

impl Feed {
    pub fn new(source: Source) -> Feed {
        Feed { source, ..Feed::default() }
    }

    /// Says whether the stream has got any further.
    fn submit(&mut self, round: u64, piece: &mut Piece) -> bool {
        let Some(place) = round.checked_sub(self.through_round + 1).map(|place| place as usize) else {
            return false;
        };
        if place > 0 {
            if self.finished.len() <= place {
                self.finished.resize_with(place + 1, || None);
            }
            self.finished[place] =
                Some(if piece.bytes.is_empty() { Piece::default() } else { std::mem::take(piece) });
            return false;
        }
        piece.append_to(&mut self.source);
        self.finished.pop_front();
        self.through_round += 1;
        while let Some(Some(next)) = self.finished.pop_front_if(|next| next.is_some()) {
            next.append_to(&mut self.source);
            self.through_round += 1;
        }
        true
    }
}

impl Engine {
    /// Takes a round whose steps have all run, with the journals of its parts, and adds the cores to ring.
    /// `piece` is only a buffer.
    pub(crate) fn feed_round(
        &self,
        round: &Round,
        journals: &[&Journal],
        piece: &mut Piece,
        to_ring: &mut Vec<usize>,
    ) {
        let replication = &self.replication;
        match &round.work.relay {
            Some(relay) if replication.is_current(relay.generation) => {
                piece.bytes.append(&relay.bytes, Default::default(), relay.bytes.mark());
                piece.last_db = relay.db;
            }
            None if !replication.is_following() => piece.merge(journals),
            _ => {}
        }
        let mut feed = replication.feed();
        let before = feed.source.offset();
        let has_advanced = feed.submit(round.number(), piece);
        let has_grown = feed.source.offset() != before;
        if has_grown {
            let backlog_bytes = feed.backlog_bytes;
            replication.excess_bytes.store(feed.source.trim(backlog_bytes), SeqCst);
        }
        let is_awaited = has_advanced && std::mem::take(&mut feed.is_awaited);
        drop(feed);
        if has_grown || is_awaited {
            self.announce_news(|core| to_ring.push(core));
        }
        piece.opening = None;
        piece.bytes.clear(KEEP_BYTES);
    }

    /// Begins a stream from this point, with the rounds after `through_round`. None of those may have begun.
    pub(crate) fn begin_stream(&self, point: Point, through_round: u64) {
        self.change_source(|source| source.restart(point, self.host.uptime()));
        let feed = &mut *self.replication.feed();
        (feed.through_round, feed.finished) = (through_round, VecDeque::new());
        self.replication.has_stream.store(true, SeqCst);
    }
}
