//! Clusters of Slotwise servers. `b` is in slot 3300, `c` in 7365 and `a` in 15495.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use slotwise_testkit::{Launch, PATIENCE, Server, shard_of, show, three_primaries, wait_until};

use crate::slotwise;

fn node() -> Launch {
    slotwise().as_node().set("shards", 2)
}

fn redirection(code: &str, slot: u16, to: &Server) -> String {
    format!("-{code} {slot} 127.0.0.1:{}", to.port())
}

#[test]
fn a_lone_node_checks_its_changes_and_keeps_them() {
    let mut server = node().start();
    server.check(
        "
        GET b                               => -CLUSTERDOWN Hash slot not served
        CLUSTER ADDSLOTS 1 1                => -ERR Slot 1 specified multiple times
        CLUSTER ADDSLOTS 16384              => -ERR Invalid or out of range slot
        CLUSTER DELSLOTS 1                  => -ERR Slot 1 is already unassigned
        CLUSTER ADDSLOTSRANGE 0 16383       => OK
        CLUSTER ADDSLOTS 7                  => -ERR Slot 7 is already busy
        SET b 1                             => OK
        CONFIG GET databases                => [databases 1]
        SELECT 1                            => -ERR SELECT is not allowed in cluster mode
        CLUSTER COUNTKEYSINSLOT 3300        => 1
        CLUSTER FLUSHSLOTS                  => -ERR DB must be empty to perform CLUSTER FLUSHSLOTS.
        CLUSTER RESET                       => -ERR CLUSTER RESET can't be called with master nodes containing keys
        CLUSTER FAILOVER                    => -ERR You should send CLUSTER FAILOVER to a replica
        CLUSTER FORGET nobody               => -ERR Unknown node nobody
        CLUSTER MEET nowhere 1              => -ERR Invalid node address specified: nowhere:1
        CLUSTER SETSLOT 1 SIDEWAYS          => -ERR Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP
        CLUSTER SET-CONFIG-EPOCH 5          => OK
        ",
    );
    let (id, file) = (server.node_id(), server.dir().join("nodes.conf"));
    node()
        .set("cluster-config-file", file.display())
        .spawn()
        .assert_refuses_to_start(&["another node is using it"]);
    server.restart();
    server.await_node(&id, "myself,master - 0 0 5 connected 0-16383");
    server.client().check("CLUSTER RESET HARD", "OK");
    assert_ne!(server.node_id(), id);
    fs::write(file, "nonsense\n").unwrap();
    server.respawn_as(node());
    server.assert_refuses_to_start(&["nodes.conf", "line 1"]);
}

#[test]
fn nodes_redirect_pass_on_messages_and_hand_over_a_slot() {
    let [first, second, third] = three_primaries(&node().set("shard-ports", "yes"));
    let (mut source, mut target, mut listener) = (first.client(), second.client(), third.client());
    source.check("GET a", &redirection("MOVED", 15495, &third));
    let shard_port = usize::from(third.port()) + 1 + shard_of("a", 2);
    first.shard_client(0).check("GET a", &format!("-MOVED 15495 127.0.0.1:{shard_port}"));
    let by_shard = first.shard_client(0).text("CLUSTER NODES");
    assert!(by_shard.lines().count() == 6 && by_shard.contains(&format!(":{shard_port}@")), "{by_shard}");

    let mut stranger = TcpStream::connect(("127.0.0.1", first.bus_port())).unwrap();
    stranger.set_read_timeout(Some(PATIENCE)).unwrap();
    stranger.write_all(b"RCmb\0\0\0\x01 is no packet").unwrap();
    assert_eq!(stranger.read(&mut [0]).unwrap(), 0);

    listener.call("SUBSCRIBE news");
    source.check("PUBLISH news hello", "0");
    assert!(show(&listener.read()).contains("hello"));

    target.check(&format!("CLUSTER SETSLOT 3300 IMPORTING {}", first.node_id()), "OK");
    source.check(&format!("CLUSTER SETSLOT 3300 MIGRATING {}", second.node_id()), "OK");
    source.check("GET b", &redirection("ASK", 3300, &second));
    target.check(&format!("CLUSTER SETSLOT 3300 NODE {}", second.node_id()), "OK");
    target.check("SET b 1", "OK");
    for other in [&first, &third] {
        wait_until("the move", || show(&other.client().call("GET b")) == redirection("MOVED", 3300, &second));
    }
}

#[test]
fn a_replica_replaces_its_primary_on_request_and_after_a_crash() {
    let (mut nodes, mut replica) = (three_primaries(&node()), node().start());
    replica.join_as_replica(&nodes[0], &nodes);
    let mut writer = nodes[0].client();
    writer.check("INCR b", "1");
    replica.client().check("CLUSTER FAILOVER", "OK");
    let mut acknowledged = 1;
    wait_until("the handover", || {
        let reply = show(&writer.call("INCR b"));
        acknowledged = reply.parse().unwrap_or(acknowledged);
        reply == redirection("MOVED", 3300, &replica)
    });
    replica.client().await_info("role", "master");
    assert_eq!(replica.client().integer("INCR b"), acknowledged + 1);
    nodes[0].client().await_info("role", "slave");
    nodes[0].client().await_info("master_link_status", "up");
    replica.client().call("INCR b");
    replica.client().check("WAIT 1 0", "1");

    replica.kill();
    nodes[0].client().await_info("role", "master");
    nodes[0].await_cluster_state("ok");
    assert!(nodes[0].client().integer("INCR b") > acknowledged + 1);
    replica.restart();
    replica.client().await_info("role", "slave");
    replica.client().await_info("master_link_status", "up");

    nodes[1..].iter_mut().for_each(Server::kill);
    wait_until("the minority to stop", || {
        show(&nodes[0].client().call("INCR b")).starts_with("-CLUSTERDOWN")
    });
}

/// A primary that has every slot, and its replica.
fn pair(launch: &Launch) -> [Server; 2] {
    let [primary, replica] = [(); 2].map(|()| launch.start());
    primary.client().check("CLUSTER ADDSLOTSRANGE 0 16383", "OK");
    replica.join_as_replica(&primary, std::slice::from_ref(&primary));
    replica.await_cluster_state("ok");
    [primary, replica]
}

#[test]
fn writers_meet_only_redirections_in_manual_failovers_and_lose_nothing() {
    let nodes = pair(&node());
    let is_over = AtomicBool::new(false);
    let write = |key: &str| {
        let (mut clients, mut count) = (nodes.each_ref().map(Server::client), 0);
        for _ in (0..1_000_000).take_while(|_| !is_over.load(Relaxed)) {
            match show(&clients[0].call(&format!("INCR {key}"))) {
                reply if reply.starts_with("-MOVED") => clients.reverse(),
                reply => {
                    count += 1;
                    assert_eq!(reply, count.to_string());
                }
            }
        }
    };
    std::thread::scope(|scope| {
        ["a", "b", "c"].into_iter().for_each(|key| _ = scope.spawn(move || write(key)));
        for turn in 0..8 {
            let (old, new) = (&nodes[turn % 2], &nodes[1 - turn % 2]);
            new.client().check("CLUSTER FAILOVER", "OK");
            old.client().await_info("role", "slave");
            old.client().await_info("master_link_status", "up");
            new.await_node(&old.node_id(), "slave");
        }
        is_over.store(true, Relaxed);
    });
}

#[test]
fn a_replica_sends_away_the_scripts_that_say_they_write() {
    let [primary, replica] = pair(&node());
    let mut reader = replica.client();
    reader.check("READONLY", "OK");
    let mut run = |script| show(&reader.call_args(&["EVAL", script, "1", "b"]));
    assert_eq!(run("#!lua\nreturn 1"), redirection("MOVED", 3300, &primary));
    assert_eq!([run("#!lua flags=no-writes\nreturn 1"), run("return 1")], ["1", "1"]);
    assert!(run("redis.call('del', KEYS[1])").starts_with("-READONLY"));
}

#[test]
fn a_replica_that_is_reset_stays_empty() {
    let [primary, mut replica] = pair(&node().set("appendonly", "yes").set("save", ""));
    replica.client().await_rewrite();
    let mut writer = primary.client();
    writer.check("SET b 1", "OK");
    writer.check("WAIT 1 0", "1");
    replica.client().check("CLUSTER RESET", "OK");
    replica.kill();
    replica.restart();
    replica.client().check("DBSIZE", "0");
}

#[test]
fn a_shard_message_reaches_its_shard_only_and_nodes_go_by_their_hostnames() {
    let launch = node()
        .set("cluster-preferred-endpoint-type", "hostname")
        .set("cluster-announce-hostname", "localhost");
    let ([primary, replica], outsider) = (pair(&launch), launch.start());
    outsider.meet(&primary);
    outsider.await_cluster_state("ok");
    let (mut near, mut far) = (replica.client(), outsider.client());
    for (publisher, subscriber) in [(&replica, &primary), (&primary, &replica)] {
        let mut listener = subscriber.client();
        listener.check("SSUBSCRIBE b", "[ssubscribe b 1]");
        publisher.client().call("SPUBLISH b hello");
        assert_eq!(show(&listener.read()), "[smessage b hello]");
    }
    // It follows the primary's shard message on any link that both take.
    far.check("SUBSCRIBE news", "[subscribe news 1]");
    primary.client().call("PUBLISH news hello");
    assert_eq!(show(&far.read()), "[message news hello]");
    assert!(!outsider.client().text("CLUSTER INFO").contains("publishshard"));

    near.check("GET b", &format!("-MOVED 3300 localhost:{}", primary.port()));
    let endpoint = format!("[localhost {} {} [ip 127.0.0.1]]", primary.port(), primary.node_id());
    assert!(show(&near.call("CLUSTER SLOTS")).contains(&endpoint));
    near.check("CONFIG SET cluster-preferred-endpoint-type unknown-endpoint", "OK");
    wait_until("no endpoint", || show(&near.call("GET b")) == format!("-MOVED 3300 :{}", primary.port()));
}

#[test]
fn a_link_to_a_node_that_reads_nothing_is_closed_at_the_limit() {
    let launch = node().set("cluster-link-sendbuf-limit", "1mb").set("cluster-node-timeout", 60_000);
    let [sender, mut frozen] = [(); 2].map(|()| launch.start());
    sender.meet(&frozen);
    frozen.freeze();
    let (mut client, message) = (sender.client(), "x".repeat(1 << 20));
    (0..32).for_each(|_| _ = client.call_args(&["PUBLISH", "news", &message]));
    wait_until("the limit", || !client.text("CLUSTER INFO").contains("buffer_limit_exceeded:0"));
}
