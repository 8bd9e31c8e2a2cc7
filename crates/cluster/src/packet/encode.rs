use super::*;
use crate::Transport;
use crate::node::{HOST_BYTES, ID_BYTES};

fn put_padded(out: &mut Vec<u8>, text: &str, width: usize) {
    out.extend_from_slice(text.as_bytes());
    out.resize(out.len() + width - text.len(), 0);
}

fn put_id(out: &mut Vec<u8>, id: &NodeId) {
    out.extend_from_slice(id.as_str().as_bytes());
}

fn put_shorts<const N: usize>(out: &mut Vec<u8>, numbers: [u16; N]) {
    out.extend_from_slice(numbers.map(u16::to_be_bytes).as_flattened());
}

impl News {
    fn extensions(&self) -> Vec<(u16, Vec<u8>)> {
        let names = [(extension::HOSTNAME, &self.hostname), (extension::HUMAN_NAME, &self.human_name)];
        let names = names.into_iter().filter(|(_, name)| !name.is_empty());
        let forgotten = self.forgotten.iter().map(|(id, seconds)| {
            (extension::FORGOTTEN, [id.as_str().as_bytes(), &seconds.to_be_bytes()].concat())
        });
        names
            .map(|(kind, name)| (kind, [name.as_bytes(), b"\0"].concat()))
            .chain(forgotten)
            .chain(self.shard_id.map(|id| (extension::SHARD_ID, id.as_str().into())))
            .collect()
    }
}

impl Rumour {
    fn encode(&self, out: &mut Vec<u8>, bus: Transport) {
        let address = &self.address;
        put_id(out, &self.id);
        out.extend(self.ping_sent_seconds.to_be_bytes());
        out.extend(self.pong_received_seconds.to_be_bytes());
        put_padded(out, &address.ip, HOST_BYTES);
        put_shorts(
            out,
            [address.port_for(bus), address.bus_port, self.flags, address.port_for(bus.other()), 0],
        );
    }
}

impl Packet {
    pub fn encode(&self, bus: Transport) -> Vec<u8> {
        let Packet { header, body } = self;
        let (rumours, extensions, body_mark) = match body {
            Body::Heartbeat(_, news) => (&news.rumours[..], news.extensions(), mark::EXTENSIONS),
            Body::VoteRequest { is_forced: true } => (&[][..], Vec::new(), mark::FORCED),
            _ => (&[][..], Vec::new(), 0),
        };
        let mut packet = Vec::with_capacity(HEADER_BYTES);
        let out = &mut packet;
        out.extend(SIGNATURE);
        out.extend([0; 4]);
        put_shorts(out, [VERSION, header.address.port_for(bus), body.kind(), rumours.len() as u16]);
        out.extend(
            [header.current_epoch, header.config_epoch, header.offset].map(u64::to_be_bytes).as_flattened(),
        );
        put_id(out, &header.sender);
        header.slots.write_bitmap(out);
        put_padded(out, header.primary.as_ref().map_or("", NodeId::as_str), ID_BYTES);
        put_padded(out, &header.address.ip, HOST_BYTES);
        put_shorts(out, [extensions.len() as u16]);
        out.extend([0; UNUSED_BYTES]);
        out.extend(SHARD_PORTS_MARK);
        let second_port = header.address.port_for(bus.other());
        put_shorts(out, [header.shard_ports, second_port, header.address.bus_port, header.flags]);
        out.extend([
            u8::from(!header.is_up),
            body_mark | if header.is_paused { mark::PAUSED } else { 0 },
            0,
            0,
        ]);

        rumours.iter().for_each(|rumour| rumour.encode(out, bus));
        for (kind, mut data) in extensions {
            data.resize(data.len().next_multiple_of(8), 0);
            out.extend((data.len() as u32 + 8).to_be_bytes());
            put_shorts(out, [kind, 0]);
            out.extend(data);
        }
        match body {
            Body::Fail(id) => put_id(out, id),
            Body::Publish(Publication { channel, message, .. }) => {
                [channel, message].iter().for_each(|text| out.extend((text.len() as u32).to_be_bytes()));
                [channel, message].iter().for_each(|text| out.extend_from_slice(text));
            }
            Body::Update { owner, epoch, slots } => {
                out.extend(epoch.to_be_bytes());
                put_id(out, owner);
                slots.write_bitmap(out);
            }
            Body::Heartbeat(..) | Body::VoteRequest { .. } | Body::Vote | Body::PauseRequest => {}
        }
        let len = packet.len() as u32;
        packet[4..8].copy_from_slice(&len.to_be_bytes());
        packet
    }
}

impl Publication {
    /// A larger one is delivered only on the node that it was published at.
    pub fn fits_in_a_packet(&self) -> bool {
        HEADER_BYTES + 8 + self.channel.len() + self.message.len() <= decode::MAX_MESSAGE_PACKET_BYTES
    }
}
