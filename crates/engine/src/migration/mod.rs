//! Sends keys to another server, as a pipeline of RESTOREs, and keeps the connection for the next time.

mod exchange;

use std::io::ErrorKind;
use std::sync::Mutex;
use std::time::Duration;

use slotwise_config::{Address, Config};

pub(crate) use self::exchange::{Delivery, Failure, Receipt, Shipment};
use crate::round::lock;
use crate::{Engine, Link};

const MAX_IDLE_LINKS: usize = 64;
const MAX_IDLE_TIME: Duration = Duration::from_secs(10);

struct IdleLink {
    address: Address,
    /// A link is not used under other TLS settings than it was opened with.
    tls_revision: u64,
    link: Box<dyn Link>,
    /// The database that it is known to have selected.
    db: Option<i64>,
    since: Duration,
}

/// At most one for each address, the oldest first. A link is not here while it is in use, so cores never wait for
/// each other's exchanges.
#[derive(Default)]
pub(crate) struct IdleLinks(Mutex<Vec<IdleLink>>);

impl IdleLinks {
    pub fn count(&self) -> usize {
        lock(&self.0).len()
    }

    pub fn close_old(&self, uptime: Duration) {
        lock(&self.0).retain(|idle| uptime <= idle.since + MAX_IDLE_TIME);
    }

    fn take(&self, address: &Address) -> Option<IdleLink> {
        lock(&self.0).extract_if(.., |idle| idle.address == *address).next()
    }

    fn put(&self, link: IdleLink) {
        let links = &mut *lock(&self.0);
        links.retain(|idle| idle.address != link.address);
        if links.len() == MAX_IDLE_LINKS {
            links.remove(0);
        }
        links.push(link);
    }
}

impl Engine {
    /// Waits for the other server, for at most the delivery's timeout at a time.
    pub(crate) fn ship(&self, address: Address, shipment: &Shipment, config: &Config) -> Receipt {
        let tls_revision = config.tls_revision;
        let idle = self.migration_links.take(&address).filter(|idle| idle.tls_revision == tls_revision);
        let send = |mut link: Box<dyn Link>, db| {
            let receipt = shipment.send(&mut *link, db, config);
            if receipt.is_in_step {
                let db = receipt.failure.is_none().then_some(shipment.delivery.db);
                let (address, since) = (address.clone(), self.host.uptime());
                self.migration_links.put(IdleLink { address, tls_revision, link, db, since });
            }
            receipt
        };
        if let Some(receipt) = idle.map(|idle| send(idle.link, idle.db)).filter(|receipt| !receipt.was_stale)
        {
            return receipt;
        }
        match self.host.connect(&address, config, shipment.delivery.timeout) {
            Ok(link) => send(link, None),
            // Redis learns of a refusal only when it writes, and says so.
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => Failure::Writing.into(),
            Err(_) => Failure::Connecting.into(),
        }
    }
}
