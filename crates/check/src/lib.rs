//! `slotwise-check`: verifies, repairs and exports data files, with the readers that the server uses.
#![forbid(unsafe_code)]

mod args;
mod census;
mod export;
mod history;
mod reader;
mod repair;
mod subject;
mod verify;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use chrono::{DateTime, SecondsFormat};
use slotwise_persist::Folder;

use crate::args::{Args, Task};
use crate::subject::Subject;

/// In order of gravity. The numbers are exit codes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Sound = 0,
    Damaged = 1,
    /// The task could not be done, which says nothing of the files.
    Failed = 2,
}

pub fn main() -> ExitCode {
    let args = Args::parse();
    // Loading a function library runs Lua.
    let thread = std::thread::Builder::new().stack_size(slotwise_engine::STACK_BYTES);
    let outcome =
        thread.spawn(move || run(&args)).and_then(|thread| thread.join().expect("it does not panic"));
    let verdict = outcome.unwrap_or_else(|error| {
        if error.kind() != ErrorKind::BrokenPipe {
            eprintln!("slotwise-check: {}", printable(&error.to_string()));
        }
        if error.kind() == ErrorKind::InvalidData { Verdict::Damaged } else { Verdict::Failed }
    });
    ExitCode::from(verdict as u8)
}

fn run(args: &Args) -> io::Result<Verdict> {
    let (subjects, out) = (Subject::find_all(&args.path)?, &mut io::stdout());
    match &args.task {
        Task::List(names) => history::list(only_log(&subjects)?, names, out).map(|()| Verdict::Sound),
        Task::Export { to, stop } => {
            export::export(only_log(&subjects)?, args.databases, to, stop, out).map(|()| Verdict::Sound)
        }
        Task::Verify | Task::Fix(_) => subjects.iter().try_fold(Verdict::Sound, |worst, subject| {
            writeln!(out, "{}", printable(&subject.to_string()))?;
            let verdict = match args.task {
                Task::Fix(consent) => repair::fix(subject, args.databases, consent, out)?,
                _ => verify::verify(subject, args.databases)?.show(out)?,
            };
            Ok(worst.max(verdict))
        }),
    }
}

fn only_log(subjects: &[Subject]) -> io::Result<&Folder> {
    match subjects.iter().filter_map(Subject::own_log).collect::<Vec<_>>()[..] {
        [folder] => Ok(folder),
        [] => Err(io::Error::other("--list and --export need an append-only log that Slotwise wrote")),
        _ => Err(io::Error::other("there are several append-only logs here: name the manifest of one")),
    }
}

fn time_text(unix_ms: u64) -> String {
    let time = i64::try_from(unix_ms).ok().and_then(DateTime::from_timestamp_millis);
    time.map_or(unix_ms.to_string(), |time| time.to_rfc3339_opts(SecondsFormat::Millis, true))
}

/// Errors may quote a file's bytes, which must not drive the terminal.
fn printable(text: &str) -> String {
    let shown =
        |letter: char| if letter.is_control() { letter.escape_default().collect() } else { vec![letter] };
    text.chars().flat_map(shown).collect()
}
