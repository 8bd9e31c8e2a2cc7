//! CONFIG.

use std::sync::Arc;

use slotwise_commands::table::Reach;
use slotwise_commands::{Args, Error, Outcome};
use slotwise_config::{Config, UserEdit};
use slotwise_store::Stats;

use super::{Call, Command, Family};
use crate::Engine;
use crate::access::configured_users;
use crate::registry::Run::Ordered;

const FLAGS: &str = "admin noscript loading stale";

pub(super) const FAMILY: Family = Family::new(
    "server",
    "",
    &[
        Command::container("config").doc("2.0.0", "", "Reads and changes settings."),
        Command::new("config|get", -3, Ordered(get)).flags(FLAGS).doc(
            "2.0.0",
            "parameter ...",
            "Lists the settings whose names match any of the patterns.",
        ),
        Command::new("config|set", -4, Ordered(set))
            .flags(FLAGS)
            .reach(Reach::Server)
            .tips("request_policy:all_nodes response_policy:all_succeeded")
            .doc("2.0.0", "<parameter value> ...", "Changes all of these settings, or none."),
        Command::new("config|resetstat", 2, Ordered(resetstat))
            .flags(FLAGS)
            .reach(Reach::Server)
            .tips("request_policy:all_nodes response_policy:all_succeeded")
            .doc("2.0.0", "", "Sets the counters of INFO back to zero."),
        Command::new("config|rewrite", 2, Ordered(rewrite))
            .flags(FLAGS)
            .reach(Reach::Server)
            .tips("request_policy:all_nodes response_policy:all_succeeded")
            .doc("2.8.0", "", "Edits the configuration file so that it gives the current settings."),
        Command::help("config|help", "5.0.0"),
    ],
);

fn get(call: &mut Call, args: &mut Args) -> Outcome {
    let settings = call.engine.config().matching(&args.collect::<Vec<_>>());
    call.reply.map(settings.len());
    for (name, value) in settings {
        call.reply.bulk(name);
        call.reply.bulk(value);
    }
    Ok(())
}

fn set(call: &mut Call, args: &mut Args) -> Outcome {
    let mut pairs = Vec::new();
    while let Some(name) = args.next() {
        pairs.push((name, args.bytes()?));
    }
    let old = call.engine.config();
    let new = Arc::new(old.changed(&pairs, call.session.origin.is_local())?);
    let applied = call.engine.prepare_log(&old, &new).and_then(|()| call.engine.host.reconfigure(&old, &new));
    applied.map_err(|refusal| Error::from(refusal.message()))?;
    call.engine.set_config(&mut call.db, new.clone());
    call.engine.change_source(|_| {});
    if new.requirepass != old.requirepass {
        call.engine.access.change(|users| users.set_default_password(&new.requirepass));
    }
    call.engine.reconfigure_persistence(&old, &new);
    (0..call.engine.shard_count())
        .for_each(|shard| call.engine.tracking.trim(call.engine, &mut call.db, shard));
    call.reply.ok();
    Ok(())
}

fn rewrite(call: &mut Call, _: &mut Args) -> Outcome {
    let mut config = Config::clone(&call.engine.config());
    // A node's primary is kept with the rest of the cluster.
    config.replicaof.take_if(|_| config.cluster_enabled);
    let file =
        config.config_file.as_ref().ok_or(Error::new("ERR The server is running without a config file"))?;
    config.rewrite(file, &|written| user_edits(call.engine, written)).map_err(|error| {
        let cause = slotwise_config::os_cause(&error);
        tracing::warn!("CONFIG REWRITE failed: {cause}");
        format!("ERR Rewriting config file: {cause}")
    })?;
    tracing::info!("CONFIG REWRITE has updated the configuration file");
    call.reply.ok();
    Ok(())
}

/// With an ACL file, saving the users is left to ACL SAVE.
pub(crate) fn user_edits(engine: &Engine, written: &Config) -> Result<Vec<UserEdit>, String> {
    if written.aclfile.is_some() {
        return Ok(Vec::new());
    }
    let (written, running) = (configured_users(written)?, engine.access.users());
    let removed = written.all().filter(|user| running.get(user.name()).is_none());
    let changed =
        running.all().filter(|user| written.get(user.name()).is_none_or(|old| old.line() != user.line()));
    let rules = |line: Vec<u8>| line.split(|&byte| byte == b' ').skip(2).map(Vec::from).collect();
    let changed = changed.map(|user| (user.name().into(), Some(rules(user.line()))));
    Ok(removed.map(|user| (user.name().into(), None)).chain(changed).collect())
}

fn resetstat(call: &mut Call, _: &mut Args) -> Outcome {
    call.db.held().for_each(|shard| shard.stats = Stats { changes: shard.stats.changes, ..Stats::default() });
    call.engine.reset_stats();
    call.engine.with_cluster(slotwise_cluster::Cluster::reset_stats);
    call.reply.ok();
    Ok(())
}
