use super::*;
use crate::{Cluster, Settings, Transport};

fn samples(rng: &mut fastrand::Rng) -> Vec<Packet> {
    let address = Address { ip: "10.0.0.1".into(), port: 1, tls_port: 2, bus_port: 3 };
    let settings = Settings { address: address.clone(), shard_ports: 4, ..Settings::default() };
    let (cluster, id) = (Cluster::new(settings, 1, 1), NodeId::random(rng));
    let news = News {
        rumours: vec![Rumour {
            id,
            ping_sent_seconds: 1,
            pong_received_seconds: 2,
            address,
            flags: flag::PRIMARY,
        }],
        hostname: "eight.ch".into(),
        human_name: "ann".into(),
        shard_id: Some(id),
        forgotten: vec![(id, 9)],
    };
    let bodies = [
        Body::Heartbeat(Beat::Meet, news),
        Body::Fail(id),
        Body::Publish(Publication { audience: Audience::Shard, channel: b"a".into(), message: b"bc".into() }),
        Body::VoteRequest { is_forced: true },
        Body::Vote,
        Body::Update { owner: id, epoch: 7, slots: [0, 9, 16383].into_iter().collect() },
        Body::PauseRequest,
    ];
    bodies.map(|body| cluster.packet(body)).into()
}

#[test]
fn packets_survive_the_wire_and_unknown_kinds_are_passed_over() {
    for (packet, bus) in samples(&mut fastrand::Rng::with_seed(1))
        .into_iter()
        .zip([Transport::Plain, Transport::Tls].into_iter().cycle())
    {
        let mut bytes = packet.encode(bus);
        assert_eq!(frame_len(&bytes[..bytes.len() - 1]), Ok(None));
        assert_eq!(frame_len(&bytes), Ok(Some(bytes.len())));
        assert_eq!(Packet::decode(&bytes, bus), Ok(Some(packet)));
        bytes[12] = 0x80;
        assert_eq!(Packet::decode(&bytes, bus), Ok(None));
    }
}

#[test]
fn a_damaged_packet_closes_only_its_own_link() {
    let (mut rng, ip) = (fastrand::Rng::with_seed(2), [10, 0, 0, 1].into());
    let samples = samples(&mut rng);
    for _ in 0..std::env::var("FUZZ_CASES").map_or(5000, |cases| cases.parse().unwrap()) {
        let mut cluster = Cluster::new(Settings::default(), 3, 1);
        let (packet, link) = (rng.choice(&samples).unwrap(), cluster.accepted(ip, ip));
        cluster.add_node(crate::Node::new(packet.header.sender, packet.header.sender, Address::default()));
        let (mut bytes, bystander) = (packet.encode(Transport::Plain), cluster.accepted(ip, ip));
        for _ in 0..rng.usize(1..4) {
            let at = if rng.bool() { rng.usize(..80) } else { rng.usize(2128..bytes.len()) };
            bytes[at] = rng.u8(..);
        }
        bytes.chunks(rng.usize(100..3000)).for_each(|piece| cluster.received(link, piece));
        assert!(cluster.links.contains_key(&bystander));
        assert!(Cluster::load(&cluster.nodes_conf(), Settings::default(), 1, 1).is_ok());
    }
}
