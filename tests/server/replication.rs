//! Replication between Slotwise servers. `cat` and `fox` are on different shards.

use std::thread;

use slotwise_testkit::{Churn, Client, Contents, Launch, Server, Signal, show, wait_until};

use crate::slotwise;

const READ_ONLY: &str = "-READONLY You can't write against a read only replica.";

fn with_shards(count: usize) -> Launch {
    slotwise().set("shards", count)
}

/// A primary and a replica that has synchronized, for each driver and shard count of the primary.
fn with_pairs(launch: Launch, body: impl Fn(&mut Server, &mut Server)) {
    for (primary, shards) in launch.setups().into_iter().zip([3, 1].into_iter().cycle()) {
        let (mut primary, mut replica) = (primary.start(), primary.set("shards", shards).start());
        replica.follow(&primary);
        primary.client().check("WAIT 1 0", "1");
        body(&mut primary, &mut replica);
    }
}

fn fill(client: &mut Client, megabytes: usize) {
    let mut rng = fastrand::Rng::with_seed(1);
    for number in 0..megabytes * 16 {
        let value: Vec<u8> = (0..64 * 1024).map(|_| rng.u8(..)).collect();
        assert_eq!(show(&client.call_args(&[b"SET", format!("filler{number}").as_bytes(), &value])), "OK");
    }
}

#[test]
fn a_chain_holds_the_same_data_after_every_kind_of_write() {
    for (mut churn, shards) in Churn::each().zip([[4, 1, 3], [1, 4, 2]].into_iter().cycle()) {
        let [primary, middle, last] = shards.map(|count| with_shards(count).with_low_thresholds().start());
        churn.run(&primary);
        middle.follow(&primary);
        churn.run(&primary);
        last.follow(&middle);
        let expected = churn.run(&primary);
        for replica in [&middle, &last] {
            replica.catch_up_with(&primary);
            Contents::of(replica).assert_same(&expected, &churn.name);
            assert_eq!(
                replica.log().lines().find(|line| line.contains("has failed")),
                None,
                "{}",
                churn.name
            );
        }
    }
}

#[test]
fn a_replica_never_shows_half_a_transaction_or_writes_out_of_order() {
    with_pairs(slotwise(), |primary, replica| {
        let (mut writer, mut reader) = (primary.client(), replica.client());
        writer.pipeline(["MSET cat 0 fox 0 ant 0 elk 0", "WAIT 1 0"]);
        thread::scope(|scope| {
            const TRANSFER: [&str; 6] = ["MULTI", "DECR cat", "INCR fox", "EXEC", "INCR ant", "INCR elk"];
            let writing = scope.spawn(|| (0..100).for_each(|_| drop(writer.pipeline(TRANSFER.repeat(20)))));
            while !writing.is_finished() {
                let shown = show(&reader.call("MGET cat fox ant elk"));
                let values: Vec<i64> =
                    shown.trim_matches(['[', ']']).split(' ').map(|value| value.parse().unwrap()).collect();
                assert!(values[0] + values[1] == 0 && values[1..].is_sorted_by(|a, b| a >= b), "{shown}");
            }
        });
        writer.check("WAIT 1 0", "1");
        reader.check("GET elk", "2000");
    });
}

#[test]
fn a_replica_refuses_writes_and_hides_what_has_expired() {
    with_pairs(slotwise().set("enable-debug-command", "yes"), |primary, replica| {
        let (mut writer, mut reader) = (primary.client(), replica.client());
        for write in
            ["SET cat 1", "MSET cat 1 fox 2", "FLUSHALL", "BLPOP cat 0", "EVAL \"#!lua\\nreturn 1\" 0"]
        {
            reader.check(write, READ_ONLY);
        }
        writer.pipeline([
            "DEBUG SET-ACTIVE-EXPIRE 0",
            "SET cat 1 PX 30",
            "HSET fox a 1 b 2",
            "HPEXPIRE fox 30 FIELDS 1 a",
            "WAIT 1 0",
        ]);
        wait_until("the deadlines", || show(&reader.call("HGETALL fox")) == "[b 2]");
        reader.check("GET cat", "nil");
        reader.check("DBSIZE", "2");
        writer.check("GET cat", "nil");
        wait_until("the deletion", || reader.integer("DBSIZE") == 1);
        reader.check("CONFIG SET replica-read-only no", "OK");
        reader.check("INCR elk", "1");
    });
}

#[test]
fn a_broken_link_and_a_promotion_need_no_snapshot() {
    with_pairs(slotwise(), |primary, replica| {
        let sibling = with_shards(2).start();
        sibling.follow(primary);
        let mut writer = primary.client();
        writer.pipeline(["SELECT 3", "INCR cat", "WAIT 2 0", "CLIENT KILL TYPE replica", "INCR cat"]);
        [&*replica, &sibling].iter().for_each(|server| server.catch_up_with(primary));
        assert_eq!(primary.sync_counts(), [2, 2]);

        let mut promoted = replica.client();
        promoted.pipeline(["REPLICAOF NO ONE", "SELECT 3", "INCR cat"]);
        for follower in [&*primary, &sibling] {
            follower.follow(replica);
            follower.catch_up_with(replica);
            follower.check("SELECT 3 => OK\nGET cat => 3");
        }
        assert_eq!(replica.sync_counts(), [0, 2]);
    });
}

#[test]
fn a_clean_restart_of_either_side_needs_no_snapshot() {
    for launch in [with_shards(4).set("save", "3600 1"), with_shards(4).set("appendonly", "yes")] {
        let mut primary = launch.start();
        let mut replica =
            launch.clone().set_all("replicaof", ["127.0.0.1".into(), primary.port().to_string()]).start();
        primary.check("SELECT 2 => OK\nINCR cat => 1\nWAIT 1 0 => 1\nINCR cat => 2");
        if replica.client().info("aof_enabled") == "1" {
            primary.check("WAITAOF 1 1 0 => [1 1]");
        }
        replica.stop();
        primary.check("SELECT 2 => OK\nINCR cat => 3");
        replica.restart();
        replica.catch_up_with(&primary);
        assert_eq!(primary.sync_counts(), [1, 1]);
        primary.stop();
        primary.restart();
        primary.check("SELECT 2 => OK\nINCR cat => 4\nWAIT 1 0 => 1");
        replica.check("SELECT 2 => OK\nGET cat => 4");
        assert_eq!(primary.sync_counts(), [0, 1]);
    }
}

#[test]
fn a_failed_sync_leaves_the_old_data() {
    let (mut primary, replica) =
        (with_shards(2).set("rdb-key-save-delay", 600_000_000).start(), with_shards(3).start());
    primary.check("SET cat new => OK");
    replica.check(&format!("SET cat old => OK\nREPLICAOF 127.0.0.1 {} => OK", primary.port()));
    let mut reader = replica.client();
    reader.await_info("master_sync_in_progress", "1");
    primary.kill();
    reader.await_info("master_sync_in_progress", "0");
    reader.check("GET cat", "old");
    reader.check("CONFIG SET replica-serve-stale-data no", "OK");
    reader.check("GET cat", "-MASTERDOWN ...");
    reader.check("SET cat 1", READ_ONLY);
}

#[test]
fn replicas_share_a_snapshot_whether_or_not_it_goes_through_a_file() {
    for diskless in ["yes", "no"] {
        let launch =
            with_shards(4).set("repl-diskless-sync-delay", 600).set("repl-diskless-sync-max-replicas", 2);
        let primary = launch.set("repl-diskless-sync", diskless).set("requirepass", "sesame").start();
        let mut writer = primary.client();
        writer.check("AUTH sesame", "OK");
        fill(&mut writer, 12);
        let launch = with_shards(2).set_all("replicaof", ["127.0.0.1".into(), primary.port().to_string()]);
        let replicas = [(); 2].map(|()| launch.clone().set("masterauth", "sesame").start());
        writer.check("WAIT 2 0", "2");
        replicas.iter().for_each(|replica| replica.check("DBSIZE => 192"));
        assert!(!(primary.log() + &replicas[0].log()).contains("sesame"));
    }
}

#[test]
fn a_stalled_replica_is_dropped_at_its_limit_and_confirms_nothing() {
    with_pairs(slotwise().set("client-output-buffer-limit", "replica 2mb 0 0"), |primary, replica| {
        let mut writer = primary.client();
        replica.freeze();
        writer.check("SET cat 1", "OK");
        writer.check("WAIT 1 30", "0");
        writer.check("WAIT 0 0", "0");
        fill(&mut writer, 16);
        writer.await_info("connected_slaves", "0");
        writer.check("CONFIG SET min-replicas-to-write 1", "OK");
        writer.check("SET cat 2", "-NOREPLICAS Not enough good replicas to write.");
        replica.signal(Signal::CONT);
        writer.check("WAIT 1 0", "1");
        writer.check("SET cat 2", "OK");
    });
}

#[test]
fn a_failover_loses_no_acknowledged_write() {
    with_pairs(slotwise(), |primary, replica| {
        let (mut operator, mut writer, mut waiter) = (primary.client(), primary.client(), primary.client());
        waiter.send("BLPOP elk 0");
        operator.await_info("blocked_clients", "1");
        let count = thread::scope(|scope| {
            let accepted =
                || writer.pipeline(["INCR cat"; 50]).iter().filter(|reply| show(reply) != READ_ONLY).count();
            let writing = scope
                .spawn(|| std::iter::repeat_with(accepted).take_while(|&count| count > 0).sum::<usize>());
            wait_until("some writes", || show(&operator.call("GET cat")) != "nil");
            operator.check("FAILOVER", "OK");
            writing.join().unwrap()
        });
        assert!(show(&waiter.read()).starts_with("-UNBLOCKED"));
        operator.await_info("master_link_status", "up");
        assert_eq!(replica.client().integer("INCR cat"), count as i64 + 1);
        assert_eq!(replica.sync_counts(), [0, 1]);
    });
}

#[test]
fn a_failover_or_a_shutdown_that_cannot_finish_can_be_called_off() {
    with_pairs(slotwise(), |primary, replica| {
        let (mut operator, mut stopper) = (primary.client(), primary.client());
        replica.freeze();
        operator.pipeline(["INCR cat", "FAILOVER TIMEOUT 20"]);
        operator.check("INCR cat", "2");
        operator.check(&format!("FAILOVER TO 127.0.0.1 {} FORCE TIMEOUT 1", replica.port()), "OK");
        operator.await_info("master_failover_state", "failover-in-progress");
        operator.check("FAILOVER ABORT", "OK");
        operator.check("INCR cat", "3");
        replica.signal(Signal::CONT);
        operator.check("WAIT 1 0", "1");

        replica.freeze();
        operator.check("INCR cat", "4");
        stopper.send("SHUTDOWN");
        operator.await_info("blocked_clients", "1");
        operator.check("SHUTDOWN ABORT", "OK");
        assert_eq!(show(&stopper.read()), "-ERR Errors trying to SHUTDOWN. Check logs.");
        operator.check("INCR cat", "5");
    });
}

#[test]
fn messages_and_functions_reach_a_replica_and_its_log_follows_a_sync() {
    with_pairs(slotwise().set("appendonly", "yes"), |primary, replica| {
        let (mut writer, mut listener) = (primary.client(), replica.client());
        listener.check("SUBSCRIBE news", "[subscribe news 1]");
        writer.check("PUBLISH news hello", "0");
        assert_eq!(show(&listener.read()), "[message news hello]");
        writer.check(
            r##"FUNCTION LOAD "#!lua name=zoo\nredis.register_function('one', function() return 1 end)""##,
            "zoo",
        );
        writer.check(
            "EVAL \"redis.call('incr', 'cat') redis.set_repl(redis.REPL_AOF) redis.call('incr', 'fox')\" 0",
            "nil",
        );
        writer.check("CONFIG SET appendfsync always", "OK");
        replica.check("CONFIG SET appendfsync always => OK");
        writer.check("WAITAOF 0 1 0", "[... 1]");
        replica.restart();
        replica.check("MGET cat fox => [1 nil]\nFCALL one 0 => 1");
    });
}
