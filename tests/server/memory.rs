//! MEMORY USAGE, and freeing in the background.

use crate::{check, slotwise};

#[test]
fn usage_checks_its_options_before_the_key() {
    check(
        r#"
        SET cat meow                            => OK
        MEMORY USAGE cat                        => 30
        MEMORY USAGE cat SAMPLES 0 samples 5    => 30
        MEMORY USAGE fox                        => nil
        MEMORY USAGE fox SAMPLES -1             => -ERR syntax error
        MEMORY USAGE fox SAMPLES                => -ERR syntax error
        MEMORY USAGE fox SAMPLES many           => -ERR value is not an integer or out of range
        MEMORY USAGE fox ant                    => -ERR syntax error
    "#,
    );
}

#[test]
fn usage_is_close_to_what_the_allocator_counts() {
    const ELEMENTS: u64 = 30_000;
    let long = "x".repeat(300);
    // `#` counts up, and `?` is scattered.
    let fillers = [
        "APPEND key element:?",
        "RPUSH key element:?",
        "SADD key element:?",
        &format!("SADD key {long}?"),
        "HSET key field:? value",
        "HSETEX key EX 1000? FIELDS 1 field:? value",
        "ZADD key # member:?",
        "ZADD key ? member:?",
        &format!("ZADD key ? {long}?"),
        "ARSET key # element",
        "ARSET key ? element",
        "XADD key #-1 field ?",
        "XADD key #-1 field ?;XGROUP CREATE key group 0;XREADGROUP GROUP group reader STREAMS key >",
    ];
    for filler in fillers {
        let server = slotwise().set("shards", 1).start();
        let mut client = server.client();
        let before: f64 = client.info("used_memory").parse().unwrap();
        for first in (0..ELEMENTS).step_by(100) {
            let lines = (first..first + 100).flat_map(|number| {
                let (number, scattered) = (number.to_string(), (number * 7919 % 100_003).to_string());
                filler.split(';').map(move |line| line.replace('#', &number).replace('?', &scattered))
            });
            client.pipeline(lines);
        }
        let allocated = client.info("used_memory").parse::<f64>().unwrap() - before;
        for samples in ["", "SAMPLES 5", "SAMPLES 0"] {
            let estimate = client.integer(&format!("MEMORY USAGE key {samples}")) as f64;
            assert!(
                (0.7..1.3).contains(&(estimate / allocated)),
                "{filler} {samples}: {estimate} of {allocated}"
            );
        }
    }
}

#[test]
fn what_is_freed_in_the_background_is_counted() {
    let server = slotwise().set("shards", 4).start();
    let mut client = server.client();
    let cases = [
        ("SET cat 1;UNLINK cat", 0),
        ("SETRANGE cat 1000000 x;DEL cat", 0),
        ("SETRANGE cat 20000000 x;DEL cat", 1),
        ("MSET cat 1 dog 2;FLUSHALL", 2),
        ("MSET cat 1 dog 2;MULTI;FLUSHALL;EXEC", 0),
        ("MSET cat 1 dog 2;MULTI;FLUSHDB ASYNC;EXEC", 2),
        ("CONFIG SET lazyfree-lazy-user-flush yes;SET cat 1;MULTI;FLUSHDB;EXEC", 1),
    ];
    for (lines, count) in cases {
        client.check("CONFIG RESETSTAT", "OK");
        lines.split(';').for_each(|line| _ = client.call(line));
        client.await_info("lazyfree_pending_objects", "0");
        assert_eq!(client.info("lazyfreed_objects"), count.to_string(), "{lines}");
    }
}
