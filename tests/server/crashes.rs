//! What a panic does.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use rustix::fs::{CWD, Mode, mkfifoat};
use slotwise_testkit::{Launch, Signal};

use crate::slotwise;

fn crashable() -> Launch {
    slotwise().set("enable-debug-command", "yes").set("shards", 2).after_shell("ulimit -c 0")
}

#[test]
fn a_panic_on_any_thread_ends_the_process_with_a_report() {
    let on_a_core = crashable().drivers().into_iter().map(|launch| (launch, "DEBUG PANIC", "core-"));
    let others = [("DEBUG PANIC KEEPER", "keeper"), ("DEBUG PANIC RECLAIMER", "reclaimer")];
    for (launch, command, thread) in
        on_a_core.chain(others.map(|(command, thread)| (crashable(), command, thread)))
    {
        let mut server = launch.set("logfile", "server.log").set("loglevel", "nothing").start();
        let mut client = server.client();
        client.check("SET secret-key secret-value", "OK");
        client.send(command);
        assert_eq!(server.wait_for_exit().signal(), Some(Signal::ABORT.as_raw()));

        let headline = format!("A bug stopped Slotwise {}: thread '{thread}", env!("CARGO_PKG_VERSION"));
        for report in [server.log(), fs::read_to_string(server.dir().join("server.log")).unwrap()] {
            for part in
                [&headline, "panicked at crates/engine/src/", "DEBUG asked for a panic", "slotwise_server::"]
            {
                assert!(report.contains(part), "no {part:?} in\n{report}");
            }
            assert!(!report.contains("secret"), "{report}");
        }
    }
}

#[test]
fn a_log_that_blocks_does_not_keep_the_process_alive() {
    let mut server = crashable().set("logfile", "server.log").set("loglevel", "nothing").start();
    // Opening a pipe waits for a reader, and none comes.
    let log = server.dir().join("server.log");
    fs::remove_file(&log).unwrap();
    mkfifoat(CWD, &log, Mode::RWXU).unwrap();
    let mut client = server.client();
    client.send("DEBUG SEGFAULT");
    assert_eq!(server.wait_for_exit().signal(), Some(Signal::ABORT.as_raw()));
}

#[test]
fn only_an_enabled_debug_command_can_ask_for_one() {
    slotwise().start().check("DEBUG PANIC => -ERR DEBUG command not allowed...\nPING => PONG");
    crashable().start().check("DEBUG PANIC MAIN => -ERR DEBUG PANIC takes...\nPING => PONG");
}
