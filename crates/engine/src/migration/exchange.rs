//! One MIGRATE on the wire.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::time::Duration;

use slotwise_config::Config;
use slotwise_resp::{BLOB_MIN_BYTES, Reply};
use slotwise_store::{EntryRef, UnixMs};

use crate::Link;

/// Requests leave in pieces of about this size, so the target restores some keys while others are encoded.
const PIECE_BYTES: usize = 32 * 1024;
const MAX_ANSWER_BYTES: u64 = 16 * 1024;

/// How keys are to reach their target.
pub(crate) struct Delivery<'a> {
    pub db: i64,
    pub timeout: Duration,
    /// The arguments of AUTH, or none.
    pub credentials: Vec<&'a [u8]>,
    pub replaces: bool,
}

pub(crate) struct Shipment<'a> {
    pub delivery: &'a Delivery<'a>,
    pub entries: &'a [EntryRef<'a>],
    pub now: UnixMs,
}

pub(crate) enum Failure {
    Connecting,
    Writing,
    Reading,
    /// With the target's error.
    Refused(Vec<u8>),
}

#[derive(Default)]
pub(crate) struct Receipt {
    /// The places in the shipment of the keys that the target has confirmed.
    pub restored: Vec<usize>,
    /// The first.
    pub failure: Option<Failure>,
    /// Each request has had its answer, and nothing else has come.
    pub(super) is_in_step: bool,
    /// The link broke before any key was answered for, as one does that the target had closed.
    pub(super) was_stale: bool,
}

impl From<Failure> for Receipt {
    fn from(failure: Failure) -> Receipt {
        Receipt { failure: Some(failure), ..Receipt::default() }
    }
}

impl Shipment<'_> {
    /// `selected` is the database that the link is known to be in.
    pub(super) fn send(&self, link: &mut dyn Link, selected: Option<i64>, config: &Config) -> Receipt {
        let (mut out, opening_count) = self.opening(selected);
        let written =
            link.set_timeout(self.delivery.timeout).and_then(|()| self.write(link, &mut out, config));
        match written {
            Ok(()) => read_answers(link, opening_count, self.entries.len()),
            Err(error) => Receipt { was_stale: is_breakage(&error), ..Failure::Writing.into() },
        }
    }

    /// The requests that come before the keys, and how many they are.
    fn opening(&self, selected: Option<i64>) -> (Reply, usize) {
        let Delivery { db, credentials, .. } = self.delivery;
        let (mut out, logs_in, selects) = (Reply::default(), !credentials.is_empty(), selected != Some(*db));
        if logs_in {
            out.array(1 + credentials.len());
            out.bulk("AUTH");
            credentials.iter().for_each(|word| out.bulk(word));
        }
        if selects {
            out.array(2);
            out.bulk("SELECT");
            out.bulk(db.to_string());
        }
        (out, usize::from(logs_in) + usize::from(selects))
    }

    fn write(&self, link: &mut dyn Link, out: &mut Reply, config: &Config) -> io::Result<()> {
        for (written, &entry) in (1..).zip(self.entries) {
            self.encode(entry, out, config);
            if out.len() >= PIECE_BYTES || written == self.entries.len() {
                out.pieces().try_for_each(|piece| link.write_all(piece))?;
                out.clear(2 * PIECE_BYTES);
            }
        }
        Ok(())
    }

    fn encode(&self, entry: EntryRef, out: &mut Reply, config: &Config) {
        out.array(4 + usize::from(self.delivery.replaces));
        out.bulk(if config.cluster_enabled { "RESTORE-ASKING" } else { "RESTORE" });
        out.bulk(entry.key());
        match entry.deadline() {
            Some(deadline) => out.bulk(deadline.saturating_sub(self.now).max(1).to_string()),
            None => out.bulk("0"),
        }
        match slotwise_rdb::dump(entry, config.rdbcompression) {
            payload if payload.len() >= BLOB_MIN_BYTES => out.blob(&payload.into()),
            payload => out.bulk(payload),
        }
        if self.delivery.replaces {
            out.bulk("REPLACE");
        }
    }
}

fn read_answers(link: impl Read, opening_count: usize, key_count: usize) -> Receipt {
    let (mut link, mut line, mut receipt) = (BufReader::new(link), Vec::new(), Receipt::default());
    // After a refused SELECT, a key that is confirmed is in some other database.
    let mut is_opened = true;
    for at in 0..opening_count + key_count {
        let key = at.checked_sub(opening_count);
        match read_answer(&mut link, &mut line) {
            Ok(Ok(())) => receipt.restored.extend(key.filter(|_| is_opened)),
            Ok(Err(message)) => {
                is_opened &= key.is_some();
                receipt.failure.get_or_insert_with(|| Failure::Refused(message.into()));
            }
            Err(error) => {
                receipt.was_stale = at <= opening_count && is_breakage(&error);
                receipt.failure.get_or_insert(Failure::Reading);
                return receipt;
            }
        }
    }
    Receipt { is_in_step: link.buffer().is_empty(), ..receipt }
}

/// Nothing but OK is a confirmation, so a target that speaks another protocol makes no key vanish.
fn read_answer(link: impl BufRead, line: &mut Vec<u8>) -> io::Result<Result<(), &[u8]>> {
    line.clear();
    link.take(MAX_ANSWER_BYTES).read_until(b'\n', line)?;
    match &line[..] {
        b"+OK\r\n" => Ok(Ok(())),
        [b'-', message @ .., b'\r', b'\n'] => Ok(Err(message)),
        [] => Err(ErrorKind::UnexpectedEof.into()),
        _ => Err(ErrorKind::InvalidData.into()),
    }
}

/// After a timeout the target may yet restore the keys, so they are not sent again.
fn is_breakage(error: &io::Error) -> bool {
    !matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::WouldBlock)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_ok_in_its_place_confirms_a_key() {
        let mut rng = fastrand::Rng::with_seed(1);
        let answers = ["+OK\r\n", "+OK\r\n", "-ERR no\r\n", ":1\r\n", "HTTP/1.1 400\r\n", "\n"];
        for _ in 0..20_000 {
            let given: Vec<_> = (0..rng.usize(..7)).map(|_| rng.choice(answers).unwrap()).collect();
            let (opening_count, key_count) = (rng.usize(..3), rng.usize(1..4));
            let wire = given.concat() + rng.choice(["", "+OK", "-ERR"]).unwrap();
            let receipt = read_answers(wire.as_bytes(), opening_count, key_count);
            let is_ok = |at: usize| given.get(at) == Some(&"+OK\r\n");
            let is_reached = |at: usize| given[..at].iter().all(|answer| answer.starts_with(['+', '-']));
            let confirmed = (0..key_count).filter(|key| {
                (0..opening_count).all(is_ok) && is_ok(opening_count + key) && is_reached(opening_count + key)
            });
            assert_eq!(receipt.restored, Vec::from_iter(confirmed), "{wire:?}");
            assert_eq!(receipt.failure.is_none(), receipt.restored.len() == key_count, "{wire:?}");
        }
    }

    #[test]
    fn an_endless_answer_is_cut_off() {
        assert!(matches!(read_answers(io::repeat(b'-'), 0, 1).failure, Some(Failure::Reading)));
    }
}
