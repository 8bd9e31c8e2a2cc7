//! A pipeline of requests, encoded once; only its numbers change between sends.

use slotwise_resp::encode_request;

use crate::load::Load;

/// Numbers have a fixed width, so that changing one moves no other byte.
const DIGITS: usize = 12;

#[derive(Clone, Copy)]
enum Number {
    Fresh,
    Key,
    Element,
    Digits,
}

const PLACEHOLDERS: [(&str, &str, Number); 4] = [
    ("{n}", "#nnnnnnnnnn#", Number::Fresh),
    ("{k}", "#kkkkkkkkkk#", Number::Key),
    ("{e}", "#eeeeeeeeee#", Number::Element),
    ("{r}", "#rrrrrrrrrr#", Number::Digits),
];

#[derive(Clone)]
pub struct Batch {
    wire: Vec<u8>,
    requests: usize,
    commands_per_request: usize,
    /// Where the numbers are within one request.
    numbers: Vec<(usize, Number)>,
    range: u64,
}

impl Batch {
    pub fn new(load: &Load) -> Batch {
        let value = "x".repeat(load.value_bytes);
        let mut request = Vec::new();
        for command in load.request.split(';') {
            let fill = |word: &str| {
                PLACEHOLDERS.iter().fold(word.replace("{value}", &value), |word, (name, digits, _)| {
                    word.replace(name, digits)
                })
            };
            encode_request(&mut request, &command.split_whitespace().map(fill).collect::<Vec<_>>());
        }
        let text = String::from_utf8_lossy(&request);
        Batch {
            wire: request.repeat(load.pipeline),
            requests: load.pipeline,
            commands_per_request: load.request.split(';').count(),
            numbers: PLACEHOLDERS
                .iter()
                .flat_map(|&(_, digits, kind)| {
                    text.match_indices(digits).map(move |(offset, _)| (offset, kind))
                })
                .collect(),
            range: load.range,
        }
    }

    /// Numbers the first `requests` requests, and returns their length in bytes and their count of replies.
    pub fn prepare(&mut self, requests: usize, mut number: impl FnMut(usize) -> u64) -> (usize, usize) {
        let request_bytes = self.wire.len() / self.requests;
        for (index, request) in self.wire.chunks_exact_mut(request_bytes).take(requests).enumerate() {
            let mut own = None;
            for &(offset, kind) in &self.numbers {
                let drawn = if matches!(kind, Number::Fresh) {
                    number(index)
                } else {
                    *own.get_or_insert_with(|| number(index))
                };
                let shown = match kind {
                    Number::Fresh if drawn < self.range => drawn,
                    Number::Fresh | Number::Key => drawn % self.range,
                    Number::Element => drawn / self.range,
                    Number::Digits => (drawn ^ (offset as u64) << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15),
                };
                write_digits(&mut request[offset..offset + DIGITS], shown);
            }
        }
        (requests * request_bytes, requests * self.commands_per_request)
    }

    pub fn wire(&self) -> &[u8] {
        &self.wire
    }
}

fn write_digits(digits: &mut [u8], mut number: u64) {
    for pair in digits.rchunks_exact_mut(2) {
        let low = (number % 100) as u8;
        pair.copy_from_slice(&[b'0' + low / 10, b'0' + low % 10]);
        number /= 100;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_request_gets_its_numbers() {
        let mut batch = Batch::new(&Load::new("SET k{n} {value}; GET {n}").value_bytes(2).pipeline(3));
        let (bytes, replies) = batch.prepare(2, |index| 12_345 + index as u64);
        let mut expected = Vec::new();
        for number in ["000000012345", "000000012346"] {
            encode_request(&mut expected, &["SET", &format!("k{number}"), "xx"]);
            encode_request(&mut expected, &["GET", number]);
        }
        assert_eq!((&batch.wire()[..bytes], replies), (&expected[..], 4));
    }
}
