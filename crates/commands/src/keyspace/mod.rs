//! Commands on keys of any type, and on whole databases.

pub mod database;
mod dump;
pub mod memory;
pub mod object;
mod relocate;
mod restore;
pub mod scan;

use slotwise_store::{Access, Key, Keyspace};

use crate::table::{KeySpec, Reach, Split};
use crate::{Args, Command, Context, Family, Handler, Outcome};

/// A command that replies with how many of its keys it found.
const fn counting(name: &'static str, run: Handler, key_flags: &str) -> Command {
    Command::new(name, -2, run)
        .keys(KeySpec::range(1, -1, 1, key_flags))
        .split(Split::Sum)
        .tips("request_policy:multi_shard response_policy:agg_sum")
}

const fn restoring(name: &'static str, since: &'static str, summary: &'static str) -> Command {
    let syntax = "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]";
    Command::new(name, -4, restore::restore)
        .categories("dangerous")
        .key(1, "OW update")
        .doc(since, syntax, summary)
}

#[rustfmt::skip]
pub const BETWEEN_NODES: Family = Family::new("server", "keyspace", &[
    restoring("restore-asking", "3.0.0", "RESTORE as if after ASKING, which MIGRATE sends in a cluster.")
        .flags("write denyoom asking"),
]);

#[rustfmt::skip]
pub const FAMILY: Family = Family::new("generic", "keyspace", &[
    counting("del", del, "RM delete").flags("write")
        .doc("1.0.0", "key ...", "Removes keys."),
    counting("unlink", del, "RM delete").flags("write fast")
        .doc("4.0.0", "key ...", "The same as DEL: both free large values in the background."),
    counting("exists", exists, "RO").flags("readonly fast")
        .doc("1.0.0", "key ...", "Counts how many of the keys are present."),
    counting("touch", touch, "RO").flags("readonly fast")
        .doc("3.2.1", "key ...", "Marks keys as just used, and counts them."),
    Command::new("type", 2, type_name).flags("readonly fast").key(1, "RO")
        .doc("1.0.0", "key", "Names the kind of value that a key holds."),

    Command::new("rename", 3, relocate::rename).flags("write").key(1, "RW access delete").key(2, "OW update")
        .doc("1.0.0", "key newkey", "Gives a key another name, replacing any key that has it."),
    Command::new("renamenx", 3, relocate::renamenx).flags("write fast")
        .key(1, "RW access delete").key(2, "OW insert")
        .doc("1.0.0", "key newkey", "Gives a key another name unless that is taken."),
    Command::new("copy", -3, relocate::copy).flags("write denyoom").key(1, "RO access").key(2, "OW update")
        .doc("6.2.0", "source destination [DB destination-db] [REPLACE]", "Duplicates a key, deadline too."),
    Command::new("move", 3, relocate::move_key).flags("write fast").key(1, "RW access update")
        .doc("1.0.0", "key db", "Transfers a key to a database that lacks it."),
    Command::new("dump", 2, dump::dump).flags("readonly").key(1, "RO access").tips("nondeterministic_output")
        .doc("2.6.0", "key", "Encodes a key's value as a payload for RESTORE, here or in Redis or Valkey."),
    restoring("restore", "2.6.0", "Makes a key from what DUMP returned.").flags("write denyoom"),

    Command::new("keys", 2, scan::keys).flags("readonly").categories("dangerous").reach(Reach::Database)
        .tips("request_policy:all_shards nondeterministic_output_order")
        .doc("1.0.0", "pattern", "Lists every key that fits a pattern, in one go."),
    Command::new("scan", -2, scan::scan).flags("readonly").reach(Reach::Database)
        .tips("nondeterministic_output request_policy:special response_policy:special")
        .doc("2.8.0", "cursor [MATCH pattern] [COUNT count] [TYPE type]", "Lists the keys a few at a time."),
    Command::new("randomkey", 1, randomkey).flags("readonly").reach(Reach::Database)
        .tips("request_policy:all_shards response_policy:special nondeterministic_output")
        .doc("1.0.0", "", "Picks a key, with the same chance for each."),
]);

fn del(cx: &mut Context, args: &mut Args) -> Outcome {
    count_keys(cx, args, |db, key| db.delete(key))
}

fn exists(cx: &mut Context, args: &mut Args) -> Outcome {
    count_keys(cx, args, |db, key| db.lookup(key, Access::Inspect).is_some())
}

fn touch(cx: &mut Context, args: &mut Args) -> Outcome {
    let left_no_trace = std::mem::take(&mut cx.db.effects.leaves_no_trace);
    let outcome = count_keys(cx, args, |db, key| db.lookup(key, Access::Read).is_some());
    cx.db.effects.leaves_no_trace = left_no_trace;
    outcome
}

#[inline]
fn count_keys(cx: &mut Context, args: &mut Args, found: impl Fn(&mut Keyspace, Key) -> bool) -> Outcome {
    let mut count = 0;
    while args.has_more() {
        count += usize::from(found(&mut cx.db, args.key()?));
    }
    cx.reply.count(count);
    Ok(())
}

fn type_name(cx: &mut Context, args: &mut Args) -> Outcome {
    cx.reply.status(cx.db.lookup(args.key()?, Access::Inspect).map_or("none", |entry| entry.kind().name()));
    Ok(())
}

fn randomkey(cx: &mut Context, _: &mut Args) -> Outcome {
    cx.reply.bulk_or_null(cx.db.random_key());
    Ok(())
}
