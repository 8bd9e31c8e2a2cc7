//! slotwise-cli in a pipe.

use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::{fs, thread};

use slotwise_testkit::PATIENCE;

use crate::slotwise;

pub const CLI: &str = env!("CARGO_BIN_EXE_slotwise-cli");

fn cli(port: u16, args: &str) -> Command {
    let mut command = Command::new("timeout");
    command.args([&PATIENCE.as_secs().to_string(), CLI, "-p", &port.to_string()]);
    command.args(args.split_whitespace()).env_remove("REDISCLI_AUTH");
    command
}

/// Returns the exit status, and standard output followed by standard error.
fn run(command: &mut Command, input: &str) -> (i32, String) {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    file.rewind().unwrap();
    let output = command.stdin(file).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn expect(port: u16, args: &str, input: &str, status: i32, part: &str) {
    let (actual, printed) = run(&mut cli(port, args), input);
    assert!(actual == status && printed.contains(part), "{args}: status {actual}, {printed:.500}");
}

/// A server that answers one request on each of its connections with what `reply` makes of its port.
fn mock(reply: impl Fn(u16) -> String) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let reply = reply(port);
    thread::spawn(move || {
        for mut stream in listener.incoming().take(20).flatten() {
            let _ = stream.read(&mut [0; 1024]).and_then(|_| stream.write_all(reply.as_bytes()));
        }
    });
    port
}

#[test]
fn credentials_and_databases() {
    let server = slotwise().start();
    let port = server.port();
    server.client().check("CONFIG SET requirepass p@ss", "OK");
    expect(port, "-e PING", "", 1, "NOAUTH");
    expect(port, &format!("-u redis://default:p%40ss@127.0.0.1:{port}/2 SET k 1"), "", 0, "OK\nWarning");
    assert_eq!(run(cli(port, "-n 2 GET k").env("REDISCLI_AUTH", "p@ss"), ""), (0, "1\n".into()));
    expect(port, "-n 2", "AUTH p@ss\nGET k\n", 0, "OK\n1\n");
    expect(port, "-a p@ss -n 99 FLUSHALL", "", 1, "SELECT 99 failed");
    expect(port, "-a p@ss -n 2 --scan", "", 0, "k\n");
}

#[test]
fn reconnects_but_not_inside_a_transaction() {
    let server = slotwise().start();
    let hang_up = "CLIENT KILL TYPE normal SKIPME no\nPING\n";
    expect(server.port(), "", &format!("SELECT 1\nSET k v\n{hang_up}GET k\n"), 1, "\nv\n");
    let (status, printed) = run(&mut cli(mock(|_| "+OK\r\n".into()), ""), "MULTI\nINCR a\nINCR b\nEXEC\n");
    assert_eq!((status, printed.matches("OK").count()), (1, 1));
}

#[test]
fn redirections_are_followed_up_to_a_limit() {
    let server = slotwise().start();
    let moved = mock(|_| format!("-MOVED 7 :{}\r\n", server.port()));
    expect(moved, "PING", "", 0, "MOVED 7");
    expect(moved, "-c", "PING\n", 0, &format!("slot [7] located at 127.0.0.1:{}\nPONG\n", server.port()));
    expect(mock(|_| format!("-ASK 7 127.0.0.1:{}\r\n", server.port())), "-c PING", "", 0, "PONG");
    expect(mock(|port| format!("-MOVED 7 :{port}\r\n")), "-c PING", "", 1, "More than 16 redirections");
}

#[test]
fn replies_cannot_steer_the_terminal() {
    let port = mock(|_| "*4\r\n+\x1b[2J\r\n-\x1b[2J\r\n=8\r\ntxt:\x1b[2J\r\n,\x1b[2J\r\n".into());
    for args in ["--no-raw PING", "--no-raw INFO", "--csv PING", "-2 --json PING"] {
        let (_, printed) = run(&mut cli(port, args), "");
        assert_eq!((printed.matches("[2J").count(), printed.contains('\x1b')), (4, false), "{args}");
    }
    expect(mock(|_| "HTTP/1.1 400".into()), "PING", "", 1, "Protocol error");
}

#[test]
fn bulk_loads_and_views() {
    let server = slotwise().set("shards", 2).start();
    let port = server.port();
    expect(port, "--pipe", &"RPUSH list element\r\n".repeat(50_000), 0, "errors: 0, replies: 50000\n");
    assert_eq!(run(&mut cli(port, "LRANGE list 0 -1"), ""), (0, "element\n".repeat(50_000)));
    expect(port, "--pipe --pipe-timeout 0.1", "*2\r\n$3\r\nGET\r\n$999\r\n", 1, "No replies for 0.1 seconds");
    expect(port, "--stat -r 2 -i 0.01", "", 0, "connections          \n1          ");
    expect(port, "--top -r 1 -i 0.01", "", 0, "keys    memory\n    0 ");
    expect(port, "--latency --json -i 0.01", "", 0, "{\"min\": ");
}

#[test]
fn streams_are_printed_as_they_come() {
    let server = slotwise().start();
    for (args, ready) in [("SUBSCRIBE news", "1"), ("-3 SUBSCRIBE news", "1"), ("MONITOR", "OK")] {
        let mut child =
            cli(server.port(), args).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert!(lines.any(|line| line == ready));
        let mut client = server.client();
        client.call("PUBLISH news hello");
        assert!(lines.any(|line| line.contains("hello")));
        client.pipeline(["CLIENT KILL TYPE pubsub", "CLIENT KILL TYPE normal"]);
        assert_eq!(child.wait().unwrap().code(), Some(1));
    }
}

#[test]
fn tls_is_verified_unless_waived() {
    let folder = tempfile::tempdir().unwrap();
    let [cert, key] = ["cert.pem", "key.pem"].map(|name| folder.path().join(name).display().to_string());
    let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    fs::write(&cert, made.cert.pem()).unwrap();
    fs::write(&key, made.signing_key.serialize_pem()).unwrap();
    let launch = slotwise().set("tls-cert-file", &cert).set("tls-key-file", &key);
    let server = launch.set("tls-ca-cert-file", &cert).start();
    let port = server.port() + 20;
    server.client().check(&format!("CONFIG SET tls-port {port}"), "OK");

    let member = format!("--tls --cert {cert} --key {key}");
    let trusting = format!("{member} --cacert {cert} --sni localhost");
    let large = "x".repeat(5_000_000);
    expect(port, &format!("{trusting} -x ECHO"), &large, 0, &large);
    expect(port, &format!("{member} --sni localhost PING"), "", 1, "Could not negotiate");
    expect(port, &format!("{member} --cacert {cert} PING"), "", 1, "not valid for name");
    expect(port, &format!("{member} --insecure PING"), "", 0, "PONG");
    expect(port, "--tls --insecure PING", "", 1, "Error: ");
    expect(port, &format!("--cacert {cert} PING"), "", 1, "need --tls");
}
