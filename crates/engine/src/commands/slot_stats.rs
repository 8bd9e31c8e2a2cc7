//! CLUSTER SLOT-STATS.

use slotwise_commands::table::Reach;
use slotwise_commands::{Args, Error, Outcome};
use slotwise_config::SlotMetrics;
use slotwise_store::{SLOT_COUNT, shard_of_slot};

use super::hot_keys::{slot_number, within};
use super::{Call, Command, Family};
use crate::observe::Cost;
use crate::registry::Run::Ordered;

const DEFAULT_LIMIT: usize = 16;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family::new("cluster", "", &[
    Command::new("cluster|slot-stats", -4, Ordered(slot_stats)).flags("loading stale").reach(Reach::Database)
        .tips("nondeterministic_output request_policy:all_shards").doc(
            "8.2.0",
            "<SLOTSRANGE start-slot end-slot | ORDERBY metric [LIMIT limit] [ASC | DESC]>",
            "Gives the keys, time and traffic of this node's slots.",
        ),
]);

struct Metric {
    name: &'static str,
    is_shown: fn(SlotMetrics) -> bool,
    read: fn(&Call, u16) -> u64,
}

const METRICS: &[Metric] = &[
    Metric { name: "key-count", is_shown: |_| true, read: |call, slot| call.db.slot_len(slot) as u64 },
    Metric {
        name: "cpu-usec",
        is_shown: |chosen| chosen.cpu,
        read: |call, slot| call.engine.observers.slot_costs.get(slot, Cost::Nanos) / 1000,
    },
    Metric {
        name: "network-bytes-in",
        is_shown: |chosen| chosen.net,
        read: |call, slot| call.engine.observers.slot_costs.get(slot, Cost::BytesIn),
    },
    Metric {
        name: "network-bytes-out",
        is_shown: |chosen| chosen.net,
        read: |call, slot| call.engine.observers.slot_costs.get(slot, Cost::BytesOut),
    },
];

#[derive(Clone, Copy)]
enum Direction {
    Ascending,
    Descending,
}

fn slot_stats(call: &mut Call, args: &mut Args) -> Outcome {
    let mut slots = own_slots(call)?;
    let chosen = call.db.settings().slot_metrics;
    let metrics: Vec<_> = METRICS.iter().filter(|metric| (metric.is_shown)(chosen)).collect();
    if args.len() == 3 && args.keyword("slotsrange") {
        let (first, last) = (slot_number(args)?, slot_number(args)?);
        if first > last {
            return Err(
                format!("ERR Start slot number {first} is greater than end slot number {last}").into()
            );
        }
        slots.retain(|slot| (first..=last).contains(slot));
    } else if args.keyword("orderby") {
        let metric = metrics.iter().find(|metric| args.keyword(metric.name));
        let metric = metric.ok_or(Error::new("ERR Unrecognized sort metric for ORDERBY."))?;
        let (limit, direction) = ordering(args)?;
        // The sort is stable, so the lower slot wins a tie in either direction.
        slots.sort_by_cached_key(|&slot| match direction {
            Direction::Ascending => (metric.read)(call, slot),
            Direction::Descending => u64::MAX - (metric.read)(call, slot),
        });
        slots.truncate(limit);
    } else {
        return Err(Error::new(
            "ERR unknown subcommand or wrong number of arguments for 'slot-stats'. Try CLUSTER HELP.",
        ));
    }
    call.reply.array(slots.len());
    for slot in slots {
        call.reply.array(2);
        call.reply.integer(slot.into());
        call.reply.map(metrics.len());
        for metric in &metrics {
            let figure = (metric.read)(call, slot);
            call.reply.bulk(metric.name);
            call.reply.unsigned(figure);
        }
    }
    Ok(())
}

/// On a shard's own port, only that shard's share of them.
fn own_slots(call: &Call) -> Result<Vec<u16>, Error> {
    let (slots, shard) = (call.engine.cluster.slots(), call.session.origin.shard);
    if slots.is_none() && shard.is_none() {
        return Err(crate::cluster::NOT_IN_A_CLUSTER);
    }
    let is_own = |&slot: &u16| {
        slots.as_ref().is_none_or(|slots| slots.map.covers(slot))
            && shard.is_none_or(|shard| shard_of_slot(slot, call.engine.shard_count()) == shard)
    };
    Ok((0..SLOT_COUNT as u16).filter(is_own).collect())
}

fn ordering(args: &mut Args) -> Result<(usize, Direction), Error> {
    let (mut limit, mut direction) = (None, None);
    while let Some(word) = args.word() {
        let is_repeated = match &*word {
            b"LIMIT" if args.has_more() => {
                let message = "ERR Limit has to lie in between 1 and 16384 (maximum number of slots).";
                limit.replace(within(args, 1..=SLOT_COUNT, message)?).is_some()
            }
            b"ASC" => direction.replace(Direction::Ascending).is_some(),
            b"DESC" => direction.replace(Direction::Descending).is_some(),
            _ => return Err(Error::SYNTAX),
        };
        if is_repeated {
            return Err(Error::new("ERR Multiple filters of the same type are disallowed."));
        }
    }
    Ok((limit.unwrap_or(DEFAULT_LIMIT), direction.unwrap_or(Direction::Descending)))
}
