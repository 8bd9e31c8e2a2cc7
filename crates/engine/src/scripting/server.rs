//! One run of a script or a function: the rules for the commands that it calls.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use slotwise_commands::table::Flags as CommandFlags;
use slotwise_commands::{Args, Error, Outcome};
use slotwise_resp::{Mark, Reply, Requests};
use slotwise_script::{Flags, Host, Input, LogLevel, Propagation, Server, Verdict};
use slotwise_store::Audience;

use super::confinement::{DeclaredKeys, needs_only};
use super::running::Progress;
use super::slots::SlotRule;
use super::{Flavour, Running, ScriptCall};
use crate::intake::STALE;
use crate::memory::{DENY_OOM, OUT_OF_MEMORY};
use crate::observe::Mishap;
use crate::persistence::Gate;
use crate::registry::Registered;
use crate::round::lock;

const NO_SCRIPT: CommandFlags = CommandFlags::parse("noscript");
/// They are not writes, but Redis passes them on to replicas, and so refuses them to read-only scripts.
const REPLICATED: [&str; 3] = ["publish", "spublish", "pfcount"];
/// From then on a script can be killed, even if it is not yet busy.
const KILLABLE_AFTER: Duration = Duration::from_millis(10);

pub(super) const UNDECLARED_KEY: Error =
    Error::new("ERR Script attempted to access a key that it did not declare");

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    ReadWrite,
    ReadOnly,
}

pub(crate) struct Invocation<'a, 'call> {
    call: &'a mut ScriptCall<'call>,
    flavour: Flavour,
    /// All of the request but the command's name.
    request: Args<'a>,
    access: Access,
    /// Set if it may touch no others.
    declared_keys: Option<DeclaredKeys<'a>>,
    has_written: bool,
    /// As of its start. Only a script without a shebang is refused command by command.
    is_out_of_memory: bool,
    /// The data may be out of date, and only some commands may see it.
    is_stale: bool,
    /// None outside a cluster.
    slots: Option<SlotRule>,
    audience: Audience,
    /// TIME's reply, since time stands still in a script.
    time: Vec<u8>,
    running: Option<Arc<Running>>,
}

impl<'a, 'call> Invocation<'a, 'call> {
    /// `flags` is None for a script without a shebang.
    #[inline]
    pub fn new(
        call: &'a mut ScriptCall<'call>,
        flavour: Flavour,
        (request, input): (Args<'a>, &Input<Args<'a>>),
        flags: Option<Flags>,
        mut access: Access,
    ) -> Result<Self, Error> {
        let is_stale = call.engine.replication.gate(call.db.settings()) == Gate::PrimaryDown;
        match flags {
            None if is_stale => return Err(call.engine.persistence.refusal(Gate::PrimaryDown)),
            Some(flags) if is_stale && !flags.has(Flags::ALLOW_STALE) => {
                return Err(Error::new(
                    "MASTERDOWN Link with MASTER is down, replica-serve-stale-data is set to 'no' and 'allow-stale' flag is not set on the script.",
                ));
            }
            Some(flags) if flags.has(Flags::NO_WRITES) => access = Access::ReadOnly,
            Some(_) if access == Access::ReadOnly => {
                return Err(Error::new("ERR Can not execute a script with write flag using *_ro command."));
            }
            Some(flags) if !flags.has(Flags::ALLOW_OOM) && call.engine.is_out_of_memory() => {
                return Err(OUT_OF_MEMORY);
            }
            Some(_) => call.may_write()?,
            None => {}
        }
        let slots =
            call.db.settings().cluster_enabled.then(|| SlotRule::new(call, input, flags)).transpose()?;
        let is_confined = call.db.settings().lua_declared_keys_only
            || flags.is_some_and(|flags| flags.has(Flags::DECLARED_KEYS));
        Ok(Invocation {
            is_out_of_memory: flags.is_none() && call.engine.is_out_of_memory(),
            call,
            flavour,
            request,
            access,
            declared_keys: is_confined.then(|| DeclaredKeys::new(input.args.clone().take(input.key_count))),
            has_written: false,
            is_stale,
            slots,
            audience: Audience::All,
            time: Vec::new(),
            running: None,
        })
    }

    /// Whether no other script can be running.
    pub fn runs_alone(&self) -> bool {
        self.declared_keys.is_none() && self.call.holds_all
    }

    #[inline]
    fn find(&self, request: &Args) -> Option<&'static Registered> {
        self.call.engine.registry.find(request).ok()
    }

    #[inline]
    fn run(&mut self, request: &Requests, reply: &mut Reply) -> Outcome {
        let whole = Args::new("", request, 0..request.arg_count(), &[]);
        let command = self.find(&whole).ok_or(Error::new("ERR Unknown Redis command called from script"))?;
        let name = command.spec.name;
        if !command.spec.accepts(whole.len()) {
            return Err(Error::new("ERR Wrong number of args calling Redis command from script"));
        }
        if command.spec.flags.has(NO_SCRIPT)
            && !(name == "debug" && self.call.engine.scripts.may_call_debug.load(Relaxed))
        {
            return Err(Error::new("ERR This Redis command is not allowed from script"));
        }
        if self.is_stale && !command.spec.flags.has(STALE) {
            return Err(Error::new("ERR Can not execute the command on a stale replica"));
        }
        if let Some(caller) = self.call.caller {
            caller.check_scripted(self.call.engine, &command.request(whole.clone()))?;
        }
        if self.access == Access::ReadOnly && (command.writes || REPLICATED.contains(&name)) {
            return Err(Error::new("ERR Write commands are not allowed from read-only scripts."));
        }
        if self
            .declared_keys
            .as_ref()
            .is_some_and(|keys| !needs_only(command, &whole, |key| keys.contains(key)))
        {
            return Err(UNDECLARED_KEY);
        }
        // Once it has written, nothing may stop it half way.
        let is_first_write = command.writes && !self.has_written;
        if is_first_write {
            self.call.may_write()?;
            if self.is_out_of_memory && command.spec.flags.has(DENY_OOM) {
                return Err(OUT_OF_MEMORY);
            }
        }
        self.slots.as_mut().map_or(Ok(()), |slots| slots.check(&mut self.call.db, command, &whole))?;
        if is_first_write {
            if self.running.as_ref().is_some_and(|running| !running.settle(Progress::HasWritten)) {
                return Err(Error::new("ERR Script killed by user with SCRIPT KILL..."));
            }
            self.has_written = true;
        }
        if name == "time" {
            return self.time(command, request, reply);
        }
        self.call.db.effects.journal.audience = self.audience;
        let outcome = self.call.run(command, request, reply);
        self.call.db.effects.journal.audience = Audience::All;
        outcome
    }

    fn time(&mut self, command: &'static Registered, request: &Requests, reply: &mut Reply) -> Outcome {
        if self.time.is_empty() {
            self.call.run(command, request, reply)?;
            self.time = reply.between(Mark::default(), reply.mark()).into();
        } else {
            reply.raw(&self.time);
        }
        Ok(())
    }

    #[cold]
    fn become_killable(&mut self, elapsed: Duration) {
        let name = self.request.command().as_bytes();
        let request =
            std::iter::once(name).chain(self.request.clone()).filter(|_| self.flavour == Flavour::Function);
        let running = Arc::new(Running {
            flavour: self.flavour,
            request: request.map(Vec::from).collect(),
            started: self.clock() - elapsed,
            progress: Mutex::new(if self.has_written { Progress::HasWritten } else { Progress::HasOnlyRead }),
        });
        lock(&self.call.engine.scripts.running).push(running.clone());
        self.running = Some(running);
    }
}

impl Drop for Invocation<'_, '_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(own) = &self.running {
            lock(&self.call.engine.scripts.running).retain(|running| !Arc::ptr_eq(running, own));
        }
    }
}

pub(super) fn log(level: LogLevel, message: &[u8]) {
    let message = String::from_utf8_lossy(message);
    match level {
        LogLevel::Debug => tracing::trace!("{message}"),
        LogLevel::Verbose => tracing::debug!("{message}"),
        LogLevel::Notice => tracing::info!("{message}"),
        LogLevel::Warning => tracing::warn!("{message}"),
    }
}

impl Host for Invocation<'_, '_> {
    fn poll(&mut self) -> Verdict {
        let busy_after = match self.call.db.settings().busy_reply_threshold {
            0 => Duration::MAX,
            ms => Duration::from_millis(ms),
        };
        let elapsed = self.call.elapsed();
        if self.running.is_none() && elapsed >= busy_after.min(KILLABLE_AFTER) {
            self.become_killable(elapsed);
        }
        let may_go_on = self.call.keep_pace(self.flavour, elapsed, busy_after);
        let is_killed =
            self.running.as_ref().is_some_and(|running| *lock(&running.progress) == Progress::Killed);
        if may_go_on && !is_killed { Verdict::Continue } else { Verdict::Kill }
    }

    fn clock(&self) -> Duration {
        self.call.engine.host.uptime()
    }

    fn log(&mut self, level: LogLevel, message: &[u8]) {
        log(level, message);
    }
}

impl Server for Invocation<'_, '_> {
    fn call(&mut self, request: &Requests, reply: &mut Reply) {
        if let Err(refusal) = self.run(request, reply) {
            let command = self.find(&Args::new("", request, 0..request.arg_count(), &[]));
            self.call.engine.observers.count_error(command, Mishap::Refused, refusal.message());
            reply.error(refusal.message());
        }
        self.call.has_failed_call = reply.error_since(Mark::default()).is_some();
    }

    fn permits(&mut self, request: &Requests) -> Result<bool, &'static str> {
        let whole = Args::new("", request, 0..request.arg_count(), &[]);
        match self.find(&whole) {
            Some(command) if command.spec.accepts(request.arg_count()) => {
                Ok(self.call.caller.is_none_or(|caller| caller.verdict(&command.request(whole)).is_ok()))
            }
            Some(_) => Err("ERR Wrong number of args for redis.acl_check_cmd()"),
            None => Err("ERR Invalid command passed to redis.acl_check_cmd()"),
        }
    }

    fn set_propagation(&mut self, to: Propagation) {
        self.audience = match (to.aof, to.replicas) {
            (true, true) => Audience::All,
            (true, false) => Audience::Log,
            (false, true) => Audience::Replicas,
            (false, false) => Audience::Nobody,
        };
    }
}
