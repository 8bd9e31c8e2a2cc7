//! Pushing and popping.

use slotwise_resp::Reply;
use slotwise_store::list::{End, List, ListEditor};
use slotwise_store::{Effect, Key, Kind};

use super::{parse_end, pop_event, push_event};
use crate::journal::record;
use crate::multi_pop::{IfEmpty, MultiPop, Sources};
use crate::{Args, Context, Error, Outcome};

#[derive(Clone, Copy)]
pub(super) enum IfMissing {
    Create,
    Skip,
}

#[inline]
pub(super) fn push(cx: &mut Context, args: &mut Args, end: End, if_missing: IfMissing) -> Outcome {
    let key = args.key()?;
    let add = |mut list: ListEditor| {
        list.push_all(end, args.clone());
        Ok::<_, Error>(Effect::Changed(list.view().len()))
    };
    let len = match if_missing {
        IfMissing::Create => cx.db.noting(push_event(end)).upsert::<List, _, _>(key, |list, _| add(list))?,
        IfMissing::Skip => cx.db.noting(push_event(end)).update::<List, _, _>(key, add)?.unwrap_or(0),
    };
    cx.reply.count(len);
    Ok(())
}

/// Replies with a header, given the number of elements, and then with up to `most` elements.
/// Says whether there was a list.
#[inline]
fn pop_into_reply(
    cx: &mut Context,
    key: Key,
    end: End,
    most: usize,
    header: impl FnOnce(&mut Reply, usize),
) -> Result<bool, Error> {
    let popped = cx.db.noting(pop_event(end)).update::<List, _, Error>(key, |mut list| {
        let count = most.min(list.view().len());
        header(cx.reply, count);
        list.pop(end, count, |element| cx.reply.bulk(element));
        Ok(Effect::changed_if(count > 0, ()))
    })?;
    Ok(popped.is_some())
}

#[inline]
pub(super) fn pop(cx: &mut Context, args: &mut Args, end: End) -> Outcome {
    let key = args.key()?;
    match args.len() {
        0 if pop_into_reply(cx, key, end, 1, |_, _| {})? => {}
        0 => cx.reply.null(),
        1 if pop_into_reply(cx, key, end, args.at_least(0, Error::NEGATIVE_COUNT)?, Reply::array)? => {}
        1 => cx.reply.null_array(),
        _ => return Err(Error::arity(args.command())),
    }
    Ok(())
}

pub(super) fn blocking_pop(cx: &mut Context, args: &mut Args, end: End) -> Outcome {
    let sources = Sources::take(args, args.len() - 1)?;
    sources.pop_first(cx, Kind::List, IfEmpty::wait_for_timeout(args)?, |cx, key| {
        pop_named(cx, key, end, 1, |_, _| {})
    })
}

pub(super) fn lmpop(cx: &mut Context, args: &mut Args) -> Outcome {
    pop_many(cx, MultiPop::parse(args, parse_end)?, IfEmpty::Reply)
}

pub(super) fn blmpop(cx: &mut Context, args: &mut Args) -> Outcome {
    let (request, if_empty) = MultiPop::parse_blocking(args, parse_end)?;
    pop_many(cx, request, if_empty)
}

fn pop_many(
    cx: &mut Context,
    MultiPop { sources, side, count }: MultiPop<End>,
    if_empty: IfEmpty,
) -> Outcome {
    sources.pop_first(cx, Kind::List, if_empty, |cx, key| pop_named(cx, key, side, count, Reply::array))
}

/// For a command that chose among keys: its reply and its journal say which.
fn pop_named(
    cx: &mut Context,
    key: Key,
    end: End,
    most: usize,
    header: fn(&mut Reply, usize),
) -> Result<bool, Error> {
    let mut taken = 0;
    let popped = pop_into_reply(cx, key, end, most, |reply, count| {
        taken = count;
        reply.array(2);
        reply.bulk(key.name);
        header(reply, count);
    })?;
    if popped {
        record(&mut cx.db, (if end == End::Front { "LPOP" } else { "RPOP" }, key, taken));
    }
    Ok(popped)
}
