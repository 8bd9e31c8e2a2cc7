//! Finds the longest run of whole rounds in a log's segments, and tells a crash from damage.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::block::{Header, MARKER, MAX_HEADER_BYTES};
use crate::{File, FileReader, Folder, Manifest, at, damage};

/// A device loses whole sectors, which then read as zeros.
const SECTOR_BYTES: u64 = 512;
/// Values may look like headers. A search past bad bytes gives up once it has read its file so many times over.
const MAX_SEARCH_PASSES: u64 = 4;

pub struct Recovered {
    /// The last round that was replayed.
    pub through: u64,
    /// The first segment that ends in part of a block, and where that block starts.
    pub torn: Option<(PathBuf, u64)>,
    /// The manifest with the cut recorded, and without the generations that hold nothing.
    pub manifest: Manifest,
}

/// All that a pass over the segments has found.
pub struct Reading {
    /// Its manifest lists a sound log even after damage.
    pub recovered: Recovered,
    /// What is wrong, beyond what a crash explains.
    pub damage: Option<String>,
    /// The last round that any sound block or the manifest tells of.
    pub last_round: u64,
    /// The bytes of segments that follow the whole rounds, and that no earlier recovery has given up.
    pub left_bytes: u64,
}

/// A whole round.
pub struct Round<'a> {
    pub number: u64,
    pub unix_ms: u64,
    segments: &'a [Segment],
    parts: &'a [usize],
}

/// One block. The parts of a round share no shard, so they may run in any order.
pub struct RoundPart<'a> {
    pub path: &'a Path,
    pub offset: u64,
    pub commands: &'a [u8],
}

impl Round<'_> {
    pub fn parts(&self) -> impl Iterator<Item = RoundPart<'_>> {
        let segments = self.parts.iter().map(|&index| &self.segments[index]);
        segments.map(|segment| RoundPart {
            path: &segment.path,
            offset: segment.start,
            commands: &segment.body,
        })
    }
}

struct Segment {
    path: PathBuf,
    file: Arc<dyn File>,
    len: u64,
    reader: BufReader<FileReader>,
    log_id: u64,
    /// Its place in the manifest.
    generation: usize,
    cut: Option<u64>,
    /// Where the block in `body` starts.
    start: u64,
    body: Vec<u8>,
    /// Where its last block of a whole round ends.
    whole_until: u64,
    last_round: u64,
    /// Where the blocks stop making sense.
    bad_at: Option<u64>,
    /// The highest mark in any of its blocks so far.
    synced: u64,
}

impl Segment {
    /// This keeps what is buffered, if it can.
    fn seek(&mut self, offset: u64) -> io::Result<()> {
        self.reader.seek_relative(offset as i64 - FileReader::position(&self.reader) as i64)
    }

    fn read_header(&mut self) -> io::Result<Option<(Header, u64)>> {
        let mut line = Vec::new();
        self.reader.by_ref().take(MAX_HEADER_BYTES as u64).read_until(b'\n', &mut line)?;
        Ok(Header::parse(&line))
    }

    /// Reads the block at the reader's position into `body`.
    fn read_block(&mut self) -> io::Result<Option<Header>> {
        self.body.clear();
        let header = self.read_header()?;
        let left = self.len.saturating_sub(FileReader::position(&self.reader));
        let Some((header, checksum)) = header.filter(|(header, _)| header.len <= left) else {
            return Ok(None);
        };
        self.reader.by_ref().take(header.len).read_to_end(&mut self.body)?;
        let is_sound = header.checksum(self.log_id, std::iter::once(&self.body[..])) == checksum;
        if is_sound {
            self.synced = self.synced.max(header.synced);
            self.last_round = self.last_round.max(header.round);
        }
        Ok(is_sound.then_some(header))
    }

    fn next(&mut self) -> io::Result<Option<Header>> {
        let start = FileReader::position(&self.reader);
        if start == self.len || self.bad_at.is_some() {
            return Ok(None);
        }
        let header = self.read_block().map_err(at(&self.path))?;
        self.start = start;
        self.bad_at = header.is_none().then_some(start);
        Ok(header.filter(|header| self.cut.is_none_or(|cut| header.round <= cut)))
    }

    /// Reads on past the bad bytes. A crash cuts a file short or leaves holes in it, so other changes that are
    /// followed by sound blocks, or that leave the last block its full length, are damage.
    fn is_damaged(&mut self) -> io::Result<bool> {
        let Some(bad_at) = self.bad_at else { return Ok(false) };
        self.seek(bad_at)?;
        let claimed_end = self
            .read_header()?
            .map(|(header, _)| header.len.saturating_add(FileReader::position(&self.reader)));
        let resumes_at = self.read_sound_blocks(bad_at + 1)?;
        match resumes_at.or(claimed_end.filter(|&end| end == self.len)) {
            Some(end) => self.has_hole(bad_at, end).map(|has_hole| !has_hole),
            None => Ok(false),
        }
    }

    /// Reads any that are left, for their marks, and returns where the first starts.
    fn read_sound_blocks(&mut self, from: u64) -> io::Result<Option<u64>> {
        let (mut first, mut wasted_bytes) = (None, 0);
        self.seek(from)?;
        while wasted_bytes / MAX_SEARCH_PASSES < self.len && self.reader.skip_until(MARKER[0])? > 0 {
            let (candidate, known) = (FileReader::position(&self.reader) - 1, self.reader.fill_buf()?);
            if known.is_empty() || !known.iter().zip(&MARKER[1..]).all(|(byte, wanted)| byte == wanted) {
                continue;
            }
            self.seek(candidate)?;
            if self.read_block()?.is_some() {
                first.get_or_insert(candidate);
            } else {
                wasted_bytes += self.body.len() as u64;
                self.seek(candidate + 1)?;
            }
        }
        Ok(first)
    }

    fn has_hole(&self, start: u64, end: u64) -> io::Result<bool> {
        let sector_ends = (start / SECTOR_BYTES + 1..=end / SECTOR_BYTES).map(|sector| sector * SECTOR_BYTES);
        for last_byte in sector_ends.chain([end]).map(|end| end - 1) {
            let mut byte = [1];
            self.file.read_at(&mut byte, last_byte)?;
            if byte == [0] {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Gives `replay` the commands of every whole round after the base, in order. It changes no file.
pub fn recover(
    folder: &Folder,
    manifest: &Manifest,
    mut replay: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<Recovered> {
    let Reading { recovered, damage: cause, .. } = read_rounds(folder, manifest, |round| {
        round.parts().try_for_each(|part| replay(part.commands).map_err(at(part.path)))
    })?;
    let Some(cause) = cause else { return Ok(recovered) };
    let (advice, path) = (folder.advice(), folder.path.display());
    Err(damage(format!(
        "{cause}. {advice}. To keep what precedes the damage, run slotwise-check --fix {path}"
    )))
}

/// Shows `visit` every whole round after the base, in order, up to any damage. It changes no file.
pub fn read_rounds(
    folder: &Folder,
    manifest: &Manifest,
    mut visit: impl FnMut(&Round) -> io::Result<()>,
) -> io::Result<Reading> {
    let mut segments = open_segments(folder, manifest, &folder.advice())?;
    let mut heads = BinaryHeap::new();
    let advance = |segment: &mut Segment, index: usize, heads: &mut BinaryHeap<_>| {
        segment.next().map(|header| {
            heads.extend(header.map(|header| Reverse((header.round, index, header.parts, header.unix_ms))))
        })
    };
    for (index, segment) in segments.iter_mut().enumerate() {
        advance(segment, index, &mut heads)?;
    }

    let mut through = manifest.base.map_or(0, |(_, round)| round);
    let (mut used, mut parts, mut whole_so_far) = (vec![false; manifest.generations.len()], Vec::new(), true);
    while let Some(&Reverse((round, _, part_count, unix_ms))) = heads.peek() {
        while heads.peek().is_some_and(|Reverse(head)| head.0 == round) {
            parts.extend(heads.pop().map(|Reverse((_, index, ..))| index));
        }
        // The rest is still read, for the marks in it.
        whole_so_far &= round <= through || (round == through + 1 && parts.len() as u64 == part_count);
        if whole_so_far && round > through {
            visit(&Round { number: round, unix_ms, segments: &segments, parts: &parts })?;
            for &index in &parts {
                used[segments[index].generation] = true;
            }
            through = round;
        }
        for index in parts.drain(..) {
            let segment = &mut segments[index];
            if whole_so_far {
                segment.whole_until = FileReader::position(&segment.reader);
            }
            advance(segment, index, &mut heads)?;
        }
    }

    let damage = find_damage(&mut segments, through)?;
    let mut uncut = segments.iter().filter(|segment| segment.cut.is_none());
    let torn = uncut.find_map(|segment| Some((segment.path.clone(), segment.bad_at?)));
    let last_rounds = segments.iter().map(|segment| segment.cut.unwrap_or(segment.last_round));
    let last_round = last_rounds.fold(through, u64::max);
    let unfinished = segments.iter().filter(|segment| segment.cut.is_none_or(|cut| cut > through));
    let left_bytes = unfinished.map(|segment| segment.len - segment.whole_until).sum();

    let mut manifest = manifest.clone();
    let mut used = used.into_iter();
    manifest.generations.retain(|_| used.next() == Some(true));
    for generation in &mut manifest.generations {
        generation.through = Some(generation.through.map_or(through, |cut| cut.min(through)));
    }
    Ok(Reading { recovered: Recovered { through, torn, manifest }, damage, last_round, left_bytes })
}

/// `through` is the last whole round.
fn find_damage(segments: &mut [Segment], through: u64) -> io::Result<Option<String>> {
    let mut found = None;
    for segment in segments.iter_mut().filter(|segment| segment.cut.is_none()) {
        if segment.is_damaged().map_err(at(&segment.path))? {
            let (path, offset) = (segment.path.display(), segment.bad_at.unwrap_or(0));
            found.get_or_insert(format!(
                "The append-only log is damaged in {path}, in the block at byte {offset}"
            ));
        }
    }
    // A cut overrules the marks, since a repair gives up rounds that were durable.
    let durable = segments.iter().map(|segment| segment.cut.unwrap_or(segment.synced)).max().unwrap_or(0);
    if found.is_some() || through >= durable {
        return Ok(found);
    }
    let mut unfinished = segments.iter().filter(|segment| segment.cut.is_none_or(|cut| cut > through));
    let bad = unfinished
        .find_map(|segment| Some(format!("{} is bad from byte {}", segment.path.display(), segment.bad_at?)));
    let cause = bad.unwrap_or("a segment has lost its end".into());
    Ok(Some(format!(
        "The append-only log is damaged: it stops after round {through}, but held {durable} rounds ({cause})"
    )))
}

fn open_segments(folder: &Folder, manifest: &Manifest, advice: &str) -> io::Result<Vec<Segment>> {
    let mut segments = Vec::new();
    for (place, generation) in manifest.generations.iter().enumerate() {
        for path in folder.segment_paths(*generation) {
            let missing =
                || damage(format!("The append-only log's segment {} is missing. {advice}", path.display()));
            let len = folder.disk.metadata(&path).map_err(at(&path))?.ok_or_else(missing)?.len;
            let file = folder.disk.open(&path).map_err(at(&path))?;
            segments.push(Segment {
                reader: FileReader::at(file.clone(), 0),
                path,
                file,
                len,
                log_id: manifest.id,
                generation: place,
                cut: generation.through,
                start: 0,
                body: Vec::new(),
                whole_until: 0,
                last_round: 0,
                bad_at: None,
                synced: 0,
            });
        }
    }
    Ok(segments)
}

impl Folder {
    /// What to do about a log that cannot be loaded.
    pub fn advice(&self) -> String {
        format!(
            "Restore {} from a backup, or move it away to start from the last snapshot",
            self.path.display()
        )
    }

    /// After a crash of the process alone, what was recovered may still be only in the page cache.
    pub fn sync_segments(&self, manifest: &Manifest) -> io::Result<()> {
        let mut paths = manifest.generations.iter().flat_map(|&generation| self.segment_paths(generation));
        paths.try_for_each(|path| self.disk.open(&path).and_then(|file| file.sync()).map_err(at(&path)))
    }
}
