//! Sentinel beside Redis's own, over its servers, and under a client library.

use slotwise_testkit::{Deployment, Frame, Launch, Peer, peer_file, show};

use crate::programs::{limited, succeed};
use crate::slotwise;

fn redis() -> Launch {
    Peer::Redis.launch()
}

fn data_server() -> Launch {
    slotwise().set("shards", 2)
}

#[test]
fn our_sentinels_fail_over_redis() {
    Deployment::start(&redis(), &[slotwise(), slotwise(), slotwise()]).check_failover();
}

#[test]
fn stock_sentinels_fail_over_slotwise() {
    Deployment::start(&data_server(), &[redis(), redis(), redis()]).check_failover();
}

#[test]
fn both_makes_form_one_quorum_and_read_each_others_files() {
    let makes = [slotwise(), redis()];
    let mut deployment = Deployment::start(&redis(), &makes);
    deployment.check_failover();
    for at in 0..2 {
        let other_make = makes[1 - at].clone().with_file(deployment.sentinel_file(at)).as_sentinel();
        let sentinel = &mut deployment.sentinels[at];
        let id = sentinel.client().text("SENTINEL MYID");
        sentinel.restart_as(other_make);
        sentinel.client().check("SENTINEL MYID", &id);
    }
    deployment.await_view(2);
}

#[test]
fn replies_match_those_of_a_stock_sentinel() {
    let deployment = Deployment::start(&redis(), &[slotwise(), redis()]);
    let mut clients: Vec<_> = deployment.sentinels.iter().map(|sentinel| sentinel.client()).collect();
    let port = deployment.servers[0].port();
    let lines = format!(
        "ROLE; PUBLISH a b; SENTINEL MASTER none; SENTINEL CKQUORUM main; SENTINEL GET-MASTER-ADDR-BY-NAME main; \
         SENTINEL GET-MASTER-ADDR-BY-NAME none; SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 {port} 0 *; \
         SENTINEL MONITOR main 127.0.0.1 {port} 2; SENTINEL MONITOR new 127.0.0.1 {port} 0; \
         SENTINEL MONITOR new localhost {port} 1; SENTINEL SET main quorum 0; SENTINEL SET main what 1; \
         SENTINEL SET main notification-script x; SENTINEL SET main quorum 3; SENTINEL CKQUORUM main; \
         SENTINEL CONFIG GET resolve-hostnames; SENTINEL CONFIG SET what 1; SENTINEL CONFIG SET announce-port x; \
         SENTINEL CONFIG what x; SENTINEL PENDING-SCRIPTS; SENTINEL RESET none; SENTINEL FLUSHCONFIG; SENTINEL what"
    );
    let mut differences = Vec::new();
    for line in lines.split("; ") {
        let [ours, theirs] = [0, 1].map(|at| clients[at].call(line));
        differences
            .extend((ours != theirs).then(|| format!("{line}: {} is not {}", show(&ours), show(&theirs))));
    }
    assert!(differences.is_empty(), "{differences:#?}");
    for line in ["SENTINEL MASTERS", "SENTINEL REPLICAS main", "SENTINEL SENTINELS main"] {
        let [ours, theirs] = [0, 1].map(|at| {
            let Frame::Array(members) = clients[at].call(line) else { panic!("{line} gave no list") };
            let Frame::Array(fields) = &members[0] else { panic!("{line} gave no fields") };
            fields.iter().step_by(2).map(show).collect::<Vec<_>>()
        });
        assert_eq!(ours, theirs);
    }
}

#[test]
fn redis_py_follows_a_failover_and_loses_no_confirmed_write() {
    let deployment = Deployment::start(&data_server(), &[slotwise(), slotwise(), slotwise()]);
    succeed(
        limited(&peer_file("python/bin/python"))
            .args(["-c", include_str!("sentinel_client.py"), &deployment.servers[0].pid().to_string()])
            .args(deployment.sentinels.iter().map(|sentinel| sentinel.port().to_string())),
    );
    deployment.await_view(2);
}
