//! Servers as nodes of a cluster.

use std::io;
use std::time::Instant;

use slotwise_testkit::{Frame, Server, show};

use crate::load::Load;
use crate::suites::{Case, GET, Kind, SET, Suite, case};

/// Its keys have the tag that [`move_slot`] looks for.
const ONE_SLOT: Load = Load::new("SET {tag}:{n} {value}").range(200_000);
const SLOT_STATS: &[(&str, &str)] = &[("cluster-slot-stats-enabled", "yes")];

const fn moving(name: &'static str, batch_keys: usize) -> Case {
    Case { migration_batch: Some(batch_keys), ..case(name, ONE_SLOT) }
}

pub const CLUSTER: Suite = Suite {
    name: "cluster",
    about: "Strings on one node that owns every slot, to set against `core`, and a slot's move to another node",
    kind: Kind::Cluster,
    settings: &[("cluster-enabled", "yes")],
    cases: &[
        case("GET, pipeline 16", GET.pipeline(16)).after(SET),
        case("SET, pipeline 16", SET.pipeline(16)).after(SET),
        case("GET, pipeline 64", GET.pipeline(64)).after(SET),
        case("SET, pipeline 64", SET.pipeline(64)).after(SET),
        case("GET, pipeline 64, slot stats", GET.pipeline(64)).after(SET).with(SLOT_STATS),
        // Ten is redis-cli's default.
        moving("Move 200,000 keys, by 10", 10),
        moving("Move 200,000 keys, by 100", 100),
        moving("Move 200,000 keys, by 1,000", 1000),
    ],
};

pub fn claim_all_slots(node: &Server) {
    node.check("CLUSTER ADDSLOTSRANGE 0 16383 => OK");
    node.await_cluster_state("ok");
}

/// Fills a slot, and returns the milliseconds that moving it takes in `redis-cli --cluster reshard`'s way.
/// Both nodes are new, and the source owns every slot.
pub fn move_slot(source: &Server, target: &Server, load: Load, batch_keys: usize) -> io::Result<f64> {
    let (mut from, mut to) = (source.client(), target.client());
    let (from_id, to_id) = (source.node_id(), target.node_id());
    let (host, port) = (target.address().ip().to_string(), target.port().to_string());
    source.meet(target);
    target.await_cluster_state("ok");
    load.fill(source.address())?;
    let slot = from.integer("CLUSTER KEYSLOT tag");
    let listing = format!("CLUSTER GETKEYSINSLOT {slot} {batch_keys}");
    let migrate = ["MIGRATE", &host, &port, "", "0", "60000", "KEYS"].map(str::as_bytes);

    let start = Instant::now();
    to.check(&format!("CLUSTER SETSLOT {slot} IMPORTING {from_id}"), "OK");
    from.check(&format!("CLUSTER SETSLOT {slot} MIGRATING {to_id}"), "OK");
    for _ in 0..load.range.div_ceil(batch_keys as u64) {
        let Frame::Array(keys) = from.call(&listing) else {
            return Err(io::Error::other("no keys were listed"));
        };
        let names =
            keys.iter().filter_map(|key| if let Frame::Bulk(name) = key { Some(&name[..]) } else { None });
        let reply = show(&from.call_args(&migrate.into_iter().chain(names).collect::<Vec<_>>()));
        if reply != "OK" {
            return Err(io::Error::other(format!("MIGRATE replied {reply}")));
        }
    }
    from.check(&listing, "[]");
    for node in [&mut to, &mut from] {
        node.check(&format!("CLUSTER SETSLOT {slot} NODE {to_id}"), "OK");
    }
    let took = start.elapsed();

    to.check("DBSIZE", &load.range.to_string());
    Ok(took.as_secs_f64() * 1e3)
}
