//! The keys that a script may use in a cluster.

use std::sync::Arc;

use slotwise_cluster::Redirect;
use slotwise_commands::{Args, Error, Outcome};
use slotwise_script::{Flags, Input};
use slotwise_store::{Keyspace, slot_of};

use super::ScriptCall;
use crate::cluster::{Manner, Slots, claim_of, count_keys, find_slot};
use crate::registry::Registered;

pub(super) struct SlotRule {
    slots: Arc<Slots>,
    manner: Manner,
    /// That of its declared keys, or else of the first key that it has used.
    first: Option<u16>,
    may_cross: bool,
}

impl SlotRule {
    /// `flags` is None for a script without a shebang.
    pub fn new(call: &ScriptCall, input: &Input<Args>, flags: Option<Flags>) -> Result<SlotRule, Error> {
        if flags.is_some_and(|flags| flags.has(Flags::NO_CLUSTER)) {
            return Err(Error::new("ERR Can not run script on cluster, 'no-cluster' flag is set."));
        }
        Ok(SlotRule {
            slots: call.engine.cluster.slots().expect("it is in a cluster"),
            manner: call.manner,
            first: input.args.peek(0).filter(|_| input.key_count > 0).map(slot_of),
            may_cross: flags.is_none_or(|flags| flags.has(Flags::ALLOW_CROSS_SLOT)),
        })
    }

    /// `request` includes the command's name.
    pub fn check(&mut self, db: &mut Keyspace, command: &Registered, request: &Args) -> Outcome {
        let mut slot = None;
        if find_slot(command, request, &mut slot).is_err() {
            return Err(format!(
                "ERR Command '{}' in script attempted to access keys that don't hash to the same slot",
                command.spec.name
            )
            .into());
        }
        let Some(slot) = slot else { return Ok(()) };
        if !self.slots.plainly_serves(slot, command, self.manner) {
            let claim = claim_of(command, self.manner, db.settings());
            let count = || {
                let mut names = Vec::new();
                command.spec.find_keys(request, |at, _| names.extend(request.peek(at)));
                count_keys(db, names)
            };
            self.slots.map.route(slot, claim, count).map_err(|redirect| refusal(redirect, command))?;
        }
        if *self.first.get_or_insert(slot) != slot && !self.may_cross {
            return Err(Error::new("ERR Script attempted to access keys that do not hash to the same slot"));
        }
        Ok(())
    }
}

/// A script that has begun cannot be sent elsewhere.
fn refusal(redirect: Redirect, command: &Registered) -> Error {
    let attempt = match redirect {
        Redirect::Moved(_) | Redirect::Ask(_) => "access a non local key in a cluster node",
        Redirect::Unassigned => "access a slot not served",
        Redirect::Down => "execute a command while the cluster is down",
        Redirect::DownForWrites => "execute a write command while the cluster is down and readonly",
        Redirect::TryAgain => {
            let cause = "undeclared keys were accessed during rehashing of the slot";
            return format!(
                "ERR Unable to execute command '{}' in script because {cause}",
                command.spec.name
            )
            .into();
        }
    };
    format!("ERR Script attempted to {attempt}").into()
}
