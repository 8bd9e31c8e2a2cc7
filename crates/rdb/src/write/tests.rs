use std::io::{self, Write};

use slotwise_store::list::{End, List};
use slotwise_store::string::Str;
use slotwise_store::{Entry, Key, Settings};

use super::{Encoder, dump};

#[derive(Default)]
struct LongestWrite(usize);

impl Write for LongestWrite {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 = self.0.max(bytes.len());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn string(bytes: &[u8]) -> Entry {
    Entry::build::<Str>(Key::new(b"k"), &Settings::default(), |mut string| {
        string.grown_to(bytes.len()).copy_from_slice(bytes);
    })
}

#[test]
fn large_values_go_out_in_pieces() {
    let text: String = (0..50_000).map(|number| format!("word {number}, ")).collect();
    let list = Entry::build::<List>(Key::new(b"k"), &Settings::default(), |mut list| {
        text.split(',').for_each(|word| list.push(End::Back, word.as_bytes()));
    });
    for entry in [string(text.as_bytes()), list] {
        for compress in [false, true] {
            let mut longest = LongestWrite::default();
            Encoder::new(compress).entry(&mut longest, entry.view(), None).unwrap();
            assert!(longest.0 <= 64 << 10, "a write of {} bytes", longest.0);
        }
    }
}

#[test]
fn compression_does_not_depend_on_what_came_before() {
    let entry = string(&b"one two three four ".repeat(20));
    let first = dump(entry.view(), true);
    assert!(first.len() < dump(entry.view(), false).len() / 4);
    assert_eq!(dump(entry.view(), true), first);
}
