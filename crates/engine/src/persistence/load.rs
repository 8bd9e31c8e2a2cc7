//! Reads the files into shards of its own, and only then gives the data to the running ones.

use std::io::{self, BufRead};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use slotwise_config::Config;
use slotwise_persist::{FileReader, Folder, Manifest, PassedOver, Recovered, RedisAof, Source, at, recover};
use slotwise_replication::Point;
use slotwise_store::{Effects, EntryRef, Key, Keyspace, Shard, UnixMs};
use tracing::{info, warn};

use super::files::LogFiles;
use super::replay::Replay;
use super::save::write_shards;
use super::snapshot::Instant;
use crate::Engine;
use crate::round::lock;
use crate::scripting::{Libraries, Policy};

const REPORT_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub(crate) struct Progress {
    pub total_bytes: u64,
    pub loaded_bytes: u64,
    pub keys_loaded: u64,
    pub keys_expired: u64,
    /// In uptime.
    pub started: Duration,
    last_report: Duration,
}

pub(crate) struct Data {
    pub shards: Vec<Option<Box<Shard>>>,
    pub functions: Libraries,
}

struct Loader<'a> {
    engine: &'a Engine,
    config: Arc<Config>,
    data: Data,
    /// The place in a stream that the data is at, if that is known.
    point: Option<Point>,
}

impl Data {
    pub(super) fn empty(engine: &Engine) -> Data {
        let shard = |_| Some(Box::new(Shard::new(engine.db_count, engine.config(), 0)));
        Data { shards: (0..engine.shard_count()).map(shard).collect(), functions: Libraries::default() }
    }

    pub(super) fn add_libraries(&mut self, engine: &Engine, sources: &[Vec<u8>]) -> io::Result<()> {
        self.functions.load_saved(engine, sources).map_err(|error| {
            io::Error::other(format!("a library in it fails: {}", String::from_utf8_lossy(error.message())))
        })
    }

    pub fn install(mut self, engine: &Engine, db: &mut Keyspace) {
        db.replace_data(&mut self.shards);
        engine.scripts.replace_libraries(self.functions);
    }
}

impl Engine {
    /// Loads the newest data that the files hold, and opens the log. Until then clients get LOADING.
    pub fn load(&self) -> io::Result<()> {
        let (config, started) = (self.config(), self.host.uptime());
        if config.sentinel.is_some() {
            self.persistence.loading.store(false, SeqCst);
            return Ok(());
        }
        let mut files = lock(&self.persistence.files);
        if !config.save.is_empty() {
            match files.claim_snapshot(self) {
                Err(error) if error.kind() == io::ErrorKind::ResourceBusy => return Err(error),
                Err(error) => warn!("Snapshots cannot be saved for now: {error}"),
                Ok(_) => {}
            }
        }
        let log = files.log_files(self)?;
        if config.appendonly {
            log.claim(self)?;
        }
        let mut loader = Loader::new(self);
        let source = Source::choose(&log.folder, log.manifest.as_ref(), &config)?;
        let passed_over = PassedOver::find(&log.folder, &source, &config)?;
        let recovered = match &source {
            Source::Nothing => None,
            Source::Snapshot(path) => loader.starting_snapshot(path).map(|()| None)?,
            Source::Log(manifest) => Some(loader.log(&log.folder, manifest)?),
            Source::RedisLog(redis_log) => loader.redis_log(redis_log).map(|()| None)?,
        };
        let point = match &recovered {
            Some(recovered) => log.folder.take_note().and_then(|note| noted_point(&note, recovered)),
            None => loader.point.filter(|_| matches!(source, Source::Snapshot(_))),
        };
        let Data { mut shards, functions } = loader.data;
        self.scripts.replace_libraries(functions);
        if config.appendonly {
            self.open_log(log, recovered, &mut shards)?;
        }
        files.passed_over = passed_over;

        // Data that the snapshot lacks counts as one change, so that the save points come to it.
        let unsaved = matches!(source, Source::Log(_) | Source::RedisLog(_));
        for (index, loaded) in shards.iter_mut().flatten().enumerate() {
            self.order.visit(index, |shard| {
                shard.replace_data(loaded, &mut Effects::default());
                shard.stats.changes = u64::from(unsaved && index == 0 && !config.appendonly);
            });
        }
        self.persistence.status().last_save_unix = self.host.unix_time();
        if let Some(point) = point.filter(|point| point.db < self.db_count) {
            self.order.with_last_number(|through_round| self.begin_stream(point, through_round));
            // Replicas may have got further in that stream than the files.
            if !self.replication.is_following() {
                self.change_source(|source| source.rename(self.new_replication_id(), self.host.uptime()));
            }
        }
        self.persistence.loading.store(false, SeqCst);
        self.hurry_replication();
        if !matches!(source, Source::Nothing) {
            info!("DB loaded from disk: {:.3} seconds", (self.host.uptime() - started).as_secs_f64());
        }
        Ok(())
    }

    fn open_log(
        &self,
        log: &mut LogFiles,
        recovered: Option<Recovered>,
        shards: &mut [Option<Box<Shard>>],
    ) -> io::Result<()> {
        let Some(Recovered { through, manifest, .. }) = recovered else {
            let rewrite = log.begin_rewrite(self)?;
            let shards = shards.iter_mut().flatten().map(|shard| &mut **shard).collect();
            let base = write_shards(
                self,
                rewrite.base_path.clone(),
                &Instant::now(self, &mut Keyspace::new(&mut [], &mut Effects::default(), 0, 0)),
                shards,
            )?;
            return log.finish_rewrite(self, rewrite, base, 0);
        };
        // With the cut on record, a second crash cannot bring back what this recovery left out.
        log.folder.sync_segments(&manifest)?;
        log.extend(self, manifest)?;
        log.folder.remove_unlisted(log.manifest.as_ref().expect("it was just committed"));
        self.persistence.log.enable(through, self.host.uptime());
        Ok(())
    }
}

/// Reads what [`Engine::close_log`] wrote, if the log has not changed since.
fn noted_point(note: &str, Recovered { manifest, through, .. }: &Recovered) -> Option<Point> {
    match note.strip_prefix(&format!("{} {through} ", manifest.id))?.split(' ').collect::<Vec<_>>()[..] {
        [id, offset, db] => Point::parse(id, offset, db),
        _ => None,
    }
}

/// Loads a primary's snapshot, with the keys that have expired: the primary says when they go.
pub(crate) fn load_transferred(
    engine: &Engine,
    reader: &mut impl BufRead,
) -> io::Result<(Data, Option<Point>)> {
    let mut loader = Loader::new(engine);
    loader.rdb(reader, 0).map(|()| (loader.data, loader.point))
}

/// DEBUG RELOAD. With a policy for names that are taken, the snapshot is added to the data.
pub(crate) fn reload_snapshot(engine: &Engine, db: &mut Keyspace, adding: Option<Policy>) -> io::Result<()> {
    let mut loader = Loader::new(engine);
    loader.snapshot(&loader.config.dir.join(&loader.config.dbfilename), db.now())?;
    match adding {
        Some(policy) => return loader.add_to(db, policy),
        None => loader.data.install(engine, db),
    }
    Ok(())
}

pub(super) fn reload_log(engine: &Engine, db: &mut Keyspace) -> io::Result<()> {
    engine.sync_log()?;
    let mut files = lock(&engine.persistence.files);
    let log = files.log_files(engine)?;
    let manifest = log.manifest.as_ref().filter(|manifest| manifest.is_usable());
    let mut loader = Loader::new(engine);
    loader.log(&log.folder, manifest.ok_or(io::Error::other("there is no append-only log"))?)?;
    loader.data.install(engine, db);
    Ok(())
}

impl<'a> Loader<'a> {
    fn new(engine: &'a Engine) -> Loader<'a> {
        let config = engine.config();
        let started = engine.host.uptime();
        engine.persistence.status().load = Progress { started, last_report: started, ..Progress::default() };
        Loader { engine, data: Data::empty(engine), config, point: None }
    }

    fn now_ms(&self) -> UnixMs {
        self.engine.host.unix_time().as_millis() as UnixMs
    }

    fn add_to(self, db: &mut Keyspace, policy: Policy) -> io::Result<()> {
        let mut each_entry = |visit: fn(&mut Keyspace, EntryRef, Policy) -> io::Result<()>| {
            self.data.shards.iter().flatten().try_for_each(|shard| {
                shard.try_for_each_entry(|number, entry| {
                    db.select(number);
                    visit(db, entry, policy)
                })
            })
        };
        each_entry(|db, entry, policy| match db.live_kind(Key::new(entry.key())) {
            Some(_) if policy == Policy::Refuse => Err(io::Error::other("a key in it exists already")),
            _ => Ok(()),
        })?;
        let scripts = &self.engine.scripts;
        scripts
            .change_libraries(|libraries| libraries.merge(&self.data.functions, policy))
            .map_err(|error| io::Error::other(String::from_utf8_lossy(error.message())))?;
        scripts.machines.discard(slotwise_script::Purpose::Functions);
        each_entry(|db, entry, _| {
            db.insert(Key::new(entry.key()), entry.copy_as(entry.key()));
            Ok(())
        })
    }

    fn expect_bytes(&self, bytes: u64) {
        let load = &mut self.engine.persistence.status().load;
        load.total_bytes = load.total_bytes.max(bytes);
    }

    fn snapshot(&mut self, path: &Path, expired_before: UnixMs) -> io::Result<()> {
        let disk = self.engine.host.disk();
        self.expect_bytes(disk.metadata(path).map_err(at(path))?.map_or(0, |file| file.len));
        self.rdb(&mut FileReader::open(&*disk, path)?, expired_before).map_err(at(path))
    }

    /// Where a stream may go on, keys must leave through it.
    fn starting_snapshot(&mut self, path: &Path) -> io::Result<()> {
        let fields = slotwise_rdb::read_aux(&mut FileReader::open(&*self.engine.host.disk(), path)?);
        let has_stream = fields.is_ok_and(|fields| Point::from_fields(&fields).is_some());
        self.snapshot(path, if has_stream { 0 } else { self.now_ms() })
    }

    fn rdb(&mut self, reader: &mut impl BufRead, expired_before: UnixMs) -> io::Result<()> {
        let (engine, mut reported) = (self.engine, 0);
        let options =
            slotwise_rdb::Options { now: self.now_ms(), expired_before, threads: engine.host.parallelism() };
        let mut progress = |bytes: u64| advance(engine, bytes - std::mem::replace(&mut reported, bytes));
        let loaded = slotwise_rdb::load(reader, &mut self.data.shards, options, &mut progress)?;
        std::thread::sleep(Duration::from_micros(u64::from(self.config.key_load_delay) * loaded.keys));
        self.data.add_libraries(engine, &loaded.functions)?;
        self.point = Point::from_fields(&loaded.aux);
        let load = &mut engine.persistence.status().load;
        (load.keys_loaded, load.keys_expired) = (loaded.keys, loaded.expired);
        Ok(())
    }

    /// Nothing expires while a log is read: it says itself when keys did.
    fn log(&mut self, folder: &Folder, manifest: &Manifest) -> io::Result<Recovered> {
        self.expect_bytes(folder.sizes(manifest).1);
        let base = folder.base_path(manifest.base.expect("a usable log has a base").0);
        self.snapshot(&base, 0).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::other(format!("{error}. {}", folder.advice())),
            _ => error,
        })?;
        let engine = self.engine;
        let recovered = Replay::run(engine, &mut self.data, |replay| {
            recover(folder, manifest, |commands| replay.feed(commands, |bytes| advance(engine, bytes)))
        })?;
        if let Some((path, offset)) = &recovered.torn {
            self.allow_cut(path, *offset)?;
        }
        Ok(recovered)
    }

    fn redis_log(&mut self, log: &RedisAof) -> io::Result<()> {
        self.expect_bytes(log.len_bytes());
        let engine = self.engine;
        for (place, (path, _)) in log.files.iter().enumerate() {
            info!("Reading {}", path.display());
            let mut reader = FileReader::open(&*engine.host.disk(), path)?;
            if RedisAof::has_preamble(&mut reader).map_err(at(path))? {
                self.rdb(&mut reader, 0).map_err(at(path))?;
            }
            let read = |replay: &mut Replay| {
                RedisAof::read_commands(&mut reader, |command| {
                    replay.feed(command, |bytes| advance(engine, bytes))
                })
            };
            match Replay::run(engine, &mut self.data, read).map_err(at(path))? {
                Some(offset) if log.files[place + 1..].iter().any(|(_, file)| file.len > 0) => {
                    let cause = format!(
                        "it is cut short at byte {offset}, and is not the last file. Restore it from a backup, or \
                         repair the log with slotwise-check --fix"
                    );
                    return Err(at(path)(io::Error::other(cause)));
                }
                Some(offset) => self.allow_cut(path, offset)?,
                None => {}
            }
        }
        Ok(())
    }

    fn allow_cut(&self, path: &Path, offset: u64) -> io::Result<()> {
        if !self.config.aof_load_truncated {
            let cause = format!(
                "it is cut short at byte {offset}. Set aof-load-truncated to yes to load what is whole, or \
                 repair the log with slotwise-check --fix"
            );
            return Err(at(path)(io::Error::other(cause)));
        }
        warn!(
            "{} is cut short at byte {offset}, as by a crash. Loading up to the last whole transaction",
            path.display()
        );
        Ok(())
    }
}

fn advance(engine: &Engine, bytes: u64) {
    let (now, load) = (engine.host.uptime(), &mut engine.persistence.status().load);
    load.loaded_bytes += bytes;
    if now >= load.last_report + REPORT_INTERVAL {
        load.last_report = now;
        match (load.loaded_bytes * 100).checked_div(load.total_bytes) {
            Some(percent) => info!("Loading: {percent}% of {} MB", load.total_bytes >> 20),
            None => info!("Loading: {} MB so far", load.loaded_bytes >> 20),
        }
    }
}
