//! The memory that clients may hold.

use slotwise_testkit::{Client, Frame, show, wait_until};

use crate::{on_every_setup, slotwise};

const MEGABYTE: usize = 1 << 20;

fn used_memory(client: &mut Client) -> usize {
    client.info("used_memory").parse().unwrap()
}

#[test]
fn a_client_that_does_not_read_is_held_back_and_loses_nothing() {
    const PAIRS: i64 = 14_000;
    for launch in slotwise().set("shards", 4).drivers() {
        let server = launch.start();
        let (mut deaf, mut other) = (server.client(), server.client());
        // A long name keeps the rounds short that are under way when the limit is reached.
        let key = "cat".repeat(200);
        other.call_args(&["SET", &key, &"x".repeat(32 * 1024)]);
        deaf.send_raw(format!("GET {key}\r\nINCR fox\r\n").repeat(PAIRS as usize));
        wait_until("its replies to pile up", || {
            other.info("client_recent_max_output_buffer").parse::<usize>().unwrap() >= 256 * MEGABYTE
        });
        assert!(other.integer("INCRBY fox 0") < PAIRS);
        for count in 1..=PAIRS {
            assert!(matches!(deaf.read(), Frame::Bulk(value) if value.len() == 32 * 1024));
            assert_eq!(deaf.read(), Frame::Integer(count));
        }
    }
}

#[test]
fn replies_past_the_limit_are_dropped_as_they_are_made() {
    drops_replies(100, 300);
}

#[test]
fn many_modest_replies_are_dropped_too() {
    drops_replies(10, 3000);
}

fn drops_replies(elements: usize, reads: usize) {
    on_every_setup(|server| {
        let (mut greedy, mut other) = (server.client(), server.client());
        other.pipeline((0..elements).map(|_| format!("RPUSH cat {}", "x".repeat(10_000))));
        other.check("CONFIG SET client-output-buffer-limit 'normal 4mb 0 0'", "OK");
        greedy.send_raw(format!(
            "MULTI\r\n{}DEL fox elk ant\r\nSET fox whole\r\nEXEC\r\n",
            "LRANGE cat 0 -1\r\n".repeat(reads)
        ));
        other.await_info("client_output_buffer_limit_disconnections", "1");
        other.check("GET fox", "whole");
        assert!(other.info("used_memory_peak").parse::<usize>().unwrap() < 100 * MEGABYTE);
        // It may have been told QUEUED, but of EXEC's reply it gets no part.
        while let Ok(reply) = greedy.try_read() {
            assert!(["OK", "QUEUED"].contains(&&*show(&reply)));
        }
    });
}

#[test]
fn the_largest_clients_are_evicted_unless_they_asked_not_to_be() {
    on_every_setup(|server| {
        let [mut operator, mut small, mut large, mut spared] = [(); 4].map(|()| server.client());
        operator.check("CONFIG SET maxmemory-clients 101%", "-ERR CONFIG SET failed ...");
        operator.check("CONFIG SET maxmemory-clients 3mb", "OK");
        spared.check("CLIENT NO-EVICT ON", "OK");
        let queue = |client: &mut Client, bytes| {
            client.check("MULTI", "OK");
            client.send_args(&["SET", "cat", &"x".repeat(bytes)]);
        };
        for (client, bytes) in [(&mut spared, 5 * MEGABYTE), (&mut large, 2 * MEGABYTE)] {
            queue(client, bytes);
            assert_eq!(show(&client.read()), "QUEUED");
        }
        assert_eq!(operator.info("evicted_clients"), "0");
        queue(&mut small, 3 * MEGABYTE / 2);
        large.assert_closed();
        for client in [&mut small, &mut spared] {
            client.send("EXEC");
            while show(&client.read()) != "[OK]" {}
        }
        assert_eq!(operator.info("evicted_clients"), "1");
    });
}

#[test]
fn an_idle_connection_costs_under_ten_kilobytes() {
    const CLIENTS: usize = 400;
    on_every_setup(|server| {
        let mut operator = server.client();
        let before = used_memory(&mut operator);
        let mut idle: Vec<_> = (0..CLIENTS).map(|_| server.client()).collect();
        idle.iter_mut().for_each(|client| client.check("GET cat", "nil"));
        let each = used_memory(&mut operator).saturating_sub(before) / CLIENTS;
        assert!(each < 10_000, "{each} bytes");
    });
}
