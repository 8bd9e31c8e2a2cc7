//! `slotwise-cli`. It speaks RESP to any server, and knows nothing of the engine.

mod connection;
mod endpoint;
mod escape;
mod failure;
mod format;
mod inbox;
mod modes;
mod options;
mod output;
mod prompt;
mod session;
mod terminal;
mod tls;

use std::io::{IsTerminal, stdin};
use std::process::ExitCode;

use clap::Parser;

use crate::failure::{Failure, Outcome};
use crate::options::Options;
use crate::session::Session;

/// What a shell reports for a program that SIGPIPE ended.
const BROKEN_PIPE_STATUS: u8 = 141;

pub fn main() -> ExitCode {
    let options = match Options::try_parse() {
        Ok(options) => options,
        Err(error) => {
            let failed = error.print().is_err() || error.use_stderr();
            return ExitCode::from(u8::from(failed));
        }
    };
    match run(&options) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure::OutputClosed) => ExitCode::from(BROKEN_PIPE_STATUS),
        Err(failure) => {
            failure.report();
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Outcome {
    let session = &mut Session::new(options)?;
    let outcome = if options.scan {
        modes::scan(session, options)
    } else if options.pipe {
        modes::pipe(session, options)
    } else if options.stat {
        modes::stat(session, options)
    } else if options.latency {
        modes::latency(session, options)
    } else if options.top {
        modes::top(session, options)
    } else if options.eval.is_some() || !options.command.is_empty() {
        modes::command(session, options)
    } else if stdin().is_terminal() {
        prompt::interact(session)
    } else {
        prompt::read_script(session)
    };
    outcome.and(session.output.flush())
}
