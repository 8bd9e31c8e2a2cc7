//! The programs with which operators watch a server.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::{Child, Command, Stdio};

use slotwise_testkit::{PATIENCE, Peer, Server, peer_file, wait_for};

use crate::programs::{limited, succeed};
use crate::slotwise;

/// A program that runs until it is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).expect("cannot end the program");
    }
}

fn filled_server() -> Server {
    let launch = slotwise().set("shards", 4).set("maxmemory-policy", "allkeys-lfu").set("lfu-log-factor", 0);
    let server = launch.set("slowlog-log-slower-than", 0).start();
    let mut client = server.client();
    client.pipeline((0..200).map(|n| format!("SET key:{n} v EX 1000")));
    client.pipeline(["SETRANGE long 4999 x", "RPUSH list a b c", "HSET hash a 1", "SADD set a b"]);
    client.pipeline(["ZADD ranks 1 a", "XADD stream * a 1", "LPOP hash"]);
    client.pipeline(["GET key:7"; 50]);
    server
}

fn address_flags(server: &Server) -> [String; 4] {
    ["-h".into(), "127.0.0.1".into(), "-p".into(), server.port().to_string()]
}

#[test]
fn redis_cli_finds_big_and_hot_keys() {
    let server = filled_server();
    let modes: [(&str, &[&str]); 4] = [
        ("--bigkeys", &["Sampled 206 keys", r#"found "long" has 5000 bytes"#, r#"found "list" has 3 items"#]),
        ("--memkeys", &["Sampled 206 keys", r#"string found "long" has 5"#, r#"stream found "stream""#]),
        ("--hotkeys", &["Sampled 206 keys", "hot key found with counter: 5", r#"keyname: "key:7""#]),
        ("--keystats", &["Top 10 key sizes", r#""long""#]),
    ];
    for (mode, parts) in modes {
        let printed = succeed(limited(&Peer::Redis.tool("cli")).args(address_flags(&server)).arg(mode));
        assert!(parts.iter().all(|part| printed.contains(part)) && !printed.contains("Warning"), "{printed}");
    }
}

#[test]
fn redis_cli_shows_rolling_statistics() {
    let server = filled_server();
    let mut cli = Command::new(Peer::Redis.tool("cli"));
    cli.args(address_flags(&server)).args(["--stat", "-i", "0.01"]).stdout(Stdio::piped());
    let mut cli = Running(cli.spawn().unwrap());
    let row = BufReader::new(cli.0.stdout.take().unwrap()).lines().nth(2).unwrap().unwrap();
    let [keys, memory, clients, blocked, ..] = row.split_whitespace().collect::<Vec<_>>()[..] else {
        panic!("{row}")
    };
    assert!(keys == "206" && memory.ends_with(['K', 'M']) && clients != "0" && blocked == "0", "{row}");
}

#[test]
fn the_redis_exporter_scrapes_without_errors() {
    let server = filled_server();
    let (port, log) = (server.port() + 1, server.dir().join("exporter.log"));
    let mut exporter = Command::new(peer_file("exporter/usr/bin/prometheus-redis-exporter"));
    exporter.env_clear().stderr(File::create(&log).unwrap());
    exporter.arg(format!("-redis.addr=redis://{}", server.address()));
    exporter.arg(format!("-web.listen-address=127.0.0.1:{port}"));
    exporter.args([
        "-check-keys=l*",
        "-check-streams=stream",
        "-export-client-list",
        "-include-config-metrics",
    ]);
    let _exporter = Running(exporter.spawn().unwrap());

    let mut stream = wait_for("the exporter", || TcpStream::connect((Ipv4Addr::LOCALHOST, port)).ok());
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    let mut page = String::new();
    stream.read_to_string(&mut page).unwrap();
    for start in [
        "redis_up 1",
        r#"redis_exporter_last_scrape_error{err=""} 0"#,
        r#"redis_db_keys{db="db0"} 206"#,
        r#"redis_db_keys_expiring{db="db0"} 200"#,
        r#"redis_commands_total{cmd="get"} 50"#,
        r#"redis_errors_total{err="WRONGTYPE"} 1"#,
        r#"redis_key_size{db="db0",key="list"} 3"#,
        r#"redis_stream_length{db="db0",stream="stream"} 1"#,
        "redis_connected_client",
        "redis_latency_percentiles_usec{",
        "redis_memory_used_bytes ",
        "redis_slowlog_length 128",
    ] {
        assert!(page.lines().any(|line| line.starts_with(start)), "no {start} in\n{page}");
    }
    let log = fs::read_to_string(log).unwrap();
    assert!(log.lines().all(|line| line.contains("level=info")), "{log}");
}
