//! The sending end: a stream of writes with its ids and backlog, and the replicas that read it.

use std::time::Duration;

use slotwise_config::Config;
use slotwise_resp::encode_request;

use crate::spool::Spool;
use crate::{Form, Greeting, Point, Replica, Request, Stage};

/// What one call of [`Source::output`] gives.
const OUTPUT_BYTES: usize = 256 * 1024;
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(1);
const REQUEST_FOR_ACKS: [&str; 3] = ["REPLCONF", "GETACK", "*"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Open,
    /// The connection should close once it has sent what it has been given.
    Ended,
}

#[derive(Default)]
struct Transfer {
    spool: Spool,
    is_whole: bool,
    is_streamed: bool,
}

#[derive(Default)]
pub struct Source {
    pub id: String,
    /// The id that the stream had up to this offset.
    pub former: Option<(String, u64)>,
    pub replicas: Vec<Replica>,
    /// Full syncs, and partial ones that were granted and refused.
    pub sync_counts: [u64; 3],
    backlog: Spool,
    has_backlog: bool,
    db: usize,
    /// A replica may not know that database.
    must_select: bool,
    /// The offset after the last write, and after the last request for acknowledgements.
    last_write: u64,
    last_request: u64,
    transfer: Option<Transfer>,
    last_ping: Duration,
    last_keepalive: Duration,
    last_needed: Duration,
}

impl Source {
    pub fn new(id: String) -> Source {
        Source { id, ..Source::default() }
    }

    pub fn offset(&self) -> u64 {
        self.backlog.end()
    }

    pub fn last_write(&self) -> u64 {
        self.last_write
    }

    /// The first offset in the backlog, counted from 1, and its length. None while no stream is kept.
    pub fn backlog(&self) -> Option<(u64, usize)> {
        self.has_backlog.then(|| (self.backlog.start() + 1, self.backlog.len()))
    }

    pub fn point(&self) -> Option<Point> {
        self.has_backlog.then(|| Point { id: self.id.clone(), offset: self.offset(), db: self.db })
    }

    /// Begins to keep a stream, whose past is unknown. The old replicas must have been dropped.
    pub fn restart(&mut self, Point { id, offset, db }: Point, now: Duration) {
        (self.id, self.former, self.db, self.last_needed) = (id, None, db, now);
        (self.backlog, self.has_backlog, self.last_write, self.last_request) =
            (Spool::at(offset), true, offset, 0);
    }

    /// The stream goes on under another id, which its replicas must reconnect to learn.
    pub fn rename(&mut self, id: String, now: Duration) {
        let former = std::mem::replace(&mut self.id, id);
        self.former = self.has_backlog.then(|| (former, self.offset()));
        (self.must_select, self.last_needed) = (true, now);
    }

    /// Forgets the backlog, after which the data may change unrecorded.
    pub fn stop(&mut self, new_id: String) {
        (self.id, self.former, self.backlog, self.has_backlog) =
            (new_id, None, Spool::at(self.offset()), false);
    }

    /// Precedes writes to this database.
    #[inline]
    pub fn select(&mut self, db: usize) {
        if std::mem::take(&mut self.must_select) || db != self.db {
            self.db = db;
            self.command(&["SELECT", &db.to_string()]);
        }
    }

    /// Adds writes, after which the stream has this database selected.
    #[inline]
    pub fn append(&mut self, bytes: &[u8], db: usize) {
        self.backlog.append(bytes);
        (self.db, self.last_write) = (db, self.offset());
    }

    pub fn command(&mut self, words: &[&str]) {
        let mut bytes = Vec::new();
        encode_request(&mut bytes, words);
        self.backlog.append(&bytes);
    }

    /// Makes the replicas acknowledge the writes so far, unless they have been asked since the last.
    pub fn request_acknowledgements(&mut self) {
        if !self.replicas.is_empty() && self.last_request <= self.last_write {
            self.command(&REQUEST_FOR_ACKS);
            self.last_request = self.offset();
        }
    }

    /// Returns the stream's end. Redis leaves the request itself out of its answer, so it confirms that a second later.
    pub fn request_final_acknowledgements(&mut self) -> u64 {
        self.command(&REQUEST_FOR_ACKS);
        self.offset()
    }

    /// Lets go of what neither the backlog nor a replica needs. Returns the bytes held beyond the backlog.
    #[inline]
    pub fn trim(&mut self, backlog_bytes: usize) -> usize {
        let needed = self.replicas.iter().filter_map(Replica::needs_from);
        self.backlog.forget_before(needed.fold(self.offset().saturating_sub(backlog_bytes as u64), u64::min));
        self.backlog.len().saturating_sub(backlog_bytes) + self.unsent_snapshot_bytes()
    }

    /// Returns whether it goes on from where it was, rather than waiting for a snapshot.
    pub fn attach(&mut self, client: u64, greeting: Greeting, request: Request, now: Duration) -> bool {
        let resumed = match request {
            Request::Psync { id, offset } if id != b"?" => {
                let position = u64::try_from(offset.saturating_sub(1)).ok().filter(|&at| self.has(id, at));
                self.sync_counts[if position.is_some() { 1 } else { 2 }] += 1;
                position
            }
            _ => None,
        };
        self.sync_counts[0] += u64::from(resumed.is_none());
        self.replicas.push(Replica {
            client,
            stage: if resumed.is_some() { Stage::Online } else { Stage::AwaitingSnapshot },
            preface: match resumed {
                Some(_) if greeting.takes_new_ids => format!("+CONTINUE {}\r\n", self.id).into(),
                Some(_) => b"+CONTINUE\r\n".into(),
                None => Vec::new(),
            },
            greeting,
            acknowledged: 0,
            synced: None,
            last_heard: now,
            speaks_psync: !matches!(request, Request::Sync),
            has_acknowledged: resumed.is_some(),
            position: resumed.unwrap_or(0),
            over_soft_limit_since: None,
        });
        resumed.is_some()
    }

    fn has(&self, id: &[u8], position: u64) -> bool {
        let was_ours = self
            .former
            .as_ref()
            .is_some_and(|(former, until)| former.as_bytes().eq_ignore_ascii_case(id) && position <= *until);
        (was_ours || self.id.as_bytes().eq_ignore_ascii_case(id))
            && self.has_backlog
            && (self.backlog.start()..=self.offset()).contains(&position)
    }

    /// Removes the chosen replicas, and returns their clients.
    pub fn detach(&mut self, is_chosen: impl Fn(&Replica) -> bool) -> Vec<u64> {
        let clients = self
            .replicas
            .extract_if(.., |replica| is_chosen(replica))
            .map(|replica| replica.client)
            .collect();
        self.trim_transfer();
        clients
    }

    pub fn acknowledge(&mut self, client: u64, offset: u64, synced: Option<u64>, now: Duration) {
        let Some(replica) = self.replicas.iter_mut().find(|replica| replica.client == client) else { return };
        (replica.acknowledged, replica.synced) =
            (replica.acknowledged.max(offset), replica.synced.max(synced));
        if matches!(replica.stage, Stage::Loading | Stage::Online) {
            (replica.stage, replica.has_acknowledged, replica.last_heard) = (Stage::Online, true, now);
        }
    }

    /// The form of the snapshot that should begin now, if one should.
    pub fn due_snapshot(&self, now: Duration, config: &Config) -> Option<Form> {
        let mut waiting = self.replicas.iter().filter(|replica| replica.stage == Stage::AwaitingSnapshot);
        let first = waiting.next().filter(|_| self.transfer.is_none())?;
        let has_waited = now.saturating_sub(first.last_heard).as_secs() >= config.repl_diskless_sync_delay;
        let are_enough = (1..=1 + waiting.count()).contains(&config.repl_diskless_sync_max_replicas);
        Some(first.form(config)).filter(|form| has_waited || are_enough || !form.is_streamed)
    }

    /// The snapshot is of the data at the stream's present end.
    pub fn begin_snapshot(&mut self, form: Form, now: Duration, config: &Config) {
        let offset = self.offset();
        for replica in &mut self.replicas {
            if replica.stage == Stage::AwaitingSnapshot && replica.form(config) == form {
                (replica.stage, replica.position, replica.last_heard) =
                    (Stage::ReceivingSnapshot(0), offset, now);
                if replica.speaks_psync {
                    replica.preface.extend(format!("+FULLRESYNC {} {offset}\r\n", self.id).bytes());
                }
            }
        }
        (self.transfer, self.must_select) =
            (Some(Transfer { is_streamed: form.is_streamed, ..Transfer::default() }), true);
    }

    /// Takes the next bytes of the snapshot, framing included. Returns false if nobody wants it any more.
    pub fn append_snapshot(&mut self, bytes: &[u8]) -> bool {
        self.transfer.as_mut().map(|transfer| transfer.spool.append(bytes)).is_some()
    }

    pub fn end_snapshot(&mut self) {
        self.transfer.iter_mut().for_each(|transfer| transfer.is_whole = true);
    }

    /// What its slowest reader has yet to be given.
    pub fn unsent_snapshot_bytes(&self) -> usize {
        self.transfer.as_ref().map_or(0, |transfer| transfer.spool.len())
    }

    fn trim_transfer(&mut self) {
        let positions = self.replicas.iter().filter_map(|replica| match replica.stage {
            Stage::ReceivingSnapshot(position) => Some(position),
            _ => None,
        });
        match (&mut self.transfer, positions.min()) {
            (Some(transfer), Some(slowest)) => transfer.spool.forget_before(slowest),
            _ => self.transfer = None,
        }
    }

    /// Gives `write` the next bytes for a replica, if there are any.
    pub fn output(&mut self, client: u64, now: Duration, mut write: &mut dyn FnMut(&[u8])) -> Flow {
        let Some(replica) = self.replicas.iter_mut().find(|replica| replica.client == client) else {
            return Flow::Ended;
        };
        write(&std::mem::take(&mut replica.preface));
        if let (Stage::ReceivingSnapshot(position), Some(transfer)) = (&mut replica.stage, &self.transfer) {
            transfer.spool.read(position, OUTPUT_BYTES, &mut write);
            replica.last_heard = now;
            let is_done = transfer.is_whole && *position == transfer.spool.end();
            if is_done {
                replica.stage = if transfer.is_streamed { Stage::Loading } else { Stage::Online };
            }
            let wants_more = !replica.greeting.wants_only_snapshot;
            self.trim_transfer();
            return match (is_done, wants_more) {
                (false, _) => Flow::Open,
                (true, true) => self.output(client, now, write),
                (true, false) => Flow::Ended,
            };
        }
        if replica.is_online() && !replica.greeting.wants_only_snapshot {
            self.backlog.read(&mut replica.position, OUTPUT_BYTES, write);
        }
        Flow::Open
    }

    /// Called several times a second. Removes the replicas that must be dropped, and returns them with the causes.
    pub fn tick(&mut self, now: Duration, config: &Config) -> Vec<(u64, &'static str)> {
        if now >= self.last_keepalive + KEEPALIVE_INTERVAL {
            self.last_keepalive = now;
            let has_begun = self.transfer.as_ref().is_some_and(|transfer| transfer.spool.end() > 0);
            for replica in self.replicas.iter_mut().filter(|replica| replica.preface.is_empty()) {
                if replica.stage == Stage::AwaitingSnapshot
                    || (replica.stage == Stage::ReceivingSnapshot(0) && !has_begun)
                {
                    replica.preface.push(b'\n');
                }
            }
        }
        let (end, snapshot_end) =
            (self.offset(), self.transfer.as_ref().map(|transfer| transfer.spool.end()));
        let faults = self.replicas.iter_mut().filter_map(|replica| {
            // It is not to blame for a snapshot that is slow to come.
            if Some(replica.stage) == snapshot_end.map(Stage::ReceivingSnapshot) {
                replica.last_heard = now;
            }
            Some((replica.client, replica.fault(end, now, config)?))
        });
        let faults: Vec<_> = faults.collect();
        self.detach(|replica| faults.iter().any(|&(client, _)| client == replica.client));
        if !self.replicas.is_empty() {
            self.last_needed = now;
        }
        faults
    }

    /// Only a primary pings. A replica passes on those of its own primary.
    pub fn ping_if_due(&mut self, now: Duration, config: &Config) {
        let is_heard = self.replicas.iter().any(|replica| replica.needs_from().is_some());
        if !is_heard || now >= self.last_ping + Duration::from_secs(config.repl_ping_replica_period) {
            self.last_ping = now;
            if is_heard {
                self.command(&["PING"]);
            }
        }
    }

    pub fn has_outlived_its_replicas(&self, now: Duration, config: &Config) -> bool {
        self.has_backlog
            && self.replicas.is_empty()
            && (1..=now.saturating_sub(self.last_needed).as_secs()).contains(&config.repl_backlog_ttl)
    }

    /// Those that count for `min-replicas-to-write`.
    pub fn good_replicas(&self, now: Duration, config: &Config) -> usize {
        let is_recent = |replica: &&Replica| {
            now.saturating_sub(replica.last_heard).as_secs() <= config.min_replicas_max_lag
        };
        self.replicas.iter().filter(|replica| replica.is_online()).filter(is_recent).count()
    }
}
