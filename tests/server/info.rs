//! INFO's figures on load, and on the process.

use slotwise_testkit::{Client, key_on_shard, wait_until};

use crate::slotwise;

fn number(client: &mut Client, field: &str) -> f64 {
    client.info(field).parse().unwrap()
}

/// One column of each row of a section.
fn column(client: &mut Client, section: &str, name: &str) -> Vec<u64> {
    let text = client.text(&format!("INFO {section}"));
    let pairs = text.split([':', ',', '\r']).filter_map(|pair| pair.split_once('='));
    pairs.filter(|pair| pair.0 == name).map(|(_, value)| value.parse().unwrap()).collect()
}

#[test]
fn a_shard_is_charged_for_its_keys_whichever_core_serves_the_client() {
    let server = slotwise().set("shards", 4).set("enable-debug-command", "yes").start();
    let mut client = server.client();
    client.check("DEBUG SET-ACTIVE-EXPIRE 0", "OK");
    for busy in 0..4 {
        client.check("CONFIG RESETSTAT", "OK");
        client.pipeline(vec![format!("INCR {}", key_on_shard("n", busy, 4)); 500]);
        for (shard, steps) in column(&mut client, "shards", "steps").into_iter().enumerate() {
            assert_eq!(steps / 100, if shard == busy { 5 } else { 0 }, "shard {shard}");
        }
        assert!(column(&mut client, "shards", "busy_usec")[busy] > 0);
    }
}

#[test]
fn the_event_loops_and_the_network_are_counted() {
    for launch in slotwise().set("shards", 2).drivers() {
        let server = launch.start();
        let mut client = server.client();
        for field in [
            "instantaneous_input_kbps",
            "instantaneous_output_kbps",
            "instantaneous_eventloop_cycles_per_sec",
        ] {
            wait_until(field, || number(&mut client, field) > 0.0);
        }
        for field in ["eventloop_cycles", "eventloop_duration_sum", "eventloop_duration_cmd_sum"] {
            let before = number(&mut client, field);
            wait_until(field, || number(&mut client, field) > before);
        }
        client.check("CONFIG RESETSTAT", "OK");
        assert_eq!(column(&mut client, "threads", "reads").iter().sum::<u64>(), 1);
        assert_eq!(client.info("total_writes_processed"), "2");
        assert!(client.text("INFO debug").contains("eventloop_duration_max:"));
        assert!(!client.text("INFO everything").contains("eventloop_duration_max:"));
    }
}

#[test]
fn the_time_spent_on_expiry_is_counted() {
    let server = slotwise().start();
    let mut client = server.client();
    let mut keys = 0..;
    wait_until("a millisecond of expiry", || {
        client.pipeline(keys.by_ref().take(1000).map(|key: u64| format!("SET {key} v PX 1")));
        number(&mut client, "expire_cycle_cpu_milliseconds") > 0.0
    });
}

#[test]
fn slow_commands_and_waits_with_timeouts_are_counted() {
    let launch = slotwise().set("enable-debug-command", "yes").set("slowlog-max-len", 1);
    let server = launch.start();
    let mut client = server.client();
    client.pipeline(["DEBUG SLEEP 0.02"; 2]);
    assert!(number(&mut client, "slowlog_commands_count") >= 2.0);
    assert!(number(&mut client, "slowlog_commands_time_ms_max") >= 20.0);
    assert!(number(&mut client, "slowlog_commands_time_ms_sum") >= 40.0);
    client.pipeline(["CONFIG SET slowlog-log-slower-than -1", "CONFIG RESETSTAT"]);
    assert_eq!(client.info("slowlog_commands_count"), "0");

    let (mut patient, mut timed) = (server.client(), server.client());
    patient.send("BLPOP jobs 0");
    timed.send("BLPOP jobs 1000");
    client.await_info("blocked_clients", "2");
    assert_eq!(client.info("clients_in_timeout_table"), "1");
    client.check("RPUSH jobs a b", "2");
    assert_eq!(client.info("clients_in_timeout_table"), "0");
}

#[test]
fn the_process_and_its_clients_are_described() {
    let server = slotwise().start();
    let mut client = server.client();
    assert_eq!(client.info("listener0"), format!("name=tcp,bind=127.0.0.1,port={}", server.port()));
    client.check("WATCH a b", "OK");
    assert_eq!(client.info("watching_clients"), "1");

    let startup = number(&mut client, "used_memory_startup");
    client.check("SETRANGE large 9999999 x", "10000000");
    assert_eq!(number(&mut client, "used_memory_startup"), startup);
    assert!(startup > 0.0 && number(&mut client, "used_memory") > startup + 9e6);
    assert!((9e6..12e6).contains(&number(&mut client, "used_memory_dataset")));
    assert!(number(&mut client, "used_memory_overhead") >= startup);
    let peak_time = number(&mut client, "used_memory_peak_time");
    assert!(peak_time >= number(&mut client, "rdb_last_save_time"));
    assert!(number(&mut client, "allocator_resident") < number(&mut client, "used_memory_rss"));
}
