//! `--scan`.

use std::os::unix::ffi::OsStrExt;

use slotwise_resp::Frame;

use crate::failure::{Failure, Outcome};
use crate::options::Options;
use crate::session::Session;
use crate::{format, terminal};

pub fn scan(session: &mut Session, options: &Options) -> Outcome {
    let (mut cursor, count) = (b"0".to_vec(), options.count.to_string());
    loop {
        let args: [&[u8]; _] =
            [b"SCAN", &cursor, b"MATCH", options.pattern.as_bytes(), b"COUNT", count.as_bytes()];
        let reply = session.ask(&args)?;
        let [Frame::Bulk(next), Frame::Array(keys)] = format::elements(&reply) else {
            return Err(Failure::Fatal("Error: SCAN's reply is not a cursor and keys".into()));
        };
        keys.iter().try_for_each(|key| session.output.reply(key))?;
        if next == b"0" {
            return Ok(());
        }
        cursor.clone_from(next);
        if options.interval.is_some() || session.output.is_terminal {
            session.output.flush()?;
        }
        options.interval.map_or(Ok(()), terminal::pause)?;
    }
}
