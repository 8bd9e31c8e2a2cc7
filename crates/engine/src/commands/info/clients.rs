//! The Clients section.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Fields, Sources};
use crate::blocking::as_blocked;
use crate::directory::Card;

pub(super) fn clients(from: &mut Sources, out: &mut Fields) {
    out.add("connected_clients", from.call.engine.client_count());
    out.add("cluster_connections", 0);
    out.add("maxclients", from.call.engine.config().maxclients);
    let largest = |(input, output): (usize, usize), card: &Arc<Card>| {
        let state = card.state();
        (input.max(state.input_bytes), output.max(state.output.1))
    };
    let (input, output) = from.call.engine.directory.all().iter().fold((0, 0), largest);
    out.add("client_recent_max_input_buffer", input);
    out.add("client_recent_max_output_buffer", output);
    out.add("blocked_clients", from.call.engine.blocked_clients.load(Relaxed));
    out.add("tracking_clients", from.call.engine.tracking.trackers().by_client.len());
    out.add("pubsub_clients", from.call.engine.channels.read().clients);
    let cards = from.call.engine.directory.all();
    out.add("watching_clients", cards.iter().filter(|card| card.state().watches > 0).count());
    out.add("clients_in_timeout_table", from.call.engine.waits_with_timeout.load(Relaxed));
    out.add("total_blocking_keys", from.sum_shards(|shard| shard.awaited_key_count(|_| true) as u64));
    out.add(
        "total_blocking_keys_on_nokey",
        from.sum_shards(|shard| {
            shard.awaited_key_count(|waiter| as_blocked(waiter.clone()).wait.ends_with_key) as u64
        }),
    );
    out.add("total_watched_keys", from.sum_shards(|shard| shard.watched_key_count() as u64));
}
