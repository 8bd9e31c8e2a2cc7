//! The restrictions that containers put on a process.

use std::{env, fs, thread};

use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use slotwise_testkit::{Server, allowed_cpus, io_uring_is_allowed, on_cpus};

use crate::{on_every_setup, slotwise};

/// Uses every shard, from connections on several cores.
fn exercise(server: &Server) {
    server.check(
        "
        MSET cat 1 fox 2 ant 3 elk 4 => OK
        B> RENAME cat fox            => OK
        C> MULTI                     => OK
        C> INCR ant                  => QUEUED
        C> DEL elk                   => QUEUED
        C> EXEC                      => [4 1]
        D> MGET cat fox ant elk      => [nil 1 4 nil]
        D> FLUSHALL                  => OK
        ",
    );
}

/// Filters and capabilities belong to a thread and pass to its children, so other tests never see them.
fn on_own_thread(body: impl FnOnce() + Send) {
    thread::scope(|scope| drop(scope.spawn(body)));
}

/// As Docker's default profile does.
fn refuse_io_uring() {
    let calls = [libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register];
    forbid(&calls, SeccompAction::Errno(libc::EPERM as u32));
}

fn forbid(calls: &[i64], refusal: SeccompAction) {
    let rules = calls.iter().map(|&call| (call, Vec::new())).collect();
    let filter =
        SeccompFilter::new(rules, SeccompAction::Allow, refusal, env::consts::ARCH.try_into().unwrap());
    seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
}

#[test]
fn io_uring_is_the_default_where_it_is_allowed() {
    let expected = if io_uring_is_allowed() { "io_uring" } else { "epoll" };
    assert_eq!(slotwise().start().client().info("io_driver"), expected);
    assert_eq!(slotwise().set("io-driver", "epoll").start().client().info("io_driver"), "epoll");
}

#[test]
fn epoll_takes_over_where_io_uring_is_refused() {
    on_own_thread(|| {
        refuse_io_uring();
        for launch in slotwise().shard_counts() {
            let server = launch.start();
            server.check("INFO server => ...io_driver:epoll...");
            exercise(&server);
        }
    });
}

#[test]
fn demanding_io_uring_where_it_is_refused_stops_start_up() {
    on_own_thread(|| {
        refuse_io_uring();
        let mut server = slotwise().set("io-driver", "io_uring").spawn();
        assert_eq!(server.wait_for_exit().code(), Some(1));
        assert!(server.log().contains("io_uring"));
    });
}

#[test]
fn it_runs_with_little_lockable_memory() {
    on_own_thread(|| {
        // Root ignores the limit unless it gives this up. Other users never had it, and may not call this.
        let dropped = remove_capability_from_bounding_set(CapabilitySet::IPC_LOCK);
        assert!(matches!(dropped, Ok(()) | Err(rustix::io::Errno::PERM)));
        for launch in slotwise().after_shell("ulimit -l 64").shard_counts() {
            exercise(&launch.start());
        }
    });
}

#[test]
fn it_runs_on_a_cpu_set_without_the_first_cpu() {
    let last = *allowed_cpus().last().unwrap();
    on_cpus(&[last], || {
        exercise(&slotwise().start());
        on_every_setup(|server| exercise(server));
    });
}

#[test]
fn two_servers_share_a_host() {
    for launch in slotwise().setups() {
        let servers = [launch.start(), launch.start()];
        servers[0].check("SET mine 1 => OK");
        exercise(&servers[1]);
        servers[0].check("KEYS * => [mine]");
        exercise(&servers[0]);
    }
}

#[test]
fn a_second_server_cannot_share_a_port() {
    for launch in slotwise().drivers() {
        let first = launch.start();
        let mut second = launch.set("port", first.port()).spawn();
        assert_eq!(second.wait_for_exit().code(), Some(1));
        assert!(second.log().contains(&first.port().to_string()));
        exercise(&first);
    }
}

#[test]
fn it_restarts_on_the_same_port_at_once_after_kill_9() {
    on_every_setup(|server| {
        for _ in 0..3 {
            let mut connected = server.client();
            connected.check("PING", "PONG");
            server.restart();
            exercise(server);
        }
    });
}

#[test]
fn every_thread_sleeps_while_a_hundred_connections_are_idle() {
    on_every_setup(|server| {
        let mut clients: Vec<_> = (0..100).map(|_| server.client()).collect();
        clients.iter_mut().for_each(|client| client.check("PING", "PONG"));
        // A thread that spins is always runnable, however busy the machine is.
        slotwise_testkit::wait_until("every thread to sleep", || {
            let mut threads = fs::read_dir(format!("/proc/{}/task", server.pid())).unwrap();
            threads.all(|thread| {
                let status = fs::read_to_string(thread.unwrap().path().join("status"));
                status.is_ok_and(|status| status.contains("State:\tS"))
            })
        });
    });
}

#[test]
fn files_are_rewritten_under_the_filter_of_debians_unit() {
    on_own_thread(|| {
        let calls =
            [libc::SYS_fchown, libc::SYS_fchownat, libc::SYS_sched_setaffinity, libc::SYS_setpriority];
        forbid(&calls, SeccompAction::KillProcess);
        for launch in slotwise().drivers() {
            let mut server = launch.start();
            let path = server.dir().join("redis.conf");
            fs::write(&path, "aclfile users.acl\n").unwrap();
            fs::write(server.dir().join("users.acl"), "").unwrap();
            server.restart_as(launch.after_shell(&format!(r#"set -- '{}' "$@""#, path.display())));
            exercise(&server);
            server.check("CONFIG REWRITE => OK\nACL SAVE => OK\nSAVE => OK");
        }
    });
}
