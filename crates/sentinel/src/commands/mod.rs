//! The subcommands of SENTINEL.

mod changes;
mod views;

use slotwise_config::Address;
use slotwise_resp::{Reply, parse_integer};

use crate::failover::Cause;
use crate::group::{Group, Who};
use crate::{Files, Millis, Sentinel, is_run_id};

/// The error is the whole text of the reply.
type Outcome<T = ()> = Result<T, String>;

const NO_SUCH_PRIMARY: &str = "ERR No such master with that name";
const NOT_INTEGER: &str = "ERR value is not an integer or out of range";

impl Sentinel {
    /// `name` is the subcommand in lower case. Whatever it changes is saved before it answers.
    pub fn command(
        &mut self,
        now: Millis,
        name: &str,
        args: &[&[u8]],
        reply: &mut Reply,
        files: &mut dyn Files,
    ) -> Result<(), String> {
        self.cx.now = now;
        let cx = &self.cx;
        match (name, args) {
            ("myid", []) => reply.bulk(&cx.id),
            ("masters", []) => {
                reply.array(self.groups.len());
                self.groups.values().for_each(|group| group.show(cx, Who::Primary, reply));
            }
            ("master", [name]) => self.group(name)?.show(cx, Who::Primary, reply),
            ("replicas" | "slaves", [name]) => {
                let group = self.group(name)?;
                group.show_all(cx, group.each_replica().filter(|&who| group[who].report.is_announced), reply);
            }
            ("sentinels", [name]) => {
                self.group(name).map(|group| group.show_all(cx, group.each_peer(), reply))?
            }
            ("get-master-addr-by-name", [name]) => match self.group(name) {
                Ok(group) => reply.bulks(cx.host_and_port(group.current_address())),
                Err(_) => reply.null_array(),
            },
            ("ckquorum", [name]) => reply.status(&self.group(name)?.check_quorum()?),
            ("info-cache", names) => self.show_info_cache(names, reply),
            ("pending-scripts", []) => self.show_scripts(reply),
            ("is-master-down-by-addr", &[host, port, epoch, candidate]) => {
                self.give_opinion([host, port], epoch, candidate, reply, files)?;
            }
            ("failover", [name]) => self.force_failover(name).map(|()| reply.ok())?,
            ("debug", []) => self.show_timing(reply),
            ("debug", pairs) => self.set_timing(pairs).map(|()| reply.ok())?,
            ("config", [verb, patterns @ ..])
                if verb.eq_ignore_ascii_case(b"get") && !patterns.is_empty() =>
            {
                self.show_globals(patterns, reply);
            }
            ("reset", [pattern]) => {
                let count = self.reset(pattern);
                self.save(files);
                reply.count(count);
            }
            _ => self.change(name, args, files).map(|()| reply.ok())?,
        }
        Ok(())
    }

    fn group(&self, name: &[u8]) -> Outcome<&Group> {
        Ok(str::from_utf8(name).ok().and_then(|name| self.groups.get(name)).ok_or(NO_SUCH_PRIMARY)?)
    }

    fn give_opinion(
        &mut self,
        [host, port]: [&[u8]; 2],
        epoch: &[u8],
        candidate: &[u8],
        reply: &mut Reply,
        files: &mut dyn Files,
    ) -> Outcome {
        let epoch = parse_integer(port).and(parse_integer(epoch)).ok_or(NOT_INTEGER)?;
        let (cx, address) = (&mut self.cx, Address::parse(host, port).ok().flatten());
        let is_meant =
            |group: &&mut Group| address.as_ref().is_some_and(|it| cx.is_same(it, &group.primary.address));
        let (mut is_down, mut vote) = (false, None);
        if let Some(group) = self.groups.values_mut().find(is_meant) {
            is_down = group.primary.is_down() && cx.tilt_since.is_none();
            if let Some(candidate) = str::from_utf8(candidate).ok().filter(|id| is_run_id(id)) {
                group.consider_candidate(cx, candidate, epoch.try_into().unwrap_or(0));
                vote = Some((group.vote.leader.clone(), group.vote.epoch));
            }
        }
        let (leader, epoch) = vote.filter(|_| self.save(files)).unwrap_or_default();
        reply.array(3);
        reply.flag(is_down);
        reply.bulk(leader.as_deref().unwrap_or("*"));
        reply.unsigned(epoch);
        Ok(())
    }

    fn force_failover(&mut self, name: &[u8]) -> Outcome {
        let group = named(&mut self.groups, name)?;
        if group.failover.is_some() {
            return Err("INPROG Failover already in progress".into());
        }
        group.best_replica(&self.cx).ok_or("NOGOODSLAVE No suitable replica to promote")?;
        group.start_failover(&mut self.cx, Cause::Command);
        Ok(())
    }
}

fn named<'a>(
    groups: &'a mut std::collections::BTreeMap<String, Group>,
    name: &[u8],
) -> Outcome<&'a mut Group> {
    Ok(str::from_utf8(name).ok().and_then(|name| groups.get_mut(name)).ok_or(NO_SUCH_PRIMARY)?)
}

impl Group {
    fn check_quorum(&self) -> Outcome<String> {
        let usable = 1 + self.peers.iter().filter(|peer| !peer.is_down()).count() as u64;
        let needs = [
            (self.policy.quorum, "the specified quorum for this master"),
            (self.majority(), "the majority and authorize a failover"),
        ];
        let unmet = needs.iter().filter(|(needed, _)| usable < *needed);
        let unmet: Vec<_> =
            unmet.map(|(_, what)| format!("Not enough available Sentinels to reach {what}")).collect();
        if unmet.is_empty() {
            Ok(format!("OK {usable} usable Sentinels. Quorum and failover authorization can be reached"))
        } else {
            Err(format!("NOQUORUM {usable} usable Sentinels. {}", unmet.join(". ")))
        }
    }
}
