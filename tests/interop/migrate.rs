//! MIGRATE to and from Redis and Valkey.

use slotwise_testkit::{Peer, Server, show};

use crate::slotwise;

const FILLINGS: [&str; 8] = [
    "SET string text EX 5000",
    "SETRANGE large 100000 x",
    "RPUSH list a 1 b",
    "SADD set 1 2 x",
    "ZADD zset 1.5 a -inf b",
    "HSET hash a 1 b 2",
    "XADD stream 1-1 f v",
    "PFADD hll a b",
];

fn migrate(source: &Server, target: &Server, rest: &str) -> String {
    show(&source.client().call(&format!("MIGRATE 127.0.0.1 {} {rest}", target.port())))
}

#[test]
fn keys_of_every_type_go_there_and_back() {
    let keys = FILLINGS.map(|line| line.split(' ').nth(1).unwrap()).join(" ");
    for peer in [Peer::Redis, Peer::Valkey] {
        let servers =
            [slotwise(), peer.launch()].map(|launch| launch.set("enable-debug-command", "yes").start());
        let [ours, theirs] = &servers;
        let digest = |server: &Server| server.client().call(&format!("DEBUG DIGEST-VALUE {keys}"));
        ours.client().pipeline(FILLINGS);
        let before = digest(ours);
        for (source, target) in [(ours, theirs), (theirs, ours)] {
            assert_eq!(migrate(source, target, &format!(r#""" 0 20000 KEYS {keys}"#)), "OK", "{peer:?}");
            source.check("DBSIZE => 0");
            assert_eq!(digest(target), before, "{peer:?}");
            assert!((4900..=5000).contains(&target.client().integer("TTL string")), "{peer:?}");
        }
    }
}

#[test]
fn replies_and_what_is_left_are_as_in_redis() {
    let [ours, theirs] = [slotwise(), Peer::Redis.launch()].map(|launch| {
        let (source, mut target) = (launch.start(), Peer::Redis.launch().start());
        source.check("MSET a 1 b 2 c 3 d 4 e 5 => OK");
        let attempt = |target: &Server, rest: &str| {
            let reply = migrate(&source, target, rest);
            format!("{rest}: {reply} {}", show(&source.client().call("MGET a b c d e")))
        };
        let requests = [
            "none 0 20000",
            "a x y BOGUS",
            "a x 1",
            "a 0 20000 AUTH",
            "a 0 20000 KEYS a",
            r#""" 0 20000 KEYS"#,
            "a 0 -1 copy",
            r#""" 0 20000 KEYS b a c"#,
            r#""" 1 20000 KEYS d d"#,
            "a 99 20000 REPLACE",
            "a 2 20000 AUTH needless",
            "a 3 20000 AUTH2 default any",
        ];
        let mut outcomes = Vec::from(requests.map(|rest| attempt(&target, rest)));
        target.freeze();
        outcomes.push(attempt(&target, "e 0 50"));
        target.kill();
        outcomes.push(attempt(&target, "e 0 50"));
        outcomes
    });
    assert_eq!(ours, theirs);
}
