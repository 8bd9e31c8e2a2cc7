//! SORT and SORT_RO.

mod options;
mod pattern;

use std::cmp::Ordering;
use std::ops::Range;

pub use options::sort_pattern_option;
use options::{Comparison, Options, Storing};
use pattern::Pattern;
use slotwise_resp::parse_double;
use slotwise_store::list::{End, List};
use slotwise_store::set::Set;
use slotwise_store::sorted_set::{Direction, SortedSet};
use slotwise_store::{Access, Entry, EntryRef, Key, Keyspace, Kind, Type};

use crate::journal::{BATCH_LEN, Each, record};
use crate::table::{KeySpec, Reach};
use crate::{Args, Command, Context, Error, Family, Handler, Outcome};

const fn sorting(name: &'static str, run: Handler) -> Command {
    Command::new(name, -2, run)
        .key(1, "RO access")
        .keys(KeySpec::unknown("RO access"))
        .reach(Reach::ServerIf(options::reads_other_keys))
}

#[rustfmt::skip]
pub const FAMILY: Family = Family::new("generic", "set sortedset list dangerous", &[
    sorting("sort", |cx, args| sort(cx, args, Storing::Allowed)).flags("write denyoom movablekeys")
        .keys(KeySpec::unknown("OW update")).find_keys_with(options::find_source_and_destination)
        .doc("1.0.0", "key [BY pattern] [LIMIT offset count] [GET pattern] ... [ASC | DESC] [ALPHA] [STORE destination]",
            "Orders the elements of a list, set or sorted set, by themselves or by keys that they name."),
    sorting("sort_ro", |cx, args| sort(cx, args, Storing::Refused)).flags("readonly movablekeys")
        .find_keys_with(options::find_source)
        .doc("7.0.0", "key [BY pattern] [LIMIT offset count] [GET pattern] ... [ASC | DESC] [ALPHA]",
            "The same as SORT, without STORE."),
]);

/// A copy of the elements, since looking up other keys needs the keyspace to itself.
#[derive(Default)]
struct Elements {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Elements {
    fn push(&mut self, element: &[u8]) {
        self.bytes.extend_from_slice(element);
        self.ends.push(self.bytes.len());
    }

    fn slices(&self) -> Vec<&[u8]> {
        let mut start = 0;
        self.ends.iter().map(|&end| &self.bytes[std::mem::replace(&mut start, end)..end]).collect()
    }
}

/// Copies all elements, or if they are not to be sorted only those within the limit.
fn copy_elements(entry: EntryRef, options: &Options) -> Result<Elements, Error> {
    let ranks = |len: usize| match (options.by, options.window(len)) {
        (Some(_), _) => 0..len,
        (None, window) if options.direction == Direction::Ascending => window,
        (None, window) => len - window.end..len - window.start,
    };
    let mut elements = Elements::default();
    match entry.kind() {
        Kind::List => {
            let list = List::view(entry);
            let ranks = ranks(list.len());
            list.walk(End::Front, ranks.start).take(ranks.len()).for_each(|element| elements.push(element));
        }
        Kind::SortedSet => {
            let set = SortedSet::view(entry);
            set.range(ranks(set.len()), Direction::Ascending).for_each(|(member, _)| elements.push(member));
        }
        Kind::Set => {
            let set = Set::view(entry);
            let ranks = ranks(set.len());
            set.members().take(ranks.end).skip(ranks.start).for_each(|member| elements.push(&member));
        }
        _ => return Err(Error::WRONG_TYPE),
    }
    Ok(elements)
}

/// Sorts only as much as it takes to fill the window, and returns the elements in it.
fn sorted_window<W>(
    mut items: Vec<(W, &[u8])>,
    window: Range<usize>,
    compare: impl Fn(&(W, &[u8]), &(W, &[u8])) -> Ordering,
) -> Vec<&[u8]> {
    if window.is_empty() {
        return Vec::new();
    }
    items.select_nth_unstable_by(window.end - 1, &compare);
    items[..window.end].select_nth_unstable_by(window.start, &compare);
    items[window.clone()].sort_unstable_by(&compare);
    items[window].iter().map(|item| item.1).collect()
}

fn arrange<'e>(
    db: &Keyspace,
    elements: &[&'e [u8]],
    by: Pattern,
    options: &Options,
) -> Result<Vec<&'e [u8]>, Error> {
    let directed =
        |order: Ordering| if options.direction == Direction::Descending { order.reverse() } else { order };
    let (window, mut name) = (options.window(elements.len()), Vec::new());
    let weighted = elements.iter().map(|&element| (by.value(db, element, &mut name), element));
    if options.comparison == Comparison::Bytewise {
        // Equal weights keep their order in the source.
        let items = weighted.enumerate().map(|(rank, (weight, element))| ((weight, rank), element)).collect();
        return Ok(sorted_window(items, window, |(a, _), (b, _)| {
            directed(a.0.cmp(&b.0)).then(a.1.cmp(&b.1))
        }));
    }
    // Redis 7.0 counts an empty weight as zero, and its replicas must too.
    let weighted = weighted
        .map(|(weight, element)| (weight.filter(|text| !text.is_empty() || !db.is_replaying()), element));
    // Adding zero makes a negative zero equal to the other one.
    let items =
        weighted.map(|(weight, element)| Some((weight.map_or(Some(0.0), parse_double)? + 0.0, element)));
    let items = items
        .collect::<Option<_>>()
        .ok_or(Error::new("ERR One or more scores can't be converted into double"))?;
    Ok(sorted_window::<f64>(items, window, |a, b| directed(a.0.total_cmp(&b.0).then_with(|| a.1.cmp(b.1)))))
}

fn sort(cx: &mut Context, args: &mut Args, storing: Storing) -> Outcome {
    let source = args.key()?;
    let mut options = Options::parse(args.clone(), storing)?;
    if cx.db.settings().cluster_enabled && !cx.db.is_replaying() {
        options.check_slots(slotwise_store::slot_of(source.name))?;
    }
    let entry = cx.db.lookup(source, Access::Read);
    if options.by.is_none() && entry.is_some_and(|entry| entry.kind() == Kind::Set) {
        // A set has no order to reverse, and what is stored or goes to a script must not depend on a table's.
        if options.destination.is_some() || cx.is_scripted {
            (options.by, options.comparison) = (Some(Pattern::Element), Comparison::Bytewise);
        } else {
            options.direction = Direction::Ascending;
        }
    }
    let copy = entry.map(|entry| copy_elements(entry, &options)).transpose()?.unwrap_or_default();
    let mut elements = copy.slices();
    match options.by {
        Some(by) => {
            Pattern::look_up(&[by], &mut cx.db, &elements);
            elements = arrange(&cx.db, &elements, by, &options)?;
        }
        None if options.direction == Direction::Descending => elements.reverse(),
        None => {}
    }

    Pattern::look_up(&options.gets, &mut cx.db, &elements);
    let (len, mut name) = (elements.len() * options.gets.len(), Vec::new());
    let pairs = elements.iter().flat_map(|&element| options.gets.iter().map(move |get| (element, get)));
    let values = pairs.map(|(element, get)| get.value(&cx.db, element, &mut name));
    let Some(destination) = options.destination else {
        cx.reply.array(len);
        values.for_each(|value| cx.reply.bulk_or_null(value));
        return Ok(());
    };
    let list = Entry::build::<List>(destination, cx.db.settings(), |mut list| {
        values.for_each(|value| list.push_all(End::Back, [value.unwrap_or_default()].into_iter()));
    });
    // Equal weights leave the order to the source's table, and Redis would miss fields that have since expired.
    if cx.db.is_journalling() && options.by.iter().chain(&options.gets).any(|pattern| pattern.reads_keys()) {
        record_list(&mut cx.db, destination, list.view());
    }
    cx.db.noting("sortstore").insert(destination, list);
    cx.reply.count(len);
    Ok(())
}

fn record_list(db: &mut Keyspace, key: Key, list: EntryRef) {
    // The DEL of an expired key must come first.
    db.expire_if_due(key);
    record(db, ("DEL", key));
    let elements: Vec<_> = List::view(list).walk(End::Front, 0).collect();
    elements.chunks(BATCH_LEN).for_each(|batch| record(db, ("RPUSH", key, Each(batch.iter().copied()))));
}
