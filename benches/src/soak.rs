//! A long run with every feature on at once. It panics at the first fault.
//!
//! The run is made of spells of load, after each of which the replica must equal its primary. In the early ones a
//! server is killed. The rest show whether memory or descriptors grow.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{fs, thread};

use fastrand::Rng;
use slotwise_resp::encode_request;
use slotwise_testkit::generate::Generator;
use slotwise_testkit::{Client, Frame, Launch, Server, show, wait_until};

const SPELL: Duration = Duration::from_secs(10);
/// The shares of the run after which no server is killed, and after which use must have settled.
const KILLING_SHARE: f64 = 0.4;
const SETTLED_SHARE: f64 = 0.6;
const LONGEST_WAIT: Duration = Duration::from_secs(10);

const SETTINGS: &[(&str, &str)] = &[
    ("appendonly", "yes"),
    ("auto-aof-rewrite-min-size", "32mb"),
    ("save", "7 1"),
    ("maxmemory", "48mb"),
    ("maxmemory-policy", "volatile-lru"),
    ("notify-keyspace-events", "Eglshzxet"),
    ("repl-backlog-size", "4mb"),
    ("enable-debug-command", "yes"),
];

#[derive(Default)]
struct Shared {
    is_over: AtomicBool,
    transfers: AtomicI64,
    requests: AtomicU64,
    worst_wait_ms: AtomicU64,
}

/// One kind of client. It returns when its connection breaks, or to leave in the middle of something.
type Actor = fn(&mut Client, &mut Rng, &Shared) -> io::Result<()>;

const ON_PRIMARY: [Actor; 8] =
    [any_commands, any_commands, transfers, cache, consumer, listener, operator, reader];
const ON_REPLICA: [Actor; 2] = [listener, reader];

impl Shared {
    fn exchange(&self, client: &mut Client, lines: &[String]) -> io::Result<Vec<Frame>> {
        client.try_send(lines)?;
        self.replies(client, lines.len())
    }

    fn replies(&self, client: &mut Client, count: usize) -> io::Result<Vec<Frame>> {
        let start = Instant::now();
        let replies = (0..count).map(|_| client.try_read()).collect();
        self.worst_wait_ms.fetch_max(start.elapsed().as_millis() as u64, SeqCst);
        self.requests.fetch_add(count as u64, SeqCst);
        replies
    }
}

fn any_commands(client: &mut Client, rng: &mut Rng, shared: &Shared) -> io::Result<()> {
    let keeps_the_rest = |command: &Vec<Vec<u8>>| {
        let has = |word: &[u8], part: &[u8]| {
            word.windows(part.len()).any(|window| window.eq_ignore_ascii_case(part))
        };
        !command.iter().any(|word| {
            [&b"flush"[..], b"swapdb", b"keys"].iter().any(|part| word.len() < 9 && has(word, part))
        })
    };
    let mut commands = Generator::unpredictable(rng.u64(..), None).filter(keeps_the_rest);
    for batches_left in (0..rng.usize(1..100)).rev() {
        let mut wire = Vec::new();
        commands.by_ref().take(16).for_each(|command| encode_request(&mut wire, &command));
        if batches_left == 0 {
            return client.try_send_raw(&wire[..rng.usize(..wire.len())]);
        }
        client.try_send_raw(&wire)?;
        shared.replies(client, 16)?;
    }
    Ok(())
}

fn transfers(client: &mut Client, _: &mut Rng, shared: &Shared) -> io::Result<()> {
    let script = "EVAL \"redis.call('decr', 'soak:debit') return redis.call('incr', 'soak:credit')\" 0";
    let lines = [
        "MULTI",
        "DECR soak:debit",
        "INCR soak:credit",
        "EXEC",
        script,
        "RPUSH soak:queue job",
        "LTRIM soak:queue 0 99",
    ];
    for _ in 0..100 {
        if let Frame::Integer(count) = shared.exchange(client, &lines.map(String::from))?[4] {
            assert!(shared.transfers.swap(count, SeqCst) < count, "an acknowledged write has been lost");
        }
    }
    Ok(())
}

fn cache(client: &mut Client, rng: &mut Rng, shared: &Shared) -> io::Result<()> {
    for _ in 0..20 {
        let mut set = || format!("SET cache:{} {} EX 9000", rng.u32(..), "x".repeat(1 << rng.usize(..13)));
        shared.exchange(client, &[(); 32].map(|()| set()))?;
    }
    Ok(())
}

fn consumer(client: &mut Client, _: &mut Rng, shared: &Shared) -> io::Result<()> {
    for _ in 0..50 {
        shared.exchange(client, &["BLPOP soak:other soak:queue 0.05".into()])?;
    }
    client.try_send(["BLPOP soak:never 0"])
}

fn listener(client: &mut Client, _: &mut Rng, _: &Shared) -> io::Result<()> {
    client.try_send([
        "HELLO 3",
        "CLIENT TRACKING ON BCAST PREFIX soak:",
        "PSUBSCRIBE __keyevent@0__:*",
        "ECHO end",
    ])?;
    thread::sleep(Duration::from_millis(20));
    while show(&client.try_read()?) != "end" {}
    Ok(())
}

fn operator(client: &mut Client, rng: &mut Rng, shared: &Shared) -> io::Result<()> {
    let chores = [
        "BGSAVE SCHEDULE",
        "BGREWRITEAOF",
        "CLIENT KILL TYPE replica",
        "INFO everything",
        "WAIT 1 100",
        "CLIENT PAUSE 20 WRITE",
        "SCRIPT FLUSH",
    ];
    thread::sleep(Duration::from_millis(700));
    shared.exchange(client, &[chores[rng.usize(..chores.len())].into()]).map(drop)
}

fn reader(client: &mut Client, _: &mut Rng, shared: &Shared) -> io::Result<()> {
    for _ in 0..50 {
        if let Frame::Array(pair) = &shared.exchange(client, &["MGET soak:debit soak:credit".into()])?[0] {
            let sum: i64 = pair.iter().map(|value| show(value).parse().unwrap_or(0)).sum();
            assert_eq!(sum, 0, "half a transaction is visible");
        }
        thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

fn act(actor: Actor, server: SocketAddr, mut rng: Rng, shared: &Shared) {
    while !shared.is_over.load(SeqCst) {
        if Client::connect(server).and_then(|mut client| actor(&mut client, &mut rng, shared)).is_err() {
            thread::sleep(Duration::from_millis(20));
        }
    }
}

/// Its allocated and resident megabytes, and its descriptors.
fn usage(server: &Server) -> io::Result<[u64; 3]> {
    let used: u64 = server.client().info("used_memory").parse().map_err(io::Error::other)?;
    Ok([
        used >> 20,
        server.resident_bytes() >> 20,
        fs::read_dir(format!("/proc/{}/fd", server.pid()))?.count() as u64,
    ])
}

pub fn run(launch: &Launch, length: Duration, seed: u64) -> io::Result<()> {
    let launch = SETTINGS.iter().fold(launch.clone(), |launch, (name, value)| launch.set(name, value));
    let primary = launch.clone().set("shards", 4).start();
    let replica = launch
        .set("shards", 3)
        .set_all("replicaof", ["127.0.0.1".into(), primary.port().to_string()])
        .start();
    let (mut servers, shared, mut rng, start) =
        ([primary, replica], Shared::default(), Rng::with_seed(seed), Instant::now());
    let (mut settled, mut last) = ([[0; 3]; 2], [[0; 3]; 2]);
    while start.elapsed() < length {
        let share = start.elapsed().div_duration_f64(length);
        shared.is_over.store(false, SeqCst);
        thread::scope(|scope| {
            for (actors, server) in [&ON_PRIMARY[..], &ON_REPLICA].into_iter().zip(&servers) {
                for &actor in actors {
                    let (address, rng, shared) = (server.address(), rng.fork(), &shared);
                    scope.spawn(move || act(actor, address, rng, shared));
                }
            }
            thread::sleep(SPELL / 2);
            if share < KILLING_SHARE {
                servers[rng.usize(..2)].restart();
            }
            thread::sleep(SPELL / 2);
            shared.is_over.store(true, SeqCst);
        });
        servers[1].catch_up_with(&servers[0]);
        let digest = |server: &Server| server.client().call("DEBUG DIGEST");
        wait_until("the replica to equal its primary", || digest(&servers[0]) == digest(&servers[1]));
        last = [usage(&servers[0])?, usage(&servers[1])?];
        if share < SETTLED_SHARE {
            settled
                .as_flattened_mut()
                .iter_mut()
                .zip(last.as_flattened())
                .for_each(|(most, now)| *most = *now.max(most));
        }
        let (requests, worst_ms) = (shared.requests.load(SeqCst), shared.worst_wait_ms.swap(0, SeqCst));
        writeln!(
            io::stdout(),
            "{:5} s: {requests} requests, worst wait {worst_ms} ms, MB used, MB resident and descriptors {last:?}",
            start.elapsed().as_secs()
        )?;
        assert!(Duration::from_millis(worst_ms) < LONGEST_WAIT, "a server has stalled");
    }
    let has_grown =
        last.as_flattened().iter().zip(settled.as_flattened()).any(|(now, most)| *now > most + most / 5 + 4);
    assert!(!has_grown, "use has grown from at most {settled:?} to {last:?}");
    writeln!(io::stdout(), "No stall, no loss, no growth, and the replica was equal after every spell.")
}
