//! What is measured. To add a case, add a row.

use crate::load::Load;
use crate::persistence::Cost;
use crate::replication::Trial;

pub struct Suite {
    pub name: &'static str,
    pub about: &'static str,
    pub kind: Kind,
    /// Given to every server that `compare` starts.
    pub settings: &'static [(&'static str, &'static str)],
    pub cases: &'static [Case],
}

impl Suite {
    pub fn needs_own_servers(&self) -> bool {
        self.kind == Kind::Memory
            || !self.settings.is_empty()
            || self.cases.iter().any(|case| case.cost.is_some() || !case.settings.is_empty())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Speed, with the server on one CPU and the load on another.
    OneCore,
    /// As on one core, with the server owning every slot of a cluster.
    Cluster,
    /// Speed, with the server and the load sharing every CPU.
    Machine,
    /// Growth of resident memory for each number of the load's range.
    Memory,
}

pub struct Case {
    pub name: &'static str,
    pub load: Load,
    /// Run this many times for each number of its range, before measuring.
    pub fill: Option<(Load, usize)>,
    /// Given to the servers after the suite's.
    pub settings: &'static [(&'static str, &'static str)],
    pub own_settings: &'static [(&'static str, &'static str)],
    /// Reported in place of the load's speed.
    pub cost: Option<Cost>,
    pub trial: Option<Trial>,
    /// The load's keys are moved to another node, this many at a time.
    pub migration_batch: Option<usize>,
}

pub const fn case(name: &'static str, load: Load) -> Case {
    Case {
        name,
        load,
        fill: None,
        settings: &[],
        own_settings: &[],
        cost: None,
        trial: None,
        migration_batch: None,
    }
}

impl Case {
    pub const fn with(self, settings: &'static [(&'static str, &'static str)]) -> Case {
        Case { settings, ..self }
    }

    const fn reporting(self, cost: Cost) -> Case {
        Case { cost: Some(cost), ..self }
    }

    const fn with_replica(self, trial: Trial) -> Case {
        Case { trial: Some(trial), ..self }
    }

    /// For the first server only.
    pub const fn with_own(self, own_settings: &'static [(&'static str, &'static str)]) -> Case {
        Case { own_settings, ..self }
    }

    pub const fn after(self, fill: Load) -> Case {
        self.after_repeated(fill, 1)
    }

    const fn after_repeated(self, fill: Load, times: usize) -> Case {
        Case { fill: Some((fill, times)), ..self }
    }
}

pub const GET: Load = Load::new("GET key:{n}");
pub const SET: Load = Load::new("SET key:{n} {value}");
const SET_EX: Load = Load::new("SET key:{n} {value} EX 1000");
const INCR: Load = Load::new("INCR n:{n}");
const MGET: Load =
    Load::new("MGET key:{n} key:{n} key:{n} key:{n} key:{n} key:{n} key:{n} key:{n} key:{n} key:{n}");
const MSET: Load = Load::new(
    "MSET key:{n} {value} key:{n} {value} key:{n} {value} key:{n} {value} key:{n} {value}
          key:{n} {value} key:{n} {value} key:{n} {value} key:{n} {value} key:{n} {value}",
);
const RPUSH: Load = Load::new("RPUSH l:{n} {value}");
const SADD: Load = Load::new("SADD s m:{n}");
const ZADD: Load = Load::new("ZADD board {n} m:{n}");
const QUEUE: Load = Load::new("LPUSH q:{n} {value}; RPOP q:{n}").range(10_000);
const LMOVE: Load = Load::new("LMOVE l:{n} l:{n} LEFT RIGHT").range(1000);
const TOP_TEN: Load = Load::new("ZRANGEBYSCORE board {n} +inf WITHSCORES LIMIT 0 10");
const TRANSFER: Load = Load::new("MULTI; INCR a:{n}; INCR b:{n}; EXEC");
const DECLARED_KEY: Load = Load::new("EVAL return(redis.call('INCR',KEYS[1])) 1 n:{n}");
const COMPUTED_KEY: Load = Load::new("EVAL return(redis.call('INCR','n:'..ARGV[1])) 0 {n}");
const DATASET: Load = SET.range(3_000_000).value_bytes(100).pipeline(16);
const LARGE_HASH: Load = Load::new("HSET h f:{n} {value}").range(5_000_000).pipeline(16);
const PUBLISH: Load = Load::new("PUBLISH news {value}");

const ALWAYS: &[(&str, &str)] = &[("appendfsync", "always")];
const SMALL_CACHE: &[(&str, &str)] = &[("maxmemory", "64mb"), ("maxmemory-policy", "allkeys-lru")];
const WHOLE_LOG: &[(&str, &str)] = &[("appendonly", "yes"), ("auto-aof-rewrite-percentage", "0")];

pub const SUITES: &[Suite] = &[
    Suite {
        name: "core",
        about: "Strings, on one core",
        kind: Kind::OneCore,
        settings: &[],
        cases: &[
            case("GET", GET).after(SET),
            case("GET, one connection", GET.connections(1)).after(SET),
            case("GET, pipeline 16", GET.pipeline(16)).after(SET),
            case("SET, pipeline 16", SET.pipeline(16)).after(SET),
            case("GET, pipeline 64", GET.pipeline(64)).after(SET),
            case("SET, pipeline 64", SET.pipeline(64)).after(SET),
            case("SET EX, pipeline 64", SET_EX.pipeline(64)).after(SET),
            case("INCR, pipeline 64", INCR.pipeline(64)).after(INCR),
            case("GET 64 KB", GET.range(2000)).after(SET.range(2000).value_bytes(65_536)),
        ],
    },
    Suite {
        name: "types",
        about: "Collections, on one core",
        kind: Kind::OneCore,
        settings: &[],
        cases: &[
            case("LPUSH + RPOP, pipeline 32", QUEUE.pipeline(32)),
            case("LRANGE 100, pipeline 4", Load::new("LRANGE l:{n} 0 99").range(10_000).pipeline(4))
                .after_repeated(RPUSH.range(10_000), 100),
            case(
                "HSET, small hashes, pipeline 64",
                Load::new("HSET h:{n} name {value} seen {n}").range(200_000).pipeline(64),
            ),
            case("HGET, one large hash, pipeline 64", Load::new("HGET h f:{n}").pipeline(64))
                .after(Load::new("HSET h f:{n} {value}")),
            case("SADD, one large set, pipeline 64", SADD.pipeline(64)).after(SADD),
            case("ZADD, one large board, pipeline 64", ZADD.pipeline(64)).after(ZADD),
            case("ZRANK, pipeline 64", Load::new("ZRANK board m:{n}").pipeline(64)).after(ZADD),
            case("ZRANGEBYSCORE 10, pipeline 16", TOP_TEN.pipeline(16)).after(ZADD),
            case(
                "XADD, capped, pipeline 64",
                Load::new("XADD x:{n} MAXLEN 500 * f {value}").range(1000).pipeline(64),
            ),
            case("PFADD, pipeline 64", Load::new("PFADD p {n}").range(100_000).pipeline(64)),
        ],
    },
    crate::varied::VARIED,
    crate::varied::LATENCY,
    crate::cluster::CLUSTER,
    Suite {
        name: "machine",
        about: "Strings, on every core",
        kind: Kind::Machine,
        settings: &[],
        cases: &[
            case("GET", GET).after(SET),
            case("GET, pipeline 16", GET.pipeline(16)).after(SET),
            case("SET, pipeline 64", SET.pipeline(64)).after(SET),
            case("GET, one connection, pipeline 16", GET.connections(1).pipeline(16)).after(SET),
        ],
    },
    Suite {
        name: "atomic",
        about: "Commands, transactions and scripts that span shards, on every core",
        kind: Kind::Machine,
        settings: &[],
        cases: &[
            case("MGET 10, pipeline 16", MGET.pipeline(16)).after(SET),
            case("MSET 10, pipeline 16", MSET.pipeline(16)).after(SET),
            case("MULTI, pipeline 16", TRANSFER.pipeline(16)),
            case("LMOVE, pipeline 16", LMOVE.pipeline(16)).after_repeated(RPUSH.range(1000), 200),
            case("EVAL, declared key, pipeline 16", DECLARED_KEY.pipeline(16)),
            case("EVAL, computed key, pipeline 16", COMPUTED_KEY.pipeline(16)),
        ],
    },
    Suite {
        name: "pubsub",
        about: "Messages delivered to subscribers, on every core",
        kind: Kind::Machine,
        settings: &[],
        cases: &[
            case("1 subscriber", PUBLISH.subscribers(1)),
            case("1 subscriber, pipeline 64", PUBLISH.subscribers(1).connections(8).pipeline(64)),
            case("100 subscribers", PUBLISH.subscribers(100)),
            case("100 subscribers, pipeline 64", PUBLISH.subscribers(100).connections(8).pipeline(64)),
        ],
    },
    Suite {
        name: "durable",
        about: "Writes with the append-only log on, on every core",
        kind: Kind::Machine,
        settings: &[("appendonly", "yes")],
        cases: &[
            case("SET, everysec", SET).after(SET),
            case("SET, everysec, pipeline 16", SET.pipeline(16)).after(SET),
            case("SET, everysec, pipeline 64", SET.pipeline(64)).after(SET),
            case("MULTI, everysec, pipeline 16", TRANSFER.pipeline(16)),
            case("SET, always", SET).after(SET).with(ALWAYS),
            case("SET, always, pipeline 16", SET.pipeline(16)).after(SET).with(ALWAYS),
        ],
    },
    Suite {
        name: "snapshot",
        about: "What saving and restarting cost, on every core",
        kind: Kind::Machine,
        settings: &[],
        cases: &[
            case("BGSAVE, extra memory", DATASET).reporting(Cost::SaveMemory),
            case("BGSAVE, worst latency", DATASET).reporting(Cost::SaveLatency),
            case("BGSAVE, one hash, extra memory", LARGE_HASH).reporting(Cost::SaveMemory),
            case("BGSAVE, one hash, worst latency", LARGE_HASH).reporting(Cost::SaveLatency),
            case("BGSAVE, quiet", DATASET).reporting(Cost::QuietSave),
            case("restart from a snapshot", DATASET).reporting(Cost::SnapshotLoad),
            case("restart from the log", DATASET).reporting(Cost::LogReplay).with(WHOLE_LOG),
        ],
    },
    Suite {
        name: "replication",
        about: "A primary on one core, and its replica on the load's",
        kind: Kind::OneCore,
        settings: &[("repl-diskless-sync-delay", "0"), ("repl-diskless-load", "swapdb")],
        cases: &[
            case("SET, pipeline 16", SET.pipeline(16)).with_replica(Trial::Replicated),
            case("SET, pipeline 64", SET.pipeline(64)).with_replica(Trial::Replicated),
            case("SET, pipeline 16, by CPU time", SET.pipeline(16)).with_replica(Trial::PerCpuSecond),
            case("SET, pipeline 64, by CPU time", SET.pipeline(64)).with_replica(Trial::PerCpuSecond),
            case("full sync", DATASET).with_replica(Trial::FullSync),
        ],
    },
    Suite {
        name: "eviction",
        about: "A full cache, on one core",
        kind: Kind::OneCore,
        settings: SMALL_CACHE,
        cases: &[case("SET under constant eviction, pipeline 16", DATASET).after(DATASET)],
    },
    Suite {
        name: "memory",
        about: "Resident bytes for each key or element",
        kind: Kind::Memory,
        settings: &[],
        cases: &[
            case("strings, 10 B", SET.value_bytes(10)),
            case("strings, 32 B", SET),
            case("strings, 100 B, with TTL", SET_EX.value_bytes(100)),
            case(
                "small hashes",
                Load::new("HSET h:{n} name {value} mail {value} seen {n}").range(500_000).value_bytes(12),
            ),
            case("one large set", SADD),
            case("one large board", ZADD),
        ],
    },
];
