//! MIGRATE. Like Redis's, it waits for the target while it holds its keys.

use std::time::Duration;

use slotwise_commands::table::{Begin, KeyFlags, KeySpec};
use slotwise_commands::{Args, Context, Error, Outcome};
use slotwise_config::Address;
use slotwise_store::{Access, Key, Keyspace};

use super::{Command, Family};
use crate::Engine;
use crate::migration::{Delivery, Failure, Shipment};
use crate::registry::Run::Shared;

const KEY_FLAGS: &str = "RW access delete";
const KEY_AT: usize = 3;
const OPTIONS_AT: usize = 6;
const DEFAULT_TIMEOUT_MS: u64 = 1000;

const LISTED_KEYS: KeySpec =
    KeySpec { begin: Begin::Keyword("KEYS", -2), ..KeySpec::range(0, -1, 1, "RW access delete incomplete") };

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family::new("generic", "keyspace dangerous", &[
    Command::new("migrate", -6, Shared(migrate)).flags("write").tips("nondeterministic_output")
        .key(KEY_AT, KEY_FLAGS).keys(LISTED_KEYS).find_keys_with(find_keys).doc(
            "2.6.0",
            "host port key destination-db timeout [COPY] [REPLACE] [AUTH password | AUTH2 username password] [KEYS key ...]",
            "Moves keys to another server. With KEYS, the first key is an empty string.",
        ),
]);

/// How many of the arguments after this option are credentials.
pub(crate) fn credential_count(option: &[u8]) -> usize {
    [&b"auth"[..], b"auth2"].iter().position(|name| option.eq_ignore_ascii_case(name)).map_or(0, |at| at + 1)
}

fn find_keys(request: Args, found: &mut dyn FnMut(usize, KeyFlags)) {
    let (flags, mut at) = (const { KeyFlags::parse(KEY_FLAGS) }, OPTIONS_AT);
    while let Some(option) = request.peek(at) {
        at += 1 + credential_count(option);
        if option.eq_ignore_ascii_case(b"keys") {
            if request.peek(KEY_AT).is_some_and(<[u8]>::is_empty) {
                (at..request.len()).for_each(|at| found(at, flags));
            }
            return;
        }
    }
    found(KEY_AT, flags);
}

struct Request<'a> {
    /// None if it could be no server's.
    address: Option<Address>,
    keys: Vec<Key<'a>>,
    keeps_keys: bool,
    delivery: Delivery<'a>,
}

impl<'a> Request<'a> {
    fn parse(args: &mut Args<'a>) -> Result<Request<'a>, Error> {
        let address = Address::parse(args.bytes()?, args.bytes()?).ok().flatten();
        let (mut keys, db, timeout) = (vec![args.key()?], args.integer(), args.integer());
        let (mut keeps_keys, mut replaces, mut user, mut password) = (false, false, None, None);
        while let Some(word) = args.word() {
            match &*word {
                b"COPY" => keeps_keys = true,
                b"REPLACE" => replaces = true,
                b"AUTH" => password = Some(args.bytes()?),
                b"AUTH2" => (user, password) = (Some(args.bytes()?), Some(args.bytes()?)),
                b"KEYS" if keys[0].name.is_empty() => keys = args.keys(args.len())?,
                b"KEYS" => {
                    return Err(Error::new(
                        "ERR When using MIGRATE KEYS option, the key argument must be set to the empty string",
                    ));
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        let timeout = u64::try_from(timeout?).ok().filter(|&ms| ms > 0).unwrap_or(DEFAULT_TIMEOUT_MS);
        let credentials = user.into_iter().chain(password).collect();
        let delivery = Delivery { db: db?, timeout: Duration::from_millis(timeout), credentials, replaces };
        Ok(Request { address, keys, keeps_keys, delivery })
    }
}

fn migrate(Context { db, reply, .. }: &mut Context, engine: &Engine, args: &mut Args) -> Outcome {
    let Request { address, mut keys, keeps_keys, delivery } = Request::parse(args)?;
    keys.retain(|&key| db.lookup(key, Access::Read).is_some());
    if keys.is_empty() {
        reply.status("NOKEY");
        return Ok(());
    }
    let entries: Vec<_> = keys.iter().map(|&key| db.peek(key).expect("it was just found")).collect();
    let shipment = Shipment { delivery: &delivery, entries: &entries, now: db.now() };
    let receipt = engine.ship(address.ok_or_else(|| error(Failure::Connecting))?, &shipment, db.settings());
    if !keeps_keys {
        delete(db, receipt.restored.iter().map(|&at| keys[at]));
    }
    receipt.failure.map_or(Ok(()), |failure| Err(error(failure)))?;
    reply.ok();
    Ok(())
}

fn delete<'a>(db: &mut Keyspace, keys: impl Iterator<Item = Key<'a>>) {
    let deleted: Vec<_> = keys.filter(|&key| db.delete(key)).collect();
    if !deleted.is_empty() {
        db.record(1 + deleted.len(), |out| {
            out.bulk("DEL");
            deleted.iter().for_each(|key| out.bulk(key.name));
        });
    }
}

fn error(failure: Failure) -> Error {
    match failure {
        Failure::Connecting => Error::new("IOERR error or timeout connecting to the client"),
        Failure::Writing => Error::new("IOERR error or timeout writing to target instance"),
        Failure::Reading => Error::new("IOERR error or timeout reading to target instance"),
        Failure::Refused(message) => Error::join(&[b"ERR Target instance replied with error: ", &message]),
    }
}
