//! Renamed commands, and the small commands that tools ask a server.

use crate::{check, on_every_setup, slotwise};

#[test]
fn a_server_without_replicas_or_a_file() {
    check(
        "
        ROLE                     => [master 0 []]
        MODULE LIST              => []
        CONFIG REWRITE           => -ERR The server is running without a config file
        CONFIG SET hz 50         => OK
        CONFIG GET hz            => [hz 50]
        LOLWUT VERSION x         => -ERR value is not an integer or out of range
        ",
    );
    assert!(slotwise().start().client().text("LOLWUT VERSION 5").ends_with("Redis ver. 8.8.0\n"));
}

#[test]
fn renaming_reaches_clients_and_scripts_but_not_the_log() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("names.conf");
    let renamings =
        ["SET Put", "flushall ''", "reset ''", "get ''", "keys get", "object o", "slaveof ''", "VADD ''"];
    std::fs::write(&file, renamings.map(|pair| format!("rename-command {pair}\n")).concat()).unwrap();
    let plain = slotwise().set("appendonly", "yes").set("shards", 4);
    let mut server = plain.start();
    let count = server.client().integer("COMMAND COUNT");
    server.check("SET a 1 => OK");

    server.restart_as(plain.clone().set("include", file.display()));
    server.check(
        r#"
        SET b 2                                           => -ERR unknown command 'SET'...
        FLUSHALL                                          => -ERR unknown command 'FLUSHALL'...
        ""                                                => -ERR unknown command ''...
        pUT b 2                                           => OK
        O ENCODING b                                      => int
        EVAL "return redis.call('put', KEYS[1], 3)" 1 c   => OK
        EVAL "return redis.call('set', KEYS[1], 4)" 1 c   => -ERR Unknown Redis command called from script...
        EVAL "return #redis.call('get', KEYS[1])" 1 *     => 3
        COMMAND INFO set flushall                         => [nil nil]
        COMMAND GETKEYS put k v                           => [k]
        COMMAND LIST FILTERBY PATTERN flush*              => [flushdb]
        B> SUBSCRIBE news                                 => [subscribe news 1]
        "#,
    );
    assert_eq!(server.client().integer("COMMAND COUNT"), count - 4);

    server.restart_as(plain);
    server.check("MGET a b c => [1 2 3]");
}

#[test]
fn wait_finds_no_replicas() {
    on_every_setup(|server| {
        server.check(
            r#"
            WAIT 0 0                                  => 0
            WAIT 1 5                                  => 0
            WAIT 1 -1                                 => -ERR timeout is negative
            EVAL "return redis.call('wait', 1, 0)" 0  => 0
            MULTI                                     => OK
            WAIT 1 0                                  => QUEUED
            EXEC                                      => [0]
            "#,
        );
        let (mut waiter, mut other) = (server.client(), server.client());
        let id = waiter.integer("CLIENT ID");
        waiter.send("WAIT 1 0");
        other.await_info("blocked_clients", "1");
        other.check(&format!("CLIENT UNBLOCK {id}"), "1");
        assert_eq!(slotwise_testkit::show(&waiter.read()), "0");

        waiter.send("WAIT 1 0");
        other.await_info("blocked_clients", "1");
        drop(waiter);
        other.await_info("blocked_clients", "0");
        other.check(&format!("CLIENT UNBLOCK {id}"), "0");
    });
}

#[test]
fn debug_has_the_help_that_its_errors_point_to() {
    slotwise().set("enable-debug-command", "local").start().check(
        "
        DEBUG NONSENSE => -ERR unknown subcommand...Try DEBUG HELP.
        DEBUG HELP     => [...SLEEP seconds...]
        ",
    );
}
