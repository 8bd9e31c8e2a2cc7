//! FAILOVER and SHUTDOWN both stop writes, and wait for replicas to catch up.

use std::time::Duration;

use slotwise_commands::{Error, Outcome};
use slotwise_config::Address;
use slotwise_replication::{Intent, Replica};
use slotwise_store::Keyspace;
use tracing::{info, warn};

use crate::persistence::{Job, Stop, shut_down};
use crate::round::lock;
use crate::{Engine, blocking};

#[derive(Clone)]
pub(crate) enum Aim {
    /// To this replica, or to the first that catches up. A forced one goes ahead at the deadline.
    FailOver {
        to: Option<Address>,
        is_forced: bool,
    },
    ShutDown(Stop),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Fencing(u64),
    /// Rounds up to this one must run first.
    Settling(u64),
    /// For replicas to reach this offset.
    Waiting(u64),
    /// This server is a replica, and has yet to hear that the other has taken over.
    Switching,
    Abandoned,
}

pub(crate) struct Handover {
    aim: Aim,
    stage: Stage,
    /// In uptime.
    deadline: Duration,
}

impl Handover {
    /// As INFO gives it.
    pub fn failover_state(this: &Option<Handover>) -> &'static str {
        match this {
            Some(Handover { stage: Stage::Switching, .. }) => "failover-in-progress",
            Some(Handover { aim: Aim::FailOver { .. }, .. }) => "waiting-for-sync",
            _ => "no-failover",
        }
    }
}

fn address_of(replica: &Replica) -> Address {
    Address { host: replica.greeting.host.clone(), port: replica.greeting.port }
}

impl Engine {
    pub(crate) fn is_failing_over(&self) -> bool {
        matches!(*lock(&self.replication.handover), Some(Handover { aim: Aim::FailOver { .. }, .. }))
    }

    /// Every shard is held. It replaces one that is under way.
    pub(crate) fn begin_handover(&self, aim: Aim, patience: Option<Duration>) {
        self.pause.hold(true);
        let deadline = self.host.uptime().saturating_add(patience.unwrap_or(Duration::MAX));
        *lock(&self.replication.handover) =
            Some(Handover { aim, stage: Stage::Fencing(self.raise_fence()), deadline });
        self.hurry_replication();
    }

    fn end_handover(&self) {
        *lock(&self.replication.handover) = None;
        self.pause.hold(false);
        self.ring_all();
    }

    /// Whether a failover to this replica could work.
    pub(crate) fn check_failover_target(&self, to: Option<&Address>) -> Outcome {
        let replicas = &self.replication.feed().source.replicas;
        match to.map(|to| replicas.iter().find(|replica| address_of(replica) == *to)) {
            _ if replicas.is_empty() => Err(Error::new("ERR FAILOVER requires connected replicas.")),
            Some(None) => Err(Error::new("ERR FAILOVER target HOST and PORT is not a replica.")),
            Some(Some(replica)) if !replica.is_online() => {
                Err(Error::new("ERR FAILOVER target replica is not online."))
            }
            _ => Ok(()),
        }
    }

    /// For a failover the replica to turn to, and for a shutdown whether all have caught up.
    fn caught_up(&self, aim: &Aim, offset: u64) -> Option<Option<Address>> {
        let feed = self.replication.feed();
        let mut online = feed.source.replicas.iter().filter(|replica| replica.is_online());
        match aim {
            Aim::FailOver { to, .. } => {
                let ready = online.filter(|replica| replica.has_applied(offset));
                ready.map(address_of).find(|address| to.as_ref().is_none_or(|to| to == address)).map(Some)
            }
            Aim::ShutDown(_) => {
                online.all(|replica| replica.has_applied(offset) || !replica.speaks_psync).then_some(None)
            }
        }
    }

    /// Says whether there is one.
    pub(super) fn advance_handover(&self, now: Duration) -> bool {
        let Some(Handover { aim, stage, deadline }) = &mut *lock(&self.replication.handover) else {
            return false;
        };
        match *stage {
            Stage::Fencing(raising) if self.fence.is_passed(raising) => {
                *stage = Stage::Settling(self.order.last_number())
            }
            Stage::Waiting(offset) if now >= *deadline || self.caught_up(aim, offset).is_some() => {}
            _ => return true,
        }
        self.request(Job::Replication);
        true
    }

    pub(super) fn settle_handover(&self, db: &mut Keyspace, place: u64) {
        let mut handover = lock(&self.replication.handover);
        let Some(Handover { aim, stage, deadline }) = &mut *handover else { return };
        let next = match *stage {
            Stage::Settling(after) if place <= after => return self.request(Job::Replication),
            Stage::Settling(_) => {
                *stage = Stage::Waiting(self.change_source(|source| {
                    if self.replication.is_recording() {
                        // A successor that lacked even a PING would have to send this server a snapshot.
                        if matches!(aim, Aim::FailOver { .. }) {
                            return source.request_final_acknowledgements();
                        }
                        source.request_acknowledgements();
                    }
                    source.last_write()
                }));
                return self.hurry_replication();
            }
            Stage::Waiting(offset) => match (self.caught_up(aim, offset), &*aim) {
                (Some(next), _) => next,
                _ if self.host.uptime() < *deadline => return,
                (None, Aim::FailOver { to, is_forced: true }) => to.clone(),
                (None, _) => {
                    warn!("Replicas have not caught up in time");
                    None
                }
            },
            Stage::Abandoned => None,
            Stage::Fencing(_) | Stage::Switching => return,
        };
        let aim = aim.clone();
        if next.is_some() {
            *stage = Stage::Switching;
        }
        drop(handover);
        match aim {
            Aim::FailOver { .. } if next.is_some() => _ = self.follow(db, next),
            Aim::ShutDown(stop) if shut_down(self, db, stop) => *lock(&self.replication.handover) = None,
            _ => self.cancel_handover(db),
        }
    }

    pub(crate) fn is_shutting_down(&self) -> bool {
        matches!(*lock(&self.replication.handover), Some(Handover { aim: Aim::ShutDown(_), .. }))
    }

    /// Every shard is held.
    pub(crate) fn cancel_handover(&self, db: &mut Keyspace) {
        if self.is_failing_over() && self.config().replicaof.is_some() {
            self.follow(db, None);
        }
        blocking::interrupt_all(self, db, |blocked| blocked.awaits_shutdown(), blocking::Blocked::timed_out);
        self.end_handover();
    }

    /// What a new link must ask of the other server.
    pub(crate) fn link_intent(&self) -> Intent {
        match *lock(&self.replication.handover) {
            Some(Handover { stage: Stage::Switching, .. }) => Intent::ChangePlaces,
            _ => Intent::Follow,
        }
    }

    /// The other server has accepted this one as its replica.
    pub(crate) fn complete_failover(&self) {
        if self.link_intent() == Intent::ChangePlaces {
            info!("The failover is complete");
            self.end_handover();
        }
    }

    pub(super) fn abandon_failover(&self, cause: &str) {
        if let Some(Handover { stage: stage @ Stage::Switching, .. }) = &mut *lock(&self.replication.handover)
        {
            warn!("The failover is abandoned, since {cause}");
            *stage = Stage::Abandoned;
            self.request(Job::Replication);
        }
    }
}
