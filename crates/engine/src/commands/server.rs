//! TIME, LOLWUT and SHUTDOWN.

use slotwise_commands::table::Reach;
use slotwise_commands::{Args, Context, Error, Outcome, Wait};
use slotwise_store::shard_of_slot;

use super::{Call, Command, Family};
use crate::persistence::{SHUTDOWN_FAILED, Stop, begin_shutdown, shut_down};
use crate::registry::Run::{Local, Ordered, Shared};
use crate::{Engine, REDIS_VERSION};

pub(super) const FAMILY: Family = Family::new(
    "server",
    "",
    &[
        Command::new("time", 1, Local(time)).flags("loading stale fast").tips("nondeterministic_output").doc(
            "2.6.0",
            "",
            "Gives the server's clock, in seconds and microseconds.",
        ),
        Command::new("lolwut", -1, Shared(lolwut)).flags("readonly fast").doc(
            "5.0.0",
            "[VERSION version]",
            "Draws how the slots are dealt to the shards, and gives the server's version.",
        ),
        Command::new("shutdown", -1, Ordered(shutdown))
            .flags("admin noscript loading stale no_multi allow_busy")
            .reach(Reach::Server)
            .doc("1.0.0", "[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]", "Stops the server."),
    ],
);

fn time(call: &mut Call, _: &mut Args) -> Outcome {
    let now = call.engine.host.unix_time();
    call.reply.bulks([now.as_secs().to_string(), now.subsec_micros().to_string()]);
    Ok(())
}

/// Every version has the same picture: the first 1,024 slots, after which the pattern repeats.
fn lolwut(cx: &mut Context, engine: &Engine, args: &mut Args) -> Outcome {
    const SHADES: [char; 8] = ['#', '.', 'o', '/', '=', ':', '%', '~'];
    const WIDTH: u16 = 64;
    if args.keyword("VERSION") && args.has_more() {
        args.integer()?;
    }
    let shade = |slot| SHADES[shard_of_slot(slot, engine.shard_count()) % SHADES.len()];
    let row = |row| (row * WIDTH..(row + 1) * WIDTH).map(shade).chain(['\n']);
    let picture: String = (0..1024 / WIDTH).flat_map(row).collect();
    let version = env!("CARGO_PKG_VERSION");
    cx.reply
        .text(format!("{picture}\nA slot for every key. Slotwise {version}, Redis ver. {REDIS_VERSION}\n"));
    Ok(())
}

fn shutdown(call: &mut Call, args: &mut Args) -> Outcome {
    let (mut save, mut nosave, mut force, mut now, mut abort) = Default::default();
    while let Some(word) = args.word() {
        *match &*word {
            b"SAVE" => &mut save,
            b"NOSAVE" => &mut nosave,
            b"FORCE" => &mut force,
            b"NOW" => &mut now,
            b"ABORT" => &mut abort,
            _ => return Err(Error::SYNTAX),
        } = true;
    }
    if (save && nosave) || (abort && (save || nosave || force || now)) {
        return Err(Error::SYNTAX);
    }
    // A Sentinel has no data, and may share its folder with a server that has.
    save &= call.engine.config().sentinel.is_none();
    if abort {
        if !call.engine.is_shutting_down() {
            return Err(Error::new("ERR No shutdown in progress."));
        }
        call.engine.cancel_handover(&mut call.db);
        call.reply.ok();
        return Ok(());
    }
    let stop = Stop { save: (save || nosave).then_some(save), is_forced: force };
    // It holds no shard if a script is busy.
    if !now && call.db.held().next().is_some() && begin_shutdown(call.engine, stop) {
        *call.waiting = Some(Wait::without_keys(None));
        return Ok(());
    }
    if !shut_down(call.engine, &mut call.db, stop) {
        return Err(SHUTDOWN_FAILED);
    }
    call.session.closing = true;
    Ok(())
}
