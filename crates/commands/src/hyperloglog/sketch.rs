//! A whole value, in either encoding.
//!
//! ```text
//! "HYLL", encoding, 3 unused bytes, the last estimate (64 bits, little-endian; negative if stale), body
//! ```

use slotwise_store::string::StrEditor;

use super::sparse::Edit;
use super::{Corrupt, REGISTER_COUNT, Registers, dense, estimate, hash, sparse};
use crate::Error;

const MAGIC: &[u8; 4] = b"HYLL";
const ENCODING_AT: usize = 4;
const CACHE_AT: usize = 8;
const HEADER_BYTES: usize = 16;
const DENSE_BYTES: usize = HEADER_BYTES + dense::BODY_BYTES;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoding {
    Dense = 0,
    Sparse = 1,
}

#[derive(Clone, Copy)]
pub(super) struct Sketch<'a> {
    pub encoding: Encoding,
    header: &'a [u8; HEADER_BYTES],
    pub body: &'a [u8],
}

impl<'a> Sketch<'a> {
    /// Checks only the header. A sparse body is checked as it is read.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Result<Self, Error> {
        let parts = bytes.split_first_chunk::<HEADER_BYTES>().filter(|(header, _)| header.starts_with(MAGIC));
        match parts {
            Some((header, body)) if header[ENCODING_AT] == Encoding::Sparse as u8 => {
                Ok(Sketch { encoding: Encoding::Sparse, header, body })
            }
            Some((header, body))
                if header[ENCODING_AT] == Encoding::Dense as u8 && bytes.len() == DENSE_BYTES =>
            {
                Ok(Sketch { encoding: Encoding::Dense, header, body })
            }
            _ => Err(Error::new("WRONGTYPE Key is not a valid HyperLogLog string value.")),
        }
    }

    pub fn cached_cardinality(self) -> Option<i64> {
        self.header.last_chunk().map(|cache| i64::from_le_bytes(*cache)).filter(|&cached| cached >= 0)
    }

    pub fn cardinality(self) -> Result<i64, Corrupt> {
        let mut histogram = [0; _];
        match self.encoding {
            Encoding::Dense => histogram = estimate::histogram(&self.registers()?),
            Encoding::Sparse => {
                sparse::visit(self.body, |run, rank| histogram[usize::from(rank)] += run.len() as u32)?;
            }
        }
        Ok(estimate::cardinality(&histogram))
    }

    pub fn registers(self) -> Result<Registers, Corrupt> {
        let mut registers = [0; REGISTER_COUNT];
        self.merge_into(&mut registers, &mut [0; _])?;
        Ok(registers)
    }

    /// A sparse one also moves the registers that it raises within `histogram`.
    pub fn merge_into(
        self,
        registers: &mut Registers,
        histogram: &mut estimate::Histogram,
    ) -> Result<(), Corrupt> {
        match self.encoding {
            Encoding::Dense => dense::merge_into(self.body, registers),
            Encoding::Sparse => sparse::visit(self.body, |run, rank| {
                if rank != 0 {
                    for register in &mut registers[run] {
                        let old = std::mem::replace(register, rank.max(*register));
                        histogram[usize::from(old % 64)] = histogram[usize::from(old % 64)].wrapping_sub(1);
                        histogram[usize::from(*register % 64)] =
                            histogram[usize::from(*register % 64)].wrapping_add(1);
                    }
                }
            })?,
        }
        Ok(())
    }
}

pub(super) struct SketchEditor<'a> {
    value: StrEditor<'a>,
    encoding: Encoding,
}

impl<'a> SketchEditor<'a> {
    #[inline]
    pub fn open(value: StrEditor<'a>) -> Result<Self, Error> {
        Ok(SketchEditor { encoding: Sketch::new(value.bytes())?.encoding, value })
    }

    /// Makes an empty string a sketch that has counted nothing.
    pub fn create(mut value: StrEditor<'a>) -> Self {
        let bytes = value.grown_to(HEADER_BYTES + sparse::EMPTY.len());
        bytes[..ENCODING_AT].copy_from_slice(MAGIC);
        bytes[ENCODING_AT] = Encoding::Sparse as u8;
        bytes[HEADER_BYTES..].copy_from_slice(&sparse::EMPTY);
        let mut sketch = SketchEditor { value, encoding: Encoding::Sparse };
        sketch.forget_cardinality();
        sketch
    }

    pub fn view(&self) -> Sketch<'_> {
        let (header, body) = self.value.bytes().split_first_chunk().expect("a sketch has a header");
        Sketch { encoding: self.encoding, header, body }
    }

    pub fn cache_cardinality(&mut self, cardinality: i64) {
        self.value.bytes_mut()[CACHE_AT..HEADER_BYTES].copy_from_slice(&cardinality.to_le_bytes());
    }

    #[inline]
    fn forget_cardinality(&mut self) {
        self.value.bytes_mut()[HEADER_BYTES - 1] |= 0x80;
    }

    /// Says whether any register rose.
    #[inline]
    pub fn add(
        &mut self,
        elements: impl ExactSizeIterator<Item = impl AsRef<[u8]>>,
        max_sparse_bytes: usize,
    ) -> Result<bool, Corrupt> {
        // Otherwise a later element could meet the damage after an earlier one had made its change.
        if self.encoding == Encoding::Sparse && elements.len() > 1 {
            sparse::visit(self.view().body, |_, _| {})?;
        }
        let mut changed = false;
        for element in elements {
            let (index, rank) = hash::index_and_rank(element.as_ref());
            changed |= self.raise(index, rank, max_sparse_bytes)?;
        }
        if changed {
            self.forget_cardinality();
        }
        Ok(changed)
    }

    /// Takes on `registers`, which include its own. It stays sparse only if it fits and `encoding` allows.
    pub fn raise_all(
        &mut self,
        registers: &Registers,
        encoding: Encoding,
        max_sparse_bytes: usize,
    ) -> Result<(), Corrupt> {
        const BLOCK: usize = 32;
        let own = self.view().registers()?;
        let blocks = registers.as_chunks::<BLOCK>().0.iter().zip(own.as_chunks::<BLOCK>().0).enumerate();
        let differing =
            blocks.filter(|(_, (new, old))| new != old).flat_map(|(at, _)| at * BLOCK..(at + 1) * BLOCK);
        let mut ranked =
            differing.filter(|&index| registers[index] != own[index]).map(|index| (index, &registers[index]));
        while (self.encoding, encoding) == (Encoding::Sparse, Encoding::Sparse)
            && let Some((index, &rank)) = ranked.next()
        {
            self.raise_sparse(index, rank, max_sparse_bytes)?;
        }
        if self.encoding == Encoding::Dense || encoding == Encoding::Dense {
            self.write_dense(registers);
        }
        self.forget_cardinality();
        Ok(())
    }

    /// Says whether it was sparse.
    pub fn make_dense(&mut self) -> Result<bool, Corrupt> {
        let was_sparse = self.encoding == Encoding::Sparse;
        if was_sparse {
            self.write_dense(&self.view().registers()?);
        }
        Ok(was_sparse)
    }

    fn write_dense(&mut self, registers: &Registers) {
        if self.encoding == Encoding::Sparse {
            let mut header = *self.view().header;
            (self.encoding, header[ENCODING_AT]) = (Encoding::Dense, Encoding::Dense as u8);
            self.value.set(&header);
        }
        dense::pack(registers, &mut self.value.grown_to(DENSE_BYTES)[HEADER_BYTES..]);
    }

    #[inline]
    fn raise(&mut self, index: usize, rank: u8, max_sparse_bytes: usize) -> Result<bool, Corrupt> {
        match self.encoding {
            Encoding::Dense => Ok(dense::raise(&mut self.value.bytes_mut()[HEADER_BYTES..], index, rank)),
            Encoding::Sparse => self.raise_sparse(index, rank, max_sparse_bytes),
        }
    }

    #[inline(never)]
    fn raise_sparse(&mut self, index: usize, rank: u8, max_sparse_bytes: usize) -> Result<bool, Corrupt> {
        let spare_bytes = max_sparse_bytes.saturating_sub(self.value.bytes().len());
        match sparse::plan_raise(self.view().body, index, rank, spare_bytes)? {
            Edit::Nothing => Ok(false),
            Edit::Replace(range, codes) => {
                self.value.splice(HEADER_BYTES + range.start..HEADER_BYTES + range.end, &codes);
                Ok(true)
            }
            Edit::MakeDense => {
                self.make_dense()?;
                self.raise(index, rank, max_sparse_bytes)
            }
        }
    }
}
