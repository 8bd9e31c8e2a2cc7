//! Counting, swapping and emptying databases.

use std::ops::Range;

use slotwise_store::{Cursor, Freeing, Keyspace, SLOT_COUNT};

use super::relocate::in_database;
use crate::journal::{BATCH_LEN, Each, Words, record};
use crate::table::Reach;
use crate::{Args, Command, Context, Error, Family, Handler, Outcome};

const fn flusher(name: &'static str, run: Handler, summary: &'static str) -> Command {
    Command::new(name, -1, run)
        .flags("write")
        .categories("dangerous")
        .reach(Reach::Database)
        .tips("request_policy:all_shards response_policy:all_succeeded")
        .doc("1.0.0", "[ASYNC | SYNC]", summary)
}

#[rustfmt::skip]
pub const FAMILY: Family = Family::new("server", "keyspace", &[
    Command::new("dbsize", 1, dbsize).flags("readonly fast").reach(Reach::Database)
        .tips("request_policy:all_shards response_policy:agg_sum")
        .doc("1.0.0", "", "Counts the keys in the selected database."),
    // Swapping one shard's share would leave both databases a mixture.
    Command::new("swapdb", 3, swapdb).flags("write fast").categories("dangerous").reach(Reach::Server)
        .doc("4.0.0", "index1 index2", "Exchanges the contents of two databases."),
    flusher("flushdb", flushdb, "Empties the selected database."),
    flusher("flushall", flushall, "Empties every database."),
    Command::new("trimslots", -5, trimslots).flags("write").categories("dangerous").reach(Reach::Server)
        .doc(
            "8.4.0",
            "RANGES numranges <startslot endslot> ...",
            "Empties ranges of slots in database 0. Only a log may hold it.",
        ),
]);

pub(super) fn db_index(db: &Keyspace, number: i32) -> Result<usize, Error> {
    usize::try_from(number).ok().filter(|&index| index < db.db_count()).ok_or(Error::DB_OUT_OF_RANGE)
}

fn dbsize(cx: &mut Context, _: &mut Args) -> Outcome {
    cx.reply.count(cx.db.db_stats(cx.db.selected()).keys);
    Ok(())
}

pub(super) fn refuse_in_cluster(cx: &Context, what: &str) -> Outcome {
    if cx.db.is_for_cluster_client() {
        Err(format!("ERR {what} is not allowed in cluster mode").into())
    } else {
        Ok(())
    }
}

fn swapdb(cx: &mut Context, args: &mut Args) -> Outcome {
    refuse_in_cluster(cx, "SWAPDB")?;
    let first = args.small_integer().map_err(|_| Error::new("ERR invalid first DB index"))?;
    let second = args.small_integer().map_err(|_| Error::new("ERR invalid second DB index"))?;
    cx.db.swap(db_index(&cx.db, first)?, db_index(&cx.db, second)?);
    cx.reply.ok();
    Ok(())
}

fn flushdb(cx: &mut Context, args: &mut Args) -> Outcome {
    flush(cx, args, cx.db.selected()..cx.db.selected() + 1)
}

fn flushall(cx: &mut Context, args: &mut Args) -> Outcome {
    flush(cx, args, 0..cx.db.db_count())
}

fn flush(cx: &mut Context, args: &mut Args, indices: Range<usize>) -> Outcome {
    // Either way the keys vanish at once.
    let is_async =
        args.keyword("ASYNC") || (!args.keyword("SYNC") && cx.db.settings().lazyfree_lazy_user_flush);
    let stands_alone = !cx.is_queued && !cx.is_scripted;
    let freeing = if is_async || stands_alone { Freeing::Background } else { Freeing::AtOnceIfQuick };
    args.finish()?;
    if cx.db.is_for_one_shard() {
        flush_own_slots(&mut cx.db, freeing);
    } else {
        let changes = cx.db.effects.changes;
        indices.for_each(|index| cx.db.flush(index, freeing));
        if cx.db.effects.changes == changes {
            // A writable replica may have keys of its own.
            cx.db.pass_on(1, |out| out.bulk(args.command()));
        }
    }
    cx.reply.ok();
    Ok(())
}

/// The log names the slots, which under another shard count belong to other shards.
fn flush_own_slots(db: &mut Keyspace, freeing: Freeing) {
    if db.is_journalling() {
        let ranges = db.slots_in_scope();
        let ends: Vec<_> = ranges.iter().flat_map(|range| [*range.start(), *range.end()]).collect();
        match ranges[0].len() {
            SLOT_COUNT => record(db, "FLUSHDB"),
            _ => {
                let command = ("TRIMSLOTS", "RANGES", ranges.len(), Each(ends.into_iter()));
                db.record_in_log(command.count(), |out| command.write(out));
                pass_on_deletions(db);
            }
        }
    }
    db.flush(0, freeing);
}

/// Outside a cluster, Redis refuses TRIMSLOTS even from its primary.
fn pass_on_deletions(db: &mut Keyspace) {
    if !db.effects.feeds_replicas {
        return;
    }
    let mut names = Vec::new();
    db.scan(Cursor(0), usize::MAX, |entry| names.push(entry.key().to_vec()));
    for batch in names.chunks(BATCH_LEN) {
        let command = ("DEL", Each(batch.iter().map(Vec::as_slice)));
        db.pass_on(command.count(), |out| command.write(out));
    }
}

fn trimslots(cx: &mut Context, args: &mut Args) -> Outcome {
    if !cx.db.is_replaying() {
        return Err(Error::new(match cx.db.settings().cluster_enabled {
            true => "ERR TRIMSLOTS is only taken from a primary or a log",
            false => "ERR This instance has cluster support disabled",
        }));
    }
    if !args.keyword("RANGES") {
        return Err(Error::SYNTAX);
    }
    let bad_count = Error::new("ERR invalid number of ranges");
    if args.at_least(1, bad_count.clone())?.checked_mul(2) != Some(args.len()) {
        return Err(bad_count);
    }
    let mut ranges = Vec::new();
    while args.has_more() {
        match (args.integer()?, args.integer()?) {
            (first @ 0.., last) if (first..SLOT_COUNT as i64).contains(&last) => {
                ranges.push(first as u16..=last as u16)
            }
            _ => return Err(Error::new("ERR Invalid or out of range slot")),
        }
    }
    in_database(&mut cx.db, 0, |db| ranges.into_iter().flatten().for_each(|slot| db.flush_slot(slot)));
    cx.reply.ok();
    Ok(())
}
