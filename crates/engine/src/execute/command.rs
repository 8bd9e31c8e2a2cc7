//! Runs one command, wherever it comes from.

use slotwise_commands::{Args, Context, Handler, Outcome, reply_text};

use crate::Engine;
use crate::commands::{self, Call};
use crate::observe::Mishap;
use crate::registry::{Control, Registered, Run};
use crate::session::Session;

/// Runs a command and writes its reply or its error.
#[inline(always)]
pub(crate) fn run_command(
    command: &'static Registered,
    engine: &Engine,
    cx: &mut Context,
    session: Option<&mut Session>,
    args: &mut Args,
) {
    let start = cx.reply.mark();
    let outcome = match command.run {
        Run::Data(run) if cx.db.is_journalling() => run_journalled(command, run, cx, args),
        Run::Data(run) => run(cx, args),
        Run::Shared(run) => run(cx, engine, args),
        _ => run_on_session(command, engine, cx, session, args),
    };
    if let Err(error) = outcome {
        engine.observers.count_error(Some(command), Mishap::Failed, error.message());
        cx.reply.truncate(start);
        cx.reply.error(error.message());
    }
}

/// A command that changes something is journalled as it was given, unless it records its effects itself.
#[inline(never)]
fn run_journalled(command: &Registered, run: Handler, cx: &mut Context, args: &mut Args) -> Outcome {
    let (mut given, db, changes) = (args.clone(), cx.db.selected(), cx.db.effects.changes);
    cx.db.effects.recorded = false;
    let outcome = run(cx, args);
    if cx.db.effects.changes != changes && !cx.db.effects.recorded {
        let record = cx.db.effects.journal.command(db, command.name_len + given.len());
        record.raw(&command.encoded_name);
        while given.has_more() {
            reply_text(record, given.text().ok());
        }
    }
    outcome
}

#[inline(never)]
fn run_on_session(
    command: &'static Registered,
    engine: &Engine,
    Context { db, reply, waiting, .. }: &mut Context,
    session: Option<&mut Session>,
    args: &mut Args,
) -> Outcome {
    let call =
        |db, reply| Call { db, reply, engine, waiting, session: session.expect("the session is at hand") };
    match command.run {
        Run::Local(run) | Run::Ordered(run) => run(&mut call(db.reborrow(), reply), args),
        Run::Control(Control::Reset) => commands::reset(&mut call(db.reborrow(), reply)),
        Run::Help => commands::help(command, reply),
        // By the time that it runs, EXEC has ended the watches.
        Run::Control(Control::Unwatch) => {
            reply.ok();
            Ok(())
        }
        _ => unreachable!("{} does not run here", command.spec.name),
    }
}
