//! Replication beside eviction, waits and tracking, and in arrangements that make no sense.

use slotwise_testkit::{Contents, Launch, Server, show, wait_until};

use crate::slotwise;

fn pair(primary: Launch) -> (Server, Server) {
    let (primary, replica) = (primary.set("shards", 3).start(), slotwise().set("shards", 2).start());
    replica.follow(&primary);
    (primary, replica)
}

#[test]
fn a_replica_loses_the_keys_that_its_primary_evicts() {
    let (primary, replica) = pair(slotwise().set("maxmemory", "20mb").set("maxmemory-policy", "allkeys-lru"));
    let mut client = primary.client();
    for key in 0..1000 {
        client.check(&format!("SETRANGE {key} 32000 x"), "32001");
    }
    client.check("CONFIG SET maxmemory 0", "OK");
    client.check("WAIT 1 0", "1");
    assert_ne!(client.info("evicted_keys"), "0");
    Contents::of(&replica).assert_same(&Contents::of(&primary), "after eviction");
}

#[test]
fn the_stream_wakes_readers_and_invalidates_keys() {
    let (primary, replica) = pair(slotwise());
    let (mut reader, mut tracker) = (replica.client(), replica.client());
    reader.send("XREAD BLOCK 0 STREAMS cat $");
    tracker.await_info("blocked_clients", "1");
    tracker.pipeline(["HELLO 3", "CLIENT TRACKING ON", "GET fox"]);
    primary.client().pipeline(["XADD cat 1-1 a b", "SET fox 1"]);
    assert_eq!(show(&reader.read()), "[[cat [[1-1 [a b]]]]]");
    assert!(show(&tracker.read()).contains("invalidate [fox]"));
}

#[test]
fn a_transaction_of_many_rounds_arrives_whole() {
    let (primary, replica) = pair(slotwise());
    let (mut writer, mut reader) = (primary.client(), replica.client());
    writer.check("MULTI", "OK");
    (0..20).for_each(|_| drop(writer.pipeline(["INCR cat", "INCR fox"].repeat(500))));
    writer.call("EXEC");
    wait_until("the transaction", || reader.integer("EXISTS cat fox") != 0);
    reader.check("MGET cat fox", "[10000 10000]");
}

#[test]
fn servers_that_follow_themselves_or_each_other_keep_their_data() {
    let (first, second) = pair(slotwise());
    let mut client = first.client();
    client.pipeline(["SET cat 1", "WAIT 1 0"]);
    first.follow(&second);
    client.check(&format!("REPLICAOF 127.0.0.1 {}", first.port()), "OK");
    wait_until("a refusal", || first.log().contains("NOMASTERLINK"));
    client.check("REPLICAOF NO ONE", "OK");
    client.check("INCR cat", "2");
    second.catch_up_with(&first);
    second.client().check("GET cat", "2");
}

#[test]
fn a_backlog_outlives_its_replicas_only_for_a_time() {
    let (primary, replica) = pair(slotwise().set("repl-backlog-ttl", 1));
    let mut client = primary.client();
    let id = client.info("master_replid");
    replica.client().check("REPLICAOF NO ONE", "OK");
    client.await_info("repl_backlog_active", "0");
    assert_ne!(client.info("master_replid"), id);
    client.check("SET cat 1", "OK");
    replica.follow(&primary);
    replica.client().check("GET cat", "1");
}
