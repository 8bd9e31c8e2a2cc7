//! What a running script can ask of the engine.

use std::sync::atomic::Ordering;
use std::time::Duration;

use slotwise_commands::{Args, Context, KeyPlace, Outcome};
use slotwise_resp::{Reply, Requests};
use slotwise_store::{Address, Keyspace, shard_of_slot, slot_of};

use super::confinement::needs_only;
use super::server::UNDECLARED_KEY;
use super::{Flavour, Interpreter, Slowness};
use crate::access::Caller;
use crate::execute::run_command;
use crate::observe::Tallies;
use crate::persistence::Gate;
use crate::registry::{Registered, Run};
use crate::session::{Origin, Session};
use crate::{Engine, push};

/// A script that holds every shard for longer makes the cores stop taking in requests, so that those can still be
/// answered with BUSY.
const SLOW: Duration = Duration::from_millis(2);

/// The reply goes to the `Reply`, and the interpreter is that of the core which runs the step.
pub(crate) type ScriptHandler = fn(&mut ScriptCall, &mut Interpreter, &mut Reply, &mut Args) -> Outcome;

pub(crate) struct ScriptCall<'a> {
    pub db: Keyspace<'a>,
    pub engine: &'a Engine,
    tallies: &'a Tallies,
    /// None if the user may do everything.
    pub caller: Option<&'a Caller>,
    pub manner: crate::cluster::Manner,
    /// Its last command gave an error, which has been counted.
    pub has_failed_call: bool,
    pub(super) holds_all: bool,
    /// Takes one turn of this core's I/O.
    serve_clients: &'a mut dyn FnMut(),
    /// In uptime, from the first [`elapsed`](Self::elapsed), so that a quick script reads no clock.
    started: Option<Duration>,
    slowness: Option<Slowness>,
}

impl<'a> ScriptCall<'a> {
    pub fn new(
        db: Keyspace<'a>,
        engine: &'a Engine,
        tallies: &'a Tallies,
        serve_clients: &'a mut dyn FnMut(),
    ) -> Self {
        let holds_all = (0..engine.shard_count()).all(|shard| db.holds_shard(shard));
        ScriptCall {
            db,
            engine,
            tallies,
            caller: None,
            manner: Default::default(),
            has_failed_call: false,
            holds_all,
            serve_clients,
            started: None,
            slowness: None,
        }
    }

    #[inline]
    pub(super) fn may_write(&self) -> Outcome {
        match self.engine.write_gate(self.db.settings()) {
            Gate::Open => Ok(()),
            gate => Err(self.engine.persistence.refusal(gate)),
        }
    }

    /// Runs a command that the script may call. `request` is that command alone, its name included.
    /// Its reply or its own error goes to `reply`, in that reply's protocol. A refusal is returned.
    #[inline]
    pub(super) fn run(
        &mut self,
        command: &'static Registered,
        request: &Requests,
        reply: &mut Reply,
    ) -> Outcome {
        let place = command.has_one_key.then(|| KeyPlace { address: Address::of(request.arg(1)), arg: 1 });
        let mut args =
            Args::new(command.spec.name, request, command.name_len..request.arg_count(), place.as_slice());
        // What the script was routed as may have been replaced since.
        let holds = |slot| self.db.holds_shard(shard_of_slot(slot, self.engine.shard_count()));
        let holds_enough = match place {
            _ if self.holds_all => true,
            Some(place) => holds(place.address.slot()),
            None => needs_only(command, &args.with_name(command.name_len), |key| holds(slot_of(key))),
        };
        if !holds_enough {
            return Err(UNDECLARED_KEY);
        }
        let needs_session = matches!(command.run, Run::Local(_) | Run::Ordered(_));
        let mut session = needs_session.then(|| {
            Box::new(Session {
                db: self.db.selected(),
                protocol: reply.protocol,
                ..Session::new(0, 0, Origin::default(), self.engine.access.default_login())
            })
        });
        let given = args.clone();
        self.tallies.count(command);
        if self.engine.observers.monitors.are_present() {
            self.engine.show_to_monitors(&mut self.db, None, command, &given);
        }
        run_command(
            command,
            self.engine,
            &mut Context { is_scripted: true, ..Context::new(self.db.reborrow(), reply) },
            session.as_deref_mut(),
            &mut args,
        );
        push::follow_up(self.engine, &mut self.db, command, &given);
        session.inspect(|session| self.db.select(session.db));
        Ok(())
    }

    pub(super) fn elapsed(&mut self) -> Duration {
        let now = self.engine.host.uptime();
        now - *self.started.get_or_insert(now)
    }

    /// Called often while a script runs. Past `busy_after`, other clients get BUSY, and this serves them.
    /// Returns false if the server is shutting down: the script must then end, and none of its round is kept.
    pub(super) fn keep_pace(&mut self, flavour: Flavour, elapsed: Duration, busy_after: Duration) -> bool {
        let slowness = match elapsed >= busy_after {
            true => Some(Slowness::Busy(flavour)),
            false => (elapsed >= SLOW && self.holds_all).then_some(Slowness::Holding),
        };
        if slowness != self.slowness {
            self.engine.change_pace(std::mem::replace(&mut self.slowness, slowness), slowness);
            if matches!(slowness, Some(Slowness::Busy(_))) {
                tracing::warn!(
                    "A script has run for {} ms, so clients get BUSY until it ends",
                    busy_after.as_millis()
                );
            }
        }
        if matches!(slowness, Some(Slowness::Busy(_))) {
            (self.serve_clients)();
        }
        self.db.effects.abandoned |= self.engine.persistence.halted.load(Ordering::SeqCst);
        !self.db.effects.abandoned
    }
}

impl Drop for ScriptCall<'_> {
    fn drop(&mut self) {
        if self.slowness.is_some() {
            self.engine.change_pace(self.slowness, None);
        }
    }
}
