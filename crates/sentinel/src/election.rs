//! Decides that an instance is down, alone and then by quorum, and elects the Sentinel that will act on it.

use slotwise_resp::Frame;

use crate::context::Context;
use crate::group::{Group, Who};
use crate::instance::Awaited;
use crate::report::Role;
use crate::{Level, Millis, is_run_id};

/// The most by which a retry is put off at random, so that a split vote does not repeat.
const MAX_DESYNC: Millis = 1000;
/// The same for a first attempt.
const MAX_HESITATION: Millis = 200;

#[derive(Default)]
pub(crate) struct Vote {
    pub epoch: u64,
    /// A restart forgets it. The epoch alone prevents a second vote.
    pub leader: Option<String>,
}

impl Group {
    pub fn judge(&mut self, cx: &mut Context) {
        for who in self.everyone() {
            let is_down = self.seems_down(cx, who);
            if is_down {
                self[who].last_down_at = Some(cx.now);
            }
            if is_down != self[who].is_down() {
                self[who].down_since = is_down.then_some(cx.now);
                self.event(cx, Level::Warning, if is_down { "+sdown" } else { "-sdown" }, who);
            }
        }
        for peer in &mut self.peers {
            peer.agreed_at.take_if(|time| cx.since(*time) > 5 * cx.timing.ask_period);
        }
        let agreeing = 1 + self.peers.iter().filter(|peer| peer.agreed_at.is_some()).count() as u64;
        let is_agreed = self.primary.is_down() && agreeing >= self.policy.quorum;
        if is_agreed && self.agreed_since.is_none() {
            self.agreed_since = Some(cx.now);
            self.no_failover_before = self.no_failover_before.max(cx.now + cx.rng.u64(..MAX_HESITATION));
            let count = format!("#quorum {agreeing}/{}", self.policy.quorum);
            self.event_with(cx, Level::Warning, "+odown", Who::Primary, count);
        } else if !is_agreed && self.agreed_since.take().is_some() {
            self.event(cx, Level::Warning, "-odown", Who::Primary);
        }
    }

    fn seems_down(&self, cx: &Context, who: Who) -> bool {
        let (instance, policy) = (&self[who], &self.policy);
        let has_stepped_down = who == Who::Primary
            && instance.report.role == Role::Replica
            && cx.since(instance.report.role_since) > policy.down_after + 2 * cx.timing.info_period;
        has_stepped_down
            || instance.silent_since.is_some_and(|start| cx.since(start) > policy.down_after)
            || instance.rebooted_at.is_some_and(|start| cx.since(start) > policy.reboot_down_after)
    }

    /// Asks whether the primary is down, and during a failover for a vote.
    pub fn ask_peers(&mut self, cx: &mut Context) {
        if !self.primary.is_down() {
            return;
        }
        let [host, port] = cx.host_and_port(&self.primary.address);
        let (epoch, candidate) = match &self.failover {
            Some(failover) => (failover.epoch.to_string(), cx.id.clone()),
            None => (cx.epoch.to_string(), "*".into()),
        };
        let request = ["SENTINEL", "is-master-down-by-addr", &host, &port, &epoch, &candidate];
        for peer in self.each_peer() {
            if cx.is_due(self[peer].opinion_asked_at, cx.timing.ask_period)
                && self.send(cx, peer, Awaited::Opinion, &request)
            {
                self[peer].opinion_asked_at = Some(cx.now);
            }
        }
    }

    pub fn hear_opinion(&mut self, cx: &Context, peer: Who, reply: &[Frame]) {
        let [Frame::Integer(is_down), Frame::Bulk(leader), Frame::Integer(epoch)] = reply else { return };
        self[peer].agreed_at = (*is_down == 1).then_some(cx.now);
        if let (Ok(leader), Ok(epoch)) = (str::from_utf8(leader), u64::try_from(*epoch))
            && is_run_id(leader)
        {
            self[peer].vote = Vote { epoch, leader: Some(leader.into()) };
        }
    }

    pub fn enter_epoch(&self, cx: &mut Context, epoch: u64) {
        if epoch > cx.epoch {
            (cx.epoch, cx.is_saved) = (epoch, false);
            self.announce(cx, Level::Warning, "+new-epoch", epoch.to_string());
        }
    }

    /// The first to ask in an epoch gets the vote, and then time to finish undisturbed. All primaries draw on
    /// one series of epochs, so a later epoch counts against a candidate only if it concerned this primary.
    pub fn consider_candidate(&mut self, cx: &mut Context, candidate: &str, epoch: u64) {
        self.enter_epoch(cx, epoch);
        if epoch > self.vote.epoch.max(self.config_epoch) {
            (self.vote, cx.is_saved) = (Vote { epoch, leader: Some(candidate.into()) }, false);
            self.announce(cx, Level::Warning, "+vote-for-leader", format!("{candidate} {epoch}"));
            self.no_failover_before = cx.now + 2 * self.policy.failover_timeout + cx.rng.u64(..MAX_DESYNC);
        }
    }

    /// Of all the known Sentinels, whether they answer or not.
    pub fn majority(&self) -> u64 {
        self.peers.len().div_ceil(2) as u64 + 1
    }

    /// A vote that is not saved could be given again after a crash, so it does not count. A candidate that
    /// has since voted for a later one gives way, or both would promote a replica.
    pub fn is_elected(&self, cx: &Context, epoch: u64) -> bool {
        let votes = self.peers.iter().map(|peer| &peer.vote).chain(cx.is_saved.then_some(&self.vote));
        let won = votes.filter(|vote| vote.epoch == epoch && vote.leader.as_ref() == Some(&cx.id)).count();
        self.vote.epoch == epoch && won as u64 >= self.majority().max(self.policy.quorum)
    }
}
