//! Keeps the open-file limit and `maxclients` in step.

use std::io;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use slotwise_config::Config;
use tracing::warn;

use crate::acceptor::MAX_HANDSHAKES;
use crate::metrics::MAX_METRICS_SOCKETS;

const RESERVED: usize = 32;
/// A core's rings, wake-up descriptors and files.
const RESERVED_PER_SHARD: usize = 8;

fn reserved(config: &Config) -> usize {
    let shard_listeners = if config.shard_ports { config.bind.len() } else { 0 };
    let handshakes = if config.tls_port == 0 { 0 } else { MAX_HANDSHAKES };
    let scrapers = if config.metrics_port == 0 { 0 } else { MAX_METRICS_SOCKETS + config.bind.len() };
    RESERVED + scrapers + handshakes + config.shards * (RESERVED_PER_SHARD + shard_listeners)
}

/// Raises the limit as far as `maxclients` needs or the system allows, and says how many of them fit.
pub fn make_room(config: &Config) -> usize {
    let needed = (config.maxclients + reserved(config)) as u64;
    let limit = getrlimit(Resource::Nofile);
    let (soft, hard) = (limit.current.unwrap_or(u64::MAX), limit.maximum.unwrap_or(u64::MAX));
    // Only a privileged process may pass the hard limit.
    let granted = [needed, needed.min(hard)].into_iter().find(|&files| {
        let raised = Rlimit { current: Some(files), maximum: Some(files.max(hard)) };
        files <= soft || setrlimit(Resource::Nofile, raised).is_ok()
    });
    (granted.unwrap_or(soft) as usize).saturating_sub(reserved(config))
}

/// At start-up, too low a limit lowers `maxclients`.
pub fn fit_max_clients(config: &mut Config) -> io::Result<()> {
    let (wanted, room) = (config.maxclients, make_room(config));
    let advice = format!("raise 'ulimit -n' to {}", wanted + reserved(config));
    if room == 0 {
        return Err(io::Error::other(format!("The open-file limit leaves no room for clients: {advice}")));
    }
    if room < wanted {
        warn!(
            "maxclients has been reduced from {wanted} to {room} to fit the open-file limit; to undo that, {advice}"
        );
        config.maxclients = room;
    }
    Ok(())
}
