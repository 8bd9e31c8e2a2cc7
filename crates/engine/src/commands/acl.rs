//! ACL.

use std::collections::BTreeSet;
use std::path::PathBuf;

use slotwise_acl::{Entry, Selector, User, Users, category, generate_password};
use slotwise_commands::table::{Categories, Reach};
use slotwise_commands::{Args, Error, Outcome};
use slotwise_resp::Reply;

use super::{ALL_NODES, Call, Command, Family, SessionHandler, clients};
use crate::Engine;
use crate::access::{Detail, acl_file, explain, grammar};
use crate::directory::Card;
use crate::push::Topic;
use crate::registry::REGISTRY;
use crate::registry::Run::{Local, Ordered};
use crate::round::lock;

const MAX_PASSWORD_BITS: i64 = 4096;

const fn anyones(name: &'static str, arity: i32, run: SessionHandler) -> Command {
    Command::new(name, arity, Local(run)).flags("noscript loading stale")
}

const fn admins(name: &'static str, arity: i32, run: SessionHandler) -> Command {
    Command::new(name, arity, Ordered(run)).flags("admin noscript loading stale")
}

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family::new("server", "", &[
    Command::container("acl").doc("6.0.0", "", "Manages users and their permissions."),
    admins("acl|setuser", -3, setuser).reach(Reach::Server).tips(ALL_NODES)
        .doc("6.0.0", "username [rule ...]", "Makes or changes a user, by all of these rules or none."),
    admins("acl|deluser", -3, deluser).reach(Reach::Server).tips(ALL_NODES)
        .doc("6.0.0", "username ...", "Deletes users, and closes their connections."),
    admins("acl|getuser", 3, getuser)
        .doc("6.0.0", "username", "Gives a user's flags, password hashes and permissions."),
    admins("acl|list", 2, list)
        .doc("6.0.0", "", "Gives each user as a line of the ACL file."),
    admins("acl|users", 2, names)
        .doc("6.0.0", "", "Names the users."),
    admins("acl|load", 2, load).reach(Reach::Server)
        .doc("6.0.0", "", "Replaces all users with those of the ACL file, unless it has an error."),
    admins("acl|save", 2, save).tips(ALL_NODES)
        .doc("6.0.0", "", "Writes all users to the ACL file."),
    admins("acl|log", -2, log)
        .doc("6.0.0", "[count | RESET]", "Lists or forgets the latest denials and failed logins."),
    admins("acl|dryrun", -4, dryrun)
        .doc("7.0.0", "username command [arg ...]", "Says whether a user may make a request, without running it."),
    anyones("acl|whoami", 2, whoami)
        .doc("6.0.0", "", "Names the connection's user."),
    anyones("acl|cat", -2, cat)
        .doc("6.0.0", "[category]", "Names the categories, or the commands of one."),
    anyones("acl|genpass", -2, genpass)
        .doc("6.0.0", "[bits]", "Makes a random password, of 256 bits unless told otherwise."),
    Command::help("acl|help", "6.0.0"),
]);

fn at_most_one(args: &Args) -> Outcome {
    if args.len() <= 1 {
        return Ok(());
    }
    let subcommand = args.with_name(1).next().unwrap_or_default();
    Err(Error::join(&[
        b"ERR unknown subcommand or wrong number of arguments for '",
        subcommand,
        b"'. Try ACL HELP.",
    ]))
}

fn setuser(call: &mut Call, args: &mut Args) -> Outcome {
    let (name, grammar) = (args.bytes()?, grammar(&call.engine.config()));
    call.engine.access.change(|users| users.set(name, &args.collect::<Vec<_>>(), grammar))?;
    let user = call.engine.access.users().get(name).cloned().expect("it was just set");
    if !user.is_unrestricted() {
        close_deprived(call, |other| other == name);
    }
    call.reply.ok();
    Ok(())
}

fn deluser(call: &mut Call, args: &mut Args) -> Outcome {
    let names: Vec<_> = args.collect();
    let count = call.engine.access.change(|users| users.remove(&names)).map_err(Error::new)?;
    close_deprived(call, |_| false);
    call.reply.count(count);
    Ok(())
}

/// Closes the connections of users who are gone, and those of changed users that hear what they no longer may.
fn close_deprived(call: &mut Call, has_changed: impl Fn(&[u8]) -> bool) {
    let (users, mut cards) = (call.engine.access.users(), call.engine.directory.all());
    let user_of = |card: &Card| users.get(card.state().user_name());
    let mut deprived = BTreeSet::new();
    let channels = call.engine.channels.read();
    for topic in Topic::ALL {
        let allows =
            if topic == Topic::Pattern { User::allows_channel_pattern } else { User::allows_channel };
        for (name, audience) in channels.of(topic) {
            let is_deprived = |client: &u64| {
                let at = cards.binary_search_by_key(client, |card| card.listener.client);
                let user = at.ok().and_then(|at| user_of(&cards[at]));
                user.is_some_and(|user| has_changed(user.name()) && !allows(user, name))
            };
            deprived.extend(audience.iter().map(|listener| listener.client).filter(is_deprived));
        }
    }
    cards.retain(|card| user_of(card).is_none() || deprived.contains(&card.listener.client));
    drop((users, channels));
    clients::close(call, cards);
}

fn getuser(call: &mut Call, args: &mut Args) -> Outcome {
    let (users, reply) = (call.engine.access.users(), &mut *call.reply);
    let Some(user) = users.get(args.bytes()?) else {
        reply.null();
        return Ok(());
    };
    let (flags, (own, further)) = (user.flags(), user.selectors());
    reply.map(6);
    reply.bulk("flags");
    reply.set(flags.len());
    flags.iter().for_each(|flag| reply.bulk(flag));
    reply.bulk("passwords");
    reply.bulks(user.password_hashes());
    reply_selector(reply, own);
    reply.bulk("selectors");
    reply.array(further.len());
    for selector in further {
        reply.map(3);
        reply_selector(reply, selector);
    }
    Ok(())
}

fn reply_selector(reply: &mut Reply, selector: &Selector) {
    let fields = [
        ("commands", selector.command_rules()),
        ("keys", selector.key_rules()),
        ("channels", selector.channel_rules()),
    ];
    for (name, rules) in fields {
        reply.bulk(name);
        reply.bulk(rules);
    }
}

fn list(call: &mut Call, _: &mut Args) -> Outcome {
    call.reply.bulks(call.engine.access.users().all().map(|user| user.line()));
    Ok(())
}

fn names(call: &mut Call, _: &mut Args) -> Outcome {
    call.reply.bulks(call.engine.access.users().all().map(|user| user.name()));
    Ok(())
}

fn whoami(call: &mut Call, _: &mut Args) -> Outcome {
    call.reply.bulk(call.session.login.user.name());
    Ok(())
}

fn file(engine: &Engine) -> Result<PathBuf, Error> {
    acl_file(&engine.config()).ok_or(Error::new(
        "ERR This Redis instance is not configured to use an ACL file. Without one, CONFIG REWRITE saves the users.",
    ))
}

fn load(call: &mut Call, _: &mut Args) -> Outcome {
    let config = call.engine.config();
    let loaded = Users::load(&file(call.engine)?, &config.requirepass, grammar(&config)).map_err(|cause| {
        format!("ERR {cause}. WARNING: ACL errors detected, no change to the previously active ACL rules was performed")
    })?;
    call.engine.access.change(|users| *users = loaded);
    close_deprived(call, |_| true);
    call.reply.ok();
    Ok(())
}

fn save(call: &mut Call, _: &mut Args) -> Outcome {
    let path = file(call.engine)?;
    let saved = call.engine.access.users().save(&path);
    saved.map_err(|error| {
        format!("ERR There was an error trying to save the ACLs. {}: {error}", path.display())
    })?;
    call.reply.ok();
    Ok(())
}

fn log(call: &mut Call, args: &mut Args) -> Outcome {
    at_most_one(args)?;
    let entries = &mut lock(&call.engine.access.log).entries;
    if args.keyword("RESET") {
        entries.clear();
        call.reply.ok();
        return Ok(());
    }
    let count = if args.has_more() { args.integer()?.max(0) as usize } else { 10 };
    let now_ms = call.engine.host.unix_time().as_millis() as u64;
    call.reply.array(count.min(entries.len()));
    entries.iter().take(count).for_each(|entry| reply_entry(call.reply, entry, now_ms));
    Ok(())
}

fn reply_entry(reply: &mut Reply, entry: &Entry, now_ms: u64) {
    let attempt = &entry.attempt;
    reply.map(10);
    reply.bulk("count");
    reply.unsigned(entry.count);
    let texts = [
        ("reason", attempt.reason.name().as_bytes()),
        ("context", attempt.scene.name().as_bytes()),
        ("object", &attempt.object),
        ("username", &attempt.user),
    ];
    for (name, text) in texts {
        reply.bulk(name);
        reply.bulk(text);
    }
    reply.bulk("age-seconds");
    reply.double(now_ms.saturating_sub(entry.updated_ms) as f64 / 1000.0);
    reply.bulk("client-info");
    reply.bulk(&entry.client);
    let numbers = [
        ("entry-id", entry.id),
        ("timestamp-created", entry.created_ms),
        ("timestamp-last-updated", entry.updated_ms),
    ];
    for (name, number) in numbers {
        reply.bulk(name);
        reply.unsigned(number);
    }
}

fn dryrun(call: &mut Call, args: &mut Args) -> Outcome {
    let (users, name) = (call.engine.access.users(), args.bytes()?);
    let user = users.get(name).ok_or_else(|| Error::join(&[b"ERR User '", name, b"' not found"]))?;
    let unknown = |_| Error::join(&[b"ERR Command '", args.peek(0).unwrap_or_default(), b"' not found"]);
    let command = call.engine.registry.find(args).map_err(unknown)?;
    if !command.spec.accepts(args.len()) {
        return Err(Error::arity(command.spec.name));
    }
    let request = command.request(args.clone());
    match user.check(&request) {
        Ok(()) => call.reply.ok(),
        Err(denial) => call.reply.bulk(explain(user, &request, denial, Detail::Given)),
    }
    Ok(())
}

fn cat(call: &mut Call, args: &mut Args) -> Outcome {
    at_most_one(args)?;
    let Some(name) = args.next() else {
        call.reply.bulks(Categories::NAMES);
        return Ok(());
    };
    let unknown = || Error::join(&[b"ERR Unknown category '", &name[..name.len().min(128)], b"'"]);
    let wanted = category(name).ok_or_else(unknown)?;
    let config = call.engine.config();
    let members = REGISTRY
        .all()
        .filter(|row| crate::sentinel::is_served(row, &config))
        .map(|row| &row.spec)
        .filter(|spec| spec.categories.has(wanted));
    call.reply.bulks(members.map(|spec| spec.name).collect::<Vec<_>>());
    Ok(())
}

fn genpass(call: &mut Call, args: &mut Args) -> Outcome {
    at_most_one(args)?;
    let bits = if args.has_more() { args.integer()? } else { 256 };
    if !(1..=MAX_PASSWORD_BITS).contains(&bits) {
        return Err(Error::from(format!(
            "ERR ACL GENPASS argument must be the number of bits for the output password, a positive number up to \
             {MAX_PASSWORD_BITS}"
        )));
    }
    call.reply.bulk(generate_password(bits as usize).map_err(|error| format!("ERR {error}"))?);
    Ok(())
}
