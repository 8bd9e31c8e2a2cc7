//! The checks on a request's slot, in a cluster and on a shard's own port.

use std::ops::Range;

use slotwise_cluster::Keys;
use slotwise_commands::{Args, Error, Outcome};
use slotwise_store::shard_of_slot;

use super::Intake;
use crate::cluster::{claim_of, find_slot};
use crate::registry::{Control, Registered, Run};
use crate::scripting::declares_writes;

pub(super) fn is_about_slots(error: &Error) -> bool {
    ["MOVED ", "CROSSSLOT ", "CLUSTERDOWN "].iter().any(|code| error.message().starts_with(code.as_bytes()))
}

impl Intake<'_> {
    #[inline(never)]
    pub(super) fn check_slot(&mut self, command: &Registered, request: Range<usize>) -> Outcome {
        let (mut slot, manner) = (None, self.session.manner);
        let mut claim = claim_of(command, manner, self.config);
        // Only then can a script's flags change where it is served.
        let flags_matter = self.slots.is_some_and(|slots| manner.accepts_replica || !slots.map.is_up);
        let mut add = |command: &Registered, args: Args| {
            claim.writes |= command.writes
                || (flags_matter
                    && command.may_write
                    && matches!(command.run, Run::Script(_))
                    && declares_writes(self.engine, self.routes, command, args.clone()));
            find_slot(command, &args.with_name(command.name_len), &mut slot)
        };
        add(
            command,
            Args::new("", &self.round.work.requests, request.start + command.name_len..request.end, &[]),
        )?;
        if matches!(command.run, Run::Control(Control::Exec)) {
            self.transaction.commands().try_for_each(|(queued, args)| add(queued, args))?;
        }
        let Some(slot) = slot else { return Ok(()) };
        if let Some(slots) = self.slots {
            // Which keys are here is known only at the request's place.
            let assume_present = || {
                self.round.work.has_moving_slot = true;
                Keys { present: 1, missing: 0 }
            };
            slots
                .map
                .route(slot, claim, assume_present)
                .map_err(|redirect| slots.refusal(redirect, slot, self.session.origin))?;
        }
        let shard = shard_of_slot(slot, self.engine.shard_count());
        match self.session.origin.address_of_shard(shard).filter(|_| self.session.origin.shard != Some(shard))
        {
            Some(address) => Err(Error::from(format!("MOVED {slot} {}:{}", address.ip(), address.port()))),
            None => Ok(()),
        }
    }
}
