//! Writes `tracing` events as lines in Redis's layout, which log tools already know.
//! The levels debug, verbose, notice and warning are `trace!`, `debug!`, `info!` and `warn!`.

use std::fmt::{self, Write as _};
use std::fs::File;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError, RwLock};

use slotwise_config::{Config, LogLevel};
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Metadata, Subscriber, span};

use crate::os::at_path;

static LEVEL: RwLock<LevelFilter> = RwLock::new(LevelFilter::INFO);
static FILE: OnceLock<LogFile> = OnceLock::new();

pub fn start(config: &Config) -> io::Result<()> {
    if let Some(name) = &config.logfile {
        let path = config.dir.join(name);
        let last_opened = Mutex::new(open(&path).map_err(at_path("Cannot open the log file", &path))?);
        FILE.get_or_init(|| LogFile { path, last_opened });
    }
    set_level(config.loglevel);
    tracing::subscriber::set_global_default(Logger).map_err(io::Error::other)
}

pub fn set_level(level: LogLevel) {
    *LEVEL.write().unwrap_or_else(PoisonError::into_inner) = match level {
        LogLevel::Debug => LevelFilter::TRACE,
        LogLevel::Verbose => LevelFilter::DEBUG,
        LogLevel::Notice => LevelFilter::INFO,
        LogLevel::Warning => LevelFilter::WARN,
        LogLevel::Nothing => LevelFilter::OFF,
    };
    tracing::callsite::rebuild_interest_cache();
}

fn level() -> LevelFilter {
    *LEVEL.read().unwrap_or_else(PoisonError::into_inner)
}

/// Says why the process is ending, at any log level: on standard error, and in the log file if there is one.
pub fn fatal(message: &str) {
    let _ = writeln!(io::stderr(), "slotwise-server: {}", Escaped(message));
    if let Some(file) = FILE.get() {
        file.append(&line(Level::ERROR, message));
    }
}

struct LogFile {
    path: PathBuf,
    /// Serves when the path cannot be opened, as when descriptors have run out.
    last_opened: Mutex<File>,
}

fn open(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(path)
}

impl LogFile {
    fn append(&self, line: &str) {
        let mut file = self.last_opened.lock().unwrap_or_else(PoisonError::into_inner);
        // Opening it for each line follows a rotation without a signal.
        if let Ok(current) = open(&self.path) {
            *file = current;
        }
        // A full disk must not stop the server, and there is nowhere else to report it.
        let _ = file.write_all(line.as_bytes());
    }
}

/// Keeps users' text from forging log lines or steering a terminal.
struct Escaped<'a>(&'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0
            .chars()
            .try_for_each(|c| if c.is_control() { c.escape_default().fmt(out) } else { out.write_char(c) })
    }
}

fn line(level: Level, message: &str) -> String {
    let mark = match level {
        Level::TRACE => '.',
        Level::DEBUG => '-',
        Level::INFO => '*',
        _ => '#',
    };
    let time = chrono::Local::now().format("%d %b %Y %H:%M:%S%.3f");
    format!("{}:M {time} {mark} {}\n", std::process::id(), Escaped(message))
}

struct Logger;

impl Subscriber for Logger {
    fn enabled(&self, site: &Metadata) -> bool {
        let is_relevant = site.target().starts_with("slotwise") || *site.level() <= Level::WARN;
        site.is_event() && is_relevant && *site.level() <= level()
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(level())
    }

    fn event(&self, event: &Event) {
        let mut parts = Vec::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            parts.push(if field.name() == "message" {
                format!("{value:?}")
            } else {
                format!("{field}={value:?}")
            });
        });
        let line = line(*event.metadata().level(), &parts.join(" "));
        match FILE.get() {
            Some(file) => file.append(&line),
            None => _ = io::stdout().write_all(line.as_bytes()),
        }
    }

    // Spans are never enabled.
    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
