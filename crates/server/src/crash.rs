//! Ends the process when any thread panics: it may hold a shard in mid-write, so the others must not carry on.

use std::backtrace::Backtrace;
use std::sync::Mutex;
use std::time::Duration;
use std::{panic, process, thread};

use crate::log;

/// A log that cannot be written must not keep the process half alive.
const REPORT_TIME: Duration = Duration::from_secs(5);
/// The standard library's messages show values after these: `Debug` forms, and strings that were sliced wrongly.
const BEFORE_VALUES: [&str; 7] = ["\n", "\"", " '", "('", "[", " of `", " slicing `"];

pub fn abort_on_panic() {
    static REPORTING: Mutex<()> = Mutex::new(());
    panic::set_hook(Box::new(|panic| {
        let watchdog = thread::Builder::new().spawn(|| {
            thread::sleep(REPORT_TIME);
            process::abort();
        });
        drop(watchdog);
        let _only_report = REPORTING.lock();
        log::fatal(&format!(
            "A bug stopped Slotwise {}: thread '{}' panicked at {}: {}",
            env!("CARGO_PKG_VERSION"),
            thread::current().name().unwrap_or("unnamed"),
            panic.location().map_or(String::new(), ToString::to_string),
            without_values(panic.payload_as_str().unwrap_or_default()),
        ));
        // Second, since finding the names is slow and can itself fail.
        Backtrace::force_capture().to_string().lines().for_each(log::fatal);
        process::abort();
    }));
}

/// Any value may be a user's key, data or password.
fn without_values(message: &str) -> String {
    match BEFORE_VALUES.iter().filter_map(|mark| message.find(mark)).min() {
        Some(end) => format!("{} (values withheld)", message[..end].trim_end()),
        None => message.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_keeps_the_cause_and_drops_the_data() {
        const SECRET: &str = "hunter2é";
        type Bug = fn(&str);
        let bugs: [(Bug, &str); 6] = [
            (|text| _ = &text[..8], "not a char boundary"),
            (|text| _ = &text[..99], "out of bounds"),
            (|text| assert_eq!(text, ""), "left == right"),
            (|text| _ = text.parse::<u8>().map_err(|_| text).expect("it is a number"), "it is a number"),
            (|text| _ = text.parse::<u8>().map_err(|_| text.as_bytes()).unwrap(), "Result::unwrap()"),
            (|text| _ = text.as_bytes()[99], "the len is 9 but the index is 99"),
        ];
        for (bug, cause) in bugs {
            let message = panic::catch_unwind(|| bug(SECRET)).unwrap_err().downcast::<String>().unwrap();
            let report = without_values(&message);
            assert!(report.contains(cause), "{report}");
            assert!(["hunter", "é", "104"].iter().all(|part| !report.contains(part)), "{report}");
        }
    }
}
