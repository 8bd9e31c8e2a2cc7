//! The keys that a script may use in a cluster.

use std::sync::Arc;

use slotwise_commands::{Args, Error, Outcome};
use slotwise_script::{Flags, Input};
use slotwise_store::slot_of;

use crate::Engine;
use crate::cluster::{Slots, find_slot};
use crate::registry::Registered;

pub(super) struct SlotRule {
    slots: Arc<Slots>,
    /// That of its declared keys, or else of the first key that it has used.
    first: Option<u16>,
    may_cross: bool,
}

impl SlotRule {
    /// `flags` is None for a script without a shebang.
    pub fn new(engine: &Engine, input: &Input<Args>, flags: Option<Flags>) -> Result<SlotRule, Error> {
        if flags.is_some_and(|flags| flags.has(Flags::NO_CLUSTER)) {
            return Err(Error::new("ERR Can not run script on cluster, 'no-cluster' flag is set."));
        }
        Ok(SlotRule {
            slots: engine.cluster.slots().expect("it is in a cluster"),
            first: input.args.peek(0).filter(|_| input.key_count > 0).map(slot_of),
            may_cross: flags.is_none_or(|flags| flags.has(Flags::ALLOW_CROSS_SLOT)),
        })
    }

    /// `request` includes the command's name.
    pub fn check(&mut self, command: &Registered, request: &Args) -> Outcome {
        let mut slot = None;
        if find_slot(command, request, &mut slot).is_err() {
            return Err(format!(
                "ERR Command '{}' in script attempted to access keys that don't hash to the same slot",
                command.spec.name
            )
            .into());
        }
        let Some(slot) = slot else { return Ok(()) };
        if !self.slots.map.keeps(slot) {
            return Err(Error::new("ERR Script attempted to access a non local key in a cluster node"));
        }
        if command.writes && !self.slots.map.is_up {
            return Err(Error::new(
                "ERR Script attempted to execute a write command while the cluster is down and readonly",
            ));
        }
        if *self.first.get_or_insert(slot) != slot && !self.may_cross {
            return Err(Error::new("ERR Script attempted to access keys that do not hash to the same slot"));
        }
        Ok(())
    }
}
