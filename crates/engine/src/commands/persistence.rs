//! SAVE, BGSAVE, BGREWRITEAOF and LASTSAVE.

use slotwise_commands::table::Reach;
use slotwise_commands::{Args, Error, Outcome};

use super::{Call, Command, Family};
use crate::persistence::{Purpose, save_now};
use crate::registry::Run::Ordered;

const FLAGS: &str = "admin noscript no_async_loading";
const SAVE_RUNNING: Error = Error::new("ERR Background save already in progress");

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family::new("server", "", &[
    Command::new("save", 1, Ordered(save)).flags("admin noscript no_async_loading no_multi").reach(Reach::Server)
        .doc("1.0.0", "", "Saves a snapshot, while every client waits."),
    Command::new("bgsave", -1, Ordered(bgsave)).flags(FLAGS).reach(Reach::Server)
        .doc("1.0.0", "[SCHEDULE]", "Saves a snapshot of this moment, while the server goes on serving."),
    Command::new("bgrewriteaof", 1, Ordered(bgrewriteaof)).flags(FLAGS)
        .doc("1.0.0", "", "Replaces the append-only log with a snapshot and what follows it."),
    Command::new("lastsave", 1, Ordered(lastsave)).flags("loading stale fast").categories("admin dangerous")
        .tips("nondeterministic_output")
        .doc("1.0.0", "", "Gives the Unix time of the last snapshot that was saved, or of the start."),
]);

fn save(call: &mut Call, _: &mut Args) -> Outcome {
    if call.engine.persistence.status().running == Some(Purpose::Save) {
        return Err(SAVE_RUNNING);
    }
    save_now(call.engine, &mut call.db).map_err(|error| format!("ERR {error}"))?;
    call.reply.ok();
    Ok(())
}

fn bgsave(call: &mut Call, args: &mut Args) -> Outcome {
    let may_schedule = args.keyword("SCHEDULE");
    args.finish()?;
    let mut status = call.engine.persistence.status();
    call.reply.status(match status.running {
        None => "Background saving started",
        Some(Purpose::Save) => return Err(SAVE_RUNNING),
        Some(Purpose::Transfer(_)) => "Background saving scheduled",
        Some(Purpose::Rewrite) if may_schedule => "Background saving scheduled",
        Some(Purpose::Rewrite) => {
            return Err(Error::new(
                "ERR Another child process is active (AOF?): can't BGSAVE right now. Use BGSAVE SCHEDULE in order \
                 to schedule a BGSAVE whenever possible.",
            ));
        }
    });
    call.engine.start_saving(&mut status, Purpose::Save);
    Ok(())
}

fn bgrewriteaof(call: &mut Call, _: &mut Args) -> Outcome {
    let mut status = call.engine.persistence.status();
    call.reply.status(match status.running {
        None => "Background append only file rewriting started",
        Some(Purpose::Save | Purpose::Transfer(_)) => "Background append only file rewriting scheduled",
        Some(Purpose::Rewrite) => {
            return Err(Error::new("ERR Background append only file rewriting already in progress"));
        }
    });
    call.engine.start_saving(&mut status, Purpose::Rewrite);
    Ok(())
}

fn lastsave(call: &mut Call, _: &mut Args) -> Outcome {
    call.reply.integer(call.engine.persistence.status().last_save_unix.as_secs() as i64);
    Ok(())
}
