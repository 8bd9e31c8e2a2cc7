//! Scripts and libraries as text, and what their first lines declare.

use std::sync::atomic::{AtomicU64, Ordering};

use sha1::{Digest, Sha1};
use slotwise_resp::split_words;

/// A whole error line, starting with its code.
pub type Failure = Vec<u8>;

/// A SHA-1 in lower-case hexadecimal.
pub type Sha = [u8; 40];

pub(crate) const BAD_NAME: &str = "ERR Library names can only contain letters, numbers, or underscores(_) and must be at least one character long";

pub fn sha1_hex(bytes: &[u8]) -> Sha {
    let digest = Sha1::digest(bytes);
    std::array::from_fn(|at| b"0123456789abcdef"[usize::from(digest[at / 2] >> (4 - at % 2 * 4) & 15)])
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags(u8);

impl Flags {
    pub const NO_WRITES: Flags = Flags(1);
    pub const ALLOW_OOM: Flags = Flags(1 << 1);
    pub const ALLOW_STALE: Flags = Flags(1 << 2);
    pub const NO_CLUSTER: Flags = Flags(1 << 3);
    pub const ALLOW_CROSS_SLOT: Flags = Flags(1 << 4);
    /// The script may touch only the keys that its call declares.
    pub const DECLARED_KEYS: Flags = Flags(1 << 5);

    /// In the order of their bits.
    const NAMES: [&str; 6] =
        ["no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys", "declared-keys"];

    pub(crate) fn with(self, is_name: impl Fn(&[u8]) -> bool) -> Option<Flags> {
        Flags::NAMES.iter().position(|name| is_name(name.as_bytes())).map(|bit| Flags(self.0 | 1 << bit))
    }

    #[inline]
    pub fn has(self, flag: Flags) -> bool {
        self.0 & flag.0 != 0
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        (0..).zip(Flags::NAMES).filter(move |(bit, _)| self.0 >> bit & 1 == 1).map(|(_, name)| name)
    }
}

/// Text that a [`Vm`](crate::Vm) compiles, and then knows by its number.
pub struct Code {
    pub(crate) id: u64,
    text: Box<[u8]>,
    shebang_len: usize,
}

impl Code {
    fn new(text: &[u8], shebang_len: usize) -> Code {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Code { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), text: text.into(), shebang_len }
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// Without the shebang, but with its line break, so that lines keep their numbers.
    pub fn lua(&self) -> &[u8] {
        &self.text[self.shebang_len..]
    }
}

pub struct Script {
    pub code: Code,
    pub sha: Sha,
    /// None without a shebang: such a script is only judged by the commands that it comes to call.
    pub flags: Option<Flags>,
}

impl Script {
    pub fn parse(text: &[u8]) -> Result<Script, Failure> {
        let (mut flags, mut shebang_len) = (None, 0);
        if text.starts_with(b"#!") {
            shebang_len = memchr::memchr(b'\n', text).ok_or("ERR Invalid script shebang")?;
            flags = Some(shebang_flags(&text[..shebang_len])?);
        }
        Ok(Script { code: Code::new(text, shebang_len), sha: sha1_hex(text), flags })
    }
}

fn shebang_flags(line: &[u8]) -> Result<Flags, Failure> {
    let words = split_words(line).map_err(|_| "ERR Invalid engine in script shebang")?;
    if words[0] != b"#!lua" {
        return Err([b"ERR Unexpected engine in script shebang: ", &words[0][..]].concat());
    }
    let mut flags = Flags::default();
    for word in &words[1..] {
        let unknown = || [b"ERR Unknown lua shebang option: ", &word[..]].concat();
        let names = word.strip_prefix(b"flags=").ok_or_else(unknown)?;
        for name in names.split(|&byte| byte == b',').filter(|_| !names.is_empty()) {
            let unknown = || [b"ERR Unexpected flag in script shebang: ", name].concat();
            flags = flags.with(|known| known == name).ok_or_else(unknown)?;
        }
    }
    Ok(flags)
}

pub struct Function {
    pub name: String,
    pub description: Option<Vec<u8>>,
    pub flags: Flags,
}

pub struct Library {
    pub code: Code,
    pub name: String,
    /// Empty until [`Vm::load`](crate::Vm::load) has run the code.
    pub functions: Vec<Function>,
}

impl Library {
    pub fn parse(text: &[u8]) -> Result<Library, Failure> {
        const INVALID: &str = "ERR Invalid library metadata";
        if !text.starts_with(b"#!") {
            return Err("ERR Missing library metadata".into());
        }
        let shebang_len = memchr::memchr(b'\n', text).ok_or(INVALID)?;
        let words = split_words(&text[..shebang_len]).map_err(|_| INVALID)?;
        let mut name = None;
        for word in &words[1..] {
            let Some((_, given)) =
                word.split_at_checked(5).filter(|(key, _)| key.eq_ignore_ascii_case(b"name="))
            else {
                return Err([b"ERR Invalid metadata value given: ", &word[..]].concat());
            };
            if name.replace(given).is_some() {
                return Err("ERR Invalid metadata value, name argument was given multiple times".into());
            }
        }
        let name = name.ok_or("ERR Library name was not given")?;
        let name = valid_name(name).ok_or(BAD_NAME)?;
        let engine = &words[0][2..];
        if !engine.eq_ignore_ascii_case(b"lua") {
            return Err([b"ERR Engine '", engine, b"' not found"].concat());
        }
        Ok(Library { code: Code::new(text, shebang_len), name: name.into(), functions: Vec::new() })
    }
}

pub(crate) fn valid_name(name: &[u8]) -> Option<&str> {
    let is_valid = !name.is_empty() && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    str::from_utf8(name).ok().filter(|_| is_valid)
}
