//! The queue of notification and reconfiguration scripts.

use crate::context::Context;
use crate::{Action, Level, Millis, Sentinel};

const MAX_QUEUED: usize = 256;
const MAX_RUNNING: usize = 16;
const MAX_ATTEMPTS: u32 = 10;

pub type JobId = u64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

#[derive(Clone, Copy)]
pub(crate) enum State {
    Scheduled { due: Millis },
    Running { since: Millis },
    Killed { since: Millis },
}

pub(crate) struct Job {
    id: JobId,
    pub words: Vec<String>,
    pub state: State,
    /// 0 unless it runs.
    pub pid: u32,
    pub attempts: u32,
}

impl Job {
    pub fn is_running(&self) -> bool {
        !matches!(self.state, State::Scheduled { .. })
    }
}

#[derive(Default)]
pub(crate) struct Scripts {
    /// Oldest first.
    pub jobs: Vec<Job>,
    last_id: JobId,
}

impl Scripts {
    /// A full queue loses the oldest that is not running.
    pub fn schedule(&mut self, words: Vec<String>) {
        if self.jobs.len() == MAX_QUEUED {
            self.jobs.remove(self.jobs.iter().position(|job| !job.is_running()).expect("only a few run"));
        }
        self.last_id += 1;
        self.jobs.push(Job {
            id: self.last_id,
            words,
            state: State::Scheduled { due: 0 },
            pid: 0,
            attempts: 0,
        });
    }

    pub fn running(&self) -> usize {
        self.jobs.iter().filter(|job| job.is_running()).count()
    }
}

impl Context {
    pub fn run_scripts(&mut self) {
        let mut running = self.scripts.running();
        for job in &mut self.scripts.jobs {
            match job.state {
                State::Scheduled { due } if due <= self.now && running < MAX_RUNNING => {
                    job.state = State::Running { since: self.now };
                    (job.attempts, running) = (job.attempts + 1, running + 1);
                    self.actions.push(Action::Run(job.id, job.words.clone()));
                }
                State::Running { since } if self.now > since + self.timing.script_timeout => {
                    job.state = State::Killed { since };
                    let text = format!("{} {}", job.words[0], job.pid);
                    self.actions.push(Action::Event { level: Level::Warning, kind: "-script-timeout", text });
                    self.actions.push(Action::Kill(job.id));
                }
                _ => {}
            }
        }
    }
}

impl Sentinel {
    pub fn script_started(&mut self, id: JobId, pid: u32) {
        self.cx.scripts.jobs.iter_mut().filter(|job| job.id == id).for_each(|job| job.pid = pid);
    }

    /// One that exits with 1 or by a signal is run again, after a delay that doubles.
    pub fn script_ended(&mut self, id: JobId, exit: Exit) {
        let cx = &mut self.cx;
        let at = cx.scripts.jobs.iter().position(|job| job.id == id).expect("a running job stays queued");
        let job = &mut cx.scripts.jobs[at];
        if matches!(exit, Exit::Code(1) | Exit::Signal(_)) && job.attempts < MAX_ATTEMPTS {
            let due = cx.now + (cx.timing.script_retry_delay << (job.attempts - 1));
            (job.state, job.pid) = (State::Scheduled { due }, 0);
            return;
        }
        let path = &cx.scripts.jobs.remove(at).words[0];
        match exit {
            Exit::Code(0) => {}
            Exit::Code(code) => cx.event(Level::Warning, "-script-error", format!("{path} 0 {code}")),
            Exit::Signal(signal) => cx.event(Level::Warning, "-script-error", format!("{path} {signal} 0")),
        }
    }
}
