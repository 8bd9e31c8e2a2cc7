//! Builds a dataset as a start would, for a tool that serves nobody.

use std::io::{self, BufRead};
use std::sync::Arc;

use slotwise_config::Config;
use slotwise_persist::Disk;
use slotwise_rdb::{Loaded, Options};

use super::load::Data;
use super::replay::{Replay, Stopped};
use crate::Engine;

pub struct Offline {
    engine: Arc<Engine>,
    data: Data,
    options: Options,
}

impl Offline {
    pub fn new(config: Config, disk: Arc<dyn Disk>, options: Options) -> Offline {
        let now = std::time::Duration::from_millis(options.now);
        let engine = Engine::for_replay(config, Box::new(Stopped { now, disk }));
        Offline { data: Data::empty(&engine), engine, options }
    }

    pub fn load(&mut self, reader: &mut impl BufRead, progress: &mut dyn FnMut(u64)) -> io::Result<Loaded> {
        let loaded = slotwise_rdb::load(reader, &mut self.data.shards, self.options, progress)?;
        self.add_libraries(&loaded.functions).map(|()| loaded)
    }

    pub fn add_libraries(&mut self, sources: &[Vec<u8>]) -> io::Result<()> {
        self.data.add_libraries(&self.engine, sources)
    }

    pub fn library_count(&self) -> usize {
        self.data.functions.iter().len()
    }

    /// Applies what `read` feeds, apart from a transaction that it leaves open.
    pub fn replay<R>(&mut self, read: impl FnOnce(&mut Replay) -> io::Result<R>) -> io::Result<R> {
        Replay::run(&self.engine, &mut self.data, read)
    }
}
