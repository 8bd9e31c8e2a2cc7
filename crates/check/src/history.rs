//! The commands in a log's rounds, and searches among them.

use std::io::{self, ErrorKind, Write};

use slotwise_persist::{Folder, Manifest, Round, at, read_rounds};
use slotwise_rdb::quoted;
use slotwise_resp::{Limits, Parser, Requests};

use crate::reader::{progress_bar, read_manifest};
use crate::time_text;

const SHOWN_ARGS: usize = 4;

pub struct Command<'a> {
    pub db: usize,
    /// With the name first.
    pub args: &'a Requests,
    pub bytes: &'a [u8],
}

impl Command<'_> {
    pub fn is(&self, name: &str) -> bool {
        self.args.arg(0).eq_ignore_ascii_case(name.as_bytes())
    }

    pub fn number<T: std::str::FromStr>(&self, index: usize) -> io::Result<T> {
        let text = (index < self.args.arg_count()).then(|| str::from_utf8(self.args.arg(index)).ok());
        text.flatten().and_then(|text| text.parse().ok()).ok_or_else(malformed)
    }

    fn describe(&self) -> String {
        let (name, count) = (self.args.arg(0).to_ascii_uppercase(), self.args.arg_count());
        let shown: String =
            (1..count).take(SHOWN_ARGS).map(|at| format!(" {}", quoted(self.args.arg(at)))).collect();
        format!("{}{shown}{}", name.escape_ascii(), if count - 1 > SHOWN_ARGS { " ..." } else { "" })
    }
}

fn malformed() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "a block holds something that is not a command")
}

/// Shows `visit` all but the SELECTs, a block at a time.
pub fn for_each_command(round: &Round, mut visit: impl FnMut(Command) -> io::Result<()>) -> io::Result<()> {
    let (mut args, limits) =
        (Requests::default(), Limits { max_bulk_bytes: u32::MAX as usize, authenticated: true });
    for part in round.parts() {
        let (mut rest, mut db) = (part.commands, 0);
        while !rest.is_empty() {
            let from = rest;
            if Parser::default().parse(&mut rest, &mut args, limits) != Ok(true) || args.arg_count() == 0 {
                return Err(at(part.path)(malformed()));
            }
            match (Command { db, args: &args, bytes: &from[..from.len() - rest.len()] }) {
                command if command.is("SELECT") => db = command.number(1)?,
                command => visit(command)?,
            }
            args.clear(usize::MAX);
        }
    }
    Ok(())
}

/// The manifest of a log that has a base, that base's generation, and its last round.
pub fn based_manifest(folder: &Folder) -> io::Result<(Manifest, (u64, u64))> {
    read_manifest(folder)?.ok_or_else(|| at(&folder.path)(io::Error::other("the log has no base yet")))
}

pub fn needs_repair(damage: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("{damage}. --fix keeps what precedes that"))
}

/// Shows `visit` each command that has one of the names. Damage is an error, since it may hide more of them.
pub fn search(
    folder: &Folder,
    names: &[impl AsRef<str>],
    mut visit: impl FnMut(&Round, Command, &indicatif::ProgressBar) -> io::Result<()>,
) -> io::Result<()> {
    let (manifest, _) = based_manifest(folder)?;
    let (base_bytes, bytes) = folder.sizes(&manifest);
    let bar = progress_bar(bytes - base_bytes);
    let reading = read_rounds(folder, &manifest, |round| {
        bar.inc(round.parts().map(|part| part.commands.len() as u64).sum());
        for_each_command(round, |command| {
            if names.iter().any(|name| command.is(name.as_ref())) {
                visit(round, command, &bar)
            } else {
                Ok(())
            }
        })
    })?;
    reading.damage.map_or(Ok(()), |damage| Err(needs_repair(&damage)))
}

pub fn list(folder: &Folder, names: &[String], out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "     round  time                         db  command")?;
    search(folder, names, |round, command, bar| {
        let (number, time) = (round.number, time_text(round.unix_ms));
        bar.suspend(|| writeln!(out, "{number:>10}  {time}  {:>5}  {}", command.db, command.describe()))
    })
}
