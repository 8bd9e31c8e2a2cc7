//! One command, or one Lua script, from the command line.

use std::fs;
use std::io::{Read, stdin};
use std::os::unix::ffi::OsStrExt;

use crate::failure::{Failure, Outcome, cause};
use crate::options::Options;
use crate::prompt;
use crate::session::Session;

pub fn command(session: &mut Session, options: &Options) -> Outcome {
    let mut args = Vec::from_iter(options.command.iter().map(|arg| arg.as_bytes().to_vec()));
    if let Some(path) = &options.eval {
        let script = fs::read(path).map_err(|error| {
            Failure::Fatal(format!("Can't open file '{}': {}", path.display(), cause(&error)))
        })?;
        let comma = args.iter().position(|arg| arg == b",");
        let keys = comma.unwrap_or(args.len());
        args.drain(keys..keys + usize::from(comma.is_some()));
        args.splice(..0, ["EVAL".into(), script, keys.to_string().into()]);
    }
    if options.stdin_last {
        args.push(all_input()?);
    } else if let Some(tag) = &options.stdin_tag {
        let tagged = args.iter_mut().find(|arg| *arg == tag.as_bytes());
        *tagged.ok_or_else(|| Failure::Fatal("Using -X option but stdin tag not match.".into()))? =
            all_input()?;
    }
    if let Some(topic) = prompt::help_topic(&args) {
        return prompt::help(session, topic);
    }
    session.run(&args, options.times().unwrap_or(1))?;
    if session.is_subscribed() { session.print_arrivals(None) } else { Ok(()) }
}

fn all_input() -> Outcome<Vec<u8>> {
    let mut bytes = Vec::new();
    stdin().read_to_end(&mut bytes).map_err(Failure::input)?;
    Ok(bytes)
}
