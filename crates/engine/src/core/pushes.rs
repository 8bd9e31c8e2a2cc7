//! Hands pushes to a core's clients, in step with their replies.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;

use slotwise_resp::{Mark, Protocol, Reply};

use super::{ConnectionId, Core};
use crate::connection::{Hearing, Phase};
use crate::push::{Delivery, Listener, Parcel, Recipient};
use crate::replies::{self, Outboxes};
use crate::round::{Round, lock};
use crate::session::Session;

#[derive(Default)]
pub(super) struct Pushes {
    waiting: VecDeque<Delivery>,
    released: u64,
    /// How many of the sessions lent to the round being delivered have been caught up with.
    sessions_passed: usize,
}

impl Core {
    pub(super) fn fetch_pushes(&mut self) {
        let ended_backlog;
        (self.pushes.released, ended_backlog) = self.engine.post.fetch(self.index, &mut self.pushes.waiting);
        if ended_backlog {
            self.engine.ring_all();
        }
    }

    /// Whether a finished round's replies may be handed out.
    #[inline]
    pub(super) fn has_its_turn(&self, round: &Round) -> bool {
        let pushed = || round.grouping.parts().any(|part| lock(&round.work.outputs[part]).pushed);
        round.work.post_number == 0
            || ((!round.work.has_listeners || round.work.post_number <= self.pushes.released)
                && !(self.engine.post.is_backed_up() && pushed()))
    }

    /// Delivers the pushes that no reply of this core has to precede.
    #[inline]
    pub(super) fn deliver_due_pushes(&mut self) {
        let next_reply = self.in_flight.iter().find(|round| round.work.has_listeners);
        self.deliver_pushes_before((next_reply.map_or(u64::MAX, |round| round.work.post_number), 0));
    }

    #[inline]
    pub(super) fn deliver_pushes_before(&mut self, stamp: (u64, u32)) {
        while let Some(delivery) = self.pushes.waiting.pop_front_if(|next| next.stamp < stamp) {
            let replying = self.clients.delivering;
            self.clients.delivering = (u64::MAX, self.awaited(delivery.log_round));
            self.deliver_push(&delivery.parcel);
            self.clients.delivering = replying;
        }
    }

    fn deliver_push(&mut self, parcel: &Parcel) {
        match parcel {
            Parcel::Message(audience, body) | Parcel::Line(audience, body) => {
                let first = |core| Listener { core, connection: 0, client: 0 };
                for &listener in audience.range(first(self.index)..first(self.index + 1)) {
                    if let Some(outbox) = self.outbox_for(listener, |_| true) {
                        if matches!(parcel, Parcel::Message(..)) {
                            outbox.raw(if outbox.is_resp3() { b">" } else { b"*" });
                        }
                        outbox.append(body, Mark::default(), body.mark());
                    }
                }
            }
            Parcel::Invalidation(Recipient { listener, is_redirected }, keys) => {
                let can_take = |hearing: Hearing| {
                    hearing.protocol == Protocol::Resp3 || (*is_redirected && hearing.is_subscribed)
                };
                let Some(outbox) = self.outbox_for(*listener, can_take) else { return };
                let head = if outbox.is_resp3() {
                    &["invalidate"][..]
                } else {
                    &["message", "__redis__:invalidate"]
                };
                outbox.push(head.len() + 1);
                head.iter().for_each(|word| outbox.bulk(word));
                match keys {
                    Some(keys) => outbox.bulks(keys),
                    None => outbox.null(),
                }
            }
            Parcel::BrokenRedirect(listener, client) => {
                let Some(outbox) = self.outbox_for(*listener, |hearing| hearing.protocol == Protocol::Resp3)
                else {
                    return;
                };
                outbox.push(2);
                outbox.bulk("tracking-redir-broken");
                outbox.integer(*client as i64);
            }
            Parcel::Unsubscription(Listener { connection: id, client, .. }, channel) => {
                if let Some(connection) =
                    self.clients.connections.get_mut(*id).filter(|found| found.client == *client)
                {
                    connection.lost_channels.push(channel.clone());
                    self.clients.mark_resumable(*id);
                }
            }
            Parcel::Release(blocked) => {
                self.answer_wait(blocked);
                self.release(blocked);
            }
            Parcel::Broadcast(..) => unreachable!("the post has made an invalidation of it"),
        }
    }

    #[inline]
    fn outbox_for(&mut self, listener: Listener, can_take: impl Fn(Hearing) -> bool) -> Option<&mut Reply> {
        let connection = self.clients.connections.get(listener.connection)?;
        let hearing = connection.hearing;
        let is_there = connection.client == listener.client && connection.phase < Phase::Closing;
        (is_there && can_take(hearing)).then(|| {
            let outbox = self.clients.outbox(listener.connection);
            outbox.protocol = hearing.protocol;
            outbox
        })
    }

    /// Follows a session that a round has changed.
    fn update_hearing(&mut self, id: ConnectionId, session: &Session) {
        let connection = &mut self.clients.connections[id];
        connection.hearing = Hearing {
            protocol: session.protocol,
            is_subscribed: !session.subscriptions.is_empty() || session.is_monitor,
        };
        if !session.listens() && std::mem::take(&mut connection.is_listener) {
            self.engine.post.listeners.fetch_sub(1, SeqCst);
        }
    }

    /// Hands out a round's replies, with the pushes that belong among them.
    pub(super) fn deliver(&mut self, round: &Round) {
        self.pushes.sessions_passed = 0;
        let reply_bytes = replies::deliver(round, self);
        self.round_size.learn(round.work.requests.arg_count(), reply_bytes);
        if round.work.has_listeners {
            self.reach(round, u32::MAX);
        }
    }
}

impl Outboxes for Core {
    #[inline]
    fn outbox(&mut self, id: ConnectionId) -> &mut Reply {
        self.clients.outbox(id)
    }

    fn reach(&mut self, round: &Round, position: u32) {
        let number = round.work.post_number;
        while let Some(lent) =
            round.work.sessions.get(self.pushes.sessions_passed).filter(|lent| lent.position < position)
        {
            self.pushes.sessions_passed += 1;
            self.deliver_pushes_before((number, lent.position));
            self.update_hearing(
                lent.connection,
                lock(&lent.session).as_ref().expect("the session is still lent"),
            );
        }
        self.deliver_pushes_before((number, position));
    }
}
