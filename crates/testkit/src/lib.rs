//! Tools for testing a server from outside. They report a failure by panicking.

pub mod generate;

mod checker;
mod churn;
mod client;
mod contents;
mod cpus;
mod deployment;
mod following;
mod keys;
mod launch;
mod ledger;
mod membership;
mod notation;
mod peers;
mod ports;
mod server;
mod transcript;

use std::thread::sleep;
use std::time::{Duration, Instant};

pub use checker::Checker;
pub use churn::Churn;
pub use client::Client;
pub use contents::Contents;
pub use cpus::{allowed_cpus, on_cpus};
pub use deployment::Deployment;
pub use keys::{key_on_shard, shard_of, slot_of};
pub use launch::{Launch, io_uring_is_allowed};
pub use ledger::Ledger;
pub use membership::three_primaries;
pub use notation::{assert_reply, show, show_command};
pub use peers::{Peer, peer_file};
pub use rustix::process::Signal;
pub use server::Server;
pub use slotwise_resp::{Frame, encode_request};

/// Only a hang lasts this long, however busy the machine is.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `attempt` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        sleep(Duration::from_millis(5));
    }
}

/// Polls until `holds` is true.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}
