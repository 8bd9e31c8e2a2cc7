//! Reading configuration files, tidy and otherwise.

use std::fs;
use std::io::Cursor;

use slotwise_config::{Config, LogLevel, SETTINGS, Sources, all_settings};

fn load(text: impl Into<Vec<u8>>) -> Result<Config, String> {
    let stdin = Box::new(Cursor::new(text.into()));
    Config::load(Sources { stdin: Some(stdin), ..Sources::default() }).map_err(|error| error.to_string())
}

fn refusal(text: impl Into<Vec<u8>>) -> String {
    load(text).err().expect("the file was accepted")
}

#[test]
fn untidy_files_read_like_clean_ones() {
    let clean = "# it's a comment\nport 7000\nbind 127.0.0.1 -::1\nloglevel debug\n";
    let expected = load(clean).unwrap();
    assert_eq!((expected.port, expected.bind.len(), expected.loglevel), (7000, 2, LogLevel::Debug));
    for text in [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', " \t\n\n  "),
        clean.replace(' ', "\t"),
        clean.to_uppercase(),
        clean.trim_end().into(),
        format!("\u{feff}{clean}\u{feff}{clean}"),
        "port '7000'\n\"bind\" \"127.0.0.1 -::1\"\nloglevel \"\\x64ebug\"".into(),
    ] {
        assert!(load(text.clone()).unwrap() == expected, "{text:?}");
    }
}

#[test]
fn faults_name_the_line_and_the_cause() {
    for (line, cause) in [
        ("prot 1", "unknown setting 'prot'"),
        ("port", "port: a value is missing"),
        ("port 1 2", "port: wrong number of arguments"),
        ("port 70000", "port '70000': argument must be between 0 and 65535"),
        ("bind ::1 # here", "bind: a comment needs a line of its own"),
        ("port=1", "port: only plain spaces"),
        ("; note", "expected the name of a setting"),
        ("unixsocketperm 778", "unixsocketperm '778': argument couldn't be parsed as an octal number"),
        ("dir /no/such", "dir '/no/such': No such file or directory"),
        ("include /no/such", "include '/no/such': No such file or directory"),
        ("include /dev/zero", "include '/dev/zero': it is larger than 16 MiB"),
        ("save 60 1 0 5", "save: Invalid save parameters"),
        ("#\0 \0", "this is UTF-16"),
    ] {
        let message = refusal(format!("# one\r\n\r\n{line}\r\n"));
        assert!(message.starts_with(&format!("standard input, line 3: {cause}")), "{message}");
    }
}

#[test]
fn faults_never_show_a_password() {
    for line in [
        "requirepass \"hunter2",
        "requirepass hunter2 hunter2",
        "requirepass=hunter2",
        "requirepass\u{a0}hunter2",
        "requirpass hunter2",
        "masterauth hunter2 hunter2",
        "rename-command config hunter2 x",
        "port 1 requirepass hunter2",
        "port --requirepass=hunter2",
        "save 1 requirepass hunter2",
    ] {
        assert!(!refusal(line).contains("hunter2"), "{line}");
    }
}

#[test]
fn includes_are_read_in_place_and_in_order() {
    let folder = tempfile::Builder::new().prefix("odd[1]").tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write("2.conf", "port 2\ntimeout 2");
    write("1.conf", "port 1\ndatabases 1");
    write(".hidden.conf", "nonsense");
    write("loop", "include loop");
    write("bad", "\nport x");
    let dir = format!("dir '{}'\n", folder.path().display());

    let config = load(format!("{dir}databases 9\ninclude *.conf\ninclude none/*\ntimeout 3")).unwrap();
    assert_eq!((config.databases, config.port, config.timeout), (1, 2, 3));
    assert!(refusal(format!("{dir}include loop")).contains("nested more than 16 deep"));
    assert!(refusal(format!("{dir}include bad")).contains("/bad, line 2: port 'x'"));
}

#[test]
fn flags_override_standard_input_which_overrides_the_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "port 1\ntimeout 1\ndatabases 1").unwrap();
    let sources = Sources {
        file: Some(file.path().into()),
        stdin: Some(Box::new(&b"timeout 2\ndatabases 2"[..])),
        flags: vec![vec!["databases".into(), "3".into()]],
    };
    let config = Config::load(sources).unwrap();
    assert_eq!((config.port, config.timeout, config.databases), (1, 2, 3));
    assert_eq!(config.config_file.as_deref(), Some(file.path()));
}

#[test]
fn random_files_are_refused_or_survive_being_written_back() {
    let pieces: Vec<&[u8]> =
        b"yes|no|0|1|7|65536|99999999999999999999|gb|K|-|*|::|local| |\t|\"|'|\\|\\x|#|\r|\0|\xff|\xef\xbb\xbf"
            .split(|&byte| byte == b'|')
            .collect();
    let mut accepted = 0;
    for seed in 0..std::env::var("FUZZ_CASES").map_or(10_000, |cases| cases.parse().unwrap()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = Vec::new();
        for _ in 0..random.usize(1..3) {
            text.extend(random.choice(SETTINGS).unwrap().name.bytes().chain(*b" "));
            (0..random.usize(..5)).for_each(|_| text.extend(*random.choice(&pieces).unwrap()));
            text.push(if random.u8(..10) == 0 { random.u8(..) } else { b'\n' });
        }
        match load(text) {
            Ok(config) => {
                let names: Vec<_> = slotwise_config::all_settings().map(|row| row.name.as_bytes()).collect();
                let flags = config.matching(&names).into_iter().map(|(name, value)| vec![name.into(), value]);
                let again = Config::load(Sources { flags: flags.collect(), ..Sources::default() });
                assert!(again.is_ok_and(|again| again == config), "seed {seed}");
                accepted += 1;
            }
            Err(message) => assert!(message.starts_with("standard input, line "), "seed {seed}: {message}"),
        }
    }
    assert!(accepted > 300, "only {accepted} files were valid");
}

#[test]
fn directives_without_a_meaning_here_are_read_back() {
    let config = load(
        "hz 25\nslave-read-only NO\nrepl-backlog-size 2mb\noom-score-adj-values 1 2 3\ndynamic-hz yes\n\
         proc-title-template '{title} x'\nreplicaof no one\ncluster-enabled no\nmin-slaves-to-write 0\n\
         rdb-version-check strict\ncommandlog-reply-larger-than -1\ncommandlog-slow-execution-max-len 9",
    )
    .unwrap();
    let values =
        config.matching(&[b"replica-read-only", b"repl-backlog-size", b"hz", b"oom-score-adj-values"]);
    let values: Vec<_> = values.iter().map(|(_, value)| value.escape_ascii().to_string()).collect();
    assert_eq!(values, ["no", "2097152", "25", "1 2 3"]);
    assert!(config.ignored_settings().contains(&"hz") && !config.ignored_settings().contains(&"dynamic-hz"));
}

#[test]
fn what_cannot_safely_be_ignored_is_refused() {
    for (line, cause) in [
        ("slaveof primary.invalid many", "Invalid master port"),
        ("cluster-enabled yes\nreplicaof primary.invalid 1", "not allowed in cluster mode"),
        ("loadmodule /json.so arg", "loadmodule: Slotwise cannot load modules"),
        ("shutdown-on-sigterm save now", "saves only if there are save points"),
        ("hz often", "couldn't be parsed into an integer"),
        ("rename-command keys", "it takes a command and its new name"),
    ] {
        assert!(refusal(line).contains(cause), "{}", refusal(line));
    }
}

#[test]
fn no_name_belongs_to_two_settings() {
    let mut seen = std::collections::BTreeSet::new();
    for name in all_settings().flat_map(|setting| [&[setting.name], setting.aliases].concat()) {
        assert!(seen.insert(name), "{name}");
    }
}
