//! `maxmemory` and its policies.

use slotwise_testkit::{Client, assert_reply, show, wait_until};

use crate::{check, on_every_setup_of, slotwise};

pub const MB: i64 = 1 << 20;

pub fn number(client: &mut Client, field: &str) -> i64 {
    client.info(field).parse().unwrap()
}

/// Runs a command for each number, which takes the place of `#`. None may fail.
pub fn fill(client: &mut Client, command: &str, count: usize) {
    let numbers: Vec<_> = (0..count).map(|number| number.to_string()).collect();
    for batch in numbers.chunks(100) {
        let replies = client.pipeline(batch.iter().map(|number| command.replace('#', number)));
        assert_eq!(replies.iter().map(show).find(|reply| reply.starts_with('-')), None, "{command}");
    }
}

fn count_existing(client: &mut Client, prefix: &str, count: usize) -> usize {
    let keys: String = (0..count).map(|number| format!(" {prefix}{number}")).collect();
    client.integer(&format!("EXISTS{keys}")) as usize
}

/// Sets the limit this far from present use, and returns it.
fn limit(client: &mut Client, room: i64) -> i64 {
    let limit = number(client, "used_memory") + room;
    client.check(&format!("CONFIG SET maxmemory {limit}"), "OK");
    limit
}

fn await_use_within(client: &mut Client, limit: i64) {
    wait_until("memory to be within the limit", || number(client, "used_memory") <= limit + MB / 8);
}

#[test]
fn only_commands_that_need_memory_are_refused() {
    check(
        r##"
        MSET cat 1 dog 2 elk 3 fox 4                                => OK
        MULTI                                                       => OK
        CONFIG SET maxmemory 1 maxmemory-policy volatile-lru        => QUEUED
        SET ant 1                                                   => QUEUED
        EXEC                                                        => [OK OK]
        SET cat 2                                                   => -OOM command not allowed when used memory > 'maxmemory'.
        CONFIG SET maxmemory-policy noeviction                      => OK
        MSET cat 2 dog 3                                            => -OOM ...
        GET cat                                                     => 1
        DEL dog                                                     => 1
        MULTI                                                       => OK
        GET cat                                                     => QUEUED
        SET cat 2                                                   => -OOM ...
        EXEC                                                        => -EXECABORT ...
        EVAL "return redis.call('set', 'cat', 2)" 0                 => -OOM command not allowed ...
        EVAL "redis.call('del', 'elk') return redis.call('incr', 'cat')" 0 => 2
        EVAL "#!lua\nreturn 1" 0                                    => -OOM ...
        EVAL "#!lua flags=no-writes\nreturn 1" 0                    => 1
        EVAL "#!lua flags=allow-oom\nreturn redis.call('incr', 'cat')" 0 => 3
        MEMORY PURGE                                                => OK
        CONFIG SET maxmemory 0                                      => OK
        SET cat 2                                                   => OK
    "##,
    );
}

#[test]
fn exec_is_refused_if_memory_ran_out_after_queueing() {
    let server = slotwise().start();
    let (mut client, mut operator) = (server.client(), server.client());
    client.pipeline(["MULTI", "SET cat 1"]);
    operator.check("CONFIG SET maxmemory 1", "OK");
    client.check("EXEC", "-EXECABORT Transaction discarded because of: OOM ...");
    assert!(operator.text("MEMORY DOCTOR").contains("writes are refused"));
    operator.check("MEMORY STATS", "[peak.allocated ... keys.count 0 ...]");
}

#[test]
fn writes_work_again_after_deletes() {
    let server = slotwise().set("shards", 4).start();
    let mut client = server.client();
    fill(&mut client, "SETRANGE key:# 1000 x", 20_000);
    limit(&mut client, -MB);
    client.check("SET cat 1", "-OOM ...");
    fill(&mut client, "DEL key:#", 19_800);
    client.check("SET cat 1", "OK");
}

#[test]
fn every_policy_holds_the_limit_and_keeps_to_its_keys() {
    let volatile = ["lru", "lfu", "lrm", "random", "ttl"].map(|order| format!("volatile-{order}"));
    let all = ["lru", "lfu", "lrm", "random"].map(|order| format!("allkeys-{order}"));
    for policy in volatile.iter().chain(&all) {
        for launch in slotwise().set("maxmemory-policy", policy).shard_counts() {
            let server = launch.start();
            let mut client = server.client();
            fill(&mut client, "SET kept:# 1", 500);
            let limit = limit(&mut client, 3 * MB);
            fill(&mut client, &format!("SET key:# {} EX 1000#", "x".repeat(1000)), 8000);
            await_use_within(&mut client, limit);
            assert!(number(&mut client, "used_memory") > limit - MB, "{policy} evicted too much");
            assert!(number(&mut client, "used_memory_peak") < limit + 2 * MB, "{policy} was outrun");
            client.check("CONFIG SET maxmemory 0", "OK");
            assert_eq!(number(&mut client, "evicted_keys") + client.integer("DBSIZE"), 8500);
            assert!(all.contains(policy) || count_existing(&mut client, "kept:", 500) == 500, "{policy}");
        }
    }
}

#[test]
fn the_coldest_keys_go_though_one_shard_has_them_all() {
    let server = slotwise().set("shards", 4).start();
    let mut client = server.client();
    client.call(&format!("SET small {}", "x".repeat(20)));
    client.call("SETRANGE large 1000000 x");
    // A repeated byte compresses well, so these payloads are short.
    let restore = "EVAL \"for i = 1, ARGV[1] do redis.call('restore', '{cold}' .. KEYS[1] .. i, 0, \
                   redis.call('dump', KEYS[1]), ARGV[2], ARGV[3]) end\" 1";
    // The large ones are the older even if a second passes, since a sample would miss them as the last cold keys.
    for (policy, age, large_age) in
        [("allkeys-lru", "IDLETIME 1000", "IDLETIME 2000"), ("allkeys-lfu", "FREQ 0", "FREQ 0")]
    {
        client.check(&format!("CONFIG SET maxmemory 0 maxmemory-policy {policy}"), "OK");
        client.check(&format!("{restore} small 5000 {age}"), "nil");
        client.check(&format!("{restore} large 20 {large_age}"), "nil");
        fill(&mut client, "SET hot:# 1", 1000);
        let limit = limit(&mut client, 0);
        fill(&mut client, &format!("SETRANGE {policy}:# 2000 x"), 2000);
        await_use_within(&mut client, limit);
        assert!(number(&mut client, "evicted_keys") > 0);
        assert!(count_existing(&mut client, "hot:", 1000) >= 990, "{policy}");
        client.check(
            "EVAL \"for _, key in ipairs(redis.call('keys', '{cold}*')) do redis.call('del', key) end\" 0",
            "nil",
        );
    }
}

#[test]
fn equally_cold_shards_give_by_their_sizes() {
    let server =
        slotwise().set("shards", 4).set("maxmemory-policy", "allkeys-lfu").set("lfu-decay-time", 0).start();
    let mut client = server.client();
    fill(&mut client, "SET spread:# 1", 2000);
    fill(&mut client, "SETRANGE {tag}:# 500 x", 20_000);
    let limit = limit(&mut client, -2 * MB);
    await_use_within(&mut client, limit);
    let kept = count_existing(&mut client, "spread:", 2000);
    assert!((1300..1900).contains(&kept), "{kept} keys were kept");
}

#[test]
fn a_large_value_makes_room_as_soon_as_it_is_evicted() {
    let server = slotwise().set("shards", 4).set("maxmemory-policy", "allkeys-random").start();
    let mut client = server.client();
    fill(&mut client, "SETRANGE key:# 1000000 x", 30);
    let limit = limit(&mut client, -5 * MB);
    await_use_within(&mut client, limit);
    assert!((5..=7).contains(&number(&mut client, "evicted_keys")));
}

#[test]
fn an_eviction_is_logged_notified_and_seen_by_watchers() {
    let launch = slotwise().set("appendonly", "yes").set("notify-keyspace-events", "Ee");
    on_every_setup_of(launch, |server| {
        let (mut client, mut listener, mut tracker) = (server.client(), server.client(), server.client());
        listener.call("SUBSCRIBE __keyevent@0__:evicted");
        client.pipeline(["SET cat 1 PXAT 9000000000000000", "SET dog 1", "WATCH cat"]);
        tracker.pipeline(["HELLO 3", "CLIENT TRACKING ON", "GET cat"]);
        client.check("CONFIG SET maxmemory 1 maxmemory-policy volatile-ttl", "OK");
        assert_reply(&listener.read(), "[message __keyevent@0__:evicted cat]", "the notice");
        assert!(show(&tracker.read()).contains("invalidate"));
        client.check("MULTI", "OK");
        client.check("EXEC", "nil");
        server.restart();
        server.client().check("MGET cat dog", "[nil 1]");
    });
}

#[test]
fn uses_are_counted_only_under_lfu() {
    check(
        r#"
        CONFIG SET maxmemory-policy allkeys-lfu lfu-log-factor 0 lfu-decay-time 0 => OK
        SET cat 1               => OK
        OBJECT FREQ cat         => 5
        GET cat                 => 1
        SET cat 2               => OK
        OBJECT FREQ cat         => 7
        OBJECT FREQ dog         => nil
        OBJECT IDLETIME cat     => -ERR An LFU maxmemory policy is selected, idle time not tracked...
        EVAL "return redis.call('restore', 'dog', 0, redis.call('dump', 'cat'), 'freq', 100)" 0 => OK
        OBJECT FREQ dog         => 100
        RENAME dog elk          => OK
        EVAL "return redis.call('object', 'freq', 'elk') > 100" 0 => 1
    "#,
    );
}

#[test]
fn only_changes_count_as_uses_under_lrm() {
    let server = slotwise().set("maxmemory-policy", "allkeys-lrm").start();
    let mut client = server.client();
    client.call("SET cat 1");
    client.check(
        r#"EVAL "return redis.call('restore', 'dog', 0, redis.call('dump', 'cat'), 'idletime', 1000)" 0"#,
        "OK",
    );
    client.call("GET dog");
    assert!(client.integer("OBJECT IDLETIME dog") >= 1000);
    client.call("INCR dog");
    assert!(client.integer("OBJECT IDLETIME dog") < 1000);
}

#[test]
fn counters_and_idle_times_outlast_a_restart() {
    for (policy, option) in [("allkeys-lfu", "FREQ"), ("allkeys-lru", "IDLETIME")] {
        for in_background in [false, true] {
            let mut server = slotwise().set("maxmemory-policy", policy).set("lfu-decay-time", 0).start();
            let mut client = server.client();
            client.pipeline(["SET small 1", "SETRANGE large 1000000 x"]);
            for key in ["small", "large"] {
                let restore =
                    "redis.call('restore', KEYS[1], 0, redis.call('dump', KEYS[1]), 'replace', ARGV[1], 200)";
                client.check(&format!("EVAL \"{restore}\" 1 {key} {option}"), "nil");
            }
            if in_background {
                client.save_in_background()
            } else {
                client.check("SAVE", "OK")
            }
            server.restart();
            for key in ["small", "large"] {
                let kept = server.client().integer(&format!("OBJECT {option} {key}"));
                assert!((200..300).contains(&kept), "{policy}: {key} has {kept}");
            }
        }
    }
}
