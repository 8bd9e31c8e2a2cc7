//! INFO.

mod clients;
mod event_loop;
mod key_sizes;
mod keyspace;
mod memory;
mod persistence;
mod replication;
mod server;
mod stats;

use std::cell::LazyCell;

use slotwise_commands::table::Reach;
use slotwise_commands::{Args, Outcome};
use slotwise_resp::Reply;
use slotwise_store::{Keyspace, Shard};

use super::fields::Fields;
use super::{Call, Command, Family, observe};
use crate::registry::Run::Ordered;
use crate::session::Session;
use crate::stats::{CoreStats, Counter};
use crate::{Engine, Origin, Process};

pub(super) const FAMILY: Family = Family::new(
    "server",
    "dangerous",
    &[Command::new("info", -1, Ordered(info))
        .flags("loading stale")
        .reach(Reach::Server)
        .tips("nondeterministic_output request_policy:all_shards response_policy:special")
        .doc("1.0.0", "[section ...]", "Reports the server's state and statistics.")],
);

type Section = fn(&mut Sources, &mut Fields);

const SECTIONS: &[(&str, Section)] = &[
    ("Server", server::server),
    ("Clients", clients::clients),
    ("Memory", memory::memory),
    ("Persistence", persistence::persistence),
    ("Threads", event_loop::threads),
    ("Stats", stats::stats),
    ("Replication", replication::replication),
    ("CPU", server::cpu),
    ("Hotkeys", |from, out| super::hot_keys::info(from.call.engine, out)),
    // No module can be loaded, so the list is empty.
    ("Modules", |_, _| {}),
    ("Commandstats", |from, out| observe::command_stats(from.call.engine, out)),
    ("Errorstats", |from, out| observe::error_stats(from.call.engine, out)),
    ("Latencystats", |from, out| observe::latency_stats(from.call.engine, out)),
    ("Cluster", replication::cluster),
    ("Shards", keyspace::shards),
    ("Keyspace", keyspace::keyspace),
    ("Keysizes", key_sizes::key_sizes),
    ("Debug", event_loop::debug),
];

const SENTINEL_SECTIONS: &[(&str, Section)] = &[
    ("Server", server::server),
    ("Clients", clients::clients),
    ("Stats", stats::stats),
    ("CPU", server::cpu),
    ("Sentinel", |from, out| {
        let fields = from.call.engine.sentinel.service.get().into_iter().flat_map(|sentinel| sentinel.info());
        fields.for_each(|(name, value)| out.add(&name, value));
    }),
];

/// They are long, so only `all` has them.
const ON_REQUEST: [&str; 3] = ["Commandstats", "Latencystats", "Shards"];
/// Not even `all` has it.
const BY_NAME: &str = "Debug";

struct Sources<'a, 'call> {
    call: &'a mut Call<'call>,
    /// Costs system calls, during which every shard waits.
    process: LazyCell<Process, &'a dyn Fn() -> Process>,
}

impl Sources<'_, '_> {
    fn sum_cores(&self, counter: fn(&CoreStats) -> &Counter) -> u64 {
        self.call.engine.cores.iter().map(|core| counter(core).get()).sum()
    }

    fn sum_shards(&mut self, count: fn(&Shard) -> u64) -> u64 {
        self.call.db.held().map(|shard| count(shard)).sum()
    }
}

fn info(call: &mut Call, args: &mut Args) -> Outcome {
    let asks_for = |name: &str| args.clone().any(|arg| arg.eq_ignore_ascii_case(name.as_bytes()));
    let (usual, all) = (!args.has_more() || asks_for("default"), asks_for("all") || asks_for("everything"));
    let is_in_group = |title: &str| title != BY_NAME && (all || (usual && !ON_REQUEST.contains(&title)));
    let out = report(call, |title| is_in_group(title) || asks_for(title));
    call.reply.text(out.text());
    Ok(())
}

/// `INFO everything`, for no client. `db` holds every shard.
pub(crate) fn whole_info(engine: &Engine, db: &mut Keyspace) -> String {
    let session = &mut Session::new(0, 0, Origin::default(), engine.access.default_login());
    let call =
        &mut Call { db: db.reborrow(), reply: &mut Reply::default(), session, engine, waiting: &mut None };
    report(call, |title| title != BY_NAME).text().into()
}

fn report(call: &mut Call, is_wanted: impl Fn(&str) -> bool) -> Fields {
    let sections = if call.engine.config().sentinel.is_some() { SENTINEL_SECTIONS } else { SECTIONS };
    let host = &call.engine.host;
    let read_process = || host.process();
    let mut sources = Sources { call, process: LazyCell::new(&read_process) };
    let mut out = Fields::default();
    for (title, section) in sections.iter().filter(|(title, _)| is_wanted(title)) {
        out.heading(title);
        section(&mut sources, &mut out);
    }
    out
}
