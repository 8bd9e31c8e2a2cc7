//! Keeps a group's links open, sends the regular requests, and hands each reply to whatever asked for it.

use std::net::IpAddr;

use slotwise_resp::{Frame, encode_request};

use crate::context::Context;
use crate::group::{Group, Who};
use crate::instance::{Awaited, Link};
use crate::{Action, HELLO_CHANNEL, LinkId, Millis};

/// Nothing more is sent on a link that owes this many replies.
const MAX_PENDING: usize = 100;
const URGENT_INFO_PERIOD: Millis = 1000;

impl Group {
    pub fn monitor(&mut self, cx: &mut Context) {
        for who in self.everyone() {
            self.close_stale_links(cx, who);
            self.dial(cx, who);
            self.send_what_is_due(cx, who);
        }
    }

    /// A connection can die without a word, and a new one may get through where the old one does not.
    fn close_stale_links(&mut self, cx: &mut Context, who: Who) {
        let (instance, patience) = (&self[who], self.policy.down_after / 2);
        let is_quiet = |link: &Link, limit| {
            cx.since(link.dialed_at) > cx.timing.min_link_age && cx.since(link.heard_at) > limit
        };
        let is_overdue = instance.silent_since.is_some_and(|start| cx.since(start) > patience);
        let stale = [
            instance.commands.as_ref().filter(|link| is_overdue && is_quiet(link, patience)),
            instance.hellos.as_ref().filter(|link| is_quiet(link, 3 * cx.timing.hello_period)),
        ];
        stale.map(|link| Some(link?.id)).into_iter().flatten().for_each(|link| self.close(cx, link));
    }

    fn ping_period(&self, cx: &Context) -> Millis {
        cx.timing.ping_period.min(self.policy.down_after)
    }

    fn dial(&mut self, cx: &mut Context, who: Who) {
        // Half a period leaves time to connect again before the instance counts as down.
        if !cx.is_due(self[who].dialed_at, self.ping_period(cx) / 2) {
            return;
        }
        if self[who].commands.is_none() {
            self[who].commands = Some(Link::open(cx, &self.name, &self[who].address));
            self[who].dialed_at = Some(cx.now);
            self[who].silent_since.get_or_insert(cx.now);
        }
        if who.is_server() && self[who].hellos.is_none() {
            self[who].hellos = Some(Link::open(cx, &self.name, &self[who].address));
            self[who].dialed_at = Some(cx.now);
        }
    }

    fn send_what_is_due(&mut self, cx: &mut Context, who: Who) {
        let is_urgent = who != Who::Primary
            && (self.primary.is_down() || self.failover.is_some() || !self[who].report.is_link_up);
        let info_period = cx.timing.info_period.min(if is_urgent { URGENT_INFO_PERIOD } else { Millis::MAX });
        if who.is_server()
            && cx.is_due(self[who].info_asked_at, info_period)
            && !self[who].awaits(Awaited::Info)
        {
            self.ask_for_info(cx, who);
        }
        if cx.is_due(self[who].pinged_at, self.ping_period(cx))
            && self.send(cx, who, Awaited::Ping, &["PING"])
        {
            self[who].pinged_at = Some(cx.now);
            self[who].silent_since.get_or_insert(cx.now);
        }
        if cx.is_due(self[who].hello_sent_at, cx.timing.hello_period) {
            self.send_hello(cx, who);
        }
    }

    pub fn ask_for_info(&mut self, cx: &mut Context, who: Who) {
        if self.send(cx, who, Awaited::Info, &["INFO"]) {
            self[who].info_asked_at = Some(cx.now);
        }
    }

    pub fn send(&mut self, cx: &mut Context, who: Who, reply: Awaited, request: &[&str]) -> bool {
        self.send_all(cx, who, reply, &[request])
    }

    /// Sends all of them or none.
    pub fn send_all(&mut self, cx: &mut Context, who: Who, reply: Awaited, requests: &[&[&str]]) -> bool {
        if !self[who].is_connected() || self[who].pending() >= MAX_PENDING {
            return false;
        }
        let bytes =
            self.encode(requests.iter().map(|words| words.iter().map(|word| word.as_bytes()).collect()));
        let link = self[who].commands.as_mut().expect("it is connected");
        link.awaited.extend(requests.iter().map(|_| reply));
        cx.actions.push(Action::Send(link.id, bytes));
        true
    }

    fn encode<'a>(&'a self, requests: impl Iterator<Item = Vec<&'a [u8]>>) -> Vec<u8> {
        let mut bytes = Vec::new();
        for mut words in requests {
            words[0] = self.policy.renamed.get(words[0]).map_or(words[0], Vec::as_slice);
            encode_request(&mut bytes, &words);
        }
        bytes
    }

    fn find_link(&self, id: LinkId) -> (Who, Purpose) {
        let is_it = |link: &Option<Link>| link.as_ref().is_some_and(|link| link.id == id);
        let found = self.everyone().find(|&who| is_it(&self[who].commands) || is_it(&self[who].hellos));
        let who = found.expect("a link is closed before its instance is forgotten");
        (who, if is_it(&self[who].commands) { Purpose::Commands } else { Purpose::Hellos })
    }

    fn link(&mut self, who: Who, purpose: Purpose) -> &mut Option<Link> {
        match purpose {
            Purpose::Commands => &mut self[who].commands,
            Purpose::Hellos => &mut self[who].hellos,
        }
    }

    pub fn opened(&mut self, cx: &mut Context, id: LinkId, local: IpAddr) {
        let (who, purpose) = self.find_link(id);
        let (user, password): (&[u8], &[u8]) = match who {
            Who::Peer(_) if cx.globals.password.is_empty() => (b"", &cx.own_password),
            Who::Peer(_) => (&cx.globals.user, &cx.globals.password),
            _ => (&self.policy.user, &self.policy.password),
        };
        let name =
            format!("sentinel-{:.8}-{}", cx.id, if purpose == Purpose::Commands { "cmd" } else { "pubsub" });
        let mut requests: Vec<Vec<&[u8]>> = Vec::new();
        if !password.is_empty() {
            requests.push([b"AUTH", user, password].into_iter().filter(|word| !word.is_empty()).collect());
        }
        requests.push(vec![b"CLIENT", b"SETNAME", name.as_bytes()]);
        if purpose == Purpose::Hellos {
            requests.push(vec![b"SUBSCRIBE", HELLO_CHANNEL.as_bytes()]);
        }
        let awaited = requests.iter().map(|_| Awaited::Other).collect();
        let bytes = self.encode(requests.into_iter());
        cx.actions.push(Action::Send(id, bytes));
        let link = self.link(who, purpose).as_mut().expect("it was found");
        (link.local, link.awaited) = (Some(local), awaited);
        if purpose == Purpose::Commands {
            (self[who].pinged_at, self[who].info_asked_at) = (None, None);
            self.send_what_is_due(cx, who);
        }
    }

    pub fn close(&mut self, cx: &mut Context, id: LinkId) {
        let (who, purpose) = self.find_link(id);
        *self.link(who, purpose) = None;
        if purpose == Purpose::Commands {
            self[who].silent_since.get_or_insert(cx.now);
        }
        cx.close(id);
    }

    /// Returns a hello message, which may concern any group.
    pub fn received(&mut self, cx: &mut Context, id: LinkId, frame: Frame) -> Option<Vec<u8>> {
        let (who, purpose) = self.find_link(id);
        let link = self.link(who, purpose).as_mut().expect("it was found");
        link.heard_at = cx.now;
        match (link.awaited.pop_front(), frame) {
            (Some(Awaited::Ping), frame) => self.hear_pong(cx, who, &frame),
            (Some(Awaited::Info), Frame::Bulk(text)) => {
                self.hear_info(cx, who, &String::from_utf8_lossy(&text))
            }
            (Some(Awaited::Opinion), Frame::Array(items)) => self.hear_opinion(cx, who, &items),
            (Some(_), _) => {}
            (None, Frame::Array(mut items)) if purpose == Purpose::Hellos => {
                if let Some(Frame::Bulk(message)) = items.pop() {
                    return Some(message);
                }
            }
            // Replies no longer match requests.
            (None, _) => self.close(cx, id),
        }
        None
    }

    fn hear_pong(&mut self, cx: &mut Context, who: Who, frame: &Frame) {
        let instance = &mut self[who];
        instance.replied_at = cx.now;
        let (Frame::Status(text) | Frame::Error(text)) = frame else { return };
        if ["PONG", "LOADING", "MASTERDOWN"].iter().any(|word| text.starts_with(word.as_bytes())) {
            (instance.available_at, instance.silent_since) = (cx.now, None);
            instance.rebooted_at.take_if(|_| text.starts_with(b"PONG"));
        } else if text.starts_with(b"BUSY") && instance.is_down() {
            self.send(cx, who, Awaited::Other, &["SCRIPT", "KILL"]);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Commands,
    Hellos,
}
