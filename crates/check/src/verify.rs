//! Reads a snapshot or a log as a start would, and says what it holds and what is wrong with it.

use std::io::{self, BufRead, ErrorKind, Write};
use std::path::Path;

use ahash::RandomState;
use slotwise_disk::SystemDisk;
use slotwise_engine::{Offline, Replay};
use slotwise_persist::{Disk, Ending, FileReader, Folder, Reading, RedisAof, at, read_rounds};
use slotwise_rdb::{DuplicateKey, Sink};
use slotwise_store::{Entry, Key};

use crate::census::Census;
use crate::reader::{Reader, read_manifest};
use crate::repair::{Change, Repair};
use crate::subject::Subject;
use crate::{Verdict, printable, time_text};

#[derive(Default)]
pub struct Report {
    notes: Vec<String>,
    /// Of all that is sound, or that a repair would keep.
    census: Option<Census>,
    problem: Option<String>,
    pub repair: Option<Repair>,
}

impl Report {
    pub fn show(&self, out: &mut impl Write) -> io::Result<Verdict> {
        self.notes.iter().try_for_each(|note| writeln!(out, "{note}"))?;
        self.census.iter().try_for_each(|census| census.show(out))?;
        let Some(problem) = &self.problem else { return writeln!(out, "Sound.\n").map(|()| Verdict::Sound) };
        writeln!(out, "DAMAGED: {}.", printable(problem))?;
        match &self.repair {
            Some(repair) => {
                writeln!(out, "--fix keeps the data above, and drops {}.\n", printable(&repair.loss))?
            }
            None => writeln!(out, "--fix cannot repair this.\n")?,
        }
        Ok(Verdict::Damaged)
    }
}

/// Commands run in batches, which hide the one that fails. A second pass finds it.
#[derive(Clone, Copy)]
enum Pace {
    Batched,
    Stepwise,
}

pub fn verify(subject: &Subject, databases: u32) -> io::Result<Report> {
    let pass = |pace| match subject {
        Subject::Snapshot(path) => snapshot(path, databases, pace),
        Subject::Log(folder) => own_log(folder, databases, pace),
        Subject::RedisFile(path) => redis_file(path, databases, pace),
        Subject::RedisFolder(folder) => {
            let log = RedisAof::find(folder)?.ok_or(io::Error::other("its manifest has gone"))?;
            redis_log(&log, databases, pace)
        }
    };
    let outcome = match pass(Pace::Batched) {
        Err(error) if error.kind() == ErrorKind::Other => pass(Pace::Stepwise),
        outcome => outcome,
    };
    outcome.or_else(|error| match error.kind() {
        ErrorKind::InvalidData | ErrorKind::NotFound | ErrorKind::Other => {
            Ok(Report { problem: Some(error.to_string()), ..Report::default() })
        }
        _ => Err(error),
    })
}

/// Counts each key and lets it go, so that a snapshot of any size takes little memory.
struct Counter<'a> {
    census: Census,
    hasher: &'a RandomState,
    fingerprints: Vec<u64>,
}

impl Sink for Counter<'_> {
    fn take(&mut self, db: usize, key: Key, entry: Entry) -> Result<(), DuplicateKey> {
        self.census.count(db, entry.view());
        self.fingerprints.push(self.hasher.hash_one((db, key.name)));
        Ok(())
    }

    fn finish(&mut self) -> Result<(), DuplicateKey> {
        self.fingerprints.sort_unstable();
        Ok(())
    }
}

fn snapshot(path: &Path, databases: u32, pace: Pace) -> io::Result<Report> {
    let reader = Reader::new(databases, path.metadata().map_err(at(path))?.len());
    let (mut file, hasher) = (FileReader::open(&SystemDisk, path)?, &RandomState::new());
    let counter = || Counter { census: Census::default(), hasher, fingerprints: Vec::new() };
    let (settings, db_count) = (&reader.config, databases as usize);
    let (loaded, counters) =
        slotwise_rdb::scan(&mut file, settings, db_count, counter, reader.options, &mut reader.follow_file())
            .map_err(at(path))?;
    if file.fill_buf().map_err(at(path))?.first().is_some_and(|next| b"*#".contains(next)) {
        drop(reader);
        return redis_file(path, databases, pace);
    }
    if !loaded.functions.is_empty() {
        reader.empty_data().add_libraries(&loaded.functions).map_err(at(path))?;
    }
    let (mut census, mut fingerprints) = (Census::default(), Vec::new());
    census.libraries = loaded.functions.len();
    for counter in counters {
        census.merge(counter.census);
        fingerprints.extend(counter.fingerprints);
    }
    // This sort merges runs that are in order.
    fingerprints.sort();
    if fingerprints.windows(2).any(|pair| pair[0] == pair[1]) {
        // Only the names can tell a key that appears twice from chance.
        reader.load_snapshot(path)?;
    }
    Ok(Report { census: Some(census), ..Report::default() })
}

fn feed(replay: &mut Replay, commands: &[u8], reader: &Reader, pace: Pace) -> io::Result<()> {
    replay.feed(commands, |bytes| reader.bar.inc(bytes))?;
    match pace {
        Pace::Batched => Ok(()),
        Pace::Stepwise => replay.run_round(),
    }
}

fn take_census(mut data: Offline) -> io::Result<Option<Census>> {
    let mut census = Census::default();
    census.libraries = data.library_count();
    data.replay(|replay| replay.for_each_entry(|db, entry| census.count(db, entry)))?;
    Ok(Some(census))
}

fn own_log(folder: &Folder, databases: u32, pace: Pace) -> io::Result<Report> {
    let mut report = Report::default();
    let Some((manifest, (generation, base_round))) = read_manifest(folder)? else {
        report.notes.push("It has no base yet, so the server does not load it.".into());
        return Ok(report);
    };
    let reader = Reader::new(databases, folder.sizes(&manifest).1);
    let (mut data, base_seconds) = reader.load_snapshot(&folder.base_path(generation))?;
    let mut kept_ms = base_seconds * 1000;
    report
        .notes
        .push(format!("The base holds the data of {}, through round {base_round}.", time_text(kept_ms)));
    let Reading { recovered, damage, last_round, left_bytes } = data.replay(|replay| {
        read_rounds(folder, &manifest, |round| {
            kept_ms = round.unix_ms;
            round.parts().try_for_each(|part| {
                feed(replay, part.commands, &reader, pace).map_err(|error| {
                    let (number, offset) = (round.number, part.offset);
                    at(part.path)(io::Error::other(format!("round {number} at byte {offset}: {error}")))
                })
            })
        })
    })?;
    let (through, kept_time) = (recovered.through, time_text(kept_ms));
    report.notes.push(format!("The log is whole through round {through}, at {kept_time}."));
    if manifest.retired {
        report.notes.push("A later snapshot has replaced it, so the server does not load it.".into());
    }
    let torn = recovered.torn.map(|(path, offset)| cut_short(&path, offset));
    report.problem = damage.or(torn).map(|problem| format!("{problem}. Round {} is not whole", through + 1));
    if report.problem.is_some() {
        let rounds = last_round.saturating_sub(through).max(1);
        let loss = format!("every write after {kept_time} (rounds: at least {rounds}, bytes: {left_bytes})");
        let change = Change::Manifest { folder: folder.clone(), manifest: recovered.manifest, kept_ms };
        report.repair = Some(Repair { loss, change });
    } else if last_round > through {
        report.notes.push("Later rounds were still being written, and the server leaves them out.".into());
    }
    Ok(Report { census: take_census(data)?, ..report })
}

fn cut_short(path: &Path, offset: u64) -> String {
    format!("{} is cut short at byte {offset}, as by a crash", path.display())
}

fn redis_file(path: &Path, databases: u32, pace: Pace) -> io::Result<Report> {
    let file = SystemDisk.metadata(path)?.ok_or(ErrorKind::NotFound).map_err(at(path))?;
    redis_log(&RedisAof { files: vec![(path.into(), file)] }, databases, pace)
}

fn redis_log(log: &RedisAof, databases: u32, pace: Pace) -> io::Result<Report> {
    let reader = Reader::new(databases, log.len_bytes());
    let (mut data, mut report) = (reader.empty_data(), Report::default());
    for (place, (path, _)) in log.files.iter().enumerate() {
        let mut file = FileReader::open(&SystemDisk, path)?;
        if RedisAof::has_preamble(&mut file).map_err(at(path))? {
            reader.load(&mut data, path, &mut file)?;
        }
        let ending = data.replay(|replay| {
            RedisAof::scan_commands(&mut file, |offset, command| {
                feed(replay, command, &reader, pace)
                    .map_err(|error| io::Error::other(format!("at byte {offset}: {error}")))
            })
        });
        let (problem, whole_until) = match ending.map_err(at(path))? {
            Ending::Whole => continue,
            // It may be a base with a spoilt header, and a repair would keep nothing.
            Ending::Damaged { at: 0, .. } if place == 0 => {
                return Err(at(path)(io::Error::other(
                    "at byte 0: it starts with neither a snapshot nor a command",
                )));
            }
            Ending::CutShort { whole_until } => (cut_short(path, whole_until), whole_until),
            Ending::Damaged { at, whole_until } => {
                (format!("{} has no command at byte {at}", path.display()), whole_until)
            }
        };
        let rest = &log.files[place..];
        let bytes = rest.iter().map(|(_, file)| file.len).sum::<u64>().saturating_sub(whole_until);
        let later = if rest.len() > 1 { ", and all of the later files" } else { "" };
        let loss = format!("{} from byte {whole_until}{later} (bytes: {bytes})", path.display());

        report.problem = Some(problem);
        report.repair =
            Some(Repair { loss, change: Change::Truncation { files: rest.to_vec(), whole_until } });
        break;
    }
    Ok(Report { census: take_census(data)?, ..report })
}
