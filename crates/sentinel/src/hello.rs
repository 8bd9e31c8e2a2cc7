//! The messages by which Sentinels find each other and spread the newest configuration.

use slotwise_config::Address;

use crate::context::Context;
use crate::group::{Group, Who};
use crate::instance::Awaited;
use crate::{Level, Millis, Sentinel, is_run_id, number};

pub const HELLO_CHANNEL: &str = "__sentinel__:hello";

struct Hello<'a> {
    sender: Address,
    sender_id: &'a str,
    epoch: u64,
    group: &'a str,
    primary: Address,
    config_epoch: u64,
}

impl Hello<'_> {
    fn parse<'a>(cx: &Context, message: &'a [u8]) -> Option<Hello<'a>> {
        let fields: Vec<_> = str::from_utf8(message).ok()?.splitn(9, ',').collect();
        let [host, port, id, epoch, group, primary_host, primary_port, config_epoch] = fields[..] else {
            return None;
        };
        Some(Hello {
            sender: cx.address(host.as_bytes(), port.as_bytes()).ok()?,
            sender_id: is_run_id(id).then_some(id)?,
            epoch: number(epoch)?,
            group,
            primary: cx.address(primary_host.as_bytes(), primary_port.as_bytes()).ok()?,
            config_epoch: number(config_epoch)?,
        })
    }
}

impl Sentinel {
    /// Takes a message from a server's channel, or one that was published to this Sentinel.
    pub fn hear_hello(&mut self, now: Millis, message: &[u8]) {
        self.cx.now = now;
        if let Some(hello) = Hello::parse(&self.cx, message).filter(|hello| hello.sender_id != self.cx.id)
            && let Some(group) = self.groups.get_mut(hello.group)
        {
            group.hear_hello(&mut self.cx, hello);
        }
    }
}

impl Group {
    pub fn send_hello(&mut self, cx: &mut Context, who: Who) {
        let Some(local) = self[who].commands.as_ref().and_then(|link| link.local) else { return };
        let host =
            if cx.globals.announce_ip.is_empty() { &local.to_string() } else { &cx.globals.announce_ip };
        let port = if cx.globals.announce_port == 0 { cx.port } else { cx.globals.announce_port };
        let primary = cx.host_and_port(self.current_address()).join(",");
        let message =
            format!("{host},{port},{},{},{},{primary},{}", cx.id, cx.epoch, self.name, self.config_epoch);
        if self.send(cx, who, Awaited::Other, &["PUBLISH", HELLO_CHANNEL, &message]) {
            self[who].hello_sent_at = Some(cx.now);
        }
    }

    fn hear_hello(&mut self, cx: &mut Context, hello: Hello) {
        let Some(sender) = self.meet(cx, hello.sender, hello.sender_id) else { return };
        self[sender].hello_heard_at = cx.now;
        self.enter_epoch(cx, hello.epoch.max(hello.config_epoch));
        if hello.config_epoch <= self.config_epoch {
            return;
        }
        (self.config_epoch, cx.is_saved) = (hello.config_epoch, false);
        if cx.is_same(&hello.primary, &self.primary.address) {
            self.drop_outdated_failover();
        } else {
            self.event(cx, Level::Warning, "+config-update-from", sender);
            self.run_reconfig_script(cx, "observer", &hello.primary);
            self.switch_primary(cx, hello.primary);
        }
    }

    fn meet(&mut self, cx: &mut Context, address: Address, id: &str) -> Option<Who> {
        let with_id = self.each_peer().find(|&peer| self[peer].run_id == id);
        let at_address = self.each_peer().find(|&peer| cx.is_same(&self[peer].address, &address));
        match (with_id, at_address) {
            (Some(_), _) if with_id == at_address => return with_id,
            (Some(_), _) => {
                let place = format!("ip {} port {} for {id}", address.host, address.port);
                self.event_with(cx, Level::Notice, "+sentinel-address-switch", Who::Primary, place);
            }
            (None, Some(replaced)) => self.event(cx, Level::Notice, "+sentinel-invalid-addr", replaced),
            (None, None) => {}
        }
        let peer = self.add_peer(cx, address, id)?;
        if with_id.is_none() {
            self.event(cx, Level::Notice, "+sentinel", peer);
        }
        Some(peer)
    }
}
