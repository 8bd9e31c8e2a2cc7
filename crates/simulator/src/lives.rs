//! Crashes a server with the log on again and again, and checks what each recovery finds.

use std::time::Duration;

use fastrand::Rng;
use slotwise_config::{Config, Fsync};
use slotwise_resp::Frame;

use crate::disk::{Crash, SimulatedDisk};
use crate::machine::START_MS;
use crate::reference::{Reference, Round, compare_contents, load};
use crate::server::{Contents, Server, config};
use crate::simulation::Simulation;

const LIVES: usize = 3;
const REQUESTS: usize = 700;
/// How much `everysec` may lose.
const MAX_LOSS: Duration = Duration::from_secs(2);

/// A life that has ended, and is still to be compared with what the next one finds.
struct Ended {
    simulation: Simulation,
    /// The disk just after its own recovery, and the time then.
    start: (SimulatedDisk, u64),
    policy: Fsync,
}

/// Describes the first broken guarantee. `disk` must be empty.
pub fn check_crashes(seed: u64, mut disk: SimulatedDisk) -> Result<(), String> {
    let rng = &mut Rng::with_seed(seed);
    let (short_ttls, mut now_ms, mut last) = (rng.bool(), START_MS, None::<Ended>);
    for life in 0..=LIVES {
        let config = Config {
            appendonly: true,
            appendfsync: [Fsync::Always, Fsync::Everysec, Fsync::No][rng.usize(..3)],
            auto_aof_rewrite_min_size: 1 << rng.u8(10..20),
            auto_aof_rewrite_percentage: rng.u64(1..100),
            rdbcompression: rng.u8(..8) == 0,
            ..config(rng.usize(1..=6))
        };
        let (server, crash) = restart(rng, &mut disk, &config, now_ms)?;
        let start = (disk.after(Crash::Kill), now_ms);
        let mut simulation = Simulation::of(server, rng.fork(), short_ttls).with_operator();
        if let Some(last) = last.take() {
            last.compare(crash, &mut simulation.server)
                .map_err(|fault| format!("life {life}, {crash:?}: {fault}"))?;
        }
        if life < LIVES {
            let most_operations = 1 << rng.u8(7..12);
            disk.stop_after(rng.u64(..most_operations));
            simulation.run(REQUESTS).map_err(|fault| format!("life {}: {fault}", life + 1))?;
            now_ms = simulation.server.machine.now_ms() + rng.u64(..30);
            last = Some(Ended { simulation, start, policy: config.appendfsync });
        }
    }
    Ok(())
}

/// Crashes, and boots through any further crashes. Also returns the worst of them.
pub fn restart(
    rng: &mut Rng,
    disk: &mut SimulatedDisk,
    config: &Config,
    now_ms: u64,
) -> Result<(Server, Crash), String> {
    let mut worst = Crash::Kill;
    loop {
        let crash = if rng.u8(..5) < 2 { Crash::PowerLoss } else { Crash::Kill };
        (*disk, worst) = (disk.after(crash), worst.max(crash));
        if rng.u8(..3) == 0 {
            disk.stop_after(rng.u64(..30));
        }
        let booted = Server::boot(config.clone(), disk, now_ms, rng.u64(..));
        if !disk.has_stopped() {
            disk.stop_after(u64::MAX);
            return booted
                .map(|server| (server, worst))
                .map_err(|error| format!("recovery refused: {error}"));
        }
    }
}

impl Ended {
    fn compare(self, crash: Crash, recovered: &mut Server) -> Result<(), String> {
        let Simulation { order, clients, .. } = &self.simulation;
        let through = recovered.engine.last_logged_round();
        let (kept, lost) =
            order.split_at(order.iter().take_while(|round| round.log_round <= through).count());
        let mut reference = Reference::new(load(&self.start.0, self.start.1)?, clients);
        let mut saves = self.simulation.started_saves().zip(&self.simulation.saved).peekable();
        for round in kept {
            reference.run(round);
            if let Some((_, file)) = saves.next_if(|(request, _)| round.requests.contains(request)) {
                let saved = load(file, round.now_ms)?.contents();
                compare_reloaded("in BGSAVE's file", saved, reference.contents_at(round.now_ms))?;
            }
        }
        if saves.next().is_some() {
            return Err("the log was loaded, although a snapshot held newer data".into());
        }
        self.check_losses(crash, lost, &reference.compare_replies()?)?;
        let expected = reference.contents_at(recovered.machine.now_ms());
        compare_reloaded("after recovery", recovered.contents(), expected)
    }

    /// `justified` is how many replies the rounds that were kept give each client.
    fn check_losses(&self, crash: Crash, lost: &[Round], justified: &[usize]) -> Result<(), String> {
        let safe_until_ms = match (crash, self.policy) {
            (Crash::Kill, _) | (_, Fsync::Always) => u64::MAX,
            (_, Fsync::Everysec) => self.simulation.server.machine.now_ms() - MAX_LOSS.as_millis() as u64,
            (_, Fsync::No) => 0,
        };
        for (number, client) in self.simulation.clients.iter().enumerate() {
            for (at, &seen_ms) in client.seen_ms.iter().enumerate().skip(justified[number]) {
                let needed_no_data =
                    |round: &Round| round.log_round == 0 && round.requests.contains(&(number, at));
                if seen_ms <= safe_until_ms && !lost.iter().any(needed_no_data) {
                    let command = slotwise_testkit::show_command(&client.commands[at]);
                    return Err(format!(
                        "client {number} had its reply to {command:.300}, but that round is lost"
                    ));
                }
            }
        }
        Ok(())
    }
}

pub fn compare_reloaded(place: &str, mut got: Contents, mut expected: Contents) -> Result<(), String> {
    // Loading packs a value afresh, so one that has shrunk may get another encoding, or fewer nodes.
    for contents in [&mut got, &mut expected] {
        contents.retain(|(_, command), _| command[0] != b"OBJECT");
        for (_, reply) in contents.iter_mut().filter(|((_, command), _)| command[0] == b"XINFO") {
            let Frame::Array(fields) = reply else { panic!("XINFO failed") };
            let counts_nodes =
                |name: &Frame| matches!(name, Frame::Bulk(name) if name.starts_with(b"radix-tree"));
            fields.chunks_mut(2).filter(|pair| counts_nodes(&pair[0])).for_each(|pair| pair[1] = Frame::Null);
        }
    }
    compare_contents(place, &got, &expected)
}
