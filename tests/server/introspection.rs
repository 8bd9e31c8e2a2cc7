//! INFO and COMMAND.

use slotwise_testkit::Frame;

use crate::{check, slotwise};

#[test]
fn info_gives_the_sections_asked_for_in_its_own_order() {
    check(
        r##"
        INFO nothing                  => ""
        INFO KEYSPACE cluster Cluster => "# Cluster\r\ncluster_enabled:0\r\n\r\n# Keyspace\r\n"
        INFO                          => "# Server\r\nredis_version:8.8.0\r\nslotwise_version:...# Keysizes\r\n"
        INFO default                  => "# Server...# Keysizes\r\n"
        INFO cpu ALL                  => "# Server...# Keysizes\r\n"
        INFO everything               => "# Server...# Keysizes\r\n"
    "##,
    );
}

#[test]
fn info_adds_up_the_shards() {
    check(
        r#"
        MSET cat 1 fox 2 ant 3 => OK
        MGET cat fox elk       => [1 2 nil]
        B> WATCH cat fox       => OK
        INFO clients           => ...total_watched_keys:2\r...
        INFO persistence       => ...rdb_changes_since_last_save:3\r...
        MOVE ant 5             => 1
        INFO keyspace          => ...db0:keys=2,expires=0,avg_ttl=0,subexpiry=0\r\ndb5:keys=1,...
        INFO stats             => ...keyspace_hits:2\r\nkeyspace_misses:1\r...
    "#,
    );
}

#[test]
fn the_average_ttl_leaves_out_keys_without_one() {
    let server = slotwise().set("shards", 4).start();
    let mut client = server.client();
    client.pipeline(["SET cat 1 EX 1000000", "SET fox 1 EX 3000000", "SET ant 1"]);
    client.check("INFO keyspace", "...keys=3,expires=2,avg_ttl=...");
    let line = client.info("db0");
    let average: f64 = line.split([',', '=']).nth(5).unwrap().parse().unwrap();
    assert_eq!((average / 1e7).round(), 200.0, "{line}");
}

#[test]
fn info_identifies_the_process() {
    let mut server = slotwise().set("shards", 3).start();
    let mut client = server.client();
    assert_eq!(client.info("process_id"), server.pid().to_string());
    assert_eq!(client.info("tcp_port"), server.port().to_string());
    assert_eq!(client.info("shards"), "3");
    let run_id = client.info("run_id");
    assert_eq!(run_id.len(), 40);
    assert_eq!(server.client().info("run_id"), run_id);
    server.restart();
    assert_ne!(server.client().info("run_id"), run_id);
}

#[test]
fn command_describes_rows() {
    check(
        "
        COMMAND INFO RENAME nothing => [[rename 3 [write] 1 2 1 [@keyspace @write @slow] [] [...] []] nil]
        COMMAND INFO msetex         => [[msetex -4 [write denyoom movablekeys] 0 0 0 ...keynum...]]
        HELLO 3                     => {...}
        COMMAND INFO config|get     => [[config|get -3 ~[admin ...] 0 0 0 ~[@admin @slow @dangerous] ~[] ~[] ~[]]]
        COMMAND HELP                => [...GETKEYS...]
    ",
    );
}

#[test]
fn command_counts_what_it_describes() {
    let server = slotwise().start();
    let mut client = server.client();
    let count = client.integer("COMMAND COUNT") as usize;
    for (line, items_each) in [("COMMAND", 1), ("COMMAND INFO", 1), ("COMMAND DOCS", 2)] {
        assert!(
            matches!(client.call(line), Frame::Array(items) if items.len() == count * items_each),
            "{line}"
        );
    }
}

#[test]
fn command_docs_has_typed_arguments() {
    check("
        HELLO 3              => {...}
        COMMAND DOCS nothing => {}
        COMMAND DOCS get     => {get {summary ... since 1.0.0 group string arguments [{name key type key display_text key key_spec_index 0}]}}
        COMMAND DOCS rename  => ...{name newkey type key display_text newkey key_spec_index 1}...
        COMMAND DOCS mset    => ...{name key-value type block flags ~[multiple] arguments [{name key ...
        COMMAND DOCS getex   => ...type oneof flags ~[optional] ...integer...token EX}...type unix-time ...pure-token...
        COMMAND DOCS object  => ...subcommands {object|encoding {summary ...
    ");
}

#[test]
fn command_list_filters() {
    check(
        "
        COMMAND LIST                             => [... config config|get ...]
        COMMAND LIST FILTERBY PATTERN CONFIG|?ET => [config|get config|set]
        COMMAND LIST FILTERBY ACLCAT Transaction => [multi exec discard watch unwatch]
        COMMAND LIST FILTERBY ACLCAT nothing     => []
        COMMAND LIST FILTERBY MODULE json        => []
        COMMAND LIST FILTERBY PATTERN            => -ERR syntax error
        COMMAND LIST FILTERBY COLOUR red         => -ERR syntax error
        COMMAND LIST get                         => -ERR syntax error
    ",
    );
}

#[test]
fn command_getkeys_finds_keys_without_running_anything() {
    check(
        "
        COMMAND GETKEYS MSET a 1 b 2          => [a b]
        COMMAND GETKEYS MSETEX 2 a 1 b 2 EX 5 => [a b]
        COMMAND GETKEYS OBJECT ENCODING a     => [a]
        COMMAND GETKEYSANDFLAGS SET a 1       => [[a [OW update]]]
        COMMAND GETKEYSANDFLAGS SET a 1 GET   => [[a [RW access update]]]
        COMMAND GETKEYS nothing a             => -ERR Invalid command specified
        COMMAND GETKEYS OBJECT nothing a      => -ERR Invalid command specified
        COMMAND GETKEYS PING a                => -ERR The command has no key arguments
        COMMAND GETKEYS GET                   => -ERR Invalid number of arguments specified for command
        COMMAND GETKEYS MSETEX 5 a 1          => -ERR Invalid arguments specified for command
        DBSIZE                                => 0
    ",
    );
}
