//! `maxmemory-clients`.

use crate::kinds::{Kind, Memory, Parsed};

/// An amount of memory, which may be given as a part of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Share {
    Bytes(usize),
    Percent(usize),
}

impl Share {
    pub fn bytes_of(self, whole: usize) -> usize {
        match self {
            Share::Bytes(bytes) => bytes,
            Share::Percent(percent) => whole / 100 * percent,
        }
    }
}

pub(crate) struct MemoryOrPercent;

impl Kind<Share> for MemoryOrPercent {
    fn parse(&self, text: &[u8], _: &Share) -> Parsed<Share> {
        let share = match text.strip_suffix(b"%") {
            Some(digits) => {
                str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()).map(Share::Percent)
            }
            None => Memory(0, i64::MAX).parse(text, &0).ok().map(Share::Bytes),
        };
        match share.ok_or("argument must be a memory or percent value")? {
            Share::Percent(101..) => Err("percentage argument must be less or equal to 100".into()),
            share => Ok(share),
        }
    }

    fn render(&self, share: &Share) -> Vec<u8> {
        match share {
            Share::Bytes(bytes) => bytes.to_string().into(),
            Share::Percent(percent) => format!("{percent}%").into(),
        }
    }

    fn values(&self) -> String {
        "a size, or 0% to 100%".into()
    }
}
