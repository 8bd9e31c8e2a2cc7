//! `slotwise-check` on the files of real servers.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use slotwise_testkit::{Checker, Contents, Launch, Ledger, Server, encode_request, key_on_shard, wait_until};

use crate::slotwise;

const TOOL: Checker = Checker(env!("CARGO_BIN_EXE_slotwise-check"));

fn logging() -> Launch {
    slotwise().set("shards", 4).set("appendonly", "yes").set("appendfsync", "always")
}

fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.file_name().unwrap().into(), fs::read(path).unwrap())).collect()
}

fn position(bytes: &[u8], text: &str) -> Option<usize> {
    bytes.windows(text.len()).position(|window| window == text.as_bytes())
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn commands(lines: &[&str]) -> Vec<u8> {
    let mut log = Vec::new();
    lines.iter().for_each(|line| encode_request(&mut log, &line.split(' ').collect::<Vec<_>>()));
    log
}

/// Puts the export in the place of the data, as the manual says.
fn start_from_export(server: &mut Server, launch: Launch) {
    let aside = tempfile::tempdir_in(server.dir()).unwrap();
    for name in ["appendonlydir", "dump.rdb"].into_iter().filter(|name| server.dir().join(name).exists()) {
        fs::rename(server.dir().join(name), aside.path().join(name)).unwrap();
    }
    fs::rename(server.dir().join("undo.aof"), server.dir().join("appendonly.aof")).unwrap();
    server.restart_as(launch);
}

#[test]
fn a_snapshot_is_counted_and_its_damage_placed() {
    let server = slotwise().set("rdbcompression", "no").start();
    let mut client = server.client();
    client.pipeline((0..20_000).map(|number| format!("SET key:{number} value")));
    client.call_args(&["SET", "big\x1b[2J\n", &"x".repeat(100_000), "EX", "90000"]);
    client.pipeline(["SELECT 3", "SADD twin1 a", "SADD twin2 b", "HSET hash f v", "SAVE"]);
    let expected =
        ["Keys: 20004", "0 string 20001 1", "3 set 2 0", "3 hash 1 0", r#""big\x1b[2J\n""#, "Sound"];
    TOOL.check(&server, ".", 0, &expected);

    let path = server.dir().join("dump.rdb");
    let good = fs::read(&path).unwrap();
    let start = position(&good, "\x04hash").unwrap() - 1;
    fs::write(&path, &good[..start + 8]).unwrap();
    TOOL.check(
        &server,
        "dump.rdb --fix --yes",
        1,
        &[&format!("key \"hash\" at byte {start}"), "cannot repair"],
    );
    let mut twins = good.clone();
    twins[position(&good, "twin2").unwrap() + 4] = b'1';
    fs::write(&path, &twins).unwrap();
    TOOL.check(&server, "dump.rdb", 1, &["checksum"]);
    edit(&path, |bytes| bytes[good.len() - 8..].fill(0));
    TOOL.check(&server, "dump.rdb", 1, &["twin1", "appears twice"]);
    TOOL.check(&server, "missing", 2, &["missing"]);
    TOOL.check(&server, "--list .", 2, &["Usage: slotwise-check <PATH> [OPTIONS]"]);
    TOOL.check(&server, ". --export x", 2, &["need an append-only log"]);
}

#[test]
fn a_repair_asks_keeps_a_copy_and_waits_for_the_server_to_stop() {
    let mut server = logging().start();
    server.check(
        "MSET cat 1 elk 1 fox 1 => OK\nMSET cat spoilt elk 2 fox 2 => OK\nMSET cat 3 elk 3 fox 3 => OK",
    );
    TOOL.check(&server, ".", 0, &["Keys: 3"]);
    TOOL.check(&server, ". --fix --yes", 2, &["running server"]);
    server.kill();
    let folder = server.dir().join("appendonlydir");
    let (name, at) = files_in(&folder)
        .into_iter()
        .find_map(|(name, bytes)| Some((name, position(&bytes, "spoilt")?)))
        .unwrap();
    edit(&folder.join(&name), |bytes| bytes[at] ^= 1);
    server.respawn_as(logging());
    server.assert_refuses_to_start(&["slotwise-check --fix"]);

    let damaged = files_in(&folder);
    let segment = Path::new("appendonlydir").join(&name);
    for path in [".", "appendonlydir", "appendonlydir/appendonly.aof.slotwise", segment.to_str().unwrap()] {
        TOOL.check(&server, path, 1, &[name.to_str().unwrap(), "block at byte", "rounds: at least 2"]);
    }
    TOOL.check(&server, ". --export x", 1, &["--fix"]);
    TOOL.check(&server, ". --fix", 1, &["Nothing was changed"]);
    assert!(files_in(&folder) == damaged && !server.dir().join("x").exists());

    // What a repair that was killed may leave.
    fs::create_dir(server.dir().join("appendonlydir.before-fix.partial")).unwrap();
    fs::write(server.dir().join("appendonlydir.before-fix.partial").join(&name), "half").unwrap();
    assert_eq!(TOOL.run(&server, ". --fix", "y\n").0, Some(0));
    assert!(files_in(&server.dir().join("appendonlydir.before-fix-1")) == damaged);
    TOOL.check(&server, ".", 0, &["Sound"]);
    server.restart_as(logging().set("aof-load-truncated", "no"));
    server.check("MGET cat elk fox => [1 1 1]\nSET fox 4 => OK");
    server.restart();
    server.check("MGET cat elk fox => [1 1 4]");
}

#[test]
fn any_damage_to_segments_is_repaired_to_whole_transactions() {
    let launch = logging().set("appendfsync", "no").set("aof-load-truncated", "no");
    let mut server = launch.start();
    let ledger = Ledger::open(&server);
    server.client().check("BGREWRITEAOF", "\"Background append only file rewriting started\"");
    server.client().await_rewrite();
    for _ in 0..2 {
        ledger.write_during(&mut server, |_| ledger.await_entries(40));
        server.stop();
        server.restart();
    }
    server.kill();
    let (folder, mut rng) = (server.dir().join("appendonlydir"), fastrand::Rng::with_seed(1));
    let good = files_in(&folder);
    let segments = good
        .iter()
        .filter(|(name, bytes)| name.extension().unwrap_or_default() == "aof" && !bytes.is_empty());
    for (name, _) in segments {
        fs::remove_dir_all(&folder).and_then(|()| fs::create_dir(&folder)).unwrap();
        good.iter().for_each(|(name, bytes)| fs::write(folder.join(name), bytes).unwrap());
        edit(&folder.join(name), |bytes| match rng.usize(..bytes.len()) {
            at if rng.bool() => bytes[at] ^= 0x40,
            at => bytes.truncate(at),
        });
        TOOL.check(&server, ". --fix --yes", 0, &["DAMAGED", "Repaired"]);
        server.restart();
        ledger.audit(&server, Default::default());
        server.kill();
    }
}

#[test]
fn a_redis_log_is_cut_before_the_transaction_that_is_spoilt() {
    let mut server = slotwise().start();
    server.kill();
    let folder = server.dir().join("appendonlydir");
    let whole = commands(&["SET a 1"]);
    let spoilt = [&whole[..], &commands(&["MULTI", "SET a 2"]), b"junk", &commands(&["EXEC"])].concat();
    fs::create_dir(&folder).unwrap();
    for (name, bytes) in [
        (
            "manifest",
            b"file appendonly.aof.1.incr.aof seq 1 type i\nfile appendonly.aof.2.incr.aof seq 2 type i\n"
                .to_vec(),
        ),
        ("1.incr.aof", spoilt.clone()),
        ("2.incr.aof", commands(&["SET b 3"])),
    ] {
        fs::write(folder.join(format!("appendonly.aof.{name}")), bytes).unwrap();
    }
    server.respawn_as(logging());
    server.assert_refuses_to_start(&["slotwise-check --fix"]);
    let places = [
        format!("no command at byte {}", position(&spoilt, "junk").unwrap()),
        format!("from byte {}", whole.len()),
    ];
    TOOL.check(&server, ". --fix --yes", 0, &[&places[0], &places[1], "later files", "Repaired"]);
    server.restart();
    server.check("MGET a b => [1 nil]");

    fs::write(server.dir().join("headless.aof"), "rEDIS0011").unwrap();
    TOOL.check(&server, "headless.aof --fix --yes", 1, &["at byte 0", "cannot repair"]);
    fs::write(server.dir().join("failing"), commands(&["SET a 1", "LPUSH a x", "SET b 1"])).unwrap();
    TOOL.check(
        &server,
        "failing --fix --yes",
        1,
        &[&format!("at byte {}:", whole.len()), "WRONGTYPE", "cannot repair"],
    );
}

#[test]
fn a_redis_log_that_was_taken_over_is_left_alone() {
    let mut server = slotwise().start();
    fs::write(server.dir().join("appendonly.aof"), commands(&["SET a 1", "MULTI", "SET a 2"])).unwrap();
    server.restart_as(logging());
    TOOL.check(&server, ".", 0, &["Keys: 1"]);
    TOOL.check(&server, "appendonly.aof --fix --yes", 2, &["cut short", "has replaced this one"]);
}

#[test]
fn a_flushall_is_undone() {
    let launch = logging().set("save", "3600 1");
    let mut server = launch.start();
    server.check(
        "SET early 1 => OK\nFLUSHALL => OK\nMSET cat 1 elk 2 => OK\nSELECT 5 => OK\nRPUSH list a b => 2",
    );
    let expected = Contents::of(&server);
    server.client().pipeline(["MULTI", "SET cat half", "FLUSHALL", "EXEC", "SET later 1"]);
    server.check("CONFIG SET auto-aof-rewrite-percentage 0 => OK");
    server.client().send("SHUTDOWN NOSAVE");
    server.wait_for_exit();

    assert_eq!(TOOL.check(&server, ". --list", 0, &[]).matches("FLUSHALL").count(), 2);
    TOOL.check(&server, ". --list rpush", 0, &[r#"5 RPUSH "list" "a" "b""#]);
    TOOL.check(&server, ". --export undo.aof --before flushdb", 2, &["has no flushdb"]);
    TOOL.check(&server, ". --export undo.aof --before flushall", 0, &["Left out round"]);
    TOOL.check(&server, ". --export undo.aof", 2, &["exists already"]);
    TOOL.check(&server, "undo.aof", 0, &["Keys: 3"]);
    start_from_export(&mut server, launch);
    Contents::of(&server).assert_same(&expected, "after the undoing");
    fs::remove_file(server.dir().join("appendonly.aof")).unwrap();
    server.restart();
    Contents::of(&server).assert_same(&expected, "from the new log");
}

#[test]
fn an_export_stops_at_a_time_or_a_round() {
    let server = logging().start();
    let mut client = server.client();
    for key in ["a", "b", "c"] {
        client.check(&format!("SET {key} 1"), "OK");
        let written = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis();
        wait_until("the clock", || std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() > written + 1);
    }
    let listing = TOOL.check(&server, ". --list SET", 0, &[]);
    let second: Vec<_> = listing.lines().nth(2).unwrap().split_whitespace().collect();
    TOOL.check(&server, &format!(". --export round.aof --before-round {}", second[0]), 0, &[]);
    TOOL.check(&server, "round.aof", 0, &["Keys: 1"]);
    TOOL.check(&server, &format!(". --export time.aof --until {}", second[1]), 0, &[]);
    TOOL.check(&server, "time.aof", 0, &["Keys: 2"]);
    TOOL.check(&server, ". --export x --until 1000", 2, &["only to its base"]);
    TOOL.check(&server, ". --export x --before-round 0", 2, &["already holds"]);
    TOOL.check(&server, ". --export x --before-round 9999", 2, &["ends with round"]);
    TOOL.check(&server, ". --export x --until noon", 2, &["Unix seconds"]);
    TOOL.check(&server, ". --until 1000", 2, &["--export"]);
}

#[test]
fn an_export_names_the_keys_that_a_shard_flushed() {
    let launch = logging().set("shard-ports", "yes");
    let mut server = launch.start();
    let [kept, flushed] = [0, 1].map(|shard| key_on_shard("key", shard, 4));
    server.check(&format!("MSET {kept} 1 {flushed} 1 => OK\nSELECT 1 => OK\nSET {flushed} 2 => OK"));
    server.shard_client(1).pipeline([
        format!("SET {{{flushed}}}a 1"),
        "FLUSHALL".into(),
        format!("SET {{{flushed}}}b 1"),
    ]);
    let expected = Contents::of(&server);
    server.kill();
    TOOL.check(&server, ". --list", 0, &["TRIMSLOTS"]);
    TOOL.check(&server, ". --export undo.aof", 0, &[]);
    assert_eq!(position(&fs::read(server.dir().join("undo.aof")).unwrap(), "TRIMSLOTS"), None);
    start_from_export(&mut server, launch);
    Contents::of(&server).assert_same(&expected, "the export");
}
