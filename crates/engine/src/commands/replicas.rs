//! The commands of replication.

use std::time::Duration;

use slotwise_commands::table::Reach;
use slotwise_commands::{Acks, Args, Context, Error, Outcome, Wait, timeout_millis};
use slotwise_config::{Address, is_host};
use slotwise_replication::{Greeting, Request};
use slotwise_resp::parse_integer;

use super::{Call, Command, Family};
use crate::registry::Run::{Local, Ordered, Shared};
use crate::replication::{Aim, LinkStage};
use crate::round::lock;
use crate::session::{Peer, Replies};
use crate::{Background, Engine, blocking};

const FOLLOW: &str = "admin noscript stale no_async_loading";
const SYNC: &str = "admin noscript no_async_loading no_multi";
const LEAST: &str = "request_policy:all_shards response_policy:agg_min";

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family::new("server", "", &[
    Command::new("replicaof", 3, Ordered(replicaof)).flags(FOLLOW).reach(Reach::Server)
        .doc("5.0.0", "<host port | NO ONE>", "Makes this server a replica of another, or a primary."),
    Command::new("slaveof", 3, Ordered(replicaof)).flags(FOLLOW).reach(Reach::Server)
        .doc("1.0.0", "<host port | NO ONE>", "The older name of REPLICAOF."),
    Command::new("failover", -1, Ordered(failover)).flags("admin noscript stale").reach(Reach::Server)
        .doc("6.2.0", "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]", "Changes places with a replica, without losing a write."),
    Command::new("role", 1, Ordered(role)).flags("noscript loading stale fast").categories("admin dangerous")
        .reach(Reach::Server).doc("2.8.12", "", "Gives this server's role and offset, and its replicas or its primary."),
    Command::new("wait", 3, Shared(wait)).flags("blocking").categories("connection").tips(LEAST)
        .doc("3.0.0", "numreplicas timeout", "Waits until this many replicas have the writes so far, and says how many do."),
    Command::new("waitaof", 4, Shared(wait_for_logs)).flags("blocking").categories("connection").tips(LEAST)
        .doc("7.2.0", "numlocal numreplicas timeout", "Waits until this server's log and this many replicas' have synced the writes so far."),
    Command::new("psync", -3, Ordered(psync)).flags(SYNC).reach(Reach::Server)
        .doc("2.8.0", "replicationid offset", "Makes the connection a replica, from this offset if possible."),
    Command::new("sync", 1, Ordered(|call, _| attach(call, Request::Sync))).flags(SYNC)
        .doc("1.0.0", "", "Sends a snapshot, and then every write."),
    Command::new("replconf", -1, Local(replconf)).flags("admin noscript loading stale allow_busy")
        .doc("3.0.0", "[option value ...]", "Carries what a primary and a replica tell each other."),
]);

fn replicaof(call: &mut Call, args: &mut Args) -> Outcome {
    if call.engine.config().cluster_enabled {
        return Err(Error::new("ERR REPLICAOF not allowed in cluster mode."));
    }
    if call.engine.is_failing_over() {
        return Err(Error::new("ERR REPLICAOF not allowed while failing over."));
    }
    let primary = Address::parse(args.bytes()?, args.bytes()?).map_err(|cause| format!("ERR {cause}"))?;
    if call.session.peer != Peer::Client {
        return Err(Error::new("ERR Command is not valid when client is a replica."));
    }
    match (primary == call.engine.config().replicaof, &primary) {
        (true, Some(_)) => call.reply.status("OK Already connected to specified master"),
        (true, None) => call.reply.ok(),
        (false, _) => {
            call.session.fence = call.engine.follow(&mut call.db, primary);
            call.reply.ok();
        }
    }
    Ok(())
}

fn failover(Call { engine, db, reply, .. }: &mut Call, args: &mut Args) -> Outcome {
    if engine.config().cluster_enabled {
        return Err(Error::new(
            "ERR FAILOVER not allowed in cluster mode. Use CLUSTER FAILOVER command instead.",
        ));
    }
    if args.len() == 1 && args.keyword("ABORT") {
        if !engine.is_failing_over() {
            return Err(Error::new("ERR No failover in progress."));
        }
        engine.cancel_handover(db);
        reply.ok();
        return Ok(());
    }
    let (mut to, mut patience, mut is_forced) = (None, None, false);
    while let Some(word) = args.word() {
        match &*word {
            b"TO" if args.len() >= 2 && to.is_none() => {
                let (host, port) = (String::from_utf8_lossy(args.bytes()?).into(), args.integer()?);
                to = Some(Address { host, port: port.try_into().unwrap_or(0) });
            }
            b"TIMEOUT" if args.has_more() && patience.is_none() => match args.integer()? {
                ..=0 => return Err(Error::new("ERR FAILOVER timeout must be greater than 0")),
                ms => patience = Some(Duration::from_millis(ms as u64)),
            },
            b"FORCE" if !is_forced => is_forced = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    if engine.is_failing_over() || engine.is_shutting_down() {
        return Err(Error::new("ERR FAILOVER already in progress."));
    }
    if engine.config().replicaof.is_some() {
        return Err(Error::new("ERR FAILOVER is not valid when server is a replica."));
    }
    engine.check_failover_target(None)?;
    if is_forced && (patience.is_none() || to.is_none()) {
        return Err(Error::new(
            "ERR FAILOVER with force option requires both a timeout and target HOST and IP.",
        ));
    }
    engine.check_failover_target(to.as_ref())?;
    engine.begin_handover(Aim::FailOver { to, is_forced }, patience);
    reply.ok();
    Ok(())
}

fn role(Call { engine, reply, .. }: &mut Call, _: &mut Args) -> Outcome {
    if let Some(sentinel) = engine.sentinel.service.get() {
        reply.array(2);
        reply.bulk("sentinel");
        reply.bulks(sentinel.primary_names());
        return Ok(());
    }
    let stage = lock(&engine.replication.link).stage;
    let (config, source) = (engine.config(), &engine.replication.feed().source);
    let Some(primary) = &config.replicaof else {
        let online: Vec<_> = source.replicas.iter().filter(|replica| replica.is_online()).collect();
        reply.array(3);
        reply.bulk("master");
        reply.unsigned(source.offset());
        reply.array(online.len());
        for replica in online {
            let Greeting { host, port, .. } = &replica.greeting;
            reply.bulks([host, &port.to_string(), &replica.acknowledged.to_string()]);
        }
        return Ok(());
    };
    reply.array(5);
    reply.bulk("slave");
    reply.bulk(&primary.host);
    reply.count(primary.port.into());
    reply.bulk(match stage {
        LinkStage::Dialling => "connecting",
        LinkStage::Greeting => "handshake",
        LinkStage::Syncing => "sync",
        LinkStage::Up => "connected",
        _ => "connect",
    });
    reply.integer(if stage == LinkStage::Up { source.offset() as i64 } else { -1 });
    Ok(())
}

fn wait(cx: &mut Context, engine: &Engine, args: &mut Args) -> Outcome {
    if cx.db.settings().replicaof.is_some() {
        return Err(Error::new(
            "ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 if a replica is \
             configured to be writable (which is not the default) writes to replicas are just local and are not propagated.",
        ));
    }
    let wanted = Acks { replicas: args.integer()?.max(0) as usize, local: None };
    await_acks(cx, engine, wanted, timeout_millis(args, cx.db.now())?)
}

fn wait_for_logs(cx: &mut Context, engine: &Engine, args: &mut Args) -> Outcome {
    let local = match args.integer()? {
        count @ (0 | 1) => count == 1,
        _ => return Err(Error::new("ERR value is out of range, value must between 0 and 1")),
    };
    let replicas = args.at_least(0, Error::new("ERR value is out of range, must be positive"))?;
    let timeout = timeout_millis(args, cx.db.now())?;
    if cx.db.settings().replicaof.is_some() {
        return Err(Error::new(
            "ERR WAITAOF cannot be used with replica instances. Please also note that writes to replicas are just \
             local and are not propagated.",
        ));
    }
    if local && !cx.db.settings().appendonly {
        return Err(Error::new(
            "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.",
        ));
    }
    await_acks(cx, engine, Acks { replicas, local: Some(local) }, timeout)
}

/// Even one that asks for nothing waits, since the offset of the client's writes is not known yet.
fn await_acks(cx: &mut Context, engine: &Engine, wanted: Acks, timeout: Option<Duration>) -> Outcome {
    if !cx.wait(Wait { acks: Some(wanted), ..Wait::without_keys(timeout) }) {
        let has_written = !cx.db.effects.journal.is_empty();
        let offset = if has_written { u64::MAX } else { engine.replication.feed().source.last_write() };
        blocking::reply_acks(
            cx.reply,
            wanted,
            engine.count_acks(wanted, offset, engine.persistence.log.last_round()),
        );
    }
    Ok(())
}

fn psync(call: &mut Call, args: &mut Args) -> Outcome {
    let (id, offset) = (args.bytes()?, args.integer()?);
    if args.keyword("FAILOVER") && !call.engine.config().cluster_enabled {
        if call.engine.config().replicaof.is_none() {
            return Err(Error::new("ERR PSYNC FAILOVER can't be sent to a master."));
        }
        if !call.engine.replication.feed().source.id.as_bytes().eq_ignore_ascii_case(id) {
            return Err(Error::new("ERR PSYNC FAILOVER replid must match my replid."));
        }
        call.engine.follow(&mut call.db, None);
    }
    attach(call, Request::Psync { id, offset })
}

fn attach(Call { engine, session, .. }: &mut Call, request: Request) -> Outcome {
    if session.peer != Peer::Client {
        return Ok(());
    }
    if engine.is_failing_over() {
        return Err(Error::new("NOMASTERLINK Can't SYNC while failing over"));
    }
    if engine.config().replicaof.is_some() && !engine.replication.is_link_up() {
        return Err(Error::new("NOMASTERLINK Can't SYNC while not connected with my master"));
    }
    if session.listens() {
        return Err(Error::new("ERR A client that gets pushes cannot become a replica"));
    }
    let mut greeting = session.greeting.take().map(|greeting| *greeting).unwrap_or_default();
    if greeting.host.is_empty() {
        greeting.host = session.origin.peer.map_or("?".into(), |peer| peer.ip().to_canonical().to_string());
    }
    let name = format!("{}:{} (client {})", greeting.host, greeting.port, session.id);
    match engine.change_source(|source| source.attach(session.id, greeting, request, engine.host.uptime())) {
        true => tracing::info!("Replica {name} goes on from the backlog"),
        false => tracing::info!("Replica {name} needs a snapshot"),
    }
    (session.peer, session.replies) = (Peer::Replica, Replies::Off);
    engine.host.wake_background(Background::Keeper);
    Ok(())
}

fn replconf(Call { engine, session, reply, .. }: &mut Call, args: &mut Args) -> Outcome {
    if !args.len().is_multiple_of(2) {
        return Err(Error::SYNTAX);
    }
    if args.keyword("GETACK") {
        session.owes_ack = true;
        return Ok(());
    }
    if args.keyword("ACK") {
        let offset = |at| args.peek(at).and_then(parse_integer).and_then(|offset| offset.try_into().ok());
        if let (Some(applied), Peer::Replica) = (offset(0), session.peer) {
            engine.change_source(|source| {
                source.acknowledge(session.id, applied, offset(2), engine.host.uptime())
            });
        }
        return Ok(());
    }
    let greeting = session.greeting.get_or_insert_default();
    while let Some(option) = args.next() {
        let (value, mut number) = (String::from_utf8_lossy(args.peek(0).unwrap_or_default()), args.clone());
        args.next();
        match &option.to_ascii_lowercase()[..] {
            b"listening-port" => greeting.port = number.integer()?.try_into().unwrap_or(0),
            b"ip-address" if is_host(&value) => greeting.host = value.into(),
            b"ip-address" => {
                return Err(Error::new("ERR REPLCONF ip-address provided by replica instance is not a host"));
            }
            b"capa" => greeting.offer(&value),
            b"version" => greeting.version = value.split('.').next().and_then(|major| major.parse().ok()),
            b"rdb-only" => greeting.wants_only_snapshot = number.integer()? != 0,
            b"rdb-filter-only" => {
                if let Some(other) =
                    value.split_whitespace().find(|part| !part.eq_ignore_ascii_case("functions"))
                {
                    return Err(format!("ERR Unsupported rdb-filter-only option: {other}").into());
                }
                (greeting.omits_keys, greeting.omits_functions) = (true, value.trim().is_empty());
            }
            // Offers that change nothing here.
            b"rdb-no-compress" | b"rdb-no-checksum" | b"set-cluster-node-id" => {}
            _ => return Err(Error::join(&[b"ERR Unrecognized REPLCONF option: ", option])),
        }
    }
    reply.ok();
    Ok(())
}
