//! Clients that have not logged in.

use slotwise_config::Config;

use crate::disk::SimulatedDisk;
use crate::machine::drain_output;
use crate::server::{Server, config};

#[test]
fn one_that_never_reads_is_dropped_and_leaves_its_core_at_rest() {
    let config = Config { requirepass: "secret".into(), ..config(1) };
    let server = &mut Server::boot(config, &SimulatedDisk::new(0), 0, 0).unwrap();
    let stranger @ (core, id) = server.connect();
    (0..5000).for_each(|_| server.receive(stranger, &["PING"]));
    server.run_cores();
    server.receive(stranger, &["PING"]);
    assert!((0..10).any(|_| server.cores[core].resume_one().is_none()));
    server.run_cores();
    assert!(drain_output(&mut server.cores[core], id, &mut Vec::new()));
}
