//! How a replica replaces its primary: elected after a failure, or on the operator's word.

use std::collections::BTreeSet;

use tracing::{info, warn};

use crate::packet::{Beat, Body, Header};
use crate::{Cluster, Node, NodeId, Refusal, Role};

/// Time for word of the failure to reach the voters. As much again, at random, keeps candidates apart.
const ELECTION_DELAY_MS: u64 = 500;
const DELAY_PER_RANK_MS: u64 = 1000;
const MIN_ELECTION_MS: u64 = 2000;
const MANUAL_FAILOVER_MS: u64 = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failover {
    /// The primary stops taking writes, and the replica catches up first.
    Agreed,
    /// Without the primary.
    Force,
    /// Without a vote.
    Takeover,
}

pub(crate) struct Election {
    starts_ms: u64,
    /// How many of the primary's other replicas have more of its data.
    rank: u64,
    /// Set once votes have been asked for.
    epoch: Option<u64>,
    votes: BTreeSet<NodeId>,
}

#[derive(Clone, Copy)]
pub(crate) struct Manual {
    ends_ms: u64,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// This primary holds writes for that replica.
    Yielding(NodeId),
    AwaitingPause,
    CatchingUp {
        offset: u64,
    },
    Standing,
}

impl Cluster {
    pub fn fail_over(&mut self, how: Failover) -> Result<(), Refusal> {
        if !self.me().is_replica() {
            return Err("You should send CLUSTER FAILOVER to a replica".into());
        }
        let primary = self.my_primary().ok_or("I'm a replica but my master is unknown to me")?;
        let stage = match how {
            Failover::Agreed if primary.has_failed() || !primary.is_connected => {
                return Err("Master is down or failed, please use CLUSTER FAILOVER FORCE".into());
            }
            Failover::Agreed => {
                self.send(primary.link, Body::PauseRequest);
                Stage::AwaitingPause
            }
            Failover::Force => Stage::Standing,
            Failover::Takeover => {
                self.take_new_epoch();
                self.replace_primary();
                return Ok(());
            }
        };
        (self.election, self.manual) =
            (None, Some(Manual { ends_ms: self.now() + MANUAL_FAILOVER_MS, stage }));
        self.advance_failover();
        Ok(())
    }

    /// Whether this primary must take no writes, since a replica is about to replace it.
    pub fn holds_writes(&self) -> bool {
        matches!(self.manual, Some(Manual { stage: Stage::Yielding(_), .. }))
    }

    pub(crate) fn on_pause_request(&mut self, replica: NodeId) {
        if self.me().role == Role::Primary && self.nodes[&replica].primary() == Some(self.my_id) {
            info!("Holding writes for a manual failover to node {replica}");
            // It outlasts the replica's attempt, so that word of a late victory still comes in time.
            let ends_ms = self.now() + 2 * MANUAL_FAILOVER_MS;
            self.manual = Some(Manual { ends_ms, stage: Stage::Yielding(replica) });
            self.version += 1;
        }
    }

    pub(crate) fn on_paused(&mut self, header: &Header) {
        if self.me().primary() == Some(header.sender)
            && let Some(Manual { stage: stage @ Stage::AwaitingPause, .. }) = &mut self.manual
        {
            *stage = Stage::CatchingUp { offset: header.offset };
            self.advance_failover();
        }
    }

    pub(crate) fn advance_failover(&mut self) {
        let now = self.now();
        if self.manual.take_if(|manual| now > manual.ends_ms).is_some() {
            warn!("The manual failover timed out");
            self.election = None;
            self.version += 1;
        }
        match self.manual.as_mut().map(|manual| &mut manual.stage) {
            Some(&mut Stage::Yielding(replica)) if self.nodes.contains_key(&replica) => {
                self.ping(replica, Beat::Ping);
            }
            Some(stage) => {
                let own_offset = self.moment.silence_ms.map(|_| self.moment.offset);
                if matches!(*stage, Stage::CatchingUp { offset } if own_offset >= Some(offset)) {
                    *stage = Stage::Standing;
                }
            }
            None => {}
        }
        if self.may_stand() {
            self.campaign();
        } else {
            self.election.take_if(|election| election.epoch.is_none());
        }
    }

    fn is_forced(&self) -> bool {
        self.manual.is_some_and(|manual| manual.stage == Stage::Standing)
    }

    fn may_stand(&self) -> bool {
        let Some(primary) = self.my_primary().filter(|primary| primary.is_voter()) else { return false };
        let silence_ms = self.moment.silence_ms.unwrap_or(u64::MAX);
        let is_fresh = self.settings.max_silence_ms.is_none_or(|limit| silence_ms <= limit);
        self.is_forced() || (primary.has_failed() && is_fresh && !self.settings.declines_failover)
    }

    fn rank(&self) -> u64 {
        let me = self.me();
        let is_ahead =
            |node: &&Node| node.offset > me.offset && !node.declines_failover && !node.has_failed();
        self.replicas_of(self.head_of(me).id).filter(is_ahead).count() as u64
    }

    fn election_ms(&self) -> u64 {
        (2 * self.settings.node_timeout_ms).max(MIN_ELECTION_MS)
    }

    fn campaign(&mut self) {
        let (now, is_forced, rank) = (self.now(), self.is_forced(), self.rank());
        let retry_ms = 2 * self.election_ms();
        let mut election =
            self.election.take().filter(|last| now <= last.starts_ms + retry_ms).unwrap_or_else(|| {
                // The other replicas rank themselves by this node's offset.
                let primary = self.me().primary();
                self.announce(|node| node.primary() == primary);
                let starts_ms = now + ELECTION_DELAY_MS + self.rng.u64(..ELECTION_DELAY_MS);
                Election { starts_ms, rank: 0, epoch: None, votes: BTreeSet::new() }
            });
        if election.epoch.is_none() {
            election.starts_ms += rank.saturating_sub(election.rank) * DELAY_PER_RANK_MS;
            election.rank = election.rank.max(rank);
            if is_forced || now >= election.starts_ms {
                self.summary.current_epoch += 1;
                info!("Asking for votes in epoch {}", self.summary.current_epoch);
                (election.starts_ms, election.epoch) = (now, Some(self.summary.current_epoch));
                self.is_unsaved = true;
                self.broadcast(Body::VoteRequest { is_forced }, |_| true);
            }
        }
        self.election = Some(election);
    }

    pub(crate) fn on_vote_request(&mut self, header: &Header, is_forced: bool) {
        let (candidate, epoch) = (&self.nodes[&header.sender], header.current_epoch);
        let Some(primary) = candidate.primary().map(|primary| &self.nodes[&primary]) else { return };
        // The pause between votes for one primary's replicas lets the first winner be heard of.
        let is_due =
            primary.has_failed() && self.since(primary.voted_ms) >= 2 * self.settings.node_timeout_ms;
        if self.me().is_voter()
            && epoch == self.summary.current_epoch
            && epoch > self.last_vote_epoch
            && (is_forced || is_due)
            && self.newer_owner(header).is_none()
        {
            info!("Voting for node {} in epoch {epoch}", candidate.id);
            let (link, primary) = (candidate.link, primary.id);
            self.node_mut(primary).voted_ms = self.now();
            (self.last_vote_epoch, self.is_unsaved) = (epoch, true);
            self.send(link, Body::Vote);
        }
    }

    pub(crate) fn on_vote(&mut self, header: &Header) {
        let counts = self.may_stand() && self.nodes[&header.sender].is_voter();
        let (quorum, earliest_ms) = (self.quorum(), self.now().saturating_sub(self.election_ms()));
        if let Some(election) = self.election.as_mut().filter(|_| counts)
            && election.epoch == Some(header.current_epoch)
            && election.starts_ms >= earliest_ms
            && election.votes.insert(header.sender)
            && election.votes.len() >= quorum
        {
            self.me_mut().epoch = header.current_epoch;
            self.replace_primary();
        }
    }

    fn replace_primary(&mut self) {
        let slots = self.head_of(self.me()).slots.clone();
        info!("Taking over as primary of {} slots, in epoch {}", slots.len(), self.me().epoch);
        self.me_mut().role = Role::Primary;
        self.assign(&slots, Some(self.my_id));
        (self.election, self.manual, self.rejoin_ms) = (None, None, 0);
        self.announce(|_| true);
    }
}
