//! A primary, with its replicas and the other Sentinels that watch it.

use std::fmt::Display;
use std::net::IpAddr;
use std::ops::{Index, IndexMut};

use slotwise_config::Address;

use crate::context::Context;
use crate::election::Vote;
use crate::failover::Failover;
use crate::instance::Instance;
use crate::report::Role;
use crate::settings::Policy;
use crate::{Level, Millis};

/// The most replicas of a group, and the most other Sentinels. Any client of a server can announce one.
const MAX_MEMBERS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Who {
    Primary,
    Replica(usize),
    Peer(usize),
}

impl Who {
    pub fn kind(self) -> &'static str {
        match self {
            Who::Primary => "master",
            Who::Replica(_) => "slave",
            Who::Peer(_) => "sentinel",
        }
    }

    pub fn is_server(self) -> bool {
        !matches!(self, Who::Peer(_))
    }
}

pub(crate) struct Group {
    pub name: String,
    pub policy: Policy,
    pub primary: Instance,
    pub replicas: Vec<Instance>,
    pub peers: Vec<Instance>,
    /// The epoch of the failover that chose the primary. The highest wins everywhere.
    pub config_epoch: u64,
    pub vote: Vote,
    /// Since when a quorum has agreed that the primary is down.
    pub agreed_since: Option<Millis>,
    pub failover: Option<Failover>,
    pub no_failover_before: Millis,
}

impl Index<Who> for Group {
    type Output = Instance;

    fn index(&self, who: Who) -> &Instance {
        match who {
            Who::Primary => &self.primary,
            Who::Replica(at) => &self.replicas[at],
            Who::Peer(at) => &self.peers[at],
        }
    }
}

impl IndexMut<Who> for Group {
    fn index_mut(&mut self, who: Who) -> &mut Instance {
        match who {
            Who::Primary => &mut self.primary,
            Who::Replica(at) => &mut self.replicas[at],
            Who::Peer(at) => &mut self.peers[at],
        }
    }
}

impl Group {
    pub fn new(name: String, address: Address, policy: Policy, now: Millis) -> Group {
        Group {
            name,
            policy,
            primary: Instance::new(address, Role::Primary, now),
            replicas: Vec::new(),
            peers: Vec::new(),
            config_epoch: 0,
            vote: Vote::default(),
            agreed_since: None,
            failover: None,
            no_failover_before: 0,
        }
    }

    pub fn each_replica(&self) -> impl Iterator<Item = Who> + use<> {
        (0..self.replicas.len()).map(Who::Replica)
    }

    pub fn each_peer(&self) -> impl Iterator<Item = Who> + use<> {
        (0..self.peers.len()).map(Who::Peer)
    }

    pub fn everyone(&self) -> impl Iterator<Item = Who> + use<> {
        [Who::Primary].into_iter().chain(self.each_replica()).chain(self.each_peer())
    }

    pub fn has_host_names(&self) -> bool {
        self.everyone().any(|who| self[who].address.host.parse::<IpAddr>().is_err())
    }

    fn knows_server(&self, cx: &Context, address: &Address) -> bool {
        self.replicas.iter().chain([&self.primary]).any(|server| cx.is_same(&server.address, address))
    }

    /// None if it is known already, or there is no room.
    pub fn add_replica(&mut self, cx: &mut Context, address: Address) -> Option<Who> {
        if self.replicas.len() == MAX_MEMBERS || self.knows_server(cx, &address) {
            return None;
        }
        self.replicas.push(Instance::new(address, Role::Replica, cx.now));
        cx.is_saved = false;
        self.each_replica().last()
    }

    /// It replaces any with its id or its address, so that no Sentinel is counted twice.
    pub fn add_peer(&mut self, cx: &mut Context, address: Address, id: &str) -> Option<Who> {
        while let Some(at) =
            self.peers.iter().position(|peer| peer.run_id == id || cx.is_same(&peer.address, &address))
        {
            self.peers.remove(at).disconnect(cx);
        }
        if self.peers.len() == MAX_MEMBERS {
            return None;
        }
        self.peers.push(Instance { run_id: id.into(), ..Instance::new(address, Role::Primary, cx.now) });
        cx.is_saved = false;
        self.each_peer().last()
    }

    /// Forgets the replicas that turn out to be known under another name. A failover refers to them by position, so
    /// none goes during one.
    pub fn merge_aliases(&mut self, cx: &mut Context) {
        if self.failover.is_some() {
            return;
        }
        for mut replica in std::mem::take(&mut self.replicas) {
            if self.knows_server(cx, &replica.address) {
                replica.disconnect(cx);
                cx.is_saved = false;
            } else {
                self.replicas.push(replica);
            }
        }
    }

    pub fn disconnect(&mut self, cx: &mut Context) {
        self.everyone().for_each(|who| self[who].disconnect(cx));
    }

    /// Forgets all about the servers, and returns the addresses that they had. The vote stays, as it must.
    pub fn start_afresh(&mut self, cx: &mut Context, primary: Address) -> Vec<Address> {
        let old = std::mem::replace(&mut self.primary, Instance::new(primary, Role::Primary, cx.now));
        self.peers.iter_mut().for_each(|peer| peer.agreed_at = None);
        (self.agreed_since, self.failover, self.no_failover_before) = (None, None, 0);
        cx.is_saved = false;
        let forget = |mut server: Instance| {
            server.disconnect(cx);
            server.address
        };
        self.replicas.drain(..).chain([old]).map(forget).collect()
    }

    /// The old primary becomes one of the replicas.
    pub fn switch_primary(&mut self, cx: &mut Context, new: Address) {
        let [from, to] = [&self.primary.address, &new].map(|address| cx.host_and_port(address).join(" "));
        self.announce(cx, Level::Warning, "+switch-master", format!("{} {from} {to}", self.name));
        for address in self.start_afresh(cx, new) {
            if let Some(replica) = self.add_replica(cx, address) {
                self.event(cx, Level::Notice, "+slave", replica);
            }
        }
    }

    pub fn name_of(&self, who: Who) -> String {
        let Address { host, port } = &self[who].address;
        match who {
            Who::Primary => self.name.clone(),
            Who::Replica(_) if host.contains(':') => format!("[{host}]:{port}"),
            Who::Replica(_) => format!("{host}:{port}"),
            Who::Peer(_) => self[who].run_id.clone(),
        }
    }

    fn describe(&self, cx: &Context, who: Who) -> String {
        let place = |who| format!("{} {}", self.name_of(who), cx.host_and_port(&self[who].address).join(" "));
        match who {
            Who::Primary => format!("master {}", place(who)),
            _ => format!("{} {} @ {}", who.kind(), place(who), place(Who::Primary)),
        }
    }

    pub fn event(&self, cx: &mut Context, level: Level, kind: &'static str, who: Who) {
        self.announce(cx, level, kind, self.describe(cx, who));
    }

    pub fn event_with(
        &self,
        cx: &mut Context,
        level: Level,
        kind: &'static str,
        who: Who,
        more: impl Display,
    ) {
        self.announce(cx, level, kind, format!("{} {more}", self.describe(cx, who)));
    }

    pub fn announce(&self, cx: &mut Context, level: Level, kind: &'static str, text: String) {
        if level == Level::Warning && !self.policy.notification_script.is_empty() {
            cx.scripts.schedule(vec![self.policy.notification_script.clone(), kind.into(), text.clone()]);
        }
        cx.event(level, kind, text);
    }

    pub fn announce_monitoring(&self, cx: &mut Context) {
        self.event_with(
            cx,
            Level::Warning,
            "+monitor",
            Who::Primary,
            format!("quorum {}", self.policy.quorum),
        );
    }

    /// `part` is what this Sentinel was in the failover.
    pub fn run_reconfig_script(&self, cx: &mut Context, part: &str, new: &Address) {
        if !self.policy.reconfig_script.is_empty() {
            let mut words =
                [&self.policy.reconfig_script, &self.name, part, "start"].map(String::from).to_vec();
            words.extend(
                [&self.primary.address, new].into_iter().flat_map(|address| cx.host_and_port(address)),
            );
            cx.scripts.schedule(words);
        }
    }
}
