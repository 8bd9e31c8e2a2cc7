//! Statistics, the slow log and MONITOR, summed over cores.

use slotwise_testkit::{assert_reply, show};

use crate::snapshots::with_debug;
use crate::{on_every_setup, on_every_setup_of};

#[test]
fn each_command_counts_once_wherever_it_runs() {
    on_every_setup(|server| {
        let mut client = server.client();
        client.check("CONFIG RESETSTAT", "OK");
        for _ in 0..5 {
            let lines = [
                "MSET cat a fox b ant c",
                "INCR cat",
                "INCR",
                "PING",
                "EVAL 'redis.call(\"GET\", \"elk\")' 0",
            ];
            server.client().pipeline(lines);
        }
        client.pipeline(["WATCH cat", "SET cat z", "MULTI", "STRLEN cat", "EXEC"]);
        let stats = client.text("INFO commandstats errorstats");
        for part in ["_mset:calls=5,", "_ping:calls=5,", "_get:calls=5,", "_exec:calls=1,", "_ERR:count=10"] {
            assert!(stats.contains(part), "{stats} lacks {part}");
        }
        assert!(stats.contains("rejected_calls=5,failed_calls=5") && !stats.contains("strlen"), "{stats}");
        client.call("EVAL 'return {err=\"MINE no\"}' 0");
        assert_eq!(client.info("errorstat_MINE"), "count=1");
        client.call("EVAL 'redis.call(\"LPOP\", \"cat\")' 0");
        assert_eq!(client.info("errorstat_WRONGTYPE"), "count=1");
        client.check("LATENCY HISTOGRAM mset", "[mset [calls 5 histogram_usec ...]]");
        assert!(client.text("INFO latencystats").contains("latency_percentiles_usec_mset:p50="));
        let shards = client.text("INFO shards");
        let keys = shards.split("keys=").skip(1).map(|rest| rest[..1].parse::<u32>().unwrap());
        assert_eq!(keys.sum::<u32>(), 3);
        client.check("CONFIG RESETSTAT", "OK");
        assert!(!client.text("INFO everything").contains("mset"));
    });
}

#[test]
fn slow_commands_are_kept_short_and_without_passwords() {
    on_every_setup_of(with_debug(), |server| {
        let mut client = server.client();
        client.pipeline([
            "CLIENT SETNAME sloth",
            "CONFIG SET latency-monitor-threshold 10",
            "DEBUG SLEEP 0.02",
        ]);
        assert!(show(&client.call("SLOWLOG GET")).contains("DEBUG"));
        assert!(show(&client.call("LATENCY LATEST")).contains("command"));
        client.check("CONFIG SET slowlog-log-slower-than 0 slowlog-entry-max-argc 4", "OK");
        client.pipeline([
            "AUTH hunter2",
            "HELLO 2 AUTH me hunter2",
            "CONFIG SET requirepass hunter2 nonsense 1",
        ]);
        client.call(&format!("MGET {} cat fox ant", "k".repeat(130)));
        let log = show(&client.call("SLOWLOG GET -1"));
        for part in ["(redacted)", "(2 more bytes)", "(2 more arguments)", "127.0.0.1:", "sloth"] {
            assert!(log.contains(part), "{log} lacks {part}");
        }
        assert!(!log.contains("hunter2"), "{log}");
        server.check("CONFIG SET slowlog-log-slower-than -1 => OK\nSLOWLOG RESET => OK\nSLOWLOG LEN => 0");
    });
}

#[test]
fn a_monitor_sees_whole_commands_in_their_order() {
    on_every_setup(|server| {
        let (mut monitor, mut client) = (server.client(), server.client());
        monitor.check("MONITOR", "OK");
        client.pipeline([
            "MSET cat \"a\\r\\n\" fox b",
            "CONFIG GET port",
            "AUTH hunter2",
            "MULTI",
            "GET ant",
            "EXEC",
        ]);
        client.call("EVAL 'redis.call(\"GET\", \"elk\")' 0");
        let lines: Vec<_> = monitor
            .read_many(7)
            .iter()
            .map(|line| match line {
                slotwise_testkit::Frame::Status(text) => String::from_utf8_lossy(text).into_owned(),
                other => panic!("{} is not a line", show(other)),
            })
            .collect();
        let parts = [
            r#""MSET" "cat" "a\r\n" "fox" "b""#,
            r#""AUTH" "(redacted)""#,
            "MULTI",
            "ant",
            "EXEC",
            "EVAL",
            r#"lua] "GET""#,
        ];
        assert!(lines.iter().zip(parts).all(|(line, part)| line.contains(part)), "{lines:?}");
        monitor.send("RESET");
        while show(&monitor.read()) != "RESET" {}
        client.call("GET cat");
        assert_reply(&monitor.call("PING"), "PONG", "no more lines");
    });
}
