//! Cuts a log back to its last whole transaction. Wherever this is stopped, running it again gives the same log.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use slotwise_config::Config;
use slotwise_disk::SystemDisk;
use slotwise_persist::{Disk, FileLock, Folder, Manifest, Metadata, at};

use crate::subject::{COPY_MARK, Subject, list, parent_of};
use crate::verify::verify;
use crate::{Verdict, printable};

const OWNER_MAY_WRITE: u32 = 0o200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    Ask,
    Given,
}

pub struct Repair {
    pub loss: String,
    pub change: Change,
}

pub enum Change {
    /// The new manifest says where the segments end, so they stay as they are.
    Manifest { folder: Folder, manifest: Manifest, kept_ms: u64 },
    /// The first file is cut at `whole_until`, and the others are emptied.
    Truncation { files: Vec<(PathBuf, Metadata)>, whole_until: u64 },
}

pub fn fix(subject: &Subject, databases: u32, consent: Consent, out: &mut impl Write) -> io::Result<Verdict> {
    let _lock = subject.own_log().filter(|folder| folder.manifest_path().exists()).map(claim).transpose()?;
    let report = verify(subject, databases)?;
    let verdict = report.show(out)?;
    let Some(Repair { change, .. }) = report.repair else { return Ok(verdict) };
    if subject.is_taken_over() {
        return Err(io::Error::other(
            "a Slotwise log has replaced this one, and a change would keep it from loading",
        ));
    }
    change.ensure_idle()?;
    if let Some(snapshot) = change.later_snapshot() {
        let snapshot = printable(&snapshot.to_string_lossy());
        writeln!(out, "{snapshot} was saved later and may hold more. Copy it before you start the server.")?;
    }
    if consent == Consent::Ask && !confirm(out)? {
        return writeln!(out, "Nothing was changed.").map(|()| verdict);
    }
    let copy = keep_copy(subject.path())?;
    change.ensure_idle()?;
    change.apply()?;
    writeln!(out, "Repaired. The log as it was is in {}\n", printable(&copy.to_string_lossy()))?;
    Ok(Verdict::Sound)
}

fn in_use(path: &Path) -> io::Error {
    at(path)(io::Error::new(ErrorKind::ResourceBusy, "a running server is using this log. Stop it first"))
}

fn claim(folder: &Folder) -> io::Result<FileLock> {
    let manifest = folder.manifest_path();
    let lock = slotwise_persist::lock(&SystemDisk, &manifest).map_err(|error| {
        if error.kind() == ErrorKind::ResourceBusy { in_use(&folder.path) } else { error }
    })?;
    give_away(&manifest.with_added_extension("lock"), &manifest.metadata()?).map(|()| lock)
}

/// What root makes must not shut out the server's own user. Only root can give a file away.
fn give_away(path: &Path, like: &fs::Metadata) -> io::Result<()> {
    match chown(path, Some(like.uid()), Some(like.gid())) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
        outcome => outcome.map_err(at(path)),
    }
}

fn confirm(out: &mut impl Write) -> io::Result<bool> {
    write!(out, "Repair it? [y/N] ")?;
    out.flush()?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_ascii_lowercase().as_str()))
}

impl Change {
    /// Redis takes no lock on its log.
    fn ensure_idle(&self) -> io::Result<()> {
        let Change::Truncation { files, .. } = self else { return Ok(()) };
        for (path, checked) in files {
            let file = path.metadata().map_err(at(path))?;
            if file.len() != checked.len || is_open_for_writing(&file)? {
                return Err(in_use(path));
            }
        }
        Ok(())
    }

    /// The server prefers its log to a snapshot that was saved beside it, and would soon overwrite that.
    fn later_snapshot(&self) -> Option<PathBuf> {
        let Change::Manifest { folder, kept_ms, .. } = self else { return None };
        let path = folder.path.with_file_name(Config::default().dbfilename);
        (SystemDisk.metadata(&path).ok()??.modified.as_millis() > u128::from(*kept_ms)).then_some(path)
    }

    fn apply(&self) -> io::Result<()> {
        match self {
            Change::Manifest { folder, manifest, .. } => {
                let path = folder.manifest_path();
                let old = path.metadata().map_err(at(&path))?;
                folder.sync_segments(manifest)?;
                folder.commit(manifest)?;
                give_away(&path, &old)
            }
            // The last goes first, so that the log never looks sound with a gap in it.
            Change::Truncation { files, whole_until } => {
                files.iter().enumerate().rev().try_for_each(|(place, (path, checked))| {
                    truncate(path, checked, if place == 0 { *whole_until } else { 0 }).map_err(at(path))
                })
            }
        }
    }
}

fn truncate(path: &Path, checked: &Metadata, len: u64) -> io::Result<()> {
    let file = File::options().write(true).open(path)?;
    file.set_len(len)?;
    // The server chooses between this log and a snapshot by their times. Only a file's owner can set one.
    _ = file.set_modified(UNIX_EPOCH + checked.modified);
    file.sync_all()
}

/// Only root is shown the files of other users' processes.
fn is_open_for_writing(file: &fs::Metadata) -> io::Result<bool> {
    let processes = list(Path::new("/proc"))?;
    let descriptors = processes.iter().filter_map(|process| fs::read_dir(process.join("fd")).ok());
    Ok(descriptors.flatten().flatten().any(|link| {
        link.metadata().is_ok_and(|link| link.mode() & OWNER_MAY_WRITE != 0)
            && link.path().metadata().is_ok_and(|open| (open.dev(), open.ino()) == (file.dev(), file.ino()))
    }))
}

/// Copies a file, or the files of a folder, to a new folder beside it. That gets its name once it is durable.
fn keep_copy(log: &Path) -> io::Result<PathBuf> {
    let named = |suffix: &str| {
        let mut name = log.as_os_str().to_owned();
        name.extend([COPY_MARK.as_ref(), suffix.as_ref()] as [&std::ffi::OsStr; 2]);
        PathBuf::from(name)
    };
    let mut names = (1u64..).map(|number| named(&format!("-{number}")));
    let (copy, partial) = (names.find(|name| !name.exists()).expect("some name is free"), named(".partial"));
    let sources = if log.is_dir() { list(log)? } else { vec![log.into()] };
    let fill = || {
        fs::create_dir_all(&partial)?;
        if log.is_dir() {
            fs::set_permissions(&partial, log.metadata()?.permissions())?;
        }
        for source in sources.iter().filter(|source| source.is_file()) {
            let target = partial.join(source.file_name().expect("a file has a name"));
            fs::copy(source, &target)?;
            File::open(&target)?.sync_all()?;
        }
        SystemDisk.sync_folder(&partial)?;
        fs::rename(&partial, &copy)?;
        SystemDisk.sync_folder(parent_of(&copy))
    };
    fill().inspect_err(|_| _ = fs::remove_dir_all(&partial)).map_err(at(&partial))?;
    Ok(copy)
}
