//! Works out which snapshots and logs a path stands for.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

use slotwise_config::Config;
use slotwise_disk::SystemDisk;
use slotwise_persist::{Folder, at};

/// Part of the name of the copy that a repair keeps.
pub const COPY_MARK: &str = ".before-fix";

pub enum Subject {
    Snapshot(PathBuf),
    Log(Folder),
    RedisFolder(Folder),
    RedisFile(PathBuf),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Writer {
    Slotwise,
    Redis,
}

impl Subject {
    pub fn find_all(given: &Path) -> io::Result<Vec<Subject>> {
        let path = fs::canonicalize(given).map_err(at(given))?;
        if !path.is_dir() {
            return Ok(vec![Subject::of_file(path)?]);
        }
        let entries = list(&path)?;
        let mut found = logs_among(&entries);
        if found.is_empty() {
            for entry in entries.into_iter().filter(|entry| !is_leftover(entry)) {
                if entry.is_dir() {
                    match list(&entry) {
                        Err(_) if name_of(&entry) == "lost+found" => {}
                        entries => found.extend(logs_among(&entries?)),
                    }
                } else if entry.extension().is_some_and(|extension| extension == "rdb" || extension == "aof")
                {
                    found.push(Subject::of_file(entry)?);
                }
            }
        }
        found.retain(|subject| !subject.is_taken_over());
        if found.is_empty() {
            return Err(at(given)(io::Error::new(
                ErrorKind::NotFound,
                "it holds no snapshot and no append-only log",
            )));
        }
        Ok(found)
    }

    /// A file of commands that belongs to a manifest stands for its whole log, since it means nothing alone.
    fn of_file(path: PathBuf) -> io::Result<Subject> {
        if !path.is_file() {
            return Err(at(&path)(io::Error::other("it is not a regular file")));
        }
        let extension = path.extension().unwrap_or_default();
        if extension != "rdb"
            && let Some(log) = logs_among(std::slice::from_ref(&path)).pop()
        {
            return Ok(log);
        }
        let mut first = [0];
        fs::File::open(&path).and_then(|mut file| file.read(&mut first)).map_err(at(&path))?;
        let is_log = extension == "aof" || (extension != "rdb" && b"*#".contains(&first[0]));
        Ok(if is_log { Subject::RedisFile(path) } else { Subject::Snapshot(path) })
    }

    pub fn own_log(&self) -> Option<&Folder> {
        if let Subject::Log(folder) = self { Some(folder) } else { None }
    }

    /// Whether it is a log of Redis's that one of Slotwise's has replaced. The server knows it by its size.
    pub fn is_taken_over(&self) -> bool {
        let has_imported = |folder: &Folder| {
            let imported = folder.read_manifest().ok().flatten().and_then(|manifest| manifest.imported_bytes);
            imported.is_some() && folder.redis_log_bytes().is_ok_and(|bytes| bytes == imported)
        };
        match self {
            Subject::RedisFolder(folder) => has_imported(folder),
            Subject::RedisFile(path) => {
                let beside = list(parent_of(path)).unwrap_or_default();
                beside
                    .iter()
                    .filter(|entry| !is_leftover(entry))
                    .any(|entry| has_imported(&folder(entry, name_of(path))))
            }
            Subject::Snapshot(_) | Subject::Log(_) => false,
        }
    }

    /// The file or the folder.
    pub fn path(&self) -> &Path {
        match self {
            Subject::Snapshot(path) | Subject::RedisFile(path) => path,
            Subject::Log(folder) | Subject::RedisFolder(folder) => &folder.path,
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self {
            Subject::Snapshot(_) => "Snapshot",
            Subject::Log(_) => "Slotwise log",
            Subject::RedisFolder(_) | Subject::RedisFile(_) => "Redis log",
        };
        write!(f, "{kind} {}", self.path().display())
    }
}

pub fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    paths.map(|paths: BTreeSet<_>| paths.into_iter().collect()).map_err(at(folder))
}

pub fn parent_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// A repair's copy, or one of Redis's temporary files.
fn is_leftover(path: &Path) -> bool {
    name_of(path).contains(COPY_MARK) || name_of(path).starts_with("temp-")
}

fn folder(path: &Path, prefix: &str) -> Folder {
    let mut folder =
        Folder::new(Arc::new(SystemDisk), &Config { appendfilename: prefix.into(), ..Config::default() });
    folder.path = path.into();
    folder
}

/// The logs that these files are part of.
fn logs_among(paths: &[PathBuf]) -> Vec<Subject> {
    let logs: BTreeSet<_> = (paths.iter().filter(|path| !is_leftover(path)))
        .filter_map(|path| Some((owner_of(name_of(path))?, parent_of(path))))
        .collect();
    let subject = |((writer, prefix), parent): ((Writer, &str), &Path)| match writer {
        Writer::Slotwise => Some(Subject::Log(folder(parent, prefix))),
        Writer::Redis => parent
            .join(format!("{prefix}.manifest"))
            .exists()
            .then(|| Subject::RedisFolder(folder(parent, prefix))),
    };
    logs.into_iter().filter_map(subject).collect()
}

/// Who gives a log's file this name, and under what `appendfilename`.
fn owner_of(name: &str) -> Option<(Writer, &str)> {
    match name.rsplitn(4, '.').collect::<Vec<_>>()[..] {
        ["slotwise", ..] => Some((Writer::Slotwise, name.strip_suffix(".slotwise")?)),
        ["manifest", ..] => Some((Writer::Redis, name.strip_suffix(".manifest")?)),
        ["aof", "incr" | "base", _, prefix] => Some((Writer::Redis, prefix)),
        ["aof", kind, _, prefix] if kind.starts_with("shard-") => Some((Writer::Slotwise, prefix)),
        _ => None,
    }
}
