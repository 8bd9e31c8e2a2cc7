//! Checks a request's slot again, at its place in the order.

use slotwise_commands::Outcome;

use super::steps::PartRun;
use crate::cluster::{claim_of, count_keys};
use crate::observe::Mishap;
use crate::round::{Action, Step, widen};

impl PartRun<'_> {
    /// A refused watch stays, which can only make a transaction fail. One that was accepted would miss the
    /// changes that another node makes.
    pub(super) fn answer_watch(&mut self, step: &Step) {
        match if self.doubts_slots { self.check_slot(std::slice::from_ref(step)) } else { Ok(()) } {
            Ok(()) => self.cx.reply.ok(),
            Err(refusal) => self.cx.reply.error(refusal.message()),
        }
    }

    /// `steps` are one command, or those of one transaction.
    #[cold]
    pub(super) fn check_slot(&mut self, steps: &[Step]) -> Outcome {
        let work = self.work;
        let commands = steps.iter().filter_map(|step| match step.action {
            Action::Command(command) | Action::AnswerWatch(command) => Some((command, step)),
            _ => None,
        });
        let Some((command, first)) = commands.clone().find(|(_, step)| !step.keys.is_empty()) else {
            return Ok(());
        };
        let mut claim = claim_of(command, first.manner, self.cx.db.settings());
        claim.writes = commands.clone().any(|(command, _)| command.writes);
        let (slots, slot) = (
            self.engine.cluster.slots().expect("it is in a cluster"),
            work.keys[first.keys.start as usize].address.slot(),
        );
        let keys = steps.iter().flat_map(|step| &work.keys[widen(&step.keys)]);
        let count = || count_keys(&mut self.cx.db, keys.map(|key| work.requests.arg(key.arg)).collect());
        slots.map.route(slot, claim, count).map_err(|redirect| {
            let refusal = slots.refusal(redirect, slot, self.engine.origin_of(work.client_of(first)));
            self.engine.observers.count_error(Some(command), Mishap::Refused, refusal.message());
            refusal
        })
    }
}
