//! How a command that finds nothing asks to be run again later.

use std::time::Duration;

use slotwise_resp::parse_integer;
use slotwise_store::{Key, Kind, UnixMs};

use crate::number::LongDouble;
use crate::{Args, Context, Error};

/// What WAIT and WAITAOF ask for.
#[derive(Clone, Copy)]
pub struct Acks {
    pub replicas: usize,
    /// For WAITAOF, whether this server's own log must have synced.
    pub local: Option<bool>,
}

pub struct Wait {
    /// Without any, the wait is for replicas: for these acknowledgements, or before a shutdown.
    pub keys: Vec<Box<[u8]>>,
    pub acks: Option<Acks>,
    /// The command runs again when one of the keys changes and holds this kind of value.
    pub kind: Kind,
    /// And, if this is set, when one stops holding it.
    pub ends_with_key: bool,
    pub timeout: Option<Duration>,
    /// When it should also run again because time alone may give it something.
    pub retry_at: Option<UnixMs>,
    /// The arguments after its name for later runs, if some meant "from now on".
    pub retry_with: Option<Vec<Vec<u8>>>,
}

impl Wait {
    pub fn new(keys: &[Key], kind: Kind, timeout: Option<Duration>) -> Wait {
        Wait {
            keys: keys.iter().map(|key| key.name.into()).collect(),
            acks: None,
            kind,
            ends_with_key: false,
            timeout,
            retry_at: None,
            retry_with: None,
        }
    }

    pub fn without_keys(timeout: Option<Duration>) -> Wait {
        Wait::new(&[], Kind::String, timeout)
    }
}

impl Context<'_> {
    /// Makes the client wait, in place of any reply; at the timeout it gets a null array.
    /// Where nothing may block, as in a transaction, this returns false and the command must reply now.
    #[must_use]
    pub fn wait(&mut self, wait: Wait) -> bool {
        if self.may_wait {
            self.waiting = Some(wait);
        }
        self.may_wait
    }
}

/// Takes a timeout in seconds, which may have a fraction. Zero means none.
pub(crate) fn timeout_seconds(args: &mut Args) -> Result<Option<Duration>, Error> {
    let text = args.bytes()?;
    // Whole seconds are usual, and far quicker to read than a long double.
    let millis = parse_integer(text)
        .map(|seconds| i128::from(seconds) * 1000)
        .or_else(|| Some(LongDouble::parse(text)?.ceil_times(1000)))
        .ok_or(Error::new("ERR timeout is not a float or out of range"))?;
    if millis < 0 {
        return Err(Error::new("ERR timeout is negative"));
    }
    let millis = i64::try_from(millis).map_err(|_| Error::new("ERR timeout is out of range"))?;
    Ok((millis > 0).then(|| Duration::from_millis(millis as u64)))
}

/// Takes a timeout in milliseconds. Zero means none.
pub fn timeout_millis(args: &mut Args, now: UnixMs) -> Result<Option<Duration>, Error> {
    match args.integer_or(Error::new("ERR timeout is not an integer or out of range"))? {
        ..0 => Err(Error::new("ERR timeout is negative")),
        0 => Ok(None),
        ms if ms.checked_add_unsigned(now).is_none() => Err(Error::new("ERR timeout is out of range")),
        ms => Ok(Some(Duration::from_millis(ms as u64))),
    }
}
