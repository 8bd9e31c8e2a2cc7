//! The connections of the bus. Each node dials every other, so a pair has two.

use std::net::IpAddr;
use std::sync::Arc;

use tracing::warn;

use crate::node::Greeting;
use crate::packet::{Beat, Body, MAX_CONTROL_PACKET_BYTES, Malformed, Packet, frame_len};
use crate::{Cluster, Node, NodeId, Publication, Role};

const MIN_HANDSHAKE_MS: u64 = 1000;
/// Of links on which no known node has spoken. A known node has only one.
const MAX_UNCLAIMED_LINKS: usize = 256;

/// Never used twice.
pub type LinkId = usize;

#[derive(Debug)]
pub enum Action {
    /// What is sent before the connection is made waits for it.
    Dial {
        link: LinkId,
        host: String,
        port: u16,
    },
    Send(LinkId, Arc<[u8]>),
    Close(LinkId),
    /// To this node's subscribers.
    Deliver(Publication),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Outbound,
    Inbound { peer: IpAddr, local: IpAddr },
}

pub(crate) struct Link {
    pub direction: Direction,
    /// An inbound link has none until a known node speaks on it.
    pub node: Option<NodeId>,
    created_ms: u64,
    unsent_bytes: usize,
    /// The start of a packet.
    input: Vec<u8>,
}

pub struct LinkView {
    pub id: LinkId,
    pub direction: Direction,
    pub node: NodeId,
    pub created_ms: u64,
    pub unsent_bytes: usize,
}

impl Cluster {
    fn open(&mut self, direction: Direction, node: Option<NodeId>) -> LinkId {
        self.last_link += 1;
        self.links.insert(
            self.last_link,
            Link { direction, node, created_ms: self.now(), unsent_bytes: 0, input: Vec::new() },
        );
        self.last_link
    }

    /// The oldest unclaimed link makes room, so that idle connections cannot keep nodes out.
    pub fn accepted(&mut self, peer: IpAddr, local: IpAddr) -> LinkId {
        let unclaimed = || self.links.iter().filter(|(_, link)| link.node.is_none()).map(|(&id, _)| id);
        if let Some(oldest) = unclaimed().next().filter(|_| unclaimed().count() >= MAX_UNCLAIMED_LINKS) {
            self.close(oldest);
        }
        self.open(Direction::Inbound { peer: peer.to_canonical(), local: local.to_canonical() }, None)
    }

    /// The connection has ended, or could not be made.
    pub fn closed(&mut self, id: LinkId) {
        let Some(node) = self.links.remove(&id).and_then(|link| self.nodes.get_mut(&link.node?)) else {
            return;
        };
        node.inbound_link.take_if(|link| *link == id);
        node.is_connected &= node.link.take_if(|link| *link == id).is_none();
    }

    pub fn received(&mut self, id: LinkId, bytes: &[u8]) {
        let Some(link) = self.links.get_mut(&id) else { return };
        let mut input = std::mem::take(&mut link.input);
        input.extend_from_slice(bytes);
        match (self.read_packets(id, &input), self.links.get_mut(&id)) {
            // A node opens with a heartbeat, and only one that is known has its messages read.
            (Ok(used), Some(Link { node: None, .. })) if input.len() - used > MAX_CONTROL_PACKET_BYTES => {
                self.close(id)
            }
            (Ok(0), Some(link)) => link.input = input,
            (Ok(used), Some(link)) => link.input = input[used..].to_vec(),
            (Ok(_), None) => {}
            (Err(Malformed(reason)), _) => {
                warn!("Closing a link of the cluster bus after a malformed packet: {reason}");
                self.close(id);
            }
        }
    }

    /// Returns the bytes used.
    fn read_packets(&mut self, id: LinkId, input: &[u8]) -> Result<usize, Malformed> {
        let mut used = 0;
        while self.links.contains_key(&id)
            && let Some(len) = frame_len(&input[used..])?
        {
            if let Some(packet) = Packet::decode(&input[used..used + len], self.settings.bus)? {
                self.handle(id, packet);
            }
            used += len;
        }
        Ok(used)
    }

    pub fn links(&self) -> impl Iterator<Item = LinkView> {
        self.links.iter().filter_map(|(&id, link)| {
            Some(LinkView {
                id,
                direction: link.direction,
                node: link.node?,
                created_ms: link.created_ms,
                unsent_bytes: link.unsent_bytes,
            })
        })
    }

    /// Notes what each link has yet to send, and closes those that are over the limit.
    pub fn gauge_links(&mut self, limit_bytes: Option<usize>, unsent_bytes: impl Fn(LinkId) -> usize) {
        self.links.iter_mut().for_each(|(&id, link)| link.unsent_bytes = unsent_bytes(id));
        let is_over = |link: &LinkView| limit_bytes.is_some_and(|limit| link.unsent_bytes > limit);
        for link in self.links().filter(is_over).collect::<Vec<_>>() {
            warn!("Closing a link with node {}, which is over cluster-link-sendbuf-limit", link.node);
            self.summary.overflowed_links += 1;
            self.close(link.id);
        }
    }

    pub(crate) fn close(&mut self, id: LinkId) {
        self.closed(id);
        self.actions.push(Action::Close(id));
    }

    pub(crate) fn hang_up_on(&mut self, id: NodeId) {
        if let Some(link) = self.nodes[&id].link {
            self.close(link);
        }
    }

    /// Notes who dialled an inbound link. Its earlier one must be dead.
    pub(crate) fn attribute(&mut self, id: LinkId, sender: NodeId) {
        if let Some(link) = self.links.get_mut(&id).filter(|link| link.node.is_none()) {
            link.node = Some(sender);
            if let Some(earlier) = self.node_mut(sender).inbound_link.replace(id) {
                self.close(earlier);
            }
        }
    }

    pub(crate) fn send(&mut self, links: impl IntoIterator<Item = LinkId>, body: Body) {
        let kind = usize::from(body.kind());
        let bytes: Arc<[u8]> = self.packet(body).encode(self.settings.bus).into();
        for link in links {
            self.summary.sent[kind] += 1;
            self.actions.push(Action::Send(link, bytes.clone()));
        }
    }

    pub(crate) fn broadcast(&mut self, body: Body, is_wanted: impl Fn(&Node) -> bool) {
        let audience = self.others().filter(|node| !node.is_stranger() && is_wanted(node));
        self.send(audience.filter_map(|node| node.link).collect::<Vec<_>>(), body);
    }

    /// Gives up on what has been silent for too long, and dials every node that has no link.
    pub(crate) fn tend_links(&mut self) {
        let timeout = self.settings.node_timeout_ms;
        let patience = timeout.max(MIN_HANDSHAKE_MS);
        for id in self.ids_of(|node| node.is_stranger() && self.since(node.created_ms) > patience) {
            self.remove_node(id);
        }
        let is_dead = |link: &Link| match link.node.map(|id| &self.nodes[&id]) {
            None => self.since(link.created_ms) > 2 * patience,
            // The fault may be the connection's, so another is tried before the node is suspected.
            Some(node) => {
                link.direction == Direction::Outbound
                    && node.ping_sent_ms != 0
                    && self.since(node.ping_sent_ms.max(node.heard_ms).max(link.created_ms)) > timeout / 2
            }
        };
        let dead: Vec<_> = self.links.iter().filter(|(_, link)| is_dead(link)).map(|(&id, _)| id).collect();
        dead.into_iter().for_each(|link| self.close(link));
        self.ids_of(|node| node.link.is_none() && node.has_address())
            .into_iter()
            .for_each(|id| self.dial(id));
    }

    pub(crate) fn dial(&mut self, id: NodeId) {
        let link = self.open(Direction::Outbound, Some(id));
        let node = self.node_mut(id);
        node.link = Some(link);
        let beat = if node.role == Role::Stranger(Greeting::Meet) { Beat::Meet } else { Beat::Ping };
        let dial = Action::Dial { link, host: node.address.ip.clone(), port: node.address.bus_port };
        self.actions.push(dial);
        self.ping(id, beat);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Audience, Settings};

    const IP: IpAddr = IpAddr::V4(std::net::Ipv4Addr::LOCALHOST);

    fn closed_links(node: &mut Cluster) -> Vec<LinkId> {
        let closed = |action| if let Action::Close(link) = action { Some(link) } else { None };
        node.take_actions().into_iter().filter_map(closed).collect()
    }

    #[test]
    fn unclaimed_links_are_few_and_the_oldest_go() {
        let mut node = Cluster::new(Settings::default(), 1, 1);
        let links: Vec<_> = (0..MAX_UNCLAIMED_LINKS + 2).map(|_| node.accepted(IP, IP)).collect();
        assert_eq!(closed_links(&mut node), links[..2]);
    }

    #[test]
    fn an_unclaimed_link_buffers_no_large_message() {
        let [mut node, other] = [1, 2].map(|seed| Cluster::new(Settings::default(), seed, 1));
        let message = vec![0; 2 * MAX_CONTROL_PACKET_BYTES];
        let body = Body::Publish(Publication { audience: Audience::Cluster, channel: Vec::new(), message });
        let (link, bytes) = (node.accepted(IP, IP), other.packet(body).encode(other.settings.bus));
        node.received(link, &bytes[..bytes.len() - 1]);
        assert_eq!(closed_links(&mut node), [link]);
    }
}
