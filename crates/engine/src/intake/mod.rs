//! Turns a connection's requests into steps of its core's open round.

mod permissions;
mod route;
mod slots;
mod transaction;

use std::ops::Range;
use std::sync::Once;
use std::time::Duration;

use slots::is_about_slots;
use slotwise_commands::table::Flags;
use slotwise_commands::{Args, Context, Error, Outcome, Word};
use slotwise_resp::{Reply, Requests};
use slotwise_store::{Effects, Keyspace, shard_of_slot};
pub(crate) use transaction::{Transaction, Watches};

use crate::Engine;
use crate::cluster::Slots;
use crate::core::Paused;
use crate::execute::run_command;
use crate::memory::DENY_OOM;
use crate::observe::Mishap;
use crate::persistence::Gate;
use crate::registry::{BLOCKING, Control, Registered, Registry, Run};
use crate::replies::Merge;
use crate::round::{Action, Round};
use crate::scripting::{Flavour, Routes, only_reads};
use crate::session::{Peer, Replies, Session};

const ALLOW_BUSY: Flags = Flags::parse("allow_busy");
const FAST: Flags = Flags::parse("fast");
const LOADING: Flags = Flags::parse("loading");
pub(crate) const STALE: Flags = Flags::parse("stale");
const NO_AUTH: Flags = Flags::parse("no_auth");
const NO_MULTI: Flags = Flags::parse("no_multi");

pub(crate) struct Intake<'a> {
    pub engine: &'a Engine,
    pub registry: &'static Registry,
    pub config: &'a slotwise_config::Config,
    /// None outside a cluster, and for a primary's commands.
    pub slots: Option<&'a Slots>,
    /// The core's own shard, which takes the steps that name no key.
    pub home: usize,
    pub round: &'a mut Round,
    pub connection: usize,
    pub session: &'a mut Session,
    pub transaction: &'a mut Transaction,
    pub watches: &'a mut Watches,
    /// Set when a step needs the session. The caller then lends it to the round, and takes in no more.
    pub lending: bool,
    pub taken: u64,
    pub refused: u64,
    pub last_command: Option<&'static Registered>,
    /// The last request gets no reply.
    pub was_muted: bool,
    pub gate: Gate,
    /// Set when a step may write.
    pub wrote: bool,
    /// The client gets pushes, or may from its last request on.
    pub listens: bool,
    /// The request's place among the round's trackers.
    pub tracker: Option<u32>,
    /// See [`want_detail`](crate::observe::Observers::want_detail).
    pub in_detail: bool,
    pub busy_with: Option<Flavour>,
    pub routes: &'a mut Routes,
}

impl Intake<'_> {
    /// Takes in the request with these arguments of the round, its name included.
    #[inline(always)]
    pub fn take(&mut self, request: Range<usize>) {
        if !self.take_usual(request.clone()) {
            self.take_any(request);
            self.was_muted = std::mem::take(&mut self.round.work.plan.is_muted);
        }
        self.round.work.position += 1;
        self.taken += 1;
    }

    /// Returns a copy of the request instead, if the pause covers it.
    #[cold]
    pub fn take_unless(&mut self, paused: Option<Paused>, request: Range<usize>) -> Option<Box<Requests>> {
        // A mistake is answered at once.
        let command = self.registry.find(&self.request(request.clone())).ok();
        let is_covered = match (paused, command.filter(|command| command.spec.accepts(request.len()))) {
            (Some(Paused::Writes), Some(command)) => self.spreads(command, request.clone()),
            (paused, command) => paused.is_some() && command.is_some(),
        };
        if !is_covered || self.busy_with.is_some() || self.session.peer == Peer::Replica {
            self.take(request);
            return None;
        }
        let mut copy = Box::<Requests>::default();
        copy.extend(&self.round.work.requests, request);
        Some(copy)
    }

    /// Whether a request may change what the server holds, or send a message.
    fn spreads(&mut self, command: &Registered, request: Range<usize>) -> bool {
        let mut spreads = |(command, args): (&Registered, Args)| match command.run {
            Run::Script(_) if command.name_len > 1 => command.writes,
            Run::Script(_) => command.may_write && !only_reads(self.engine, self.routes, command, args),
            _ => command.may_write || matches!(command.spec.name, "publish" | "spublish" | "pfcount"),
        };
        match command.run {
            Run::Control(Control::Exec) => self.transaction.commands().any(spreads),
            _ => spreads((
                command,
                Args::new("", &self.round.work.requests, request.start + 1..request.end, &[]),
            )),
        }
    }

    /// A short cut for what [`take_any`](Self::take_any) does with a valid command on one key.
    #[inline(always)]
    fn take_usual(&mut self, request: Range<usize>) -> bool {
        let (work, session) = (&mut self.round.work, &*self.session);
        let Some(command) = self.registry.top_level.get(work.requests.arg(request.start)) else {
            return false;
        };
        if !command.has_one_key
            || !command.spec.accepts(request.len())
            || !session.login.is_unchecked
            || (self.gate != Gate::Open && (self.gate != Gate::ReadOnly || command.writes))
            || session.replies != Replies::On
            || self.listens
            || self.busy_with.is_some()
            || self.transaction.is_open()
        {
            return false;
        }
        let (args, keys) = (request.start + 1..request.end, work.keys.len()..work.keys.len() + 1);
        let key = route::place(work.requests.arg(args.start), args.start);
        let shard = shard_of_slot(key.address.slot(), work.outputs.len());
        if session.origin.shard.is_some_and(|own| own != shard)
            || self
                .slots
                .is_some_and(|slots| !slots.plainly_serves(key.address.slot(), command, session.manner))
        {
            return false;
        }
        work.keys.push(key);
        self.last_command = Some(command);
        self.step(Action::Command(command), shard, self.session.db, args, keys, Merge::Whole);
        true
    }

    #[inline(never)]
    fn take_any(&mut self, request: Range<usize>) {
        if self.listens {
            self.begin_listeners_request();
        }
        self.round.work.plan.is_muted = self.session.replies != Replies::On;
        if self.session.replies == Replies::SkipNext {
            self.session.replies = Replies::On;
        }
        let command = match self.registry.find(&self.request(request.clone())) {
            Ok(command) => command,
            Err(_)
                if matches!(&*Word::new(self.round.work.requests.arg(request.start)), b"POST" | b"HOST:") =>
            {
                return self.refuse_http();
            }
            Err(error) => return self.refuse(None, &error),
        };
        self.last_command = Some(command);
        if self.round.work.plan.is_muted {
            // Confirmations are pushes, not replies.
            let name = command.spec.name;
            self.round.work.plan.is_muted =
                name != "client|reply" && name != "reset" && !name.ends_with("subscribe");
        }
        let outcome = self.admit(command, request.clone()).map(|()| match command.run {
            Run::Control(control) if control != Control::Unwatch || !self.transaction.is_open() => {
                self.control(control, command, request.clone());
                // A listener's RESET is a step.
                if control != Control::Reset {
                    self.account_for(command, request, Duration::ZERO);
                }
            }
            _ if self.transaction.is_open() => self.queue(command, request),
            _ if self.may_wait(command, request.clone()) => self.route_waiting(command, request),
            _ => self.schedule(command, request),
        });
        match (outcome, command.run) {
            (Ok(()), _) => {}
            // Cluster clients must see a redirection as it is.
            (Err(error), Run::Control(Control::Exec)) if is_about_slots(&error) => {
                self.end_transaction();
                self.refuse(Some(command), &error);
            }
            (Err(error), Run::Control(Control::Exec)) => {
                self.engine.observers.count_error(Some(command), Mishap::Refused, b"EXECABORT");
                self.abort_exec(&error);
            }
            (Err(error), _) => self.refuse(Some(command), &error),
        }
        self.session.manner.is_asking &= self.transaction.is_open() || command.spec.name == "asking";
        self.session.caching_spent =
            self.listens && !self.transaction.is_open() && !command.spec.name.starts_with("client|");
    }

    fn begin_listeners_request(&mut self) {
        let (work, session) = (&mut self.round.work, &mut *self.session);
        work.plan.begin_request(work.position);
        session.caching_given &= !session.caching_spent;
        self.tracker = session.tracker.is_some().then(|| {
            work.trackers.push(session.tracking());
            work.trackers.len() as u32 - 1
        });
    }

    /// Gives up a shard channel whose slot has left, as if the client had asked to.
    pub fn unsubscribe(&mut self, channel: &[u8]) {
        let command = crate::registry::REGISTRY.named(b"sunsubscribe").expect("SUNSUBSCRIBE is a command");
        self.begin_listeners_request();
        let requests = &mut self.round.work.requests;
        let first = requests.arg_count();
        [command.spec.name.as_bytes(), channel].into_iter().for_each(|word| requests.push(word));
        self.lending = true;
        self.join(self.home, command, first + 1..first + 2, 0..0);
        self.round.work.position += 1;
    }

    /// Ends the subscriptions and tracking of a client that is leaving.
    pub fn stop_listening(&mut self) {
        if self.session.listens() {
            self.begin_listeners_request();
            self.reset_listener(Merge::Dropped);
            self.round.work.position += 1;
        }
    }

    fn reset_listener(&mut self, merge: Merge) {
        let reset = crate::registry::REGISTRY.named(b"reset").expect("RESET is a command");
        self.lending = true;
        self.round.grouping.join_all();
        let requests = &mut self.round.work.requests;
        requests.push(b"reset");
        let args = requests.arg_count()..requests.arg_count();
        self.step(Action::Command(reset), self.home, 0, args, 0..0, merge);
        // Nobody asked for that of a client that is leaving.
        self.round.work.steps.last_mut().expect("it was just made").continues = merge == Merge::Dropped;
    }

    #[inline]
    fn request(&self, request: Range<usize>) -> Args<'_> {
        Args::new("", &self.round.work.requests, request, &[])
    }

    fn may_wait(&self, command: &Registered, request: Range<usize>) -> bool {
        command.spec.flags.has(BLOCKING)
            && self.session.peer == Peer::Client
            && (command.spec.blocks_if)(self.request(request.start + 1..request.end))
    }

    #[inline]
    fn admit(&mut self, command: &Registered, request: Range<usize>) -> Outcome {
        let spec = &command.spec;
        if !spec.accepts(request.len()) {
            return Err(Error::arity(spec.name));
        }
        if !self.session.login.is_admitted && !spec.flags.has(NO_AUTH) {
            return Err(Error::new("NOAUTH Authentication required."));
        }
        // Without their replies, EXEC's array would be too short.
        if self.transaction.is_open() && (spec.flags.has(NO_MULTI) || spec.name == "client|reply") {
            return Err(Error::new("ERR Command not allowed inside a transaction"));
        }
        if !self.session.login.is_unchecked {
            self.check_permissions(command, request.clone())?;
        }
        if self.slots.is_some() || self.session.origin.shard.is_some() {
            self.check_slot(command, request.clone())?;
        }
        if self.gate != Gate::Open && self.is_kept_out(command) {
            let is_write_to_replica =
                self.gate == Gate::PrimaryDown && command.writes && self.engine.config().replica_read_only;
            return Err(self.engine.persistence.refusal(if is_write_to_replica {
                Gate::ReadOnly
            } else {
                self.gate
            }));
        }
        if self.session.only_subscribes()
            && !spec.name.ends_with("subscribe")
            && !["ping", "quit", "reset"].contains(&spec.name)
        {
            let allowed =
                "only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context";
            return Err(format!("ERR Can't execute '{}': {allowed}", spec.name).into());
        }
        if let Some(flavour) = self.busy_with {
            let would_save = spec.name == "shutdown"
                && !self.request(request.clone()).any(|arg| arg.eq_ignore_ascii_case(b"nosave"));
            if !spec.flags.has(ALLOW_BUSY) || would_save {
                return Err(flavour.busy_error());
            }
        }
        Ok(())
    }

    #[cold]
    fn is_kept_out(&self, command: &Registered) -> bool {
        let is_exec = matches!(command.run, Run::Control(Control::Exec));
        let writes = command.writes || (is_exec && self.transaction.writes());
        match self.gate {
            Gate::Loading => !command.spec.flags.has(LOADING),
            Gate::PrimaryDown => {
                !command.spec.flags.has(STALE) || (is_exec && !self.transaction.allows_stale_data())
            }
            Gate::OutOfMemory => {
                command.spec.flags.has(DENY_OOM) || (is_exec && self.transaction.needs_memory())
            }
            // As in Redis, PING fails too, so that health checks notice.
            Gate::SaveFailed | Gate::LogFailing => writes || command.spec.name == "ping",
            Gate::Open | Gate::ReadOnly | Gate::TooFewReplicas => writes,
        }
    }

    #[inline]
    pub fn reply(&mut self, write: impl FnOnce(&mut Reply)) {
        self.round.work.plan.local(self.connection, |reply| {
            reply.protocol = self.session.protocol;
            write(reply);
        });
    }

    #[cold]
    fn refuse(&mut self, command: Option<&Registered>, error: &Error) {
        self.engine.observers.count_error(command, Mishap::Refused, error.message());
        self.refused += 1;
        self.transaction.spoil();
        self.reply(|reply| reply.error(error.message()));
    }

    /// A web page can make a browser send HTTP to a local port, with commands in the body.
    #[cold]
    fn refuse_http(&mut self) {
        static WARNING: Once = Once::new();
        WARNING.call_once(|| {
            tracing::warn!("Closing connections that send HTTP, which may be an attack through a browser")
        });
        self.refused += 1;
        self.session.closing = true;
    }

    #[inline]
    fn schedule(&mut self, command: &'static Registered, request: Range<usize>) {
        match command.run {
            Run::Data(_) | Run::Shared(_) | Run::Script(_) => self.route(command, request),
            // No shard can be had, and the few commands that get this far need none.
            Run::Ordered(_) if self.busy_with.is_some() => self.run_here(command, request),
            Run::Ordered(_) => {
                self.lending = true;
                self.route(command, request);
            }
            Run::Local(_) | Run::Help | Run::Control(_) => self.run_here(command, request),
        }
    }

    #[inline(never)]
    fn run_here(&mut self, command: &'static Registered, request: Range<usize>) {
        // Reading the clock would take longer than a fast one does.
        let started = (!command.spec.flags.has(FAST)).then(|| self.engine.host.uptime());
        let work = &mut self.round.work;
        let mut args =
            Args::new(command.spec.name, &work.requests, request.start + command.name_len..request.end, &[]);
        work.plan.local(self.connection, |reply| {
            reply.protocol = self.session.protocol;
            let mut effects = Effects::default();
            let no_shards = Keyspace::new(&mut [], &mut effects, self.session.db, 0);
            run_command(
                command,
                self.engine,
                &mut Context::new(no_shards, reply),
                Some(self.session),
                &mut args,
            );
        });
        self.account_for(
            command,
            request,
            started.map_or(Duration::ZERO, |at| self.engine.host.uptime() - at),
        );
    }

    /// For a command that has no step of its own.
    #[inline]
    fn account_for(&mut self, command: &'static Registered, request: Range<usize>, took: Duration) {
        self.engine.cores[self.home].tallies.time(command, 1, 1, took.as_nanos() as u64);
        if self.in_detail && self.busy_with.is_none() {
            let args = request.start + command.name_len..request.end;
            self.step(Action::Mention(command), self.home, self.session.db, args, 0..0, Merge::Dropped);
        }
    }

    fn control(&mut self, control: Control, command: &'static Registered, request: Range<usize>) {
        let outcome = match control {
            Control::Multi => self.multi(),
            Control::Exec => self.exec(),
            Control::Discard => self.discard(),
            Control::Watch => self.watch(command, request),
            Control::Unwatch => {
                self.unwatch_all();
                self.reply(Reply::ok);
                Ok(())
            }
            Control::Reset => {
                self.end_transaction();
                if self.session.listens() {
                    self.reset_listener(Merge::Whole)
                } else {
                    self.run_here(command, request);
                    self.refresh_login();
                }
                Ok(())
            }
            Control::Quit => {
                self.session.closing = true;
                self.reply(Reply::ok);
                Ok(())
            }
        };
        if let Err(error) = outcome {
            self.engine.observers.count_error(Some(command), Mishap::Failed, error.message());
            self.reply(|reply| reply.error(error.message()));
        }
    }
}
