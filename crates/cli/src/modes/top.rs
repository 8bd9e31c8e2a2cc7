//! `--top`: each shard's load, keys and memory.

use std::io::{self, Read, Write, stdin, stdout};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::info::{Info, human_bytes};
use super::reconnecting;
use crate::escape::printable;
use crate::failure::{Failure, Outcome};
use crate::options::Options;
use crate::session::Session;
use crate::terminal::{self, Keyboard};

const HEADING: &str = "shard   load   core   steps/s commands/s clients       keys    memory";
const RESIZE_LAG: Duration = Duration::from_millis(100);

pub fn top(session: &mut Session, options: &Options) -> Outcome {
    let first = Reading::take(session)?;
    if !session.output.is_terminal {
        return print_lines(session, options, first);
    }
    terminal::catch(SIGINT);
    terminal::catch(SIGTERM);
    match Screen::enter().and_then(|screen| screen.follow(session, options, first)) {
        Err(Failure::Interrupted) => Ok(()),
        outcome => outcome,
    }
}

fn print_lines(session: &mut Session, options: &Options, mut earlier: Reading) -> Outcome {
    for _ in 0..options.times().unwrap_or(u64::MAX) {
        terminal::pause(options.period())?;
        let now = reconnecting(session, Reading::take)?;
        let rows: String = now.shards(&earlier).into_iter().map(|shard| shard.figures + "\n").collect();
        session.output.show(format!("{HEADING}\n{rows}"))?;
        earlier = now;
    }
    Ok(())
}

struct Reading {
    info: Info,
    time: Instant,
}

struct Shard {
    /// The share of the time for which it was held.
    load: f64,
    figures: String,
}

impl Reading {
    fn take(session: &mut Session) -> Outcome<Reading> {
        let info = Info::read(session, &["INFO", "shards", "memory", "clients"])?;
        if info.rows("shard").next().is_none() {
            return Err(Failure::Fatal("--top needs a Slotwise server: this one has no INFO shards".into()));
        }
        Ok(Reading { info, time: Instant::now() })
    }

    fn shards(&self, earlier: &Reading) -> Vec<Shard> {
        let seconds = (self.time - earlier.time).as_secs_f64().max(f64::MIN_POSITIVE);
        let mut earlier = earlier.info.rows("shard");
        let shards = self.info.rows("shard").enumerate().map(|(index, now)| {
            let before = earlier.next();
            // Counters fall at a restart or CONFIG RESETSTAT.
            let rate = |name| {
                now.number(name).saturating_sub(before.as_ref().unwrap_or(&now).number(name)) as f64 / seconds
            };
            let share = |name| (rate(name) / 1e6).min(1.0);
            let figures = format!(
                "{index:>5} {:>5.1}% {:>5.1}% {:>9.0} {:>10.0} {:>7} {:>10} {:>9}",
                share("busy_usec") * 100.0,
                share("core_busy_usec") * 100.0,
                rate("steps"),
                rate("commands"),
                now.number("clients"),
                now.number("keys"),
                human_bytes(now.number("memory")),
            );
            Shard { load: share("busy_usec"), figures }
        });
        shards.collect()
    }

    fn summary(&self) -> String {
        format!(
            "{} keys, {} used, {} clients",
            self.info.rows("shard").map(|shard| u128::from(shard.number("keys"))).sum::<u128>(),
            human_bytes(self.info.number("used_memory")),
            self.info.number("connected_clients"),
        )
    }
}

/// The terminal's second screen, without a cursor. Dropping it brings back the first.
struct Screen {
    keyboard: Option<Keyboard>,
}

impl Screen {
    fn enter() -> Outcome<Screen> {
        let screen = Screen { keyboard: Keyboard::take() };
        send("\x1b[?1049h\x1b[?25l").map_err(Failure::output)?;
        Ok(screen)
    }

    fn follow(&self, session: &mut Session, options: &Options, mut earlier: Reading) -> Outcome {
        let (mut status, mut shards) = (earlier.summary(), earlier.shards(&earlier));
        for _ in 0..options.times().unwrap_or(u64::MAX) {
            let title = printable(format!("{}  {status}  (q quits)", session.address()));
            let (start, mut drawn) = (Instant::now(), None);
            while let Some(left) = options.period().checked_sub(start.elapsed()) {
                let size = size();
                if drawn.replace(size) != Some(size) {
                    send(&picture(&title, &shards, size)).map_err(Failure::output)?;
                }
                self.await_key(left.min(RESIZE_LAG))?;
            }
            match Reading::take(session) {
                Ok(now) => (status, shards, earlier) = (now.summary(), now.shards(&earlier), now),
                Err(Failure::Disconnected(cause)) => (status, shards) = (cause, Vec::new()),
                Err(failure) => return Err(failure),
            }
        }
        Ok(())
    }

    fn await_key(&self, limit: Duration) -> Outcome {
        if self.keyboard.is_none() {
            return terminal::pause(limit);
        }
        if terminal::wait(&mut [PollFd::new(&stdin(), PollFlags::IN)], Some(limit))? {
            let mut keys = [0; 256];
            let count = stdin().read(&mut keys).map_err(Failure::input)?;
            if count == 0 || keys.contains(&b'q') {
                return Err(Failure::Interrupted);
            }
        }
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // It fails only if the terminal has gone.
        let _ = send("\x1b[?25h\x1b[?1049l");
    }
}

fn send(text: &str) -> io::Result<()> {
    stdout().write_all(text.as_bytes())?;
    stdout().flush()
}

/// Columns and lines. A serial line reports none.
fn size() -> (usize, usize) {
    let size = rustix::termios::tcgetwinsize(stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
    size.map_or((80, 24), |size| (size.ws_col.into(), size.ws_row.into()))
}

fn picture(title: &str, shards: &[Shard], (columns, height): (usize, usize)) -> String {
    let mut lines = vec![title.to_owned(), String::new(), HEADING.to_owned()];
    let (mut shown, room) = (Vec::from_iter(shards), height.saturating_sub(lines.len()));
    if shown.len() > room {
        shown.sort_by(|a, b| b.load.total_cmp(&a.load));
        shown.truncate(room);
        lines[1] = format!("The busiest {room} of {} shards", shards.len());
    }
    // The last column stays empty: erasing the rest of a full line would take its last letter.
    let width = columns - 1;
    let full_bar = width.saturating_sub(HEADING.len() + 1) as f64;
    let bar = |shard: &Shard| "|".repeat((shard.load * full_bar).round() as usize);
    lines.extend(shown.iter().map(|shard| format!("{} {}", shard.figures, bar(shard))));
    let lines = Vec::from_iter(lines.iter().take(height).map(|line| format!("{line:.width$}\x1b[K")));
    format!("\x1b[H{}\x1b[J", lines.join("\r\n"))
}
