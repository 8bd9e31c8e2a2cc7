//! Client-side caching. `cat`, `fox`, `ant` and `elk` are on different shards.

use std::collections::HashMap;
use std::thread;

use slotwise_testkit::{Client, Frame, Server, assert_reply, show};

use crate::{check, on_every_setup, on_every_setup_of, slotwise};

const KEYS: [&str; 4] = ["cat", "fox", "ant", "elk"];

fn tracker(server: &Server, options: &str) -> Client {
    let mut client = server.client();
    client.call("HELLO 3");
    client.check(&format!("CLIENT TRACKING ON {options}"), "OK");
    client
}

/// Returns the reply, after passing each key that is invalidated before it to `forget`.
fn call(client: &mut Client, line: &str, mut forget: impl FnMut(String)) -> Frame {
    client.send(line);
    loop {
        match client.read() {
            Frame::Push(parts) => match &parts[1] {
                Frame::Array(keys) => keys.iter().map(show).for_each(&mut forget),
                other => panic!("expected keys, got {}", show(other)),
            },
            reply => return reply,
        }
    }
}

#[test]
fn a_read_key_is_invalidated_once() {
    check(
        "
        HELLO 3               => {...}
        CLIENT GETREDIR       => -1
        CLIENT TRACKING ON    => OK
        CLIENT TRACKINGINFO   => {flags ~[on] redirect 0 prefixes []}
        MGET cat fox ant      => [nil nil nil]
        B> MSET fox 1 elk 1 cat 1 => OK
        B> SET cat 2          => OK
        PING                  => >[invalidate [fox]]
                              => >[invalidate [cat]]
                              => PONG
        SET ant 1             => OK
                              => >[invalidate [ant]]
        MULTI                 => OK
        GET cat               => QUEUED
        INCR cat              => QUEUED
        EXEC                  => [2 3]
                              => >[invalidate [cat]]
        GET cat               => 3
        CLIENT TRACKING OFF   => OK
        B> DEL cat            => 1
        PING                  => PONG
        ",
    );
}

#[test]
fn options_choose_what_is_invalidated() {
    check(
        "
        HELLO 3                   => {...}
        CLIENT TRACKING ON OPTIN  => OK
        CLIENT CACHING NO         => -ERR CLIENT CACHING NO is only valid...
        CLIENT CACHING YES        => OK
        GET cat                   => nil
        GET fox                   => nil
        B> MSET cat 1 fox 1       => OK
        CLIENT TRACKING ON OPTOUT => >[invalidate [cat]]
                                  => -ERR You can't switch OPTIN/OPTOUT mode...
        CLIENT CACHING YES        => OK
        CLIENT TRACKING OFF       => OK
        CLIENT TRACKING ON OPTOUT NOLOOP => OK
        CLIENT TRACKINGINFO       => {flags ~[on optout noloop] ...}
        CLIENT CACHING NO         => OK
        GET cat                   => 1
        MGET fox ant              => [1 nil]
        SET ant 1                 => OK
        B> MSET cat 2 fox 2       => OK
        PING                      => >[invalidate [fox]]
                                  => PONG
        ",
    );
}

#[test]
fn broadcasts_cover_their_prefixes() {
    check(
        "
        HELLO 3                            => {...}
        CLIENT TRACKING ON PREFIX a        => -ERR PREFIX option requires BCAST...
        CLIENT TRACKING ON BCAST PREFIX a PREFIX ab => -ERR Prefix 'a' overlaps with another provided prefix 'ab'...
        CLIENT TRACKING ON BCAST PREFIX a PREFIX c NOLOOP => OK
        SET ant 1                          => OK
        B> MSET cat 1 fox 1 cow 1          => OK
        B> DEL ant                         => 1
        PING                               => >[invalidate [cat cow]]
                                           => >[invalidate [ant]]
                                           => PONG
        ",
    );
}

#[test]
fn expiry_flushes_and_swaps_invalidate() {
    check(
        "
        HELLO 3             => {...}
        CLIENT TRACKING ON  => OK
        MULTI               => OK
        SET cat 1 PX 5      => QUEUED
        GET cat             => QUEUED
        HSETEX fox PX 150 FIELDS 1 a 1 => QUEUED
        HSET fox b 2        => QUEUED
        HLEN fox            => QUEUED
        EXEC                => [OK 1 1 1 2]
                            => >[invalidate [...]]
                            => >[invalidate [...]]
        B> FLUSHALL         => OK
        B> SWAPDB 0 1       => OK
        PING                => >[invalidate nil]
                            => >[invalidate nil]
                            => PONG
        ",
    );
}

#[test]
fn a_wait_is_answered_before_the_invalidation_that_it_causes() {
    on_every_setup(|server| {
        let (mut client, mut other) = (tracker(server, ""), server.client());
        client.check("LLEN fox", "0");
        client.send("BLMOVE cat fox LEFT LEFT 0");
        other.await_info("blocked_clients", "1");
        other.check("RPUSH cat job", "1");
        assert_reply(&Frame::Array(client.read_many(2)), "[job >[invalidate [fox]]]", "the end of a wait");
    });
}

#[test]
fn invalidations_can_go_to_another_connection() {
    on_every_setup(|server| {
        let mut target = server.client();
        let id = target.integer("CLIENT ID");
        target.check("SUBSCRIBE __redis__:invalidate", "[subscribe ...]");
        let mut client = tracker(server, &format!("REDIRECT {id}"));
        client.check("CLIENT GETREDIR", &id.to_string());
        client.pipeline(["MGET cat fox", "SET cat 1"]);
        assert_reply(&target.read(), "[message __redis__:invalidate [cat]]", "a redirected invalidation");
        target.check("QUIT", "OK");
        client.check("SET fox 1", "OK");
        assert_reply(&client.read(), &format!(">[tracking-redir-broken {id}]"), "with the target gone");
        client.check("CLIENT TRACKINGINFO", "{flags ~[on broken_redirect] ...}");
    });
}

#[test]
fn the_table_is_bounded_and_forgets_clients_that_leave() {
    on_every_setup_of(slotwise().set("tracking-table-max-keys", 10), |server| {
        let (mut client, mut observer, mut dropped) = (tracker(server, ""), server.client(), 0);
        for line in (0..50).map(|n| format!("GET {n}")).chain(["PING".into()]) {
            call(&mut client, &line, |_| dropped += 1);
        }
        assert_eq!((dropped, observer.info("tracking_total_keys")), (40, "10".into()));
        observer.check("CONFIG SET tracking-table-max-keys 3", "OK");
        call(&mut client, "PING", |_| dropped += 1);
        assert_eq!(dropped, 47);

        observer.pipeline(["FLUSHALL", "CONFIG SET tracking-table-max-keys 0"]);
        (0..20).for_each(|_| _ = tracker(server, "").pipeline(["GET cat", "RESET"]));
        assert!(observer.info("tracking_total_items").parse::<usize>().unwrap() <= 4);
        drop(client);
        observer.await_info("tracking_clients", "0");
        assert_eq!(observer.info("tracking_total_keys"), "0");
    });
}

#[test]
fn racing_writers_leave_no_stale_value() {
    on_every_setup(|server| {
        for options in ["", "BCAST"] {
            let (mut client, mut cache) = (tracker(server, options), HashMap::new());
            let mut writers = [(); 3].map(|()| server.client());
            for _ in 0..25 {
                thread::scope(|scope| {
                    for writer in &mut writers {
                        scope.spawn(|| KEYS.map(|key| writer.call(&format!("INCR {key}"))));
                    }
                    for key in KEYS.repeat(3) {
                        let value = call(&mut client, &format!("GET {key}"), |key| _ = cache.remove(&key));
                        cache.insert(key.to_string(), show(&value));
                    }
                });
                call(&mut client, "PING", |key| _ = cache.remove(&key));
                cache.iter().for_each(|(key, value)| writers[0].check(&format!("GET {key}"), value));
            }
        }
    });
}
