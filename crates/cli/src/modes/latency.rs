//! `--latency`.

use std::time::{Duration, Instant};

use super::reconnecting;
use crate::failure::Outcome;
use crate::options::Options;
use crate::output::Style;
use crate::session::Session;
use crate::terminal;

const PAUSE: Duration = Duration::from_millis(10);

/// The readable style rewrites one line for ever. The others print one summary.
pub fn latency(session: &mut Session, options: &Options) -> Outcome {
    session.connection()?;
    let start = Instant::now();
    let (mut min, mut max, mut total, mut count) = (u128::MAX, 0, Duration::ZERO, 0u64);
    loop {
        let time = reconnecting(session, |session| {
            session.connection()?;
            let sent = Instant::now();
            session.ask(&["PING"]).map(|_| sent.elapsed())
        })?;
        (min, max, total, count) =
            (min.min(time.as_millis()), max.max(time.as_millis()), total + time, count + 1);
        let mean = total.as_secs_f64() * 1000.0 / count as f64;
        let line = match session.output.style {
            Style::Readable => {
                format!("\x1b[0G\x1b[2Kmin: {min}, max: {max}, avg: {mean:.2} ({count} samples)")
            }
            Style::Raw => format!("{min} {max} {mean:.2} {count}\n"),
            Style::Csv => format!("{min},{max},{mean:.2},{count}\n"),
            Style::Json(_) => {
                format!("{{\"min\": {min}, \"max\": {max}, \"avg\": {mean:.2}, \"count\": {count}}}\n")
            }
        };
        if session.output.style == Style::Readable {
            session.output.show(line)?;
        } else if start.elapsed() > options.period() {
            return session.output.show(line);
        }
        terminal::pause(PAUSE)?;
    }
}
