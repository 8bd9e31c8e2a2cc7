//! The Sentinel's use of the file system.

use std::path::Path;
use std::sync::Arc;

use rustix::fs::{Access, access};
use slotwise_config::os_cause;
use slotwise_engine::Engine;
use slotwise_sentinel::{Files, Words};
use tracing::{info, warn};

pub struct ConfigFile {
    engine: Arc<Engine>,
    /// A save is retried on every turn, and only the first failure is logged.
    is_failing: bool,
}

impl ConfigFile {
    pub fn new(engine: Arc<Engine>) -> ConfigFile {
        ConfigFile { engine, is_failing: false }
    }
}

impl Files for ConfigFile {
    fn save(&mut self, directives: Vec<Words>) -> bool {
        let outcome = self.engine.save_sentinel(directives);
        match (&outcome, std::mem::replace(&mut self.is_failing, outcome.is_err())) {
            (Err(error), false) => {
                warn!("Cannot save the Sentinel's state, so it cannot vote: {}", os_cause(error))
            }
            (Ok(()), true) => info!("The Sentinel's state is saved again"),
            _ => {}
        }
        outcome.is_ok()
    }

    fn is_executable(&self, path: &str) -> bool {
        Path::new(path).is_file() && access(path, Access::EXEC_OK).is_ok()
    }
}
