//! How each kind of value is read, checked and written back, in Redis's spellings and error texts.

use std::ffi::OsStr;
use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use slotwise_resp::parse_integer;

use crate::os_cause;

/// A value, or why it was refused. The cause never quotes the text, which may be a password.
pub(crate) type Parsed<T> = Result<T, String>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arity {
    One,
    /// Any number of words, which reach [`Kind::parse`] with spaces between them.
    List,
}

pub(crate) trait Kind<T> {
    const ARITY: Arity = Arity::One;

    fn parse(&self, text: &[u8], current: &T) -> Parsed<T>;

    /// The value as CONFIG GET spells it.
    fn render(&self, value: &T) -> Vec<u8>;

    /// The accepted values, for the help and the manual.
    fn values(&self) -> String;
}

pub(crate) const fn arity_of<T, K: Kind<T>>(_: &K) -> Arity {
    K::ARITY
}

pub(crate) struct YesNo;

impl Kind<bool> for YesNo {
    fn parse(&self, text: &[u8], _: &bool) -> Parsed<bool> {
        match &text.to_ascii_lowercase()[..] {
            b"yes" => Ok(true),
            b"no" => Ok(false),
            _ => Err("argument must be 'yes' or 'no'".into()),
        }
    }

    fn render(&self, value: &bool) -> Vec<u8> {
        if *value { "yes" } else { "no" }.into()
    }

    fn values(&self) -> String {
        "yes, no".into()
    }
}

fn within<T: TryFrom<i128>>(number: i128, min: i64, max: i64) -> Parsed<T> {
    let value = T::try_from(number).ok().filter(|_| (min.into()..=max.into()).contains(&number));
    value.ok_or_else(|| format!("argument must be between {min} and {max} inclusive"))
}

/// A whole number between two inclusive bounds.
pub(crate) struct Integer(pub i64, pub i64);

impl<T: TryFrom<i128> + Display> Kind<T> for Integer {
    fn parse(&self, text: &[u8], _: &T) -> Parsed<T> {
        let number = parse_integer(text).ok_or("argument couldn't be parsed into an integer")?;
        within(number.into(), self.0, self.1)
    }

    fn render(&self, value: &T) -> Vec<u8> {
        value.to_string().into()
    }

    fn values(&self) -> String {
        format!("{} to {}", self.0, self.1)
    }
}

/// A number of bytes between two inclusive bounds, with an optional unit.
pub(crate) struct Memory(pub i64, pub i64);

const UNITS: [(&str, i64); 8] = [
    ("gb", 1 << 30),
    ("g", 1_000_000_000),
    ("mb", 1 << 20),
    ("m", 1_000_000),
    ("kb", 1 << 10),
    ("k", 1000),
    ("", 1),
    ("b", 1),
];

fn with_unit(bytes: i64) -> String {
    let fitting = UNITS.iter().find(|(_, size)| bytes >= *size && bytes % size == 0);
    fitting.map_or(bytes.to_string(), |(unit, size)| format!("{}{unit}", bytes / size))
}

impl Kind<usize> for Memory {
    fn parse(&self, text: &[u8], _: &usize) -> Parsed<usize> {
        let (digits, unit) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let known = UNITS.iter().find(|(name, _)| unit.eq_ignore_ascii_case(name.as_bytes()));
        let &(_, size) = known.ok_or("argument must be a memory value")?;
        let count = digits
            .iter()
            .fold(0u64, |sum, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into()));
        within(i128::from(count) * i128::from(size), self.0, self.1)
    }

    fn render(&self, value: &usize) -> Vec<u8> {
        value.to_string().into()
    }

    fn values(&self) -> String {
        match self.1 {
            i64::MAX => format!("{} or more", with_unit(self.0)),
            max => format!("{} to {}", with_unit(self.0), with_unit(max)),
        }
    }
}

pub(crate) struct Permissions;

impl Kind<u32> for Permissions {
    fn parse(&self, text: &[u8], _: &u32) -> Parsed<u32> {
        match i64::from_str_radix(&String::from_utf8_lossy(text), 8) {
            Ok(mode @ 0..=0o777) => Ok(mode as u32),
            Ok(_) => Err("argument must be between 0 and 777 inclusive".into()),
            Err(_) => Err("argument couldn't be parsed as an octal number".into()),
        }
    }

    fn render(&self, value: &u32) -> Vec<u8> {
        format!("{value:o}").into()
    }

    fn values(&self) -> String {
        "0 to 777, in octal".into()
    }
}

pub(crate) struct Text;

impl Kind<Vec<u8>> for Text {
    fn parse(&self, text: &[u8], _: &Vec<u8>) -> Parsed<Vec<u8>> {
        Ok(text.to_vec())
    }

    fn render(&self, value: &Vec<u8>) -> Vec<u8> {
        value.clone()
    }

    fn values(&self) -> String {
        "text".into()
    }
}

pub(crate) fn as_path(text: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(text))
}

/// A file's path, or none if empty.
pub(crate) struct File;

impl Kind<Option<PathBuf>> for File {
    fn parse(&self, text: &[u8], _: &Option<PathBuf>) -> Parsed<Option<PathBuf>> {
        Ok((!text.is_empty()).then(|| as_path(text).into()))
    }

    fn render(&self, value: &Option<PathBuf>) -> Vec<u8> {
        value.as_ref().map_or(Vec::new(), |path| path.as_os_str().as_bytes().into())
    }

    fn values(&self) -> String {
        "path".into()
    }
}

/// An existing folder, reached from the current one as by `cd`, and kept as an absolute path.
pub(crate) struct Folder;

impl Kind<PathBuf> for Folder {
    fn parse(&self, text: &[u8], current: &PathBuf) -> Parsed<PathBuf> {
        // The final dot makes the system refuse a plain file. An empty path must not mean "stay here".
        let path = if text.is_empty() { PathBuf::new() } else { current.join(as_path(text)).join(".") };
        path.canonicalize().map_err(|error| os_cause(&error))
    }

    fn render(&self, value: &PathBuf) -> Vec<u8> {
        value.as_os_str().as_bytes().into()
    }

    fn values(&self) -> String {
        "path".into()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BindAddress {
    /// An IP address, a host name, `*` or `::*`.
    pub host: String,
    /// The server goes without it if this machine has no such address.
    pub optional: bool,
}

impl BindAddress {
    fn new(word: &str) -> Self {
        let host = word.strip_prefix('-');
        Self { host: host.unwrap_or(word).into(), optional: host.is_some() }
    }

    pub(crate) fn everywhere() -> Vec<Self> {
        vec![Self::new("*"), Self::new("-::*")]
    }
}

const MAX_BIND_ADDRESSES: usize = 16;

pub(crate) struct Addresses;

impl Kind<Vec<BindAddress>> for Addresses {
    const ARITY: Arity = Arity::List;

    fn parse(&self, text: &[u8], _: &Vec<BindAddress>) -> Parsed<Vec<BindAddress>> {
        let text = String::from_utf8_lossy(text);
        if text.split_ascii_whitespace().count() > MAX_BIND_ADDRESSES {
            return Err("Too many bind addresses specified.".into());
        }
        Ok(text.split_ascii_whitespace().map(BindAddress::new).collect())
    }

    fn render(&self, value: &Vec<BindAddress>) -> Vec<u8> {
        let word =
            |address: &BindAddress| format!("{}{}", if address.optional { "-" } else { "" }, address.host);
        value.iter().map(word).collect::<Vec<_>>().join(" ").into()
    }

    fn values(&self) -> String {
        format!("up to {MAX_BIND_ADDRESSES} addresses")
    }
}

/// A snapshot is due once this many seconds and changes have passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SavePoint {
    pub seconds: u64,
    pub changes: u64,
}

impl SavePoint {
    pub(crate) fn usual() -> Vec<SavePoint> {
        [(3600, 1), (300, 100), (60, 10_000)].map(|(seconds, changes)| SavePoint { seconds, changes }).into()
    }
}

pub(crate) struct SavePoints;

impl Kind<Vec<SavePoint>> for SavePoints {
    const ARITY: Arity = Arity::List;

    fn parse(&self, text: &[u8], _: &Vec<SavePoint>) -> Parsed<Vec<SavePoint>> {
        let words: Vec<_> = text.split(|&byte| byte == b' ').filter(|word| !word.is_empty()).collect();
        let number = |word: &[u8]| str::from_utf8(word).ok()?.parse::<u64>().ok();
        let point = |pair: &[&[u8]]| {
            Some(SavePoint {
                seconds: number(pair[0]).filter(|&seconds| seconds > 0)?,
                changes: number(pair.get(1)?)?,
            })
        };
        words.chunks(2).map(point).collect::<Option<_>>().ok_or("Invalid save parameters".into())
    }

    fn render(&self, points: &Vec<SavePoint>) -> Vec<u8> {
        points
            .iter()
            .map(|point| format!("{} {}", point.seconds, point.changes))
            .collect::<Vec<_>>()
            .join(" ")
            .into()
    }

    fn values(&self) -> String {
        "pairs of seconds and changes".into()
    }
}

/// A name of up to this many bytes, which goes into nodes.conf and replies unquoted.
pub(crate) struct Label(pub usize);

impl Kind<String> for Label {
    fn parse(&self, text: &[u8], _: &String) -> Parsed<String> {
        let is_plain = text.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-._:%".contains(byte));
        if is_plain && text.len() <= self.0 {
            Ok(String::from_utf8_lossy(text).into())
        } else {
            Err(format!("it must be {}", self.values()))
        }
    }

    fn render(&self, name: &String) -> Vec<u8> {
        name.clone().into()
    }

    fn values(&self) -> String {
        format!("up to {} letters, digits and marks from -._:%", self.0)
    }
}

/// A name within `dir`. The text is Redis's refusal of a path.
pub(crate) struct Name(pub &'static str);

impl Kind<String> for Name {
    fn parse(&self, text: &[u8], _: &String) -> Parsed<String> {
        let name = str::from_utf8(text).map_err(|_| "the name must be UTF-8")?;
        if matches!(name, "" | "." | "..") || name.contains(['/', '\\', '\0']) {
            Err(self.0.into())
        } else {
            Ok(name.into())
        }
    }

    fn render(&self, name: &String) -> Vec<u8> {
        name.clone().into()
    }

    fn values(&self) -> String {
        "a name, not a path".into()
    }
}
