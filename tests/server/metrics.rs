//! The metrics port.

use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use rustix::fs::{CWD, Mode, mkfifoat};
use slotwise_testkit::{Launch, PATIENCE, Server, wait_for, wait_until};

use crate::slotwise;

fn with_metrics(launch: &Launch, server: &Server) -> Launch {
    launch.clone().set("metrics-port", server.port() + 1)
}

fn start(launch: &Launch) -> Server {
    let mut server = launch.spawn();
    server.restart_as(with_metrics(launch, &server));
    server
}

fn connect(server: &Server) -> TcpStream {
    let stream = wait_for("the port", || TcpStream::connect((Ipv4Addr::LOCALHOST, server.port() + 1)).ok());
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

/// The status and the body.
fn read_response(mut stream: TcpStream) -> (u16, String) {
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").expect("a response has a head");
    (head.split(' ').nth(1).unwrap().parse().unwrap(), body.into())
}

fn send(server: &Server, request: &str) -> (u16, String) {
    let mut stream = connect(server);
    stream.write_all(request.as_bytes()).unwrap();
    read_response(stream)
}

fn get(server: &Server, path: &str) -> (u16, String) {
    send(server, &format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n"))
}

#[test]
fn metrics_follow_info_and_hold_no_secrets() {
    for launch in slotwise().set("requirepass", "hunter2").setups() {
        let server = start(&launch);
        server.check(
            r#"
            AUTH hunter2                                      => OK
            MSET secret-key 1 other 2                         => OK
            GET secret-key                                    => 1
            LPOP secret-key                                   => -WRONGTYPE...
            EVAL "return redis.error_reply('a\"}secret x')" 0 => -a...
            "#,
        );
        let (status, page) = get(&server, "/metrics?ignored");
        assert_eq!(status, 200);
        for line in [
            "# TYPE slotwise_keyspace_hits_total counter",
            "slotwise_keyspace_hits_total 1.0",
            "# TYPE slotwise_used_memory gauge",
            r#"slotwise_db_keys{db="0"} 2.0"#,
            r#"slotwise_command_calls_total{command="mset"} 1.0"#,
            r#"slotwise_error_count_total{code="WRONGTYPE"} 1.0"#,
            "# TYPE slotwise_shard_busy_usec_total counter",
        ] {
            assert!(page.lines().any(|other| other == line), "no {line} in\n{page}");
        }
        assert!(!page.contains("hunter2") && !page.contains("secret"), "{page}");

        server.check("AUTH hunter2 => OK\nDEL other => 1");
        assert!(get(&server, "/metrics").1.contains("slotwise_db_keys{db=\"0\"} 1.0\n"));
    }
}

#[test]
fn the_port_is_off_by_default_and_shared_with_nothing() {
    let mut server = slotwise().start();
    server.check("CONFIG GET metrics-port => [metrics-port 0]");
    assert!(!server.log().contains("metrics"));

    server.restart_as(with_metrics(&slotwise(), &server));
    let port = server.port();
    let endpoints = format!("tcp 127.0.0.1:{port}, metrics 127.0.0.1:{}\n", port + 1);
    wait_until("the addresses in the log", || server.log().contains(&endpoints));

    server.respawn_as(with_metrics(&slotwise(), &server).set("shard-ports", "yes"));
    server.assert_refuses_to_start(&["metrics-port", "is also"]);
    server.respawn_as(with_metrics(&slotwise(), &server).set("port", 0));
    server.assert_refuses_to_start(&["not listen anywhere"]);
}

#[test]
fn wrong_requests_are_refused() {
    let server = start(&slotwise());
    let long = format!("GET /health HTTP/1.1\r\nCookie: {}\r\n\r\n", "x".repeat(9000));
    let many = format!("GET /health HTTP/1.1\r\n{}\r\n", "A: b\r\n".repeat(65));
    for (request, status) in [
        ("GET /<b> HTTP/1.1\r\n\r\n", 404),
        ("POST /metrics HTTP/1.1\r\nContent-Length: 3\r\n\r\n<b>", 405),
        ("*1\r\n$4\r\nPING\r\n", 400),
        (&long, 431),
        (&many, 431),
    ] {
        let response = send(&server, request);
        assert!(response.0 == status && !response.1.contains("<b>"), "{response:?}");
    }
    assert_eq!(send(&server, "HEAD /metrics HTTP/1.0\r\n\r\n"), (200, String::new()));
}

#[test]
fn idle_and_slow_scrapers_keep_nobody_out() {
    let server = start(&slotwise());
    let crowd = (0..40).map(|_| {
        let idle = connect(&server);
        assert_eq!(get(&server, "/health"), (200, "ok\n".into()));
        idle
    });
    let crowd: Vec<_> = crowd.collect();

    let mut slow = connect(&server);
    slow.write_all(b"GET /hea").unwrap();
    assert_eq!(get(&server, "/metrics").0, 200);
    slow.write_all(b"lth HTTP/1.1\r\n\r\n").unwrap();
    assert_eq!(read_response(slow).0, 200);
    assert_eq!(server.client().info("rejected_connections"), "0");

    // The first have lost their places, and the rest run out of time.
    for mut idle in crowd {
        assert_eq!(idle.read(&mut [0]).unwrap(), 0);
    }
}

#[test]
fn health_fails_while_a_script_holds_the_shards() {
    let server = start(&slotwise().set("shards", 2).set("busy-reply-threshold", 10));
    let mut looper = server.client();
    looper.send(r#"EVAL "redis.call('dbsize') while true do end" 0"#);
    wait_until("a failing check", || get(&server, "/health").0 == 503);
    server.check("SCRIPT KILL => OK");
    wait_until("a passing check", || get(&server, "/health").0 == 200);
}

#[test]
fn a_stuck_core_fails_both_pages() {
    let server = start(&slotwise().set("shards", 2).set("enable-debug-command", "yes"));
    let mut sleeper = server.client();
    sleeper.send("DEBUG SLEEP 600");
    wait_until("a failing scrape", || get(&server, "/metrics").0 == 503);
    assert_eq!(get(&server, "/health"), (503, "core 0 is stuck\n".into()));
}

#[test]
fn health_fails_while_loading() {
    let mut server = slotwise().start();
    server.kill();
    // Opening a pipe waits for a writer, and none comes.
    let snapshot = server.dir().join("dump.rdb");
    mkfifoat(CWD, &snapshot, Mode::RWXU).unwrap();
    server.respawn_as(with_metrics(&slotwise(), &server));
    assert_eq!(get(&server, "/health"), (503, "loading\n".into()));
    let (_, page) = get(&server, "/metrics");
    assert!(
        page.contains("\nslotwise_loading 1.0\n") && page.contains("\nslotwise_loading_eta_seconds 1.0\n")
    );

    fs::remove_file(snapshot).unwrap();
    server.restart();
    assert_eq!(get(&server, "/health").0, 200);
}
