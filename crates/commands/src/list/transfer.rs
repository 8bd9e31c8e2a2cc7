//! Moving an element from one list to another.

use slotwise_resp::Reply;
use slotwise_store::list::{End, List, ListEditor};
use slotwise_store::{Class, Effect, Key, Kind};

use super::{parse_end, pop_event, push_event};
use crate::journal::{Given, record};
use crate::multi_pop::IfEmpty;
use crate::{Args, Context, Error, Outcome, Wait};

/// Where a command takes from and puts to.
#[derive(Clone, Copy)]
pub(super) enum Ends {
    Given,
    BackToFront,
}

/// The blocking forms are those with a timeout after the ends.
pub(super) fn transfer(cx: &mut Context, args: &mut Args, ends: Ends) -> Outcome {
    let (source, target) = (args.key()?, args.key()?);
    let given = Given(args.clone(), 2);
    let (from, to) = match ends {
        Ends::Given => (parse_end(args)?, parse_end(args)?),
        Ends::BackToFront => (End::Back, End::Front),
    };
    let if_empty = if args.has_more() { IfEmpty::wait_for_timeout(args)? } else { IfEmpty::Reply };
    let moved = if source.name == target.name {
        rotate(cx, source, from, to)?
    } else {
        move_between(cx, (source, from), (target, to))?
    };
    if moved && cx.db.is_notifying() {
        cx.db.notify(Class::List, push_event(to), target);
        cx.db.notify(Class::List, pop_event(from), source);
        cx.db.notify_if_emptied(source);
    }
    match if_empty {
        IfEmpty::Reply if moved => {}
        _ if moved => match ends {
            Ends::Given => record(&mut cx.db, ("LMOVE", source, target, given)),
            Ends::BackToFront => record(&mut cx.db, ("LMOVE", source, target, "RIGHT", "LEFT")),
        },
        IfEmpty::Wait(timeout) if cx.wait(Wait::new(&[source], Kind::List, timeout)) => {}
        _ => cx.reply.null(),
    }
    Ok(())
}

/// One edit, so that a list of one element keeps its key and its deadline.
fn rotate(cx: &mut Context, key: Key, from: End, to: End) -> Result<bool, Error> {
    let rotated = cx.db.update::<List, _, Error>(key, |mut list| {
        let len = pop_into_reply(&mut list, from, cx.reply);
        list.push(to, cx.reply.last_bulk(len));
        Ok(Effect::Changed(()))
    })?;
    Ok(rotated.is_some())
}

fn move_between(
    cx: &mut Context,
    (source, from): (Key, End),
    (target, to): (Key, End),
) -> Result<bool, Error> {
    // The target's type is an error only if there is something to move.
    let target_type = cx.db.check::<List>(target).map(drop);
    let popped = cx.db.update::<List, _, Error>(source, |mut list| {
        target_type?;
        Ok(Effect::Changed(pop_into_reply(&mut list, from, cx.reply)))
    })?;
    let Some(len) = popped else { return Ok(false) };
    cx.db.upsert::<List, _, Error>(target, |mut list, _| {
        list.push(to, cx.reply.last_bulk(len));
        Ok(Effect::Changed(()))
    })?;
    cx.db.uncount_change(target);
    Ok(true)
}

/// Returns the element's length. The reply holds the only copy of it until it is pushed.
fn pop_into_reply(list: &mut ListEditor, end: End, reply: &mut Reply) -> usize {
    let mut len = 0;
    list.pop(end, 1, |element| {
        len = element.len();
        reply.bulk(element);
    });
    len
}
