//! Primaries and replicas.

use slotwise_resp::Frame;

use super::for_seeds;
use crate::disk::SimulatedDisk;
use crate::machine::START_MS;
use crate::replication::Group;
use crate::server::{Server, config};

#[test]
fn replicas_hold_prefixes_through_faults_and_changes_of_role_and_then_agree() {
    for_seeds(60, |seed| Group::new(seed).check(16));
}

#[test]
fn a_failover_needs_no_snapshot() {
    for_seeds(20, |seed| Group::new(seed).check_failovers());
}

#[test]
fn a_pause_stops_expiry_that_is_under_way() {
    let mut server = Server::boot(config(1), &SimulatedDisk::new(0), START_MS, 0).unwrap();
    let client = server.connect();
    for key in 0..10_000 {
        server.call(client, &["SET", &key.to_string(), "1", "PX", "10"]);
    }
    server.machine.set_clock(START_MS + 1000);
    server.cores[0].wake_up();
    server.cores[0].turn();
    server.call(client, &["CLIENT", "PAUSE", "5000", "WRITE"]);
    assert!(matches!(server.call(client, &["DBSIZE"]), Some(Frame::Integer(1..10_000))));
    server.call(client, &["CLIENT", "UNPAUSE"]);
    assert_eq!(server.call(client, &["DBSIZE"]), Some(Frame::Integer(0)));
}
