//! Reads the configuration at start-up: the file, then standard input, then the flags.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use slotwise_resp::split_words;

use crate::kinds::{Arity, as_path};
use crate::{Change, Config, os_cause, table};

pub const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_INCLUDE_DEPTH: usize = 16;
pub(crate) const RENAME_COMMAND: &str = "rename-command";
pub(crate) const SENTINEL: &str = "sentinel";
const SENTINEL_PORT: u16 = 26379;

/// Where settings come from. A later line or source overrides an earlier one.
#[derive(Default)]
pub struct Sources {
    pub file: Option<PathBuf>,
    pub stdin: Option<Box<dyn Read>>,
    /// Each flag as words: its name without the dashes, then its values.
    pub flags: Vec<Vec<Vec<u8>>>,
}

/// A `user` or `sentinel` directive, which is checked when the users or the Sentinel are made.
#[derive(Clone, PartialEq)]
pub struct DirectiveLine {
    pub place: String,
    /// Those after the directive's name.
    pub words: Vec<Vec<u8>>,
}

#[derive(Debug)]
pub struct LoadError {
    place: String,
    cause: String,
}

impl std::fmt::Display for LoadError {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}: {}", self.place, self.cause)
    }
}

impl std::error::Error for LoadError {}

fn fault(place: &str, cause: impl Into<String>) -> LoadError {
    LoadError { place: place.into(), cause: cause.into() }
}

impl Config {
    /// The result's `dir` and `config_file` are absolute. The process's working folder stays as it is.
    pub fn load(sources: Sources) -> Result<Config, LoadError> {
        // A folder that has been removed is no fault if `dir` leads out of it.
        let start_dir = std::env::current_dir().unwrap_or_else(|_| ".".into());
        let mut loader = Loader::new(Config { start_dir, ..Config::default() }, BadLine::Refuse);
        if sources.flags.iter().any(|words| words.first().is_some_and(|name| name == SENTINEL.as_bytes())) {
            // As in Redis: a Sentinel is of no use unless other machines can reach it.
            (loader.config.port, loader.config.protected_mode) = (SENTINEL_PORT, false);
            loader.config.sentinel = Some(Vec::new());
        }
        if let Some(path) = &sources.file {
            let unreadable = |error| fault(&path.to_string_lossy(), cannot_read(&error));
            loader.config.config_file = Some(std::path::absolute(path).map_err(unreadable)?);
            loader.lines(&read_file(path).map_err(unreadable)?, &path.to_string_lossy())?;
        }
        if let Some(stdin) = sources.stdin {
            let place = "standard input";
            loader.lines(&read(stdin).map_err(|error| fault(place, cannot_read(&error)))?, place)?;
        }
        for words in &sources.flags {
            loader.directive(words, "command line")?;
        }
        if loader.config.cluster_enabled && loader.config.replicaof.is_some() {
            return Err(fault("replicaof", "it is not allowed in cluster mode; use CLUSTER REPLICATE"));
        }
        let dir =
            loader.config.dir.canonicalize().map_err(|error| fault("working folder", os_cause(&error)))?;
        Ok(Config { dir, ..loader.config })
    }
}

/// What a file's text sets, without the lines that would be refused.
pub(crate) fn read_leniently(text: &[u8], start_dir: &Path) -> Config {
    let mut loader = Loader::new(Config { dir: start_dir.into(), ..Config::default() }, BadLine::Skip);
    loader.lines(text, "the file").expect("bad lines are skipped");
    loader.config
}

fn cannot_read(error: &io::Error) -> String {
    format!("cannot read the configuration: {}", os_cause(error))
}

pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    read(File::open(path)?)
}

fn read(source: impl Read) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    source.take(MAX_FILE_BYTES + 1).read_to_end(&mut text)?;
    check_size(&text).map(|()| text)
}

pub(crate) fn check_size(text: &[u8]) -> io::Result<()> {
    if text.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(())
}

/// Lines end with LF, CRLF or CR. Unless CR counts, a leading comment hides the whole of such a file.
pub fn split_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.chunk_by(|&byte, &next| byte != b'\n' && (byte != b'\r' || next == b'\n'))
}

/// A comment has none.
pub(crate) fn words_of(line: &[u8]) -> Result<Vec<Vec<u8>>, &'static str> {
    if line.contains(&0) {
        return Err("this is UTF-16 or binary data; save the file as UTF-8");
    }
    // Files that were joined together can have a byte order mark on any line.
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    if line.starts_with(b"#") {
        return Ok(Vec::new());
    }
    split_words(line).map_err(|_| "unbalanced quotes, or no space after a closing quote")
}

#[derive(PartialEq)]
enum BadLine {
    Refuse,
    Skip,
}

struct Loader {
    has_save_line: bool,
    config: Config,
    depth: usize,
    bad_line: BadLine,
}

impl Loader {
    fn new(config: Config, bad_line: BadLine) -> Loader {
        Loader { config, bad_line, depth: 0, has_save_line: false }
    }

    fn lines(&mut self, text: &[u8], source: &str) -> Result<(), LoadError> {
        let depth = self.depth;
        for (index, line) in split_lines(text).enumerate() {
            let place = format!("{source}, line {}", index + 1);
            let words = words_of(line).map_err(|cause| fault(&place, cause));
            match words.and_then(|words| self.directive(&words, &place)) {
                // Skipping within included files would let those that include each other multiply.
                Err(_) if self.bad_line == BadLine::Skip && depth == 0 => self.depth = 0,
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn directive(&mut self, words: &[Vec<u8>], place: &str) -> Result<(), LoadError> {
        let Some((name, values)) = words.split_first() else { return Ok(()) };
        if name.eq_ignore_ascii_case(b"user") {
            self.config.users.push(DirectiveLine { place: place.into(), words: values.into() });
            return Ok(());
        }
        if name.eq_ignore_ascii_case(b"include") {
            let pattern = value("include", Arity::One, values).map_err(|cause| fault(place, cause))?;
            return self.include(&pattern, place);
        }
        if name.eq_ignore_ascii_case(RENAME_COMMAND.as_bytes()) {
            let pair =
                renaming(values).map_err(|cause| fault(place, format!("{RENAME_COMMAND}: {cause}")))?;
            self.config.renamed_commands.push(pair);
            return Ok(());
        }
        if name.eq_ignore_ascii_case(SENTINEL.as_bytes()) {
            return self.sentinel(values, place);
        }
        if name.eq_ignore_ascii_case(b"loadmodule") {
            let advice = "remove the line if their commands and data are not needed";
            return Err(fault(place, format!("loadmodule: Slotwise cannot load modules; {advice}")));
        }
        let setting = table::find(name).ok_or_else(|| fault(place, unknown(name)))?;
        let mut text = value(setting.name, setting.arity, values).map_err(|cause| fault(place, cause))?;
        // The first `save` line replaces the default, and later ones add to it.
        if setting.name == "save" && std::mem::replace(&mut self.has_save_line, true) && !text.is_empty() {
            text = [(setting.get)(&self.config), text].join(&b' ');
        }
        (setting.set)(&mut self.config, &text).map_err(|cause| {
            // Text with a flag in it is a slip of quoting, and that flag may carry a password.
            let quotable = setting.change != Change::Secret && !text.starts_with(b"--") && values.len() == 1;
            let shown =
                if quotable { format!(" '{:.200}'", String::from_utf8_lossy(&text)) } else { "".into() };
            fault(place, format!("{}{shown}: {cause}", setting.name))
        })
    }

    fn sentinel(&mut self, words: &[Vec<u8>], place: &str) -> Result<(), LoadError> {
        let lines = self.config.sentinel.as_mut();
        let lines =
            lines.ok_or_else(|| fault(place, "sentinel: the server was started without --sentinel"))?;
        if self.depth > 0 {
            return Err(fault(place, "sentinel: it must be in the main file, which the Sentinel rewrites"));
        }
        lines.push(DirectiveLine { place: place.into(), words: words.into() });
        Ok(())
    }

    fn include(&mut self, pattern: &[u8], place: &str) -> Result<(), LoadError> {
        let refused =
            |path: &Path, cause: String| fault(place, format!("include '{}': {cause}", path.display()));
        if self.depth == MAX_INCLUDE_DEPTH {
            let cause = format!("nested more than {MAX_INCLUDE_DEPTH} deep; does a file include itself?");
            return Err(refused(as_path(pattern), cause));
        }
        self.depth += 1;
        for path in expand(&self.config.dir, pattern).map_err(|cause| refused(as_path(pattern), cause))? {
            let text = read_file(&path).map_err(|error| refused(&path, os_cause(&error)))?;
            self.lines(&text, &path.to_string_lossy())?;
        }
        self.depth -= 1;
        Ok(())
    }
}

/// The files that an `include` names, in alphabetical order. A pattern may match none.
fn expand(dir: &Path, pattern: &[u8]) -> Result<Vec<PathBuf>, String> {
    if !pattern.iter().any(|byte| b"*?[".contains(byte)) {
        return Ok(vec![dir.join(as_path(pattern))]);
    }
    let pattern = Path::new(&glob::Pattern::escape(&dir.to_string_lossy())).join(as_path(pattern));
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let paths = glob::glob_with(&pattern.to_string_lossy(), options).map_err(|error| error.msg)?;
    paths.map(|path| path.map_err(|error| os_cause(error.error()))).collect()
}

/// A directive's values as the one text that its setting parses.
fn value(name: &str, arity: Arity, values: &[Vec<u8>]) -> Result<Vec<u8>, String> {
    let cause = match values {
        [] => "a value is missing (an empty one is written \"\")",
        [_, rest @ ..] if rest.iter().any(|word| word.starts_with(b"#")) => {
            "a comment needs a line of its own"
        }
        [_, _, ..] if arity == Arity::One => {
            "wrong number of arguments; it takes one (quote a value with spaces)"
        }
        _ => return Ok(values.join(&b' ')),
    };
    Err(format!("{name}: {cause}"))
}

/// A new name serves as a password, so no refusal quotes it.
fn renaming(values: &[Vec<u8>]) -> Result<(String, String), &'static str> {
    let name =
        |word| str::from_utf8(word).map(str::to_ascii_lowercase).map_err(|_| "the names must be UTF-8");
    match values {
        [from, to] => Ok((name(from)?, name(to)?)),
        _ => Err("it takes a command and its new name, which is \"\" to remove it"),
    }
}

/// Quotes only as much as could be a name: the rest of `requirepass=secret` must stay out of the message.
fn unknown(word: &[u8]) -> String {
    let length = word.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte)).count();
    let name = String::from_utf8_lossy(&word[..length]);
    if length == 0 {
        "expected the name of a setting, or # before a comment".into()
    } else if length < word.len() && table::find(name.as_bytes()).is_some() {
        format!("{name}: only plain spaces may stand between a name and its value")
    } else {
        format!("unknown setting '{name:.64}'")
    }
}
