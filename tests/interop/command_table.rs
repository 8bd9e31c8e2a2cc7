//! Cluster clients and proxies route by what COMMAND says, so it must say what Redis says.

use std::collections::BTreeSet;

use slotwise_testkit::{Frame, Peer, show};

use crate::slotwise;

/// The fields of an entry between its name and its subcommands.
const FIELDS: [&str; 8] =
    ["arity", "flags", "first key", "last key", "key step", "ACL categories", "tips", "key specs"];

#[test]
fn every_command_is_described_as_in_redis() {
    let servers = [slotwise().start(), Peer::Redis.launch().start()];
    let [mut ours, mut theirs] = servers.each_ref().map(|server| server.client());
    let mut differences = Vec::new();
    for protocol in [2, 3] {
        for client in [&mut ours, &mut theirs] {
            client.call(&format!("HELLO {protocol}"));
        }
        let mut entries = items(ours.call("COMMAND"));
        assert!(!entries.is_empty());
        while let Some(entry) = entries.pop() {
            let mut entry = items(entry);
            assert_eq!(entry.len(), FIELDS.len() + 2);
            entries.extend(items(entry.pop().unwrap()));
            let name = show(&entry[0]);
            let Frame::Array(expected) = items(theirs.call(&format!("COMMAND INFO {name}"))).remove(0) else {
                differences.push(format!("{name}: not in Redis"));
                continue;
            };
            for (field, pair) in FIELDS.iter().zip(entry.into_iter().zip(expected).skip(1)) {
                let [ours, theirs] = <[_; 2]>::from(pair).map(without_notes);
                if ours != theirs {
                    let (ours, theirs) = (show(&ours), show(&theirs));
                    differences
                        .push(format!("{name}, {field}, RESP{protocol}: {ours}, but Redis has {theirs}"));
                }
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn no_command_of_a_data_type_is_missing() {
    let servers = [slotwise().start(), Peer::Redis.launch().start()];
    for category in "string list hash set sortedset bitmap hyperloglog geo stream array".split(' ') {
        let [ours, theirs] = servers.each_ref().map(|server| {
            let names = items(server.client().call(&format!("COMMAND LIST FILTERBY ACLCAT {category}")));
            names.iter().map(show).collect::<BTreeSet<_>>()
        });
        assert!(!theirs.is_empty(), "{category}");
        assert_eq!(ours, theirs);
    }
}

#[test]
fn a_rule_may_name_any_command_of_redis() {
    let servers = [slotwise().start(), Peer::Redis.launch().start()];
    let [mut ours, mut theirs] = servers.each_ref().map(|server| server.client());
    for name in items(theirs.call("COMMAND LIST")).iter().map(show) {
        ours.check(&format!("ACL SETUSER ann +{name} -{name}"), "OK");
    }
}

fn items(frame: Frame) -> Vec<Frame> {
    match frame {
        Frame::Array(items) | Frame::Set(items) => items,
        other => panic!("expected a list, got {}", show(&other)),
    }
}

/// A key spec's notes are prose, and come first.
fn without_notes(frame: Frame) -> Frame {
    let clean = |items: Vec<Frame>| {
        let notes = if items.first().is_some_and(|first| show(first) == "notes") { 2 } else { 0 };
        items.into_iter().skip(notes).map(without_notes).collect()
    };
    match frame {
        Frame::Array(items) => Frame::Array(clean(items)),
        Frame::Set(items) => Frame::Set(clean(items)),
        Frame::Map(items) => Frame::Map(clean(items)),
        other => other,
    }
}
