//! CONFIG GET and CONFIG SET. The expected texts are Redis 8.8's.

use slotwise_config::{Allowed, ApplyError, Config, all_settings};

fn get(config: &Config, patterns: &[&str]) -> Vec<String> {
    let patterns: Vec<_> = patterns.iter().map(|pattern| pattern.as_bytes()).collect();
    config
        .matching(&patterns)
        .iter()
        .map(|(name, value)| format!("{name}={}", value.escape_ascii()))
        .collect()
}

fn set(pairs: &[(&str, &str)]) -> Result<Config, String> {
    let pairs: Vec<_> = pairs.iter().map(|(name, value)| (name.as_bytes(), value.as_bytes())).collect();
    let config = Config { enable_protected_configs: Allowed::Yes, ..Config::default() };
    config.changed(&pairs, false).map_err(|line| String::from_utf8(line).unwrap())
}

fn refused(pairs: &[(&str, &str)]) -> String {
    set(pairs).err().expect("the change was accepted")
}

fn failed(name: &str, cause: &str) -> String {
    format!("ERR CONFIG SET failed (possibly related to argument '{name}') - {cause}")
}

#[test]
fn get_matches_each_name_once() {
    let config = Config { unixsocketperm: 0o770, ..Config::default() };
    assert_eq!(get(&config, &["PORT", "port", "por?"]), ["PORT=6379"]);
    assert_eq!(get(&config, &["POR?", "PORT"]), ["port=6379"]);
    assert_eq!(get(&config, &["unix*[tm]", "bind"]), ["bind=* -::*", "unixsocket=", "unixsocketperm=770"]);
    assert_eq!(get(&config, &["save", "appendonly"]), ["save=3600 1 300 100 60 10000", "appendonly=no"]);
    assert!(get(&config, &["include", "", "p\\ort"]).is_empty());
    assert_eq!(get(&config, &["key-load-del*", "key-load-delay"]), ["key-load-delay=0"]);
    let shown = all_settings().filter(|row| row.change != slotwise_config::Change::Hidden);
    assert_eq!(get(&config, &["*", "*"]).len(), shown.map(|row| 1 + row.aliases.len()).sum());
}

#[test]
fn set_values_come_back_in_their_plain_spelling() {
    for (name, given, shown) in [
        ("proto-max-bulk-len", "2MB", "2097152"),
        ("proto-max-bulk-len", "2m", "2000000"),
        ("client-query-buffer-limit", "8gb", "8589934592"),
        ("loglevel", "WARNING", "warning"),
        ("protected-mode", "No", "no"),
        ("bind", "127.0.0.1  -::1", "127.0.0.1 -::1"),
        ("bind", "", ""),
        ("requirepass", "two words", "two words"),
        ("dir", "/usr/..", "/"),
    ] {
        assert_eq!(get(&set(&[(name, given)]).unwrap(), &[name]), [format!("{name}={shown}")]);
    }
}

#[test]
fn set_refuses_bad_values() {
    let bulk_range = "argument must be between 1048576 and 4294967295 inclusive";
    for (name, value, cause) in [
        ("port", "+1", "argument couldn't be parsed into an integer"),
        ("port", "65536", "argument must be between 0 and 65535 inclusive"),
        ("maxclients", "-1", "argument must be between 1 and 4294967295 inclusive"),
        ("protected-mode", "1", "argument must be 'yes' or 'no'"),
        (
            "loglevel",
            "x",
            "argument(s) must be one of the following: debug, verbose, notice, warning, nothing",
        ),
        ("proto-max-bulk-len", "1.5gb", "argument must be a memory value"),
        ("proto-max-bulk-len", "4gb", bulk_range),
        ("proto-max-bulk-len", "99999999999999999999999gb", bulk_range),
        ("bind", &"::1 ".repeat(17), "Too many bind addresses specified."),
        ("dir", "", "No such file or directory"),
        ("dir", "Cargo.toml", "Not a directory"),
        ("databases", "1", "can't set immutable config"),
        ("save", "60", "Invalid save parameters"),
    ] {
        assert_eq!(refused(&[("timeout", "5"), (name, value)]), failed(name, cause));
    }
}

#[test]
fn set_checks_names_before_values() {
    assert_eq!(refused(&[("timeout", "x"), ("TIMEOUT", "2")]), failed("TIMEOUT", "duplicate parameter"));
    assert_eq!(
        refused(&[("port", "x"), ("a\r\nb", "1")]),
        "ERR Unknown option or number of arguments for CONFIG SET - 'a  b'"
    );
}

#[test]
fn protected_settings_need_permission() {
    let attempt = |enable_protected_configs, client_is_local| {
        Config { enable_protected_configs, ..Config::default() }
            .changed(&[(b"dir", b"/")], client_is_local)
            .err()
    };
    let refusal = Some(failed("dir", "can't set protected config").into_bytes());
    assert_eq!(attempt(Allowed::No, true), refusal);
    assert_eq!(attempt(Allowed::Local, false), refusal);
    assert_eq!(attempt(Allowed::Local, true), None);
}

#[test]
fn a_refusal_by_the_system_reads_like_the_others() {
    let error = ApplyError { setting: "port", cause: "no\nway".into() };
    assert_eq!(error.message(), failed("port", "no way").as_bytes());
}
