//! Finds the heaviest of any number of keys in bounded memory: the Space-Saving algorithm, pruned in batches.

use std::cmp::Reverse;

use ahash::AHashMap;

/// At this many candidates the lighter half goes, so a key with more than 1/512 of all weight always stays.
const MAX_CANDIDATES: usize = 1024;
const MAX_NAME_BYTES: usize = 1024;

struct Candidate {
    name: Box<[u8]>,
    /// What it has gathered since it became a candidate.
    weight: u64,
    /// The most that it can have gathered before.
    doubt: u64,
}

#[derive(Default)]
pub(super) struct Heaviest {
    /// By the hash of the whole name.
    candidates: AHashMap<u64, Candidate>,
    /// No key that is not a candidate weighs more.
    floor: u64,
}

impl Heaviest {
    pub fn add(&mut self, name: &[u8], weight: u64) {
        let hash = self.candidates.hasher().hash_one(name);
        let newcomer = || Candidate {
            name: name[..name.len().min(MAX_NAME_BYTES)].into(),
            weight: 0,
            doubt: self.floor,
        };
        self.candidates.entry(hash).or_insert_with(newcomer).weight += weight;
        if self.candidates.len() == MAX_CANDIDATES {
            let at_most = |candidate: &Candidate| candidate.weight + candidate.doubt;
            let mut bounds: Vec<_> = self.candidates.values().map(at_most).collect();
            self.floor = *bounds.select_nth_unstable(MAX_CANDIDATES / 2).1;
            self.candidates.retain(|_, candidate| at_most(candidate) > self.floor);
        }
    }

    /// The `count` heaviest keys of summaries that have no key in common. No weight is too high.
    pub fn among<'a>(parts: impl Iterator<Item = &'a Heaviest>, count: usize) -> Vec<(&'a [u8], u64)> {
        let candidates = parts.flat_map(|part| part.candidates.values());
        let mut all: Vec<_> = candidates.map(|candidate| (&*candidate.name, candidate.weight)).collect();
        let order = |&(name, weight): &(&'a [u8], u64)| (Reverse(weight), name);
        if all.len() > count {
            all.select_nth_unstable_by_key(count, order);
            all.truncate(count);
        }
        all.sort_unstable_by_key(order);
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_turn_heavy_late_stand_out_from_a_crowd() {
        let (mut rng, mut summary) = (fastrand::Rng::with_seed(1), Heaviest::default());
        let (long_name, mut weights, mut total) = (vec![b'x'; 2 * MAX_NAME_BYTES], [0; 2], 0);
        for turn in 0..100_000 {
            let weight = rng.u64(1..100);
            let heavy = [0, 0, 1].get(rng.usize(..100)).copied().filter(|_| turn > 50_000);
            match heavy {
                Some(which) => {
                    summary.add([&b"first"[..], &long_name][which], weight);
                    weights[which] += weight;
                }
                None => summary.add(&rng.u32(..).to_le_bytes(), weight),
            }
            total += weight;
            assert!(summary.candidates.len() < MAX_CANDIDATES);
        }
        let (names, found): (Vec<_>, Vec<_>) = Heaviest::among([&summary].into_iter(), 2).into_iter().unzip();
        assert_eq!(names, [&b"first"[..], &long_name[..MAX_NAME_BYTES]]);
        for (found, weight) in found.into_iter().zip(weights) {
            assert!((weight - total / 512..=weight).contains(&found), "{found} for {weight}");
        }
    }
}
