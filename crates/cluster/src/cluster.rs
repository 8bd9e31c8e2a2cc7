//! One node's view of the cluster, and the calls that drive it.

use std::collections::BTreeMap;

use crate::election::{Election, Manual};
use crate::links::Link;
use crate::packet::{Body, Header, Packet, flag};
use crate::{
    Action, Address, Audience, Endpoint, Health, KIND_NAMES, LinkId, Motion, Move, Node, NodeId, Publication,
    Role, Settings, SlotMap, SlotSet,
};

/// Nodes beyond this many are not learnt.
pub(crate) const MAX_NODES: usize = 4096;

/// What the state machine is told of the world before each call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    pub unix_ms: u64,
    /// How much of the replication stream this node has.
    pub offset: u64,
    /// How long ago this replica last heard from its primary. None if it has never had its data.
    pub silence_ms: Option<u64>,
    /// What [`Cluster::holds_writes`] asked for is in force, and `offset` counts every write.
    pub are_writes_held: bool,
}

/// The figures of CLUSTER INFO that the nodes do not give.
#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    pub is_up: bool,
    pub current_epoch: u64,
    /// Packets, in the order of [`KIND_NAMES`].
    pub sent: [u64; KIND_NAMES.len()],
    pub received: [u64; KIND_NAMES.len()],
    pub overflowed_links: u64,
}

/// After any call, the driver saves [`take_unsaved`](Self::take_unsaved) durably, and only then carries out
/// [`take_actions`](Self::take_actions). So no vote or claim is sent that a restart would forget.
pub struct Cluster {
    pub(crate) settings: Settings,
    pub(crate) moment: Moment,
    pub(crate) rng: fastrand::Rng,
    pub(crate) my_id: NodeId,
    pub(crate) nodes: BTreeMap<NodeId, Node>,
    pub(crate) last_vote_epoch: u64,
    pub(crate) summary: Summary,
    /// Slots whose owners have stopped claiming them. Any claim to one is believed.
    pub(crate) disowned: SlotSet,
    /// Forgotten nodes, and until when rumours of them are ignored.
    pub(crate) banned: BTreeMap<NodeId, u64>,
    pub(crate) links: BTreeMap<LinkId, Link>,
    pub(crate) last_link: LinkId,
    pub(crate) election: Option<Election>,
    pub(crate) manual: Option<Manual>,
    /// A primary that was away serves nobody before this, so that it hears of a successor first.
    pub(crate) rejoin_ms: u64,
    pub(crate) next_random_ping_ms: u64,
    pub(crate) actions: Vec<Action>,
    pub(crate) is_unsaved: bool,
    pub(crate) version: u64,
}

impl Cluster {
    /// A node that knows no other.
    pub fn new(settings: Settings, seed: u64, unix_ms: u64) -> Cluster {
        let mut rng = fastrand::Rng::with_seed(seed);
        let my_id = NodeId::random(&mut rng);
        let me = Node { is_myself: true, ..Node::new(my_id, NodeId::random(&mut rng), Address::default()) };
        let mut cluster = Cluster {
            settings: Settings::default(),
            moment: Moment { unix_ms, ..Moment::default() },
            rng,
            my_id,
            nodes: [(my_id, me)].into(),
            last_vote_epoch: 0,
            summary: Summary::default(),
            disowned: SlotSet::default(),
            banned: BTreeMap::new(),
            links: BTreeMap::new(),
            last_link: 0,
            election: None,
            manual: None,
            rejoin_ms: 0,
            next_random_ping_ms: 0,
            actions: Vec::new(),
            is_unsaved: true,
            version: 1,
        };
        cluster.configure(settings);
        cluster
    }

    pub fn configure(&mut self, settings: Settings) {
        if settings == self.settings {
            return;
        }
        let keeps_learnt_ip = settings.address.ip.is_empty() && self.settings.address.ip.is_empty();
        let me = self.me_mut();
        let ip = if keeps_learnt_ip { &me.address.ip } else { &settings.address.ip }.clone();
        me.address = Address { ip, ..settings.address };
        (me.hostname, me.human_name) = (settings.hostname.clone(), settings.human_name.clone());
        (me.shard_ports, me.declines_failover) = (settings.shard_ports, settings.declines_failover);
        self.settings = settings;
        self.changed();
        self.announce(|_| true);
    }

    pub fn observe(&mut self, moment: Moment) {
        self.moment = moment;
        self.me_mut().offset = moment.offset;
    }

    /// Due ten times a second.
    pub fn tick(&mut self) {
        let now = self.now();
        self.banned.retain(|_, until| *until > now);
        self.tend_links();
        self.send_pings();
        self.suspect_the_silent();
        self.leave_demoted_primary();
        self.advance_failover();
        self.adopt_orphan();
        self.judge_state();
    }

    /// The text of nodes.conf, if it has changed.
    pub fn take_unsaved(&mut self) -> Option<String> {
        if !std::mem::take(&mut self.is_unsaved) {
            return None;
        }
        self.judge_state();
        Some(self.nodes_conf())
    }

    pub fn mark_unsaved(&mut self) {
        self.is_unsaved = true;
    }

    pub fn take_actions(&mut self) -> Vec<Action> {
        std::mem::take(&mut self.actions)
    }

    /// Grows whenever the slot map, the primary or [`holds_writes`](Self::holds_writes) may have changed.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn summary(&self) -> Summary {
        self.summary
    }

    pub fn reset_stats(&mut self) {
        (self.summary.sent, self.summary.received, self.summary.overflowed_links) = Default::default();
    }

    pub fn me(&self) -> &Node {
        &self.nodes[&self.my_id]
    }

    pub fn my_primary(&self) -> Option<&Node> {
        self.nodes.get(&self.me().primary()?)
    }

    /// Every node, as it is shown: a replica has its primary's epoch.
    pub fn describe(&self) -> Vec<Node> {
        self.nodes.values().map(|node| Node { epoch: self.head_of(node).epoch, ..node.clone() }).collect()
    }

    pub fn slot_map(&self) -> SlotMap {
        let nodes: Vec<_> = [self.me()].into_iter().chain(self.others()).collect();
        let places: BTreeMap<_, _> = nodes.iter().map(|node| node.id).zip(0..).collect();
        let endpoint = |node: &&Node| Endpoint {
            host: self.settings.naming.of(node).into(),
            port: node.address.port,
            tls_port: node.address.tls_port,
            shard_ports: node.shard_ports,
        };
        let motion = |(&slot, motion): (&u16, &Move)| match motion {
            Move::To(id) => (slot, Motion::Migrating(places[id])),
            Move::From(id) => (slot, Motion::Importing(places[id])),
        };
        let mut map = SlotMap {
            nodes: nodes.iter().map(endpoint).collect(),
            motions: self.me().moves.iter().map(motion).collect(),
            primary: self.my_primary().map(|primary| places[&primary.id]),
            is_up: self.summary.is_up,
            ..SlotMap::default()
        };
        for (node, place) in nodes.iter().zip(0..) {
            node.slots.iter().for_each(|slot| map.owners[usize::from(slot)] = Some(place));
        }
        map
    }

    /// Passes on a message that was published at this node.
    pub fn publish(&mut self, publication: Publication) {
        let (audience, head) = (publication.audience, self.head_of(self.me()).id);
        if publication.fits_in_a_packet() {
            self.broadcast(Body::Publish(publication), |node| {
                audience == Audience::Cluster || node.id == head || node.primary() == Some(head)
            });
        }
    }

    pub(crate) fn now(&self) -> u64 {
        self.moment.unix_ms
    }

    pub(crate) fn since(&self, unix_ms: u64) -> u64 {
        self.now().saturating_sub(unix_ms)
    }

    /// Notes a change to what nodes.conf holds.
    pub(crate) fn changed(&mut self) {
        self.is_unsaved = true;
        self.version += 1;
    }

    pub(crate) fn node_mut(&mut self, id: NodeId) -> &mut Node {
        self.nodes.get_mut(&id).expect("the node was looked up")
    }

    pub(crate) fn me_mut(&mut self) -> &mut Node {
        self.node_mut(self.my_id)
    }

    pub(crate) fn others(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values().filter(|node| !node.is_myself)
    }

    pub(crate) fn ids_of(&self, is_wanted: impl Fn(&Node) -> bool) -> Vec<NodeId> {
        self.others().filter(|node| is_wanted(node)).map(|node| node.id).collect()
    }

    pub(crate) fn replicas_of(&self, primary: NodeId) -> impl Iterator<Item = &Node> {
        self.nodes.values().filter(move |node| node.primary() == Some(primary))
    }

    /// The node whose slots this one serves or copies.
    pub(crate) fn head_of<'a>(&'a self, node: &'a Node) -> &'a Node {
        node.primary().and_then(|primary| self.nodes.get(&primary)).unwrap_or(node)
    }

    pub(crate) fn add_node(&mut self, node: Node) {
        if self.nodes.len() < MAX_NODES {
            self.nodes.insert(node.id, Node { created_ms: self.now(), ..node });
            self.changed();
        }
    }

    pub(crate) fn remove_node(&mut self, id: NodeId) {
        let Some(gone) = self.nodes.remove(&id) else { return };
        [gone.link, gone.inbound_link].into_iter().flatten().for_each(|link| self.close(link));
        for node in self.nodes.values_mut() {
            node.reports.remove(&id);
            node.moves.retain(|_, motion| motion.partner() != id);
            if node.primary() == Some(id) {
                node.role = Role::Replica(None);
            }
        }
        self.changed();
    }

    pub(crate) fn packet(&self, body: Body) -> Packet {
        let (me, head) = (self.me(), self.head_of(self.me()));
        let header = Header {
            sender: me.id,
            address: self.settings.address.clone(),
            primary: me.primary(),
            flags: me.flags() | flag::READS_EXTENSIONS,
            current_epoch: self.summary.current_epoch,
            config_epoch: head.epoch,
            offset: me.offset,
            slots: head.slots.clone(),
            shard_ports: me.shard_ports as u16,
            is_up: self.summary.is_up,
            is_paused: self.holds_writes() && self.moment.are_writes_held,
        };
        Packet { header, body }
    }

    pub(crate) fn handle(&mut self, link: LinkId, Packet { header, body }: Packet) {
        self.summary.received[usize::from(body.kind())] += 1;
        let sender = header.sender;
        let is_known = self.nodes.get(&sender).is_some_and(|node| !node.is_myself && !node.is_stranger());
        if is_known {
            self.note_sender(link, &header);
        }
        match body {
            Body::Heartbeat(beat, news) => self.on_heartbeat(link, beat, &header, news),
            _ if !is_known => {}
            Body::Fail(id) => self.on_fail(id),
            Body::Publish(publication) => self.actions.push(Action::Deliver(publication)),
            Body::VoteRequest { is_forced } => self.on_vote_request(&header, is_forced),
            Body::Vote => self.on_vote(&header),
            Body::Update { owner, epoch, slots } => self.on_update(owner, epoch, &slots),
            Body::PauseRequest => self.on_pause_request(sender),
        }
    }

    fn note_sender(&mut self, link: LinkId, header: &Header) {
        self.attribute(link, header.sender);
        let now = self.now();
        let sender = self.node_mut(header.sender);
        (sender.heard_ms, sender.offset) = (now, header.offset);
        if header.current_epoch > self.summary.current_epoch {
            self.summary.current_epoch = header.current_epoch;
            self.is_unsaved = true;
        }
        if header.is_paused {
            self.on_paused(header);
        }
    }
}

impl Node {
    pub(crate) fn flags(&self) -> u16 {
        let role = match self.role {
            Role::Primary => flag::PRIMARY,
            Role::Replica(_) => flag::REPLICA,
            Role::Stranger(_) => flag::STRANGER,
        };
        let health = match self.health {
            Health::Well => 0,
            Health::Suspected => flag::SUSPECTED,
            Health::Failed { .. } => flag::FAILED,
        };
        let rest = [
            (self.is_myself, flag::MYSELF),
            (!self.is_myself && !self.has_address(), flag::NO_ADDRESS),
            (self.declines_failover, flag::NO_FAILOVER),
        ];
        rest.iter().filter(|(is_set, _)| *is_set).fold(role | health, |flags, (_, flag)| flags | flag)
    }
}
