//! The layouts of a reply. None ends its last line.

use std::io::{self, Write};

use slotwise_resp::Frame;

use crate::escape::{self, printable};

/// The text of a string reply of any kind.
pub fn text(reply: &Frame) -> Option<&[u8]> {
    match reply {
        Frame::Status(text) | Frame::Bulk(text) => Some(text),
        Frame::Verbatim(text) => text.get("txt:".len()..),
        _ => None,
    }
}

/// The elements of a collection of any kind.
pub fn elements(reply: &Frame) -> &[Frame] {
    match reply {
        Frame::Array(items) | Frame::Set(items) | Frame::Push(items) | Frame::Map(items) => items,
        _ => &[],
    }
}

fn integer(out: &mut impl Write, number: impl itoa::Integer) -> io::Result<()> {
    out.write_all(itoa::Buffer::new().format(number).as_bytes())
}

fn joined<W: Write, T>(
    out: &mut W,
    items: impl IntoIterator<Item = T>,
    separator: &[u8],
    mut write: impl FnMut(&mut W, T) -> io::Result<()>,
) -> io::Result<()> {
    items.into_iter().enumerate().try_for_each(|(index, item)| {
        if index > 0 {
            out.write_all(separator)?;
        }
        write(out, item)
    })
}

/// For people. Lines after the first begin with `indent` spaces.
pub fn readable<W: Write>(out: &mut W, reply: &Frame, indent: usize) -> io::Result<()> {
    let (items, mark, per_entry, kind) = match reply {
        Frame::Bulk(text) => return escape::quoted(out, text),
        Frame::Status(_) | Frame::Verbatim(_) => {
            return out.write_all(printable(text(reply).unwrap_or_default()).as_bytes());
        }
        Frame::Error(text) => return write!(out, "(error) {}", printable(text)),
        Frame::Integer(number) => return write!(out, "(integer) {number}"),
        Frame::Double(text) => return write!(out, "(double) {}", printable(text)),
        Frame::BigNumber(text) => return write!(out, "(big number) {}", printable(text)),
        Frame::Boolean(truth) => return write!(out, "({truth})"),
        Frame::Null | Frame::NullBulk | Frame::NullArray => return out.write_all(b"(nil)"),
        Frame::Array(items) => (items, ')', 1, "array"),
        Frame::Push(items) => (items, ')', 1, "push"),
        Frame::Set(items) => (items, '~', 1, "set"),
        Frame::Map(items) => (items, '#', 2, "hash"),
    };
    let Some(width) = (items.len() / per_entry).checked_ilog10().map(|log| log as usize + 1) else {
        return write!(out, "(empty {kind})");
    };
    let (new_line, inner) = (format!("\n{:indent$}", ""), indent + width + 2);
    joined(out, (1u64..).zip(items.chunks(per_entry)), new_line.as_bytes(), |out, (number, entry)| {
        write!(out, "{number:width$}{mark} ")?;
        readable(out, &entry[0], inner)?;
        let Some(value) = entry.get(1) else { return Ok(()) };
        out.write_all(b" => ")?;
        if takes_several_lines(value) {
            write!(out, "\n{:inner$}", "")?;
        }
        readable(out, value, inner)
    })
}

fn takes_several_lines(reply: &Frame) -> bool {
    match (reply, elements(reply)) {
        (_, []) => false,
        (Frame::Map(_), [_, only]) | (_, [only]) => takes_several_lines(only),
        _ => true,
    }
}

pub fn raw<W: Write>(out: &mut W, reply: &Frame, delimiter: &[u8]) -> io::Result<()> {
    match reply {
        Frame::Status(_) | Frame::Bulk(_) | Frame::Verbatim(_) => {
            out.write_all(text(reply).unwrap_or_default())
        }
        Frame::Error(text) => out.write_all(text).and_then(|()| out.write_all(b"\n")),
        Frame::Integer(number) => integer(out, *number),
        Frame::Double(text) | Frame::BigNumber(text) => out.write_all(text),
        Frame::Boolean(truth) => write!(out, "({truth})"),
        Frame::Null | Frame::NullBulk | Frame::NullArray => Ok(()),
        Frame::Array(items) | Frame::Set(items) | Frame::Push(items) => {
            joined(out, items, delimiter, |out, item| raw(out, item, delimiter))
        }
        Frame::Map(items) => joined(out, items.chunks(2), delimiter, |out, pair| {
            joined(out, pair, b" ", |out, item| raw(out, item, delimiter))
        }),
    }
}

pub fn csv<W: Write>(out: &mut W, reply: &Frame) -> io::Result<()> {
    match reply {
        Frame::Status(_) | Frame::Bulk(_) | Frame::Verbatim(_) => {
            escape::quoted(out, text(reply).unwrap_or_default())
        }
        Frame::Error(text) => out.write_all(b"ERROR,").and_then(|()| escape::quoted(out, text)),
        Frame::Null | Frame::NullBulk | Frame::NullArray => out.write_all(b"NULL"),
        Frame::Array(items) | Frame::Set(items) | Frame::Push(items) | Frame::Map(items) => {
            joined(out, items, b",", csv)
        }
        Frame::Integer(_) | Frame::Double(_) | Frame::BigNumber(_) | Frame::Boolean(_) => {
            json(out, reply, Strings::Ascii)
        }
    }
}

/// What JSON's strings hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Strings {
    Bytes,
    Ascii,
}

pub fn json<W: Write>(out: &mut W, reply: &Frame, strings: Strings) -> io::Result<()> {
    let string = |out: &mut W, text: &[u8]| match strings {
        Strings::Bytes => escape::json(out, text),
        Strings::Ascii => escape::quoted_json(out, text),
    };
    match reply {
        Frame::Status(_) | Frame::Bulk(_) | Frame::Verbatim(_) => {
            string(out, text(reply).unwrap_or_default())
        }
        Frame::Error(text) => out.write_all(b"error:").and_then(|()| string(out, text)),
        Frame::Integer(number) => integer(out, *number),
        Frame::Double(text) | Frame::BigNumber(text) => out.write_all(printable(text).as_bytes()),
        Frame::Boolean(truth) => write!(out, "{truth}"),
        Frame::Null | Frame::NullBulk | Frame::NullArray => out.write_all(b"null"),
        Frame::Array(items) | Frame::Set(items) | Frame::Push(items) => {
            out.write_all(b"[")?;
            joined(out, items, b",", |out, item| json(out, item, strings))?;
            out.write_all(b"]")
        }
        Frame::Map(items) => {
            out.write_all(b"{")?;
            joined(out, items.chunks(2), b",", |out, pair| {
                // JSON's keys are strings.
                let quote: &[u8] = if text(&pair[0]).is_some() { b"" } else { b"\"" };
                out.write_all(quote)?;
                json(out, &pair[0], strings)?;
                out.write_all(quote)?;
                out.write_all(b":")?;
                json(out, &pair[1], strings)
            })?;
            out.write_all(b"}")
        }
    }
}
