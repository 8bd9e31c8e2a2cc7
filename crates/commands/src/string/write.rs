//! Storing whole strings.

use slotwise_store::string::{Str, Text};
use slotwise_store::{Access, Key, Ttl};

use super::condition::Comparison;
use super::notices;
use super::read::reply_value;
use crate::deadline::{TimeForm, TtlOption};
use crate::table::KeyFlags;
use crate::{Args, Context, Error, Outcome, Word, journal};

/// What NX or XX asks of a key.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    Missing,
    Existing,
}

impl Presence {
    fn of(cx: &mut Context, key: Key) -> Presence {
        if cx.db.lookup(key, Access::Check).is_some() { Presence::Existing } else { Presence::Missing }
    }
}

/// The options that SET and MSETEX share. One may be repeated, but not contradicted.
#[derive(Default)]
struct Options<'a> {
    presence: Option<Presence>,
    ttl: TtlOption<'a>,
}

impl<'a> Options<'a> {
    #[inline]
    fn take(&mut self, word: &[u8], args: &mut Args<'a>) -> Outcome {
        match word {
            b"NX" => self.require(Presence::Missing),
            b"XX" => self.require(Presence::Existing),
            b"KEEPTTL" => self.ttl.choose(TtlOption::Keep),
            _ => self.ttl.choose(TtlOption::expiry(word, args)?),
        }
    }

    fn require(&mut self, presence: Presence) -> Outcome {
        if *self.presence.get_or_insert(presence) == presence { Ok(()) } else { Err(Error::SYNTAX) }
    }
}

pub(super) fn set(cx: &mut Context, args: &mut Args) -> Outcome {
    let (key, value) = (args.key()?, args.text()?);
    if args.has_more() {
        return set_with_options(cx, key, value, args);
    }
    set_plainly(cx, key, value, Ttl::Clear);
    cx.reply.ok();
    Ok(())
}

#[inline(always)]
fn set_plainly(cx: &mut Context, key: Key, value: Text, ttl: Ttl) {
    let previous = cx.db.set_string(key, value, ttl);
    if cx.db.is_notifying() {
        notices::set(&mut cx.db, key, previous, ttl);
    }
}

#[inline]
fn store(cx: &mut Context, key: Key, value: Text, ttl: Ttl) {
    journal::set_string(&mut cx.db, key, value, ttl, |db, previous| notices::set(db, key, previous, ttl));
}

#[inline(never)]
fn set_with_options(cx: &mut Context, key: Key, value: Text, args: &mut Args) -> Outcome {
    let (mut options, mut compared, mut replies_old) = (Options::default(), None, false);
    let is_as_journalled =
        args.len() == 2 && args.peek(0).is_some_and(|word| word.eq_ignore_ascii_case(b"PXAT"));
    while let Some(word) = args.word() {
        if *word == *b"GET" {
            replies_old = true;
        } else if let Some(comparison) = Comparison::named(&word) {
            // Redis lets NX or XX follow a comparison, but not precede one.
            if options.presence.is_some() || compared.is_some_and(|(earlier, _)| earlier != comparison) {
                return Err(Error::SYNTAX);
            }
            compared = Some((comparison, args.bytes()?));
        } else {
            options.take(&word, args)?;
        }
    }
    let ttl = options.ttl.resolve(Ttl::Clear, cx.db.now(), args.command())?;
    if replies_old {
        reply_value(cx, key)?;
    }
    let allowed = options.presence.is_none_or(|wanted| Presence::of(cx, key) == wanted)
        && compared.map_or(Ok(true), |(comparison, operand)| passes(cx, key, comparison, operand))?;
    match ttl {
        Ttl::Until(deadline) if is_as_journalled && !cx.db.has_passed(deadline) => {
            set_plainly(cx, key, value, ttl)
        }
        _ if allowed => store(cx, key, value, ttl),
        _ => {}
    }
    match (replies_old, allowed) {
        (true, _) => {}
        (false, true) => cx.reply.ok(),
        (false, false) => cx.reply.null(),
    }
    Ok(())
}

fn passes(cx: &mut Context, key: Key, comparison: Comparison, operand: &[u8]) -> Result<bool, Error> {
    // A comparison counts as a hit, but never as a miss.
    if Presence::of(cx, key) == Presence::Missing {
        return comparison.holds(None, operand);
    }
    comparison.holds(cx.db.read::<Str>(key)?, operand)
}

pub(super) fn find_set_key(request: Args, found: &mut dyn FnMut(usize, KeyFlags)) {
    let mut flags = const { KeyFlags::parse("OW update") };
    for word in request.skip(3).map(Word::new) {
        if *word == *b"GET" {
            return found(1, const { KeyFlags::parse("RW access update") });
        } else if Comparison::named(&word).is_some() {
            flags = const { KeyFlags::parse("RW update") };
        }
    }
    found(1, flags);
}

pub(super) fn setnx(cx: &mut Context, args: &mut Args) -> Outcome {
    set_pairs_if(cx, args, 1, Some(Presence::Missing), Ttl::Clear)
}

pub(super) fn setex(cx: &mut Context, args: &mut Args) -> Outcome {
    set_expiring(cx, args, TimeForm::Seconds)
}

pub(super) fn psetex(cx: &mut Context, args: &mut Args) -> Outcome {
    set_expiring(cx, args, TimeForm::Millis)
}

fn set_expiring(cx: &mut Context, args: &mut Args, form: TimeForm) -> Outcome {
    let key = args.key()?;
    let deadline = form.parse_positive(args.bytes()?, cx.db.now(), args.command())?;
    store(cx, key, args.text()?, Ttl::Until(deadline));
    cx.reply.ok();
    Ok(())
}

pub(super) fn getset(cx: &mut Context, args: &mut Args) -> Outcome {
    let key = args.key()?;
    reply_value(cx, key)?;
    store(cx, key, args.text()?, Ttl::Clear);
    Ok(())
}

pub(super) fn mset(cx: &mut Context, args: &mut Args) -> Outcome {
    for _ in 0..args.pair_count()? {
        set_plainly(cx, args.key()?, args.text()?, Ttl::Clear);
    }
    cx.reply.ok();
    Ok(())
}

pub(super) fn msetnx(cx: &mut Context, args: &mut Args) -> Outcome {
    set_pairs_if(cx, args, args.pair_count()?, Some(Presence::Missing), Ttl::Clear)
}

pub(super) fn msetex(cx: &mut Context, args: &mut Args) -> Outcome {
    let count = match args.small_integer() {
        Ok(count @ 1..) => count as usize,
        _ => return Err(Error::new("ERR invalid numkeys value")),
    };
    let mut pairs = args.clone();
    args.nth(2 * count - 1).ok_or(Error::new("ERR wrong number of key-value pairs"))?;
    let mut options = Options::default();
    while let Some(word) = args.word() {
        options.take(&word, args)?;
    }
    let ttl = options.ttl.resolve(Ttl::Clear, cx.db.now(), args.command())?;
    set_pairs_if(cx, &mut pairs, count, options.presence, ttl)
}

/// Stores every pair or none, and replies 1 or 0.
fn set_pairs_if(
    cx: &mut Context,
    pairs: &mut Args,
    count: usize,
    wanted: Option<Presence>,
    ttl: Ttl,
) -> Outcome {
    if let Some(wanted) = wanted {
        let mut ahead = pairs.clone();
        for _ in 0..count {
            if Presence::of(cx, ahead.key()?) != wanted {
                cx.reply.flag(false);
                return Ok(());
            }
            ahead.next();
        }
    }
    for _ in 0..count {
        let key = pairs.key()?;
        journal::set_string(&mut cx.db, key, pairs.text()?, ttl, |db, previous| {
            notices::set_pair(db, key, previous, ttl)
        });
    }
    cx.reply.flag(true);
    Ok(())
}
