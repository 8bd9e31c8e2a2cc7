//! Line editing, with history, completion and hints.

use std::borrow::Cow;
use std::path::PathBuf;

use rustyline::completion::Completer;
use rustyline::highlight::Highlighter;
use rustyline::hint::{Hint, Hinter};
use rustyline::history::FileHistory;
use rustyline::validate::Validator;
use rustyline::{Config, Context, Helper};

use super::history;
use super::manual::Manual;
use crate::failure::{Failure, Outcome, warn};
use crate::session::Session;

const HISTORY_LINES: usize = 1000;

pub struct Editor {
    lines: rustyline::Editor<Manual, FileHistory>,
    history_file: Option<PathBuf>,
}

impl Editor {
    pub fn new() -> Outcome<Editor> {
        let lines = Config::builder()
            .max_history_size(HISTORY_LINES)
            .and_then(|config| rustyline::Editor::with_config(config.build()))
            .map_err(|error| Failure::Fatal(format!("Cannot use the terminal: {error}")))?;
        let mut editor = Editor { lines, history_file: history::file() };
        if let Some(path) = editor.history_file.as_ref().filter(|path| path.exists()) {
            let loaded = editor.lines.load_history(path);
            editor.check_history(loaded);
        }
        Ok(editor)
    }

    /// Asks until the server answers, which may be only after AUTH.
    pub fn learn_commands(&mut self, session: &mut Session) -> Outcome {
        if self.lines.helper().is_none() && session.is_connected() {
            self.lines.set_helper(Manual::fetch(session)?);
        }
        Ok(())
    }

    pub fn read(&mut self, prompt: &str) -> rustyline::Result<String> {
        self.lines.readline(prompt)
    }

    pub fn remember(&mut self, line: &str) {
        if !history::may_hold_secret(line) {
            // rustyline gives the file mode 0600.
            let saved = self.lines.add_history_entry(line).and_then(|_| {
                self.history_file.as_ref().map_or(Ok(()), |path| self.lines.append_history(path))
            });
            self.check_history(saved);
        }
    }

    fn check_history(&mut self, result: rustyline::Result<()>) {
        if let Err(error) = result
            && let Some(path) = self.history_file.take()
        {
            warn(format!("History will not be kept in {}: {error}", path.display()));
        }
    }
}

/// A hint that the right arrow does not insert.
pub struct Reminder(String);

impl Hint for Reminder {
    fn display(&self) -> &str {
        &self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for Manual {
    type Hint = Reminder;

    fn hint(&self, line: &str, cursor: usize, _: &Context) -> Option<Reminder> {
        self.still_to_type(line).filter(|_| cursor == line.len()).map(Reminder)
    }
}

impl Completer for Manual {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        let start = line[..cursor].rfind(' ').map_or(0, |space| space + 1);
        Ok((start, self.completions(&line[..start], &line[start..cursor])))
    }
}

impl Highlighter for Manual {
    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        format!("\x1b[90m{hint}\x1b[0m").into()
    }
}

impl Validator for Manual {}

impl Helper for Manual {}
