//! `slotwise-check` reads and repairs Redis's files, and Redis loads what it exports.

use std::fs;
use std::process::Command;

use slotwise_testkit::{Checker, Churn, Contents, Ledger, Peer, Server};

use crate::journal::{assert_replayed_cleanly, load, logging};
use crate::slotwise;

const TOOL: Checker = Checker(env!("CARGO_BIN_EXE_slotwise-check"));
const LIBRARY: &str = "#!lua name=lib\nredis.register_function('one', function() return 1 end)";

fn export(server: &Server, stop: &str) -> Vec<u8> {
    TOOL.check(server, format!(". --export out.aof {stop}").trim(), 0, &[]);
    let path = server.dir().join("out.aof");
    let verdict = Command::new(Peer::Redis.tool("check-aof")).arg(&path).output().unwrap();
    assert!(verdict.status.success(), "{verdict:?}");
    let bytes = fs::read(&path).unwrap();
    fs::remove_file(path).map(|()| bytes).unwrap()
}

#[test]
fn redis_and_slotwise_load_an_export_to_the_same_contents() {
    for mut churn in Churn::each() {
        let mut ours = logging(slotwise()).set("shards", 4).set("shard-ports", "yes").start();
        churn.run(&ours);
        ours.client().call("BGREWRITEAOF");
        ours.client().await_rewrite();
        churn.run(&ours);
        ours.shard_client(2).check("FLUSHALL", "OK");
        ours.client().call_args(&["FUNCTION", "LOAD", LIBRARY]);
        let expected = churn.run(&ours);
        ours.check("SET last 1 => OK\nFLUSHALL => OK\nSET later 1 => OK");
        ours.kill();
        let log = export(&ours, "--before FLUSHALL");
        for server in [load(Peer::Redis.launch(), &log), load(slotwise(), &log)] {
            server.check("DEL last => 1\nFCALL one 0 => 1");
            Contents::of(&server).assert_same(&expected, &churn.name);
            assert_replayed_cleanly(&server, &churn.name);
        }
    }
}

#[test]
fn an_export_that_is_stopped_or_cut_anywhere_has_whole_transactions() {
    let mut ours = logging(slotwise()).set("shards", 4).start();
    let ledger = Ledger::open(&ours);
    ledger.write_during(&mut ours, |_| ledger.await_entries(200));
    ours.kill();
    let listing = TOOL.check(&ours, ". --list INCR", 0, &[]);
    let rounds: Vec<_> = listing.lines().skip(1).filter_map(|line| line.split_whitespace().next()).collect();
    let whole = export(&ours, "");
    for fifth in 1..5 {
        let stopped = export(&ours, &format!("--before-round {}", rounds[rounds.len() * fifth / 5]));
        for log in [&stopped[..], &whole[..stopped.len() + 200]] {
            ledger.audit(&load(Peer::Redis.launch(), log), Default::default());
        }
    }
}

#[test]
fn the_files_of_peers_are_counted_and_repaired() {
    for peer in [Peer::Redis, Peer::Redis7, Peer::Valkey] {
        let mut server =
            logging(peer.launch()).set("appendfsync", "always").set("aof-load-truncated", "no").start();
        server.check("SET a 1 => OK\nRPUSH list x => 1\nSAVE => OK");
        server.client().pipeline(["MULTI", "INCR a", "SET b 2", "EXEC"]);
        TOOL.check(&server, ".", 0, &["Redis log", "Keys: 3", "Snapshot", "Keys: 2"]);
        let path = server.dir().join("appendonlydir/appendonly.aof.1.incr.aof");
        let bytes = fs::read(&path).unwrap();
        fs::write(&path, &bytes[..bytes.len() - 3]).unwrap();
        TOOL.check(&server, "appendonlydir --fix --yes", 2, &["running server"]);
        server.kill();
        TOOL.check(&server, "appendonlydir --fix --yes", 0, &["cut short", "Repaired"]);
        server.restart();
        server.check("MGET a b => [1 nil]");
    }
}
