//! How many keys of each database and type have values of each size.

use slotwise_store::Kind;

use super::{Fields, Sources};

const DISTRIBUTIONS: [(Kind, &str); 5] = [
    (Kind::String, "strings_sizes"),
    (Kind::List, "lists_items"),
    (Kind::Set, "sets_items"),
    (Kind::SortedSet, "zsets_items"),
    (Kind::Hash, "hashes_items"),
];

/// The least size in a class.
fn label(class: usize) -> String {
    let Some(power) = class.checked_sub(1) else { return "0".into() };
    format!("{}{}", 1 << (power % 10), ["", "K", "M", "G", "T", "P", "E"][power / 10])
}

pub(super) fn key_sizes(Sources { call, .. }: &mut Sources, out: &mut Fields) {
    for db in (0..call.engine.db_count).filter(|&db| call.db.db_stats(db).keys > 0) {
        for (kind, name) in DISTRIBUTIONS {
            let used = call.db.key_sizes(db, kind).into_iter().enumerate().filter(|&(_, count)| count > 0);
            let classes: Vec<_> = used.map(|(class, count)| format!("{}={count}", label(class))).collect();
            if !classes.is_empty() {
                out.add(&format!("db{db}_distrib_{name}"), classes.join(","));
            }
        }
    }
}
