//! Puts the pushes of rounds that finish in any order back into the order of the rounds.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Bound::{Included, Unbounded};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use crossbeam_utils::CachePadded;

use super::{Listener, Parcel};
use crate::round::{Round, lock};

/// While the cores have more than this many deliveries to make, rounds that add to them are not answered.
const MAX_BACKLOG: usize = 100_000;
/// A message counts as one more delivery for each this many bytes.
const BYTES_PER_DELIVERY: usize = 256;

pub(crate) struct Delivery {
    /// The round's number in the post, and the position of the request that caused it.
    pub stamp: (u64, u32),
    pub log_round: u64,
    pub parcel: Arc<Parcel>,
}

#[derive(Default)]
struct Inbox {
    deliveries: Vec<Delivery>,
    weight: usize,
    /// The last of its core's rounds with listeners that has had its turn.
    released: u64,
}

struct Finished {
    deliveries: Vec<Delivery>,
    /// Its core, if that waits for its turn.
    awaited_by: Option<usize>,
}

#[derive(Default)]
struct Sorting {
    released: u64,
    /// The rounds after that one.
    finished: VecDeque<Option<Finished>>,
}

pub(crate) struct Post {
    /// Clients that may get pushes. One counts from before its first request for them is published.
    pub listeners: AtomicUsize,
    numbered: CachePadded<AtomicU64>,
    sorting: Mutex<Sorting>,
    inboxes: Box<[CachePadded<Mutex<Inbox>>]>,
    backlog: CachePadded<AtomicUsize>,
}

impl Post {
    pub fn new(cores: usize) -> Post {
        Post {
            listeners: AtomicUsize::new(0),
            numbered: CachePadded::default(),
            sorting: Mutex::default(),
            inboxes: (0..cores).map(|_| CachePadded::default()).collect(),
            backlog: CachePadded::default(),
        }
    }

    /// Called in the order of the rounds. A round that gets 0 has nobody to push to.
    #[inline]
    pub fn number(&self) -> u64 {
        if self.listeners.load(SeqCst) == 0 { 0 } else { self.numbered.fetch_add(1, SeqCst) + 1 }
    }

    /// Takes a numbered round that has finished, and adds the cores that must be rung.
    pub fn submit(&self, round: &Round, to_ring: &mut Vec<usize>) {
        let finished = Finished {
            deliveries: deliveries_of(round),
            awaited_by: round.work.has_listeners.then_some(round.origin()),
        };
        let sorting = &mut *lock(&self.sorting);
        let place = (round.work.post_number - sorting.released - 1) as usize;
        if sorting.finished.len() <= place {
            sorting.finished.resize_with(place + 1, || None);
        }
        sorting.finished[place] = Some(finished);
        while let Some(Some(finished)) = sorting.finished.pop_front_if(|next| next.is_some()) {
            sorting.released += 1;
            self.distribute(finished, sorting.released, to_ring);
        }
    }

    fn distribute(
        &self,
        Finished { deliveries, awaited_by }: Finished,
        number: u64,
        to_ring: &mut Vec<usize>,
    ) {
        let mut by_core = BTreeMap::<usize, Inbox>::new();
        for Delivery { stamp, log_round, parcel } in deliveries {
            let mut add = |core, weight| {
                let inbox = by_core.entry(core).or_default();
                inbox.deliveries.push(Delivery { stamp, log_round, parcel: parcel.clone() });
                inbox.weight += weight;
            };
            match &*parcel {
                Parcel::Message(audience, body) | Parcel::Line(audience, body) => {
                    let weight =
                        audience.len().div_ceil(self.inboxes.len()) + body.len() / BYTES_PER_DELIVERY;
                    let mut next = audience.first();
                    while let Some(&Listener { core, .. }) = next {
                        add(core, weight);
                        next = audience
                            .range((
                                Included(Listener { core: core + 1, connection: 0, client: 0 }),
                                Unbounded,
                            ))
                            .next();
                    }
                }
                Parcel::Invalidation(to, _) | Parcel::Broadcast(to, ..) => add(to.listener.core, 1),
                Parcel::BrokenRedirect(to, _) | Parcel::Unsubscription(to, _) => add(to.core, 1),
                Parcel::Release(blocked) => add(blocked.core, 1),
            }
        }
        awaited_by.inspect(|&core| by_core.entry(core).or_default().released = number);
        for (core, mut new) in by_core {
            self.backlog.fetch_add(new.weight, SeqCst);
            let mut inbox = lock(&self.inboxes[core]);
            inbox.deliveries.append(&mut new.deliveries);
            (inbox.weight, inbox.released) = (inbox.weight + new.weight, inbox.released.max(new.released));
            to_ring.push(core);
        }
    }

    pub fn is_backed_up(&self) -> bool {
        self.backlog.load(SeqCst) > MAX_BACKLOG
    }

    /// Returns the last of the core's rounds that has had its turn, and whether this has ended a backlog.
    #[inline]
    pub fn fetch(&self, core: usize, into: &mut VecDeque<Delivery>) -> (u64, bool) {
        let inbox = &mut *lock(&self.inboxes[core]);
        if inbox.deliveries.is_empty() {
            return (inbox.released, false);
        }
        into.extend(inbox.deliveries.drain(..));
        let weight = std::mem::take(&mut inbox.weight);
        let before = self.backlog.fetch_sub(weight, SeqCst);
        (inbox.released, before > MAX_BACKLOG && before - weight <= MAX_BACKLOG)
    }
}

/// The parcels of all parts, in the order of their steps.
fn deliveries_of(round: &Round) -> Vec<Delivery> {
    let (mut parcels, mut broadcasts) = (Vec::new(), BTreeMap::<_, ((u32, u32), BTreeSet<_>)>::new());
    for part in round.grouping.parts() {
        for (place, parcel) in lock(&round.work.outputs[part]).effects.parcels.drain(..) {
            let parcel: Arc<Parcel> = parcel.downcast().expect("only the engine sends parcels");
            if let Parcel::Broadcast(to, prefix_len, key) = &*parcel {
                let (last, keys) =
                    broadcasts.entry((*to, Box::<[u8]>::from(&key[..*prefix_len]))).or_default();
                *last = place.max(*last);
                keys.insert(key.clone());
            } else {
                parcels.push((place, parcel));
            }
        }
    }
    parcels.extend(broadcasts.into_iter().map(|((to, _), (place, keys))| {
        (place, Arc::new(Parcel::Invalidation(to, Some(keys.into_iter().collect()))))
    }));
    parcels.sort_by_key(|&(place, _)| place);
    let (number, log_round) = (round.work.post_number, round.work.log_round);
    let deliver = |((position, _), parcel)| Delivery { stamp: (number, position), log_round, parcel };
    parcels.into_iter().map(deliver).collect()
}
