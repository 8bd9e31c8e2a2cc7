//! slotwise-cli and redis-cli print the same bytes for the same commands.

use std::io::{Seek, Write};
use std::path::Path;

use slotwise_testkit::{Peer, Server};

use crate::programs::limited;

const COMMANDS: &str = r#"
SET binary "a\x00\xff\x1b\a\b\x0c\t\r\n\"\\\x7f é"
GET binary
GET missing
LPUSH binary x
2 INCR counter
RPUSH list 1 2 3 4 5 6 7 8 9 10 ""
LRANGE list 0 -1
KEYS none
HSET hash a 1 b 2
HGETALL hash
HGETALL missing
SADD set 1 2
SMEMBERS set
SMEMBERS missing
ZADD scores 1.5 a inf b
ZRANGE scores 0 -1 WITHSCORES
XADD stream 1-1 field value
XREAD STREAMS stream 0
XREAD STREAMS missing 0
COMMAND DOCS SET
EVAL "return {1,{2,{3,{}},{err='E no'}},{ok='yes'},{map={[1]={map={a={1}}}}},{map={k={1,2}}}}" 0
DEBUG PROTOCOL true
DEBUG PROTOCOL false
DEBUG PROTOCOL map
DEBUG PROTOCOL verbatim
DEBUG PROTOCOL push
INFO keyspace
GET "unbalanced
MULTI
SELECT 2
GET binary
EXEC
CLIENT TRACKING ON
GET watched
SET watched 1
PING
SUBSCRIBE a b
PING
UNSUBSCRIBE a b
"#;

#[track_caller]
fn assert_same(server: &Server, args: &str, input: &str) {
    let run = |program: &Path| {
        server.client().pipeline(["FLUSHALL", "SET only 1"]);
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_bytes()).unwrap();
        file.rewind().unwrap();
        let mut command = limited(program);
        command.args(["-p", &server.port().to_string()]).args(args.split_whitespace());
        let output = command.current_dir(server.dir()).stdin(file).output().unwrap();
        (output.stdout.escape_ascii().to_string(), String::from_utf8(output.stderr), output.status.code())
    };
    assert_eq!(run(env!("CARGO_BIN_EXE_slotwise-cli").as_ref()), run(&Peer::Redis.tool("cli")), "{args}");
}

#[test]
fn every_reply_in_every_style() {
    let server = Peer::Redis.launch().set("enable-debug-command", "yes").start();
    for protocol in ["", "-2", "-3", "-3 --show-pushes yes"] {
        for style in ["", "--raw", "--no-raw", "--csv", "--json", "-d , -D ;"] {
            assert_same(&server, &format!("{protocol} {style}"), COMMANDS);
        }
        // Here redis-cli leaves a double quote unescaped, which is not JSON.
        assert_same(&server, &format!("{protocol} --quoted-json"), &COMMANDS.replace("\\\"", ""));
    }
}

#[test]
fn options_and_exit_statuses() {
    let server = crate::slotwise().start();
    std::fs::write(server.dir().join("script.lua"), "return {KEYS, ARGV}").unwrap();
    for args in [
        "-r 3 -i 0.01 INCRBY n -2",
        "-n 1 DBSIZE",
        "-x ECHO",
        "-X tag ECHO tag",
        "-X tag ECHO other",
        "GET",
        "-e GET",
        "-a wrong PING",
        "--name me CLIENT GETNAME",
        "--csv --raw ECHO --json",
        "--no-raw --eval script.lua a b , c ,",
        "--eval missing.lua",
        "--scan",
        "--scan --no-raw --pattern o* --count 1000",
        "--pipe",
        "-s missing.sock PING",
    ] {
        assert_same(&server, args, "PING\r\n*1\r\n$3\r\nGET\r\n");
    }
}
