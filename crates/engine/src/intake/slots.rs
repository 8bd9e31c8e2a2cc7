//! The checks on a request's slot, in a cluster and on a shard's own port.

use std::ops::Range;

use slotwise_cluster::{Claim, Keys};
use slotwise_commands::{Error, Outcome};
use slotwise_store::shard_of_slot;

use super::Intake;
use crate::cluster::{claim_of, find_slot};
use crate::registry::{Control, Registered, Run};

pub(super) fn is_about_slots(error: &Error) -> bool {
    ["MOVED ", "CROSSSLOT ", "CLUSTERDOWN "].iter().any(|code| error.message().starts_with(code.as_bytes()))
}

impl Intake<'_> {
    #[inline(never)]
    pub(super) fn check_slot(&mut self, command: &Registered, request: Range<usize>) -> Outcome {
        let (mut slot, manner) = (None, self.session.manner);
        let mut claim = claim_of(command, manner, self.config);
        find_slot(command, &self.request(request), &mut slot)?;
        if matches!(command.run, Run::Control(Control::Exec)) {
            for (queued, args) in self.transaction.commands() {
                find_slot(queued, &args.with_name(queued.name_len), &mut slot)?;
                claim = Claim { writes: claim.writes || queued.writes, ..claim };
            }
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
