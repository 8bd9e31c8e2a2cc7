//! Commands by which a client sets up its own connection.

use std::mem::take;

use slotwise_acl::DEFAULT_USER;
use slotwise_commands::table::Reach;
use slotwise_commands::{Args, Error, Outcome, reply_text};
use slotwise_resp::{Protocol, Reply};

use super::{ADMIN, ALL_NODES, Call, Command, Family, clients};
use crate::REDIS_VERSION;
use crate::registry::Control;
use crate::registry::Run::{self, Local, Ordered};
use crate::session::{Peer, Replies, Session};

const BEFORE_LOGIN: &str = "noscript loading stale fast no_auth allow_busy";
const CLIENT: &str = "noscript loading stale";

pub(super) const FAMILY: Family = Family::new(
    "connection",
    "connection",
    &[
        Command::new("ping", -1, Local(ping))
            .flags("fast")
            .tips("request_policy:all_shards response_policy:all_succeeded")
            .doc("1.0.0", "[message]", "Replies with PONG, or with the message."),
        Command::new("echo", 2, Local(echo)).flags("loading stale fast").doc(
            "1.0.0",
            "message",
            "Replies with the message.",
        ),
        Command::new("select", 2, Local(select)).flags("loading stale fast").doc(
            "1.0.0",
            "index",
            "Switches the connection to another database.",
        ),
        Command::new("auth", -2, Ordered(auth)).flags(BEFORE_LOGIN).doc(
            "1.0.0",
            "[username] password",
            "Logs in.",
        ),
        Command::new("hello", -1, Ordered(hello)).flags(BEFORE_LOGIN).doc(
            "6.0.0",
            "[protover [AUTH username password] [SETNAME clientname]]",
            "Chooses RESP2 or RESP3, may log in, and describes the server.",
        ),
        Command::new("quit", -1, Run::Control(Control::Quit)).flags(BEFORE_LOGIN).doc(
            "1.0.0",
            "",
            "Closes the connection after its replies.",
        ),
        Command::new("reset", 1, Run::Control(Control::Reset)).flags(BEFORE_LOGIN).doc(
            "6.2.0",
            "",
            "Makes the connection like a new one.",
        ),
        Command::container("client").doc("2.4.0", "", "Inspects and labels connections."),
        Command::new("client|id", 2, Local(client_id)).flags(CLIENT).doc(
            "5.0.0",
            "",
            "Gives the connection's number, which is never reused.",
        ),
        Command::new("client|getname", 2, Local(client_getname)).flags(CLIENT).doc(
            "2.6.9",
            "",
            "Gives the connection's name.",
        ),
        Command::new("client|setname", 3, Local(client_setname)).flags(CLIENT).tips(ALL_NODES).doc(
            "2.6.9",
            "connection-name",
            "Names the connection.",
        ),
        Command::new("client|setinfo", 4, Local(client_setinfo)).flags(CLIENT).tips(ALL_NODES).doc(
            "7.2.0",
            "<LIB-NAME libname | LIB-VER libver>",
            "Records which client library the connection uses.",
        ),
        Command::new("client|unblock", -3, Ordered(clients::unblock))
            .flags(ADMIN)
            .reach(Reach::Server)
            .doc(
                "5.0.0",
                "client-id [TIMEOUT | ERROR]",
                "Ends another client's wait, as a timeout or with an error.",
            ),
        Command::new("client|reply", 3, Local(client_reply)).flags(CLIENT).doc(
            "3.2.0",
            "<ON | OFF | SKIP>",
            "Turns the connection's replies on or off, or drops the next one.",
        ),
        Command::new("client|no-evict", 3, Local(client_no_evict)).flags(ADMIN).doc(
            "7.0.0",
            "<ON | OFF>",
            "Spares the connection when `maxmemory-clients` is reached.",
        ),
        Command::new("client|no-touch", 3, Local(client_no_touch)).flags(CLIENT).doc(
            "7.2.0",
            "<ON | OFF>",
            "Keeps the connection's reads, other than TOUCH, from counting as uses of their keys.",
        ),
        Command::new("client|info", 2, Ordered(clients::info)).flags(CLIENT).tips("nondeterministic_output").doc(
            "6.2.0",
            "",
            "Describes the connection.",
        ),
        Command::new("client|list", -2, Ordered(clients::list))
            .flags(ADMIN)
            .tips("nondeterministic_output")
            .doc("2.4.0", "[TYPE <NORMAL | MASTER | REPLICA | PUBSUB>] [ID client-id ...]", "Describes connections."),
        Command::new("client|kill", -3, Ordered(clients::kill)).flags(ADMIN).reach(Reach::Server).doc(
            "2.4.0",
            "<address | <ID client-id | TYPE type | USER username | ADDR address | LADDR address | MAXAGE seconds | SKIPME <YES | NO>> ...>",
            "Closes the connections that pass every filter.",
        ),
        Command::new("client|pause", -3, Ordered(clients::pause)).flags(ADMIN).reach(Reach::Server).doc(
            "3.0.0",
            "timeout [WRITE | ALL]",
            "Makes writes, or all commands, wait for this many milliseconds.",
        ),
        Command::new("client|unpause", 2, Ordered(clients::unpause)).flags(ADMIN).doc("6.2.0", "", "Ends a pause."),
        Command::help("client|help", "5.0.0"),
    ],
);

fn ping(call: &mut Call, args: &mut Args) -> Outcome {
    match args.len() {
        0 | 1 if call.session.only_subscribes() => {
            call.reply.bulks([b"pong", args.next().unwrap_or_default()])
        }
        0 => call.reply.raw(b"+PONG\r\n"),
        1 => echo(call, args)?,
        _ => return Err(Error::arity("ping")),
    }
    Ok(())
}

fn echo(call: &mut Call, args: &mut Args) -> Outcome {
    reply_text(call.reply, Some(args.text()?));
    Ok(())
}

fn select(call: &mut Call, args: &mut Args) -> Outcome {
    let db = args.small_integer()?;
    if db != 0 && call.session.origin.is_in_cluster(&call.engine.config()) {
        return Err(Error::new("ERR SELECT is not allowed in cluster mode"));
    }
    call.session.db =
        usize::try_from(db).ok().filter(|&db| db < call.engine.db_count).ok_or(Error::DB_OUT_OF_RANGE)?;
    call.reply.ok();
    Ok(())
}

fn auth(call: &mut Call, args: &mut Args) -> Outcome {
    let command = args.with_name(1).bytes()?;
    let (first, second) = (args.bytes()?, args.next());
    args.finish()?;
    match second {
        Some(password) => call.session.log_in(call.engine, command, first, password)?,
        None if !call.engine.access.users().default_user().needs_password() => {
            return Err(Error::new(
                "ERR AUTH <password> called without any password configured for the default user. \
                 Are you sure your configuration is correct?",
            ));
        }
        None => call.session.log_in(call.engine, command, DEFAULT_USER, first)?,
    }
    call.reply.ok();
    Ok(())
}

fn hello(call: &mut Call, args: &mut Args) -> Outcome {
    let (command, mut protocol) = (args.with_name(1).bytes()?, call.session.protocol);
    if args.has_more() {
        protocol =
            match args.integer_or(Error::new("ERR Protocol version is not an integer or out of range"))? {
                2 => Protocol::Resp2,
                3 => Protocol::Resp3,
                _ => return Err(Error::new("NOPROTO unsupported protocol version")),
            };
    }
    let (mut login, mut name) = (None, None);
    while let Some(option) = args.peek(0) {
        if args.len() > 2 && args.keyword("AUTH") {
            login = Some((args.bytes()?, args.bytes()?));
        } else if args.len() > 1 && args.keyword("SETNAME") {
            name = Some(client_name(args)?);
        } else {
            return Err(Error::join(&[b"ERR Syntax error in HELLO option '", option, b"'"]));
        }
    }
    if let Some((user, password)) = login {
        call.session.log_in(call.engine, command, user, password)?;
    }
    if !call.session.login.is_authenticated {
        return Err(Error::new(
            "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH \
             <user> <pass> option can be used to authenticate the client and select the RESP protocol version at \
             the same time",
        ));
    }
    if let Some(name) = name {
        call.session.name = name;
    }
    (call.session.protocol, call.reply.protocol) = (protocol, protocol);

    let role = if call.engine.config().replicaof.is_some() { "replica" } else { "master" };
    let reply = &mut *call.reply;
    let is_sentinel = call.engine.config().sentinel.is_some();
    reply.map(if is_sentinel { 6 } else { 7 });
    ["server", "redis", "version", REDIS_VERSION, "proto"].iter().for_each(|text| reply.bulk(text));
    reply.count(if reply.is_resp3() { 3 } else { 2 });
    reply.bulk("id");
    reply.integer(call.session.id as i64);
    let place: &[&str] = if is_sentinel {
        &["mode", "sentinel"]
    } else {
        &["mode", call.session.origin.mode(&call.engine.config()), "role", role]
    };
    place.iter().chain(&["modules"]).for_each(|text| reply.bulk(text));
    reply.array(0);
    Ok(())
}

/// Labels are shown in lists that spaces and line breaks divide.
fn label(args: &mut Args, what: &[u8]) -> Result<Vec<u8>, Error> {
    let label = args.bytes()?;
    if !label.iter().all(u8::is_ascii_graphic) {
        return Err(Error::join(&[
            b"ERR ",
            what,
            b" cannot contain spaces, newlines or special characters.",
        ]));
    }
    Ok(label.to_vec())
}

fn client_name(args: &mut Args) -> Result<Vec<u8>, Error> {
    label(args, b"Client names")
}

fn client_id(call: &mut Call, _: &mut Args) -> Outcome {
    call.reply.integer(call.session.id as i64);
    Ok(())
}

fn client_getname(call: &mut Call, _: &mut Args) -> Outcome {
    call.reply.bulk_or_null(Some(&call.session.name).filter(|name| !name.is_empty()));
    Ok(())
}

fn client_setname(call: &mut Call, args: &mut Args) -> Outcome {
    call.session.name = client_name(args)?;
    call.reply.ok();
    Ok(())
}

fn client_setinfo(call: &mut Call, args: &mut Args) -> Outcome {
    let attribute = args.bytes()?;
    let field = match &attribute.to_ascii_lowercase()[..] {
        b"lib-name" => &mut call.session.library_name,
        b"lib-ver" => &mut call.session.library_version,
        _ => return Err(Error::join(&[b"ERR Unrecognized option '", attribute, b"'"])),
    };
    *field = label(args, attribute)?;
    call.reply.ok();
    Ok(())
}

fn switch(reply: &mut Reply, args: &mut Args) -> Result<bool, Error> {
    let is_on = match args.word().as_deref() {
        Some(b"ON") => true,
        Some(b"OFF") => false,
        _ => return Err(Error::SYNTAX),
    };
    reply.ok();
    Ok(is_on)
}

fn client_no_evict(call: &mut Call, args: &mut Args) -> Outcome {
    switch(call.reply, args).map(|is_on| call.session.is_unevictable = is_on)
}

fn client_no_touch(call: &mut Call, args: &mut Args) -> Outcome {
    switch(call.reply, args).map(|is_on| call.session.leaves_no_trace = is_on)
}

fn client_reply(call: &mut Call, args: &mut Args) -> Outcome {
    let replies = &mut call.session.replies;
    match args.word().as_deref() {
        Some(b"ON") => {
            *replies = Replies::On;
            call.reply.ok();
        }
        Some(b"OFF") => *replies = Replies::Off,
        Some(b"SKIP") if *replies == Replies::Off => {}
        Some(b"SKIP") => *replies = Replies::SkipNext,
        _ => return Err(Error::SYNTAX),
    }
    Ok(())
}

/// A listener's runs with every shard held.
pub(crate) fn reset(call: &mut Call) -> Outcome {
    let (engine, old) = (call.engine, &mut *call.session);
    if old.peer != Peer::Client {
        return Err(Error::new("ERR can only reset normal client connections"));
    }
    engine.channels.unsubscribe_all(old.listener(), &mut old.subscriptions);
    if old.is_monitor {
        engine.observers.monitors.remove(old.listener());
    }
    if old.tracker.is_some() {
        engine.tracking.set(engine, old.id, None);
    }
    *old = Session {
        connection: old.connection,
        library_name: take(&mut old.library_name),
        library_version: take(&mut old.library_version),
        ..Session::new(old.id, old.core, old.origin, engine.access.default_login())
    };
    old.show_user(engine);
    call.reply.status("RESET");
    Ok(())
}
