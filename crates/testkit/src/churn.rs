//! Writes of every kind, for tests that compare a server with what its journal gives.

use std::thread::sleep;
use std::time::Duration;
use std::{env, fs};

use crate::generate::{Command, FAMILIES, Family, Generator};
use crate::{Contents, Launch, Server, encode_request};

const PIPELINES: usize = 40;
const PIPELINE_LEN: usize = 16;
/// Longer than any time to live that is not hours long.
const SETTLING: Duration = Duration::from_millis(20);

/// One family's commands among basic ones, or every family's. `SEED` picks other commands.
pub struct Churn {
    pub name: String,
    focus: Option<&'static Family>,
    rng: fastrand::Rng,
}

impl Churn {
    pub fn each() -> impl Iterator<Item = Churn> {
        let seed = env::var("SEED").map_or(1, |text| text.parse().expect("SEED must be a number"));
        FAMILIES.iter().copied().map(Some).chain([None]).map(move |focus| Churn {
            name: format!("{}, SEED={seed}", focus.map_or("mixed", |family| family.name)),
            focus,
            rng: fastrand::Rng::with_seed(seed),
        })
    }

    /// Sends new commands on two connections at once, and returns what they leave.
    pub fn run(&mut self, server: &Server) -> Contents {
        self.send(server, |_| true);
        Contents::of(server)
    }

    /// Sends PING in place of each command that is not `wanted`.
    pub fn send(&mut self, server: &Server, wanted: impl Fn(&Command) -> bool) {
        let mut senders =
            [(); 2].map(|()| (server.client(), Generator::unpredictable(self.rng.u64(..), self.focus)));
        for _ in 0..PIPELINES {
            for (client, generator) in &mut senders {
                let mut wire = Vec::new();
                for command in generator.take(PIPELINE_LEN) {
                    encode_request(&mut wire, &if wanted(&command) { command } else { vec![b"PING".into()] });
                }
                client.send_raw(wire);
            }
            senders.iter_mut().for_each(|(client, _)| _ = client.read_many(PIPELINE_LEN));
        }
        sleep(SETTLING);
        // What reads have changed is logged with each shard's next write.
        server.client().check("SWAPDB 0 0", "OK");
    }
}

impl Launch {
    /// Makes small values take their large forms. A HyperLogLog's form is left alone, since GET shows it.
    pub fn with_low_thresholds(self) -> Launch {
        let settings = FAMILIES.iter().flat_map(|family| family.settings);
        settings
            .filter(|(name, _)| !name.starts_with("hll-"))
            .fold(self, |launch, (name, value)| launch.set(name, value))
    }
}

impl Server {
    /// The first shard's segment of a new append-only log.
    pub fn first_segment(&self) -> Vec<u8> {
        let mut paths =
            fs::read_dir(self.dir().join("appendonlydir")).unwrap().map(|entry| entry.unwrap().path());
        fs::read(paths.find(|path| path.to_string_lossy().ends_with(".shard-0.aof")).unwrap()).unwrap()
    }
}
