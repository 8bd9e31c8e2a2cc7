//! Which nodes have failed, and whether this one may serve.

use tracing::{info, warn};

use crate::packet::Body;
use crate::{Cluster, Health, Node, NodeId, Role, SLOT_COUNT};

const MIN_REJOIN_DELAY_MS: u64 = 500;
const MAX_REJOIN_DELAY_MS: u64 = 5000;

impl Cluster {
    fn voters(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values().filter(|node| node.is_voter())
    }

    pub(crate) fn quorum(&self) -> usize {
        self.voters().count() / 2 + 1
    }

    pub(crate) fn on_pong(&mut self, id: NodeId) {
        let (now, grace) = (self.now(), 2 * self.settings.node_timeout_ms);
        let node = self.node_mut(id);
        (node.pong_received_ms, node.ping_sent_ms, node.is_connected) = (now, 0, true);
        match node.health {
            Health::Well => {}
            Health::Suspected => node.health = Health::Well,
            // Its replicas are given time to finish replacing it.
            Health::Failed { since_ms } if node.is_voter() && now <= since_ms + grace => {}
            Health::Failed { .. } => {
                info!("Node {id} is back");
                node.health = Health::Well;
                self.changed();
            }
        }
    }

    pub(crate) fn suspect_the_silent(&mut self) {
        let (now, timeout) = (self.now(), self.settings.node_timeout_ms);
        for node in self.nodes.values_mut() {
            node.reports.retain(|_, reported_ms| now <= *reported_ms + 2 * timeout);
            // Nobody can ping it, and it must not count as well for ever.
            if !node.is_myself && !node.has_address() && node.ping_sent_ms == 0 {
                node.ping_sent_ms = now;
            }
        }
        let silent = self.ids_of(|node| {
            node.health == Health::Well
                && !node.is_stranger()
                && node.ping_sent_ms != 0
                && self.since(node.ping_sent_ms.max(node.heard_ms)) > timeout
        });
        silent.iter().for_each(|&id| self.node_mut(id).health = Health::Suspected);
        // Left to the regular pings, agreement would take up to half a timeout more.
        if !silent.is_empty() && self.me().is_voter() {
            self.announce(|node| node.is_voter() && node.health == Health::Well);
        }
        silent.into_iter().for_each(|id| self.fail_if_agreed(id));
    }

    pub(crate) fn on_report(&mut self, teller: NodeId, id: NodeId) {
        if self.nodes[&teller].is_voter() {
            let now = self.now();
            self.node_mut(id).reports.insert(teller, now);
            self.fail_if_agreed(id);
        }
    }

    fn fail_if_agreed(&mut self, id: NodeId) {
        let node = &self.nodes[&id];
        let agrees = |voter: &&Node| voter.is_myself || node.reports.contains_key(&voter.id);
        if node.health == Health::Suspected && self.voters().filter(agrees).count() >= self.quorum() {
            self.on_fail(id);
            self.broadcast(Body::Fail(id), |_| true);
        }
    }

    pub(crate) fn on_fail(&mut self, id: NodeId) {
        let since_ms = self.now();
        if let Some(node) = self.nodes.get_mut(&id).filter(|node| !node.is_myself && !node.has_failed()) {
            warn!("Node {id} has failed, as a majority of the primaries see it");
            node.health = Health::Failed { since_ms };
            self.changed();
            self.advance_failover();
        }
    }

    pub(crate) fn judge_state(&mut self) {
        let quorum = self.quorum();
        let well = || self.voters().filter(|node| node.health == Health::Well);
        let is_in_minority = self.voters().next().is_some() && well().count() < quorum;
        // What nodes.conf says of the others is no evidence that they can be reached.
        let has_majority = well().filter(|node| node.is_myself || node.heard_ms != 0).count() >= quorum;
        let served: usize =
            self.voters().filter(|node| !node.has_failed()).map(|node| node.slots.len()).sum();
        if is_in_minority {
            let delay = self.settings.node_timeout_ms.clamp(MIN_REJOIN_DELAY_MS, MAX_REJOIN_DELAY_MS);
            self.rejoin_ms = self.now() + delay;
        }
        let is_rejoining = self.me().role == Role::Primary && self.now() < self.rejoin_ms;
        let is_up =
            has_majority && !is_rejoining && (served == SLOT_COUNT || !self.settings.requires_full_coverage);
        if is_up != self.summary.is_up {
            info!("Cluster state changed: {}", if is_up { "ok" } else { "fail" });
            self.summary.is_up = is_up;
            self.version += 1;
        }
    }
}
