//! What streams journal in place of commands that read the clock, the settings or the layout of nodes.

use std::sync::LazyLock;

use slotwise_resp::Reply;
use slotwise_store::stream::{Contents, Id, References, Retention, Stream, Threshold, Trimmed};
use slotwise_store::{Class, EntryRef, Key, Keyspace, Settings, UnixMs};

use super::read_options::Member;
use super::reply;
use crate::journal::{BATCH_LEN, Each, Notes, Words, record};

impl Words for Id {
    fn write(self, out: &mut Reply) {
        reply::id(out, self);
    }
}

fn just_edited<'a>(db: &'a Keyspace, key: Key) -> &'a Contents {
    db.peek(key).and_then(EntryRef::view_as::<Stream>).expect("the stream was just edited")
}

pub fn trim(db: &mut Keyspace, key: Key, trimmed: Option<Trimmed>) {
    let Some(Trimmed { count: 1.., threshold, references }) = trimmed else { return };
    match (threshold, references) {
        (Threshold::MinId(id), _) => record(db, ("XTRIM", key, "MINID", id, "ACKED")),
        (Threshold::MaxLen(len), References::Keep) => record(db, ("XTRIM", key, "MAXLEN", len)),
        (Threshold::MaxLen(len), References::Delete) => record(db, ("XTRIM", key, "MAXLEN", len, "DELREF")),
        (Threshold::MaxLen(len), References::Respect) => record(db, ("XTRIM", key, "MAXLEN", len, "ACKED")),
    }
}

pub fn retention(db: &mut Keyspace, key: Key) {
    let Retention { seconds, count } = just_edited(db, key).producers.retention();
    record(db, ("XCFGSET", key, "IDMP-DURATION", seconds, "IDMP-MAXSIZE", count));
}

/// A new stream takes its retention from the settings. The usual one goes unsaid until a token needs it, so
/// that servers without XCFGSET can follow.
pub fn creation(db: &mut Keyspace, key: Key) {
    static USUAL: LazyLock<Retention> = LazyLock::new(|| Retention::of(&Settings::default()));
    if Retention::of(db.settings()) != *USUAL {
        retention(db, key);
    }
}

/// Apart from its XADD, which a server that still held the lapsed token would drop as resent.
pub fn token(db: &mut Keyspace, key: Key, producer: &[u8], token: &[u8], id: Id) {
    if db.is_journalling() && just_edited(db, key).producers.recorded == 1 {
        retention(db, key);
    }
    record(db, ("XIDMPRECORD", key, producer, token, id));
}

/// What one call of a consumer did to its group.
pub struct Visit {
    pub is_new: bool,
    /// Entries that are now the consumer's, with their counts of deliveries.
    pub assigned: Notes<(Id, i64)>,
    /// Entries that left the pending list, having left the stream.
    pub gone: Notes<Id>,
    /// How many new entries the group moved past.
    pub read: usize,
}

impl Visit {
    pub fn new(db: &Keyspace) -> Visit {
        Visit { is_new: false, assigned: Notes::new(db), gone: Notes::new(db), read: 0 }
    }

    pub fn record(
        &self,
        db: &mut Keyspace,
        key: Key,
        Member { group, consumer }: Member,
        delivered_at: UnixMs,
    ) {
        if self.is_new {
            // XCLAIM creates it too.
            if self.assigned.all().is_empty() {
                record(db, ("XGROUP", "CREATECONSUMER", key, group, consumer));
            }
            db.notify(Class::Stream, "xgroup-createconsumer", key);
        }
        for &(id, deliveries) in self.assigned.all() {
            let options = ("TIME", delivered_at, "RETRYCOUNT", deliveries, "FORCE", "JUSTID");
            record(db, ("XCLAIM", key, (group, consumer, "0"), id, options));
        }
        for batch in self.gone.all().chunks(BATCH_LEN) {
            record(db, ("XACK", key, group, Each(batch.iter().copied())));
        }
        if self.read > 0 && db.is_journalling() {
            let stream = just_edited(db, key);
            let moved = stream.groups.get(group).expect("the group was just read");
            let (last_id, entries_read) = (moved.last_id, moved.entries_read);
            // SETID would correct a count that a client's ENTRIESREAD or ENTRIESADDED has made impossible.
            if entries_read.is_none_or(|count| (0..=stream.log.added).contains(&count)) {
                record(
                    db,
                    ("XGROUP", "SETID", key, group, last_id, ("ENTRIESREAD", entries_read.unwrap_or(-1))),
                );
            } else {
                let options = ("COUNT", self.read, "NOACK");
                record(db, ("XREADGROUP", ("GROUP", group, consumer), options, "STREAMS", key, ">"));
            }
        }
    }
}
