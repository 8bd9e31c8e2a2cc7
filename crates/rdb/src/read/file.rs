//! Loading a file in parallel.
//!
//! The calling thread reads, keeps the checksum, and cuts what is buffered into runs of whole keys. Any thread may
//! decode a run, and the caller does so itself when the others are behind. A key that the skim passes over, or that is
//! not wholly in the buffer, is decoded as it is read, so a large value is never held twice.

use std::io::{self, BufRead};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use crossbeam_channel::{Receiver, Sender};
use crossbeam_utils::CachePadded;
use slotwise_store::{Settings, Shard, UnixMs};

use super::fault::{Failure, Fault, Parsed, ensure};
use super::input::Input;
use super::loader::{Loader, Run};
use super::sink::{Filling, Sink};
use super::source::Source;
use super::{Dialect, is_right, skim};
use crate::format::{HEADER_BYTES, opcode, version};

/// A shorter run is not worth another thread's waking.
const MIN_SHARED_BYTES: usize = 4096;
/// Old files have a field for every cached script.
const MAX_AUX_FIELDS: usize = 64;
/// One reader cannot keep more threads busy.
const MAX_THREADS: usize = 32;

#[derive(Clone, Copy)]
pub struct Options {
    pub now: UnixMs,
    /// Keys and fields with an earlier deadline are left out.
    pub expired_before: UnixMs,
    /// The caller's included.
    pub threads: usize,
}

#[derive(Debug, Default)]
pub struct Loaded {
    pub keys: u64,
    /// Keys that were left out, and fields that were left out of other keys.
    pub expired: u64,
    /// The source of each library.
    pub functions: Vec<Vec<u8>>,
    /// The names and values of its first aux fields.
    pub aux: Vec<(Vec<u8>, Vec<u8>)>,
}

#[derive(Clone, Copy)]
struct Header {
    dialect: Dialect,
    version: u32,
}

impl Header {
    fn read(input: &mut impl Input) -> Parsed<Header> {
        let bytes: [u8; HEADER_BYTES] = input.array()?;
        let (dialect, digits, known) = match (bytes.strip_prefix(b"REDIS"), bytes.strip_prefix(b"VALKEY")) {
            (Some(digits), _) => (Dialect::Redis, digits, 1..=version::LATEST),
            (_, Some(digits)) => (Dialect::Valkey, digits, version::VALKEY..=version::VALKEY),
            _ => return Err(Fault::NotRdb),
        };
        match str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()) {
            Some(version) if known.contains(&version) => Ok(Header { dialect, version }),
            Some(version) => Err(Fault::UnknownVersion(version)),
            None => Err(Fault::NotRdb),
        }
    }
}

/// The names and values of the aux fields at the head of a file. It reads no further.
pub fn read_aux(reader: &mut impl BufRead) -> io::Result<Vec<(Vec<u8>, Vec<u8>)>> {
    fn read(input: &mut impl Input) -> Parsed<Vec<(Vec<u8>, Vec<u8>)>> {
        Header::read(input)?;
        let mut fields = Vec::new();
        while input.peek()? == opcode::AUX {
            input.consume(1);
            fields.push((input.string()?, input.string()?));
        }
        Ok(fields)
    }
    let mut ignore_progress = |_| {};
    let mut source = Source::new(reader, &mut ignore_progress);
    let fields = read(&mut source).map_err(|fault| fault.at(source.offset()))?;
    source.settle()?;
    Ok(fields)
}

/// Loads a file into all of a server's shards, which start empty and hold a part of it after an error. It takes
/// nothing from `reader` past the file's end, and tells `progress` the bytes read so far about once a megabyte.
/// The reader's buffer should be a megabyte too, since work is shared out a bufferful at a time.
pub fn load(
    reader: &mut impl BufRead,
    shards: &mut [Option<Box<Shard>>],
    options: Options,
    progress: &mut dyn FnMut(u64),
) -> io::Result<Loaded> {
    let shards: Vec<_> = shards.iter_mut().map(|shard| shard.as_deref_mut().expect("it is held")).collect();
    let (settings, db_count) = (shards[0].settings.clone(), shards[0].db_count());
    let shards: Vec<_> = shards.into_iter().map(Mutex::new).collect();
    scan(reader, &settings, db_count, || Filling::new(&shards), options, progress).map(|(loaded, _)| loaded)
}

/// Reads a file as [`load`] does, but into a sink for each thread, and returns those too.
pub fn scan<S: Sink>(
    reader: &mut impl BufRead,
    settings: &Settings,
    db_count: usize,
    new_sink: impl Fn() -> S,
    options: Options,
    progress: &mut dyn FnMut(u64),
) -> io::Result<(Loaded, Vec<S>)> {
    let mut source = Source::new(reader, progress);
    let header = Header::read(&mut source).map_err(|fault| fault.at(0))?;
    let (helper_count, has_failed) = (options.threads.clamp(1, MAX_THREADS) - 1, &AtomicBool::new(false));
    let mut sinks: Vec<_> = (0..=helper_count).map(|_| CachePadded::new(new_sink())).collect();
    let mut loaders =
        sinks.iter_mut().map(|sink| Loader::new(&mut **sink, settings, header.dialect, options));
    let mut loader = loaders.next().expect("there is one for this thread");

    let outcomes = thread::scope(|scope| -> io::Result<Vec<_>> {
        let (queue, runs) = crossbeam_channel::bounded(2 * helper_count);
        let mut helpers = Vec::new();
        for loader in loaders {
            let runs = runs.clone();
            let help = move || drain(loader, &runs).inspect_err(|_| has_failed.store(true, Relaxed));
            helpers.push(thread::Builder::new().name("load".into()).spawn_scoped(scope, help)?);
        }
        let file = File { source, header, db: 0, db_count, found: Loaded::default() };
        let own = file.read(&mut loader, queue, has_failed);
        let own = own
            .and_then(|Loaded { functions, aux, .. }| Ok(Loaded { functions, aux, ..drain(loader, &runs)? }));
        let others = helpers.into_iter().map(|helper| helper.join().expect("no loader panics"));
        Ok([own].into_iter().chain(others).collect())
    })?;
    Ok((sum(outcomes)?, sinks.into_iter().map(CachePadded::into_inner).collect()))
}

fn drain(mut loader: Loader<impl Sink>, runs: &Receiver<Run<Vec<u8>>>) -> Result<Loaded, Failure> {
    runs.iter().try_for_each(|run| loader.run(run))?;
    loader.finish()
}

/// Of several failures it gives the first in the file, since the others may follow from that.
fn sum(outcomes: Vec<Result<Loaded, Failure>>) -> Result<Loaded, Failure> {
    let (mut total, mut failures) = (Loaded::default(), Vec::new());
    for outcome in outcomes {
        match outcome {
            Ok(Loaded { keys, expired, functions, aux }) => {
                total.aux.extend(aux);
                total.keys += keys;
                total.expired += expired;
                total.functions.extend(functions);
            }
            Err(failure) => failures.push(failure),
        }
    }
    failures.into_iter().min_by_key(Failure::offset).map_or(Ok(total), Err)
}

struct File<'a, R> {
    source: Source<'a, R>,
    header: Header,
    db: usize,
    db_count: usize,
    found: Loaded,
}

enum Next {
    Keys,
    Record,
    End,
}

impl<R: BufRead> File<'_, R> {
    /// Reads to the end, or until another thread has failed. Returns what is not a key.
    fn read(
        mut self,
        loader: &mut Loader<impl Sink>,
        queue: Sender<Run<Vec<u8>>>,
        has_failed: &AtomicBool,
    ) -> Result<Loaded, Failure> {
        while !has_failed.load(Relaxed) {
            let offset = self.source.offset();
            match self.other_record().map_err(|fault| fault.at(offset))? {
                Next::Keys => self.keys(loader, &queue)?,
                Next::Record => {}
                Next::End => break,
            }
        }
        Ok(self.found)
    }

    fn keys(&mut self, loader: &mut Loader<impl Sink>, queue: &Sender<Run<Vec<u8>>>) -> Result<(), Failure> {
        let (db, offset) = (self.db, self.source.offset());
        let buffered = self.source.fill_buf().map_err(|error| Fault::from(error).at(offset))?;
        let len = skim::whole_keys(buffered);
        if len == 0 {
            return loader.key(&mut self.source, db, offset);
        }
        let bytes = &buffered[..len];
        if len < MIN_SHARED_BYTES || queue.is_full() {
            loader.run(Run { db, offset, bytes })?;
        } else {
            queue.send(Run { db, offset, bytes: bytes.to_vec() }).expect("this thread has a receiver too");
        }
        self.source.consume(len);
        Ok(())
    }

    /// Takes the next record unless it is a key.
    fn other_record(&mut self) -> Parsed<Next> {
        let input = &mut self.source;
        let record = match input.peek()? {
            opcode::KEY_METADATA if self.header.dialect == Dialect::Valkey => return Err(Fault::SlotImport),
            ..=opcode::KEY_METADATA
            | opcode::IDLE
            | opcode::FREQUENCY
            | opcode::DEADLINE_MS
            | opcode::DEADLINE_SECONDS => return Ok(Next::Keys),
            _ => input.byte()?,
        };
        match record {
            opcode::SLOT_INFO => _ = (input.length()?, input.length()?, input.length()?),
            opcode::RESIZE_DB => _ = (input.length()?, input.length()?),
            opcode::AUX => {
                self.found.aux.push((input.string()?, input.string()?));
                self.found.aux.truncate(MAX_AUX_FIELDS);
            }
            opcode::FUNCTION => self.found.functions.push(input.string()?),
            opcode::FUNCTION_PRERELEASE => return Err(Fault::PrereleaseFunction),
            opcode::MODULE_AUX => return Err(Fault::Module(Some(input.length()?))),
            opcode::SELECT_DB => match input.length()? {
                number if number < self.db_count as u64 => self.db = number as usize,
                number => return Err(Fault::Database { number, count: self.db_count }),
            },
            _ => return self.end().map(|()| Next::End),
        }
        Ok(Next::Record)
    }

    fn end(&mut self) -> Parsed<()> {
        let computed = self.source.settle()?;
        if self.header.version >= version::CHECKSUM {
            ensure(is_right(self.source.array()?, computed), "the file does not match its checksum")?;
            self.source.settle()?;
        }
        self.source.report();
        Ok(())
    }
}
