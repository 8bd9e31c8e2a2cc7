//! Seeded fuzzing of rules and files.

use fastrand::Rng;
use slotwise_acl::{Grammar, Request, Users};
use slotwise_commands::Args;
use slotwise_commands::table::{Command, Spec};
use slotwise_resp::Requests;

const PIECES: &str = "on off nopass resetpass reset clearselectors allkeys resetkeys allchannels resetchannels \
    allcommands nocommands skip-sanitize-payload >hunter2 <hunter2 #abc ! ~* ~a* ~b %R~* %W~* %W~a* %RW~b %R % &* &a* \
    +@all -@all +@read -@read +@write -@write +@slow -@slow +get -GET +set -set +select|0 +select|1 -select +config \
    -config +config|get -config|set +publish +sync -SYNC +sync|a -config|old ( ) (+get ~a*) () | @ + - ~ & \0 \n \u{feff} \"";
const ABSENT: &[&str] = &["sync", "config|old"];
const REQUESTS: [&str; 9] = [
    "get a",
    "get b",
    "set a 1",
    "set c 1",
    "select 0",
    "select 2",
    "config|get x",
    "config|set x",
    "publish a 1",
];

fn commands() -> Vec<Spec> {
    let row = |name, categories| Command::new(name, -1, ()).categories(categories);
    let rows = [
        row("get", "read").key(1, "RO access"),
        row("set", "write slow").key(1, "OW update"),
        row("select", "fast"),
        row("config", "slow"),
        row("config|get", "read"),
        row("config|set", "write"),
        row("publish", "fast"),
    ];
    rows.map(|row| row.spec).into()
}

/// Each seed's rules: mostly sound, and now and then two run together.
fn cases() -> impl Iterator<Item = (u64, Vec<String>)> {
    let pieces: Vec<_> = PIECES.split(' ').chain([" "]).collect();
    let count = std::env::var("FUZZ_CASES").map_or(3000, |count| count.parse().unwrap());
    (0..count).map(move |seed| {
        let rng = &mut Rng::with_seed(seed);
        let mut rule = || (0..1 + rng.usize(..8) / 7).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        (seed, (0..seed % 24).map(|_| rule()).collect())
    })
}

fn verdicts(users: &Users, commands: &[Spec]) -> [bool; REQUESTS.len()] {
    REQUESTS.map(|line| {
        let mut request = Requests::default();
        line.split(' ').for_each(|word| request.push(word.as_bytes()));
        let command = commands.iter().position(|spec| spec.name.as_bytes() == request.arg(0)).unwrap();
        let args = Args::new("", &request, 0..request.arg_count(), &[]);
        users.get(b"u").unwrap().check(&Request { command, spec: &commands[command], args }).is_ok()
    })
}

#[test]
fn any_user_is_read_back_from_its_line_with_the_same_rights() {
    let commands = &commands();
    for (seed, rules) in cases() {
        let grammar = Grammar { commands, absent: ABSENT, grants_channels: seed % 5 == 0 };
        let (mut users, line) = (Users::new(b"", grammar), |users: &Users| users.get(b"u").unwrap().line());
        users.set(b"u", &[], grammar).unwrap();
        for rules in rules.chunks(1 + seed as usize % 3) {
            let (before, rules) = (line(&users), rules.iter().map(String::as_bytes).collect::<Vec<_>>());
            if users.set(b"u", &rules, grammar).is_err() {
                assert_eq!(line(&users), before, "seed {seed}");
            }
        }
        let copy = Users::parse(&line(&users), "file", b"", grammar)
            .unwrap_or_else(|error| panic!("{seed}: {error}"));
        assert_eq!(line(&copy), line(&users), "seed {seed}");
        assert_eq!(verdicts(&copy, commands), verdicts(&users, commands), "seed {seed}");
    }
}

#[test]
fn an_error_in_a_file_names_its_line_and_no_password() {
    let grammar = Grammar { commands: &commands(), absent: ABSENT, grants_channels: false };
    let mut refused = 0;
    for (seed, rules) in cases() {
        if let Err(error) =
            Users::parse(format!("user u {}", rules.join(" ")).as_bytes(), "file", b"", grammar)
        {
            assert!(error.starts_with("file, line ") && !error.contains("hunter2"), "seed {seed}: {error}");
            refused += 1;
        }
    }
    assert!(refused > 0);
}
