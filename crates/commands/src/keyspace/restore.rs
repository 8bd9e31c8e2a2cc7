//! RESTORE: a key from what DUMP made of it, here or on Redis or Valkey.

use slotwise_rdb::RestoreError;
use slotwise_store::Access;

use super::object::counts_uses;
use super::relocate::put;
use crate::journal::{self, Given};
use crate::{Args, Context, Error, Outcome};

const BAD_IDLE_TIME: Error = Error::new("ERR Invalid IDLETIME value, must be >= 0");
const BAD_FREQUENCY: Error = Error::new("ERR Invalid FREQ value, must be >= 0 and <= 255");
const BAD_TTL: Error = Error::new("ERR Invalid TTL value, must be >= 0");

#[derive(Default)]
struct Options {
    replace: bool,
    ttl_is_deadline: bool,
    idle_seconds: Option<u64>,
    frequency: Option<u8>,
}

impl Options {
    fn parse(args: &mut Args) -> Result<Options, Error> {
        let mut options = Options::default();
        while let Some(word) = args.word() {
            match &*word {
                b"REPLACE" => options.replace = true,
                b"ABSTTL" => options.ttl_is_deadline = true,
                b"IDLETIME" if options.frequency.is_none() => {
                    options.idle_seconds = Some(args.integer()?.try_into().or(Err(BAD_IDLE_TIME))?);
                }
                b"FREQ" if options.idle_seconds.is_none() => {
                    options.frequency = Some(args.integer()?.try_into().or(Err(BAD_FREQUENCY))?);
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(options)
    }
}

pub(super) fn restore(cx: &mut Context, args: &mut Args) -> Outcome {
    let (key, ttl, payload) = (args.key()?, args.integer(), args.text()?);
    let given = Given(args.clone(), args.len());
    let (options, now) = (Options::parse(args)?, cx.db.now());
    if !options.replace && cx.db.lookup(key, Access::Check).is_some() {
        return Err(Error::new("BUSYKEY Target key name already exists."));
    }
    let deadline = match u64::try_from(ttl?).or(Err(BAD_TTL))? {
        0 => None,
        deadline if options.ttl_is_deadline => Some(deadline),
        ttl if now + ttl > i64::MAX as u64 => return Err(Error::expire_time("restore")),
        ttl => Some(now + ttl),
    };
    let entry =
        slotwise_rdb::restore(payload.bytes, key, cx.db.settings(), now).map_err(|error| match error {
            RestoreError::VersionOrChecksum => Error::new("ERR DUMP payload version or checksum are wrong"),
            RestoreError::BadData => Error::new("ERR Bad data format"),
        })?;
    if deadline.is_some_and(|deadline| cx.db.has_passed(deadline)) {
        journal::discard(&mut cx.db, key);
    } else {
        put(&mut cx.db, "restore", key, entry.with_deadline(deadline));
        if let (Some(deadline), false) = (deadline, options.ttl_is_deadline) {
            journal::record(&mut cx.db, ("RESTORE", key, deadline, payload, given, "ABSTTL"));
        }
        match (options.idle_seconds, options.frequency, cx.db.peek(key)) {
            (Some(seconds), _, Some(entry)) if !counts_uses(cx) => entry.set_idle_seconds(now, seconds),
            (_, Some(counter), Some(entry)) if counts_uses(cx) => entry.set_frequency(now, counter),
            _ => {}
        }
    }
    cx.reply.ok();
    Ok(())
}
