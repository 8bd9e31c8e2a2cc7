//! The recent part of a stream of bytes, which several readers follow at their own pace.

use std::collections::VecDeque;

const CHUNK_BYTES: usize = 16 * 1024;

#[derive(Default)]
pub(crate) struct Spool {
    /// All but the last are full.
    chunks: VecDeque<Vec<u8>>,
    start: u64,
    end: u64,
}

impl Spool {
    pub fn at(offset: u64) -> Spool {
        Spool { chunks: VecDeque::new(), start: offset, end: offset }
    }

    /// How many bytes came before the first that it holds.
    pub fn start(&self) -> u64 {
        self.start
    }

    pub fn end(&self) -> u64 {
        self.end
    }

    pub fn len(&self) -> usize {
        (self.end - self.start) as usize
    }

    #[inline]
    pub fn append(&mut self, mut bytes: &[u8]) {
        self.end += bytes.len() as u64;
        while !bytes.is_empty() {
            if self.chunks.back().is_none_or(|last| last.len() == CHUNK_BYTES) {
                self.chunks.push_back(Vec::with_capacity(CHUNK_BYTES));
            }
            let last = self.chunks.back_mut().expect("there is a chunk");
            let (fitting, rest) = bytes.split_at(bytes.len().min(CHUNK_BYTES - last.len()));
            last.extend_from_slice(fitting);
            bytes = rest;
        }
    }

    /// Gives `write` about `most` bytes from `position` on, and moves that past them.
    pub fn read(&self, position: &mut u64, most: usize, mut write: impl FnMut(&[u8])) {
        let stop = self.end.min(*position + most as u64);
        while *position < stop {
            let at = (*position - self.start) as usize;
            let bytes = &self.chunks[at / CHUNK_BYTES][at % CHUNK_BYTES..];
            write(bytes);
            *position += bytes.len() as u64;
        }
    }

    /// Lets go of whole chunks before this position.
    pub fn forget_before(&mut self, position: u64) {
        while self.start + CHUNK_BYTES as u64 <= position.min(self.end) {
            self.chunks.pop_front();
            self.start += CHUNK_BYTES as u64;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_gets_every_byte_while_the_rest_is_forgotten() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut spool, mut position, mut written, mut read) = (Spool::at(77), 77, Vec::new(), Vec::new());
        for _ in 0..200 {
            let bytes: Vec<u8> = (0..rng.usize(..2 * CHUNK_BYTES)).map(|_| rng.u8(..)).collect();
            spool.append(&bytes);
            written.extend(bytes);
            spool.read(&mut position, rng.usize(..3 * CHUNK_BYTES), |bytes| read.extend_from_slice(bytes));
            spool.forget_before(position);
            assert!(position - spool.start() < CHUNK_BYTES as u64);
        }
        spool.read(&mut position, written.len(), |bytes| read.extend_from_slice(bytes));
        assert!(read == written);
    }
}
