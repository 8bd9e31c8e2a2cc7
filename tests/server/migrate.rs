//! MIGRATE, between servers of the test's own.

use slotwise_testkit::{Churn, Contents, Frame, Server, Signal, show};

use crate::{on_every_setup, slotwise};

/// `TARGET` stands for the address of that server.
#[track_caller]
fn check(source: &Server, target: &Server, transcript: &str) {
    source.check(&transcript.replace("TARGET", &format!("127.0.0.1 {}", target.port())));
}

#[test]
fn options_are_applied_and_only_confirmed_keys_go() {
    on_every_setup(|source| {
        let target = slotwise().start();
        let transcript = r#"
            MIGRATE TARGET a 0 20000                       => NOKEY
            MIGRATE TARGET "" 0 20000 KEYS                 => NOKEY
            MSET a 1 b 2 c 3 d 4 "" 5                      => OK
            EXPIRE a 5000                                  => 1
            MIGRATE TARGET a x 20000                       => -ERR value is not an integer or out of range
            MIGRATE TARGET a 0 x AUTH2 user                => -ERR syntax error
            MIGRATE TARGET a 0 20000 KEYS b                => -ERR When using MIGRATE KEYS option, the key...
            MIGRATE TARGET b 0 20000 COPY                  => OK
            MIGRATE TARGET "" 0 20000 KEYS a b missing c   => -ERR Target instance replied with error: BUSYKEY...
            MGET a b c d ""                                => [nil 2 nil 4 5]
            INCR b                                         => 3
            MIGRATE TARGET "" 0 20000 REPLACE KEYS b b     => OK
            MIGRATE TARGET "" 1 20000                      => OK
            MIGRATE TARGET d 99 20000                      => -ERR Target instance replied with error: ERR DB index...
            MULTI                                          => OK
            MIGRATE TARGET d 2 20000 COPY                  => QUEUED
            EXEC                                           => [OK]
            EVAL "return redis.call('MIGRATE', ARGV[1], ARGV[2], KEYS[1], 3, 20000)" 1 d TARGET => OK
            DBSIZE                                         => 0
            COMMAND GETKEYS MIGRATE TARGET "" 0 1 AUTH2 KEYS KEYS KEYS x y => [x y]
        "#;
        check(source, &target, transcript);
        let mut client = target.client();
        client.check("MGET a b c d", "[1 3 3 nil]");
        assert!((4900..=5000).contains(&client.integer("TTL a")));
        client.check("TTL b", "-1");
        for (db, key) in [(1, r#""""#), (2, "d"), (3, "d")] {
            client.call(&format!("SELECT {db}"));
            client.check(&format!("EXISTS {key}"), "1");
        }
    });
}

#[test]
fn generated_values_of_every_type_arrive_whole() {
    let [source, target] = [4, 3].map(|shards| slotwise().set("shards", shards).start());
    let (mut client, port) = (source.client(), target.port().to_string());
    for mut churn in Churn::each() {
        churn.run(&source);
        for db in (0..16).map(|db| db.to_string()) {
            client.call(&format!("SELECT {db}"));
            let Frame::Array(keys) = client.call("KEYS *") else { panic!("no keys") };
            for key in keys {
                let Frame::Bulk(key) = key else { panic!("not a key") };
                // A time to live is counted from its arrival.
                client.call_args(&[b"PERSIST", &key[..]]);
                let request =
                    [&b"MIGRATE"[..], b"127.0.0.1", port.as_bytes(), &key, db.as_bytes(), b"20000", b"COPY"];
                assert_eq!(show(&client.call_args(&request)), "OK");
            }
        }
        Contents::of(&target).assert_same(&Contents::of(&source), &churn.name);
        [&source, &target].iter().for_each(|server| server.check("FLUSHALL => OK"));
    }
}

#[test]
fn many_keys_and_large_ones_move_in_one_command() {
    let [source, target] =
        [4, 2].map(|shards| slotwise().set("shards", shards).set("rdbcompression", "no").start());
    let (mut client, keys) = (source.client(), Vec::from_iter((0..20_000).map(|at| format!("k{at}"))));
    client.pipeline(keys.iter().map(|key| format!("SET {key} {key}")));
    client.pipeline(["SETRANGE k7 8000000 x", "SETRANGE k19999 20000 x"]);
    let before = ["k7", "k19999", "k0"].map(|key| client.call(&format!("GET {key}")));
    client.check(&format!(r#"MIGRATE 127.0.0.1 {} "" 0 20000 KEYS {}"#, target.port(), keys.join(" ")), "OK");
    source.check("DBSIZE => 0");
    target.check("DBSIZE => 20000");
    assert!(target.client().pipeline(["GET k7", "GET k19999", "GET k0"]) == before);
}

#[test]
fn credentials_are_sent_and_never_shown() {
    let (source, target) = (slotwise().set("slowlog-log-slower-than", 0).start(), slotwise().start());
    target.check("ACL SETUSER ann on >hers ~* +@all => OK\nCONFIG SET requirepass ours => OK");
    let mut monitor = source.client();
    monitor.check("MONITOR", "OK");
    let transcript = r#"
        MSET a 1 b 2                             => OK
        MIGRATE TARGET a 0 20000                 => -ERR Target instance replied with error: NOAUTH...
        MIGRATE TARGET a 0 20000 AUTH guess      => -ERR Target instance replied with error: WRONGPASS...
        MIGRATE TARGET a 0 20000 AUTH ours       => OK
        MIGRATE TARGET b 0 20000 AUTH2 ann hers  => OK
    "#;
    check(&source, &target, transcript);
    for shown in
        [Frame::Array(monitor.read_many(5)), source.client().call("SLOWLOG GET")].each_ref().map(show)
    {
        assert_eq!(shown.matches("(redacted)").count(), 4, "{shown}");
        assert!(!["guess", "ours", "ann", "hers"].iter().any(|secret| shown.contains(secret)), "{shown}");
    }
}

#[test]
fn a_connection_is_kept_and_a_stale_one_is_replaced() {
    let (source, mut target) = (slotwise().start(), slotwise().start());
    let (mut client, mut other) = (source.client(), target.client());
    let connections: u64 = other.info("total_connections_received").parse().unwrap();
    check(
        &source,
        &target,
        "MSET a 1 b 2 c 3 => OK\nMIGRATE TARGET a 5 20000 => OK\nMIGRATE TARGET b 5 20000 => OK",
    );
    assert_eq!(other.info("total_connections_received"), (connections + 1).to_string());
    assert_eq!(client.info("migrate_cached_sockets"), "1");
    target.restart();
    check(&source, &target, "MIGRATE TARGET c 5 20000 => OK");
    target.check("SELECT 5 => OK\nGET c => 3");
    client.await_info("migrate_cached_sockets", "0");
}

#[test]
fn keys_stay_when_the_target_does_not_answer() {
    let (source, mut target) = (slotwise().set("rdbcompression", "no").start(), slotwise().start());
    target.freeze();
    let transcript = "
        SET small 1                  => OK
        SETRANGE large 30000000 x    => 30000001
        MIGRATE TARGET small 0 50    => -IOERR error or timeout reading to target instance
        MIGRATE TARGET large 0 50    => -IOERR error or timeout writing to target instance
    ";
    check(&source, &target, transcript);
    target.signal(Signal::CONT);
    target.kill();
    check(
        &source,
        &target,
        "MIGRATE TARGET small 0 20000 => -IOERR error or timeout writing to target instance",
    );
    source.check("MIGRATE 127.0.0.1 none small 0 50 => -IOERR error or timeout connecting to the client");
    source.check("DBSIZE => 2");
    assert_eq!(source.client().info("migrate_cached_sockets"), "0");
}

#[test]
fn a_server_that_names_itself_times_out() {
    on_every_setup(|server| {
        let transcript = "
            SET a 1                => OK
            MIGRATE TARGET a 0 50  => -IOERR error or timeout reading to target instance
            GET a                  => 1
        ";
        check(server, server, transcript);
    });
}

#[test]
fn the_log_replicas_watchers_and_subscribers_see_a_deletion() {
    let launch = slotwise().set("shards", 4).set("appendonly", "yes").set("notify-keyspace-events", "Eg");
    let (mut source, replica, target) = (launch.start(), slotwise().start(), slotwise().start());
    replica.follow(&source);
    target.check("SET b taken => OK");
    let transcript = r#"
        MSET a 1 b 2 c 3                     => OK
        B> SUBSCRIBE __keyevent@0__:del      => [subscribe __keyevent@0__:del 1]
        C> WATCH c                           => OK
        MIGRATE TARGET "" 0 20000 KEYS a b c => -ERR Target instance replied with error: BUSYKEY...
        B>                                   => [message __keyevent@0__:del a]
        B>                                   => [message __keyevent@0__:del c]
        C> MULTI                             => OK
        C> EXEC                              => nil
    "#;
    check(&source, &target, transcript);
    target.check("FLUSHALL => OK");
    replica.catch_up_with(&source);
    source.restart();
    [&source, &replica].iter().for_each(|server| server.check("KEYS * => [b]"));
    target.check("DBSIZE => 0");
}
