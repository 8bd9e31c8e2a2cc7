//! The bus's state machine, which the bus's thread and the CLUSTER commands share.
//!
//! The bus's thread saves nodes.conf before it sends anything, so no node hears what a restart would forget. A
//! change of slots is in force before that, and its command's reply waits. A change of role is saved first.

use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, MutexGuard};

use slotwise_cluster::{Action, Audience, Cluster, Moment, Publication, Refusal, SLOT_COUNT};
use slotwise_commands::Error;
use slotwise_config::Config;
use slotwise_store::Keyspace;

use super::file::Draft;
use super::outbox::Outbox;
use super::{cluster_settings, primary_address};
use crate::Engine;
use crate::persistence::Job;
use crate::replication::LinkStage;
use crate::round::lock;
use crate::session::Session;

pub(crate) const NOT_IN_A_CLUSTER: Error = Error::new("ERR This instance has cluster support disabled");

/// What a node needs from its process.
pub trait BusHost: Send + Sync {
    /// Replaces nodes.conf durably. A failure also ends the process.
    fn save(&self, text: &str) -> io::Result<()>;

    /// Makes the bus's thread take another turn soon.
    fn wake(&self);
}

pub(crate) struct Membership {
    host: Box<dyn BusHost>,
    state: Mutex<State>,
    outbox: Outbox,
}

struct State {
    machine: Cluster,
    /// The machine's version that the engine follows.
    installed: u64,
    hold: Hold,
    has_checked_keys: bool,
    draft: Draft,
}

/// How far a primary is in stopping writes for a manual failover.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Hold {
    Off,
    Fencing(u64),
    /// Rounds up to this one must run first.
    Settling(u64),
    /// They have run, and may yet be on their way into the stream.
    Complete(u64),
}

pub(crate) fn occupied_slots(db: &mut Keyspace) -> Vec<u16> {
    db.restrict_to(None);
    (0..SLOT_COUNT as u16).filter(|&slot| db.slot_len(slot) > 0).collect()
}

impl Engine {
    pub fn join_cluster(&self, machine: Cluster, host: Box<dyn BusHost>) {
        let state = State {
            machine,
            installed: 0,
            hold: Hold::Off,
            has_checked_keys: false,
            draft: Draft::default(),
        };
        self.cluster.membership.get_or_init(|| Membership {
            host,
            state: Mutex::new(state),
            outbox: Outbox::default(),
        });
    }

    /// Locks the machine, and tells it the time, the settings and how replication stands.
    fn brief<'a>(&self, membership: &'a Membership) -> MutexGuard<'a, State> {
        let mut state = lock(&membership.state);
        let (config, link) = (self.config(), lock(&self.replication.link).clone());
        let last_heard = if link.stage == LinkStage::Up { Some(link.last_heard) } else { link.down_since };
        // Until a replica has synchronized, its offset may be that of another stream.
        let has_data = config.replicaof.is_none() || last_heard.is_some();
        let feed = self.replication.feed();
        let is_in_stream = |round| !self.replication.has_stream() || feed.through_round >= round;
        let moment = Moment {
            unix_ms: self.host.unix_time().as_millis() as u64,
            offset: if has_data { feed.source.offset() } else { 0 },
            silence_ms: last_heard.map(|time| self.host.uptime().saturating_sub(time).as_millis() as u64),
            are_writes_held: matches!(state.hold, Hold::Complete(last) if is_in_stream(last)),
        };
        drop(feed);
        state.machine.observe(moment);
        state.machine.configure(cluster_settings(&config));
        state
    }

    /// A turn of the bus's thread, which gives the machine its events and then carries out what is returned.
    pub fn turn_bus(&self, feed: impl FnOnce(&mut Cluster, &Config)) -> Vec<Action> {
        let membership = self.cluster.membership.get().expect("the node has joined");
        let mut state = self.brief(membership);
        let State { machine, draft, .. } = &mut *state;
        feed(machine, &self.config());
        membership.outbox.take().into_iter().for_each(|publication| machine.publish(publication));
        draft.revise(machine);
        let (draft, actions) = (draft.clone(), machine.take_actions());
        if matches!(state.hold, Hold::Fencing(raising) if self.fence.is_passed(raising)) {
            state.hold = Hold::Settling(self.order.last_number());
        }
        let is_unsettled = state.installed != state.machine.version()
            || matches!(state.hold, Hold::Settling(_))
            || self.must_check_keys(&state);
        drop(state);
        if !self.save_draft(&*membership.host, &draft) {
            return Vec::new();
        }
        if is_unsettled {
            self.request(Job::Membership);
        }
        actions
    }

    fn must_check_keys(&self, state: &State) -> bool {
        !state.has_checked_keys && !self.persistence.loading.load(SeqCst)
    }

    /// Every shard is held, in the round of this number.
    pub(crate) fn settle_membership(&self, db: &mut Keyspace, place: u64) {
        let membership = self.cluster.membership.get().expect("the node has joined");
        let state = &mut *self.brief(membership);
        if let Hold::Settling(after) = state.hold
            && place > after
        {
            state.hold = Hold::Complete(after);
        }
        if self.must_check_keys(state) {
            state.has_checked_keys = true;
            state.machine.account_for(occupied_slots(db));
        }
        self.obey(db, &*membership.host, state);
    }

    /// Makes the map, the role and the pause what the machine says. Every shard is held.
    fn obey(&self, db: &mut Keyspace, host: &dyn BusHost, state: &mut State) {
        state.draft.revise(&mut state.machine);
        let (map, config) = (state.machine.slot_map(), self.config());
        let primary = primary_address(&state.machine, &config);
        let changes_role =
            primary != config.replicaof && (primary.is_some() || !state.machine.me().is_replica());
        // A primary that came back as a replica would lose the writes that it had acknowledged.
        if changes_role && !self.save_draft(host, &state.draft) {
            return;
        }
        state.installed = state.machine.version();
        // Cores take requests in meanwhile. One that saw a replica with slots would answer READONLY.
        if changes_role && primary.is_none() {
            self.follow(db, None);
        }
        if self.cluster.slots().is_some_and(|slots| slots.map != map) {
            self.install_slots(db, map);
        }
        if changes_role && primary.is_some() {
            self.follow(db, primary);
        }
        match (state.machine.holds_writes(), state.hold) {
            (true, Hold::Off) => {
                self.pause.hold(true);
                state.hold = Hold::Fencing(self.raise_fence());
            }
            (true, _) | (false, Hold::Off) => {}
            (false, _) => {
                state.hold = Hold::Off;
                self.pause.hold(self.is_shutting_down());
                self.ring_all();
            }
        }
    }

    /// Returns once the change is in force. The session gets no replies until it is saved. Every shard is held.
    pub(crate) fn change_cluster<T>(
        &self,
        db: &mut Keyspace,
        session: &mut Session,
        change: impl FnOnce(&mut Cluster) -> Result<T, Refusal>,
    ) -> Result<T, Error> {
        let membership = self.cluster.membership.get().ok_or(NOT_IN_A_CLUSTER)?;
        let state = &mut *self.brief(membership);
        let outcome = change(&mut state.machine).map_err(|refusal| format!("ERR {refusal}"))?;
        self.obey(db, &*membership.host, state);
        session.awaited_edition = state.draft.edition;
        membership.host.wake();
        Ok(outcome)
    }

    /// None on a standalone server.
    pub(crate) fn with_cluster<T>(&self, look: impl FnOnce(&mut Cluster) -> T) -> Option<T> {
        self.cluster.membership.get().map(|membership| look(&mut self.brief(membership).machine))
    }

    pub(crate) fn publish_on_bus(&self, audience: Audience, channel: &[u8], message: &[u8]) {
        let Some(membership) = self.cluster.membership.get() else { return };
        if membership.outbox.push(Publication { audience, channel: channel.into(), message: message.into() })
            == 1
        {
            membership.host.wake();
        }
    }
}
