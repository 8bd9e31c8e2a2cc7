//! Reads the append-only files of Redis and Valkey. They are never changed.

use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use slotwise_resp::{Limits, Parser, Requests, encode_request, split_words};

use crate::{FileReader, Folder, Metadata, at, damage};

const MAX_MANIFEST_BYTES: u64 = 16 << 20;
/// Keeps a request's small arguments within the parser's 32-bit offsets.
const MAX_REQUEST_BYTES: usize = 2 << 30;

/// Each file holds a snapshot, commands, or the one followed by the other.
pub struct RedisAof {
    pub files: Vec<(PathBuf, Metadata)>,
}

/// How a file's commands end. Up to `whole_until` they are whole transactions.
#[derive(Clone, Copy)]
pub enum Ending {
    Whole,
    CutShort { whole_until: u64 },
    Damaged { at: u64, whole_until: u64 },
}

impl Folder {
    /// The size of any log of Redis's here, by which a later start can tell whether Redis has written to it.
    pub fn redis_log_bytes(&self) -> io::Result<Option<u64>> {
        Ok(RedisAof::find(self)?.map(|log| log.len_bytes()))
    }
}

impl RedisAof {
    /// Looks for the folder of Redis 7, and then for the single file of earlier versions.
    pub fn find(folder: &Folder) -> io::Result<Option<RedisAof>> {
        let found = |path: PathBuf| {
            Ok::<_, io::Error>(folder.disk.metadata(&path).map_err(at(&path))?.map(|file| (path, file)))
        };
        let Some((manifest, _)) = found(folder.path.join(format!("{}.manifest", folder.prefix)))? else {
            return Ok(
                found(folder.path.with_file_name(&folder.prefix))?.map(|file| RedisAof { files: vec![file] })
            );
        };
        let mut text = Vec::new();
        FileReader::open(&*folder.disk, &manifest)?
            .take(MAX_MANIFEST_BYTES)
            .read_to_end(&mut text)
            .map_err(at(&manifest))?;
        let mut files = Vec::new();
        for name in listed_names(&text)
            .map_err(|line| at(&manifest)(damage(format!("line {line} cannot be read"))))?
        {
            let path = folder.path.join(name);
            let missing = at(&path)(damage("Redis's manifest lists this file, but it is missing"));
            files.push(found(path)?.ok_or(missing)?);
        }
        Ok(Some(RedisAof { files }))
    }

    pub fn len_bytes(&self) -> u64 {
        self.files.iter().map(|(_, file)| file.len).sum()
    }

    /// Whether the reader, at the start of a file, is at a snapshot.
    pub fn has_preamble(reader: &mut impl BufRead) -> io::Result<bool> {
        Ok(reader.fill_buf()?.first().is_some_and(u8::is_ascii_uppercase))
    }

    /// Gives `replay` each command up to the end of the file. A transaction without its EXEC stays open.
    /// Returns the offset from which the file was cut short, if it was.
    pub fn read_commands(
        reader: &mut BufReader<FileReader>,
        mut replay: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<Option<u64>> {
        match RedisAof::scan_commands(reader, |_, command| replay(command))? {
            Ending::Whole => Ok(None),
            Ending::CutShort { whole_until } => Ok(Some(whole_until)),
            Ending::Damaged { at, .. } => Err(damage(format!(
                "there is no command at byte {at}. Repair the file with slotwise-check --fix"
            ))),
        }
    }

    /// Shows `visit` the offset and the bytes of each command, up to the end of the file or any damage.
    pub fn scan_commands(
        reader: &mut BufReader<FileReader>,
        mut visit: impl FnMut(u64, &[u8]) -> io::Result<()>,
    ) -> io::Result<Ending> {
        let (mut requests, mut encoded, mut open_transaction) = (Requests::default(), Vec::new(), None);
        loop {
            let start = FileReader::position(reader);
            let whole_until = open_transaction.unwrap_or(start);
            let damaged = Ending::Damaged { at: start, whole_until };
            match reader.fill_buf()?.first() {
                None if open_transaction.is_none() => return Ok(Ending::Whole),
                None => return Ok(Ending::CutShort { whole_until }),
                Some(b'#') => _ = reader.skip_until(b'\n')?,
                Some(b'*') => {
                    match read_request(reader, &mut requests, || io::ErrorKind::InvalidData.into()) {
                        Ok(true) => {}
                        Ok(false) => return Ok(Ending::CutShort { whole_until }),
                        Err(error) if error.kind() == io::ErrorKind::InvalidData => return Ok(damaged),
                        Err(error) => return Err(error),
                    }
                    let args: Vec<_> = (0..requests.arg_count()).map(|at| requests.arg(at)).collect();
                    match args.first() {
                        None => return Ok(damaged),
                        Some(name) if name.eq_ignore_ascii_case(b"MULTI") => open_transaction = Some(start),
                        Some(name) if name.eq_ignore_ascii_case(b"EXEC") => open_transaction = None,
                        Some(_) => {}
                    }
                    encoded.clear();
                    encode_request(&mut encoded, &args);
                    visit(start, &encoded)?;
                    requests.clear(1 << 20);
                }
                Some(_) => return Ok(damaged),
            }
        }
    }
}

/// Returns false if the file ends first.
fn read_request(
    reader: &mut impl BufRead,
    into: &mut Requests,
    bad: impl Fn() -> io::Error,
) -> io::Result<bool> {
    let (mut parser, limits) =
        (Parser::default(), Limits { max_bulk_bytes: u32::MAX as usize, authenticated: true });
    loop {
        let mut input = reader.fill_buf()?;
        let offered = input.len();
        let whole = parser.parse(&mut input, into, limits).map_err(|_| bad())?;
        let taken = offered - input.len();
        reader.consume(taken);
        if parser.unfinished().is_some_and(|(args, _)| args.arena_bytes() > MAX_REQUEST_BYTES) {
            return Err(bad());
        }
        if whole || offered == 0 {
            return Ok(whole);
        }
    }
}

/// The base and then the increments, or the number of a bad line.
fn listed_names(text: &[u8]) -> Result<Vec<PathBuf>, usize> {
    let mut names = Vec::new();
    for (number, line) in (1..).zip(text.split(|&byte| byte == b'\n')) {
        if line.trim_ascii().is_empty() || line.starts_with(b"#") {
            continue;
        }
        let words = split_words(line).map_err(|_| number)?;
        let field = |name: &[u8]| {
            words.as_chunks().0.iter().find(|[key, _]| key == name).map(|[_, value]| &value[..]).ok_or(number)
        };
        let name = Path::new(std::ffi::OsStr::from_bytes(field(b"file")?));
        let name = name.file_name().filter(|&last| last == name).ok_or(number)?.into();
        match field(b"type")? {
            b"b" => names.insert(0, name),
            b"i" => names.push(name),
            b"h" => {}
            _ => return Err(number),
        }
    }
    Ok(names)
}
