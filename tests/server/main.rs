//! Tests through the real binary, which need nothing else installed.

mod acl;
mod append_log;
mod arguments;
mod arrays;
mod bitmaps;
mod blocking;
mod check;
mod cli;
mod cli_terminal;
mod client_memory;
mod clients;
mod cluster;
mod connections;
mod containers;
mod crashes;
mod defragmentation;
mod eviction;
mod expire;
mod functions;
mod geo;
mod hashes;
mod hot_keys;
mod hyperloglog;
mod info;
mod introspection;
mod journal;
mod keyspace;
mod lists;
mod memory;
mod metrics;
mod migrate;
mod notifications;
mod observing;
mod operating;
mod pipelines;
mod protocol;
mod pubsub;
mod replica_edges;
mod replication;
mod restore;
mod scan;
mod scripts;
mod sentinel;
mod sets;
mod shard_ports;
mod shutdown;
mod sizes;
mod slot_stats;
mod snapshots;
mod sort;
mod sorted_sets;
mod streams;
mod strings;
mod tls;
mod tracking;
mod transactions;

use slotwise_testkit::{Launch, Server};

fn slotwise() -> Launch {
    Launch::new(env!("CARGO_BIN_EXE_slotwise-server"))
}

/// Runs a transcript, as [`Server::check`] describes it, on a new server with one shard and with four.
#[track_caller]
fn check(transcript: &str) {
    for launch in slotwise().shard_counts() {
        launch.start().check(transcript);
    }
}

/// Runs `body` on a new server for each driver, with one shard and with four.
fn on_every_setup(body: impl Fn(&mut Server)) {
    on_every_setup_of(slotwise(), body);
}

fn on_every_setup_of(launch: Launch, body: impl Fn(&mut Server)) {
    for launch in launch.setups() {
        body(&mut launch.start());
    }
}
