//! The CLUSTER subcommands that only a node of a real cluster has.

use std::net::IpAddr;

use slotwise_cluster::{Cluster, Contents, Direction, Failover, Refusal, Reset, SlotChange};
use slotwise_commands::table::Reach;
use slotwise_commands::{Args, Error, Outcome};
use slotwise_config::BUS_PORT_DISTANCE;
use slotwise_store::Freeing;

use super::cluster::{VARIES, as_slot, query};
use super::{Call, Command, Family, SessionHandler};
use crate::cluster::{NOT_IN_A_CLUSTER, occupied_slots};
use crate::registry::Run::Ordered;

const fn changing(name: &'static str, arity: i32, run: SessionHandler) -> Command {
    Command::new(name, arity, Ordered(run)).flags("admin stale no_async_loading").reach(Reach::Server)
}

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family::new("cluster", "", &[
    changing("cluster|meet", -4, meet)
        .doc("3.0.0", "ip port [cluster-bus-port]", "Introduces this node to another, and so to its cluster."),
    changing("cluster|forget", 3, |call, args| change(call, |cluster| cluster.forget(args.peek(0).unwrap_or_default())))
        .doc("3.0.0", "node-id", "Removes a node, and ignores word of it for a minute."),
    changing("cluster|replicate", 3, replicate)
        .doc("3.0.0", "node-id", "Makes this node a replica of that primary."),
    changing("cluster|reset", -2, reset).flags("admin noscript stale")
        .doc("3.0.0", "[HARD | SOFT]", "Forgets every other node and all slots. HARD also takes a new id."),
    changing("cluster|addslots", -3, |call, args| assign(call, args, Listing::Slots, Verb::Add))
        .doc("3.0.0", "slot ...", "Takes slots that have no owner."),
    changing("cluster|addslotsrange", -4, |call, args| assign(call, args, Listing::Ranges, Verb::Add))
        .doc("7.0.0", "<start-slot end-slot> ...", "Takes ranges of slots that have no owner."),
    changing("cluster|delslots", -3, |call, args| assign(call, args, Listing::Slots, Verb::Delete))
        .doc("3.0.0", "slot ...", "Forgets who owns these slots."),
    changing("cluster|delslotsrange", -4, |call, args| assign(call, args, Listing::Ranges, Verb::Delete))
        .doc("7.0.0", "<start-slot end-slot> ...", "Forgets who owns these ranges of slots."),
    changing("cluster|flushslots", 2, flush_slots)
        .doc("3.0.0", "", "Gives up all of this node's slots. It must have no keys."),
    changing("cluster|setslot", -4, set_slot)
        .doc("3.0.0", "slot <IMPORTING node-id | MIGRATING node-id | NODE node-id | STABLE>", "Begins, ends or abandons a slot's move."),
    changing("cluster|bumpepoch", 2, bump_epoch).tips(VARIES)
        .doc("3.0.0", "", "Gives this node the greatest epoch, without a vote."),
    changing("cluster|set-config-epoch", 3, set_epoch)
        .doc("3.0.0", "config-epoch", "Gives a new node its first epoch."),
    changing("cluster|failover", -2, fail_over)
        .doc("3.0.0", "[FORCE | TAKEOVER]", "Makes this replica change places with its primary."),
    changing("cluster|saveconfig", 2, save)
        .doc("3.0.0", "", "Writes nodes.conf again."),
    query("cluster|count-failure-reports", 3, count_reports).flags("admin loading stale").tips(VARIES)
        .doc("3.0.0", "node-id", "Counts the primaries that say a node is unreachable."),
    query("cluster|links", 2, links).tips(VARIES)
        .doc("7.0.0", "", "Lists the connections of the bus."),
]);

fn change(call: &mut Call, change: impl FnOnce(&mut Cluster) -> Result<(), Refusal>) -> Outcome {
    call.engine.change_cluster(&mut call.db, call.session, change)?;
    call.reply.ok();
    Ok(())
}

/// A standalone server says that it is one before it looks at any argument.
fn require_cluster(call: &Call) -> Outcome {
    if call.engine.config().cluster_enabled { Ok(()) } else { Err(NOT_IN_A_CLUSTER) }
}

fn contents(call: &mut Call) -> Contents {
    if occupied_slots(&mut call.db).is_empty() { Contents::Empty } else { Contents::Keys }
}

fn misuse(mut words: Args) -> Error {
    Error::join(&[
        b"ERR unknown subcommand or wrong number of arguments for '",
        words.next().unwrap_or_default(),
        b"'. Try CLUSTER HELP.",
    ])
}

/// The one optional word of a subcommand.
fn option<T: Copy>(call: &Call, args: &mut Args, default: T, words: [(&str, T); 2]) -> Result<T, Error> {
    require_cluster(call)?;
    if args.len() > 1 {
        return Err(misuse(args.with_name(1)));
    }
    let chosen = words.iter().find(|(word, _)| args.keyword(word)).map_or(default, |(_, value)| *value);
    args.finish().map(|()| chosen)
}

fn meet(call: &mut Call, args: &mut Args) -> Outcome {
    require_cluster(call)?;
    if args.len() > 3 {
        return Err(misuse(args.with_name(1)));
    }
    let (host, port_text) = (args.bytes()?, args.peek(0).unwrap_or_default());
    let port = args.integer_or(Error::join(&[b"ERR Invalid base port specified: ", port_text]))?;
    let bus_port = match args.peek(0) {
        Some(text) => args.integer_or(Error::join(&[b"ERR Invalid bus port specified: ", text]))?,
        None => port.saturating_add(BUS_PORT_DISTANCE.into()),
    };
    let ip = str::from_utf8(host).ok().and_then(|host| host.parse::<IpAddr>().ok());
    let (Some(ip), Ok(port @ 1..), Ok(bus_port @ 1..)) = (ip, u16::try_from(port), u16::try_from(bus_port))
    else {
        return Err(Error::join(&[b"ERR Invalid node address specified: ", host, b":", port_text]));
    };
    change(call, |cluster| {
        cluster.meet(ip, port, bus_port);
        Ok(())
    })
}

fn replicate(call: &mut Call, args: &mut Args) -> Outcome {
    let (name, contents) = (args.bytes()?, contents(call));
    change(call, |cluster| cluster.replicate(name, contents))
}

fn reset(call: &mut Call, args: &mut Args) -> Outcome {
    let how = option(call, args, Reset::Soft, [("HARD", Reset::Hard), ("SOFT", Reset::Soft)])?;
    let contents = contents(call);
    change(call, |cluster| cluster.reset(how, contents))?;
    if contents == Contents::Keys {
        call.db.flush(0, Freeing::Background);
        call.db.record(1, |out| out.bulk("FLUSHDB"));
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Listing {
    Slots,
    Ranges,
}

enum Verb {
    Add,
    Delete,
}

fn slot(args: &mut Args) -> Result<u16, Error> {
    args.integer().ok().and_then(as_slot).ok_or(Error::new("ERR Invalid or out of range slot"))
}

fn assign(call: &mut Call, args: &mut Args, listing: Listing, verb: Verb) -> Outcome {
    require_cluster(call)?;
    if listing == Listing::Ranges && args.len() % 2 == 1 {
        return Err(Error::arity(args.command()));
    }
    let mut ranges = Vec::new();
    while args.has_more() {
        let first = slot(args)?;
        let last = if listing == Listing::Ranges { slot(args)? } else { first };
        if first > last {
            return Err(
                format!("ERR start slot number {first} is greater than end slot number {last}").into()
            );
        }
        ranges.push(first..=last);
    }
    let slots = ranges.into_iter().flatten();
    change(call, |cluster| match verb {
        Verb::Add => cluster.add_slots(slots),
        Verb::Delete => cluster.delete_slots(slots),
    })
}

fn flush_slots(call: &mut Call, _: &mut Args) -> Outcome {
    let contents = contents(call);
    change(call, |cluster| cluster.flush_slots(contents))
}

fn set_slot(call: &mut Call, args: &mut Args) -> Outcome {
    require_cluster(call)?;
    let (slot, action) = (slot(args)?, args.bytes()?.to_ascii_uppercase());
    let step = match (&action[..], args.next(), args.next()) {
        (b"MIGRATING", Some(name), None) => SlotChange::Migrating(name),
        (b"IMPORTING", Some(name), None) => SlotChange::Importing(name),
        (b"NODE", Some(name), None) => SlotChange::Owner(name),
        (b"STABLE", None, _) => SlotChange::Stable,
        _ => {
            return Err(Error::new(
                "ERR Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP",
            ));
        }
    };
    call.db.restrict_to(None);
    let contents = if call.db.slot_len(slot) == 0 { Contents::Empty } else { Contents::Keys };
    change(call, |cluster| cluster.set_slot(slot, step, contents))
}

fn bump_epoch(call: &mut Call, _: &mut Args) -> Outcome {
    let (is_bumped, epoch) = call.engine.change_cluster(&mut call.db, call.session, |cluster| {
        Ok((cluster.bump_epoch(), cluster.me().epoch))
    })?;
    call.reply.status(&format!("{} {epoch}", if is_bumped { "BUMPED" } else { "STILL" }));
    Ok(())
}

fn set_epoch(call: &mut Call, args: &mut Args) -> Outcome {
    require_cluster(call)?;
    let epoch = args.integer()?;
    let epoch = u64::try_from(epoch).map_err(|_| format!("ERR Invalid config epoch specified: {epoch}"))?;
    change(call, |cluster| cluster.set_epoch(epoch))
}

fn fail_over(call: &mut Call, args: &mut Args) -> Outcome {
    let how =
        option(call, args, Failover::Agreed, [("FORCE", Failover::Force), ("TAKEOVER", Failover::Takeover)])?;
    change(call, |cluster| cluster.fail_over(how))
}

fn save(call: &mut Call, _: &mut Args) -> Outcome {
    change(call, |cluster| {
        cluster.mark_unsaved();
        Ok(())
    })
}

fn count_reports(call: &mut Call, args: &mut Args) -> Outcome {
    let name = args.bytes()?;
    let count = call.engine.with_cluster(|cluster| cluster.failure_reports(name)).ok_or(NOT_IN_A_CLUSTER)?;
    call.reply.count(count.map_err(|refusal| format!("ERR {refusal}"))?);
    Ok(())
}

fn links(Call { engine, reply, .. }: &mut Call, _: &mut Args) -> Outcome {
    let links: Vec<_> = engine.with_cluster(|cluster| cluster.links().collect()).ok_or(NOT_IN_A_CLUSTER)?;
    reply.array(links.len());
    for link in links {
        let direction = if link.direction == Direction::Outbound { "to" } else { "from" };
        reply.map(6);
        ["direction", direction, "node", link.node.as_str(), "create-time"]
            .iter()
            .for_each(|text| reply.bulk(text));
        reply.count(link.created_ms as usize);
        ["events", if link.unsent_bytes == 0 { "r" } else { "rw" }].iter().for_each(|text| reply.bulk(text));
        for name in ["send-buffer-allocated", "send-buffer-used"] {
            reply.bulk(name);
            reply.count(link.unsent_bytes);
        }
    }
    Ok(())
}
