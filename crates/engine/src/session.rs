//! What a connection has told the server about itself.

use std::net::SocketAddr;
use std::sync::Arc;

use slotwise_config::Config;
use slotwise_replication::Greeting;
use slotwise_resp::Protocol;

use crate::access::Login;
use crate::blocking::Blocked;
use crate::cluster::Manner;
use crate::push::{Listener, Mode, Subscriptions, Tracker};

/// How a client reached the server.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    /// Both are None on a Unix socket.
    pub peer: Option<SocketAddr>,
    pub local: Option<SocketAddr>,
    /// The shard whose own port it used.
    pub shard: Option<usize>,
    pub is_tls: bool,
    /// What the host calls the connection.
    pub socket: i32,
}

impl Origin {
    pub(crate) fn is_local(&self) -> bool {
        self.peer.is_none_or(|peer| peer.ip().to_canonical().is_loopback())
    }

    /// Whether its client sees a cluster.
    pub(crate) fn is_in_cluster(&self, config: &Config) -> bool {
        self.shard.is_some() || config.cluster_enabled
    }

    /// What HELLO and INFO call the server.
    pub(crate) fn mode(&self, config: &Config) -> &'static str {
        if self.is_in_cluster(config) { "cluster" } else { "standalone" }
    }

    /// Where a client of one shard's port finds another shard's.
    pub(crate) fn address_of_shard(&self, shard: usize) -> Option<SocketAddr> {
        let local = self.local?;
        Some(SocketAddr::new(local.ip(), local.port() - self.shard? as u16 + shard as u16))
    }
}

/// What CLIENT REPLY has asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Replies {
    On,
    Off,
    SkipNext,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Peer {
    #[default]
    Client,
    Replica,
    /// With the generation of the link.
    Primary(u64),
}

pub(crate) struct Session {
    pub id: u64,
    pub core: usize,
    pub connection: usize,
    pub origin: Origin,
    pub db: usize,
    pub protocol: Protocol,
    pub login: Login,
    pub replies: Replies,
    pub name: Vec<u8>,
    pub library_name: Vec<u8>,
    pub library_version: Vec<u8>,
    /// No more requests are read, and the connection closes once its replies are sent.
    pub closing: bool,
    /// The command that the session was lent for is waiting.
    pub blocked: Option<Arc<Blocked>>,
    /// The slots that this command added to the [`Links`](crate::blocking::Links).
    pub linked: Vec<u16>,
    pub subscriptions: Subscriptions,
    pub manner: Manner,
    pub peer: Peer,
    /// What a replica has said before it asks for the stream.
    pub greeting: Option<Box<Greeting>>,
    /// The primary has asked for an acknowledgement.
    pub owes_ack: bool,
    pub is_monitor: bool,
    /// CLIENT NO-EVICT and CLIENT NO-TOUCH.
    pub is_unevictable: bool,
    pub leaves_no_trace: bool,
    /// The raising of the [fence](crate::fence) that its reply waits for.
    pub fence: u64,
    /// The edition of nodes.conf that its reply waits for, or 0.
    pub awaited_edition: u64,
    pub tracker: Option<Arc<Tracker>>,
    /// CLIENT CACHING has made an exception, and a request has since used it up.
    pub caching_given: bool,
    pub caching_spent: bool,
}

impl Session {
    pub fn new(id: u64, core: usize, origin: Origin, login: Login) -> Session {
        Session {
            id,
            core,
            connection: 0,
            origin,
            db: 0,
            protocol: Protocol::Resp2,
            login,
            replies: Replies::On,
            name: Vec::new(),
            library_name: Vec::new(),
            library_version: Vec::new(),
            closing: false,
            blocked: None,
            linked: Vec::new(),
            subscriptions: Subscriptions::default(),
            manner: Manner::default(),
            peer: Peer::Client,
            greeting: None,
            owes_ack: false,
            is_monitor: false,
            is_unevictable: false,
            leaves_no_trace: false,
            fence: 0,
            awaited_edition: 0,
            tracker: None,
            caching_given: false,
            caching_spent: false,
        }
    }

    pub fn listener(&self) -> Listener {
        Listener { core: self.core, connection: self.connection, client: self.id }
    }

    pub fn listens(&self) -> bool {
        !self.subscriptions.is_empty() || self.tracker.is_some() || self.is_monitor
    }

    /// In RESP2 a subscriber could not tell replies from messages, so it may do little else.
    pub fn only_subscribes(&self) -> bool {
        self.protocol == Protocol::Resp2 && !self.subscriptions.is_empty()
    }

    /// Its id if it tracks keys, or 0, and whether it will cache what its request reads.
    pub fn tracking(&self) -> (u64, bool) {
        self.tracker.as_ref().map_or((0, false), |tracker| {
            let remembers = match tracker.mode {
                Mode::Reads => true,
                Mode::OptIn => self.caching_given,
                Mode::OptOut => !self.caching_given,
                Mode::Broadcast => false,
            };
            (self.id, remembers)
        })
    }
}
