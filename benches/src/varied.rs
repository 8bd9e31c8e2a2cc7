//! Suites that vary what the others hold fixed.

use crate::load::Load;
use crate::suites::{GET, Kind, SET, Suite, case};
use crate::way::Way;

const GET_16: Load = GET.pipeline(16);
const SET_16: Load = SET.pipeline(16);
const TAGGED_SET: Load = Load::new("SET {tag}:{n} {value}");
const MIXED: Load = Load::new("GET key:{n}; GET key:{n}; GET key:{n}; SET key:{n} {value}");

const fn values(bytes: usize, range: u64) -> Load {
    SET.value_bytes(bytes).range(range)
}

#[rustfmt::skip]
pub const VARIED: Suite = Suite {
    name: "varied",
    about: "Other clients, sizes and keys, on one core, at pipeline 16 unless it says otherwise",
    kind: Kind::OneCore,
    settings: &[("unixsocket", "socket")],
    cases: &[
        case("GET, 1 connection", GET_16.connections(1)).after(SET),
        case("GET, 10 connections", GET_16.connections(10)).after(SET),
        case("GET, 500 connections", GET_16.connections(500)).after(SET),
        case("GET, 2,000 connections", GET_16.connections(2000)).after(SET),
        case("SET, 2,000 connections, no pipeline", SET.connections(2000)).after(SET),
        case("SET 3 B", SET_16.value_bytes(3)).after(SET.value_bytes(3)),
        case("GET 1 KB", GET_16.range(200_000)).after(values(1024, 200_000)),
        case("SET 1 KB", values(1024, 200_000).pipeline(16)).after(values(1024, 200_000)),
        case("GET 10 KB", GET_16.range(20_000)).after(values(10_240, 20_000)),
        case("SET 10 KB", values(10_240, 20_000).pipeline(16)).after(values(10_240, 20_000)),
        case("SET 100 KB, no pipeline", values(102_400, 2000)).after(values(102_400, 2000)),
        case("GET 1 MB, no pipeline", GET.range(200)).after(values(1 << 20, 200)),
        case("SET 1 MB, no pipeline", values(1 << 20, 200)).after(values(1 << 20, 200)),
        case("GET, 1,000 keys", GET_16.range(1000)).after(SET.range(1000)),
        case("GET, 20M keys", GET_16.range(20_000_000)).after(SET.range(20_000_000)),
        case("GET, Zipf keys", GET_16.skewed()).after(SET),
        case("INCR, one hot key", Load::new("INCR hot").pipeline(16)),
        case("SET, one hash tag", TAGGED_SET.pipeline(16)).after(TAGGED_SET),
        case("3 GETs to 1 SET", MIXED.pipeline(4)).after(SET),
        case("GET, RESP3", GET_16.by(Way::Resp3)).after(SET),
        case("GET, Unix socket", GET_16.by(Way::UnixSocket)).after(SET),
        case("GET, shard port", GET_16.by(Way::ShardPort)).after(SET).with_own(&[("shard-ports", "yes")]),
        case("GET, epoll", GET_16).after(SET).with_own(&[("io-driver", "epoll")]),
        case("GET, epoll, no pipeline", GET).after(SET).with_own(&[("io-driver", "epoll")]),
    ],
};

#[rustfmt::skip]
pub const LATENCY: Suite = Suite {
    name: "latency",
    about: "The tail at a load that every server can bear, on one core, counted from when a request was due",
    kind: Kind::OneCore,
    settings: &[],
    cases: &[
        case("GET, 10k/s", GET.offered(10_000)).after(SET),
        case("GET, 100k/s", GET.offered(100_000)).after(SET),
        case("SET, 100k/s", SET.offered(100_000)).after(SET),
        case("SET, pipeline 16, 600k/s", SET_16.offered(600_000)).after(SET),
        case("SET of new keys, pipeline 16, 600k/s", SET_16.range(1 << 39).offered(600_000)),
        case("SET EX 1, pipeline 16, 400k/s", Load::new("SET key:{n} {value} EX 1").range(1 << 39).pipeline(16).offered(400_000)),
    ],
};
