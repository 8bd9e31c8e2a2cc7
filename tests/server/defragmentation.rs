//! Resident memory after scattered deletes.

use slotwise_testkit::{Client, Server, wait_until};

use crate::eviction::{MB, fill, number};
use crate::slotwise;

const COUNT: usize = 100_000;

/// Runs a command for each number but every `kept`th, and gives it a value of 500 bytes.
fn for_numbers(client: &mut Client, call: &str, kept: usize) {
    let script = format!(
        "local value = string.rep('x', 500) \
         for i = ARGV[1] * 1000 + 1, ARGV[1] * 1000 + 1000 do if i % {kept} ~= 0 then redis.call({call}) end end"
    );
    fill(client, &format!("EVAL \"{script}\" 0 #"), COUNT / 1000);
}

fn await_return_of_half(server: &Server, empty: u64, full: u64) {
    wait_until("resident memory to fall", || server.resident_bytes() < empty.midpoint(full));
}

#[test]
fn memory_returns_after_scattered_deletes_of_keys_or_fields() {
    let loads = [
        ("'set', i, value", "'del', i", "DBSIZE"),
        ("'set', '{tag}' .. i, value", "'del', '{tag}' .. i", "DBSIZE"),
        ("'hset', 'hash', i, value", "'hdel', 'hash', i", "HLEN hash"),
        ("'zadd', 'ranks', i, value .. i", "'zrem', 'ranks', value .. i", "ZCARD ranks"),
    ];
    for (add, remove, count) in loads {
        let server = slotwise().set("shards", 4).start();
        let (mut client, empty) = (server.client(), server.resident_bytes());
        for_numbers(&mut client, add, COUNT + 1);
        let full = server.resident_bytes();
        for_numbers(&mut client, remove, 10);
        await_return_of_half(&server, empty, full);
        assert_eq!(client.integer(count), COUNT as i64 / 10);
    }
}

#[test]
fn writes_work_again_and_a_purge_returns_memory_after_filling_to_the_limit() {
    let server = slotwise().set("shards", 4).set("activedefrag", "no").start();
    let (mut client, empty) = (server.client(), server.resident_bytes());
    for_numbers(&mut client, "'set', i, value", COUNT + 1);
    let (full, limit) = (server.resident_bytes(), number(&mut client, "used_memory") - MB);
    client.check(&format!("CONFIG SET maxmemory {limit}"), "OK");
    client.check("SET cat 1", "-OOM ...");
    for_numbers(&mut client, "'del', i", 100);
    client.check("SET cat 1", "OK");
    client.check("MEMORY PURGE", "OK");
    await_return_of_half(&server, empty, full);
}

#[test]
fn a_pass_changes_neither_the_data_nor_a_running_snapshot() {
    let mut server = slotwise().set("shards", 4).set("enable-debug-command", "yes").start();
    let mut client = server.client();
    for filler in [
        "SET key:# # PXAT 90000000000#",
        "HSET hash # #",
        "SADD set m#",
        "ZADD ranks # m#",
        "RPUSH list element:of:a:long:list:#",
        "XADD stream #-1 field #",
    ] {
        fill(&mut client, filler, 20_000);
    }
    fill(&mut client, "SETRANGE text:# 20000 #", 20);
    let digest = client.text("DEBUG DIGEST");
    for _ in 0..3 {
        client.check("MEMORY PURGE", "OK");
        while client.info("active_defrag_running") == "1" {
            client.save_in_background();
        }
    }
    assert_eq!(client.text("DEBUG DIGEST"), digest);
    client.save_in_background();
    server.restart();
    assert_eq!(server.client().text("DEBUG DIGEST"), digest);
}
