//! Cuts received bytes into replies, in time linear in their size however they are split.

use slotwise_resp::{Frame, MalformedReply, parse_integer};

/// Finds the end of a reply as it arrives, and only then has it parsed.
#[derive(Default)]
pub struct Inbox {
    bytes: Vec<u8>,
    /// Where the next reply begins.
    start: usize,
    /// Where its next item begins, which is past the end while a string is arriving.
    item: usize,
    /// How much of that item is known to hold no line end.
    searched: usize,
    /// Its items that have yet to be passed.
    awaited: u64,
}

impl Inbox {
    pub fn add(&mut self, bytes: &[u8]) {
        self.bytes.drain(..self.start);
        self.item -= self.start;
        self.start = 0;
        self.bytes.extend_from_slice(bytes);
    }

    pub fn take(&mut self) -> Result<Option<Frame>, MalformedReply> {
        if self.item == self.start {
            self.awaited = 1;
        }
        while self.awaited > 0 {
            let Some(rest @ [sigil, ..]) = self.bytes.get(self.item..) else { return Ok(None) };
            // Checked at once, so that another protocol is not waited on.
            if !b"+-:,(#_$=*~>%".contains(sigil) {
                return Err(MalformedReply);
            }
            let Some(found) = memchr::memchr(b'\n', &rest[self.searched..]) else {
                self.searched = rest.len();
                return Ok(None);
            };
            let end = std::mem::take(&mut self.searched) + found;
            let length = || match rest[1..end].strip_suffix(b"\r").and_then(parse_integer) {
                Some(-1) => Ok(None),
                length => {
                    length.and_then(|length| u32::try_from(length).ok()).map(Some).ok_or(MalformedReply)
                }
            };
            match sigil {
                b'$' | b'=' => self.item += length()?.map_or(0, |length| length as usize + 2),
                b'*' | b'~' | b'>' | b'%' => {
                    let items = u64::from(length()?.unwrap_or(0)) * if *sigil == b'%' { 2 } else { 1 };
                    self.awaited = self.awaited.checked_add(items).ok_or(MalformedReply)?;
                }
                _ => {}
            }
            self.item += end + 1;
            self.awaited -= 1;
        }
        let Some(mut reply) = self.bytes.get(self.start..self.item) else { return Ok(None) };
        self.start = self.item;
        Frame::parse(&mut reply)?.map(Some).ok_or(MalformedReply)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_whole_parser_on_split_and_damaged_replies() {
        let sample = b"+OK\r\n*4\r\n$4\r\n\r\n$1\r\n%1\r\n+k\r\n~1\r\n_\r\n*0\r\n$-1\r\n=5\r\ntxt:a\r\n*-1\r\n>2\r\n#t\r\n,1.5\r\n$0\r\n\r\n";
        for seed in 0..3000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut wire = sample.to_vec();
            for _ in 0..seed % 3 {
                wire[random.usize(..sample.len())] = *random.choice(b"\r\n$*%-019x").unwrap();
            }
            let mut rest = &wire[..];
            let expected: Vec<_> = std::iter::from_fn(|| Frame::parse(&mut rest).ok()?).collect();

            let (mut inbox, mut replies) = (Inbox::default(), Vec::new());
            let _ = wire.chunks(random.usize(1..20)).try_for_each(|piece| {
                inbox.add(piece);
                while let Some(reply) = inbox.take()? {
                    replies.push(reply);
                }
                Ok::<_, MalformedReply>(())
            });
            assert_eq!(replies, expected, "seed {seed}");
        }
    }
}
