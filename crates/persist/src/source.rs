//! Decides which files hold the newest data, whatever `appendonly` was when they were written.

use std::io;
use std::path::{Path, PathBuf};

use slotwise_config::Config;
use tracing::warn;

use crate::{Disk, FileReader, Folder, Manifest, Metadata, RedisAof, at, damage};

pub enum Source {
    Nothing,
    Snapshot(PathBuf),
    Log(Manifest),
    RedisLog(RedisAof),
}

/// What a snapshot says of the log that lay beside it. It is stored in the snapshot, so the two cannot disagree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    /// The log with this id was still being written, so it has all that the snapshot has.
    Behind(u64),
    /// That log had stopped.
    Replaces(u64),
    /// There was no log of ours.
    Alone,
}

impl Relation {
    pub const FIELD: &str = "slotwise-aof";

    pub fn to_text(self) -> String {
        match self {
            Relation::Behind(id) => format!("behind {id}"),
            Relation::Replaces(id) => format!("replaces {id}"),
            Relation::Alone => "alone".into(),
        }
    }

    /// None for a file from another server. A damaged one is reported if it is loaded.
    fn of_file(folder: &Folder, path: &Path) -> Option<Relation> {
        let fields = slotwise_rdb::read_aux(&mut FileReader::open(&*folder.disk, path).ok()?).ok()?;
        let (_, text) = fields.into_iter().find(|(name, _)| name == Relation::FIELD.as_bytes())?;
        match str::from_utf8(&text).ok()?.split_once(' ') {
            Some(("behind", id)) => id.parse().ok().map(Relation::Behind),
            Some(("replaces", id)) => id.parse().ok().map(Relation::Replaces),
            _ => Some(Relation::Alone),
        }
    }
}

struct Snapshot {
    path: PathBuf,
    file: Metadata,
    relation: Option<Relation>,
}

/// A snapshot from elsewhere that a log was loaded in place of. Nothing proves that the log has all its data.
pub struct PassedOver(Snapshot);

impl PassedOver {
    pub fn find(folder: &Folder, source: &Source, config: &Config) -> io::Result<Option<PassedOver>> {
        let is_stranger = |snapshot: &Snapshot| match source {
            Source::Nothing | Source::Snapshot(_) => false,
            _ if snapshot.relation.is_none() => true,
            Source::Log(manifest) => {
                snapshot.relation != Some(Relation::Behind(manifest.id))
                    && snapshot.is_later_than(folder, manifest)
            }
            Source::RedisLog(_) => false,
        };
        Ok(Snapshot::find(folder, config)?.filter(is_stranger).map(PassedOver))
    }

    /// Renames it, if it is still the file at `path`.
    pub fn make_way(&self, disk: &dyn Disk, path: &Path) -> io::Result<()> {
        let PassedOver(snapshot) = self;
        let modified = disk.metadata(path).map_err(at(path))?.map(|file| file.modified);
        if path == snapshot.path && modified == Some(snapshot.file.modified) {
            let kept = path.with_added_extension(format!("{}.kept", snapshot.file.modified.as_secs()));
            disk.rename(path, &kept).map_err(at(path))?;
            warn!("{} came from elsewhere, so it is kept as {}", path.display(), kept.display());
        }
        Ok(())
    }
}

impl Source {
    pub fn choose(folder: &Folder, manifest: Option<&Manifest>, config: &Config) -> io::Result<Source> {
        let snapshot = Snapshot::find(folder, config)?;
        let redis_log = RedisAof::find(folder)?;
        let imported = manifest.and_then(|manifest| manifest.imported_bytes);
        let redis_log = redis_log.filter(|log| Some(log.len_bytes()) != imported);
        match (manifest.filter(|manifest| manifest.is_usable()), redis_log) {
            (Some(_), Some(redis_log)) => Err(damage(format!(
                "There are two append-only logs, and either may be the newer: Slotwise's, listed in {}, and Redis's, in {}. \
                 Move the files of the one that you do not want away",
                folder.manifest_path().display(),
                redis_log.files.last().map_or(&folder.path, |(path, _)| path).display(),
            ))),
            (Some(manifest), None) => Ok(Source::beside_log(folder, manifest, snapshot, config)),
            (None, Some(redis_log)) => Ok(Source::beside_redis_log(redis_log, snapshot, config)),
            (None, None) => Ok(snapshot.map_or(Source::Nothing, |snapshot| Source::Snapshot(snapshot.path))),
        }
    }

    fn beside_log(
        folder: &Folder,
        manifest: &Manifest,
        snapshot: Option<Snapshot>,
        config: &Config,
    ) -> Source {
        let replaces_log = |snapshot: &Snapshot| match snapshot.relation {
            Some(Relation::Replaces(id)) if id == manifest.id => true,
            Some(Relation::Behind(id)) if id == manifest.id => false,
            _ if !snapshot.is_later_than(folder, manifest) => false,
            _ if config.appendonly => {
                snapshot.warn_of_passing_over();
                false
            }
            // Someone has put a snapshot there and turned the log off, as for restoring a backup.
            _ => true,
        };
        match snapshot.filter(replaces_log) {
            Some(snapshot) => snapshot.in_place_of(&folder.path),
            None => Source::Log(manifest.clone()).noting(config),
        }
    }

    fn beside_redis_log(log: RedisAof, snapshot: Option<Snapshot>, config: &Config) -> Source {
        let newest = log.files.iter().max_by_key(|(_, file)| file.modified);
        match (snapshot, newest) {
            (Some(snapshot), Some((path, file))) if snapshot.file.modified >= file.modified => {
                if snapshot.relation.is_some() || !config.appendonly {
                    return snapshot.in_place_of(path);
                }
                snapshot.warn_of_passing_over();
                Source::RedisLog(log)
            }
            (Some(snapshot), None) => Source::Snapshot(snapshot.path),
            _ => Source::RedisLog(log).noting(config),
        }
    }

    fn noting(self, config: &Config) -> Source {
        if !config.appendonly {
            warn!("appendonly is off, but the append-only log holds the newest data, so it is loaded");
        }
        self
    }
}

impl Snapshot {
    fn find(folder: &Folder, config: &Config) -> io::Result<Option<Snapshot>> {
        let path = config.dir.join(&config.dbfilename);
        let file = folder.disk.metadata(&path).map_err(at(&path))?;
        Ok(file.map(|file| Snapshot { relation: Relation::of_file(folder, &path), path, file }))
    }

    fn is_later_than(&self, folder: &Folder, manifest: &Manifest) -> bool {
        let paths = folder.listed_paths(manifest).into_iter();
        paths
            .filter_map(|path| folder.disk.metadata(&path).ok()?)
            .all(|file| file.modified < self.file.modified)
    }

    fn warn_of_passing_over(&self) {
        warn!(
            "Loading the append-only log, although {} was written later. If that has the data that you want, run \
             SHUTDOWN NOSAVE now and move the log away",
            self.path.display()
        );
    }

    fn in_place_of(self, log: &Path) -> Source {
        warn!(
            "Loading {}, which is newer than the append-only log in {}",
            self.path.display(),
            log.display()
        );
        Source::Snapshot(self.path)
    }
}
