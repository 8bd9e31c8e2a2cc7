//! Clusters with Redis and Valkey nodes, and under Redis's own tools. `b`, `c` and `a` are on the three primaries.

use std::process::Stdio;

use slotwise_testkit::{Launch, Peer, Server, peer_file, show, three_primaries, wait_until};

use crate::programs::{limited, succeed};
use crate::slotwise;

fn node() -> Launch {
    slotwise().as_node().set("shards", 2)
}

fn manage(line: &str) -> String {
    succeed(limited(&Peer::Redis.tool("cli")).args(["--cluster-yes", "--cluster"]).args(line.split(' ')))
}

#[test]
fn a_redis_cluster_is_migrated_node_by_node() {
    let mut old = three_primaries(&Peer::Redis.launch().as_node());
    let new = [(); 3].map(|()| node().start());
    for (index, key) in ["b", "c", "a"].into_iter().enumerate() {
        let (retired, heir) = (old[index].node_id(), &new[index]);
        old[index].client().check(&format!("SET {key} kept"), "OK");
        heir.join_as_replica(&old[index], &old[index..]);
        new[..index].iter().for_each(|other| other.await_node(&heir.node_id(), "slave"));
        heir.client().check("CLUSTER FAILOVER", "OK");
        old[index].client().await_info("role", "slave");
        old[index].client().await_info("master_link_status", "up");
        old[index + 1..].iter().chain(&new[..=index]).for_each(|other| other.await_node(&retired, "slave"));
        old[index].kill();
        heir.client().check(&format!("CLUSTER FORGET {retired}"), "OK");
        wait_until("the key", || show(&heir.client().call(&format!("GET {key}"))) == "kept");
    }
    new.iter().for_each(|node| node.await_cluster_state("ok"));
}

#[test]
fn a_replica_is_elected_by_valkey_nodes() {
    let (mut nodes, replica) = (three_primaries(&Peer::Valkey.launch().as_node()), node().start());
    nodes[0].client().check("SET b kept", "OK");
    replica.join_as_replica(&nodes[0], &nodes);
    let mut listener = replica.client();
    listener.call("SUBSCRIBE news");
    nodes[1].client().call("PUBLISH news hello");
    assert!(show(&listener.read()).contains("hello"));
    nodes[0].kill();
    wait_until("the takeover", || show(&replica.client().call("GET b")) == "kept");
    nodes[1].await_node(&replica.node_id(), "0-5460");
}

#[test]
fn redis_cli_builds_and_reshapes_a_cluster() {
    let nodes = [(); 7].map(|()| node().start());
    let addresses = nodes.each_ref().map(|node| node.address().to_string());
    let ([first, second, .., last], entry) = (&nodes, &addresses[0]);
    let await_agreement = |count: usize| {
        let layout = |node: &Server| {
            let lines = node.client().text("CLUSTER NODES");
            let fields = |line: &str| {
                line.split(' ')
                    .enumerate()
                    .filter(|(at, _)| [0, 3].contains(at) || *at > 7)
                    .map(|(_, field)| field)
                    .collect::<String>()
            };
            lines.lines().map(fields).collect::<Vec<_>>()
        };
        wait_until("agreement", || nodes[..count].iter().all(|node| layout(node) == layout(first)));
        assert!(manage(&format!("check {entry}")).contains("All 16384 slots covered"));
    };
    manage(&format!("create {} --cluster-replicas 1", addresses[..6].join(" ")));
    await_agreement(6);
    manage(&format!("add-node {} {entry}", addresses[6]));
    await_agreement(7);
    let reshard = |from: &Server, to: &Server| {
        let (from, to) = (from.node_id(), to.node_id());
        manage(&format!("reshard {entry} --cluster-from {from} --cluster-to {to} --cluster-slots 20"));
        await_agreement(7);
    };
    let mut writer = limited(&peer_file("python/bin/python"));
    writer.args(["-c", include_str!("cluster_writer.py"), &first.port().to_string()]);
    let mut writer = writer.stdin(Stdio::piped()).spawn().unwrap();
    wait_until("some keys", || first.client().integer("DBSIZE") > 500);
    reshard(first, second);
    // Waiting closes its input first.
    assert!(writer.wait().unwrap().success());
    reshard(second, last);
    assert!(last.client().integer("DBSIZE") > 500);
    reshard(last, second);
    manage(&format!("rebalance {entry} --cluster-threshold 0.01"));
    await_agreement(7);
    first.client().check(&format!("CLUSTER SETSLOT 3300 MIGRATING {}", second.node_id()), "OK");
    manage(&format!("fix {entry}"));
    manage(&format!("del-node {entry} {}", last.node_id()));
    await_agreement(6);
}
