//! Journalling a write in other words than it was given in.
//!
//! A journal is replayed later, under other settings, and perhaps by Redis. A write whose effect depends on the
//! clock, on chance, on a setting or on a table's order therefore records that effect, after its lookups.

use slotwise_resp::Reply;
use slotwise_store::string::Text;
use slotwise_store::{Key, Keyspace, Kind, Ttl, UnixMs};

use crate::{Args, reply_text};

/// The most elements in one command that lists what a write chose.
pub(crate) const BATCH_LEN: usize = 1024;

/// Some of a command's arguments. A tuple is its parts in order.
pub(crate) trait Words: Sized {
    fn count(&self) -> usize {
        1
    }

    fn write(self, out: &mut Reply);
}

#[inline]
pub(crate) fn record(db: &mut Keyspace, command: impl Words) {
    db.record(command.count(), |out| command.write(out));
}

/// Stores a string, and journals that without conditions or relative times. Unless the deadline has passed,
/// `notify` is told what the key held.
#[inline]
pub(crate) fn set_string(
    db: &mut Keyspace,
    key: Key,
    value: Text,
    ttl: Ttl,
    notify: impl FnOnce(&mut Keyspace, Option<Kind>),
) {
    if matches!(ttl, Ttl::Until(deadline) if db.has_passed(deadline)) {
        delete(db, key);
    } else {
        let previous = db.set_string(key, value, ttl);
        record(db, ("SET", key, value, ttl));
        if db.is_notifying() {
            notify(db, previous);
        }
    }
}

/// Says whether the key existed. A deadline that has passed deletes it.
pub(crate) fn set_deadline(db: &mut Keyspace, key: Key, deadline: UnixMs) -> bool {
    if db.has_passed(deadline) {
        return delete(db, key);
    }
    let existed = db.set_deadline(key, Some(deadline));
    if existed {
        record(db, ("PEXPIREAT", key, deadline));
    }
    existed
}

/// Says whether the key existed.
pub(crate) fn delete(db: &mut Keyspace, key: Key) -> bool {
    delete_with(db, "DEL", key)
}

/// For a value that may be large, which a Redis replica frees as it is told to.
pub(crate) fn discard(db: &mut Keyspace, key: Key) {
    delete_with(db, if db.settings().lazyfree_lazy_server_del { "UNLINK" } else { "DEL" }, key);
}

fn delete_with(db: &mut Keyspace, command: &str, key: Key) -> bool {
    let existed = db.delete(key);
    if existed {
        record(db, (command, key));
    }
    existed
}

/// What an edit chose, kept until it can be recorded. Unless it is needed, it stays empty.
pub(crate) struct Notes<T>(Option<Vec<T>>);

impl<T> Notes<T> {
    #[inline]
    pub fn new(db: &Keyspace) -> Self {
        Notes::kept_if(db.is_journalling())
    }

    #[inline]
    pub fn kept_if(is_needed: bool) -> Self {
        Notes(is_needed.then(Vec::new))
    }

    #[inline]
    pub fn push(&mut self, note: T) {
        if let Some(notes) = &mut self.0 {
            notes.push(note);
        }
    }

    #[inline]
    pub fn all(&self) -> &[T] {
        self.0.as_deref().unwrap_or_default()
    }
}

/// One argument for each item.
pub(crate) struct Each<I>(pub I);

impl<I: ExactSizeIterator<Item: Words>> Words for Each<I> {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn write(self, out: &mut Reply) {
        self.0.for_each(|item| item.write(out));
    }
}

/// The first so many arguments, as they were given.
pub(crate) struct Given<'a>(pub Args<'a>, pub usize);

impl Words for Given<'_> {
    fn count(&self) -> usize {
        self.1
    }

    fn write(mut self, out: &mut Reply) {
        (0..self.1).for_each(|_| reply_text(out, self.0.text().ok()));
    }
}

/// So many bulk strings, taken from a reply.
pub(crate) struct Encoded<'a>(pub &'a [u8], pub usize);

impl Words for Encoded<'_> {
    fn count(&self) -> usize {
        self.1
    }

    fn write(self, out: &mut Reply) {
        out.raw(self.0);
    }
}

/// As an option of SET or HSETEX.
impl Words for Ttl {
    #[inline]
    fn count(&self) -> usize {
        match self {
            Ttl::Clear => 0,
            Ttl::Keep => 1,
            Ttl::Until(_) => 2,
        }
    }

    #[inline]
    fn write(self, out: &mut Reply) {
        match self {
            Ttl::Clear => {}
            Ttl::Keep => "KEEPTTL".write(out),
            Ttl::Until(deadline) => ("PXAT", deadline).write(out),
        }
    }
}

macro_rules! one_word {
    ($($type:ty),+ => |$word:ident, $out:ident| $write:expr) => {$(
        impl Words for $type {
            #[inline]
            fn write(self, $out: &mut Reply) {
                let $word = self;
                $write;
            }
        }
    )+};
}

one_word!(&str, &[u8] => |bytes, out| out.bulk(bytes));
one_word!(Key<'_> => |key, out| out.bulk(key.name));
one_word!(Text<'_> => |text, out| reply_text(out, Some(text)));
one_word!(u16, u32, u64, i64, usize => |number, out| out.bulk(itoa::Buffer::new().format(number)));

macro_rules! in_order {
    ($last:ident) => {};
    ($first:ident $($rest:ident)+) => {
        #[allow(non_snake_case, reason = "each value is named after its type")]
        impl<$first: Words, $($rest: Words),+> Words for ($first, $($rest),+) {
            #[inline]
            fn count(&self) -> usize {
                let ($first, $($rest),+) = self;
                $first.count() $(+ $rest.count())+
            }

            #[inline]
            fn write(self, out: &mut Reply) {
                let ($first, $($rest),+) = self;
                $first.write(out);
                $($rest.write(out);)+
            }
        }
        in_order!($($rest)+);
    };
}

in_order!(A B C D E F);
