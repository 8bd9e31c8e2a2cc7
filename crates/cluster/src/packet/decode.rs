use super::*;
use crate::Transport;
use crate::node::{HOST_BYTES, ID_BYTES, is_host, is_label};

/// Up to the end of the count, which is as much as Valkey's short headers share with the full one.
const PREFIX_BYTES: usize = 16;
pub(crate) const MAX_CONTROL_PACKET_BYTES: usize = 1 << 20;
pub(super) const MAX_MESSAGE_PACKET_BYTES: usize = 1 << 30;
const MAX_SHARD_PORTS: u16 = 1024;
/// So that adding to an epoch never overflows.
const MAX_EPOCH: u64 = i64::MAX as u64;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Malformed(pub &'static str);

const TRUNCATED: Malformed = Malformed("it is shorter than its contents");

/// The length of the packet that `input` starts with, once all of it is there.
pub(crate) fn frame_len(input: &[u8]) -> Result<Option<usize>, Malformed> {
    if !input.iter().zip(SIGNATURE).all(|(got, expected)| got == expected) {
        return Err(Malformed("it lacks the signature"));
    }
    let Some(prefix) = input.get(SIGNATURE.len()..PREFIX_BYTES) else { return Ok(None) };
    let mut fields = Fields(prefix);
    let (len, [_, _, kind]) = (fields.u32()? as usize, fields.shorts()?);
    let limit = match kind {
        kind::PUBLISH | kind::PUBLISH_SHARD | kind::MODULE => MAX_MESSAGE_PACKET_BYTES,
        _ => MAX_CONTROL_PACKET_BYTES,
    };
    if !(PREFIX_BYTES..=limit).contains(&len) {
        return Err(Malformed("its length is out of range"));
    }
    Ok((input.len() >= len).then_some(len))
}

struct Fields<'a>(&'a [u8]);

/// The text before the first zero.
fn text(field: &[u8]) -> Option<&str> {
    str::from_utf8(field.split(|&byte| byte == 0).next()?).ok()
}

/// A name that this node could not write down safely is treated as none.
fn label(field: &[u8]) -> String {
    text(field).filter(|name| is_label(name)).unwrap_or_default().into()
}

impl<'a> Fields<'a> {
    fn bytes(&mut self, len: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..len).ok_or(TRUNCATED)
    }

    fn array<const N: usize>(&mut self) -> Result<&'a [u8; N], Malformed> {
        self.bytes(N)?.try_into().map_err(|_| TRUNCATED)
    }

    fn shorts<const N: usize>(&mut self) -> Result<[u16; N], Malformed> {
        let (pairs, _) = self.bytes(2 * N)?.as_chunks();
        Ok(std::array::from_fn(|index| u16::from_be_bytes(pairs[index])))
    }

    fn u32(&mut self) -> Result<u32, Malformed> {
        self.array().copied().map(u32::from_be_bytes)
    }

    fn u64(&mut self) -> Result<u64, Malformed> {
        self.array().copied().map(u64::from_be_bytes)
    }

    fn epoch(&mut self) -> Result<u64, Malformed> {
        Some(self.u64()?).filter(|&epoch| epoch <= MAX_EPOCH).ok_or(Malformed("an epoch is out of range"))
    }

    fn id(&mut self) -> Result<NodeId, Malformed> {
        NodeId::parse(self.bytes(ID_BYTES)?).ok_or(Malformed("a node id is invalid"))
    }

    fn optional_id(&mut self) -> Result<Option<NodeId>, Malformed> {
        let field = self.bytes(ID_BYTES)?;
        (field != [0; ID_BYTES]).then(|| Fields(field).id()).transpose()
    }

    fn host(&mut self) -> Result<String, Malformed> {
        let host = text(self.bytes(HOST_BYTES)?).filter(|host| is_host(host));
        host.map(String::from).ok_or(Malformed("an address is invalid"))
    }

    fn slots(&mut self) -> Result<SlotSet, Malformed> {
        self.array().map(SlotSet::from_bitmap)
    }

    fn rumour(&mut self, bus: Transport) -> Result<Rumour, Malformed> {
        let (id, ping_sent_seconds, pong_received_seconds) = (self.id()?, self.u32()?, self.u32()?);
        let (ip, [port, bus_port, flags, second_port, _]) = (self.host()?, self.shorts()?);
        let address = Address::from_ports(ip, [port, second_port], bus_port, bus);
        Ok(Rumour { id, ping_sent_seconds, pong_received_seconds, address, flags })
    }

    fn extension(&mut self, news: &mut News) -> Result<(), Malformed> {
        let (len, [kind, _]) = (self.u32()? as usize, self.shorts()?);
        if len == 0 || !len.is_multiple_of(8) {
            return Err(Malformed("an extension's length is invalid"));
        }
        let mut data = Fields(self.bytes(len - 8)?);
        match kind {
            extension::HOSTNAME => news.hostname = label(data.0),
            extension::HUMAN_NAME => news.human_name = label(data.0),
            extension::FORGOTTEN => news.forgotten.push((data.id()?, data.u64()?)),
            extension::SHARD_ID => news.shard_id = Some(data.id()?),
            _ => {}
        }
        Ok(())
    }

    fn publication(&mut self, audience: Audience) -> Result<Body, Malformed> {
        let (channel_len, message_len) = (self.u32()? as usize, self.u32()? as usize);
        let (channel, message) = (self.bytes(channel_len)?.into(), self.bytes(message_len)?.into());
        Ok(Body::Publish(Publication { audience, channel, message }))
    }
}

impl Packet {
    /// Takes a whole frame. Gives None for a version or a kind that means nothing here.
    pub fn decode(frame: &[u8], bus: Transport) -> Result<Option<Packet>, Malformed> {
        let mut fields = Fields(frame);
        fields.bytes(8)?;
        let [version, port, kind, rumour_count] = fields.shorts()?;
        if version != VERSION || kind == kind::MODULE || usize::from(kind) >= KIND_NAMES.len() {
            return Ok(None);
        }
        let (current_epoch, config_epoch, offset) = (fields.epoch()?, fields.epoch()?, fields.u64()?);
        let (sender, slots, primary) = (fields.id()?, fields.slots()?, fields.optional_id()?);
        let (ip, [extension_count]) = (fields.host()?, fields.shorts()?);
        let is_slotwise = fields.bytes(UNUSED_BYTES + SHARD_PORTS_MARK.len())?.ends_with(SHARD_PORTS_MARK);
        let [shard_ports, second_port, bus_port, flags] = fields.shorts()?;
        let &[state, marks, _, _] = fields.array()?;
        if primary == Some(sender) {
            return Err(Malformed("its sender follows itself"));
        }
        let header = Header {
            sender,
            address: Address::from_ports(ip, [port, second_port], bus_port, bus),
            primary,
            flags,
            current_epoch,
            config_epoch,
            offset,
            slots,
            shard_ports: if is_slotwise && shard_ports <= MAX_SHARD_PORTS { shard_ports } else { 0 },
            is_up: state == 0,
            is_paused: marks & mark::PAUSED != 0,
        };
        let mut heartbeat = |beat| {
            let rumours = (0..rumour_count).map(|_| fields.rumour(bus)).collect::<Result<_, _>>()?;
            let mut news = News { rumours, ..News::default() };
            if marks & mark::EXTENSIONS != 0 {
                (0..extension_count).try_for_each(|_| fields.extension(&mut news))?;
            }
            Ok(Body::Heartbeat(beat, news))
        };
        let body = match kind {
            kind::PING => heartbeat(Beat::Ping)?,
            kind::PONG => heartbeat(Beat::Pong)?,
            kind::MEET => heartbeat(Beat::Meet)?,
            kind::FAIL => Body::Fail(fields.id()?),
            kind::PUBLISH => fields.publication(Audience::Cluster)?,
            kind::PUBLISH_SHARD => fields.publication(Audience::Shard)?,
            kind::VOTE_REQUEST => Body::VoteRequest { is_forced: marks & mark::FORCED != 0 },
            kind::VOTE => Body::Vote,
            kind::UPDATE => {
                Body::Update { epoch: fields.epoch()?, owner: fields.id()?, slots: fields.slots()? }
            }
            _ => Body::PauseRequest,
        };
        if !fields.0.is_empty() {
            return Err(Malformed("it is longer than its contents"));
        }
        Ok(Some(Packet { header, body }))
    }
}
