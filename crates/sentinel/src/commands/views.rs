//! The replies that describe the Sentinel and what it watches.

use std::fmt::Display;

use slotwise_resp::{Case, Reply, glob_match};

use crate::context::Context;
use crate::failover::{Cause, Reconf, Stage};
use crate::group::{Group, Who};
use crate::scripts::State;
use crate::{Millis, Sentinel};

fn show_pairs(pairs: Vec<(&str, impl AsRef<[u8]>)>, reply: &mut Reply) {
    reply.map(pairs.len());
    for (name, value) in pairs {
        reply.bulk(name);
        reply.bulk(value);
    }
}

impl Sentinel {
    /// The fields of INFO's Sentinel section.
    pub fn info(&self, now: Millis) -> Vec<(String, String)> {
        let cx = &self.cx;
        let tilt_seconds = cx.tilt_since.map_or(-1, |start| (now.saturating_sub(start) / 1000) as i64);
        let counts = [
            ("masters", self.groups.len() as i64),
            ("tilt", cx.tilt_since.is_some().into()),
            ("tilt_since_seconds", tilt_seconds),
            ("total_tilt", cx.tilts as i64),
            ("running_scripts", cx.scripts.running() as i64),
            ("scripts_queue_length", cx.scripts.jobs.len() as i64),
            ("simulate_failure_flags", 0),
        ];
        let groups = self.groups.values().enumerate().map(|(index, group)| {
            let status = match (group.agreed_since, group.primary.down_since) {
                (Some(_), _) => "odown",
                (_, Some(_)) => "sdown",
                _ => "ok",
            };
            let (name, address) = (&group.name, cx.host_and_port(&group.primary.address).join(":"));
            let (replicas, sentinels) = (group.replicas.len(), group.peers.len() + 1);
            let line = format!(
                "name={name},status={status},address={address},slaves={replicas},sentinels={sentinels}"
            );
            (format!("master{index}"), line)
        });
        counts
            .iter()
            .map(|(name, count)| (format!("sentinel_{name}"), count.to_string()))
            .chain(groups)
            .collect()
    }

    pub(super) fn show_globals(&self, patterns: &[&[u8]], reply: &mut Reply) {
        let is_wanted = |name: &str| patterns.iter().any(|it| glob_match(it, name.as_bytes(), Case::Ignored));
        show_pairs(self.cx.globals.values().into_iter().filter(|(name, _)| is_wanted(name)).collect(), reply);
    }

    pub(super) fn show_timing(&mut self, reply: &mut Reply) {
        let periods = self.cx.timing.by_name().into_iter();
        show_pairs(periods.map(|(name, period)| (name, period.to_string())).collect(), reply);
    }

    pub(super) fn show_info_cache(&self, names: &[&[u8]], reply: &mut Reply) {
        let is_wanted = |group: &&Group| names.is_empty() || names.contains(&group.name.as_bytes());
        let groups: Vec<_> = self.groups.values().filter(is_wanted).collect();
        reply.array(2 * groups.len());
        for group in groups {
            reply.bulk(&group.name);
            reply.array(1 + group.replicas.len());
            for report in [&group.primary].into_iter().chain(&group.replicas).map(|server| &server.report) {
                reply.array(2);
                reply.unsigned(report.received_at.map_or(0, |time| self.cx.since(time)));
                reply.bulk_or_null(report.received_at.map(|_| &report.text));
            }
        }
    }

    pub(super) fn show_scripts(&self, reply: &mut Reply) {
        reply.array(self.cx.scripts.jobs.len());
        for job in &self.cx.scripts.jobs {
            let (flags, clock, time) = match job.state {
                State::Scheduled { due } => ("scheduled", "run-delay", due.saturating_sub(self.cx.now)),
                State::Running { since } | State::Killed { since } => {
                    ("running", "run-time", self.cx.since(since))
                }
            };
            reply.map(5);
            reply.bulk("argv");
            reply.bulks(&job.words);
            let [pid, time, attempts] =
                [job.pid.into(), time, job.attempts.into()].map(|count| count.to_string());
            for text in ["flags", flags, "pid", &pid, clock, &time, "retry-num", &attempts] {
                reply.bulk(text);
            }
        }
    }
}

impl Group {
    pub(super) fn show_all(&self, cx: &Context, members: impl Iterator<Item = Who>, reply: &mut Reply) {
        let members: Vec<_> = members.collect();
        reply.array(members.len());
        members.into_iter().for_each(|who| self.show(cx, who, reply));
    }

    pub(super) fn show(&self, cx: &Context, who: Who, reply: &mut Reply) {
        let (instance, report, policy) = (&self[who], &self[who].report, &self.policy);
        let age = |time: Option<Millis>| time.map_or(0, |time| cx.since(time));
        let mut pairs = Vec::new();
        let mut add = |name, value: &dyn Display| pairs.push((name, value.to_string()));
        add("name", &self.name_of(who));
        add("ip", &cx.host(&instance.address));
        add("port", &instance.address.port);
        add("runid", &instance.run_id);
        add("flags", &self.flags(who));
        add("link-pending-commands", &instance.pending());
        add("link-refcount", &1);
        if let (Who::Primary, Some(stage)) = (who, self.stage()) {
            add("failover-state", &stage.name());
        }
        add("last-ping-sent", &age(instance.silent_since));
        add("last-ok-ping-reply", &cx.since(instance.available_at));
        add("last-ping-reply", &cx.since(instance.replied_at));
        if instance.is_down() {
            add("s-down-time", &age(instance.down_since));
        }
        if who == Who::Primary && self.agreed_since.is_some() {
            add("o-down-time", &age(self.agreed_since));
        }
        add("down-after-milliseconds", &policy.down_after);
        if who.is_server() {
            add("info-refresh", &age(report.received_at));
            add("role-reported", &report.role.name());
            add("role-reported-time", &cx.since(report.role_since));
        }
        match who {
            Who::Primary => {
                add("config-epoch", &self.config_epoch);
                add("num-slaves", &self.replicas.len());
                add("num-other-sentinels", &self.peers.len());
                add("quorum", &policy.quorum);
                add("failover-timeout", &policy.failover_timeout);
                add("parallel-syncs", &policy.parallel_syncs);
                let scripts = [
                    ("notification-script", &policy.notification_script),
                    ("client-reconfig-script", &policy.reconfig_script),
                ];
                scripts.iter().filter(|(_, path)| !path.is_empty()).for_each(|&(name, path)| add(name, path));
            }
            Who::Replica(_) => {
                add("master-link-down-time", &report.link_down_for);
                add("master-link-status", &if report.is_link_up { "ok" } else { "err" });
                add("master-host", &report.upstream.as_ref().map_or("?", |upstream| &upstream.host));
                add("master-port", &report.upstream.as_ref().map_or(0, |upstream| upstream.port));
                add("slave-priority", &report.priority);
                add("slave-repl-offset", &report.offset);
                add("replica-announced", &u8::from(report.is_announced));
            }
            Who::Peer(_) => {
                add("last-hello-message", &cx.since(instance.hello_heard_at));
                add("voted-leader", &instance.vote.leader.as_deref().unwrap_or("?"));
                add("voted-leader-epoch", &instance.vote.epoch);
            }
        }
        show_pairs(pairs, reply);
    }

    fn flags(&self, who: Who) -> String {
        let (instance, is_primary) = (&self[who], who == Who::Primary);
        let reconf = self.failover.map(|_| instance.reconf);
        let flags = [
            (instance.is_down(), "s_down"),
            (is_primary && self.agreed_since.is_some(), "o_down"),
            (true, who.kind()),
            (!instance.is_connected(), "disconnected"),
            (instance.agreed_at.is_some(), "master_down"),
            (is_primary && self.failover.is_some(), "failover_in_progress"),
            (self.stage().and_then(Stage::chosen) == Some(who), "promoted"),
            (matches!(reconf, Some(Reconf::Sent(_))), "reconf_sent"),
            (reconf == Some(Reconf::Syncing), "reconf_inprog"),
            (reconf == Some(Reconf::Done), "reconf_done"),
            (is_primary && self.failover.is_some_and(|it| it.cause == Cause::Command), "force_failover"),
            (instance.rebooted_at.is_some(), "master_reboot"),
        ];
        flags.iter().filter(|(is_set, _)| *is_set).map(|&(_, name)| name).collect::<Vec<_>>().join(",")
    }
}
