//! The checks on a user who may not do everything.

use std::ops::Range;

use slotwise_acl::Scene;
use slotwise_commands::{Args, Outcome};

use super::Intake;
use crate::access;
use crate::registry::{Control, Registered, Run};

impl Intake<'_> {
    /// Comes before a client's requests, and after one that changes its user as it is read.
    #[inline]
    pub fn refresh_login(&mut self) {
        self.session.refresh_login(self.engine);
        self.round.work.logins.note(self.round.work.position, &self.session.login);
    }

    #[inline(never)]
    pub(super) fn check_permissions(&mut self, command: &Registered, request: Range<usize>) -> Outcome {
        let (session, request) = (&*self.session, command.request(self.request(request)));
        let scene = if self.transaction.is_open() { Scene::Transaction } else { Scene::TopLevel };
        access::check(self.engine, session.id, &session.login.user, &request, scene)?;
        // In a transaction, this fails the one command and not the whole.
        if scene == Scene::TopLevel {
            access::check_sort(&session.login.user, &request)?;
        }
        if matches!(
            (command.run, scene),
            (Run::Script(_), Scene::TopLevel) | (Run::Control(Control::Exec), _)
        ) {
            let work = &mut self.round.work;
            work.callers.push((work.position, session.caller()));
        }
        Ok(())
    }

    /// Whether some command of the transaction will be denied. Its steps then need the session, to be checked.
    pub(super) fn is_any_denied(&self, queued: &[(&'static Registered, usize)]) -> bool {
        let (login, mut start) = (&self.session.login, 0);
        !login.is_unchecked
            && queued.iter().any(|&(command, end)| {
                let args =
                    Args::new("", self.transaction.requests(), std::mem::replace(&mut start, end)..end, &[]);
                let request = command.request(args);
                login.user.check(&request).is_err() || login.user.denied_sort_option(&request).is_some()
            })
    }
}
