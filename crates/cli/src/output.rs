//! Standard output, and the choice of a layout for each reply.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;

use slotwise_resp::Frame;

use crate::connection::CHUNK_BYTES;
use crate::escape::printable;
use crate::failure::{Failure, Outcome};
use crate::format::{self, Strings};
use crate::options::Options;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Readable,
    Raw,
    Csv,
    Json(Strings),
}

pub struct Output<'a> {
    pub style: Style,
    pub is_terminal: bool,
    options: &'a Options,
    /// Not `Stdout`, which searches all that it writes for line ends.
    out: BufWriter<File>,
}

impl<'a> Output<'a> {
    pub fn new(options: &'a Options) -> Outcome<Self> {
        let file = File::from(io::stdout().as_fd().try_clone_to_owned().map_err(Failure::output)?);
        let is_terminal = file.is_terminal();
        let style = match options {
            Options { csv: true, .. } => Style::Csv,
            Options { json: true, .. } => Style::Json(Strings::Bytes),
            Options { quoted_json: true, .. } => Style::Json(Strings::Ascii),
            _ if options.no_raw || (is_terminal && !options.raw) => Style::Readable,
            _ => Style::Raw,
        };
        Ok(Output { style, is_terminal, options, out: BufWriter::with_capacity(CHUNK_BYTES, file) })
    }

    pub fn reply(&mut self, reply: &Frame) -> Outcome {
        let out = &mut self.out;
        match self.style {
            Style::Readable => format::readable(out, reply, 0),
            Style::Raw => format::raw(out, reply, self.options.element_delimiter.as_bytes()),
            Style::Csv => format::csv(out, reply),
            // JSON lets through the controls above ASCII.
            Style::Json(strings) if self.is_terminal => {
                let mut json = Vec::new();
                format::json(&mut json, reply, strings)
                    .and_then(|()| out.write_all(printable(json).as_bytes()))
            }
            Style::Json(strings) => format::json(out, reply, strings),
        }
        .map_err(Failure::output)?;
        self.write(if self.style == Style::Raw { &self.options.reply_delimiter } else { "\n" })
    }

    /// A reply that is a page of text, such as INFO's, which is shown unquoted in every style.
    pub fn page(&mut self, reply: &Frame) -> Outcome {
        let mut page = Vec::new();
        format::raw(&mut page, reply, self.options.element_delimiter.as_bytes()).map_err(Failure::output)?;
        if self.style == Style::Raw { self.write(page) } else { self.write(printable(page)) }
    }

    /// A push that nothing was waiting for.
    pub fn push(&mut self, push: &Frame) -> Outcome {
        match format::elements(push) {
            _ if !self.options.show_pushes.unwrap_or(self.is_terminal) => Ok(()),
            [Frame::Bulk(kind), Frame::Array(keys)]
                if kind == b"invalidate" && self.style == Style::Readable =>
            {
                let keys = keys.iter().filter_map(format::text).map(|key| format!("'{}'", printable(key)));
                self.write(format!("-> invalidate: {}\n", Vec::from_iter(keys).join(", ")))
            }
            _ => self.reply(push),
        }
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) -> Outcome {
        self.out.write_all(bytes.as_ref()).map_err(Failure::output)
    }

    pub fn flush(&mut self) -> Outcome {
        self.out.flush().map_err(Failure::output)
    }

    /// Writes and flushes.
    pub fn show(&mut self, bytes: impl AsRef<[u8]>) -> Outcome {
        self.write(bytes)?;
        self.flush()
    }
}
