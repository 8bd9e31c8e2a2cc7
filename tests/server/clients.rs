//! Listing, closing and muting connections.

use slotwise_testkit::{Client, show, wait_until};

use crate::on_every_setup;

fn described(observer: &mut Client, id: i64) -> String {
    observer.text(&format!("CLIENT LIST ID {id}"))
}

#[test]
fn the_list_shows_what_each_connection_has_done() {
    on_every_setup(|server| {
        let (mut observer, mut worker) = (server.client(), server.client());
        let id = worker.integer("CLIENT ID");
        worker.pipeline(["CLIENT SETNAME mailer", "SELECT 3", "WATCH cat fox", "MULTI", "GET cat"]);
        let line = described(&mut observer, id);
        for field in [" name=mailer ", " flags=x ", " db=3 ", " multi=1 ", " watch=2 ", " cmd=get "] {
            assert!(line.contains(field), "{line} lacks {field}");
        }
        worker.pipeline(["DISCARD", "SUBSCRIBE cat"]);
        let subscribers = observer.text("CLIENT LIST TYPE pubsub");
        assert!(subscribers.starts_with(&format!("id={id} ")) && subscribers.contains(" sub=1 "));
        assert_eq!(subscribers.lines().count(), 1);
        assert!(observer.text("CLIENT INFO").contains(" cmd=client|info "));
        drop(worker);
        wait_until("the worker to go", || described(&mut observer, id).is_empty());
    });
}

#[test]
fn a_killed_client_runs_nothing_more_and_takes_no_element() {
    on_every_setup(|server| {
        let (mut killer, mut waiter, mut idler) = (server.client(), server.client(), server.client());
        let (id, idle_id) = (waiter.integer("CLIENT ID"), idler.integer("CLIENT ID"));
        waiter.send("BLPOP cat fox 0");
        wait_until("the wait", || described(&mut killer, id).contains(" flags=b "));
        killer.pipeline([format!("CLIENT KILL ID {id}"), "RPUSH fox kept".into()]);
        waiter.assert_closed();
        killer.check("LPOP fox", "kept");

        let line = described(&mut killer, idle_id);
        let address = line.split(' ').find_map(|field| field.strip_prefix("addr=")).unwrap();
        killer.check("CLIENT KILL TYPE normal MAXAGE 100000", "0");
        killer.check(&format!("CLIENT KILL {address}"), "OK");
        killer.check(&format!("CLIENT KILL {address}"), "-ERR No such client");
        idler.assert_closed();

        let own = killer.integer("CLIENT ID");
        killer.check(&format!("CLIENT KILL ID {own}"), "0");
        killer.check(&format!("CLIENT KILL ID {own} SKIPME no"), "1");
        killer.assert_closed();
    });
}

#[test]
fn muted_commands_run_without_replies() {
    on_every_setup(|server| {
        let mut client = server.client();
        let muted =
            ["CLIENT REPLY OFF", "MSET cat 1 fox 2", "MGET cat fox", "NONSENSE", "BLPOP elk 0.01", "PING"];
        muted.iter().for_each(|line| client.send(line));
        client.check("CLIENT REPLY ON", "OK");
        client.send("CLIENT REPLY SKIP");
        client.send("INCR cat");
        client.check("MGET cat fox", "[2 2]");
    });
}

#[test]
fn a_pause_holds_writes_and_what_follows_them_and_lets_reads_pass() {
    on_every_setup(|server| {
        let (mut operator, mut writer, mut leaver) = (server.client(), server.client(), server.client());
        operator.check("CLIENT PAUSE 600000 WRITE", "OK");
        writer.try_send(["GET cat", "INCR cat", "GET cat"]).unwrap();
        assert_eq!(show(&writer.read()), "nil");
        leaver.send("INCR cat");
        operator.await_info("blocked_clients", "2");
        drop(leaver);
        operator.await_info("blocked_clients", "1");
        operator.check("GET cat", "nil");
        operator.check(r##"EVAL "#!lua flags=no-writes\nreturn 7" 0"##, "7");
        assert_eq!(operator.text("SCRIPT LOAD 'return 1'").len(), 40);
        operator.check("CLIENT UNPAUSE", "OK");
        assert_eq!(writer.read_many(2).iter().map(show).collect::<Vec<_>>(), ["1", "1"]);
        operator.check("CLIENT PAUSE 9223372036854775807", "-ERR timeout is out of range");
        operator.check("CLIENT PAUSE 20", "OK");
        operator.check("INCR cat", "2");
        assert_eq!(operator.info("blocked_clients"), "0");
    });
}

#[test]
fn nothing_is_written_after_a_pause_has_been_confirmed() {
    on_every_setup(|server| {
        let (mut operator, mut writers) = (server.client(), [(); 4].map(|()| server.client()));
        for _ in 0..20 {
            writers.iter_mut().for_each(|writer| writer.send_raw("INCR cat\r\n".repeat(2000)));
            operator.check("CLIENT PAUSE 600000 WRITE", "OK");
            let counts = [(); 3].map(|()| operator.call("GET cat"));
            assert_eq!(counts[0], counts[2]);
            operator.check("CLIENT UNPAUSE", "OK");
            writers.iter_mut().for_each(|writer| drop(writer.read_many(2000)));
        }
    });
}

#[test]
fn a_pause_hides_what_expires_and_removes_nothing() {
    on_every_setup(|server| {
        let mut client = server.client();
        let expiring = ["SET cat 1 PX 1", "HSET fox a 1 b 2", "HPEXPIRE fox 1 FIELDS 1 a"];
        client.pipeline(["MULTI"].into_iter().chain(expiring).chain(["CLIENT PAUSE 600000 WRITE", "EXEC"]));
        wait_until("the deadline", || show(&client.call("GET cat")) == "nil");
        client.check("HGETALL fox", "[b 2]");
        client.check("DBSIZE", "2");
        client.check("SET cat", "-ERR wrong number of arguments for 'set' command");
        assert_eq!([client.info("expired_keys"), client.info("expired_subkeys")], ["0", "0"]);
        client.check("CLIENT UNPAUSE", "OK");
        client.await_info("expired_keys", "1");
        client.await_info("expired_subkeys", "1");
    });
}

#[test]
fn a_no_touch_client_leaves_idle_times_alone_except_by_touch() {
    on_every_setup(|server| {
        let mut client = server.client();
        client.check("SET cat 1", "OK");
        let slotwise_testkit::Frame::Bulk(dump) = client.call("DUMP cat") else { panic!("DUMP failed") };
        client.call_args(&[&b"RESTORE"[..], b"fox", b"0", &dump, b"IDLETIME", b"1000"]);
        client.pipeline(["CLIENT NO-TOUCH ON", "GET fox", "MGET cat fox"]);
        assert!(client.text("CLIENT INFO").contains(" flags=T "));
        assert!(client.integer("OBJECT IDLETIME fox") >= 1000);
        client.check("TOUCH fox", "1");
        assert!(client.integer("OBJECT IDLETIME fox") < 1000);
    });
}
