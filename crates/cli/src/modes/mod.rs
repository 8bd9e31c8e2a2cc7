//! The ways to run without a prompt.

mod command;
mod info;
mod latency;
mod pipe;
mod scan;
mod stat;
mod top;

pub use command::command;
pub use latency::latency;
pub use pipe::pipe;
pub use scan::scan;
pub use stat::stat;
pub use top::top;

use std::time::Duration;

use crate::failure::{Failure, Outcome, warn};
use crate::session::Session;
use crate::terminal;

/// Repeats `attempt` until the server is back, for the modes that watch it.
fn reconnecting<T>(session: &mut Session, attempt: impl Fn(&mut Session) -> Outcome<T>) -> Outcome<T> {
    let mut warned = false;
    loop {
        match attempt(session) {
            Err(Failure::Disconnected(_)) if warned => terminal::pause(Duration::from_secs(1))?,
            Err(Failure::Disconnected(cause)) => {
                warn(format!("{cause}. Reconnecting..."));
                warned = true;
            }
            outcome => return outcome,
        }
    }
}
