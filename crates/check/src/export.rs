//! Writes a log as one Redis AOF: its base, and then each round as a transaction.
//!
//! A log does not say where one client's transaction ends within a round, so a round is never divided.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use slotwise_disk::SystemDisk;
use slotwise_engine::Replay;
use slotwise_persist::{Disk, Folder, Round, at, read_rounds};
use slotwise_resp::encode_request;
use slotwise_store::{SLOT_COUNT, slot_of};

use crate::history::{Command, based_manifest, for_each_command, needs_repair, search};
use crate::reader::Reader;
use crate::subject::parent_of;
use crate::{printable, time_text};

const KEYS_PER_DEL: usize = 1024;
const BUFFER_BYTES: usize = 1 << 20;

pub enum Stop {
    AtEnd,
    /// In Unix milliseconds.
    AfterTime(u64),
    /// The name of a command.
    BeforeLast(String),
    BeforeRound(u64),
}

/// The first round that is left out.
struct Omitted {
    number: u64,
    unix_ms: u64,
    commands: u64,
}

pub fn export(
    folder: &Folder,
    databases: u32,
    to: &Path,
    stop: &Stop,
    out: &mut impl Write,
) -> io::Result<()> {
    let to = &std::path::absolute(to)?;
    if to.exists() {
        return Err(at(to)(io::Error::other("it exists already, and an export replaces nothing")));
    }
    let (manifest, (generation, base_round)) = based_manifest(folder)?;
    let (end_round, end_ms) = match stop {
        Stop::AtEnd => (u64::MAX, u64::MAX),
        Stop::AfterTime(unix_ms) => (u64::MAX, *unix_ms),
        Stop::BeforeLast(name) => (last_round_with(folder, name)?, u64::MAX),
        Stop::BeforeRound(number) => (*number, u64::MAX),
    };
    if end_round <= base_round {
        return Err(io::Error::other(format!(
            "the log's base already holds the rounds through {base_round}"
        )));
    }

    let (base, reader) = (folder.base_path(generation), Reader::new(databases, folder.sizes(&manifest).1));
    let (mut data, base_seconds) = reader.load_snapshot(&base)?;
    let mut file = tempfile::NamedTempFile::new_in(parent_of(to)).map_err(at(to))?;
    let mut base = File::open(&base).map_err(at(&base))?;
    file.as_file().set_permissions(base.metadata()?.permissions()).map_err(at(to))?;
    io::copy(&mut base, file.as_file_mut()).map_err(at(to))?;
    let mut aof = BufWriter::with_capacity(BUFFER_BYTES, file.as_file());
    let (mut encoder, mut last_kept, mut omitted) = (RoundEncoder::default(), None, None);
    let reading = data.replay(|replay| {
        read_rounds(folder, &manifest, |round| {
            if omitted.is_none() && round.number < end_round && round.unix_ms <= end_ms {
                last_kept = Some((round.number, round.unix_ms));
                encoder.encode(round, replay, &reader)?;
                encoder.write(round, &mut aof).map_err(at(to))?;
            } else if omitted.is_none() {
                let Omitted { commands, .. } =
                    omitted.insert(Omitted { number: round.number, unix_ms: round.unix_ms, commands: 0 });
                for_each_command(round, |_| {
                    *commands += 1;
                    Ok(())
                })?;
            }
            Ok(())
        })
    })?;
    drop(reader);
    let through = reading.recovered.through;
    if omitted.is_none() && through + 1 < end_round {
        if let Some(damage) = reading.damage {
            return Err(needs_repair(&damage));
        }
        if let Stop::BeforeRound(_) = stop {
            return Err(io::Error::other(format!("the log ends with round {through}")));
        }
    }
    // A base's time is known only to the second.
    if last_kept.is_none() && end_ms / 1000 <= base_seconds {
        let time = time_text(base_seconds * 1000);
        return Err(io::Error::other(format!("the log goes back only to its base, of {time}")));
    }
    aof.into_inner().map_err(io::Error::from).and_then(File::sync_all).map_err(at(to))?;
    file.persist_noclobber(to).map_err(at(to))?;
    SystemDisk.sync_folder(parent_of(to)).map_err(at(to))?;

    let (number, unix_ms) = last_kept.unwrap_or((base_round, base_seconds * 1000));
    let name = printable(&to.to_string_lossy());
    writeln!(out, "Wrote {name}, with the data through round {number}, at {}.", time_text(unix_ms))?;
    if manifest.retired {
        writeln!(out, "The log had been turned off, and a snapshot that was saved since has newer data.")?;
    }
    omitted.map_or(Ok(()), |Omitted { number, unix_ms, commands }| {
        let (time, later) = (time_text(unix_ms), through - number);
        writeln!(
            out,
            "Left out round {number}, at {time} (commands: {commands}), and all later rounds ({later})."
        )
    })
}

fn last_round_with(folder: &Folder, name: &str) -> io::Result<u64> {
    let mut last = None;
    search(folder, &[name], |round, _, _| {
        last = Some(round.number);
        Ok(())
    })?;
    last.ok_or_else(|| io::Error::other(format!("the log has no {name} since it was last rewritten")))
}

#[derive(Default)]
struct RoundEncoder {
    bytes: Vec<u8>,
    /// How many of the commands in `bytes` are not SELECT.
    writes: usize,
    db: Option<usize>,
    annotated_second: u64,
}

impl RoundEncoder {
    /// The commands are also run, which proves them, and tells which keys a TRIMSLOTS removed.
    fn encode(&mut self, round: &Round, replay: &mut Replay, reader: &Reader) -> io::Result<()> {
        for_each_command(round, |command| {
            let start = self.bytes.len();
            if command.is("TRIMSLOTS") {
                for names in trimmed_keys(&command, replay)?.chunks(KEYS_PER_DEL) {
                    let args: Vec<_> =
                        [&b"DEL"[..]].into_iter().chain(names.iter().map(Vec::as_slice)).collect();
                    encode_request(self.begin_write(0), &args);
                }
            } else {
                self.begin_write(command.db).extend_from_slice(command.bytes);
            }
            replay.feed(&self.bytes[start..], |bytes| reader.bar.inc(bytes))
        })
    }

    fn begin_write(&mut self, db: usize) -> &mut Vec<u8> {
        if self.db.replace(db) != Some(db) {
            encode_request(&mut self.bytes, &["SELECT", &db.to_string()]);
        }
        self.writes += 1;
        &mut self.bytes
    }

    fn write(&mut self, round: &Round, aof: &mut impl Write) -> io::Result<()> {
        let (writes, second) = (std::mem::take(&mut self.writes), round.unix_ms / 1000);
        if writes > 0 && std::mem::replace(&mut self.annotated_second, second) != second {
            write!(aof, "#TS:{second}\r\n")?;
        }
        let (opening, closing) =
            if writes > 1 { ("*1\r\n$5\r\nMULTI\r\n", "*1\r\n$4\r\nEXEC\r\n") } else { ("", "") };
        [opening.as_bytes(), &self.bytes, closing.as_bytes()]
            .iter()
            .try_for_each(|piece| aof.write_all(piece))?;
        self.bytes.clear();
        Ok(())
    }
}

/// Redis refuses `TRIMSLOTS RANGES count first last ...` outside a cluster.
fn trimmed_keys(command: &Command, replay: &mut Replay) -> io::Result<Vec<Vec<u8>>> {
    let (mut is_trimmed, mut names) = (vec![false; SLOT_COUNT], Vec::new());
    for index in (3..command.args.arg_count()).step_by(2) {
        let slots = command.number::<usize>(index)?..=command.number(index + 1)?;
        is_trimmed.get_mut(slots).unwrap_or_default().fill(true);
    }
    replay.for_each_entry(|db, entry| {
        if db == 0 && is_trimmed[usize::from(slot_of(entry.key()))] {
            names.push(entry.key().to_vec());
        }
    })?;
    Ok(names)
}
