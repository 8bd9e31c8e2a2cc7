use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;

use super::*;
use crate::{Effect, Effects, Key, Keyspace, Shard, WrongType};

type Model = BTreeMap<Vec<u8>, (Vec<u8>, Option<UnixMs>)>;

fn model_of(entry: &Entry) -> Model {
    let hash = Hash::view(entry.view());
    let model: Model =
        hash.fields().map(|field| (field.name.to_vec(), (field.value.to_vec(), field.deadline))).collect();
    assert_eq!(model.len(), hash.len());
    model
}

/// Makes one random change to both.
fn change(rng: &mut Rng, hash: &mut HashEditor, model: &mut Model, name: Vec<u8>) {
    let (deadline, now) = (rng.u64(..1000), rng.u64(..40));
    let present = model.get(&name).and_then(|(_, deadline)| *deadline);
    match rng.u8(..20) {
        0..11 => {
            let value = vec![rng.u8(..); *rng.choice(&[0, 1, 12, 200]).unwrap()];
            let ttl = *rng.choice(&[Ttl::Keep, Ttl::Clear, Ttl::Until(deadline)]).unwrap();
            let is_new = hash.set(&name, &value, ttl);
            assert_eq!(is_new, model.insert(name, (value, deadline_after(ttl, present))).is_none());
        }
        11..15 => {
            let deadline = rng.bool().then_some(deadline);
            hash.set_deadline(&name, deadline);
            model.entry(name).and_modify(|field| field.1 = deadline);
        }
        15..18 => assert_eq!(hash.remove(&name), model.remove(&name).is_some()),
        18 => {
            let removed = hash.remove_expired(Expired::Among(&mut [&name[..]].into_iter()), 500, |_| {});
            assert_eq!(removed == 1, present.is_some_and(|at| at < 500) && model.remove(&name).is_some());
        }
        _ => {
            let before = model.len();
            model.retain(|_, (_, deadline)| deadline.is_none_or(|deadline| deadline >= now));
            let due = before - model.len();
            assert_eq!(hash.view().live_len(now), model.len());
            assert_eq!(hash.remove_expired(Expired::Earliest(1), now, |_| {}), due.min(1));
            assert_eq!(
                hash.remove_expired(Expired::Earliest(usize::MAX), now, |_| {}),
                due.saturating_sub(1)
            );
        }
    }
}

#[test]
fn every_encoding_agrees_with_a_map_and_so_do_its_copies() {
    let mut rng = Rng::with_seed(1);
    for (max_len, names, encoding) in [(512, 30, "listpackex"), (20, 50, "hashtable"), (0, 600, "hashtable")]
    {
        let settings = Settings {
            hash_max_listpack_entries: max_len,
            hash_max_listpack_value: 300,
            ..Settings::default()
        };
        let mut entry = Entry::new(Kind::Hash, b"key", &[], None);
        let (mut model, mut copies) = (Model::new(), Vec::new());
        for step in 0..if cfg!(miri) { 200 } else { 5000 } {
            let number = rng.usize(..names);
            let name = format!("{number:0width$}", width = [1, 12, 126, 127, 128][number % 5]).into_bytes();
            change(&mut rng, &mut Hash::editor(&mut entry, &settings), &mut model, name.clone());
            let found =
                Hash::view(entry.view()).get(&name).map(|field| (field.value.to_vec(), field.deadline));
            assert_eq!(found.as_ref(), model.get(&name));
            assert_eq!(entry.view().field_deadline(), model.values().filter_map(|field| field.1).min());
            if step % 250 == 0 {
                copies.push((entry.view().copy_as(b"copy"), model.clone()));
            }
        }
        assert_eq!(entry.view().encoding(), encoding);
        for (copy, model) in copies {
            assert_eq!(model_of(&copy), model);
        }
    }
}

#[test]
fn a_small_hash_costs_one_byte_for_each_name_and_value() {
    let entry = Entry::build::<Hash>(Key::new(b"key"), &Settings::default(), |mut hash| {
        for name in [b"name", b"mail", b"seen"] {
            hash.set(name, &[0; 12], Ttl::Clear);
        }
    });
    assert_eq!(entry.view().inline().len(), 2 + 3 * (5 + 13));
}

#[test]
#[cfg_attr(miri, ignore = "too slow")]
fn active_expiry_takes_a_slice_of_the_fields_and_then_the_key() {
    const FIELDS: usize = 20_000;
    let (key, mut effects) = (Key::new(b"key"), Effects::default());
    let mut shards = [Some(Box::new(Shard::new(1, Arc::default(), 1)))];
    let fill = |mut hash: HashEditor, _| {
        for number in 0..FIELDS {
            hash.set(&number.to_le_bytes(), b"", Ttl::Until(10));
        }
        hash.set(b"last", b"", Ttl::Until(30));
        Ok(Effect::Changed(()))
    };
    Keyspace::new(&mut shards, &mut effects, 0, 0).upsert::<Hash, _, WrongType>(key, fill).unwrap();

    let mut db = Keyspace::new(&mut shards, &mut effects, 0, 20);
    let mut slices = 1;
    while db.expire_slice(0) {
        slices += 1;
    }
    assert!((FIELDS / 1000..FIELDS / 100).contains(&slices), "{slices} slices");
    assert_eq!(db.read::<Hash>(key).unwrap().map(HashView::len), Some(1));
    assert_eq!(db.db_stats(0).with_expiring_fields, 1);

    let mut db = Keyspace::new(&mut shards, &mut effects, 0, 31);
    assert!(!db.expire_slice(0));
    assert_eq!((db.db_stats(0).keys, db.db_stats(0).with_expiring_fields), (0, 0));
    assert_eq!(db.held().next().unwrap().stats.expired_fields, FIELDS as u64 + 1);
}
