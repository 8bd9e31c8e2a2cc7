//! Redis replays our journal to the same data, and we replay its log.

use std::fs;

use slotwise_testkit::{Churn, Contents, Launch, Peer, Server};

use crate::slotwise;

const AUDITS: usize = 2;

pub fn logging(launch: Launch) -> Launch {
    launch.set("appendonly", "yes").set("appendfsync", "no")
}

/// Starts a server from a log in a single file.
pub fn load(launch: Launch, log: &[u8]) -> Server {
    let mut server = launch.start();
    server.kill();
    fs::write(server.dir().join("appendonly.aof"), log).unwrap();
    server.restart_as(logging(launch));
    server
}

pub fn assert_replayed_cleanly(redis: &Server, context: &str) {
    // While it loads, Redis keeps tokens that have lapsed, and objects to their reuse.
    let is_failure = |line: &&str| line.contains("CRITICAL") && !line.contains("IID already exists");
    assert_eq!(redis.log().lines().find(is_failure), None, "{context}");
}

#[test]
fn redis_replays_our_journal() {
    for mut churn in Churn::each() {
        let ours = logging(slotwise()).set("shards", 1).with_low_thresholds().start();
        for _ in 0..AUDITS {
            let expected = churn.run(&ours);
            let redis = load(Peer::Redis.launch(), &ours.first_segment());
            Contents::of(&redis).assert_same(&expected, &churn.name);
            assert_replayed_cleanly(&redis, &churn.name);
        }
    }
}

#[test]
fn redis_keeps_fields_that_were_saved_from_a_deadline_which_has_since_passed() {
    let ours = logging(slotwise()).set("shards", 1).start();
    let mut client = ours.client();
    client.pipeline(["MULTI", "HSETEX h PX 1 FIELDS 2 a 1 b 1", "HINCRBY h a 1", "HPERSIST h FIELDS 2 a b"]);
    client.check("EXEC", "[1 2 [1 1]]");
    load(Peer::Redis.launch(), &ours.first_segment()).check("HMGET h a b => [2 1]");
}

#[test]
fn we_replay_the_forms_that_only_redis_logs() {
    let redis = logging(Peer::Redis.launch()).set("stream-node-max-entries", 2).start();
    let mut client = redis.client();
    client
        .pipeline((0..9).map(|number| format!("XADD log IDMP ann {} MAXLEN ~ 3 LIMIT 9 * f v", number / 2)));
    client.pipeline(["XADD log IDMPAUTO bob * f v", "XTRIM log MINID ~ 1 LIMIT 9", "XGROUP CREATE log g 0"]);
    client.pipeline(["XREADGROUP GROUP g ann STREAMS log >", "MSETEX 2 a 1 b 2 NX EX 90000"]);
    let log = fs::read(redis.dir().join("appendonlydir/appendonly.aof.1.incr.aof")).unwrap();
    Contents::of(&load(slotwise(), &log)).assert_same(&Contents::of(&redis), "Redis's log");
}
