//! A Sentinel without its I/O. The driver tells it the time and what its links receive, and carries out its
//! [`Action`]s.
#![forbid(unsafe_code)]

mod commands;
mod context;
mod directives;
mod election;
mod failover;
mod group;
mod hello;
mod instance;
mod monitor;
mod report;
mod scripts;
mod settings;

use std::collections::BTreeMap;
use std::net::IpAddr;

use slotwise_config::Address;
use slotwise_resp::Frame;

use crate::context::Context;
use crate::group::Group;
pub use crate::hello::HELLO_CHANNEL;
pub use crate::scripts::{Exit, JobId};

/// A length of time, or a reading of a clock that never goes back.
pub type Millis = u64;
/// No two links ever have the same.
pub type LinkId = usize;
/// A directive's words after `sentinel`.
pub type Words = Vec<Vec<u8>>;

pub enum Action {
    /// To be answered with [`Sentinel::opened`] or [`Sentinel::closed`].
    Open(LinkId, Address),
    Send(LinkId, Vec<u8>),
    Close(LinkId),
    /// To be logged, and published on the channel of its kind.
    Event {
        level: Level,
        kind: &'static str,
        text: String,
    },
    /// A program and its arguments. To be answered with [`Sentinel::script_ended`].
    Run(JobId, Vec<String>),
    Kill(JobId),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Verbose,
    Notice,
    /// The notification script hears of these.
    Warning,
}

/// What cannot wait for an [`Action`], since a reply depends on it.
pub trait Files {
    /// Replaces the saved directives durably, and says whether that worked.
    fn save(&mut self, directives: Vec<Words>) -> bool;

    fn is_executable(&self, path: &str) -> bool;
}

pub struct Sentinel {
    groups: BTreeMap<String, Group>,
    cx: Context,
    ticked_at: Millis,
}

impl Sentinel {
    /// Does what is due, and returns the time until the next call. That varies, so that Sentinels fall out of step
    /// and seldom split a vote.
    pub fn tick(&mut self, now: Millis) -> Millis {
        self.cx.now = now;
        self.check_tilt();
        for group in self.groups.values_mut() {
            group.monitor(&mut self.cx);
            if self.cx.tilt_since.is_none() {
                group.judge(&mut self.cx);
                group.advance_failover(&mut self.cx);
                group.ask_peers(&mut self.cx);
            }
        }
        self.cx.run_scripts();
        self.cx.rng.u64(50..=100)
    }

    /// After a pause of its own, all that a Sentinel knows is stale. It then only watches for a while.
    fn check_tilt(&mut self) {
        let cx = &mut self.cx;
        if cx.since(std::mem::replace(&mut self.ticked_at, cx.now)) > cx.timing.tilt_trigger {
            cx.tilt_since = Some(cx.now);
            cx.tilts += 1;
            cx.event(Level::Warning, "+tilt", "#tilt mode entered".into());
        } else if cx.tilt_since.is_some_and(|start| cx.since(start) >= cx.timing.tilt_period) {
            cx.tilt_since = None;
            cx.event(Level::Warning, "-tilt", "#tilt mode exited".into());
        }
    }

    /// A host name that a link was opened to stands for this address.
    pub fn resolved(&mut self, host: &str, ip: IpAddr) {
        if self.cx.resolved.insert(host.to_ascii_lowercase(), ip) != Some(ip) {
            self.groups.values_mut().for_each(|group| group.merge_aliases(&mut self.cx));
        }
    }

    pub fn opened(&mut self, now: Millis, link: LinkId, local: IpAddr) {
        self.on_link(now, link, |group, cx| group.opened(cx, link, local));
    }

    pub fn closed(&mut self, now: Millis, link: LinkId) {
        self.on_link(now, link, |group, cx| group.close(cx, link));
    }

    pub fn received(&mut self, now: Millis, link: LinkId, frame: Frame) {
        if let Some(hello) = self.on_link(now, link, |group, cx| group.received(cx, link, frame)).flatten() {
            self.hear_hello(now, &hello);
        }
    }

    fn on_link<T>(
        &mut self,
        now: Millis,
        link: LinkId,
        handle: impl FnOnce(&mut Group, &mut Context) -> T,
    ) -> Option<T> {
        self.cx.now = now;
        let group = self.groups.get_mut(self.cx.link_owners.get(&link)?)?;
        Some(handle(group, &mut self.cx))
    }

    /// Saves what has changed, and then hands over what is to be done.
    pub fn take_actions(&mut self, files: &mut dyn Files) -> Vec<Action> {
        self.save(files);
        std::mem::take(&mut self.cx.actions)
    }

    /// Returns false if some change is still unsaved.
    pub fn save(&mut self, files: &mut dyn Files) -> bool {
        self.cx.is_saved = self.cx.is_saved || files.save(self.directives());
        self.cx.is_saved
    }

    pub fn id(&self) -> &str {
        &self.cx.id
    }

    /// Those of the primaries.
    pub fn names(&self) -> Vec<String> {
        self.groups.keys().cloned().collect()
    }
}

fn number<T: TryFrom<i64>>(text: impl AsRef<[u8]>) -> Option<T> {
    slotwise_resp::parse_integer(text.as_ref())?.try_into().ok()
}

fn is_run_id(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}
