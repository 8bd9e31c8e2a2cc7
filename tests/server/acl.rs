//! Users and their permissions.

use std::fs;

use slotwise_testkit::{Client, Server, key_on_shard};

use crate::{check, on_every_setup, slotwise};

const SECRET_HASH: &str = "2bb80d537b1da3e38bd30361aa855686bde0eacd7162fef6a25fe97bf527a25b";

fn log_in(server: &Server, user: &str) -> Client {
    let mut client = server.client();
    client.check(&format!("AUTH {user} secret"), "OK");
    client
}

#[test]
fn users_are_made_described_and_changed_whole_or_not_at_all() {
    check(&format!(
        r#"
        ACL LIST => ["user default on nopass sanitize-payload ~* &* +@all"]
        ACL SETUSER ann on >secret ~a* %R~b* &news +@read -GET +config|get (+set %W~c*) => OK
        ACL SETUSER ann off +nosuch => -ERR Error in ACL SETUSER modifier '+nosuch': Unknown command or category...
        ACL SETUSER ann <hunter2    => -ERR Error in ACL SETUSER modifier '<...': The password you are trying...
        ACL SETUSER ann (+get       => -ERR Unmatched parenthesis in acl selector starting at '(+get'.
        ACL SETUSER "a b"           => -ERR Usernames can't contain spaces or null characters
        ACL GETUSER ann => [flags [on sanitize-payload] passwords [{SECRET_HASH}] commands "-@all +@read -get +config|get" keys "~a* %R~b*" channels &news selectors [[commands "-@all +set" keys %W~c* channels ""]]]
        ACL GETUSER bob             => nil
        ACL USERS                   => [ann default]
        ACL DRYRUN ann SET c1 1     => OK
        ACL DRYRUN ann SET c1 1 GET => "User ann has no permissions to access the \'c1\' key"
        ACL DRYRUN ann GET          => -ERR wrong number of arguments for 'get' command
        ACL CAT transaction         => [multi exec discard watch unwatch]
        ACL GENPASS 0               => -ERR ACL GENPASS argument must be...
        ACL SAVE                    => -ERR This Redis instance is not configured to use an ACL file...
        CONFIG SET acl-pubsub-default allchannels => OK
        ACL SETUSER ann reset       => OK
        ACL LIST                    => ["user ann off sanitize-payload &* -@all" ...]
        ACL DELUSER ann default     => -ERR The 'default' user cannot be removed
        ACL DELUSER ann bob         => 1
        "#
    ));
}

#[test]
fn generated_passwords_differ() {
    let server = slotwise().start();
    let [first, second, short] =
        ["", "", " 5"].map(|bits| server.client().text(&format!("ACL GENPASS{bits}")));
    assert_eq!((first.len(), short.len()), (64, 2));
    assert_ne!(first, second);
}

#[test]
fn commands_keys_and_channels_are_checked_and_logged() {
    check(
        r#"
        ACL SETUSER ann on >secret ~a* %R~r* &news:* +@all -@admin -select +select|1 (+get ~s*) => OK
        B> AUTH ann wrong            => -WRONGPASS ...
        B> HELLO 2 AUTH ann secret   => [server redis ...]
        B> ACL WHOAMI                => ann
        B> SET a 1                   => OK
        B> MGET a r                  => [1 nil]
        B> GET s                     => nil
        B> MGET a s                  => -NOPERM No permissions to access a key
        B> RENAME a r                => -NOPERM No permissions to access a key
        B> CONFIG GET port           => -NOPERM User ann has no permissions to run the 'config|get' command
        B> SELECT 2                  => -NOPERM User ann has no permissions to run the 'select' command
        B> SELECT 1                  => OK
        B> SORT a BY nosort          => []
        B> SORT a BY x*              => -ERR BY option of SORT denied due to insufficient ACL permissions.
        B> SORT_RO a GET x*          => -ERR GET option of SORT denied due to insufficient ACL permissions.
        B> SPUBLISH news:1 hello     => 0
        B> PUBLISH other hello       => -NOPERM No permissions to access a channel
        B> PSUBSCRIBE news:1*        => -NOPERM No permissions to access a channel
        B> SET r 1                   => -NOPERM No permissions to access a key
        ACL LOG 1 => [[count 2 reason key context toplevel object r username ann age-seconds ... cmd=set user=ann ...]]
        INFO stats => ...acl_access_denied_auth:1\r\nacl_access_denied_cmd:2\r\nacl_access_denied_key:3\r\n...
        ACL LOG RESET                => OK
        CONFIG SET acllog-max-len 0  => OK
        B> SET r 1                   => -NOPERM ...
        ACL LOG                      => []
        ACL SETUSER ann %R~*         => OK
        B> SORT a BY x*              => []
        B> RESET                     => RESET
        B> ACL WHOAMI                => default
        CLIENT KILL USER ann         => 0
        "#,
    );
}

#[test]
fn transactions_are_checked_when_queued_and_again_when_run() {
    check(
        "
        ACL SETUSER ann on >secret ~a* +@all => OK
        B> AUTH ann secret       => OK
        B> MULTI                 => OK
        B> SET b 1               => -NOPERM No permissions to access a key
        B> EXEC                  => -EXECABORT ...
        B> MULTI                 => OK
        B> SET a 1               => QUEUED
        B> INCR a                => QUEUED
        B> SORT a2 GET b*        => QUEUED
        ACL SETUSER ann -incr    => OK
        B> EXEC                  => [OK -NOPERM ACLs rules changed...the command or subcommand -ERR GET option...]
        ACL LOG 1                => [[count 1 reason command context multi object incr ...]]
        MULTI                    => OK
        SET b 1                  => QUEUED
        AUTH ann secret          => QUEUED
        SET b 2                  => QUEUED
        EVAL \"return redis.call('GET', 'b')\" 0 => QUEUED
        EXEC                     => [OK OK -NOPERM ACLs rules changed...keys -ERR ACL failure in script...]
        ",
    );
}

#[test]
fn scripts_and_functions_have_their_callers_rights() {
    check(
        r##"
        ACL SETUSER ann on >secret ~a* +@all -del => OK
        FUNCTION LOAD "#!lua name=l\nredis.register_function('f', function() return redis.call('GET', 'b') end)" => l
        B> AUTH ann secret                                  => OK
        B> EVAL "return redis.call('INCR', KEYS[1])" 1 a    => 1
        B> EVAL "return 1" 1 b                              => -NOPERM No permissions to access a key
        B> EVAL "return redis.call('DEL', 'a')" 0           => -ERR ACL failure in script: User ann has no...
        B> EVAL "return redis.call('SORT', 'a', 'BY', '*')" 0 => -ERR BY option of SORT denied...
        B> FCALL f 0                                        => -ERR ACL failure in script: No permissions to...
        ACL LOG 1                                           => [[count 1 reason key context lua object b ...]]
        B> EVAL "return {redis.acl_check_cmd('GET', 'a'), redis.acl_check_cmd('GET', 'b')}" 0 => [1 nil]
        B> MULTI                                            => OK
        B> FCALL f 0                                        => QUEUED
        B> EXEC                                             => [-ERR ACL failure in script...]
        FCALL f 0                                           => nil
        "##,
    );
}

#[test]
fn losing_a_user_a_channel_or_a_key_reaches_waiting_clients() {
    on_every_setup(|server| {
        let mut admin = server.client();
        admin.check("ACL SETUSER ann on >secret ~* &a &b* +@all", "OK");
        let [mut kept, mut deprived, mut waiter] = [(); 3].map(|()| log_in(server, "ann"));
        kept.check("SUBSCRIBE a", "[subscribe a 1]");
        deprived.check("PSUBSCRIBE b*", "[psubscribe b* 1]");
        waiter.send("BLPOP jobs 0");
        admin.await_info("blocked_clients", "1");
        admin.check("ACL SETUSER ann resetchannels &a resetkeys ~other", "OK");
        deprived.assert_closed();
        admin.check("RPUSH jobs 1", "1");
        slotwise_testkit::assert_reply(
            &waiter.read(),
            "-NOPERM No permissions to access a key",
            "the waiter",
        );
        kept.check("PING", r#"[pong ""]"#);

        waiter.send("BLPOP other 0");
        admin.await_info("blocked_clients", "1");
        admin.check("ACL DELUSER ann", "1");
        admin.check("RPUSH other 1", "1");
        [kept, waiter].iter_mut().for_each(Client::assert_closed);
        admin.check("EXISTS jobs other", "2");

        admin.check("ACL SETUSER bob on >secret +@all", "OK");
        let mut bob = log_in(server, "bob");
        admin.check("CLIENT KILL USER bob", "1");
        bob.assert_closed();
        let mut bob = log_in(server, "bob");
        bob.check("ACL DELUSER bob", "1");
        bob.assert_closed();
    });
}

#[test]
fn the_default_user_decides_who_must_log_in() {
    check(
        "
        ACL SETUSER default >secret  => OK
        B> PING                      => -NOAUTH Authentication required.
        B> AUTH secret               => OK
        ACL SETUSER default off      => OK
        C> AUTH secret               => -WRONGPASS ...
        B> PING                      => PONG
        ACL SETUSER default on nopass -get => OK
        C> PING                      => PONG
        C> GET a                     => -NOPERM ...
        ",
    );
}

#[test]
fn configured_users_hold_on_shard_ports_but_not_for_the_log() {
    let launch = slotwise().set("shards", 2).set("shard-ports", "yes").set("appendonly", "yes");
    let (mut server, key) = (launch.start(), key_on_shard("a", 1, 2));
    server.client().check(&format!("SET {key} 1"), "OK");
    server.restart_as(launch.set_all("user", ["default", "on", "nopass", "+@read", "+info", "+ping", "~a*"]));
    let mut client = server.shard_client(1);
    client.check(&format!("GET {key}"), "1");
    client.check(&format!("DEL {key}"), "-NOPERM ...");
    client.check(&format!("GET {}", key_on_shard("b", 1, 2)), "-NOPERM ...");
}

#[test]
fn the_acl_file_is_loaded_whole_or_not_at_all_and_saved() {
    let mut server = slotwise().start();
    let (path, launch) = (server.dir().join("users.acl"), slotwise().set("aclfile", "users.acl"));
    fs::write(&path, "\u{feff}# Staff\r\n\r\nuser ann\ton  >secret ~* +@all\r\nuser bob on >secret +ping")
        .unwrap();
    server.restart_as(launch.clone());
    let (mut ann, mut bob) = (log_in(&server, "ann"), log_in(&server, "bob"));
    ann.check("ACL SETUSER ann (+get %R~x)", "OK");
    ann.check("ACL SAVE", "OK");
    let (listed, saved) = (ann.call("ACL LIST"), fs::read_to_string(&path).unwrap());
    assert!(saved.contains(SECRET_HASH) && !saved.contains("secret"));
    ann.check("ACL LOAD", "OK");
    assert_eq!(ann.call("ACL LIST"), listed);

    fs::write(&path, "user ann on >secret +@all\n").unwrap();
    ann.check("ACL LOAD", "OK");
    bob.assert_closed();
    ann.check("GET a", "-NOPERM No permissions to access a key");

    fs::write(&path, "user cat on\n\nuser dan on >my hunter2\n").unwrap();
    ann.check("ACL LOAD", "-ERR ...users.acl, line 3, rule 3: Syntax error. WARNING...");
    ann.check("ACL USERS", "[ann default]");
    server.respawn_as(launch.clone());
    server.assert_refuses_to_start(&["users.acl, line 3", "Syntax error"]);
    assert!(!server.log().contains("hunter2"));
    server.respawn_as(launch.set("user", "ann"));
    server.assert_refuses_to_start(&["command line", "aclfile"]);
}

#[test]
fn config_rewrite_saves_the_users() {
    let mut server = slotwise().start();
    let path = server.dir().join("slotwise.conf");
    fs::write(&path, "user ann on >secret +@all\nuser bob on\n").unwrap();
    let launch = slotwise().after_shell(&format!(r#"set -- '{}' "$@""#, path.display()));
    server.restart_as(launch.clone());
    let mut ann = log_in(&server, "ann");
    ann.check("CONFIG REWRITE", "OK");
    assert!(fs::read_to_string(&path).unwrap().starts_with("user ann on >secret +@all\nuser bob on\n"));

    ann.check(r#"ACL SETUSER cat on >secret "~it's\xff" (+get %R~x)"#, "OK");
    ann.check("ACL DELUSER bob", "1");
    ann.check("CONFIG REWRITE", "OK");
    let listed = ann.call("ACL LIST");
    server.restart_as(launch);
    assert_eq!(server.client().call("ACL LIST"), listed);
    assert!(!fs::read_to_string(&path).unwrap().contains("user default"));
}

#[test]
fn rules_may_name_commands_that_only_redis_has() {
    let mut server = slotwise().start();
    let rules = "-@all +psync +replconf|ack +vadd +cluster -cluster|meet -module|load +ping";
    fs::write(server.dir().join("users.acl"), format!("user replica on >secret {rules}\n")).unwrap();
    server.restart_as(slotwise().set("aclfile", "users.acl"));
    server.check(&format!(
        r#"
        ACL GETUSER replica        => [... commands "{rules}" ...]
        ACL DRYRUN replica PING    => OK
        ACL DRYRUN replica GET a   => "User replica has no permissions to run the \'get\' command"
        ACL SETUSER replica +psink => -ERR Error in ACL SETUSER modifier '+psink': Unknown command...
        "#
    ));
}

#[test]
fn the_slow_log_hides_secrets_and_only_them() {
    let server = slotwise().set("slowlog-log-slower-than", 0).start();
    let mut client = server.client();
    client.pipeline([
        "HELLO 2 SETNAME auth AUTH ann hunter2",
        "CONFIG SET masteruser hunter2 hash-seed hunter2 requirepas hunter2 tls-auth-clients optional",
        "ACL SETUSER ann >hunter2",
        "ACL GETUSER hunter2",
        "ACL DELUSER hunter2",
    ]);
    let log = slotwise_testkit::show(&client.call("SLOWLOG GET -1"));
    assert!(!log.contains("hunter2") && log.contains("tls-auth-clients optional"), "{log}");
}
