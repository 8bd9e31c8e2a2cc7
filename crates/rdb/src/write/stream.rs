//! Streams, with their groups and their producers' tokens.

use std::io::{self, Write};

use slotwise_store::stream::{Contents, Group, Id, Log, Producers, Record, Retention};

use super::Reader;
use super::listpack::Listpack;
use super::output::Output;
use crate::format::stream_entry::SAME_NAMES;
use crate::format::{value_type, version};

/// A stream that keeps its tokens as the default settings say does not count as using them.
const DEFAULT_RETENTION: Retention = Retention { seconds: 100, count: 100 };
/// The flags and the two halves of the ID.
const ENTRY_HEAD_ELEMENTS: usize = 3;

pub(super) fn stream(out: &mut Output<impl Write>, stream: &Contents) -> io::Result<()> {
    let (value_type, version) = oldest_form(stream, out.reader());
    out.needs(version);
    out.begin(value_type)?;
    log(out, &stream.log, version)?;
    out.count(stream.groups.iter().len())?;
    for (name, one) in stream.groups.iter() {
        out.string(name)?;
        group(out, one, version)?;
    }
    if version >= version::STREAM_IDEMPOTENCY { producers(out, &stream.producers) } else { Ok(()) }
}

/// The first type and version from which a reader, filling in what they lack, gets this stream back.
fn oldest_form(Contents { log, groups, producers }: &Contents, reader: Reader) -> (u8, u32) {
    let groups = || groups.iter().map(|(_, group)| group);
    let mut consumers = groups().flat_map(Group::consumers);
    if groups().any(|group| group.unowned_count() > 0) {
        (value_type::STREAM_5, version::STREAM_NACKS)
    } else if producers.recorded > 0 || producers.retention() != DEFAULT_RETENTION {
        (value_type::STREAM_4, version::STREAM_IDEMPOTENCY)
    } else if reader != Reader::OldRedis
        && consumers.any(|(_, consumer)| consumer.active_at != Some(consumer.seen_at))
    {
        (value_type::STREAM_3, version::CONSUMER_ACTIVITY)
    } else if groups().len() > 0 || log.added != log.len() as i64 || log.max_deleted_id != Id::ZERO {
        (value_type::STREAM_2, version::STREAM_COUNTERS)
    } else {
        (value_type::STREAM, version::BASE)
    }
}

fn log(out: &mut Output<impl Write>, log: &Log, version: u32) -> io::Result<()> {
    out.count(log.nodes().count())?;
    let (mut listpack, mut records) = (Listpack::default(), Vec::new());
    for node in log.nodes() {
        records.clear();
        records.extend(node);
        out.string(&raw(records[0].id))?;
        out.string(pack(&records, &mut listpack))?;
    }
    out.count(log.len())?;
    id(out, log.last_id)?;
    if version >= version::STREAM_COUNTERS {
        id(out, log.first_id())?;
        id(out, log.max_deleted_id)?;
        out.length(log.added as u64)?;
    }
    Ok(())
}

/// A node begins with its counts of live and deleted entries, and the first entry's names. Each entry ends with the
/// number of its elements.
fn pack<'a>(records: &[Record], listpack: &'a mut Listpack) -> &'a [u8] {
    let first = records[0];
    let first_names = first.fields().map(|(name, _)| name);
    listpack.begin();
    [records.len(), 0, first.field_count()].into_iter().for_each(|count| listpack.count(count));
    first_names.clone().for_each(|name| listpack.text(name));
    listpack.count(0);
    for record in records {
        let same_names = record.fields().map(|(name, _)| name).eq(first_names.clone());
        listpack.integer(if same_names { SAME_NAMES } else { 0 });
        listpack.integer(record.id.ms.wrapping_sub(first.id.ms) as i64);
        listpack.integer(record.id.seq.wrapping_sub(first.id.seq) as i64);
        if same_names {
            record.fields().for_each(|(_, value)| listpack.text(value));
            listpack.count(ENTRY_HEAD_ELEMENTS + record.field_count());
        } else {
            listpack.count(record.field_count());
            record.fields().flat_map(|(name, value)| [name, value]).for_each(|text| listpack.text(text));
            listpack.count(ENTRY_HEAD_ELEMENTS + 1 + 2 * record.field_count());
        }
    }
    listpack.finish()
}

fn group(out: &mut Output<impl Write>, group: &Group, version: u32) -> io::Result<()> {
    id(out, group.last_id)?;
    out.length(group.entries_read.unwrap_or(-1) as u64)?;
    out.count(group.pending_count())?;
    for (id, pending) in group.pending(Id::ZERO) {
        out.raw(raw(id))?;
        out.time(pending.delivered_at)?;
        out.length(pending.deliveries as u64)?;
    }
    out.count(group.consumer_count())?;
    for (name, consumer) in group.consumers() {
        out.string(name)?;
        out.time(consumer.seen_at)?;
        if version >= version::CONSUMER_ACTIVITY {
            out.time(consumer.active_at.unwrap_or(u64::MAX))?;
        }
        out.count(consumer.pending_count())?;
        group.pending_for(name, Id::ZERO).try_for_each(|(id, _)| out.raw(raw(id)))?;
    }
    if version >= version::STREAM_NACKS {
        out.count(group.unowned_count())?;
        group.oldest_first().take(group.unowned_count()).try_for_each(|(id, _)| out.raw(raw(id)))?;
    }
    Ok(())
}

fn producers(out: &mut Output<impl Write>, producers: &Producers) -> io::Result<()> {
    out.length(producers.retention().seconds.into())?;
    out.count(producers.retention().count)?;
    out.count(producers.iter().len())?;
    for (name, tokens) in producers.iter() {
        out.string(name)?;
        out.count(tokens.len())?;
        for (token, entry) in tokens {
            out.string(token)?;
            id(out, entry)?;
        }
    }
    out.length(producers.recorded)?;
    out.length(producers.duplicates)
}

fn id(out: &mut Output<impl Write>, id: Id) -> io::Result<()> {
    out.length(id.ms)?;
    out.length(id.seq)
}

fn raw(id: Id) -> [u8; 16] {
    (u128::from(id.ms) << 64 | u128::from(id.seq)).to_be_bytes()
}
