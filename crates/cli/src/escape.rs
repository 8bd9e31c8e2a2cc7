//! Ways to write a string that may hold any bytes.

use std::io::{self, Write};

fn hex(byte: u8) -> [u8; 2] {
    [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)])
}

/// Writes `text` between double quotes, with `escape` writing the bytes that are not `plain`.
fn enclose<W: Write>(
    out: &mut W,
    mut text: &[u8],
    plain: impl Fn(u8) -> bool,
    escape: impl Fn(&mut W, u8) -> io::Result<()>,
) -> io::Result<()> {
    out.write_all(b"\"")?;
    while let Some(at) = text.iter().position(|&byte| !plain(byte) || byte == b'"' || byte == b'\\') {
        out.write_all(&text[..at])?;
        match text[at] {
            byte @ (b'"' | b'\\') => out.write_all(&[b'\\', byte]),
            b'\n' => out.write_all(b"\\n"),
            b'\r' => out.write_all(b"\\r"),
            b'\t' => out.write_all(b"\\t"),
            8 => out.write_all(b"\\b"),
            byte => escape(out, byte),
        }?;
        text = &text[at + 1..];
    }
    out.write_all(text)?;
    out.write_all(b"\"")
}

/// ASCII that the prompt reads back as the same bytes.
pub fn quoted(out: &mut impl Write, text: &[u8]) -> io::Result<()> {
    let plain = |byte| matches!(byte, b' '..=b'~');
    enclose(out, text, plain, |out, byte| match (byte, hex(byte)) {
        (7, _) => out.write_all(b"\\a"),
        (_, [high, low]) => out.write_all(&[b'\\', b'x', high, low]),
    })
}

pub fn json(out: &mut impl Write, text: &[u8]) -> io::Result<()> {
    let plain = |byte| byte >= b' ';
    enclose(out, text, plain, |out, byte| match (byte, hex(byte)) {
        (12, _) => out.write_all(b"\\f"),
        (_, [high, low]) => out.write_all(&[b'\\', b'u', b'0', b'0', high, low]),
    })
}

/// JSON for the inside of the [`quoted`] form.
pub fn quoted_json(out: &mut impl Write, text: &[u8]) -> io::Result<()> {
    let mut ascii = Vec::new();
    quoted(&mut ascii, text)?;
    json(out, &ascii[1..ascii.len() - 1])
}

/// Keeps text, tabs and line ends, and spells out whatever else a terminal might obey.
pub fn printable(text: impl AsRef<[u8]>) -> String {
    let mut shown = String::with_capacity(text.as_ref().len());
    let spell = |shown: &mut String, bytes: &[u8]| {
        for &byte in bytes {
            shown.push_str("\\x");
            shown.extend(hex(byte).map(char::from));
        }
    };
    for chunk in text.as_ref().utf8_chunks() {
        let mut rest = chunk.valid();
        while let Some((at, control)) = rest.char_indices().find(|(_, letter)| letter.is_control()) {
            let end = at + control.len_utf8();
            if matches!(rest.as_bytes()[at..], [b'\n' | b'\t', ..] | [b'\r', b'\n', ..]) {
                shown.push_str(&rest[..end]);
            } else {
                shown.push_str(&rest[..at]);
                spell(&mut shown, &rest.as_bytes()[at..end]);
            }
            rest = &rest[end..];
        }
        shown.push_str(rest);
        spell(&mut shown, chunk.invalid());
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_text_reads_back() {
        let (bytes, mut line) = (Vec::from_iter(0..=255), Vec::new());
        quoted(&mut line, &bytes).unwrap();
        assert_eq!(slotwise_resp::split_words(&line), Ok(vec![bytes]));
    }

    #[test]
    fn controls_are_spelled_out() {
        assert_eq!(printable("é\t\r\n\x1b[2J\r\u{9b}\x7f"), "é\t\r\n\\x1b[2J\\x0d\\xc2\\x9b\\x7f");
        assert_eq!(printable(b"a\x9b"), "a\\x9b");
    }
}
