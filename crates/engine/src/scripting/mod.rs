//! Scripts and functions.
//!
//! Every core has its own Lua states, so that scripts on different shards run in parallel. What is cached or loaded
//! is shared as source, which a core compiles when it first runs it.

mod cache;
mod call;
mod confinement;
mod libraries;
mod machines;
mod pace;
mod running;
mod server;
mod slots;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, RwLock, RwLockReadGuard};

use slotwise_commands::Args;
use slotwise_script::{Flags, Purpose, Script};

pub(crate) use self::cache::{Cache, Lookup, Recent};
pub(crate) use self::call::{ScriptCall, ScriptHandler};
pub(crate) use self::libraries::{Libraries, Policy};
pub(crate) use self::machines::{Interpreter, Machines};
pub(crate) use self::pace::{Flavour, Pace, Slowness};
pub(crate) use self::running::Running;
pub(crate) use self::server::{Access, Invocation};
use crate::Engine;
use crate::registry::Registered;

/// Libraries and flushes change only in steps that hold every shard, so never while a script runs.
#[derive(Default)]
pub(crate) struct Scripts {
    pub cache: Cache,
    libraries: RwLock<Libraries>,
    pub machines: Machines,
    /// Those that have run long enough for someone to want them killed.
    pub running: Mutex<Vec<Arc<Running>>>,
    /// Tests turn it on.
    pub may_call_debug: AtomicBool,
}

impl Scripts {
    pub fn libraries(&self) -> RwLockReadGuard<'_, Libraries> {
        self.libraries.read().expect("a panic ends the process")
    }

    pub fn change_libraries<R>(&self, change: impl FnOnce(&mut Libraries) -> R) -> R {
        change(&mut self.libraries.write().expect("a panic ends the process"))
    }

    /// Returns those that were there.
    pub fn replace_libraries(&self, libraries: Libraries) -> Libraries {
        self.machines.discard(Purpose::Functions);
        self.change_libraries(|old| std::mem::replace(old, libraries))
    }
}

/// What one core remembers for [`is_confined`].
#[derive(Default)]
pub(crate) struct Routes {
    recent: Recent,
    /// The setting, and the version of the configuration that it was read from.
    confines_all: Option<(u64, bool)>,
}

/// Decides, as a request of a `Run::Script` command with `Reach::Keys` is taken in, whether it may run on the
/// shards of its declared keys alone. It has at least one. `args` are those after the command's name.
///
/// A script that is not cached yet holds every shard, which puts its caching at one place in the order.
pub(crate) fn is_confined(engine: &Engine, routes: &mut Routes, command: &Registered, args: Args) -> bool {
    let version = engine.config_version();
    routes.confines_all.take_if(|(read_at, _)| *read_at != version);
    let (_, confines_all) =
        *routes.confines_all.get_or_insert_with(|| (version, engine.config().lua_declared_keys_only));
    let known = what_is_known(engine, routes, command, args);
    known.is_some_and(|(flags, is_proven)| {
        is_proven || confines_all || flags.unwrap_or_default().has(Flags::DECLARED_KEYS)
    })
}

/// Whether the script or function that a request calls is flagged `no-writes`.
pub(crate) fn only_reads(engine: &Engine, routes: &mut Routes, command: &Registered, args: Args) -> bool {
    declared_flags(engine, routes, command, args).is_some_and(|flags| flags.has(Flags::NO_WRITES))
}

/// Whether it has flags, and `no-writes` is not among them.
pub(crate) fn declares_writes(
    engine: &Engine,
    routes: &mut Routes,
    command: &Registered,
    args: Args,
) -> bool {
    declared_flags(engine, routes, command, args).is_some_and(|flags| !flags.has(Flags::NO_WRITES))
}

fn declared_flags(engine: &Engine, routes: &mut Routes, command: &Registered, args: Args) -> Option<Flags> {
    match command.spec.name {
        "eval" => args.peek(0).and_then(|text| Script::parse(text).ok()?.flags),
        _ => what_is_known(engine, routes, command, args).and_then(|(flags, _)| flags),
    }
}

/// The flags of what a request calls, if that is cached or loaded, and whether it provably keeps to its keys.
#[inline]
fn what_is_known(
    engine: &Engine,
    routes: &mut Routes,
    command: &Registered,
    args: Args,
) -> Option<(Option<Flags>, bool)> {
    let name = args.peek(0)?;
    let lookup = match command.spec.name {
        "eval" | "eval_ro" => Lookup::Body(name),
        "evalsha" | "evalsha_ro" => Lookup::Sha(name),
        _ => {
            return engine
                .scripts
                .libraries()
                .find(name)
                .map(|(library, at)| (Some(library.functions[at].flags), false));
        }
    };
    let cached = routes.recent.find(&engine.scripts.cache, lookup)?;
    Some((cached.script.flags, cached.is_proven))
}
