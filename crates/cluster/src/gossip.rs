//! Heartbeats: how nodes meet, and what they tell each other of themselves and of the rest.

use tracing::info;

use crate::node::Greeting;
use crate::packet::{Beat, Body, Header, News, Rumour, flag};
use crate::{Address, Cluster, Direction, Health, LinkId, Node, NodeId, Role};

const RANDOM_PING_PERIOD_MS: u64 = 1000;
const RANDOM_PING_CANDIDATES: usize = 5;
const MIN_RUMOURS: usize = 3;
/// How far another node's clock may be ahead for its times to be believed.
const CLOCK_SLACK_MS: u64 = 500;
pub(crate) const BAN_SECONDS: u64 = 60;

impl Node {
    fn rumour(&self) -> Rumour {
        Rumour {
            id: self.id,
            ping_sent_seconds: (self.ping_sent_ms / 1000) as u32,
            pong_received_seconds: (self.pong_received_ms / 1000) as u32,
            address: self.address.clone(),
            flags: self.flags(),
        }
    }
}

impl Cluster {
    /// Tells of a tenth of the nodes, and of every one that is suspected.
    fn heartbeat(&mut self, beat: Beat) -> Body {
        let mut rng = self.rng.fork();
        let (suspects, rest): (Vec<_>, Vec<_>) = self
            .others()
            .filter(|node| node.has_address() && !node.is_stranger())
            .partition(|node| node.health == Health::Suspected);
        let sample = rng.choose_multiple(rest, (self.nodes.len() / 10).max(MIN_RUMOURS));
        let ban = |(&id, until): (&NodeId, &u64)| (id, until.saturating_sub(self.now()) / 1000);
        let me = self.me();
        let news = News {
            rumours: sample.into_iter().chain(suspects).map(Node::rumour).collect(),
            hostname: me.hostname.clone(),
            human_name: me.human_name.clone(),
            shard_id: Some(me.shard_id),
            forgotten: self.banned.iter().map(ban).take(crate::cluster::MAX_NODES).collect(),
        };
        Body::Heartbeat(beat, news)
    }

    pub(crate) fn ping(&mut self, id: NodeId, beat: Beat) {
        let (now, body) = (self.now(), self.heartbeat(beat));
        let node = self.node_mut(id);
        if node.ping_sent_ms == 0 {
            node.ping_sent_ms = now;
        }
        let link = node.link;
        self.send(link, body);
    }

    /// Spreads a change without waiting for the next pings.
    pub(crate) fn announce(&mut self, is_wanted: impl Fn(&Node) -> bool) {
        let body = self.heartbeat(Beat::Pong);
        self.broadcast(body, is_wanted);
    }

    pub(crate) fn send_pings(&mut self) {
        let is_idle = |node: &Node| node.link.is_some() && node.ping_sent_ms == 0;
        if self.now() >= self.next_random_ping_ms {
            self.next_random_ping_ms = self.now() + RANDOM_PING_PERIOD_MS;
            let idle = self.ids_of(is_idle);
            let candidates = self.rng.choose_multiple(idle, RANDOM_PING_CANDIDATES);
            if let Some(id) = candidates.into_iter().min_by_key(|id| self.nodes[id].pong_received_ms) {
                self.ping(id, Beat::Ping);
            }
        }
        let period = self.settings.node_timeout_ms / 2;
        for id in self.ids_of(|node| is_idle(node) && self.since(node.pong_received_ms) > period) {
            self.ping(id, Beat::Ping);
        }
    }

    pub(crate) fn greet(&mut self, address: Address, greeting: Greeting) {
        if !self.others().any(|node| node.is_stranger() && node.address == address) {
            let id = NodeId::random(&mut self.rng);
            self.add_node(Node { role: Role::Stranger(greeting), ..Node::new(id, id, address) });
        }
    }

    pub(crate) fn on_heartbeat(&mut self, link: LinkId, beat: Beat, header: &Header, news: News) {
        let Some((direction, dialled)) = self.links.get(&link).map(|link| (link.direction, link.node)) else {
            return;
        };
        let sender = header.sender;
        if let Direction::Inbound { peer, local } = direction
            && beat != Beat::Pong
        {
            let learns_ip = beat == Beat::Meet || !self.me().has_address();
            if learns_ip && self.settings.address.ip.is_empty() {
                self.me_mut().address.ip = local.to_string();
                self.changed();
            }
            let announced = &header.address.ip;
            let ip = if announced.is_empty() { peer.to_string() } else { announced.clone() };
            let address = Address { ip, ..header.address };
            if self.nodes.contains_key(&sender) {
                self.relocate(sender, address);
            } else if beat == Beat::Meet {
                self.greet(address, Greeting::Ping);
                news.rumours.iter().for_each(|rumour| self.learn_of(rumour));
            }
        }
        if let (Direction::Outbound, Some(dialled)) = (direction, dialled) {
            if !self.identify(dialled, header) {
                return;
            }
            if beat == Beat::Pong {
                self.on_pong(sender);
            }
        }
        if self.nodes.get(&sender).is_some_and(|node| !node.is_myself && !node.is_stranger()) {
            self.take_account(link, header);
            self.take_news(header, news);
        }
        if beat != Beat::Pong {
            let pong = self.heartbeat(Beat::Pong);
            self.send([link], pong);
        }
    }

    /// Checks who answers on a link that this node dialled. Returns whether the link is that sender's.
    fn identify(&mut self, dialled: NodeId, header: &Header) -> bool {
        let (sender, node) = (header.sender, &self.nodes[&dialled]);
        if !node.is_stranger() {
            if dialled != sender {
                info!("Node {sender} answers at the address of {dialled}, whose address is now unknown");
                self.relocate(dialled, Address::default());
            }
            return dialled == sender;
        }
        let ip = if header.address.ip.is_empty() { &node.address.ip } else { &header.address.ip };
        let address = Address { ip: ip.clone(), ..header.address };
        if self.nodes.contains_key(&sender) {
            self.remove_node(dialled);
            self.relocate(sender, address);
            return false;
        }
        let link = self.node_mut(dialled).link.take();
        self.remove_node(dialled);
        self.add_node(Node { link, heard_ms: self.now(), ..Node::new(sender, sender, address) });
        if let Some(link) = link.and_then(|link| self.links.get_mut(&link)) {
            link.node = Some(sender);
        }
        info!("Met node {sender}");
        true
    }

    fn relocate(&mut self, id: NodeId, address: Address) {
        if id != self.my_id && self.nodes[&id].address != address {
            self.node_mut(id).address = address;
            self.hang_up_on(id);
            self.changed();
        }
    }

    fn take_news(&mut self, header: &Header, news: News) {
        let shard_id = match self.nodes[&header.sender].primary() {
            Some(primary) => Some(self.nodes[&primary].shard_id),
            None => news.shard_id,
        };
        let node = self.node_mut(header.sender);
        let shard_id = shard_id.unwrap_or(node.shard_id);
        let traits = (usize::from(header.shard_ports), header.flags & flag::NO_FAILOVER != 0);
        if (&node.hostname, &node.human_name, node.shard_id) != (&news.hostname, &news.human_name, shard_id)
            || (node.shard_ports, node.declines_failover) != traits
        {
            (node.hostname, node.human_name) = (news.hostname, news.human_name);
            (node.shard_ports, node.declines_failover) = traits;
            let group = self.nodes.values_mut();
            let group =
                group.filter(|node| node.id == header.sender || node.primary() == Some(header.sender));
            group.for_each(|node| node.shard_id = shard_id);
            self.changed();
        }
        news.rumours.into_iter().for_each(|rumour| self.hear(header.sender, rumour));
        for (id, seconds) in news.forgotten {
            if self.nodes.contains_key(&id) && id != self.my_id && Some(id) != self.me().primary() {
                self.ban(id, seconds.min(BAN_SECONDS));
            }
        }
    }

    pub(crate) fn ban(&mut self, id: NodeId, seconds: u64) {
        self.banned.insert(id, self.now() + seconds * 1000);
        self.remove_node(id);
    }

    fn learn_of(&mut self, rumour: &Rumour) {
        let Rumour { id, address, flags, .. } = rumour;
        let is_reachable = flags & (flag::NO_ADDRESS | flag::STRANGER) == 0 && !address.ip.is_empty();
        if is_reachable && !self.nodes.contains_key(id) && !self.banned.contains_key(id) {
            let role = if flags & flag::REPLICA == 0 { Role::Primary } else { Role::Replica(None) };
            self.add_node(Node { role, ..Node::new(*id, *id, address.clone()) });
        }
    }

    fn hear(&mut self, teller: NodeId, rumour: Rumour) {
        let (id, now) = (rumour.id, self.now());
        let Some(node) = self.nodes.get_mut(&id) else { return self.learn_of(&rumour) };
        if node.is_myself {
            return;
        }
        if rumour.flags & (flag::SUSPECTED | flag::FAILED) != 0 {
            return self.on_report(teller, id);
        }
        node.reports.remove(&teller);
        // Another node's pong saves this one a ping.
        let pong_ms = u64::from(rumour.pong_received_seconds) * 1000;
        if node.ping_sent_ms == 0 && node.reports.is_empty() && pong_ms <= now + CLOCK_SLACK_MS {
            node.pong_received_ms = node.pong_received_ms.max(pong_ms);
        }
        let is_lost = node.health != Health::Well || !node.has_address();
        if is_lost && !node.is_connected && !rumour.address.ip.is_empty() {
            self.relocate(id, rumour.address);
        }
    }
}
