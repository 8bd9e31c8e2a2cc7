//! The `sentinel` lines of the configuration file, which hold both the settings and the state.

use std::collections::BTreeMap;

use slotwise_config::{Address, Config};

use crate::context::Context;
use crate::group::Group;
use crate::settings::{Policy, at_least};
use crate::{Files, Millis, Sentinel, Words, is_run_id, number};

const UNKNOWN: &str = "unknown directive, or wrong number of arguments";
const BAD_EPOCH: &str = "an epoch is a number from 0 up";

impl Sentinel {
    /// An error names the line, and quotes no value, since that may be a password.
    pub fn new(config: &Config, files: &dyn Files, now: Millis, seed: u64) -> Result<Sentinel, String> {
        let mut sentinel =
            Sentinel { groups: BTreeMap::new(), cx: Context::new(config, now, seed), ticked_at: now };
        let mut lines: Vec<_> =
            config.sentinel.iter().flatten().filter(|line| !line.words.is_empty()).collect();
        // The order in the file is free: first what concerns no primary, and then the primaries themselves.
        lines.sort_by_key(|line| (line.words.len() > 2, !line.words[0].eq_ignore_ascii_case(b"monitor")));
        for line in lines {
            let name = String::from_utf8_lossy(&line.words[0]).to_ascii_lowercase();
            let values: Vec<_> = line.words[1..].iter().map(Vec::as_slice).collect();
            sentinel.apply(&name, &values, files).map_err(|cause| {
                let name = name.split(|letter: char| !letter.is_ascii_alphabetic() && letter != '-').next();
                format!("{}: sentinel {:.40}: {cause}", line.place, name.unwrap_or_default())
            })?;
        }
        sentinel.groups.values().for_each(|group| group.announce_monitoring(&mut sentinel.cx));
        Ok(sentinel)
    }

    fn apply(&mut self, directive: &str, values: &[&[u8]], files: &dyn Files) -> Result<(), &'static str> {
        let cx = &mut self.cx;
        match (directive, values) {
            ("monitor", &[name, host, port, quorum]) => {
                let address = cx.address(host, port).map_err(
                    |_| "it takes an IP address and a port; a host name needs sentinel resolve-hostnames yes",
                )?;
                self.monitor(name, address, quorum)?;
            }
            ("monitor", _) => return Err("it takes a name, a host, a port and a quorum"),
            ("myid", &[id]) => cx.id = run_id(id)?.into(),
            ("current-epoch", [epoch]) => cx.epoch = cx.epoch.max(number(epoch).ok_or(BAD_EPOCH)?),
            ("deny-scripts-reconfig", [value]) => cx.globals.deny_script_changes(value)?,
            (_, [value]) => cx.globals.set(directive, value).ok_or(UNKNOWN)??,
            (_, [name, values @ ..]) => {
                let group = str::from_utf8(name).ok().and_then(|name| self.groups.get_mut(name));
                group.ok_or("no sentinel monitor line has that name")?.apply(cx, directive, values, files)?;
            }
            (_, []) => return Err(UNKNOWN),
        }
        Ok(())
    }

    /// Returns the name.
    pub(crate) fn monitor<'a>(
        &mut self,
        name: &'a [u8],
        address: Address,
        quorum: &[u8],
    ) -> Result<&'a str, &'static str> {
        let quorum = at_least(1, quorum).map_err(|_| "Quorum must be 1 or greater.")?;
        // Spaces divide the parts of events, and commas those of hello messages.
        let is_divider = |letter: char| letter.is_control() || letter == ' ' || letter == ',';
        let name = str::from_utf8(name)
            .ok()
            .filter(|name| (1..=256).contains(&name.len()) && !name.contains(is_divider));
        let name = name.ok_or("A master name is 1 to 256 bytes of text without spaces or commas.")?;
        if self.groups.contains_key(name) {
            return Err("Duplicate master name.");
        }
        let group = Group::new(name.into(), address, Policy::new(quorum, &self.cx.timing), self.cx.now);
        self.groups.insert(name.into(), group);
        self.cx.is_saved = false;
        Ok(name)
    }

    pub(crate) fn directives(&self) -> Vec<Words> {
        let cx = &self.cx;
        let denies = if cx.globals.allows_script_changes { "no" } else { "yes" };
        let mut lines = vec![words(["myid", &cx.id]), words(["deny-scripts-reconfig", denies])];
        let set = cx.globals.values().into_iter().filter(|(name, value)| {
            !value.is_empty() && (*name != "announce-port" || cx.globals.announce_port != 0)
        });
        lines.extend(set.map(|(name, value)| vec![name.into(), value]));
        self.groups.values().for_each(|group| group.add_directives(cx, &mut lines));
        lines.push(words(["current-epoch", &cx.epoch.to_string()]));
        lines
    }
}

impl Group {
    fn apply(
        &mut self,
        cx: &mut Context,
        directive: &str,
        values: &[&[u8]],
        files: &dyn Files,
    ) -> Result<(), &'static str> {
        match (directive, values) {
            ("config-epoch", [epoch]) => self.config_epoch = number(epoch).ok_or(BAD_EPOCH)?,
            ("leader-epoch", [epoch]) => self.vote.epoch = number(epoch).ok_or(BAD_EPOCH)?,
            // Redis saves those that it has no way to reach, with port 0.
            ("known-replica" | "known-slave", [_, b"0"]) | ("known-sentinel", [_, b"0", _]) => {}
            ("known-replica" | "known-slave", [host, port]) => {
                _ = self.add_replica(cx, cx.address(host, port)?)
            }
            ("known-sentinel", [host, port, id]) => {
                if run_id(id)? != cx.id {
                    self.add_peer(cx, cx.address(host, port)?, run_id(id)?);
                }
            }
            // Old versions wrote it without an id. Its next hello message will give one.
            ("known-sentinel", [_, _]) => {}
            _ => self.policy.set(directive, values, files).ok_or(UNKNOWN)??,
        }
        cx.epoch = cx.epoch.max(self.config_epoch).max(self.vote.epoch);
        Ok(())
    }

    fn add_directives(&self, cx: &Context, lines: &mut Vec<Words>) {
        let mut add =
            |directive, values: Words| lines.push([words([directive, &self.name]), values].concat());
        let place = |address: &Address| words([&address.host, &address.port.to_string()]);
        let primary = self.current_address();
        add("monitor", [place(primary), words([&self.policy.quorum.to_string()])].concat());
        for (name, value) in self.policy.values().into_iter().filter(|(_, value)| !value.is_empty()) {
            add(name, vec![value]);
        }
        for (from, to) in &self.policy.renamed {
            add("rename-command", vec![from.clone(), to.clone()]);
        }
        add("config-epoch", words([&self.config_epoch.to_string()]));
        add("leader-epoch", words([&self.vote.epoch.to_string()]));
        for server in self.replicas.iter().chain([&self.primary]) {
            if !cx.is_same(&server.address, primary) {
                add("known-replica", place(&server.address));
            }
        }
        for peer in &self.peers {
            add("known-sentinel", [place(&peer.address), words([&peer.run_id])].concat());
        }
    }
}

fn words<const N: usize>(texts: [&str; N]) -> Words {
    texts.map(Vec::from).into()
}

fn run_id(word: &[u8]) -> Result<&str, &'static str> {
    str::from_utf8(word).ok().filter(|id| is_run_id(id)).ok_or("an id is 40 letters and digits")
}
