//! CLUSTER SLOT-STATS on a real clock and on shard ports. The simulator tests it with maps of slots.

use slotwise_testkit::{key_on_shard, show, slot_of};

use crate::slotwise;

#[test]
fn the_setting_takes_any_mix_of_metrics() {
    slotwise().start().check(
        r#"
        CLUSTER SLOT-STATS SLOTSRANGE 0 1                    => -ERR This instance has cluster support disabled
        CONFIG SET cluster-slot-stats-enabled "NET no cpu"   => OK
        CONFIG SET cluster-slot-stats-enabled "cpu disk"     => -ERR CONFIG SET failed ... no, yes, cpu, net, mem
        CONFIG SET cluster-slot-stats-enabled ""             => -ERR CONFIG SET failed ... no, yes, cpu, net, mem
        CONFIG GET cluster-slot-stats-enabled                => [cluster-slot-stats-enabled "cpu net"]
        CONFIG SET cluster-slot-stats-enabled "mem net cpu"  => OK
        CONFIG GET cluster-slot-stats-enabled                => [cluster-slot-stats-enabled yes]
        "#,
    );
}

#[test]
fn a_shard_reports_the_time_that_its_own_slots_took() {
    let launch = slotwise().set("shards", 2).set("shard-ports", "yes");
    let server = launch.set("cluster-slot-stats-enabled", "cpu").start();
    let (mut node, keys) = (server.shard_client(1), [0, 1].map(|shard| key_on_shard("cat", shard, 2)));
    server.client().pipeline(keys.iter().map(|key| format!("SETRANGE {key} 1000000 x")));
    node.check(
        "CLUSTER SLOT-STATS ORDERBY cpu-usec LIMIT 2",
        &format!("[[{} [key-count 1 cpu-usec ...]] [... [key-count 0 cpu-usec 0]]]", slot_of(&keys[1])),
    );
    assert_eq!(show(&node.call("CLUSTER SLOT-STATS SLOTSRANGE 0 16383")).matches("key-count").count(), 8192);
}
