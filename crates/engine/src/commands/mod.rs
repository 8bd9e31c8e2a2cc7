//! Commands on the connection and the server, as opposed to keys.

mod acl;
mod clients;
mod cluster;
mod cluster_admin;
mod cluster_view;
mod command;
mod config;
mod connection;
mod crash;
mod debug;
mod digest;
mod fields;
mod functions;
mod hot_keys;
mod identity;
mod info;
mod memory;
mod migrate;
mod modules;
mod observe;
mod persistence;
mod pubsub;
mod replicas;
mod scripting;
mod sentinel;
mod server;
mod slot_stats;
mod tracking;

use slotwise_commands::{Args, Outcome, Wait, table};
use slotwise_resp::Reply;
use slotwise_store::Keyspace;

pub(crate) use clients::describe as describe_client;
pub(crate) use config::user_edits;
pub(crate) use connection::reset;
pub(crate) use info::whole_info;
pub(crate) use migrate::credential_count;

use crate::Engine;
use crate::registry::{Control, REGISTRY, Registered, Run};
use crate::session::Session;

pub(crate) struct Call<'a> {
    /// A local command holds no shard, and an ordered one those that its row asks for.
    pub db: Keyspace<'a>,
    pub reply: &'a mut Reply,
    pub session: &'a mut Session,
    pub engine: &'a Engine,
    /// An ordered command may leave a wait here in place of its reply.
    pub waiting: &'a mut Option<Wait>,
}

pub(crate) type SessionHandler = fn(&mut Call, &mut Args) -> Outcome;
type Command = table::Command<Run>;
type Family = table::Family<Run>;

const ADMIN: &str = "admin noscript loading stale";
const ALL_NODES: &str = "request_policy:all_nodes response_policy:all_succeeded";

pub(crate) const FAMILIES: &[Family] = &[
    // One line each.
    acl::FAMILY,
    cluster::FAMILY,
    cluster_admin::FAMILY,
    command::FAMILY,
    config::FAMILY,
    connection::FAMILY,
    debug::FAMILY,
    functions::FAMILY,
    hot_keys::FAMILY,
    info::FAMILY,
    memory::FAMILY,
    migrate::FAMILY,
    modules::FAMILY,
    observe::FAMILY,
    persistence::FAMILY,
    slot_stats::FAMILY,
    pubsub::FAMILY,
    replicas::FAMILY,
    scripting::FAMILY,
    sentinel::FAMILY,
    tracking::FAMILY,
    server::FAMILY,
    TRANSACTIONS,
];

const TRANSACTIONS: Family = Family::new(
    "transactions",
    "transaction",
    &[
        control("multi", 1, Control::Multi).doc("1.2.0", "", "Queues the commands that follow, until EXEC."),
        control("exec", 1, Control::Exec).flags("noscript loading stale skip_slowlog").doc(
            "1.2.0",
            "",
            "Runs the queued commands as one, unless a watched key has changed.",
        ),
        control("discard", 1, Control::Discard).doc(
            "2.0.0",
            "",
            "Drops the queued commands and ends all watches.",
        ),
        control("watch", -2, Control::Watch).keys(table::KeySpec::range(1, -1, 1, "RO")).doc(
            "2.2.0",
            "key ...",
            "Makes the next EXEC fail if any of these keys changes first.",
        ),
        control("unwatch", 1, Control::Unwatch).doc("2.2.0", "", "Ends all of the connection's watches."),
    ],
);

const fn control(name: &'static str, arity: i32, control: Control) -> Command {
    Command::new(name, arity, Run::Control(control)).flags("noscript loading stale fast allow_busy")
}

pub(crate) fn help(command: &Registered, reply: &mut Reply) -> Outcome {
    let name = command.spec.name.split('|').next().unwrap_or_default();
    let container = REGISTRY.named(name.as_bytes()).expect("HELP has a container");
    reply.array(1 + 2 * container.subcommands.len());
    reply
        .status(&format!("{} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:", name.to_uppercase()));
    for sub in &container.subcommands {
        reply.status(
            format!("{} {}", sub.spec.name[name.len() + 1..].to_uppercase(), sub.spec.syntax).trim_end(),
        );
        reply.status(&format!("    {}", sub.spec.summary));
    }
    Ok(())
}
