//! A core's connections that are replicas, and its clients that wait for replicas.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use slotwise_replication::Flow;

use super::{ConnectionId, Core, Output};
use crate::blocking::Blocked;
use crate::connection::Phase;
use crate::round::{Round, lock};
use crate::session::Peer;
use crate::{Background, replication};

#[derive(Default)]
pub(super) struct Downstream {
    replicas: Vec<ConnectionId>,
    /// WAIT and WAITAOF, each with the round that must be in the stream before its offset is known.
    waits: Vec<(Arc<Blocked>, Option<u64>)>,
    is_attentive: bool,
    news_seen: Option<u64>,
}

impl Core {
    /// Follows a session's return from a round.
    #[inline]
    pub(super) fn note_replication(&mut self, id: ConnectionId, round: &Round) {
        let connection = &mut self.clients.connections[id];
        let blocked = connection.waiting.as_ref().and_then(|waiting| waiting.session.blocked.as_ref());
        if let Some(blocked) = blocked.filter(|blocked| blocked.wait.acks.is_some()) {
            blocked.log_round.fetch_max(round.work.log_round, Relaxed);
            self.downstream.waits.push((blocked.clone(), Some(round.number())));
        } else if connection.peer == Peer::Client
            && connection.session.as_ref().is_some_and(|session| session.peer == Peer::Replica)
        {
            connection.peer = Peer::Replica;
            self.downstream.replicas.push(id);
        } else {
            return;
        }
        self.pay_attention();
    }

    pub(super) fn pay_attention(&mut self) {
        (self.downstream.is_attentive, self.downstream.news_seen) = (true, None);
        self.engine.replication.attentive[self.index].store(true, SeqCst);
    }

    #[inline]
    pub(super) fn attend_to_replication(&mut self) {
        if self.index == 0 && self.engine.replication.is_hurried.load(SeqCst) {
            self.engine.advance_replication(self.uptime);
        }
        if self.downstream.is_attentive {
            let news = self.engine.replication.news.load(SeqCst);
            if self.downstream.news_seen.replace(news) != Some(news) {
                self.act_on_news();
            }
        }
    }

    #[inline(never)]
    fn act_on_news(&mut self) {
        self.downstream.replicas.iter().for_each(|&id| self.clients.mark_changed(id));
        self.review_upstream();
        let engine = &self.engine;
        self.downstream.waits.retain_mut(|(blocked, round)| {
            let wanted = blocked.wait.acks.expect("it waits for them");
            let is_new = round.is_some();
            if let Some(number) = *round {
                let feed = &mut *engine.replication.feed();
                if engine.replication.has_stream() && feed.through_round < number {
                    feed.is_awaited = true;
                    return true;
                }
                blocked.offset.store(feed.source.last_write(), Relaxed);
                *round = None;
            }
            let (is_synced, count) = blocked.count_acks(engine);
            if lock(&blocked.reply).is_some() {
                return false;
            }
            if count >= wanted.replicas && (is_synced || wanted.local != Some(true)) {
                self.waits.end_early(blocked.clone());
                return false;
            }
            if is_new && engine.replication.is_recording() && engine.pause.at(self.uptime).is_none() {
                engine.change_source(|source| source.request_acknowledgements());
            }
            true
        });
        if self.downstream.replicas.is_empty() && self.downstream.waits.is_empty() && self.upstream.is_none()
        {
            self.downstream.is_attentive = false;
            self.engine.replication.attentive[self.index].store(false, SeqCst);
        }
    }

    /// Lets go of waits that have timed out, even if nothing else happens.
    pub(super) fn tick_downstream(&mut self) {
        self.downstream.news_seen = None;
    }

    /// A replica is given the stream straight from the backlog, as fast as its socket takes it.
    pub(super) fn replica_output(&mut self, id: ConnectionId) -> Output {
        let replies = self.replies_for(id);
        let connection = &self.clients.connections[id];
        let is_held = !connection.outbox.is_empty() || self.engine.persistence.halted.load(SeqCst);
        if !matches!(replies, Output::Nothing) || connection.phase == Phase::Closing || is_held {
            return replies;
        }
        let (client, mut bytes) = (connection.client, self.clients.spare_buffer());
        let source = &mut self.engine.replication.feed().source;
        let unsent_before = source.unsent_snapshot_bytes();
        let flow = source.output(client, self.uptime, &mut |piece| bytes.raw(piece));
        if (source.unsent_snapshot_bytes()..=unsent_before).contains(&(replication::MAX_UNSENT_BYTES / 2)) {
            self.engine.host.wake_background(Background::Keeper);
        }
        if flow == Flow::Ended {
            self.clients.advance_phase(id, Phase::Closing);
        }
        if bytes.is_empty() {
            self.clients.recycle(bytes);
            return Output::Nothing;
        }
        self.stats().replication_output_bytes.add(bytes.len() as u64);
        Output::Send(bytes)
    }

    pub(super) fn forget_replica(&mut self, id: ConnectionId, client: u64) {
        self.downstream.replicas.retain(|&other| other != id);
        tracing::info!("The replica that was client {client} has gone");
        self.engine.drop_replicas(|replica| replica.client == client);
    }
}
