//! What all of a Sentinel's groups share.

use std::collections::BTreeMap;
use std::net::IpAddr;

use slotwise_config::{Address, Config, is_host};

use crate::scripts::Scripts;
use crate::settings::{Globals, Timing};
use crate::{Action, Level, LinkId, Millis, number};

pub(crate) struct Context {
    pub now: Millis,
    pub rng: fastrand::Rng,
    pub id: String,
    pub epoch: u64,
    /// The one that other Sentinels reach this one on, unless `announce-port` says otherwise.
    pub port: u16,
    /// `requirepass`, which other Sentinels are taken to share unless `sentinel-pass` is set.
    pub own_password: Vec<u8>,
    pub globals: Globals,
    pub timing: Timing,
    pub tilt_since: Option<Millis>,
    pub tilts: u64,
    pub is_saved: bool,
    pub actions: Vec<Action>,
    pub scripts: Scripts,
    /// By host name, in lower case.
    pub resolved: BTreeMap<String, IpAddr>,
    /// The name of each link's group.
    pub link_owners: BTreeMap<LinkId, String>,
    last_link: LinkId,
}

impl Context {
    pub fn new(config: &Config, now: Millis, seed: u64) -> Context {
        let mut rng = fastrand::Rng::with_seed(seed);
        Context {
            now,
            id: (0..40).map(|_| rng.digit(16)).collect(),
            rng,
            epoch: 0,
            port: if config.tls_replication && config.tls_port != 0 { config.tls_port } else { config.port },
            own_password: config.requirepass.clone(),
            globals: Globals::default(),
            timing: Timing::default(),
            tilt_since: None,
            tilts: 0,
            is_saved: false,
            actions: Vec::new(),
            scripts: Scripts::default(),
            resolved: BTreeMap::new(),
            link_owners: BTreeMap::new(),
            last_link: 0,
        }
    }

    pub fn since(&self, time: Millis) -> Millis {
        self.now.saturating_sub(time)
    }

    /// What has never been done is due.
    pub fn is_due(&self, last: Option<Millis>, period: Millis) -> bool {
        last.is_none_or(|last| self.since(last) >= period)
    }

    pub fn event(&mut self, level: Level, kind: &'static str, text: String) {
        self.actions.push(Action::Event { level, kind, text });
    }

    pub fn open(&mut self, group: &str, address: &Address) -> LinkId {
        self.last_link += 1;
        self.link_owners.insert(self.last_link, group.into());
        self.actions.push(Action::Open(self.last_link, address.clone()));
        self.last_link
    }

    pub fn close(&mut self, link: LinkId) {
        self.link_owners.remove(&link);
        self.actions.push(Action::Close(link));
    }

    pub fn address(&self, host: &[u8], port: &[u8]) -> Result<Address, &'static str> {
        let port = number(port).filter(|&port| port != 0).ok_or("Invalid port number.")?;
        let is_usable =
            |host: &&str| host.parse::<IpAddr>().is_ok() || (self.globals.resolve_hostnames && is_host(host));
        let host = str::from_utf8(host).ok().filter(is_usable);
        Ok(Address { host: host.ok_or("Invalid IP address or hostname specified")?.into(), port })
    }

    fn ip(&self, host: &str) -> Option<IpAddr> {
        host.parse().ok().or_else(|| self.resolved.get(&host.to_ascii_lowercase()).copied())
    }

    pub fn is_same(&self, one: &Address, other: &Address) -> bool {
        one.port == other.port
            && (one.host.eq_ignore_ascii_case(&other.host)
                || self.ip(&one.host).is_some_and(|ip| Some(ip) == self.ip(&other.host)))
    }

    /// The host as clients, servers and other Sentinels are told it.
    pub fn host(&self, address: &Address) -> String {
        let ip = self.ip(&address.host).filter(|_| !self.globals.announce_hostnames);
        ip.map_or_else(|| address.host.clone(), |ip| ip.to_string())
    }

    pub fn host_and_port(&self, address: &Address) -> [String; 2] {
        [self.host(address), address.port.to_string()]
    }
}
