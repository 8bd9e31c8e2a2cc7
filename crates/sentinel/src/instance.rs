//! What is known of one server or other Sentinel.

use std::collections::VecDeque;
use std::net::IpAddr;

use slotwise_config::Address;

use crate::context::Context;
use crate::election::Vote;
use crate::failover::Reconf;
use crate::report::{Report, Role};
use crate::{LinkId, Millis};

/// What a reply that is still to come will answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Awaited {
    Ping,
    Info,
    Opinion,
    Other,
}

pub(crate) struct Link {
    pub id: LinkId,
    pub dialed_at: Millis,
    pub heard_at: Millis,
    /// None until it is open.
    pub local: Option<IpAddr>,
    pub awaited: VecDeque<Awaited>,
}

impl Link {
    pub fn open(cx: &mut Context, group: &str, address: &Address) -> Link {
        let id = cx.open(group, address);
        Link { id, dialed_at: cx.now, heard_at: cx.now, local: None, awaited: VecDeque::new() }
    }
}

pub(crate) struct Instance {
    pub address: Address,
    /// Empty until a server has reported it.
    pub run_id: String,
    pub commands: Option<Link>,
    /// Subscribed to the hello channel. Only servers have one.
    pub hellos: Option<Link>,
    pub dialed_at: Option<Millis>,

    pub pinged_at: Option<Millis>,
    /// Since when a valid answer to PING has been owed.
    pub silent_since: Option<Millis>,
    pub replied_at: Millis,
    pub available_at: Millis,
    pub down_since: Option<Millis>,
    /// When it was last found to be down.
    pub last_down_at: Option<Millis>,
    /// A primary has restarted, and has not said PONG since.
    pub rebooted_at: Option<Millis>,

    pub info_asked_at: Option<Millis>,
    pub report: Report,
    pub reconf: Reconf,

    pub hello_sent_at: Option<Millis>,
    pub hello_heard_at: Millis,
    pub opinion_asked_at: Option<Millis>,
    /// When this Sentinel last said that the primary is down, unless it has since said otherwise.
    pub agreed_at: Option<Millis>,
    pub vote: Vote,
}

impl Instance {
    pub fn new(address: Address, role: Role, now: Millis) -> Instance {
        Instance {
            address,
            run_id: String::new(),
            commands: None,
            hellos: None,
            dialed_at: None,
            pinged_at: None,
            silent_since: Some(now),
            replied_at: now,
            available_at: now,
            down_since: None,
            last_down_at: None,
            rebooted_at: None,
            info_asked_at: None,
            report: Report::new(role, now),
            reconf: Reconf::NotSent,
            hello_sent_at: None,
            hello_heard_at: now,
            opinion_asked_at: None,
            agreed_at: None,
            vote: Vote::default(),
        }
    }

    pub fn is_down(&self) -> bool {
        self.down_since.is_some()
    }

    pub fn is_connected(&self) -> bool {
        self.commands.as_ref().is_some_and(|link| link.local.is_some())
    }

    pub fn awaits(&self, reply: Awaited) -> bool {
        self.commands.as_ref().is_some_and(|link| link.awaited.contains(&reply))
    }

    pub fn pending(&self) -> usize {
        self.commands.as_ref().map_or(0, |link| link.awaited.len())
    }

    pub fn disconnect(&mut self, cx: &mut Context) {
        [self.commands.take(), self.hellos.take()].into_iter().flatten().for_each(|link| cx.close(link.id));
        self.dialed_at = None;
    }
}
