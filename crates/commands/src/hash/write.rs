//! Storing and removing fields. As in Redis, HSET and HDEL count an expired field that is not yet removed.

use std::iter::once;

use slotwise_resp::{Reply, parse_integer};
use slotwise_store::hash::{Expired, Hash, HashEditor, MAX_DEADLINE};
use slotwise_store::{Effect, Key, Keyspace, Ttl, UnixMs};

use super::options::{FieldList, after_type_check};
use crate::journal::{Each, Notes, Words, record};
use crate::number::LongDouble;
use crate::{Args, Context, Error, Outcome};

pub(super) fn hset(cx: &mut Context, args: &mut Args) -> Outcome {
    let added = set_pairs(cx, args)?;
    cx.reply.count(added);
    Ok(())
}

pub(super) fn hmset(cx: &mut Context, args: &mut Args) -> Outcome {
    set_pairs(cx, args)?;
    cx.reply.ok();
    Ok(())
}

#[inline]
fn set_pairs(cx: &mut Context, args: &mut Args) -> Result<usize, Error> {
    let (key, count) = (args.key()?, args.pair_count()?);
    let added = cx.db.upsert::<Hash, _, Error>(key, |mut hash, _| {
        let mut args = args.clone();
        hash.expect(count);
        let mut added = 0;
        while let (Some(name), Some(value)) = (args.next(), args.next()) {
            added += usize::from(hash.set(name, value, Ttl::Clear));
        }
        Ok(Effect::Changed(added))
    })?;
    cx.db.notify_fields("hset", key, args.step_by(2));
    Ok(added)
}

/// Edits a hash, which is made if need be, once the field is gone if it has expired.
#[inline]
fn edit_field<R>(
    cx: &mut Context,
    key: Key,
    name: &[u8],
    edit: impl FnOnce(HashEditor) -> Result<Effect<R>, Error>,
) -> Result<R, Error> {
    cx.db.expire_fields(key, Expired::Among(&mut once(name)));
    cx.db.upsert::<Hash, _, _>(key, |hash, _| edit(hash))
}

pub(super) fn hsetnx(cx: &mut Context, args: &mut Args) -> Outcome {
    let (key, name, value) = (args.key()?, args.bytes()?, args.bytes()?);
    let added = edit_field(cx, key, name, |mut hash| {
        let added = hash.view().get(name).is_none() && hash.set(name, value, Ttl::Clear);
        Ok(Effect::changed_if(added, added))
    })?;
    if added {
        cx.db.notify_fields("hset", key, [name]);
    }
    cx.reply.flag(added);
    Ok(())
}

fn record_value(db: &mut Keyspace, key: Key, name: &[u8], value: impl Words) {
    record(db, ("HSETEX", key, Ttl::Keep, ("FIELDS", "1"), name, value));
}

pub(super) fn hincrby(cx: &mut Context, args: &mut Args) -> Outcome {
    let (key, name, increment) = (args.key()?, args.bytes()?, args.integer()?);
    let (sum, has_deadline) = edit_field(cx, key, name, |mut hash| {
        let field = hash.view().get(name);
        let has_deadline = field.is_some_and(|field| field.deadline.is_some());
        let current = field.map_or(Some(0), |field| parse_integer(field.value));
        let current = current.ok_or(Error::new("ERR hash value is not an integer"))?;
        let sum = current.checked_add(increment).ok_or(Error::OVERFLOW)?;
        hash.set(name, itoa::Buffer::new().format(sum).as_bytes(), Ttl::Keep);
        Ok(Effect::Changed((sum, has_deadline)))
    })?;
    // Redis would count from zero if the deadline had passed by the time that it loaded the command.
    if has_deadline {
        record_value(&mut cx.db, key, name, sum);
    }
    cx.db.notify_fields("hincrby", key, [name]);
    cx.reply.integer(sum);
    Ok(())
}

pub(super) fn hincrbyfloat(cx: &mut Context, args: &mut Args) -> Outcome {
    let (key, name) = (args.key()?, args.bytes()?);
    let increment = LongDouble::parse(args.bytes()?).ok_or(Error::NOT_FLOAT)?;
    let increment = increment.finite().ok_or(Error::new("ERR value is NaN or Infinity"))?;
    let (sum, has_deadline) = edit_field(cx, key, name, |mut hash| {
        let field = hash.view().get(name);
        let has_deadline = field.is_some_and(|field| field.deadline.is_some());
        let current = field.map_or(Some(LongDouble::ZERO), |field| LongDouble::parse(field.value));
        let current = current.ok_or(Error::new("ERR hash value is not a float"))?;
        let sum = current.checked_add(increment).ok_or(Error::NOT_FINITE)?.to_string();
        hash.set(name, sum.as_bytes(), Ttl::Keep);
        Ok(Effect::Changed((sum, has_deadline)))
    })?;
    if has_deadline {
        record_value(&mut cx.db, key, name, sum.as_str());
    } else {
        // Redis 7.0 has no HSETEX.
        record(&mut cx.db, ("HSET", key, name, sum.as_str()));
    }
    cx.db.notify_fields("hincrbyfloat", key, [name]);
    cx.reply.bulk(sum);
    Ok(())
}

pub(super) fn hdel(cx: &mut Context, args: &mut Args) -> Outcome {
    let (key, mut gone) = (args.key()?, Notes::kept_if(cx.db.is_notifying()));
    let removed = cx.db.update::<Hash, _, Error>(key, |mut hash| {
        let removed = args.filter(|name| hash.remove(name)).inspect(|&name| gone.push(name)).count();
        Ok(Effect::changed_if(removed > 0, removed))
    })?;
    Fate::Removed.notify(&mut cx.db, key, gone.all().iter().copied());
    cx.reply.count(removed.unwrap_or(0));
    Ok(())
}

pub(super) fn hgetdel(cx: &mut Context, args: &mut Args) -> Outcome {
    let key = args.key()?;
    let fields = after_type_check(cx, key, FieldList::parse_last(args))?;
    cx.db.expire_fields(key, Expired::Among(&mut fields.names()));
    let (_, gone) = change_each(cx, key, &fields, Fate::Removed, Reply::null, |hash, reply, name| {
        let value = hash.view().get(name).map(|field| field.value);
        reply.bulk_or_null(value);
        value.is_some()
    })?;
    if !gone.all().is_empty() {
        Fate::Removed.record(&mut cx.db, key, fields.names());
    }
    Ok(())
}

/// What a command does to each field that it changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Removed,
    Persisted,
    Until(UnixMs),
}

impl Fate {
    pub fn of_deadline(db: &Keyspace, deadline: UnixMs) -> Fate {
        if db.has_passed(deadline) { Fate::Removed } else { Fate::Until(deadline) }
    }

    fn apply(self, hash: &mut HashEditor, name: &[u8]) {
        match self {
            Fate::Removed => _ = hash.remove(name),
            Fate::Persisted => hash.set_deadline(name, None),
            Fate::Until(deadline) => hash.set_deadline(name, Some(deadline)),
        }
    }

    #[inline]
    pub fn notify<'a>(self, db: &mut Keyspace, key: Key, names: impl ExactSizeIterator<Item = &'a [u8]>) {
        let event = match self {
            _ if names.len() == 0 => return,
            Fate::Removed => "hdel",
            Fate::Persisted => "hpersist",
            Fate::Until(_) => "hexpire",
        };
        db.notify_fields(event, key, names);
        db.notify_if_emptied(key);
    }

    pub fn record<'a>(
        self,
        db: &mut Keyspace,
        key: Key,
        names: impl ExactSizeIterator<Item = &'a [u8]> + Clone,
    ) {
        let count = names.len();
        match self {
            _ if count == 0 => {}
            Fate::Removed => record(db, ("HDEL", key, Each(names))),
            Fate::Persisted => {
                // Redis's HPERSIST ignores a field whose deadline has passed, even when a log gives the command.
                Fate::Until(MAX_DEADLINE).record(db, key, names.clone());
                record(db, ("HPERSIST", key, "FIELDS", count, Each(names)));
            }
            Fate::Until(deadline) => record(db, ("HPEXPIREAT", key, deadline, "FIELDS", count, Each(names))),
        }
    }
}

/// Replies with an array, for which `edit` writes each field's element and says whether it meets its `fate`.
/// If the key is missing, `absent` writes them. Returns how many did.
pub(super) fn edit_each(
    cx: &mut Context,
    key: Key,
    fields: &FieldList,
    fate: Fate,
    absent: fn(&mut Reply),
    edit: impl FnMut(&mut HashEditor, &mut Reply, &[u8]) -> bool,
) -> Result<usize, Error> {
    let (count, changed) = change_each(cx, key, fields, fate, absent, edit)?;
    fate.record(&mut cx.db, key, changed.all().iter().copied());
    Ok(count)
}

/// The same, but leaves the journal to the caller, who also gets the names.
fn change_each<'a>(
    cx: &mut Context,
    key: Key,
    fields: &FieldList<'a>,
    fate: Fate,
    absent: fn(&mut Reply),
    mut edit: impl FnMut(&mut HashEditor, &mut Reply, &[u8]) -> bool,
) -> Result<(usize, Notes<&'a [u8]>), Error> {
    cx.reply.array(fields.len());
    let (mut changed, mut count) = (Notes::kept_if(cx.db.is_journalling() || cx.db.is_notifying()), 0);
    let edited = cx.db.update::<Hash, _, Error>(key, |mut hash| {
        for name in fields.names() {
            if edit(&mut hash, cx.reply, name) {
                fate.apply(&mut hash, name);
                changed.push(name);
                count += 1;
            }
        }
        Ok(Effect::changed_if(count > 0, ()))
    })?;
    if edited.is_none() {
        fields.names().for_each(|_| absent(cx.reply));
    }
    fate.notify(&mut cx.db, key, changed.all().iter().copied());
    Ok((count, changed))
}
