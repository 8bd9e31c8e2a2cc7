//! Runs a log's commands through an engine of its own, as one client's pipeline.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use slotwise_config::{ApplyError, Config};
use slotwise_persist::Disk;
use slotwise_resp::{Frame, Reply};
use slotwise_store::{EntryRef, Garbage};

use super::load::Data;
use crate::{Background, ConnectionId, Core, Engine, Host, Origin, Output, Process};

/// Small enough for a round to stay in the cache.
const FEED_BYTES: usize = 64 * 1024;

pub struct Replay {
    engine: Arc<Engine>,
    core: Core,
    client: ConnectionId,
    unreported_bytes: u64,
}

impl Replay {
    /// Applies what `read` feeds to `data`.
    pub(super) fn run<R>(
        server: &Engine,
        data: &mut Data,
        read: impl FnOnce(&mut Replay) -> io::Result<R>,
    ) -> io::Result<R> {
        // The log holds only what succeeded, under whatever limits there were then.
        let config = Config {
            requirepass: Vec::new(),
            appendonly: false,
            replicaof: None,
            cluster_enabled: false,
            min_replicas_to_write: 0,
            renamed_commands: Vec::new(),
            proto_max_bulk_len: u32::MAX as usize,
            client_query_buffer_limit: usize::MAX,
            client_output_buffer_limit: Default::default(),
            maxmemory_clients: slotwise_config::Share::Bytes(0),
            lua_memory_limit: usize::MAX,
            lua_declared_keys_only: false,
            ..Config::clone(&server.config())
        };
        let engine = Engine::for_replay(
            config,
            Box::new(Stopped { now: server.host.unix_time(), disk: server.host.disk() }),
        );
        let exchange = |data: &mut Data| {
            data.functions = engine.scripts.replace_libraries(std::mem::take(&mut data.functions));
            for (index, ours) in data.shards.iter_mut().flatten().enumerate() {
                engine.order.visit(index, |theirs| theirs.swap_data(ours));
            }
        };
        exchange(data);
        let admitted = engine.admit(Origin::default()).expect("there is room for one client");
        let mut core = Core::new(engine.clone(), admitted.core);
        let mut replay =
            Replay { engine: engine.clone(), client: core.connect(admitted), core, unreported_bytes: 0 };
        let result = read(&mut replay)?;
        replay.run_round()?;
        exchange(data);
        Ok(result)
    }

    /// `report` is told now and then how many more bytes are done.
    pub fn feed(&mut self, commands: &[u8], report: impl Fn(u64)) -> io::Result<()> {
        for chunk in commands.chunks(FEED_BYTES) {
            self.core.receive(self.client, chunk);
            self.unreported_bytes += chunk.len() as u64;
            if self.unreported_bytes >= FEED_BYTES as u64 {
                self.run_round()?;
                report(std::mem::take(&mut self.unreported_bytes));
            }
        }
        Ok(())
    }

    /// Shows each key and its database, after all that has been fed.
    pub fn for_each_entry(&mut self, mut visit: impl FnMut(usize, EntryRef)) -> io::Result<()> {
        self.run_round()?;
        for index in 0..self.engine.shard_count() {
            self.engine.order.visit(index, |shard| {
                let Ok(()) = shard.try_for_each_entry(|db, entry| {
                    visit(db, entry);
                    Ok::<_, Infallible>(())
                });
            });
        }
        Ok(())
    }

    /// Runs all that has been fed. A command that fails shows no later than this.
    pub fn run_round(&mut self) -> io::Result<()> {
        while self.core.turn() {}
        while self.core.next_changed().is_some() {}
        loop {
            let reply = match self.core.output(self.client) {
                Output::Send(reply) => reply,
                Output::Nothing => return Ok(()),
                Output::Close => {
                    return Err(io::Error::other("a command in it is too large, or closes the connection"));
                }
            };
            let error = first_error(&reply);
            self.core.recycle(reply);
            if let Some(error) = error {
                let error = String::from_utf8_lossy(&error);
                return Err(io::Error::other(format!(
                    "a command in it fails, so loading it would lose data: {error}"
                )));
            }
        }
    }
}

pub(crate) fn first_error(replies: &Reply) -> Option<Vec<u8>> {
    fn within(reply: Frame) -> Option<Vec<u8>> {
        match reply {
            Frame::Error(message) => Some(message),
            Frame::Array(parts) => parts.into_iter().find_map(within),
            _ => None,
        }
    }
    // Most replies hold no minus sign at all.
    if !replies.pieces().any(|piece| piece.contains(&b'-')) {
        return None;
    }
    let whole = replies.pieces().collect::<Vec<_>>().concat();
    let mut replies = &whole[..];
    std::iter::from_fn(|| Frame::parse(&mut replies).ok().flatten()).find_map(within)
}

/// A machine on which no time passes and nothing else runs.
pub(super) struct Stopped {
    pub now: Duration,
    pub disk: Arc<dyn Disk>,
}

impl Host for Stopped {
    fn unix_time(&self) -> Duration {
        self.now
    }

    fn uptime(&self) -> Duration {
        Duration::ZERO
    }

    fn wake(&self, _: usize) {}

    fn wake_background(&self, _: Background) {}

    fn dial(&self, _: crate::Dial) {}

    fn is_connected(&self, _: i32) -> bool {
        true
    }

    fn allocated_bytes(&self) -> usize {
        0
    }

    fn usable_bytes(&self) -> usize {
        usize::MAX
    }

    fn release_free_memory(&self) {}

    fn discard(&self, _: Garbage) {}

    fn disk(&self) -> Arc<dyn Disk> {
        self.disk.clone()
    }

    fn parallelism(&self) -> usize {
        1
    }

    fn reconfigure(&self, _: &Config, _: &Config) -> Result<(), ApplyError> {
        Ok(())
    }

    fn shut_down(&self) {}

    fn process(&self) -> Process {
        Process::default()
    }
}
