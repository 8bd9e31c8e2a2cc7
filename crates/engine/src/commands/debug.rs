//! DEBUG, for tests.

use std::sync::atomic::Ordering;
use std::time::Duration;

use slotwise_commands::table::Reach;
use slotwise_commands::{Args, Error, Outcome};
use slotwise_resp::Reply;
use slotwise_store::Access;

use super::{Call, Command, Family};
use crate::persistence::{Job, Purpose, reload_snapshot, save_now};
use crate::registry::Run::Ordered;
use crate::scripting::Policy;

pub(super) const FAMILY: Family = Family::new(
    "server",
    "",
    &[Command::new("debug", -2, Ordered(debug))
        .flags("admin noscript loading stale")
        .reach(Reach::Server)
        .doc(
            "1.0.0",
            "subcommand [arg ...]",
            "Inspects or disturbs the server, for tests. Needs `enable-debug-command`.",
        )],
);

const HELP: &[&str] = &[
    "DEBUG <subcommand> [<arg> [value] [opt] ...]. Subcommands are:",
    "DIGEST",
    "    Gives a hash of all the data.",
    "DIGEST-VALUE [key ...]",
    "    Gives a hash of each key's value.",
    "LOADAOF",
    "    Replaces the data with what the append-only log holds.",
    "OBJECT key",
    "    Gives a key's address, encoding and idle time.",
    "PANIC",
    "    Ends the process with a report, as a fault would.",
    "PAUSE-CRON <0 | 1>",
    "    With 1, periodic housekeeping stops.",
    "PROTOCOL type",
    "    Gives a sample reply of that type.",
    "RELOAD [MERGE] [NOFLUSH] [NOSAVE]",
    "    Saves a snapshot and loads it again.",
    "SET-ACTIVE-EXPIRE <0 | 1>",
    "    With 0, keys expire only when they are looked up.",
    "SET-DISABLE-DENY-SCRIPTS <0 | 1>",
    "    With 1, scripts may call DEBUG.",
    "SLEEP seconds",
    "    Holds every shard for that long.",
];

fn debug(call: &mut Call, args: &mut Args) -> Outcome {
    if !call.engine.config().enable_debug_command.allows(call.session.origin.is_local()) {
        return Err(Error::new(
            "ERR DEBUG command not allowed. If the enable-debug-command option is set to \"local\", you can run it \
             from a local connection, otherwise you need to set this option in the configuration file, and then \
             restart the server.",
        ));
    }
    let name = args.bytes()?;
    match (&name.to_ascii_uppercase()[..], args.len()) {
        (b"HELP", 0) => {
            call.reply.array(HELP.len());
            HELP.iter().for_each(|line| call.reply.status(line));
            return Ok(());
        }
        (b"SLEEP", 1) => {
            let seconds = String::from_utf8_lossy(args.bytes()?).parse().unwrap_or(0.0);
            std::thread::sleep(Duration::try_from_secs_f64(seconds).unwrap_or_default());
        }
        (b"PANIC", 0 | 1) | (b"SEGFAULT" | b"ASSERT", 0) => super::crash::panic(call, args)?,
        (b"RELOAD", _) => reload(call, args)?,
        (b"LOADAOF", 0) if call.engine.persistence.status().log_on_disk.is_none() => {
            return Err(Error::new("ERR Error loading the AOF: there is none"));
        }
        (b"LOADAOF", 0) => call.engine.request(Job::ReloadLog),
        (b"SET-ACTIVE-EXPIRE", 1) => {
            call.engine.active_expiry.store(args.bytes()? != b"0", Ordering::Relaxed)
        }
        (b"PAUSE-CRON", 1) => call.engine.is_ticking.store(args.bytes()? == b"0", Ordering::Relaxed),
        (b"SET-DISABLE-DENY-SCRIPTS", 1) => {
            call.engine.scripts.may_call_debug.store(args.bytes()? != b"0", Ordering::Relaxed)
        }
        (b"PROTOCOL", 1) => return sample_reply(call.reply, args),
        // It tunes a structure of Redis's that has no counterpart here.
        (b"QUICKLIST-PACKED-THRESHOLD", 1) => {}
        (b"DIGEST", 0) => return super::digest::everything(call),
        (b"DIGEST-VALUE", _) => return super::digest::values(call, args),
        (b"OBJECT" | b"LISTPACK", 1) => return describe(call, args),
        _ => {
            return Err(Error::join(&[
                b"ERR unknown subcommand or wrong number of arguments for '",
                name,
                b"'. Try DEBUG HELP.",
            ]));
        }
    }
    call.reply.ok();
    Ok(())
}

/// A fixed reply of each type, for testing clients.
fn sample_reply(reply: &mut Reply, args: &mut Args) -> Outcome {
    const BIG_NUMBER: &str = "1234567999999999999999999999999999999";
    let kind = args.bytes()?.to_ascii_lowercase();
    match &kind[..] {
        b"string" => reply.bulk("Hello World"),
        b"integer" => reply.count(12345),
        b"double" => reply.double_text(b"3.141"),
        b"bignum" if reply.is_resp3() => reply.raw(format!("({BIG_NUMBER}\r\n").as_bytes()),
        b"bignum" => reply.bulk(BIG_NUMBER),
        b"null" => reply.null(),
        b"true" | b"false" => reply.boolean(kind == b"true"),
        b"verbatim" => reply.text("This is a verbatim\nstring"),
        b"array" | b"set" => {
            if kind == b"set" {
                reply.set(3)
            } else {
                reply.array(3)
            }
            (0..3).for_each(|number| reply.count(number));
        }
        b"map" => {
            reply.map(3);
            for number in 0..3 {
                reply.count(number);
                reply.boolean(number == 1);
            }
        }
        b"attrib" => {
            if reply.is_resp3() {
                reply.raw(b"|1\r\n$14\r\nkey-popularity\r\n*2\r\n$7\r\nkey:123\r\n:90\r\n");
            }
            reply.bulk("Some real reply following the attribute");
        }
        _ => {
            return Err(Error::new(
                "ERR Wrong protocol type name. Please use one of the following: \
                 string|integer|double|bignum|null|array|set|map|attrib|verbatim|true|false",
            ));
        }
    }
    Ok(())
}

fn describe(call: &mut Call, args: &mut Args) -> Outcome {
    let (now, mut db) = (call.db.now(), call.db.reborrow());
    db.suspend_expiry();
    let entry = db.lookup(args.key()?, Access::Examine).ok_or(Error::NO_SUCH_KEY)?;
    let (encoding, idle) = (entry.encoding(), entry.idle_seconds(now));
    let used_at = (now / 1000).saturating_sub(idle.into()) % (1 << 24);
    let at = entry.key().as_ptr();
    call.reply.status(&format!(
        "Value at:{at:p} refcount:1 encoding:{encoding} lru:{used_at} lru_seconds_idle:{idle}"
    ));
    Ok(())
}

fn reload(call: &mut Call, args: &mut Args) -> Outcome {
    let (mut saves, mut flushes, mut policy) = (true, true, Policy::Refuse);
    while let Some(option) = args.word() {
        match &*option {
            b"NOSAVE" => saves = false,
            b"NOFLUSH" => flushes = false,
            b"MERGE" => policy = Policy::Replace,
            _ => {
                return Err(Error::new(
                    "ERR DEBUG RELOAD only supports the MERGE, NOFLUSH and NOSAVE options.",
                ));
            }
        }
    }
    if saves {
        save_now(call.engine, &mut call.db).map_err(|error| format!("ERR {error}"))?;
    }
    reload_snapshot(call.engine, &mut call.db, (!flushes).then_some(policy))
        .map_err(|error| format!("ERR Error trying to load the RDB dump: {error}"))?;
    if !saves && call.engine.config().appendonly {
        // The log no longer leads to this data.
        call.engine.start_saving(&mut call.engine.persistence.status(), Purpose::Rewrite);
    }
    Ok(())
}
