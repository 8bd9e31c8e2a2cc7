//! COMMAND: the table of commands, as clients see it.

mod docs;
mod entry;
#[cfg(test)]
mod manual;
mod syntax;

use slotwise_commands::table::{Find, Flags, KeyFlags, KeySpec};
use slotwise_commands::{Args, Error, Outcome};
use slotwise_resp::{Case, Reply, glob_match};

use super::{Call, Command, Family, SessionHandler};
use crate::registry::Run::Local;
use crate::registry::{Registered, Registry};

const ANY_ORDER: &str = "nondeterministic_output_order";

const fn row(name: &'static str, arity: i32, run: SessionHandler) -> Command {
    Command::new(name, arity, Local(run)).flags("loading stale")
}

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family::new("server", "connection", &[
    row("command", -1, info).tips(ANY_ORDER)
        .doc("2.8.13", "", "Gives every command's arity, flags and key positions."),
    row("command|count", 2, count)
        .doc("2.8.13", "", "Counts the commands, without their subcommands."),
    row("command|info", -2, info).tips(ANY_ORDER)
        .doc("2.8.13", "[command-name ...]", "Gives the arity, flags and key positions of these commands, or of all."),
    row("command|docs", -2, documentation).tips(ANY_ORDER)
        .doc("7.0.0", "[command-name ...]", "Gives the summary and arguments of these commands, or of all."),
    row("command|list", -2, list).tips(ANY_ORDER)
        .doc("7.0.0", "[FILTERBY <MODULE module-name | ACLCAT category | PATTERN pattern>]",
            "Names the commands and subcommands."),
    row("command|getkeys", -3, keys)
        .doc("2.8.13", "command [arg ...]", "Picks out the keys of a request."),
    row("command|getkeysandflags", -3, keys_and_flags)
        .doc("7.0.0", "command [arg ...]", "Picks out the keys of a request, with what it does to each."),
    Command::help("command|help", "5.0.0"),
]);

/// Each command, followed by its subcommands.
fn every_row(registry: &Registry) -> impl Iterator<Item = &'static Registered> {
    registry.offered.iter().flat_map(|&command| std::iter::once(command).chain(&command.subcommands))
}

/// The rows that the arguments name, or without arguments every command.
fn chosen(registry: &'static Registry, args: &mut Args) -> Vec<Option<&'static Registered>> {
    if args.has_more() {
        args.map(|name| registry.named(name)).collect()
    } else {
        registry.offered.iter().copied().map(Some).collect()
    }
}

fn reply_flags(reply: &mut Reply, names: impl Iterator<Item: AsRef<str>> + Clone) {
    reply.set(names.clone().count());
    names.for_each(|name| reply.status(name.as_ref()));
}

fn count(call: &mut Call, _: &mut Args) -> Outcome {
    call.reply.count(call.engine.registry.offered.len());
    Ok(())
}

fn info(call: &mut Call, args: &mut Args) -> Outcome {
    let commands = chosen(call.engine.registry, args);
    call.reply.array(commands.len());
    for command in commands {
        match command {
            Some(command) => entry::write(call.reply, command),
            None => call.reply.null(),
        }
    }
    Ok(())
}

fn documentation(call: &mut Call, args: &mut Args) -> Outcome {
    docs::write(call.reply, &chosen(call.engine.registry, args).into_iter().flatten().collect::<Vec<_>>());
    Ok(())
}

fn list(call: &mut Call, args: &mut Args) -> Outcome {
    let mut rows: Vec<_> = every_row(call.engine.registry).map(|row| &row.spec).collect();
    if args.keyword("FILTERBY") {
        let (filter, wanted) = (args.word().ok_or(Error::SYNTAX)?, args.bytes()?);
        let is_wanted = |name: &str| wanted.eq_ignore_ascii_case(name.as_bytes());
        match &*filter {
            b"MODULE" => rows.clear(),
            b"ACLCAT" => rows.retain(|row| row.categories.names().any(is_wanted)),
            b"PATTERN" => rows.retain(|row| glob_match(wanted, row.name.as_bytes(), Case::Ignored)),
            _ => return Err(Error::SYNTAX),
        }
    }
    args.finish()?;
    call.reply.bulks(rows.iter().map(|row| row.name));
    Ok(())
}

fn keys_of<'a>(registry: &Registry, request: &Args<'a>) -> Result<Vec<(&'a [u8], KeyFlags)>, Error> {
    let spec = &registry.find(request).map_err(|_| Error::new("ERR Invalid command specified"))?.spec;
    if spec.key_specs().iter().all(|key_spec| key_spec.flags.has(const { KeyFlags::parse("not_key") })) {
        return Err(Error::new("ERR The command has no key arguments"));
    }
    if !spec.accepts(request.len()) {
        return Err(Error::new("ERR Invalid number of arguments specified for command"));
    }
    let mut keys = Vec::new();
    spec.find_keys(request, |at, flags| keys.extend(request.peek(at).map(|key| (key, flags))));
    let has_bad_count = |key_spec: &KeySpec| {
        matches!(key_spec.find, Find::Counted { .. })
            && !keys.iter().any(|(_, flags)| flags.has(key_spec.flags))
    };
    if (keys.is_empty() || spec.key_specs().iter().any(has_bad_count))
        && !spec.flags.has(const { Flags::parse("no_mandatory_keys") })
    {
        return Err(Error::new("ERR Invalid arguments specified for command"));
    }
    Ok(keys)
}

fn keys(call: &mut Call, args: &mut Args) -> Outcome {
    call.reply.bulks(keys_of(call.engine.registry, args)?.into_iter().map(|(key, _)| key));
    Ok(())
}

fn keys_and_flags(call: &mut Call, args: &mut Args) -> Outcome {
    let keys = keys_of(call.engine.registry, args)?;
    call.reply.array(keys.len());
    for (key, flags) in keys {
        call.reply.array(2);
        call.reply.bulk(key);
        reply_flags(call.reply, flags.names());
    }
    Ok(())
}
