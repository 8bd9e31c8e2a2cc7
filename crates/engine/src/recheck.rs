//! Checks requests again when the users have changed between their intake and their place in the order.

use std::ops::Range;
use std::sync::Arc;

use slotwise_acl::{Scene, User};
use slotwise_commands::{Args, Error};

use crate::Engine;
use crate::access::{Caller, Login};
use crate::observe::Mishap;
use crate::registry::Registered;
use crate::round::Work;

const DELETED: Error = Error::new("NOPERM The user has been deleted");

/// Whose requests a round holds: each login, from the position at which it begins.
#[derive(Default)]
pub(crate) struct Logins(Vec<(u32, Login)>);

impl Logins {
    /// The login is up to date, so the first of a round is its oldest.
    #[inline]
    pub fn note(&mut self, position: u32, login: &Login) {
        if !self.0.last().is_some_and(|(_, last)| Arc::ptr_eq(&last.user, &login.user)) {
            self.0.push((position, login.clone()));
        }
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Users change only with every shard held, so all pieces of a request get the same answer.
    #[inline]
    pub fn are_stale(&self, engine: &Engine) -> bool {
        self.0.first().is_some_and(|(_, login)| login.is_stale(engine))
    }

    fn user_at(&self, position: u32) -> &User {
        &self.0[self.0.partition_point(|&(first, _)| first <= position) - 1].1.user
    }
}

/// The steps of the last request that a part has checked, and the verdict. A split command is checked whole, and
/// once in each part.
#[derive(Default)]
pub(crate) struct Recheck(Option<(Range<usize>, Result<Caller, Error>)>);

impl Recheck {
    /// Gives the user of the step at `at` as it is now, or the denial.
    #[cold]
    pub fn check(
        &mut self,
        engine: &Engine,
        work: &Work,
        at: usize,
        command: &Registered,
        scene: Scene,
    ) -> Result<Caller, Error> {
        if let Some((_, verdict)) = self.0.as_ref().filter(|(pieces, _)| pieces.contains(&at)) {
            return verdict.clone();
        }
        let (step, pieces) = (&work.steps[at], pieces_around(work, at));
        let (first, last) = (&work.steps[pieces.start], &work.steps[pieces.end - 1]);
        let words = first.args.start as usize - command.name_len..last.args.end as usize;
        let request = command.request(Args::new("", &work.requests, words, &[]));
        let caller = Caller::named(engine, work.client_of(step), work.logins.user_at(step.position).name());
        // Only the part with the first piece reports a denial.
        let verdict = caller.ok_or(DELETED).and_then(|caller| {
            if step.continues { caller.verdict(&request) } else { caller.check(engine, &request, scene) }
                .map(|()| caller)
        });
        if let (Err(denial), false) = (&verdict, step.continues) {
            engine.observers.count_error(Some(command), Mishap::Refused, denial.message());
        }
        self.0.insert((pieces, verdict)).1.clone()
    }
}

fn pieces_around(work: &Work, at: usize) -> Range<usize> {
    let (earlier, later) = work.steps.split_at(at + 1);
    let first = earlier.iter().rposition(|step| !step.continues).expect("a request has a first piece");
    let position = work.steps[at].position;
    first..at + 1 + later.iter().take_while(|step| step.continues && step.position == position).count()
}
