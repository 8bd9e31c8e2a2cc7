//! The patterns of BY and GET, which lead from an element to a value.

use std::iter::once;

use slotwise_store::hash::{Expired, Hash};
use slotwise_store::string::Str;
use slotwise_store::{Access, Key, Keyspace, hash_tag, slot_of};

#[derive(Clone, Copy)]
pub(super) enum Pattern<'a> {
    /// `#`
    Element,
    /// No `*`, so no value.
    Nothing,
    /// `prefix*suffix` names a string, and `prefix*suffix->field` a hash's field.
    Lookup { prefix: &'a [u8], suffix: &'a [u8], field: Option<&'a [u8]> },
}

impl<'a> Pattern<'a> {
    pub fn parse(text: &'a [u8]) -> Self {
        let Some(star) = text.iter().position(|&byte| byte == b'*') else {
            return if text == b"#" { Pattern::Element } else { Pattern::Nothing };
        };
        let (prefix, rest) = (&text[..star], &text[star + 1..]);
        // An arrow with nothing after it is part of the key.
        match rest.windows(3).position(|bytes| bytes.starts_with(b"->")) {
            Some(arrow) => {
                Pattern::Lookup { prefix, suffix: &rest[..arrow], field: Some(&rest[arrow + 2..]) }
            }
            None => Pattern::Lookup { prefix, suffix: rest, field: None },
        }
    }

    pub fn reads_keys(self) -> bool {
        matches!(self, Pattern::Lookup { .. })
    }

    pub fn keeps_to(self, slot: u16) -> bool {
        let Pattern::Lookup { prefix, .. } = self else { return true };
        hash_tag(prefix).is_some() && slot_of(prefix) == slot
    }

    /// Counts as a read of the keys that each element names, and removes keys and fields that have expired.
    pub fn look_up(patterns: &[Self], db: &mut Keyspace, elements: &[&[u8]]) {
        let mut name = Vec::new();
        for (element, &pattern) in
            elements.iter().flat_map(|element| patterns.iter().map(move |pattern| (element, pattern)))
        {
            let Some(key) = pattern.key(element, &mut name) else { continue };
            if let Pattern::Lookup { field: Some(field), .. } = pattern {
                db.expire_fields(key, Expired::Among(&mut once(field)));
            }
            db.lookup(key, Access::Read);
        }
    }

    /// Must follow [`look_up`](Self::look_up). A key of the wrong type has no value. `name` is scratch space.
    pub fn value<'v>(self, db: &'v Keyspace, element: &'v [u8], name: &mut Vec<u8>) -> Option<&'v [u8]> {
        let Pattern::Lookup { field, .. } = self else {
            return matches!(self, Pattern::Element).then_some(element);
        };
        let entry = db.peek(self.key(element, name)?)?;
        match field {
            Some(field) => Some(entry.view_as::<Hash>()?.get(field)?.value),
            None => Some(entry.view_as::<Str>()?.bytes()),
        }
    }

    fn key<'n>(self, element: &[u8], name: &'n mut Vec<u8>) -> Option<Key<'n>> {
        let Pattern::Lookup { prefix, suffix, .. } = self else { return None };
        name.clear();
        [prefix, element, suffix].iter().for_each(|piece| name.extend_from_slice(piece));
        Some(Key::new(name))
    }
}
