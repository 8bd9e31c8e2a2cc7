//! Listing keys, and the cursor, options and reply that every scan has.

use slotwise_resp::{Case, Reply, glob_match, parse_integer};
use slotwise_store::{Cursor, EntryRef, Key, Type};

use crate::{Args, Context, Error, Outcome};

/// As with `strtoull`, spaces, signs and leading zeros pass. A plain negative number does not.
pub(crate) fn parse_cursor(text: &[u8]) -> Result<u64, Error> {
    let lenient = || match str::from_utf8(text.trim_ascii_start()).ok()? {
        signed if signed.starts_with("-+") => None,
        signed => match signed.strip_prefix('-') {
            Some(digits) => digits.parse().ok().map(u64::wrapping_neg),
            None => signed.parse().ok(),
        },
    };
    parse_integer(text)
        .map_or_else(lenient, |plain| plain.try_into().ok())
        .ok_or(Error::new("ERR invalid cursor"))
}

pub(crate) struct ScanOptions<'a> {
    pub count: usize,
    pattern: &'a [u8],
}

impl<'a> ScanOptions<'a> {
    /// Takes MATCH and COUNT. Other words go to `own_option`, which says whether the command knows them.
    pub fn parse(
        args: &mut Args<'a>,
        mut own_option: impl FnMut(&[u8], &mut Args<'a>) -> Result<bool, Error>,
    ) -> Result<Self, Error> {
        let mut options = ScanOptions { count: 10, pattern: b"*" };
        while let Some(word) = args.word() {
            match &*word {
                b"MATCH" => options.pattern = args.bytes()?,
                b"COUNT" => match args.integer()? {
                    count @ 1.. => options.count = count as usize,
                    _ => return Err(Error::SYNTAX),
                },
                word if own_option(word, args)? => {}
                b"NOVALUES" => return Err(Error::new("ERR NOVALUES option can only be used in HSCAN")),
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(options)
    }

    #[inline]
    pub fn matches(&self, name: &[u8]) -> bool {
        glob_match(self.pattern, name, Case::Sensitive)
    }
}

/// The body of a collection's scan. `page` gets the value and the cursor, and reads the options, since a missing
/// key leaves those unchecked. It writes what it finds, adds that to the count, and returns the next cursor.
#[inline]
pub(crate) fn scan_value<T: Type>(
    cx: &mut Context,
    args: &mut Args,
    page: impl FnOnce(T::View<'_>, u64, &mut Args, &mut Reply, &mut usize) -> Result<u64, Error>,
) -> Outcome {
    let (key, cursor) = (args.key()?, parse_cursor(args.bytes()?)?);
    let (start, mut len) = (cx.reply.mark(), 0);
    let next = cx.db.read::<T>(key)?.map_or(Ok(0), |value| page(value, cursor, args, cx.reply, &mut len))?;
    cx.reply.insert(start, |reply| reply_page(reply, next, len));
    Ok(())
}

/// Starts a scan's reply, to be followed by `len` values. A cursor of 0 ends the scan.
fn reply_page(reply: &mut Reply, cursor: u64, len: usize) {
    reply.array(2);
    reply.bulk(itoa::Buffer::new().format(cursor));
    reply.array(len);
}

pub(super) fn scan(cx: &mut Context, args: &mut Args) -> Outcome {
    let cursor = Cursor(parse_cursor(args.bytes()?)?);
    let mut type_name = None;
    let options = ScanOptions::parse(args, |word, args| {
        if word == b"TYPE" {
            type_name = Some(args.bytes()?);
        }
        Ok(word == b"TYPE")
    })?;
    let (start, now, mut expired) = (cx.reply.mark(), cx.db.expiry_time(), Vec::new());
    let (next, len) = write_keys(cx, cursor, options.count, |entry| {
        if entry.is_expired(now) {
            expired.push(entry.key().to_vec());
            return false;
        }
        type_name.is_none_or(|name| name.eq_ignore_ascii_case(entry.kind().name().as_bytes()))
            && options.matches(entry.key())
    });
    expired.iter().for_each(|name| cx.db.expire_if_due(Key::new(name)));
    cx.reply.insert(start, |reply| reply_page(reply, if next == Cursor::END { 0 } else { next.0 }, len));
    Ok(())
}

pub(super) fn keys(cx: &mut Context, args: &mut Args) -> Outcome {
    let (pattern, start, now) = (args.bytes()?, cx.reply.mark(), cx.db.expiry_time());
    // Most keys fail on the pattern's first few bytes.
    let (literal, mut len) = (pattern.split(|byte| b"*?[\\".contains(byte)).next().unwrap_or_default(), 0);
    cx.db.for_each_entry(|entry| {
        let key = entry.key();
        if key.iter().zip(literal).all(|(a, b)| a == b)
            && glob_match(pattern, key, Case::Sensitive)
            && !entry.is_expired(now)
        {
            cx.reply.bulk(key);
            len += 1;
        }
    });
    cx.reply.insert(start, |reply| reply.array(len));
    Ok(())
}

/// Reads about `count` keys and writes the wanted ones. Returns where to go on, and how many it wrote.
fn write_keys(
    cx: &mut Context,
    from: Cursor,
    count: usize,
    mut wanted: impl FnMut(EntryRef) -> bool,
) -> (Cursor, usize) {
    let mut written = 0;
    let next = cx.db.scan(from, count, |entry| {
        if wanted(entry) {
            cx.reply.bulk(entry.key());
            written += 1;
        }
    });
    (next, written)
}
