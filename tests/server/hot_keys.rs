//! HOTKEYS.

use slotwise_testkit::{key_on_shard, slot_of};

use crate::{check, on_every_setup, slotwise};

#[test]
fn a_survey_is_started_stopped_and_dropped() {
    check(
        r##"
        HOTKEYS GET                   => nil
        HOTKEYS STOP                  => nil
        HOTKEYS START METRICS 1 cpu   => OK
        HOTKEYS START METRICS 1 net   => -ERR hotkey tracking session already in progress
        HOTKEYS RESET                 => -ERR hotkey tracking session in progress, stop tracking first
        INFO hotkeys                  => "# Hotkeys\r\nhotkeys-tracking-active:1\r\nhotkeys-cmd-cpu-time:0\r\n"
        EVAL "return 1" 1 cat         => 1
        HOTKEYS STOP                  => OK
        HOTKEYS STOP                  => nil
        HOTKEYS GET                   => [[tracking-active 0 sample-ratio 1 selected-slots [[0 16383]] all-commands-all-slots-us ... total-cpu-time-sys-ms ... by-cpu-time-us [cat ...]]]
        HOTKEYS RESET                 => OK
        HOTKEYS GET                   => nil
        INFO hotkeys                  => "# Hotkeys\r\n"
        "##,
    );
}

#[test]
fn a_bad_plan_starts_nothing() {
    check(
        "
        HOTKEYS START METRICS                    => -ERR METRICS parameter is required
        HOTKEYS START METRICS 3 cpu              => -ERR METRICS count must be > 0 and <= 2
        HOTKEYS START METRICS 2 cpu              => -ERR METRICS count does not match number of metric types provided
        HOTKEYS START METRICS 2 net NET          => -ERR METRICS NET defined more than once!
        HOTKEYS START METRICS 1 disk             => -ERR METRICS no valid metrics passed. Supported: CPU|NET
        HOTKEYS START METRICS 1 cpu COUNT        => -ERR syntax error
        HOTKEYS START METRICS 1 cpu COUNT 65     => -ERR COUNT must be between 1 and 64
        HOTKEYS START METRICS 1 cpu DURATION 0   => -ERR DURATION must be between 1 and 1000000
        HOTKEYS START METRICS 1 cpu SAMPLE 0     => -ERR SAMPLE ratio must be positive
        HOTKEYS START METRICS 1 cpu SLOTS 1 0    => -ERR SLOTS parameter cannot be used in non-cluster mode
        HOTKEYS GET                              => nil
        ",
    );
}

#[test]
fn traffic_adds_up_over_all_cores_until_the_stop() {
    on_every_setup(|server| {
        let mut client = server.client();
        client.pipeline(["SET elk 1", "HOTKEYS START METRICS 1 NET COUNT 3"]);
        for _ in 0..4 {
            // With their replies, these take 34, 33, 27 and 27 bytes, and RENAME takes 39.
            server.client().pipeline([
                "SET cat 1",
                "PING",
                "MULTI",
                "APPEND a ''",
                "EXEC",
                "GET fox",
                "TTL ant",
            ]);
        }
        client.pipeline(["RENAME cat dog", "HOTKEYS STOP", "GET fox", "HELLO 3"]);
        client.check("HOTKEYS GET", "[{... total-net-bytes 523 by-net-bytes [cat 155 a 132 ant 108]}]");
    });
}

#[test]
fn a_survey_ends_when_its_time_is_up() {
    let server = slotwise().start();
    let mut client = server.client();
    client.check("HOTKEYS START METRICS 1 NET DURATION 1", "OK");
    client.await_info("hotkeys-tracking-active", "0");
    client.call("GET cat");
    client.check("HOTKEYS GET", "[[tracking-active 0 ... by-net-bytes []]]");
}

#[test]
fn only_a_sample_of_the_selected_slots_is_ranked() {
    let server = slotwise().set("shards", 2).set("shard-ports", "yes").start();
    let (mut node, mut client) = (server.shard_client(0), server.client());
    let [chosen, other] = ["cat", "dog"].map(|prefix| key_on_shard(prefix, 0, 2));
    for (slots, error) in [
        ("2 1", "not enough slot numbers provided"),
        ("2 1 1", "duplicate slot number"),
        ("1 16384", "Invalid or out of range slot"),
        ("1 1 SLOTS 1 2", "SLOTS parameter already specified"),
    ] {
        node.check(&format!("HOTKEYS START METRICS 1 NET SLOTS {slots}"), &format!("-ERR {error}"));
    }
    let slot = slot_of(&chosen);
    node.check(&format!("HOTKEYS START METRICS 1 NET SAMPLE 10 SLOTS 3 {slot} 1 0"), "OK");
    // Each takes 28 bytes.
    client.pipeline([&chosen, &other].repeat(1000).iter().map(|key| format!("GET {key}")));
    let report = slotwise_testkit::show(&node.call("HOTKEYS GET"));
    let sampled: u32 = report.rsplit(' ').next().unwrap().trim_end_matches(']').parse().unwrap();
    assert!((1400..5600).contains(&sampled), "{report}");
    node.check(
        "HOTKEYS GET",
        &format!(
            "[[... selected-slots [[0 1] [{slot}]] ... net-bytes-sampled-commands-selected-slots {sampled} \
            net-bytes-all-commands-selected-slots 28000 net-bytes-all-commands-all-slots 56000 ... \
            total-net-bytes {sampled} by-net-bytes [{chosen} {sampled}]]]"
        ),
    );
}
