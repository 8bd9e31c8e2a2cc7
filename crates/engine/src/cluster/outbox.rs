//! The published messages that the bus's thread has yet to take.

use std::sync::{Condvar, Mutex};

use slotwise_cluster::Publication;

use crate::round::lock;

/// The cores publish faster than the bus sends. Without a limit its turns would grow until its pings were late.
const MAX_PUBLICATIONS: usize = 1024;

#[derive(Default)]
pub(super) struct Outbox {
    publications: Mutex<Vec<Publication>>,
    emptied: Condvar,
}

impl Outbox {
    /// Waits for room, which never depends on a shard or a socket. Returns how many there are now.
    pub fn push(&self, publication: Publication) -> usize {
        let room = self.emptied.wait_while(lock(&self.publications), |all| all.len() >= MAX_PUBLICATIONS);
        let mut publications = room.expect("no thread outlives a panic");
        publications.push(publication);
        publications.len()
    }

    pub fn take(&self) -> Vec<Publication> {
        let publications = std::mem::take(&mut *lock(&self.publications));
        if publications.len() >= MAX_PUBLICATIONS {
            self.emptied.notify_all();
        }
        publications
    }
}

#[cfg(test)]
mod tests {
    use slotwise_cluster::Audience;

    use super::*;

    #[test]
    fn a_publisher_waits_for_room_and_loses_nothing() {
        let (outbox, count) = (Outbox::default(), 20 * MAX_PUBLICATIONS);
        let mut taken = Vec::new();
        std::thread::scope(|scope| {
            let publisher = scope.spawn(|| {
                let messages = (0..count).map(|number| number.to_string().into_bytes());
                let news =
                    |message| Publication { audience: Audience::Cluster, channel: Vec::new(), message };
                messages.map(|message| outbox.push(news(message))).max()
            });
            while taken.len() < count {
                std::thread::sleep(std::time::Duration::from_millis(5));
                taken.extend(outbox.take());
            }
            assert!(publisher.join().unwrap() <= Some(MAX_PUBLICATIONS));
        });
        assert!(taken.iter().zip(0..).all(|(sent, number)| sent.message == format!("{number}").as_bytes()));
    }
}
