//! Messages that no client of this server has published: those of other nodes, and a Sentinel's events.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use slotwise_store::Keyspace;

use crate::Engine;
use crate::push::{self, Topic};
use crate::round::lock;

struct Message {
    topic: Topic,
    channel: Vec<u8>,
    body: Vec<u8>,
}

/// Core 0 publishes them, in the order of their arrival.
#[derive(Default)]
pub(crate) struct Inbox {
    messages: Mutex<Vec<Message>>,
    has_any: AtomicBool,
}

impl Inbox {
    #[inline]
    pub fn has_any(&self) -> bool {
        self.has_any.load(SeqCst)
    }
}

impl Engine {
    pub fn deliver_message(&self, is_sharded: bool, channel: Vec<u8>, body: Vec<u8>) {
        if self.channels.read().clients > 0 {
            let topic = if is_sharded { Topic::ShardChannel } else { Topic::Channel };
            lock(&self.inbox.messages).push(Message { topic, channel, body });
            self.inbox.has_any.store(true, SeqCst);
            self.ring(0);
        }
    }

    pub(crate) fn publish_inbox(&self, db: &mut Keyspace) {
        self.inbox.has_any.store(false, SeqCst);
        let messages = std::mem::take(&mut *lock(&self.inbox.messages));
        for Message { topic, channel, body } in messages {
            push::publish(self, db, topic, &channel, body[..].into());
        }
    }
}
