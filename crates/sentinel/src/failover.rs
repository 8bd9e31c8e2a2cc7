//! The steps of a failover that this Sentinel leads.

use std::cmp::Reverse;

use slotwise_config::Address;

use crate::context::Context;
use crate::group::{Group, Who};
use crate::instance::{Awaited, Instance};
use crate::report::Role;
use crate::{Level, Millis};

/// Epochs travel as signed integers.
const MAX_EPOCH: u64 = i64::MAX as u64;

#[derive(Clone, Copy)]
pub(crate) struct Failover {
    pub epoch: u64,
    pub cause: Cause,
    pub stage: Stage,
    stage_since: Millis,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    PrimaryDown,
    /// SENTINEL FAILOVER, which needs no votes.
    Command,
}

/// The later ones have the chosen replica.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Election,
    Selection,
    Promotion(Who),
    Confirmation(Who),
    Reconfiguration(Who),
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Stage::Election => "wait_start",
            Stage::Selection => "select_slave",
            Stage::Promotion(_) => "send_slaveof_noone",
            Stage::Confirmation(_) => "wait_promotion",
            Stage::Reconfiguration(_) => "reconf_slaves",
        }
    }

    pub fn chosen(self) -> Option<Who> {
        match self {
            Stage::Election | Stage::Selection => None,
            Stage::Promotion(who) | Stage::Confirmation(who) | Stage::Reconfiguration(who) => Some(who),
        }
    }
}

/// How far a replica is in moving to the new primary.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reconf {
    NotSent,
    Sent(Millis),
    Syncing,
    Done,
}

impl Group {
    pub fn stage(&self) -> Option<Stage> {
        self.failover.map(|failover| failover.stage)
    }

    /// Where clients should write: the promoted replica from the moment that it is a primary.
    pub fn current_address(&self) -> &Address {
        match self.stage() {
            Some(Stage::Reconfiguration(promoted)) => &self[promoted].address,
            _ => &self.primary.address,
        }
    }

    pub fn start_failover(&mut self, cx: &mut Context, cause: Cause) {
        let epoch = MAX_EPOCH.min(cx.epoch + 1);
        self.enter_epoch(cx, epoch);
        self.event(cx, Level::Warning, "+try-failover", Who::Primary);
        self.consider_candidate(cx, &cx.id.clone(), epoch);
        self.failover = Some(Failover { epoch, cause, stage: Stage::Election, stage_since: cx.now });
        self.peers.iter_mut().for_each(|peer| peer.opinion_asked_at = None);
        self.replicas.iter_mut().for_each(|replica| replica.reconf = Reconf::NotSent);
    }

    pub fn drop_outdated_failover(&mut self) {
        self.failover.take_if(|failover| failover.epoch <= self.config_epoch);
    }

    pub fn advance_failover(&mut self, cx: &mut Context) {
        let Some(Failover { epoch, cause, stage, stage_since }) = self.failover else {
            if self.agreed_since.is_some() && cx.now >= self.no_failover_before && cx.epoch < MAX_EPOCH {
                self.start_failover(cx, Cause::PrimaryDown);
            }
            return;
        };
        let waited = cx.since(stage_since);
        let is_late = waited > self.policy.failover_timeout;
        // Votes that a partition held up can arrive together with the primary's return.
        let is_still_down = self.agreed_since.is_some();
        match stage {
            Stage::Election if cause == Cause::Command || (is_still_down && self.is_elected(cx, epoch)) => {
                self.event(cx, Level::Warning, "+elected-leader", Who::Primary);
                self.enter(cx, Stage::Selection);
                self.event(cx, Level::Warning, "+failover-state-select-slave", Who::Primary);
                self.each_replica().for_each(|replica| self.ask_for_info(cx, replica));
            }
            Stage::Election if is_late || waited > cx.timing.election_timeout => {
                self.abort(cx, "-failover-abort-not-elected");
            }
            Stage::Selection => self.select(cx, waited),
            Stage::Promotion(_) | Stage::Confirmation(_) if is_late => {
                self.abort(cx, "-failover-abort-slave-timeout");
            }
            Stage::Promotion(chosen) => self.promote(cx, chosen),
            Stage::Reconfiguration(promoted) if is_late => {
                self.event(cx, Level::Warning, "+failover-end-for-timeout", Who::Primary);
                self.finish(cx, promoted);
            }
            Stage::Reconfiguration(promoted) => self.reconfigure_replicas(cx, promoted),
            Stage::Election | Stage::Confirmation(_) => {}
        }
    }

    fn enter(&mut self, cx: &Context, stage: Stage) {
        self.failover = self.failover.map(|failover| Failover { stage, stage_since: cx.now, ..failover });
    }

    fn abort(&mut self, cx: &mut Context, event: &'static str) {
        self.event(cx, Level::Warning, event, Who::Primary);
        self.failover = None;
    }

    /// The replicas get a moment to give their final offsets. One that is disconnected gets it too: another leader
    /// may just have promoted it, which closes its connections.
    fn select(&mut self, cx: &mut Context, waited: Millis) {
        let is_answering = |replica: &Instance| {
            !replica.is_down() && (!replica.is_connected() || replica.awaits(Awaited::Info))
        };
        if waited < cx.timing.ping_period && self.replicas.iter().any(is_answering) {
            return;
        }
        let Some(chosen) = self.best_replica(cx) else {
            return self.abort(cx, "-failover-abort-no-good-slave");
        };
        self.event(cx, Level::Warning, "+selected-slave", chosen);
        self.enter(cx, Stage::Promotion(chosen));
        self.event(cx, Level::Notice, "+failover-state-send-slaveof-noone", chosen);
        self.promote(cx, chosen);
    }

    pub fn best_replica(&self, cx: &Context) -> Option<Who> {
        let recently = 5 * cx.timing.ping_period;
        let info_age = if self.primary.is_down() { recently } else { 3 * cx.timing.info_period };
        let max_link_down =
            self.primary.down_since.map_or(0, |start| cx.since(start)) + 10 * self.policy.down_after;
        let is_fit = |replica: &Instance| {
            !replica.is_down()
                && replica.is_connected()
                && cx.since(replica.available_at) <= recently
                && replica.report.priority != 0
                && replica.report.is_newer_than(cx, info_age)
                && replica.report.link_down_for <= max_link_down
        };
        self.each_replica().filter(|&who| is_fit(&self[who])).min_by_key(|&who| {
            let Instance { report, run_id, .. } = &self[who];
            (report.seems_empty(), report.priority, Reverse(report.offset), run_id.is_empty(), run_id)
        })
    }

    fn promote(&mut self, cx: &mut Context, chosen: Who) {
        if self.point_at(cx, chosen, None) {
            self.enter(cx, Stage::Confirmation(chosen));
            self.event(cx, Level::Notice, "+failover-state-wait-promotion", chosen);
            self.ask_for_info(cx, chosen);
        }
    }

    /// A replica has just reported.
    pub fn note_progress(&mut self, cx: &mut Context, who: Who) {
        let Some(Failover { epoch, stage, .. }) = self.failover else { return };
        match stage {
            Stage::Confirmation(chosen) if chosen == who && self[who].report.role == Role::Primary => {
                (self.config_epoch, cx.is_saved) = (epoch, false);
                self.enter(cx, Stage::Reconfiguration(who));
                self.event(cx, Level::Warning, "+promoted-slave", who);
                self.event(cx, Level::Warning, "+failover-state-reconf-slaves", Who::Primary);
                self.run_reconfig_script(cx, "leader", &self[who].address);
                self.everyone().for_each(|listener| self.send_hello(cx, listener));
            }
            Stage::Reconfiguration(promoted) if self[who].report.follows(cx, &self[promoted].address) => {
                if let Reconf::Sent(_) = self[who].reconf {
                    self[who].reconf = Reconf::Syncing;
                    self.event(cx, Level::Notice, "+slave-reconf-inprog", who);
                }
                if self[who].reconf == Reconf::Syncing && self[who].report.is_link_up {
                    self[who].reconf = Reconf::Done;
                    self.event(cx, Level::Notice, "+slave-reconf-done", who);
                }
            }
            _ => {}
        }
    }

    fn reconfigure_replicas(&mut self, cx: &mut Context, promoted: Who) {
        let others: Vec<_> = self.each_replica().filter(|&who| who != promoted).collect();
        let is_moving = |replica: &Instance| {
            !replica.is_down() && matches!(replica.reconf, Reconf::Sent(_) | Reconf::Syncing)
        };
        let mut moving = self.replicas.iter().filter(|replica| is_moving(replica)).count() as u64;
        for &who in &others {
            let reconf = self[who].reconf;
            match reconf {
                // It is corrected later, like any stray replica.
                Reconf::Sent(time) if cx.since(time) > cx.timing.reconf_timeout => {
                    self[who].reconf = Reconf::Done;
                    self.event(cx, Level::Notice, "-slave-reconf-sent-timeout", who);
                }
                Reconf::NotSent
                    if moving < self.policy.parallel_syncs && self.point_at(cx, who, Some(promoted)) =>
                {
                    (self[who].reconf, moving) = (Reconf::Sent(cx.now), moving + 1);
                    self.event(cx, Level::Notice, "+slave-reconf-sent", who);
                }
                _ => {}
            }
        }
        let is_settled = |&who: &Who| self[who].reconf == Reconf::Done || self[who].is_down();
        if !self[promoted].is_down() && others.iter().all(is_settled) {
            self.finish(cx, promoted);
        }
    }

    fn finish(&mut self, cx: &mut Context, promoted: Who) {
        self.event(cx, Level::Warning, "+failover-end", Who::Primary);
        for who in self.each_replica().filter(|&who| who != promoted) {
            if self[who].reconf == Reconf::NotSent && self.point_at(cx, who, Some(promoted)) {
                self.event(cx, Level::Notice, "+slave-reconf-sent-be", who);
            }
        }
        self.switch_primary(cx, self[promoted].address.clone());
    }
}
