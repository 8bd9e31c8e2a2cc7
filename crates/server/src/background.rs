//! The threads that wait for the disk, so that no core has to.

use std::io;
use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, Thread};

use slotwise_engine::{Background, Engine, Keeper};

pub struct BackgroundThreads {
    engine: OnceLock<Weak<Engine>>,
    keeper: OnceLock<Thread>,
    loader: OnceLock<Thread>,
    /// Each starts when its segment is first written.
    syncers: Box<[OnceLock<Thread>]>,
}

impl BackgroundThreads {
    pub fn new(shards: usize) -> BackgroundThreads {
        BackgroundThreads {
            engine: OnceLock::new(),
            keeper: OnceLock::new(),
            loader: OnceLock::new(),
            syncers: vec![OnceLock::new(); shards].into(),
        }
    }

    /// Loads the data, tells `loaded` how that went, and then keeps the files.
    pub fn start(
        &self,
        engine: Arc<Engine>,
        loaded: impl FnOnce(io::Result<()>) + Send + 'static,
    ) -> io::Result<()> {
        self.engine.get_or_init(|| Arc::downgrade(&engine));
        let keep = move || {
            loaded(engine.load());
            let mut keeper = Keeper::new(engine);
            loop {
                thread::park_timeout(keeper.turn());
            }
        };
        let keeper = thread::Builder::new()
            .name("keeper".into())
            .stack_size(slotwise_engine::STACK_BYTES)
            .spawn(keep)?;
        self.keeper.get_or_init(|| keeper.thread().clone());
        Ok(())
    }

    pub fn wake(&self, which: Background) {
        match which {
            Background::Keeper => self.keeper.get().into_iter().for_each(Thread::unpark),
            Background::Loader => self.loader.get_or_init(|| self.start_loader()).unpark(),
            Background::Syncer(segment) => {
                self.syncers[segment].get_or_init(|| self.start_syncer(segment)).unpark()
            }
        }
    }

    pub fn engine(&self) -> Arc<Engine> {
        self.engine.wait().upgrade().expect("the engine is running")
    }

    fn start_loader(&self) -> Thread {
        let engine = self.engine();
        let load = move || loop {
            engine.load_turn();
            thread::park();
        };
        let loader =
            thread::Builder::new().name("loader".into()).stack_size(slotwise_engine::STACK_BYTES).spawn(load);
        loader.expect("a replica needs a thread to load").thread().clone()
    }

    fn start_syncer(&self, segment: usize) -> Thread {
        let engine = self.engine();
        let sync = move || loop {
            engine.sync_turn(segment).map_or_else(thread::park, thread::park_timeout);
        };
        let syncer = thread::Builder::new().name(format!("syncer-{segment}")).spawn(sync);
        syncer.expect("the log cannot be kept without its thread").thread().clone()
    }
}
