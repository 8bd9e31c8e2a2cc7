//! The server as a Sentinel.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use slotwise_testkit::{Deployment, Launch, Server, show, wait_until};
use tempfile::TempDir;

use crate::slotwise;

struct File(TempDir);

impl File {
    fn new(text: &str) -> File {
        let file = File(TempDir::new().unwrap());
        fs::write(file.path(), text).unwrap();
        file
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("sentinel.conf")
    }

    fn text(&self) -> String {
        fs::read_to_string(self.path()).unwrap()
    }

    fn launch(&self) -> Launch {
        slotwise().with_file(self.path()).as_sentinel()
    }
}

fn data_server() -> Launch {
    slotwise().set("shards", 2)
}

fn watching(primary: &Server, more: &str) -> File {
    File::new(&format!("sentinel monitor main 127.0.0.1 {} 2\n{more}", primary.port()))
}

fn write_script(path: &Path, body: &str) {
    fs::write(path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o700)).unwrap();
}

fn await_reply(server: &Server, line: &str, part: &str) {
    wait_until(part, || server.client().try_call(line).is_ok_and(|reply| show(&reply).contains(part)));
}

#[test]
fn three_sentinels_replace_a_killed_primary_and_remember_it() {
    let mut deployment = Deployment::start(&data_server(), &[slotwise(), slotwise(), slotwise()]);
    deployment.check_failover();
    let id = deployment.sentinels[0].client().text("SENTINEL MYID");
    deployment.sentinels.iter_mut().for_each(Server::kill);
    deployment.sentinels[0].restart();
    let mut client = deployment.sentinels[0].client();
    client.check("SENTINEL MYID", &id);
    assert!(
        client.info("master0").ends_with(&format!(":{},slaves=2,sentinels=3", deployment.servers[2].port()))
    );
}

#[test]
fn a_failover_on_request_runs_the_script() {
    let mut deployment = Deployment::start(&data_server(), &[slotwise()]);
    let (file, [old, new]) = (deployment.sentinel_file(0), [0, 2].map(|at| deployment.servers[at].port()));
    let script = file.with_file_name("moved.sh");
    write_script(&script, "echo \"moved: $*\"\nexit 3");
    let sentinel = &mut deployment.sentinels[0];
    sentinel.kill();
    let line = format!("sentinel client-reconfig-script main {}\n", script.display());
    fs::write(&file, line + &fs::read_to_string(&file).unwrap()).unwrap();
    sentinel.restart();
    await_reply(sentinel, "SENTINEL REPLICAS main", "slave-priority 10 ");
    sentinel.client().check("SENTINEL FAILOVER main", "OK");
    wait_until("the script to fail", || sentinel.log().contains("moved.sh 0 3"));
    assert!(sentinel.log().contains(&format!("moved: main leader start 127.0.0.1 {old} 127.0.0.1 {new}")));
    deployment.await_view(2);
}

#[test]
fn it_has_only_a_sentinels_commands() {
    let primary = data_server().start();
    primary.client().check("SENTINEL MASTERS", "-ERR unknown command ...");
    let file = watching(&primary, "");
    let mut sentinel = file.launch().start();
    let mut client = sentinel.client();
    assert_eq!(client.info("redis_mode"), "sentinel");
    for (line, reply) in [
        ("GET a", "-ERR unknown command ..."),
        ("ROLE", "[sentinel [main]]"),
        ("PUBLISH a b", "-ERR Only HELLO messages are accepted by Sentinel instances."),
        ("SENTINEL GET-MASTER-ADDR-BY-NAME other", "nil"),
        ("SENTINEL FAILOVER main", "-NOGOODSLAVE ..."),
        ("SENTINEL SET main notification-script /bin/true", "-ERR Reconfiguration of scripts ..."),
        ("SENTINEL SET main quorum 1 parallel-syncs x", "-ERR Invalid argument 'x' ..."),
        (
            &format!("SENTINEL SET main auth-pass {}", "x".repeat(70_000)),
            "-ERR Invalid argument '******' ...",
        ),
        ("SENTINEL CKQUORUM main", "-NOQUORUM 1 usable ..."),
        ("HELLO 3", "{server redis ... mode sentinel modules []}"),
        ("SENTINEL MASTERS", "[{name main ip 127.0.0.1 ... quorum 2 ...}]"),
        ("SENTINEL RESET m*", "1"),
        ("SENTINEL REMOVE main", "OK"),
    ] {
        client.check(line, reply);
    }
    assert!(!file.text().contains("main"));
    client.send("SHUTDOWN SAVE");
    assert!(sentinel.wait_for_exit().success() && !sentinel.dir().join("dump.rdb").exists());
}

#[test]
fn a_vote_outlasts_a_crash() {
    let primary = data_server().start();
    let file = watching(&primary, "");
    let mut sentinel = file.launch().start();
    let [first, second] = ["a", "b"].map(|letter| letter.repeat(40));
    let ask = |id| format!("SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 {} 7 {id}", primary.port());
    sentinel.client().check(&ask(&first), &format!("[0 {first} 7]"));
    sentinel.client().check(&ask(&second), &format!("[0 {first} 7]"));
    sentinel.restart();
    sentinel.client().check(&ask(&second), "[0 * 7]");
    sentinel.client().check("SENTINEL REMOVE main", "OK");
    sentinel.client().check(&format!("SENTINEL MONITOR main 127.0.0.1 {} 2", primary.port()), "OK");
    sentinel.client().check(&ask(&second), "[0 * 7]");
}

#[test]
fn an_election_for_one_primary_does_not_spoil_that_for_another() {
    let primaries = [(); 2].map(|()| data_server().start());
    let [main, other] = primaries.each_ref().map(Server::port);
    let more = format!("sentinel monitor other 127.0.0.1 {other} 2\nsentinel config-epoch other 5");
    let file = watching(&primaries[0], &more);
    let (sentinel, id) = (file.launch().start(), "a".repeat(40));
    for (port, epoch, vote) in
        [(main, 8, format!("{id} 8")), (other, 5, "* 0".into()), (other, 7, format!("{id} 7"))]
    {
        let line = format!("SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 {port} {epoch} {id}");
        sentinel.client().check(&line, &format!("[0 {vote}]"));
    }
}

#[test]
fn a_notification_script_is_retried_and_killed_when_it_hangs() {
    let primary = data_server().start();
    let file = watching(&primary, "sentinel deny-scripts-reconfig no");
    let script = file.path().with_file_name("notify.sh");
    write_script(
        &script,
        r#"echo "heard: $1 $2"
        case "$2" in
            *"quorum 3") exit 1;;
            *"quorum 4") mkdir "$0.hung" && exec sleep 60;;
        esac
        exit 0"#,
    );
    let sentinel = file.launch().start();
    let mut client = sentinel.client();
    client.check("SENTINEL DEBUG script-retry-delay 1", "OK");
    client.check(&format!("SENTINEL SET main notification-script {} quorum 3", script.display()), "OK");
    wait_until("the last attempt", || sentinel.log().contains("notify.sh 0 1"));
    let heard = format!("heard: +set master main 127.0.0.1 {} quorum 3\n", primary.port());
    assert_eq!(sentinel.log().matches(&heard).count(), 10);

    client.check("SENTINEL SET main quorum 4", "OK");
    wait_until("the script to hang", || script.with_extension("sh.hung").exists());
    client.check("SENTINEL PENDING-SCRIPTS", "[[argv [...] flags running ... retry-num 1]]");
    client.check("SENTINEL DEBUG script-max-runtime 500", "OK");
    client.await_info("sentinel_scripts_queue_length", "0");
    assert!(sentinel.log().contains("-script-timeout"));
}

#[test]
fn a_failover_uses_the_servers_names_for_commands() {
    let renaming = data_server().set_all("rename-command", ["SLAVEOF", "sesame"]);
    let mut deployment = Deployment::start(&renaming, &[slotwise()]);
    deployment.sentinels[0].client().check("SENTINEL SET main rename-command slaveof sesame", "OK");
    deployment.check_failover();
    assert!(!deployment.sentinels[0].log().contains("sesame"));
}

#[test]
fn a_sentinel_is_reached_where_it_says_and_as_the_configured_user() {
    let primary = data_server().start();
    let users = "user default on nopass +@all -sentinel\nuser peer on >sesame +@all &*\n\
                 sentinel sentinel-user peer\nsentinel sentinel-pass sesame";
    let files = [(); 2].map(|()| watching(&primary, users));
    let sentinels = files.each_ref().map(|file| file.launch().start());
    await_reply(&sentinels[0], "CLIENT LIST", "user=peer");
    let [mut listener, mut announcer] = sentinels.each_ref().map(Server::client);
    listener.check("AUTH peer sesame", "OK");
    announcer.check("AUTH peer sesame", "OK");
    listener.check("SENTINEL CONFIG SET resolve-hostnames yes announce-hostnames yes", "OK");
    let port = primary.port();
    announcer.check(&format!("SENTINEL CONFIG SET announce-ip localhost announce-port {port}"), "OK");
    wait_until("the announced address", || {
        show(&listener.call("SENTINEL SENTINELS main")).contains(&format!("ip localhost port {port} "))
    });
    listener.check("SENTINEL CONFIG SET resolve-hostnames no", "-ERR resolve-hostnames must stay on ...");
}

#[test]
fn members_saved_without_a_port_are_dropped() {
    let primary = data_server().start();
    let id = "a".repeat(40);
    let lines =
        format!("sentinel known-replica main 127.0.0.1 0\nsentinel known-sentinel main 127.0.0.1 0 {id}");
    let file = watching(&primary, &lines);
    assert!(file.launch().start().client().info("master0").ends_with("slaves=0,sentinels=1"));
}

#[test]
fn passwords_and_host_names_work_from_a_windows_file_and_reach_no_log() {
    let primary = data_server().set("requirepass", "open sesame").start();
    let file = File::new(&format!(
        "\u{feff}# mine\r\nsentinel auth-pass main wrong-sesame\r\nSENTINEL Monitor main localhost {} 2\r\n\
         sentinel resolve-hostnames yes\r\nrequirepass shared-sesame",
        primary.port()
    ));
    let other = File::new(&file.text());
    let sentinels = [&file, &other].map(|file| file.launch().start());
    let mut clients = sentinels.each_ref().map(Server::client);
    for client in &mut clients {
        client.check("SENTINEL MASTERS", "-NOAUTH ...");
        client.check("AUTH shared-sesame", "OK");
        client.check("SENTINEL SET main auth-pass \"open sesame\"", "OK");
    }
    wait_until("the other's answer", || {
        let peers = show(&clients[0].call("SENTINEL SENTINELS main"));
        peers.contains("flags sentinel ") && peers.contains("last-ping-sent 0 ")
    });
    clients[0].check("SENTINEL GET-MASTER-ADDR-BY-NAME main", &format!("[127.0.0.1 {}]", primary.port()));
    assert!(file.text().contains("# mine\r\nsentinel auth-pass main \"open sesame\"\r\n"));
    assert!(!sentinels[0].log().contains("sesame"));
}

#[test]
fn a_bad_directive_stops_the_start_and_names_its_line() {
    let primary = data_server().start();
    for (line, cause) in [
        ("sentinel failover-timeout main soon", "it must be a number"),
        ("sentinel auth-pass other sesame", "no sentinel monitor line"),
        ("sentinel monitor other localhost 1 2", "resolve-hostnames"),
        ("sentinel notification-script main missing.sh", "not executable"),
        ("sentinel auth-pass=sesame", "unknown directive"),
    ] {
        let file = watching(&primary, line);
        let mut sentinel = file.launch().spawn();
        sentinel.assert_refuses_to_start(&["line 2", cause]);
        assert!(!sentinel.log().contains("sesame") && file.text().ends_with(line));
    }
    slotwise().as_sentinel().spawn().assert_refuses_to_start(&["needs a configuration file"]);
    let file = watching(&primary, "");
    slotwise().with_file(file.path()).spawn().assert_refuses_to_start(&["line 1", "--sentinel"]);
}

#[test]
fn the_sample_file_starts_a_sentinel() {
    let primary = data_server().start();
    let sample = include_str!("../../configs/sentinel.conf");
    let file = File::new(&sample.replace(" 6379 ", &format!(" {} ", primary.port())));
    await_reply(&file.launch().start(), "SENTINEL MASTER main", &primary.client().info("run_id"));
}
