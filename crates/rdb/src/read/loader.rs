//! What each loading thread does: decode keys, and hand them to its sink.

use slotwise_store::{Key, Settings, UnixMs, Usage};

use super::fault::{Failure, Fault, Parsed, quoted};
use super::input::Input;
use super::sink::{DuplicateKey, Sink};
use super::value::Decoder;
use super::{Dialect, Loaded, Options};
use crate::format::opcode;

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

pub(super) struct Loader<'a, S> {
    sink: &'a mut S,
    now: UnixMs,
    decoder: Decoder<'a>,
    name: Vec<u8>,
    loaded: Loaded,
}

impl<'a, S: Sink> Loader<'a, S> {
    pub fn new(sink: &'a mut S, settings: &'a Settings, dialect: Dialect, options: Options) -> Self {
        Loader {
            sink,
            now: options.now,
            decoder: Decoder::new(settings, dialect, options.expired_before),
            name: Vec::new(),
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
        Ok(self.sink.take(db, key, entry)?)
    }

    pub fn finish(self) -> Result<Loaded, Failure> {
        self.sink.finish()?;
        Ok(self.loaded)
    }
}

impl From<DuplicateKey> for Failure {
    fn from(DuplicateKey(name): DuplicateKey) -> Failure {
        Fault::Damaged("the key appears twice in one database").in_key(&name)
    }
}
