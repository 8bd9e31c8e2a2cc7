//! Clients that ask for more memory than they may have.

use std::sync::atomic::Ordering::Relaxed;

use slotwise_testkit::show;

use crate::disk::SimulatedDisk;
use crate::server::{Server, config};

fn boot() -> Server {
    Server::boot(config(1), &SimulatedDisk::new(0), 0, 0).unwrap()
}

#[test]
fn a_reply_among_those_of_a_client_past_its_limit_is_kept() {
    let server = &mut boot();
    let [greedy, modest] = [(); 2].map(|()| server.connect());
    server.call(modest, &["MSET", "cat", &"x".repeat(1 << 20), "fox", "red"]);
    server.call(modest, &["CONFIG", "SET", "client-output-buffer-limit", "normal 1mb 0 0"]);
    for (client, key) in [(greedy, "cat"), (modest, "fox"), (greedy, "cat")] {
        server.receive(client, &["GET", key]);
    }
    server.run_cores();
    assert_eq!(server.replies(modest).iter().map(show).collect::<Vec<_>>(), ["red"]);
    assert!(server.replies(greedy).is_empty());
}

#[test]
fn a_transaction_whose_steps_would_not_fit_in_the_machine_is_cut_off() {
    let server = &mut boot();
    server.machine.usable_bytes.store(48 << 20, Relaxed);
    let client @ (core, id) = server.connect();
    server.call(client, &["MULTI"]);
    for (thousands, is_closed) in [(50, false), (70, true)] {
        for _ in 0..thousands {
            server.cores[core].receive(id, "INCR a\r\n".repeat(1000).as_bytes());
            server.run_cores();
        }
        assert_eq!(server.cores[core].is_lost(id), is_closed);
    }
}
