//! AROP.

use slotwise_resp::parse_integer;

use super::index::{index, open};
use super::number::Number;
use crate::{Args, Context, Error, Outcome};

enum Operation<'a> {
    Sum,
    Min,
    Max,
    Bitwise(fn(i64, i64) -> i64),
    Match(&'a [u8]),
    Used,
}

impl<'a> Operation<'a> {
    fn parse(args: &mut Args<'a>) -> Result<Self, Error> {
        let operation = match args.word().as_deref() {
            Some(b"SUM") => Operation::Sum,
            Some(b"MIN") => Operation::Min,
            Some(b"MAX") => Operation::Max,
            Some(b"AND") => Operation::Bitwise(|a, b| a & b),
            Some(b"OR") => Operation::Bitwise(|a, b| a | b),
            Some(b"XOR") => Operation::Bitwise(|a, b| a ^ b),
            Some(b"USED") => Operation::Used,
            Some(b"MATCH") if args.len() == 1 => Operation::Match(args.bytes()?),
            Some(b"MATCH") => return Err(Error::new("ERR MATCH requires a value argument")),
            _ => return Err(Error::new("ERR unknown operation")),
        };
        if args.has_more() { Err(Error::arity(args.command())) } else { Ok(operation) }
    }
}

/// Most arrays hold only whole numbers, which `of_whole` combines in registers for as long as it can.
fn reduce<'a>(
    values: impl Iterator<Item = &'a [u8]>,
    of_whole: impl Fn(i64, i64) -> Option<i64>,
    of_any: fn(Number, Number) -> Number,
) -> Option<String> {
    let mut result = None;
    values.for_each(|text| {
        if let Some(Number::Whole(so_far)) = &mut result
            && let Some(next) = parse_integer(text).and_then(|whole| of_whole(*so_far, whole))
        {
            *so_far = next;
        } else if let Some(number) = Number::parse(text) {
            result = Some(result.map_or(number, |so_far| of_any(so_far, number)));
        }
    });
    result.map(Number::text)
}

pub(super) fn arop(cx: &mut Context, args: &mut Args) -> Outcome {
    let (key, from, to, operation) = (args.key()?, index(args)?, index(args)?, Operation::parse(args)?);
    let (array, reply) = open(cx, key)?;
    let values = array.between(from, to).map(|(_, value)| value);
    match operation {
        Operation::Sum => reply.bulk_or_null(reduce(values, i64::checked_add, Number::plus)),
        Operation::Min => {
            reply.bulk_or_null(reduce(
                values,
                |a, b| Some(a.min(b)),
                |least, next| if next.is_below(least) { next } else { least },
            ));
        }
        Operation::Max => {
            reply.bulk_or_null(reduce(
                values,
                |a, b| Some(a.max(b)),
                |most, next| if most.is_below(next) { next } else { most },
            ));
        }
        Operation::Bitwise(combine) => {
            match values.filter_map(|value| Number::parse(value)?.truncated()).reduce(combine) {
                Some(bits) => reply.integer(bits),
                None => reply.null(),
            }
        }
        Operation::Match(wanted) => reply.count(values.filter(|&value| value == wanted).count()),
        Operation::Used => reply.count(array.count_in(from.min(to)..=from.max(to))),
    }
    Ok(())
}
