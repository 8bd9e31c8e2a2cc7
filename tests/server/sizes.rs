//! INFO's key sizes, and each shard's memory.

use std::collections::BTreeMap;

use slotwise_testkit::{Churn, Client, Frame, Server, key_on_shard, show, wait_until};

use crate::snapshots::with_debug;
use crate::{check, slotwise};

const TYPES: [(&str, &str, &str); 5] = [
    ("string", "STRLEN", "strings_sizes"),
    ("list", "LLEN", "lists_items"),
    ("set", "SCARD", "sets_items"),
    ("zset", "ZCARD", "zsets_items"),
    ("hash", "HLEN", "hashes_items"),
];

/// What INFO should say, from asking each key for its length.
fn recount(client: &mut Client) -> String {
    let mut text = String::from("# Keysizes\r\n");
    for db in 0..16 {
        client.check(&format!("SELECT {db}"), "OK");
        let Frame::Array(names) = client.call("KEYS *") else { panic!("KEYS gives a list") };
        let mut counts = TYPES.map(|_| BTreeMap::<i64, usize>::new());
        for name in names {
            let Frame::Bulk(name) = name else { panic!("a name is a string") };
            let mut ask = |command: &str| show(&client.call_args(&[command.as_bytes(), &name]));
            let kind = ask("TYPE");
            if let Some(at) = TYPES.iter().position(|(name, ..)| *name == kind) {
                let size: i64 = ask(TYPES[at].1).parse().unwrap();
                *counts[at].entry(size.checked_ilog2().map_or(0, |power| 1 << power)).or_default() += 1;
            }
        }
        for ((.., field), counts) in TYPES.iter().zip(counts).filter(|(_, counts)| !counts.is_empty()) {
            let spell = |(size, count): (i64, usize)| match size {
                ..1024 => format!("{size}={count}"),
                1024..0x10_0000 => format!("{}K={count}", size >> 10),
                _ => format!("{}M={count}", size >> 20),
            };
            let classes: Vec<_> = counts.into_iter().map(spell).collect();
            text += &format!("db{db}_distrib_{field}:{}\r\n", classes.join(","));
        }
    }
    text
}

/// What has expired counts until it is removed. No other difference would pass with time.
#[track_caller]
fn assert_true_sizes(server: &Server, context: &str) {
    let mut client = server.client();
    wait_until(&format!("the sizes to be true after {context}"), || {
        recount(&mut client) == client.text("INFO keysizes")
    });
}

fn shard_memory(client: &mut Client) -> Vec<i64> {
    let figure = |rest: &str| rest.split([',', '\r']).next().unwrap().parse().unwrap();
    client.text("INFO shards").split("memory=").skip(1).map(figure).collect()
}

#[test]
fn sizes_are_counted_by_database_and_type() {
    check(
        r##"
        MSET cat "" dog 12345 elk abcdefg => OK
        SETRANGE fox 5000000 x            => 5000001
        RPUSH ant a b c                   => 3
        XADD log 1-1 a b                  => 1-1
        COPY ant bee DB 2                 => 1
        INFO keysizes => "# Keysizes\r\ndb0_distrib_strings_sizes:0=1,4=2,4M=1\r\ndb0_distrib_lists_items:2=1\r\ndb2_distrib_lists_items:2=1\r\n"
        SWAPDB 0 2                        => OK
        MOVE bee 3                        => 1
        SELECT 2                          => OK
        FLUSHDB                           => OK
        INFO keysizes                     => "# Keysizes\r\ndb3_distrib_lists_items:2=1\r\n"
        FLUSHALL                          => OK
        INFO keysizes                     => "# Keysizes\r\n"
        "##,
    );
}

#[test]
fn sizes_agree_with_a_recount_after_generated_commands_and_loading() {
    for launch in [with_debug().with_low_thresholds(), with_debug().set("shards", 1)] {
        let server = launch.start();
        for mut churn in Churn::each() {
            churn.run(&server);
            assert_true_sizes(&server, &churn.name);
            server.client().check("DEBUG RELOAD", "OK");
            assert_true_sizes(&server, &churn.name);
            assert!(shard_memory(&mut server.client()).iter().any(|&bytes| bytes > 0), "{}", churn.name);
        }
    }
}

#[test]
fn what_expires_or_is_evicted_is_no_longer_counted() {
    let server = slotwise().set("shards", 4).start();
    let mut client = server.client();
    client.pipeline(["HSET cat a 1 b 2", "HSET dog a 1", "SET elk x PX 1", "SETRANGE fox 300000 x"]);
    client.pipeline(["HPEXPIRE cat 1 FIELDS 1 a", "HPEXPIRE dog 1 FIELDS 1 a", "PEXPIRE fox 1"]);
    wait_until("expiry", || client.text("INFO keysizes") == "# Keysizes\r\ndb0_distrib_hashes_items:1=1\r\n");
    client.pipeline(["SETRANGE fox 300000 x", "CONFIG SET maxmemory 1 maxmemory-policy allkeys-lru"]);
    wait_until("eviction", || client.text("INFO keysizes") == "# Keysizes\r\n");
    assert_eq!(shard_memory(&mut client), [0; 4]);
}

#[test]
fn a_shards_memory_is_close_to_that_of_its_keys_even_if_one_has_most_of_it() {
    let server = slotwise().set("shards", 2).start();
    let mut client = server.client();
    let mut names: Vec<_> = (0..4000).map(|number| format!("key{number}")).collect();
    for batch in names.chunks(100) {
        client.pipeline(batch.iter().zip(50..).map(|(name, len)| format!("SETRANGE {name} {len} x")));
    }
    names.extend(["list", "string"].map(|prefix| key_on_shard(prefix, 1, 2)));
    client.call(&format!("RPUSH {}{}", names[4000], format!(" {}", "x".repeat(200)).repeat(5000)));
    client.call(&format!("SETRANGE {} 1000000 x", names[4001]));
    let mut expected = [0; 2];
    for name in &names {
        expected[slotwise_testkit::shard_of(name, 2)] += client.integer(&format!("MEMORY USAGE {name}"));
    }
    let estimates = shard_memory(&mut client);
    let is_close = |shard: usize| (estimates[shard] - expected[shard]).abs() < expected[shard] / 8;
    assert!(is_close(0) && is_close(1), "{estimates:?} for {expected:?}");
}
