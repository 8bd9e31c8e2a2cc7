//! What each loading thread does: decode keys, and hand them to their shards a batch at a time.

use std::sync::Mutex;

use slotwise_store::{Arrivals, Key, Settings, Shard, UnixMs, Usage, shard_of_slot};

use super::fault::{Failure, Fault, Parsed, quoted};
use super::input::Input;
use super::value::Decoder;
use super::{Dialect, Loaded, Options};
use crate::format::opcode;

/// A shard is locked once for this many keys.
const BATCH_KEYS: usize = 256;

/// What comes before the name of a key.
pub(super) struct Preamble {
    deadline: Option<UnixMs>,
    usage: Usage,
    pub value_type: u8,
}

impl Preamble {
    #[inline]
    pub fn read(input: &mut impl Input) -> Parsed<Preamble> {
        let (mut deadline_ms, mut usage) = (-1, Usage::IdleSeconds(0));
        loop {
            match input.byte()? {
                opcode::DEADLINE_MS => deadline_ms = input.signed::<8>()?,
                opcode::DEADLINE_SECONDS => deadline_ms = input.signed::<4>()? * 1000,
                opcode::IDLE => usage = Usage::IdleSeconds(input.length()?),
                opcode::FREQUENCY => usage = Usage::Frequency(input.byte()?),
                opcode::KEY_METADATA => return Err(Fault::Module(None)),
                value_type => {
                    let deadline = (deadline_ms != -1).then_some(deadline_ms.max(0) as UnixMs);
                    return Ok(Preamble { deadline, usage, value_type });
                }
            }
        }
    }
}

/// Whole keys of one database, and their place in the file.
pub(super) struct Run<Bytes> {
    pub db: usize,
    pub offset: u64,
    pub bytes: Bytes,
}

pub(super) struct Loader<'a> {
    shards: &'a [Mutex<&'a mut Shard>],
    now: UnixMs,
    decoder: Decoder<'a>,
    name: Vec<u8>,
    /// One for each shard, all of database `db`.
    waiting: Vec<Arrivals>,
    db: usize,
    loaded: Loaded,
}

impl<'a> Loader<'a> {
    pub fn new(
        shards: &'a [Mutex<&'a mut Shard>],
        settings: &'a Settings,
        dialect: Dialect,
        options: Options,
    ) -> Self {
        Loader {
            shards,
            now: options.now,
            decoder: Decoder::new(settings, dialect, options.expired_before),
            name: Vec::new(),
            waiting: shards.iter().map(|_| Arrivals::default()).collect(),
            db: 0,
            loaded: Loaded::default(),
        }
    }

    pub fn run(&mut self, Run { db, offset, bytes }: Run<impl AsRef<[u8]>>) -> Result<(), Failure> {
        let mut rest = bytes.as_ref();
        let end = offset + rest.len() as u64;
        while !rest.is_empty() {
            let offset = end - rest.len() as u64;
            self.key(&mut rest, db, offset)?;
        }
        Ok(())
    }

    #[inline]
    pub fn key(&mut self, input: &mut impl Input, db: usize, offset: u64) -> Result<(), Failure> {
        if db != self.db {
            self.deliver_all()?;
            self.db = db;
        }
        let Preamble { deadline, usage, value_type } =
            Preamble::read(input).map_err(|fault| fault.at(offset))?;
        let key = Key::new(input.string_into(&mut self.name).map_err(|fault| fault.at(offset))?);
        self.decoder.expired_fields = 0;
        let entry = self.decoder.value(input, value_type, key, deadline);
        let entry = entry.map_err(|fault| fault.in_key(key.name).at(offset))?;
        if deadline.is_some_and(|deadline| deadline < self.decoder.expired_before) {
            self.loaded.expired += 1;
            return Ok(());
        }
        self.loaded.expired += self.decoder.expired_fields;
        if entry.view().is_spent() {
            if self.decoder.expired_fields == 0 {
                tracing::warn!("Leaving out key {} of database {db}, which holds nothing", quoted(key.name));
            }
            return Ok(());
        }
        self.loaded.keys += 1;
        entry.view().set_usage(self.now, usage);
        let shard = shard_of_slot(key.address.slot(), self.shards.len());
        if self.waiting[shard].push(key, entry) >= BATCH_KEYS { self.deliver(shard) } else { Ok(()) }
    }

    fn deliver(&mut self, shard: usize) -> Result<(), Failure> {
        let mut locked = self.shards[shard].lock().expect("no loader panics");
        let admitted = locked.admit(self.db, &mut self.waiting[shard]);
        admitted.map_err(|name| Fault::Damaged("the key appears twice in one database").in_key(&name))
    }

    fn deliver_all(&mut self) -> Result<(), Failure> {
        (0..self.shards.len()).try_for_each(|shard| self.deliver(shard))
    }

    pub fn finish(mut self) -> Result<Loaded, Failure> {
        self.deliver_all().map(|()| self.loaded)
    }
}
