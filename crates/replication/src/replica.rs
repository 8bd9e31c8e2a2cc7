//! One replica, as its primary sees it.

use std::time::Duration;

use slotwise_config::Config;
use slotwise_rdb::Reader;

/// What Slotwise offers as a replica, since its `version` alone would pass for Valkey's.
pub(crate) const OWN_CAPABILITY: &str = "slotwise";
/// The first with a snapshot format of its own.
const VALKEY_MAJOR_VERSION: u32 = 9;

/// What a replica has said of itself with REPLCONF.
#[derive(Clone, Default)]
pub struct Greeting {
    /// Where others can reach it.
    pub host: String,
    pub port: u16,
    /// It takes a snapshot whose length is not known in advance.
    pub takes_marks: bool,
    pub takes_new_ids: bool,
    /// It is a backup tool, and wants no stream.
    pub wants_only_snapshot: bool,
    pub omits_keys: bool,
    pub omits_functions: bool,
    /// It is Slotwise or Redis 8.
    pub is_recent: bool,
    /// The major version, which Valkey tells and Redis does not.
    pub version: Option<u32>,
}

impl Greeting {
    pub fn offer(&mut self, capability: &str) {
        match &capability.to_ascii_lowercase()[..] {
            "eof" => self.takes_marks = true,
            "psync2" => self.takes_new_ids = true,
            "rdb-channel-repl" | OWN_CAPABILITY => self.is_recent = true,
            _ => {}
        }
    }
}

pub enum Request<'a> {
    /// Such a replica never acknowledges anything.
    Sync,
    /// The offset is that of the first byte that it lacks, counted from 1.
    Psync { id: &'a [u8], offset: i64 },
}

/// Replicas share a snapshot if they want it in the same form.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Form {
    /// It is sent as it is made and ends with a mark. Otherwise it goes to a file first, to be measured.
    pub is_streamed: bool,
    pub reader: Reader,
    pub omits_keys: bool,
    pub omits_functions: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    AwaitingSnapshot,
    /// With how much of it has gone.
    ReceivingSnapshot(u64),
    /// It could not tell the stream from the snapshot's mark, so nothing is sent until it acknowledges.
    Loading,
    Online,
}

pub struct Replica {
    pub client: u64,
    pub greeting: Greeting,
    pub stage: Stage,
    /// How much of the stream it has applied, and how much its own log has synced.
    pub acknowledged: u64,
    pub synced: Option<u64>,
    /// When it last acknowledged, or took a part of its snapshot.
    pub last_heard: Duration,
    pub speaks_psync: bool,
    pub(crate) has_acknowledged: bool,
    /// Goes out before anything else.
    pub(crate) preface: Vec<u8>,
    /// How much of the stream it has been given.
    pub(crate) position: u64,
    pub(crate) over_soft_limit_since: Option<Duration>,
}

impl Replica {
    pub(crate) fn form(&self, config: &Config) -> Form {
        let Greeting { takes_marks, omits_keys, omits_functions, .. } = self.greeting;
        let is_streamed = takes_marks && config.repl_diskless_sync;
        Form { is_streamed, reader: self.reader(), omits_keys, omits_functions }
    }

    fn reader(&self) -> Reader {
        let Greeting { is_recent, wants_only_snapshot, version, .. } = self.greeting;
        match version {
            _ if is_recent || wants_only_snapshot || !self.speaks_psync => Reader::Any,
            Some(VALKEY_MAJOR_VERSION..) => Reader::Valkey,
            Some(_) => Reader::Any,
            None => Reader::OldRedis,
        }
    }

    pub fn is_online(&self) -> bool {
        self.stage == Stage::Online
    }

    /// Whether it is known to have the stream up to this offset. Being online does not say that it has loaded.
    pub fn has_applied(&self, offset: u64) -> bool {
        self.has_acknowledged && self.acknowledged >= offset
    }

    /// Where the stream must be kept from, for its sake.
    pub(crate) fn needs_from(&self) -> Option<u64> {
        (self.stage != Stage::AwaitingSnapshot && !self.greeting.wants_only_snapshot).then_some(self.position)
    }

    /// Why it must be dropped, if it must. `end` is that of the stream.
    pub(crate) fn fault(&mut self, end: u64, now: Duration, config: &Config) -> Option<&'static str> {
        let (limit, behind) =
            (config.client_output_buffer_limit.replica, end - self.needs_from().unwrap_or(end));
        // The backlog holds that much anyway.
        let is_over = |limit: usize| limit != 0 && behind >= limit.max(config.repl_backlog_size) as u64;
        self.over_soft_limit_since =
            is_over(limit.soft_bytes).then(|| self.over_soft_limit_since.unwrap_or(now));
        if is_over(limit.hard_bytes)
            || self.over_soft_limit_since.is_some_and(|since| (now - since).as_secs() > limit.soft_seconds)
        {
            return Some("it is too far behind (client-output-buffer-limit)");
        }
        let should_be_heard = self.has_acknowledged || matches!(self.stage, Stage::ReceivingSnapshot(_));
        (should_be_heard && now.saturating_sub(self.last_heard).as_secs() > config.repl_timeout)
            .then_some("it has been silent (repl-timeout)")
    }
}
