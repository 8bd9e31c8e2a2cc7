//! Every command, by name.

use std::sync::LazyLock;

use slotwise_commands::table::{Categories, Command, Family, Flags, Reach, Spec};
use slotwise_commands::{Args, Context, Error, Handler, Outcome};

use crate::Engine;
use crate::commands::SessionHandler;
use crate::name_index::NameIndex;
use crate::scripting::ScriptHandler;

pub(crate) const BLOCKING: Flags = Flags::parse("blocking");

/// Where and how a command runs.
#[derive(Clone, Copy)]
pub(crate) enum Run {
    /// On the shards that its row asks for.
    Data(Handler),
    /// At its place in the order, on what all shards share.
    Shared(fn(&mut Context, &Engine, &mut Args) -> Outcome),
    /// Like `Shared`, with the core's interpreter. It holds every shard unless it is known to keep to its keys.
    Script(ScriptHandler),
    /// As it is read, since it concerns only its own connection.
    Local(SessionHandler),
    /// At its place in the order, with its connection's session. The connection waits for it.
    Ordered(SessionHandler),
    /// It changes how the requests after it are taken in.
    Control(Control),
    /// Lists the subcommands of its container.
    Help,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Control {
    Multi,
    Exec,
    Discard,
    Watch,
    Unwatch,
    Reset,
    Quit,
}

pub(crate) struct Registered {
    /// Its categories are complete.
    pub spec: Spec,
    /// Its place in [`Registry::all`].
    pub index: usize,
    /// It takes too little time to be worth timing by itself.
    pub is_quick: bool,
    pub group: &'static str,
    pub run: Run,
    /// How many of a request's arguments name the command.
    pub name_len: usize,
    pub subcommands: Vec<Registered>,
    /// It works on its first argument and no other key, as most commands do.
    pub has_one_key: bool,
    pub writes: bool,
    /// It does, or what it runs may.
    pub may_write: bool,
    /// It can make its client a listener.
    pub listens: bool,
    /// As bulk strings, for the journal.
    pub encoded_name: Vec<u8>,
}

pub(crate) struct Registry {
    pub commands: &'static [Registered],
    pub top_level: NameIndex<&'static Registered>,
    /// The commands that `rename-command` has left a name.
    pub offered: Vec<&'static Registered>,
}

/// Commands under their own names. Clients and scripts go by the engine's registry instead.
pub(crate) static REGISTRY: LazyLock<Registry> = LazyLock::new(Registry::new);

impl Registered {
    fn new<H: Copy>(family: &Family<H>, command: &Command<H>, run: fn(H) -> Run) -> Registered {
        let mut spec = command.spec;
        let is_container = command.run.is_none() && !spec.name.contains('|');
        let own = if is_container { spec.categories } else { spec.categories.with(family.categories) };
        spec.categories = own.with(implied_categories(spec.flags, own));
        let run = command.run.map_or(Run::Help, run);
        Registered {
            spec,
            index: 0,
            is_quick: matches!(run, Run::Data(_) | Run::Shared(_))
                && !spec.flags.has(BLOCKING)
                && (spec.flags.has(Flags::parse("fast"))
                    || matches!(spec.name, "set" | "mset" | "setex" | "lmove")),
            group: family.group,
            run,
            name_len: spec.name.split('|').count(),
            subcommands: Vec::new(),
            may_write: spec.flags.has(Flags::parse("write"))
                || spec.name == "cluster|reset"
                || (matches!(run, Run::Script(_)) && !spec.flags.has(Flags::parse("readonly"))),
            listens: matches!(
                spec.name,
                "subscribe" | "psubscribe" | "ssubscribe" | "client|tracking" | "monitor"
            ),
            encoded_name: spec
                .name
                .split('|')
                .flat_map(|word| format!("${}\r\n{}\r\n", word.len(), word.to_uppercase()).into_bytes())
                .collect(),
            writes: spec.flags.has(Flags::parse("write")),
            has_one_key: matches!((run, spec.reach), (Run::Data(_), Reach::Keys))
                && spec.has_only_first_key()
                && !spec.flags.has(BLOCKING),
        }
    }

    fn subcommand(&self, name: &[u8]) -> Option<&Registered> {
        let prefix = self.spec.name.len() + 1;
        self.subcommands.iter().find(|sub| sub.spec.name.as_bytes()[prefix..].eq_ignore_ascii_case(name))
    }
}

fn implied_categories(flags: Flags, own: Categories) -> Categories {
    let has = |name| flags.has(Flags::parse(name));
    let rules = [
        (has("write"), "write"),
        (has("readonly") && !own.has(Categories::parse("scripting")), "read"),
        (has("admin"), "admin dangerous"),
        (has("pubsub"), "pubsub"),
        (has("blocking"), "blocking"),
        (has("fast"), "fast"),
        (!has("fast"), "slow"),
    ];
    rules
        .iter()
        .filter(|(applies, _)| *applies)
        .fold(Categories::NONE, |all, (_, names)| all.with(Categories::parse(names)))
}

fn register<H: Copy>(families: &[Family<H>], run: fn(H) -> Run) -> impl Iterator<Item = Registered> {
    families
        .iter()
        .flat_map(move |family| family.commands.iter().map(move |row| Registered::new(family, row, run)))
}

impl Registry {
    fn new() -> Registry {
        let rows = register(slotwise_commands::FAMILIES, Run::Data)
            .chain(register(crate::commands::FAMILIES, |run| run));
        let (mut commands, subcommands): (Vec<_>, Vec<_>) = rows.partition(|row| row.name_len == 1);
        for sub in subcommands {
            let container =
                commands.iter_mut().find(|row| sub.spec.name.split('|').next() == Some(row.spec.name));
            container.expect("a subcommand has a container").subcommands.push(sub);
        }
        let mut count = 0..;
        for command in &mut commands {
            command.index = count.next().expect("the range is endless");
            command.subcommands.iter_mut().zip(&mut count).for_each(|(sub, index)| sub.index = index);
        }
        let commands = &*commands.leak();
        Registry {
            commands,
            offered: commands.iter().collect(),
            top_level: NameIndex::new(commands.iter().map(|command| (command.spec.name, command))),
        }
    }

    /// Subcommands too.
    pub fn all(&self) -> impl Iterator<Item = &'static Registered> {
        self.commands.iter().flat_map(|command| std::iter::once(command).chain(&command.subcommands))
    }

    /// Takes a name as COMMAND gives it, such as `config|get`.
    pub fn named(&self, name: &[u8]) -> Option<&Registered> {
        match name.iter().position(|&byte| byte == b'|') {
            Some(bar) => self.top_level.get(&name[..bar])?.subcommand(&name[bar + 1..]),
            None => self.top_level.get(name),
        }
    }

    /// Finds the command of a request, whose name is at position 0. The arity is not checked.
    pub fn find(&self, request: &Args) -> Result<&'static Registered, Error> {
        let name = request.peek(0).unwrap_or_default();
        let command = self.top_level.get(name).ok_or_else(|| unknown_command(request.clone()))?;
        if command.subcommands.is_empty() {
            return Ok(command);
        }
        let Some(sub) = request.peek(1) else { return Ok(command) };
        command.subcommand(sub).ok_or_else(|| {
            let container = name.to_ascii_uppercase();
            Error::join(&[
                b"ERR unknown subcommand '",
                quotable(sub, QUOTE_BYTES),
                b"'. Try ",
                &container,
                b" HELP.",
            ])
        })
    }
}

const QUOTE_BYTES: usize = 128;

/// As much of an argument as Redis quotes in an error.
fn quotable(arg: &[u8], limit: usize) -> &[u8] {
    let arg = &arg[..arg.len().min(limit)];
    arg.split(|&byte| byte == 0).next().unwrap_or_default()
}

#[cold]
fn unknown_command(mut request: Args) -> Error {
    let name = quotable(request.next().unwrap_or_default(), QUOTE_BYTES);
    let lead: &[u8] = if request.is_empty() { b"" } else { b", with args beginning with: " };
    let mut quoted = Vec::new();
    while let Some(room @ 1..) = QUOTE_BYTES.checked_sub(quoted.len())
        && let Some(arg) = request.next()
    {
        quoted.extend([b"'", quotable(arg, room), b"' "].concat());
    }
    Error::join(&[b"ERR unknown command '", name, b"'", lead, &quoted])
}
