//! Adding, removing and reading members.

use fastrand::Rng;
use slotwise_resp::Reply;
use slotwise_store::set::{Member, Set, SetView};
use slotwise_store::{Class, Effect, Key, Keyspace};

use crate::journal::{self, BATCH_LEN, Encoded};
use crate::keyspace::scan::{ScanOptions, scan_value};
use crate::sample::{Population, Sample};
use crate::{Args, Context, Error, Outcome};

#[inline]
fn add<'a>(
    db: &mut Keyspace,
    key: Key,
    members: impl ExactSizeIterator<Item = &'a [u8]>,
) -> Result<usize, Error> {
    db.noting("sadd").upsert::<Set, _, _>(key, |mut set, _| {
        let added = set.add_all(members);
        Ok(Effect::changed_if(added > 0, added))
    })
}

#[inline]
fn remove<'a>(db: &mut Keyspace, key: Key, members: impl Iterator<Item = &'a [u8]>) -> Result<usize, Error> {
    let removed = db.noting("srem").update::<Set, _, Error>(key, |mut set| {
        let removed = members.filter(|member| set.remove(member)).count();
        Ok(Effect::changed_if(removed > 0, removed))
    })?;
    Ok(removed.unwrap_or(0))
}

pub(super) fn sadd(cx: &mut Context, args: &mut Args) -> Outcome {
    cx.reply.count(add(&mut cx.db, args.key()?, args)?);
    Ok(())
}

pub(super) fn srem(cx: &mut Context, args: &mut Args) -> Outcome {
    cx.reply.count(remove(&mut cx.db, args.key()?, args)?);
    Ok(())
}

pub(super) fn smove(cx: &mut Context, args: &mut Args) -> Outcome {
    let (source, destination, member) = (args.key()?, args.key()?, args.bytes()?);
    let found = cx.db.check::<Set>(source)?.map(|set| set.contains(member));
    if found.is_some() {
        cx.db.check::<Set>(destination)?;
    }
    if found == Some(true) && source.name != destination.name {
        remove(&mut cx.db, source, [member].into_iter())?;
        add(&mut cx.db, destination, [member].into_iter())?;
    }
    cx.reply.flag(found == Some(true));
    Ok(())
}

pub(super) fn spop(cx: &mut Context, args: &mut Args) -> Outcome {
    let key = args.key()?;
    match args.len() {
        0 if pop(cx, key, 1)? => {
            cx.db.notify(Class::Set, "spop", key);
            cx.db.notify_if_emptied(key);
        }
        0 => cx.reply.null(),
        1 => {
            let count = args.at_least(0, Error::NEGATIVE_COUNT)?;
            match cx.db.check::<Set>(key)? {
                Some(set) if count < set.len() => {
                    cx.reply.set(count);
                    for done in (0..count).step_by(BATCH_LEN) {
                        pop(cx, key, BATCH_LEN.min(count - done))?;
                    }
                    if count > 0 {
                        cx.db.notify(Class::Set, "spop", key);
                    }
                }
                whole => {
                    reply_members(cx.reply, whole);
                    if whole.is_some() {
                        cx.db.notify(Class::Set, "spop", key);
                    }
                    journal::discard(&mut cx.db, key);
                }
            }
        }
        _ => return Err(Error::SYNTAX),
    }
    Ok(())
}

/// Writes the members that it removes, and says whether there was a set.
fn pop(cx: &mut Context, key: Key, count: usize) -> Result<bool, Error> {
    let (mut rng, start) = (cx.db.rng(), cx.reply.mark());
    let popped = cx.db.update::<Set, _, Error>(key, |mut set| {
        set.pop(count, &mut rng, |member| cx.reply.bulk(member));
        Ok(Effect::Changed(()))
    })?;
    if popped.is_some() {
        journal::record(&mut cx.db, ("SREM", key, Encoded(cx.reply.between(start, cx.reply.mark()), count)));
    }
    Ok(popped.is_some())
}

pub(super) fn scard(cx: &mut Context, args: &mut Args) -> Outcome {
    cx.reply.count(cx.db.read::<Set>(args.key()?)?.map_or(0, SetView::len));
    Ok(())
}

pub(super) fn sismember(cx: &mut Context, args: &mut Args) -> Outcome {
    let (set, member) = (cx.db.read::<Set>(args.key()?)?, args.bytes()?);
    cx.reply.flag(set.is_some_and(|set| set.contains(member)));
    Ok(())
}

pub(super) fn smismember(cx: &mut Context, args: &mut Args) -> Outcome {
    let set = cx.db.read::<Set>(args.key()?)?;
    cx.reply.array(args.len());
    args.for_each(|member| cx.reply.flag(set.is_some_and(|set| set.contains(member))));
    Ok(())
}

pub(super) fn smembers(cx: &mut Context, args: &mut Args) -> Outcome {
    reply_members(cx.reply, cx.db.read::<Set>(args.key()?)?);
    Ok(())
}

fn reply_members(reply: &mut Reply, set: Option<SetView>) {
    reply.set(set.map_or(0, SetView::len));
    set.into_iter().flat_map(SetView::members).for_each(|member| reply.bulk(member));
}

impl<'a> Population for SetView<'a> {
    type Name = Member<'a>;
    type Value = ();

    fn len(&self) -> usize {
        SetView::len(*self)
    }

    fn is_packed(&self) -> bool {
        SetView::is_packed(*self)
    }

    fn random(&self, rng: &mut Rng) -> (Member<'a>, ()) {
        (SetView::random(*self, rng), ())
    }

    fn all(&self) -> impl Iterator<Item = (Member<'a>, ())> {
        self.members().map(|member| (member, ()))
    }

    fn write_value(_: &mut Reply, (): ()) {}
}

pub(super) fn srandmember(cx: &mut Context, args: &mut Args) -> Outcome {
    let key = args.key()?;
    if args.len() > 1 {
        return Err(Error::SYNTAX);
    }
    let (sample, mut rng) = (Sample::parse(args, None)?, cx.db.rng());
    sample.reply(cx.reply, &mut rng, cx.db.read::<Set>(key)?)
}

pub(super) fn sscan(cx: &mut Context, args: &mut Args) -> Outcome {
    scan_value::<Set>(cx, args, |set, cursor, args, reply, len| {
        let options = ScanOptions::parse(args, |_, _| Ok(false))?;
        Ok(set.scan(cursor, options.count, |member| {
            if options.matches(member) {
                reply.bulk(member);
                *len += 1;
            }
        }))
    })
}
