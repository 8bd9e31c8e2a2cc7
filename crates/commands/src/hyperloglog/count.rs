//! Adding elements, estimating their number, and merging.

use slotwise_store::string::{Str, StrEditor};
use slotwise_store::{Effect, Key};

use super::estimate::Histogram;
use super::sketch::{Encoding, Sketch, SketchEditor};
use super::{REGISTER_COUNT, Registers, estimate};
use crate::{Args, Context, Error, Outcome};

#[inline]
fn open_or_create(value: StrEditor, existed: bool) -> Result<SketchEditor, Error> {
    if existed { SketchEditor::open(value) } else { Ok(SketchEditor::create(value)) }
}

fn read<'a>(cx: &'a mut Context, key: Key) -> Result<Option<Sketch<'a>>, Error> {
    cx.db.read::<Str>(key)?.map(|value| Sketch::new(value.bytes())).transpose()
}

/// Merges every key into `registers`. While all are sparse, it keeps the histogram of the result as it goes.
fn union(cx: &mut Context, keys: &mut Args, registers: &mut Registers) -> Result<Option<Histogram>, Error> {
    let mut histogram = Some(std::array::from_fn(|rank| if rank == 0 { REGISTER_COUNT as u32 } else { 0 }));
    while keys.has_more() {
        if let Some(sketch) = read(cx, keys.key()?)? {
            histogram.take_if(|_| sketch.encoding == Encoding::Dense);
            sketch.merge_into(registers, histogram.as_mut().unwrap_or(&mut [0; _]))?;
        }
    }
    Ok(histogram)
}

pub(super) fn pfadd(cx: &mut Context, args: &mut Args) -> Outcome {
    let (key, max_sparse_bytes) = (args.key()?, cx.db.settings().hll_sparse_max_bytes);
    let changed = cx.db.noting("pfadd").upsert::<Str, _, Error>(key, |value, existed| {
        let changed = open_or_create(value, existed)?.add(args, max_sparse_bytes)? || !existed;
        Ok(Effect::changed_if(changed, changed))
    })?;
    cx.reply.flag(changed);
    Ok(())
}

pub(super) fn pfcount(cx: &mut Context, args: &mut Args) -> Outcome {
    let cardinality = if args.len() == 1 { count_one(cx, args.key()?)? } else { count_union(cx, args)? };
    cx.reply.integer(cardinality);
    Ok(())
}

/// The estimate is kept in the value, so this read can be a write.
fn count_one(cx: &mut Context, key: Key) -> Result<i64, Error> {
    let Some(sketch) = read(cx, key)? else { return Ok(0) };
    if let Some(cached) = sketch.cached_cardinality() {
        return Ok(cached);
    }
    let cardinality = sketch.cardinality()?;
    cx.db.update::<Str, _, Error>(key, |value| {
        SketchEditor::open(value)?.cache_cardinality(cardinality);
        Ok(Effect::Changed(()))
    })?;
    cx.db.record_upkeep("PFCOUNT", key);
    Ok(cardinality)
}

fn count_union(cx: &mut Context, keys: &mut Args) -> Result<i64, Error> {
    let mut registers = [0; REGISTER_COUNT];
    let histogram = union(cx, keys, &mut registers)?;
    Ok(estimate::cardinality(&histogram.unwrap_or_else(|| estimate::histogram(&registers))))
}

pub(super) fn pfmerge(cx: &mut Context, args: &mut Args) -> Outcome {
    let (destination, max_sparse_bytes) = (args.clone().key()?, cx.db.settings().hll_sparse_max_bytes);
    let mut registers = [0; REGISTER_COUNT];
    let encoding = union(cx, args, &mut registers)?.map_or(Encoding::Dense, |_| Encoding::Sparse);
    cx.db.noting("pfadd").upsert::<Str, _, Error>(destination, |value, existed| {
        open_or_create(value, existed)?.raise_all(&registers, encoding, max_sparse_bytes)?;
        Ok(Effect::Changed(()))
    })?;
    cx.reply.ok();
    Ok(())
}
