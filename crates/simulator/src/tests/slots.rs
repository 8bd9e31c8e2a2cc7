//! A node's routing, with the map of slots changed at chosen places in the order.

use std::sync::{Arc, Mutex};

use slotwise_cluster::{Cluster, Endpoint, Motion, SLOT_COUNT, SlotMap};
use slotwise_config::Config;
use slotwise_engine::{BusHost, cluster_settings};
use slotwise_testkit::show;

use crate::disk::SimulatedDisk;
use crate::machine::START_MS;
use crate::server::{Connection, Server, config};

/// That of `foo`. `bar` is in another.
const SLOT: u16 = 12182;
const MOVED: &str = "-MOVED 12182 other:7001";

fn map(owner: u16, motion: Option<Motion>) -> SlotMap {
    let other = Endpoint { host: "other".into(), port: 7001, ..Endpoint::default() };
    let mut owners = vec![Some(0); SLOT_COUNT];
    owners[usize::from(SLOT)] = Some(owner);
    let motions = motion.map(|motion| (SLOT, motion)).into_iter().collect();
    SlotMap { nodes: vec![Endpoint::default(), other], owners, motions, primary: None, is_up: true }
}

fn install(server: &mut Server, map: SlotMap) {
    server.engine.request_slot_map(map);
    server.run_cores();
}

fn node() -> Server {
    let config = Config { cluster_enabled: true, ..config(4) };
    let mut server = Server::boot(config, &SimulatedDisk::new(1), START_MS, 1).unwrap();
    install(&mut server, map(0, None));
    server
}

fn send(server: &mut Server, client: Connection, lines: &str) {
    lines.split("; ").for_each(|line| server.receive(client, &line.split(' ').collect::<Vec<_>>()));
}

fn replies(server: &mut Server, client: Connection) -> String {
    server.run_cores();
    server.replies(client).iter().map(show).collect::<Vec<_>>().join("; ")
}

#[track_caller]
fn check(server: &mut Server, client: Connection, lines: &str, expected: &str) {
    send(server, client, lines);
    assert_eq!(replies(server, client), expected, "{lines}");
}

#[test]
fn a_write_that_was_taken_in_before_its_slot_left_is_not_acknowledged() {
    let server = &mut node();
    let client = std::iter::repeat_with(|| server.connect()).find(|(core, _)| *core != 0).unwrap();
    check(server, client, "SET {foo}old 1; SET bar 1", "OK; OK");
    send(server, client, "SET foo 1; MSET {foo}a 1 {foo}b 1; MULTI; INCR foo; EXEC; INCR bar");
    server.engine.request_slot_map(map(1, None));
    server.cores[0].turn();
    assert_eq!(replies(server, client), format!("{MOVED}; {MOVED}; OK; QUEUED; {MOVED}; 2"));
    check(server, client, "DBSIZE; GET foo", &format!("1; {MOVED}"));
}

#[test]
fn a_moving_slot_is_served_where_the_keys_are() {
    let server = &mut node();
    let client = server.connect();
    check(server, client, "SET foo 1", "OK");
    install(server, map(0, Some(Motion::Migrating(1))));
    let (ask, again) = ("-ASK 12182 other:7001", "-TRYAGAIN Multiple keys request during rehashing of slot");
    check(server, client, "INCR foo; MGET foo {foo}b; SET {foo}b 1", &format!("2; {again}; {ask}"));
    check(
        server,
        client,
        "MULTI; DEL foo; GET foo; EXEC; GET foo",
        &format!("OK; QUEUED; QUEUED; [1 nil]; {ask}"),
    );
    install(server, map(1, Some(Motion::Importing(1))));
    check(server, client, "ASKING; SET foo 1; GET foo", &format!("OK; OK; {MOVED}"));
    check(server, client, "ASKING; MULTI; INCR foo; INCR foo; EXEC", "OK; OK; QUEUED; QUEUED; [2 3]");
}

#[test]
fn requests_keep_to_one_slot_and_one_database() {
    let server = &mut node();
    let (client, crossing) = (server.connect(), "-CROSSSLOT Keys in request don't hash to the same slot");
    check(
        server,
        client,
        "MGET foo bar; MULTI; GET foo; GET bar; EXEC",
        &format!("{crossing}; OK; QUEUED; QUEUED; {crossing}"),
    );
    check(server, client, "SELECT 1; SORT foo BY {foo}*", "-ERR SELECT is not allowed in cluster mode; []");
    install(server, map(1, None));
    for line in ["SORT bar GET other*", "EVAL redis.call('get','foo') 0"] {
        send(server, client, line);
        assert!(replies(server, client).contains(if line.starts_with("SORT") {
            "Cluster mode"
        } else {
            "non local key"
        }));
    }
}

#[test]
fn neither_a_script_nor_a_watch_takes_a_key_that_has_moved_for_missing() {
    let server = &mut node();
    let client = server.connect();
    let check_refusal = |server: &mut Server, line: &str, cause: &str| {
        send(server, client, line);
        let reply = replies(server, client);
        assert!(reply.starts_with("-ERR") && reply.contains(cause), "{reply}");
    };
    check(server, client, "SET foo 1", "OK");
    install(server, map(0, Some(Motion::Migrating(1))));
    check(server, client, "WATCH {foo}gone; WATCH foo; UNWATCH", "-ASK 12182 other:7001; OK; OK");
    check(server, client, "EVAL return(redis.call('incr','foo')) 0", "2");
    check_refusal(server, "EVAL redis.call('incr','{foo}gone') 1 foo", "non local key");
    check_refusal(server, "EVAL redis.call('mget','foo','{foo}gone') 1 foo", "during rehashing");
    install(server, map(1, Some(Motion::Importing(1))));
    check_refusal(server, "EVAL redis.call('incr','{foo}new') 0", "non local key");
    check(server, client, "ASKING; EVAL return(redis.call('incr',KEYS[1])) 1 {foo}new", "OK; 1");
}

/// Keeps the last nodes.conf.
struct Bus(Arc<Mutex<String>>);

impl BusHost for Bus {
    fn save(&self, text: &str) -> std::io::Result<()> {
        *self.0.lock().unwrap() = text.into();
        Ok(())
    }

    fn wake(&self) {}
}

#[test]
fn only_the_client_that_changed_the_slots_waits_for_the_file() {
    let (server, file) = (&mut node(), Arc::<Mutex<String>>::default());
    let machine = Cluster::new(cluster_settings(&server.engine.config()), 1, START_MS);
    server.engine.join_cluster(machine, Box::new(Bus(file.clone())));
    let admin = server.connect();
    let neighbour = std::iter::repeat_with(|| server.connect()).find(|(core, _)| *core == admin.0).unwrap();
    check(server, admin, "CLUSTER ADDSLOTSRANGE 0 16383; INCR foo", "");
    check(server, neighbour, "INCR foo", "2");
    assert_eq!(*file.lock().unwrap(), "");
    server.engine.turn_bus(|_, _| {});
    assert!(file.lock().unwrap().contains(" 0-16383"));
    assert_eq!(replies(server, admin), "OK; 1");
}

#[test]
fn waiters_and_subscribers_are_sent_after_their_slot() {
    let server = &mut node();
    let [waiter, stayer, listener] = [(); 3].map(|()| server.connect());
    check(server, waiter, "BLPOP foo 0", "");
    check(server, stayer, "BLPOP bar 0", "");
    check(server, listener, "SSUBSCRIBE foo; SSUBSCRIBE bar", "[ssubscribe foo 1]; [ssubscribe bar 2]");
    install(server, map(1, None));
    server.engine.deliver_message(true, "bar".into(), "hello".into());
    assert_eq!([replies(server, waiter), replies(server, stayer)], [MOVED, ""]);
    assert_eq!(replies(server, listener), "[sunsubscribe foo 1]; [smessage bar hello]");
}

#[test]
fn slots_are_listed_and_ranked_by_their_keys() {
    let server = &mut node();
    let client = server.connect();
    check(server, client, "MSET foo 1 {foo}b 1; SET bar 1", "OK; OK");
    for (options, expected) in [
        ("SLOTSRANGE 12181 12182", "[[12181 [key-count 0]] [12182 [key-count 2]]]"),
        ("ORDERBY key-count LIMIT 3", "[[12182 [key-count 2]] [5061 [key-count 1]] [0 [key-count 0]]]"),
        ("orderby KEY-COUNT asc limit 2", "[[0 [key-count 0]] [1 [key-count 0]]]"),
        ("SLOTSRANGE 5 1", "-ERR Start slot number 5 is greater than end slot number 1"),
        ("SLOTSRANGE 1 16384", "-ERR Invalid or out of range slot"),
        (
            "SLOTSRANGE 1",
            "-ERR unknown subcommand or wrong number of arguments for 'slot-stats'. Try CLUSTER HELP.",
        ),
        ("ORDERBY cpu-usec", "-ERR Unrecognized sort metric for ORDERBY."),
        ("ORDERBY key-count LIMIT", "-ERR syntax error"),
        (
            "ORDERBY key-count LIMIT 0",
            "-ERR Limit has to lie in between 1 and 16384 (maximum number of slots).",
        ),
        ("ORDERBY key-count ASC DESC", "-ERR Multiple filters of the same type are disallowed."),
    ] {
        check(server, client, &format!("CLUSTER SLOT-STATS {options}"), expected);
    }
    send(server, client, "CLUSTER SLOT-STATS ORDERBY key-count");
    assert_eq!(replies(server, client).matches("key-count").count(), 16);
    install(server, map(1, None));
    check(server, client, "CLUSTER SLOT-STATS SLOTSRANGE 12181 12182", "[[12181 [key-count 0]]]");
    install(server, SlotMap { primary: Some(1), ..map(1, None) });
    check(server, client, "CLUSTER SLOT-STATS SLOTSRANGE 12181 12182", "[[12182 [key-count 0]]]");
}

#[test]
fn a_slots_traffic_is_counted_while_asked_for_and_while_it_stays() {
    let server = &mut node();
    let client = server.connect();
    let check_bytes = |server: &mut Server, keys: u32, bytes_in: u32, bytes_out: u32| {
        let figures = format!("key-count {keys} network-bytes-in {bytes_in} network-bytes-out {bytes_out}");
        check(server, client, "CLUSTER SLOT-STATS SLOTSRANGE 12182 12182", &format!("[[12182 [{figures}]]]"));
    };
    check(server, client, "GET foo; CONFIG SET cluster-slot-stats-enabled net", "nil; OK");
    check(server, client, "SET foo bar; GET foo; MGET foo foo; GET bar", "OK; bar; [bar bar]; nil");
    check_bytes(server, 1, 31 + 22 + 32, 5 + 9 + 22);
    check(server, client, "CONFIG RESETSTAT; GET foo", "OK; bar");
    install(server, map(0, Some(Motion::Migrating(1))));
    check_bytes(server, 1, 22, 9);
    install(server, map(1, None));
    install(server, map(0, None));
    check_bytes(server, 0, 0, 0);
}

#[test]
fn hot_keys_are_sought_in_the_nodes_own_slots() {
    let server = &mut node();
    let client = server.connect();
    install(server, map(1, None));
    check(
        server,
        client,
        "HOTKEYS START METRICS 1 NET SLOTS 1 12182",
        "-ERR slot 12182 not handled by this node",
    );
    for (option, slots) in [("", "[[0 12181] [12183 16383]]"), (" SLOTS 1 5061", "[[5061]]")] {
        let survey = format!("HOTKEYS START METRICS 1 NET{option}; GET bar; HOTKEYS STOP; HOTKEYS GET");
        send(server, client, &survey);
        let report = replies(server, client);
        assert!(report.contains(slots) && report.ends_with("by-net-bytes [bar 27]]]"), "{report}");
    }
}

#[test]
fn the_commands_that_move_keys_need_no_asking() {
    let server = &mut node();
    let client = server.connect();
    install(server, map(0, Some(Motion::Migrating(1))));
    check(server, client, "MIGRATE other 7001 foo 0 1", "NOKEY");
    install(server, map(1, Some(Motion::Importing(1))));
    let damaged = "-ERR DUMP payload version or checksum are wrong";
    check(server, client, "RESTORE foo 0 x; RESTORE-ASKING foo 0 x", &format!("{MOVED}; {damaged}"));
    install(server, map(1, None));
    check(server, client, "MIGRATE other 7001 foo 0 1; RESTORE-ASKING foo 0 x", &format!("{MOVED}; {MOVED}"));
}
