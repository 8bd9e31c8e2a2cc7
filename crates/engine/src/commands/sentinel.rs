//! SENTINEL, which only a Sentinel has.

use slotwise_commands::{Args, Context, Outcome};

use super::{Command, Family};
use crate::Engine;
use crate::registry::Run::Shared;

const fn row(name: &'static str, arity: i32) -> Command {
    Command::new(name, arity, Shared(pass_on)).flags("admin")
}

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family::new("sentinel", "", &[
    Command::container("sentinel").flags("admin").doc("2.8.4", "", "Asks and instructs a Sentinel."),
    row("sentinel|ckquorum", 3)
        .doc("2.8.4", "name", "Checks that enough Sentinels answer for a failover of this primary."),
    row("sentinel|config", -4)
        .doc("6.2.0", "<GET | SET> argument ...", "Reads or changes the settings of the whole Sentinel."),
    row("sentinel|debug", -2)
        .doc("7.0.0", "[<period milliseconds> ...]", "Lists or changes the protocol's periods, until a restart."),
    row("sentinel|failover", 3).doc("2.8.4", "name", "Promotes a replica now, without asking other Sentinels."),
    row("sentinel|flushconfig", 2).doc("2.8.4", "", "Saves the state in the configuration file."),
    row("sentinel|get-master-addr-by-name", 3).doc("2.8.4", "name", "Gives the host and port of the primary."),
    row("sentinel|info-cache", -2).doc("3.2.0", "[name ...]", "Gives each server's last INFO, with its age."),
    row("sentinel|is-master-down-by-addr", 6)
        .doc("2.8.4", "ip port epoch runid", "Tells another Sentinel whether a primary is down, and votes."),
    row("sentinel|master", 3).doc("2.8.4", "name", "Describes a primary."),
    row("sentinel|masters", 2).doc("2.8.4", "", "Describes every primary."),
    row("sentinel|monitor", 6).doc("2.8.4", "name ip port quorum", "Starts watching a primary."),
    row("sentinel|myid", 2).doc("6.2.0", "", "Gives this Sentinel's id."),
    row("sentinel|pending-scripts", 2).doc("2.8.4", "", "Lists the scripts that run or wait to."),
    row("sentinel|remove", 3).doc("2.8.4", "name", "Stops watching a primary."),
    row("sentinel|replicas", 3).doc("5.0.0", "name", "Describes a primary's replicas."),
    row("sentinel|reset", 3)
        .doc("2.8.4", "pattern", "Forgets the replicas and Sentinels of the primaries that match."),
    row("sentinel|sentinels", 3).doc("2.8.4", "name", "Describes the other Sentinels that watch a primary."),
    row("sentinel|set", -5)
        .doc("2.8.4", "name <option value> ...", "Changes all of these settings of a primary, or none."),
    row("sentinel|slaves", 3).doc("2.8.0", "name", "The older name of SENTINEL REPLICAS."),
    Command::help("sentinel|help", "6.2.0"),
]);

fn pass_on(cx: &mut Context, engine: &Engine, args: &mut Args) -> Outcome {
    let service = engine.sentinel.service.get().expect("only a Sentinel has the command");
    let name = args.command().trim_start_matches("sentinel|");
    Ok(service.command(name, &args.collect::<Vec<_>>(), cx.reply)?)
}
