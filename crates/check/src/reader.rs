//! What every pass over the files needs: the server's settings, and a progress bar.

use std::io::{self, BufRead};
use std::path::Path;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use slotwise_config::Config;
use slotwise_disk::SystemDisk;
use slotwise_engine::Offline;
use slotwise_persist::{FileReader, Folder, Manifest, at};
use slotwise_rdb::{Loaded, Options};

pub struct Reader {
    pub config: Config,
    pub options: Options,
    pub bar: ProgressBar,
}

/// It is drawn on standard error, and only if that is a terminal.
pub fn progress_bar(total_bytes: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left");
    ProgressBar::new(total_bytes)
        .with_style(style.expect("it is valid"))
        .with_finish(ProgressFinish::AndClear)
}

impl Reader {
    pub fn new(databases: u32, total_bytes: u64) -> Reader {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        Reader {
            config: Config { databases, shards: 1, ..Config::default() },
            options: Options { now, expired_before: 0, threads },
            bar: progress_bar(total_bytes),
        }
    }

    pub fn empty_data(&self) -> Offline {
        Offline::new(self.config.clone(), Arc::new(SystemDisk), self.options)
    }

    /// Follows the offset in a file that is about to be read.
    pub fn follow_file(&self) -> impl FnMut(u64) {
        let before = self.bar.position();
        move |offset| self.bar.set_position(before + offset)
    }

    pub fn load(&self, data: &mut Offline, path: &Path, file: &mut impl BufRead) -> io::Result<Loaded> {
        data.load(file, &mut self.follow_file()).map_err(at(path))
    }

    /// Also gives the Unix second in which the snapshot was taken.
    pub fn load_snapshot(&self, path: &Path) -> io::Result<(Offline, u64)> {
        let mut data = self.empty_data();
        let loaded = self.load(&mut data, path, &mut FileReader::open(&SystemDisk, path)?)?;
        let taken = loaded.aux.iter().find(|(name, _)| name == b"ctime");
        let taken = taken.and_then(|(_, value)| str::from_utf8(value).ok()?.parse::<u32>().ok());
        Ok((data, taken.unwrap_or(0).into()))
    }
}

/// A log's manifest, with the generation of its base and the last round in that. None until it has a base.
pub fn read_manifest(folder: &Folder) -> io::Result<Option<(Manifest, (u64, u64))>> {
    Ok(folder.read_manifest()?.and_then(|manifest| manifest.base.map(|base| (manifest, base))))
}
