use std::collections::{BTreeMap, BTreeSet};

use super::{Cursor, Db};
use crate::{Entry, Key, Kind, UnixMs};

const SCALE: usize = if cfg!(miri) { 500 } else { 20_000 };

/// Most keys share one slot, so that its table splits and merges.
fn name(number: usize) -> Vec<u8> {
    if number.is_multiple_of(8) { format!("key:{number}") } else { format!("{{tag}}:{number}") }.into_bytes()
}

fn put(db: &mut Db, name: &[u8], deadline: Option<UnixMs>) {
    db.alter(Key::new(name), |place| *place = Some(Entry::new(Kind::String, name, b"v", deadline)));
}

fn remove(db: &mut Db, name: &[u8]) -> bool {
    db.alter(Key::new(name), |place| place.take().is_some())
}

fn scan_step(db: &Db, cursor: Cursor, seen: &mut Vec<Vec<u8>>) -> Cursor {
    match db.next_used_slot(cursor.slot()) {
        Some(slot) => db.scan(cursor.max(Cursor::at_slot(slot)), |entry| seen.push(entry.key().to_vec())),
        None => Cursor::END,
    }
}

fn scan_all(db: &Db) -> Vec<Vec<u8>> {
    let (mut cursor, mut seen) = (Cursor::default(), Vec::new());
    while cursor != Cursor::END {
        cursor = scan_step(db, cursor, &mut seen);
    }
    seen.sort();
    seen
}

#[test]
fn a_table_agrees_with_a_map_as_it_grows_and_shrinks() {
    let (mut rng, mut db, mut model) = (fastrand::Rng::with_seed(1), Db::default(), BTreeMap::new());
    for insert_percent in [90, 50, 2, 70, 0] {
        for _ in 0..SCALE * 3 {
            let (name, deadline) = (name(rng.usize(..SCALE)), rng.bool().then(|| rng.u64(1..1000)));
            assert_eq!(db.get(Key::new(&name)).map(|entry| entry.deadline()), model.get(&name).copied());
            if rng.u8(..100) < insert_percent {
                put(&mut db, &name, deadline);
                model.insert(name, deadline);
            } else {
                assert_eq!(remove(&mut db, &name), model.remove(&name).is_some());
            }
        }
        assert!(scan_all(&db).iter().eq(model.keys()));
        assert_eq!((db.stats.keys, db.stats.expiring), (model.len(), model.values().flatten().count()));
        let ranked: BTreeSet<_> = (0..model.len().min(300)).map(|rank| db.nth(rank).unwrap().key()).collect();
        assert_eq!(ranked.len(), model.len().min(300));
        assert!(db.nth(model.len()).is_none());
    }
}

/// A migration asks for a slot's first keys again and again.
#[test]
fn the_first_keys_stay_near_as_a_slot_empties_from_the_front() {
    let (mut db, slot) = (Db::default(), crate::slot_of(b"tag"));
    (0..SCALE * 5).for_each(|number| put(&mut db, format!("{{tag}}:{number}").as_bytes(), None));
    while db.slot_len(slot) > 0 {
        let (mut cursor, mut seen, mut steps) = (Cursor::at_slot(slot.into()), Vec::new(), 0);
        while seen.is_empty() {
            (cursor, steps) = (scan_step(&db, cursor, &mut seen), steps + 1);
        }
        // One segment's buckets, and an empty segment for each level of the directory.
        assert!(steps <= 64 + 23, "{steps} steps with {} keys left", db.slot_len(slot));
        seen.iter().for_each(|name| assert!(remove(&mut db, name)));
    }
}

#[test]
fn a_scan_returns_every_stable_key_while_the_table_resizes() {
    let (mut db, stable) = (Db::default(), SCALE / 40);
    (0..stable).for_each(|number| put(&mut db, &name(number), None));
    let (mut cursor, mut seen, mut extra, mut growing) = (Cursor::default(), Vec::new(), stable, true);
    while cursor != Cursor::END {
        cursor = scan_step(&db, cursor, &mut seen);
        for _ in 0..100 {
            if growing {
                put(&mut db, &name(extra * 8 + 1), None);
                extra += 1;
            } else {
                extra -= 1;
                remove(&mut db, &name(extra * 8 + 1));
            }
            growing ^= extra == SCALE / 2 || extra == stable;
        }
    }
    let seen: BTreeSet<_> = seen.into_iter().collect();
    assert!((0..stable).all(|number| seen.contains(&name(number))));
}

#[test]
fn expiry_finds_exactly_the_due_keys_and_reads_few_others() {
    let (mut rng, mut db, mut model) = (fastrand::Rng::with_seed(2), Db::default(), BTreeMap::new());
    for _ in 0..SCALE * 2 {
        let (name, deadline) = (name(rng.usize(..SCALE)), rng.bool().then(|| rng.u64(1..10_000)));
        put(&mut db, &name, deadline);
        model.insert(name, deadline);
    }
    for horizon in [10, 20, 5000, 5001, 10_000] {
        let (mut slices, before) = (0, model.len());
        while db.earliest < horizon {
            let mut due = Vec::new();
            db.collect_due(horizon, &mut 100, &mut |entry| due.push(entry.key().to_vec()));
            due.iter().for_each(|name| assert!(remove(&mut db, name)));
            slices += 1;
        }
        model.retain(|_, deadline| deadline.is_none_or(|deadline| deadline >= horizon));
        assert!(scan_all(&db).iter().eq(model.keys()));
        assert!(slices <= 10 + (before - model.len()) / 4, "{slices} slices at {horizon}");
    }
}
