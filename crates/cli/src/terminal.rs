//! Signals, waits that they end, and single key presses.

use std::ffi::c_int;
use std::io::stdin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, Timespec, poll};
use rustix::io::Errno;
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr};

use crate::failure::{Failure, Outcome};

/// How long a signal that comes just before `poll` can go unnoticed.
const SIGNAL_LAG: Duration = Duration::from_millis(500);

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on the signal ends the current or next wait, not the program.
pub fn catch(signal: c_int) {
    signal_hook::flag::register(signal, INTERRUPTED.clone()).expect("the signal can be caught");
}

/// Returns whether the signal came since the last call.
pub fn take_interruption() -> bool {
    INTERRUPTED.swap(false, Relaxed)
}

/// Returns whether anything became ready within the limit.
pub fn wait(watched: &mut [PollFd], limit: Option<Duration>) -> Outcome<bool> {
    let start = Instant::now();
    loop {
        if take_interruption() {
            return Err(Failure::Interrupted);
        }
        let left = limit.map_or(Duration::MAX, |limit| limit.saturating_sub(start.elapsed()));
        match poll(watched, Timespec::try_from(left.min(SIGNAL_LAG)).ok().as_ref()) {
            Ok(0) if left <= SIGNAL_LAG => return Ok(false),
            Ok(0) | Err(Errno::INTR) => {}
            Ok(_) => return Ok(true),
            Err(error) => return Err(Failure::lost(error.into())),
        }
    }
}

pub fn pause(time: Duration) -> Outcome {
    wait(&mut [], Some(time)).map(drop)
}

/// While it lives, keys can be read as they are pressed, and are not echoed.
pub struct Keyboard(Termios);

impl Keyboard {
    /// There is none unless standard input is a terminal.
    pub fn take() -> Option<Keyboard> {
        let before = tcgetattr(stdin()).ok()?;
        let mut modes = before.clone();
        modes.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
        modes.special_codes[SpecialCodeIndex::VMIN] = 1;
        // These keys would leave the shell with the terminal as we have set it.
        modes.special_codes[SpecialCodeIndex::VSUSP] = 0;
        modes.special_codes[SpecialCodeIndex::VQUIT] = 0;
        tcsetattr(stdin(), OptionalActions::Now, &modes).ok()?;
        Some(Keyboard(before))
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        // It fails only if the terminal has gone.
        let _ = tcsetattr(stdin(), OptionalActions::Now, &self.0);
    }
}
