//! Requests that are taken in before a change of the users, and run after it.

use slotwise_testkit::show;

use crate::disk::SimulatedDisk;
use crate::server::{Connection, Server, config};

const KEY_DENIED: &str = "NOPERM No permissions to access a key";

fn send(server: &mut Server, client: Connection, lines: &[&str]) {
    lines.iter().for_each(|line| server.receive(client, &line.split(' ').collect::<Vec<_>>()));
}

fn ask(server: &mut Server, client: Connection, line: &str) -> String {
    show(&server.call(client, &line.split(' ').collect::<Vec<_>>()).unwrap())
}

/// Runs `change` and then ann's `requests`, with the two in one round and in two. `check` gets her replies, and a
/// way to ask the server.
fn overtaken(change: &str, requests: &[&str], check: impl Fn(Vec<String>, &mut dyn FnMut(&str) -> String)) {
    for shards in [1, 4] {
        let server = &mut Server::boot(config(shards), &SimulatedDisk::new(0), 0, 0).unwrap();
        let mut clients = [(); 2].map(|()| server.connect());
        // The first core publishes first.
        clients.sort();
        let [admin, ann] = clients;
        ask(server, admin, "ACL SETUSER ann on nopass ~* &* +@all");
        ask(server, ann, "AUTH ann -");
        send(server, admin, &[change]);
        send(server, ann, requests);
        server.run_cores();
        server.replies(admin);
        check(server.replies(ann).iter().map(show).collect(), &mut |line| ask(server, admin, line));
    }
}

#[test]
fn a_denied_command_does_nothing_on_any_shard() {
    let denied = ["SET x 1", "MSET a 1 b 1 c 1 d 1 x 1", "MGET a b c d x", "DEL x a b c d", "RENAME a x"];
    let requests = [&["MSET a 0 b 0 c 0 d 0"], &denied[..], &["MGET a b c d", "EXISTS a b c d"]].concat();
    overtaken("ACL SETUSER ann resetkeys ~[a-d]", &requests, |replies, ask| {
        assert_eq!(replies.len(), requests.len());
        assert_eq!([&replies[0], &replies[6], &replies[7]], ["OK", "[0 0 0 0]", "4"]);
        assert!(replies[1..6].iter().all(|reply| reply.contains(KEY_DENIED)), "{replies:?}");
        assert_eq!(ask("EXISTS x"), "0");
        let stats = ask("INFO stats");
        assert!(stats.contains("acl_access_denied_key:5") && stats.contains("total_error_replies:5"));
        let calls = ask("INFO commandstats");
        assert!(calls.contains("cmdstat_set:calls=0,") && calls.contains("cmdstat_mset:calls=1,"), "{calls}");
    });
}

#[test]
fn transactions_scripts_and_messages_are_denied_too() {
    let requests = ["EVAL redis.call('SET','x',1) 0", "PUBLISH news 1", "SORT a BY x*"];
    overtaken("ACL SETUSER ann resetkeys ~a resetchannels", &requests, |replies, ask| {
        let causes = ["ACL failure in script", "access a channel", "BY option of SORT denied"];
        assert!((0..3).all(|at| replies[at].contains(causes[at])), "{replies:?}");
        assert_eq!(ask("DBSIZE"), "0");
    });
    overtaken("ACL SETUSER ann -mset", &["MULTI", "MSET a 1 b 1 c 1", "INCR a", "EXEC"], |replies, ask| {
        assert!(replies[3].contains("NOPERM") && replies[3].ends_with(" 1]"), "{replies:?}");
        let calls = ask("INFO commandstats");
        assert!(
            calls.contains("cmdstat_mset:calls=0,") && calls.contains("cmdstat_incr:calls=1,"),
            "{calls}"
        );
        assert_eq!(ask("DBSIZE"), "1");
    });
}

#[test]
fn a_deleted_user_writes_no_more() {
    overtaken("ACL DELUSER ann", &["SET x 1", "MSET a 1 b 1 c 1"], |_, ask| assert_eq!(ask("DBSIZE"), "0"));
}

#[test]
fn a_request_after_reset_is_the_default_users() {
    overtaken("ACL SETUSER ann -set", &["SET x 1", "RESET", "SET a 1"], |replies, ask| {
        assert!(replies[0].contains("NOPERM") && replies[2] == "OK", "{replies:?}");
        assert_eq!(ask("KEYS *"), "[a]");
    });
}
