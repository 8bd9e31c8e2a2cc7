//! Slotwise follows each peer, and each follows Slotwise.

use std::{fs, thread};

use slotwise_testkit::generate::Command;
use slotwise_testkit::{Churn, Contents, Launch, Peer, Server, show, wait_until};

use crate::programs::{limited, succeed};
use crate::slotwise;

const PEERS: [Peer; 3] = [Peer::Redis, Peer::Redis7, Peer::Valkey];
/// Commands and options of Redis 8.8, apart from those of arrays.
const NOT_IN_VALKEY: &str = "XDELEX XACKDEL XNACK XCFGSET XIDMPRECORD IDMP IDMPAUTO KEEPREF DELREF ACKED \
    DIFF DIFF1 ANDOR ONE";
const FIELD_DEADLINES: &str = "HEXPIRE HPEXPIRE HEXPIREAT HPEXPIREAT HSETEX HGETEX";
const LIBRARY: &str = "#!lua name=own\nredis.register_function('seven', function() return 7 end)";

/// Whether the peer can run what Slotwise journals for the command.
fn suits(peer: Peer, command: &Command) -> bool {
    let words: Vec<_> = command.iter().map(|word| String::from_utf8_lossy(word).to_uppercase()).collect();
    let uses = |names: &str| names.split(' ').any(|name| words.iter().any(|word| word == name));
    let is_only_in_redis = uses(NOT_IN_VALKEY)
        || words[0].starts_with("AR")
        || words.windows(2).any(|pair| pair == ["AGGREGATE", "COUNT"]);
    // Redis 7.0 accepts some damaged HyperLogLogs.
    let may_merge_damage = words[0] == "PFMERGE" && !words[1..].iter().all(|key| key.starts_with("SOUND:"));
    match peer {
        Peer::Redis => true,
        Peer::Valkey => !is_only_in_redis,
        Peer::Redis7 => !is_only_in_redis && !uses(FIELD_DEADLINES) && !may_merge_damage,
    }
}

fn prompt(launch: Launch) -> Launch {
    launch.set("repl-diskless-sync-delay", 0)
}

fn ours() -> Launch {
    prompt(slotwise()).set("shards", 3)
}

/// Through files at both ends, or through none.
fn with_disk(launch: Launch, uses_disk: bool) -> Launch {
    let (sync, load) = if uses_disk { ("no", "disabled") } else { ("yes", "swapdb") };
    launch.set("repl-diskless-sync", sync).set("repl-diskless-load", load)
}

/// Keys in two databases, with deadlines, and a consumer that has never been active.
fn fill(server: &Server) {
    let mut client = server.client();
    client.pipeline(["SET text a EX 90000", "RPUSH list a b", "SADD set a 1", "ZADD zset 1.5 a", "SELECT 2"]);
    client.pipeline(["HINCRBYFLOAT hash a 1.5", "XADD log * f v", "XGROUP CREATE log g 0"]);
    client.pipeline(["XREADGROUP GROUP g ann STREAMS log >", "XGROUP CREATECONSUMER log g bob"]);
    assert_eq!(show(&client.call_args(&["FUNCTION", "LOAD", "REPLACE", LIBRARY])), "own");
}

fn failure(replica: &Server) -> Option<String> {
    replica
        .log()
        .lines()
        .find(|line| line.contains("CRITICAL") || line.contains("has failed"))
        .map(Into::into)
}

#[track_caller]
fn assert_follows(replica: &Server, primary: &Server, context: &str) {
    let expected = Contents::shared(primary);
    replica.catch_up_with(primary);
    assert_eq!(failure(replica), None, "{context}");
    Contents::shared(replica).assert_same(&expected, context);
}

/// Runs them all at once, since a peer's sync mostly waits for its timers. Every other one uses the disk.
fn for_each_churn(body: impl Fn(Churn, bool) + Sync) {
    thread::scope(|scope| {
        for (churn, uses_disk) in Churn::each().zip([false, true].into_iter().cycle()) {
            let body = &body;
            scope.spawn(move || body(churn, uses_disk));
        }
    });
}

/// Writes reach the replicas in a snapshot, and then in the stream.
fn churn_around_sync(churn: &mut Churn, peer: Peer, primary: &Server, replicas: &[&Server]) {
    churn.send(primary, |command| suits(peer, command));
    replicas.iter().for_each(|replica| replica.follow(primary));
    // A FLUSHALL makes Redis kill a child that it has yet to reap, and drop that child's replica.
    primary.client().await_info("rdb_bgsave_in_progress", "0");
    churn.send(primary, |command| suits(peer, command));
}

fn follows_us(peer: Peer) {
    for_each_churn(|mut churn, uses_disk| {
        let [primary, replica] =
            [ours().with_low_thresholds(), peer.launch()].map(|launch| with_disk(launch, uses_disk).start());
        churn_around_sync(&mut churn, peer, &primary, &[&replica]);
        assert_follows(&replica, &primary, &churn.name);
        if matches!(peer, Peer::Redis) {
            Contents::of(&replica).assert_same(&Contents::of(&primary), &churn.name);
        }
        assert_eq!(primary.sync_counts(), [1, 0], "{}", churn.name);
    });
}

/// The peer's own replica is the measure: a peer sends some commands that fail, and omits some idle consumers.
fn leads_us(peer: Peer) {
    for_each_churn(|mut churn, uses_disk| {
        let [primary, twin, replica] =
            [prompt(peer.launch()), peer.launch(), ours()].map(|launch| with_disk(launch, uses_disk).start());
        churn_around_sync(&mut churn, peer, &primary, &[&twin, &replica]);
        twin.catch_up_with(&primary);
        replica.catch_up_with(&primary);
        assert_eq!(failure(&replica).filter(|_| failure(&twin).is_none()), None, "{}", churn.name);
        Contents::shared(&replica).assert_same(&Contents::shared(&twin), &churn.name);
        assert_eq!(primary.sync_counts(), [2, 0], "{}", churn.name);
    });
}

#[test]
fn redis_follows_us() {
    follows_us(Peer::Redis);
}

#[test]
fn redis_7_follows_us() {
    follows_us(Peer::Redis7);
}

#[test]
fn valkey_follows_us() {
    follows_us(Peer::Valkey);
}

#[test]
fn we_follow_redis() {
    leads_us(Peer::Redis);
}

#[test]
fn we_follow_redis_7() {
    leads_us(Peer::Redis7);
}

#[test]
fn we_follow_valkey() {
    leads_us(Peer::Valkey);
}

#[test]
fn we_apply_the_writes_that_only_valkey_has() {
    let (valkey, replica) = (prompt(Peer::Valkey.launch()).start(), ours().start());
    replica.follow(&valkey);
    valkey.check(
        "
        MSET a 1 b 1                                => OK
        SET a 2 IFEQ 1 EX 90000                     => OK
        DELIFEQ b 1                                 => 1
        HSETEX h NX EX 90000 FIELDS 2 a 1 b 1       => 1
        HSETEX h XX FXX KEEPTTL FIELDS 1 a 2        => 1
        HSETEX h XX FIELDS 1 c 2                    => 1
        HINCRBYFLOAT h a 0.5                        => 2.5
        MSETEX 2 c 1 d 2 NX EX 90000                => 1
        ",
    );
    assert_follows(&replica, &valkey, "Valkey's own writes");
}

#[test]
fn a_chain_through_us_goes_on_after_its_links_break() {
    for peer in PEERS {
        let [first, middle, last] =
            [prompt(peer.launch()), ours(), peer.launch()].map(|launch| launch.start());
        fill(&first);
        middle.follow(&first);
        last.follow(&middle);
        let mut client = first.client();
        for broken in [&first, &middle] {
            client.pipeline([
                "MULTI",
                "INCR cat",
                "SELECT 3",
                "SET fox 1 EX 90000",
                "SELECT 5",
                "INCR elk",
                "EXEC",
            ]);
            assert_follows(&last, &first, "before the break");
            broken.check("CLIENT KILL TYPE replica => 1");
            client.pipeline(["INCR elk", "SET brief 1 PX 1", "EXPIRE elk 90000"]);
            let script =
                "redis.call('INCR', 'ant') redis.call('SELECT', 7) return redis.call('SADD', 's', 1)";
            client.call_args(&["EVAL", script, "0"]);
            wait_until("the key to expire", || client.integer("EXISTS brief") == 0);
            for replica in [&middle, &last] {
                assert_follows(replica, &first, &format!("{peer:?}"));
            }
        }
        assert_eq!([first.sync_counts(), middle.sync_counts()], [[1, 1]; 2], "{peer:?}");
        last.check("REPLICAOF NO ONE => OK\nFCALL seven 0 => 7");
    }
}

#[test]
fn failover_moves_to_us_and_back_without_a_full_sync() {
    for peer in PEERS {
        let (theirs, ours) = (prompt(peer.launch()).start(), ours().start());
        fill(&theirs);
        ours.follow(&theirs);
        for (old, new) in [(&theirs, &ours), (&ours, &theirs)] {
            let mut client = old.client();
            client.call("INCR moves");
            client.check("WAIT 1 0", "1");
            client.check(&format!("FAILOVER TO 127.0.0.1 {}", new.port()), "OK");
            client.await_info("role", "slave");
            client.await_info("master_link_status", "up");
            client.await_info("master_failover_state", "no-failover");
            fill(new);
            assert_follows(old, new, &format!("{peer:?}"));
        }
        assert_eq!([theirs.sync_counts(), ours.sync_counts()], [[1, 1], [0, 1]], "{peer:?}");
        theirs.check("GET moves => 2");
    }
}

#[test]
fn either_end_resumes_after_its_binary_is_swapped() {
    for peer in PEERS {
        let saving = |launch: Launch| prompt(launch).set("save", "3600 1");
        let [mut primary, mut replica] = [(); 2].map(|()| saving(peer.launch()).start());
        replica.follow(&primary);
        let write = |primary: &Server, replica: &Server| {
            primary.client().pipeline(["SELECT 4", "INCR count", "SET lasting 1 EX 90000"]);
            assert_follows(replica, primary, &format!("{peer:?}"));
        };
        write(&primary, &replica);
        for launch in [ours(), peer.launch()].map(saving) {
            replica.stop();
            replica.restart_as(
                launch.clone().set_all("replicaof", ["127.0.0.1".into(), primary.port().to_string()]),
            );
            let [full, _] = primary.sync_counts();
            write(&primary, &replica);
            assert_eq!(primary.sync_counts()[0], full, "{peer:?}");
            primary.stop();
            primary.restart_as(launch);
            write(&primary, &replica);
            assert_eq!(primary.sync_counts(), [0, 1], "{peer:?}");
        }
    }
}

#[test]
fn a_peer_that_cannot_hold_a_value_never_completes_its_sync() {
    for (peer, write) in [(Peer::Valkey, "ARSET k 0 a"), (Peer::Redis7, "HSETEX k EX 90000 FIELDS 1 a 1")] {
        let (primary, replica) = (ours().start(), with_disk(peer.launch(), false).start());
        primary.check(&format!("{write} => 1"));
        replica.check(&format!("SET old 1 => OK\nREPLICAOF 127.0.0.1 {} => OK", primary.port()));
        wait_until("a second attempt", || primary.sync_counts()[0] > 1);
        replica.check("GET old => 1");
    }
}

#[test]
fn flushing_one_shard_reaches_redis() {
    let (primary, redis) = (ours().set("shard-ports", "yes").start(), Peer::Redis.launch().start());
    redis.follow(&primary);
    primary.client().pipeline((0..5000).map(|number| format!("SET key{number} 1")));
    primary.shard_client(1).check("FLUSHDB", "OK");
    assert!((3000..4000).contains(&primary.client().integer("DBSIZE")));
    assert_follows(&redis, &primary, "after FLUSHDB");
}

#[test]
fn redis_cli_takes_backups_that_lose_nothing() {
    for uses_disk in [false, true] {
        let server = with_disk(ours(), uses_disk).start();
        fill(&server);
        server.client().pipeline([
            "ARSET array 5 a",
            "HSETEX h EX 90000 FIELDS 1 a 1",
            "XADD s IDMPAUTO p * f v",
        ]);
        let restore = |option| {
            let mut redis = Peer::Redis.launch().start();
            let (path, port) = (redis.dir().join("dump.rdb"), server.port().to_string());
            succeed(limited(&Peer::Redis.tool("cli")).args(["-p", &port, option]).arg(&path));
            succeed(limited(&Peer::Redis.tool("check-rdb")).arg(&path));
            redis.restart();
            redis.check("FCALL seven 0 => 7");
            (redis, fs::read(path).unwrap())
        };
        restore("--functions-rdb").0.check("DBSIZE => 0");
        let (redis, backup) = restore("--rdb");
        let mut copy = ours().start();
        fs::write(copy.dir().join("dump.rdb"), backup).unwrap();
        copy.restart();
        for restored in [redis, copy] {
            Contents::of(&restored).assert_same(&Contents::of(&server), "the backup");
            let consumers = restored.client().pipeline(["SELECT 2", "XINFO CONSUMERS log g"]);
            assert!(show(&consumers[1]).contains("inactive -1"));
        }
    }
}

#[test]
fn redis_cli_shows_the_stream() {
    let server = ours().start();
    let printed = server.dir().join("printed");
    let mut cli = limited(&Peer::Redis.tool("cli"))
        .args(["-p", &server.port().to_string(), "--replica"])
        .stdout(fs::File::create(&printed).unwrap())
        .spawn()
        .unwrap();
    wait_until("the write to be shown", || {
        server.check("SET cat 1 => OK");
        fs::read_to_string(&printed).unwrap().contains(r#""SET","cat","1""#)
    });
    drop(server);
    cli.wait().unwrap();
}
