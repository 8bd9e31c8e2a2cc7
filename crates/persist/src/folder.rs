//! The folder of the append-only log: the names of its files, and changes to them that are atomic.

use std::io::{self, IoSlice, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use slotwise_config::Config;

use crate::disk::write_all;
use crate::{Disk, File, FileLock, FileReader, Generation, Manifest, at, damage};

const MAX_MANIFEST_BYTES: u64 = 16 << 20;

#[derive(Clone)]
pub struct Folder {
    pub(crate) disk: Arc<dyn Disk>,
    pub path: PathBuf,
    /// Every file's name starts with this. The rest never matches a name that Redis uses.
    pub(crate) prefix: String,
}

impl Folder {
    pub fn new(disk: Arc<dyn Disk>, config: &Config) -> Folder {
        Folder { disk, path: config.dir.join(&config.appenddirname), prefix: config.appendfilename.clone() }
    }

    pub fn manifest_path(&self) -> PathBuf {
        self.path.join(format!("{}.slotwise", self.prefix))
    }

    pub fn base_path(&self, generation: u64) -> PathBuf {
        self.path.join(format!("{}.{generation}.snapshot.rdb", self.prefix))
    }

    pub(crate) fn segment_paths(&self, generation: Generation) -> impl Iterator<Item = PathBuf> {
        let name = move |shard| format!("{}.{}.shard-{shard}.aof", self.prefix, generation.number);
        (0..generation.shards).map(move |shard| self.path.join(name(shard)))
    }

    /// The base and the segments.
    pub(crate) fn listed_paths(&self, manifest: &Manifest) -> Vec<PathBuf> {
        let segments = manifest.generations.iter().flat_map(|&generation| self.segment_paths(generation));
        manifest.base.map(|(generation, _)| self.base_path(generation)).into_iter().chain(segments).collect()
    }

    /// The bases and segments that are there, listed or not.
    fn own_paths(&self) -> io::Result<Vec<PathBuf>> {
        let names = match self.disk.list(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            names => names.map_err(at(&self.path))?,
        };
        let is_own = |name: &str| {
            let (generation, kind) = name.strip_prefix(&self.prefix)?.strip_prefix('.')?.split_once('.')?;
            generation
                .parse::<u64>()
                .ok()
                .filter(|_| kind.starts_with("shard-") || kind.starts_with("snapshot.rdb"))
        };
        Ok(names
            .iter()
            .filter(|name| name.to_str().and_then(is_own).is_some())
            .map(|name| self.path.join(name))
            .collect())
    }

    pub fn read_manifest(&self) -> io::Result<Option<Manifest>> {
        let path = self.manifest_path();
        let advice =
            format!("Restore it from a backup, or move {} away to start without it", self.path.display());
        if self.disk.metadata(&path).map_err(at(&path))?.is_none() {
            // A manifest is always written before any other file.
            return match self.own_paths()?.is_empty() {
                true => Ok(None),
                false => Err(damage(format!(
                    "The append-only log's manifest {} is missing. {advice}",
                    path.display()
                ))),
            };
        }
        let mut text = Vec::new();
        FileReader::open(&*self.disk, &path)?
            .take(MAX_MANIFEST_BYTES)
            .read_to_end(&mut text)
            .map_err(at(&path))?;
        let unreadable =
            |cause| damage(format!("Cannot read the manifest {}: {cause}. {advice}", path.display()));
        Manifest::parse(&text).map(Some).map_err(unreadable)
    }

    /// Creates the folder if need be, and keeps other servers out of it.
    pub fn claim(&self) -> io::Result<FileLock> {
        self.disk.create_folder(&self.path).map_err(at(&self.path))?;
        let parent = self.path.parent().expect("the folder lies in `dir`");
        self.disk.sync_folder(parent).map_err(at(parent))?;
        crate::lock(&*self.disk, &self.manifest_path())
    }

    /// Once this returns, the manifest and the names of the files that it lists are durable.
    pub fn commit(&self, manifest: &Manifest) -> io::Result<()> {
        let path = self.manifest_path();
        let temporary = path.with_added_extension("tmp");
        let write = || {
            let file = self.disk.create(&temporary)?;
            write_all(&*file, &mut [IoSlice::new(manifest.to_text().as_bytes())], &mut 0)?;
            file.sync()?;
            self.disk.sync_folder(&self.path)?;
            replace(&*self.disk, &temporary, &path)
        };
        write().map_err(at(&path))
    }

    /// Leaves a line for the next start. Losing it must do no harm, since it is not synced.
    pub fn leave_note(&self, line: &str) -> io::Result<()> {
        let path = self.note_path();
        let write = || {
            write_all(&*self.disk.create(&path)?, &mut [IoSlice::new(format!("{line}\n").as_bytes())], &mut 0)
        };
        write().map_err(at(&path))
    }

    pub fn take_note(&self) -> Option<String> {
        let mut text = String::new();
        FileReader::open(&*self.disk, &self.note_path())
            .ok()?
            .take(MAX_MANIFEST_BYTES)
            .read_to_string(&mut text)
            .ok()?;
        self.disk.remove(&self.note_path()).ok()?;
        text.strip_suffix('\n').map(String::from)
    }

    fn note_path(&self) -> PathBuf {
        self.path.join("replication-point")
    }

    pub fn create_segments(&self, generation: Generation) -> io::Result<Vec<Arc<dyn File>>> {
        self.segment_paths(generation).map(|path| self.disk.create(&path).map_err(at(&path))).collect()
    }

    /// What is left over does no harm, and goes the next time.
    pub fn remove_unlisted(&self, manifest: &Manifest) {
        let listed = self.listed_paths(manifest);
        for path in self.own_paths().unwrap_or_default().iter().filter(|path| !listed.contains(path)) {
            if let Err(error) = self.disk.remove(path) {
                tracing::warn!("Cannot remove an old file of the append-only log: {}", at(path)(error));
            }
        }
    }

    /// The size of the base, and of everything.
    pub fn sizes(&self, manifest: &Manifest) -> (u64, u64) {
        let len = |path: &PathBuf| self.disk.metadata(path).ok().flatten().map_or(0, |file| file.len);
        let sizes: Vec<u64> = self.listed_paths(manifest).iter().map(len).collect();
        (sizes.first().copied().unwrap_or(0), sizes.iter().sum())
    }
}

/// Renames a synced file, durably.
pub(crate) fn replace(disk: &dyn Disk, temporary: &Path, path: &Path) -> io::Result<()> {
    disk.rename(temporary, path)?;
    disk.sync_folder(path.parent().expect("a file has a folder"))
}
