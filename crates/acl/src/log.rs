//! The latest refusals, for ACL LOG.

use std::collections::VecDeque;

/// A repeat is counted in one of this many latest entries, if that was touched this recently.
const GROUPED_ENTRIES: usize = 10;
const GROUPED_MS: u64 = 60_000;
/// A client that may do nothing must not be able to fill the memory with names.
const MAX_NAME_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    Auth,
    Command,
    Key,
    Channel,
    Certificate,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Reason::Auth => "auth",
            Reason::Command => "command",
            Reason::Key => "key",
            Reason::Channel => "channel",
            Reason::Certificate => "tls-cert",
        }
    }
}

/// Where a command was called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scene {
    TopLevel,
    Transaction,
    Script,
}

impl Scene {
    pub fn name(self) -> &'static str {
        match self {
            Scene::TopLevel => "toplevel",
            Scene::Transaction => "multi",
            Scene::Script => "lua",
        }
    }
}

#[derive(PartialEq)]
pub struct Attempt {
    pub reason: Reason,
    pub scene: Scene,
    /// The command, key or channel.
    pub object: Vec<u8>,
    pub user: Vec<u8>,
}

impl Attempt {
    pub fn new(reason: Reason, scene: Scene, object: &[u8], user: &[u8]) -> Attempt {
        let clipped = |name: &[u8]| name[..name.len().min(MAX_NAME_BYTES)].to_vec();
        Attempt { reason, scene, object: clipped(object), user: clipped(user) }
    }
}

pub struct Entry {
    pub attempt: Attempt,
    pub id: u64,
    pub count: u64,
    /// Describes the last client that made the attempt.
    pub client: String,
    pub created_ms: u64,
    pub updated_ms: u64,
}

#[derive(Default)]
pub struct Log {
    /// Newest first.
    pub entries: VecDeque<Entry>,
    next_id: u64,
}

impl Log {
    pub fn record(&mut self, attempt: Attempt, mut client: String, now_ms: u64, max_len: usize) {
        client.truncate(client.floor_char_boundary(MAX_NAME_BYTES));
        let is_repeated =
            |entry: &Entry| entry.attempt == attempt && entry.updated_ms.abs_diff(now_ms) <= GROUPED_MS;
        let earlier = self.entries.iter().take(GROUPED_ENTRIES).position(is_repeated);
        let entry = match earlier.and_then(|at| self.entries.remove(at)) {
            Some(earlier) => Entry { count: earlier.count + 1, client, updated_ms: now_ms, ..earlier },
            None => {
                self.next_id += 1;
                Entry {
                    attempt,
                    id: self.next_id - 1,
                    count: 1,
                    client,
                    created_ms: now_ms,
                    updated_ms: now_ms,
                }
            }
        };
        self.entries.push_front(entry);
        self.entries.truncate(max_len);
    }
}
