//! Keys, and where they live.

use std::sync::LazyLock;

use crc::{CRC_16_XMODEM, Crc, Table};
use wide::u8x16;

pub const SLOT_COUNT: usize = 16384;

/// Every run of this many slots is shared evenly among the shards, so any large range spreads over all cores.
const STRIPE_SLOTS: usize = 1024;

static CRC16: Crc<u16, Table<16>> = Crc::<u16, Table<16>>::new(&CRC_16_XMODEM);

/// Keyed afresh in each process, so that clients cannot choose keys that collide.
static HASHER: LazyLock<ahash::RandomState> = LazyLock::new(ahash::RandomState::new);

/// A key name with its address, which is computed once.
#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    pub name: &'a [u8],
    pub address: Address,
}

/// A key's hash, with its slot in place of the lowest bits.
#[derive(Clone, Copy, Debug)]
pub struct Address(u64);

impl Address {
    #[inline(always)]
    pub fn of(name: &[u8]) -> Address {
        Address(hash_of(name) & !(SLOT_COUNT as u64 - 1) | u64::from(slot_of(name)))
    }

    #[inline(always)]
    pub fn slot(self) -> u16 {
        self.0 as u16 % SLOT_COUNT as u16
    }

    #[inline(always)]
    pub(crate) fn hash(self) -> u64 {
        self.0
    }
}

impl<'a> Key<'a> {
    pub fn new(name: &'a [u8]) -> Self {
        Key { name, address: Address::of(name) }
    }

    #[inline(always)]
    pub(crate) fn slot(self) -> u16 {
        self.address.slot()
    }

    #[inline(always)]
    pub(crate) fn hash(self) -> u64 {
        self.address.hash()
    }
}

impl PartialEq for Key<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// Compares short strings without a call.
#[inline(always)]
pub(crate) fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len()
        && match a.len() {
            4..8 => a.first_chunk::<4>() == b.first_chunk() && a.last_chunk::<4>() == b.last_chunk(),
            8..=16 => a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk(),
            17..=32 => a.first_chunk::<16>() == b.first_chunk() && a.last_chunk::<16>() == b.last_chunk(),
            _ => a == b,
        }
}

#[inline(always)]
pub(crate) fn hash_of(bytes: &[u8]) -> u64 {
    use std::hash::{BuildHasher, Hasher};
    let mut hasher = HASHER.build_hasher();
    hasher.write(bytes);
    hasher.finish()
}

#[inline(always)]
pub fn slot_of(name: &[u8]) -> u16 {
    let (checksum, has_brace) = checksum(name);
    (if has_brace { tagged_checksum(name, checksum) } else { checksum }) % SLOT_COUNT as u16
}

#[inline(never)]
fn tagged_checksum(name: &[u8], untagged: u16) -> u16 {
    hash_tag(name).map_or(untagged, |tag| checksum(tag).0)
}

/// Also says whether there is an opening brace.
#[inline(always)]
fn checksum(bytes: &[u8]) -> (u16, bool) {
    let (mut digest, mut has_brace) = (CRC16.digest(), false);
    let mut add = |block: &[u8; 16]| {
        digest.update(block);
        has_brace |= u8x16::from_array(*block).simd_eq(u8x16::splat(b'{')).any();
    };
    // The library is only fast on whole blocks, and leading zeros do not change this checksum.
    let (head, blocks) = bytes.as_rchunks();
    if !head.is_empty() {
        add(&padded(head));
    }
    blocks.iter().for_each(add);
    (digest.finalize(), has_brace)
}

/// Puts zeros before fewer than sixteen bytes, in registers: a copy through memory would stall its reader.
#[inline(always)]
fn padded(bytes: &[u8]) -> [u8; 16] {
    let value = match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(first), Some(last)) => {
            u128::from(u64::from_be_bytes(*first)) << (8 * (bytes.len() - 8))
                | u128::from(u64::from_be_bytes(*last))
        }
        _ => bytes.iter().fold(0u64, |value, &byte| value << 8 | u64::from(byte)).into(),
    };
    value.to_be_bytes()
}

pub fn hash_tag(name: &[u8]) -> Option<&[u8]> {
    let rest = &name[memchr::memchr(b'{', name)? + 1..];
    Some(&rest[..memchr::memchr(b'}', rest)?]).filter(|tag| !tag.is_empty())
}

#[inline]
pub fn shard_of_slot(slot: u16, shard_count: usize) -> usize {
    usize::from(slot) % STRIPE_SLOTS * shard_count / STRIPE_SLOTS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_does_not_change_the_slot() {
        let plain = Crc::<u16>::new(&CRC_16_XMODEM);
        let name: Vec<u8> = (1..70).collect();
        for len in 0..name.len() {
            assert_eq!(slot_of(&name[..len]), plain.checksum(&name[..len]) % 16384);
        }
        assert_eq!(slot_of(b"123456789"), 0x31c3);
    }

    #[test]
    fn only_the_first_nonempty_tag_counts() {
        assert_eq!(slot_of(b"a{tag}b{c}"), slot_of(b"tag"));
        assert_eq!(slot_of(b"a{{b}}"), slot_of(b"{b"));
        assert_ne!(slot_of(b"a{}{b}"), slot_of(b"b"));
    }

    #[test]
    fn shards_get_even_shares() {
        for count in [1, 3, 16, 48, 1024] {
            let mut shares = vec![0; count];
            (0..SLOT_COUNT as u16).for_each(|slot| shares[shard_of_slot(slot, count)] += 1);
            assert!(shares.iter().max().unwrap() - shares.iter().min().unwrap() <= 16);
        }
    }
}
