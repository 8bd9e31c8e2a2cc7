//! `--pipe`: sends standard input while reading the replies, in constant memory.

use std::io::{Read, stdin};
use std::os::fd::AsFd;

use slotwise_resp::Frame;

use crate::connection::{CHUNK_BYTES, Connection, Woken};
use crate::failure::{Failure, Outcome, warn};
use crate::options::Options;
use crate::session::Session;

struct Tally {
    /// Echoed after the input, whose commands are not counted, to tell which reply is the last.
    marker: Vec<u8>,
    replies: u64,
    errors: u64,
}

impl Tally {
    /// Returns whether the marker has come back.
    fn count(&mut self, connection: &mut Connection) -> Outcome<bool> {
        while let Some(reply) = connection.take()? {
            match reply {
                Frame::Bulk(text) if text == self.marker => return Ok(true),
                Frame::Push(_) => continue,
                Frame::Error(error) => {
                    warn(error);
                    self.errors += 1;
                }
                _ => {}
            }
            self.replies += 1;
        }
        Ok(false)
    }
}

pub fn pipe(session: &mut Session, options: &Options) -> Outcome {
    let marker = format!("{:032x}", fastrand::u128(..)).into_bytes();
    let mut tally = Tally { marker, replies: 0, errors: 0 };
    send_input(session.connection()?, &mut tally)?;
    session.output.show("All data transferred. Waiting for the last reply...\n")?;

    let limit = Some(options.pipe_timeout).filter(|limit| !limit.is_zero());
    loop {
        let connection = session.connection()?;
        if tally.count(connection)? {
            session.output.write("Last reply received from server.\n")?;
            break;
        }
        if connection.exchange(None, limit)? == Woken::Timeout {
            warn(format!("No replies for {} seconds: exiting.", options.pipe_timeout.as_secs_f64()));
            tally.errors += 1;
            break;
        }
    }
    session.output.show(format!("errors: {}, replies: {}\n", tally.errors, tally.replies))?;
    if tally.errors == 0 { Ok(()) } else { Err(Failure::Reported) }
}

fn send_input(connection: &mut Connection, tally: &mut Tally) -> Outcome {
    // Reads this large bypass Stdin's own buffer, which `poll` cannot see.
    let (input, mut chunk) = (stdin(), vec![0; CHUNK_BYTES]);
    loop {
        let wanted = (!connection.is_sending()).then(|| input.as_fd());
        if connection.exchange(wanted, None)? == Woken::Input {
            match input.lock().read(&mut chunk).map_err(Failure::input)? {
                0 => break,
                length => connection.queue(&chunk[..length]),
            }
        }
        tally.count(connection)?;
    }
    // The input may end in an inline command without its line end.
    connection.queue(b"\r\n");
    connection.queue_command(&[b"ECHO", &tally.marker[..]]);
    Ok(())
}
