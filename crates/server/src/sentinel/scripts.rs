//! The processes of the Sentinel's scripts.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use slotwise_sentinel::{Exit, JobId, Sentinel};

/// The code by which a script asks not to be run again.
const GIVE_UP: Exit = Exit::Code(2);

#[derive(Default)]
pub struct Scripts(BTreeMap<JobId, Child>);

impl Scripts {
    pub fn run(&mut self, sentinel: &mut Sentinel, job: JobId, words: &[String]) {
        // A bare name is a file in `dir`, which is where it was checked, and not one on the PATH.
        match Command::new(Path::new(".").join(&words[0])).args(&words[1..]).stdin(Stdio::null()).spawn() {
            Ok(child) => {
                sentinel.script_started(job, child.id());
                self.0.insert(job, child);
            }
            Err(_) => sentinel.script_ended(job, GIVE_UP),
        }
    }

    pub fn kill(&mut self, job: JobId) {
        _ = self.0.get_mut(&job).map(Child::kill);
    }

    pub fn reap(&mut self, sentinel: &mut Sentinel) {
        self.0.retain(|&job, child| {
            let Some(status) = child.try_wait().transpose() else { return true };
            let exit = status.ok().and_then(|it| it.code().map(Exit::Code).or(it.signal().map(Exit::Signal)));
            sentinel.script_ended(job, exit.unwrap_or(GIVE_UP));
            false
        });
    }
}
