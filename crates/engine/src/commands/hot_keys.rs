//! HOTKEYS, and its section of INFO.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use slotwise_commands::table::Reach;
use slotwise_commands::{Args, Error, Outcome};
use slotwise_resp::Reply;
use slotwise_store::SLOT_COUNT;

use super::fields::Fields;
use super::{Call, Command, Family, SessionHandler};
use crate::Engine;
use crate::observe::hot_keys::{Metric, Plan, Scope};
use crate::registry::Run::Ordered;

const fn row(name: &'static str, arity: i32, run: SessionHandler) -> Command {
    Command::new(name, arity, Ordered(run)).flags("admin noscript").reach(Reach::Server)
}

const TIPS: &str = "request_policy:special";

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family::new("server", "", &[
    Command::container("hotkeys").doc("8.6.0", "", "Finds the keys that cost the most time or traffic."),
    row("hotkeys|start", -2, start).tips(TIPS).doc(
        "8.6.0",
        "METRICS count [CPU] [NET] [COUNT k] [DURATION seconds] [SAMPLE ratio] [SLOTS count slot ...]",
        "Starts to measure keys, in place of any earlier results.",
    ),
    row("hotkeys|stop", 2, stop).tips(TIPS).doc("8.6.0", "", "Stops measuring, and keeps the results."),
    row("hotkeys|get", 2, report).tips("nondeterministic_output request_policy:special response_policy:special")
        .doc("8.6.0", "", "Gives the totals so far, and the costliest keys."),
    row("hotkeys|reset", 2, reset).tips(TIPS).doc("8.6.0", "", "Drops the results, once measuring has stopped."),
    Command::help("hotkeys|help", "8.6.1"),
]);

pub(super) fn within(
    args: &mut Args,
    range: RangeInclusive<usize>,
    message: &'static str,
) -> Result<usize, Error> {
    let number = args.at_least(*range.start(), Error::new(message))?;
    if range.contains(&number) { Ok(number) } else { Err(Error::new(message)) }
}

pub(super) fn slot_number(args: &mut Args) -> Result<u16, Error> {
    Ok(within(args, 0..=SLOT_COUNT - 1, "ERR Invalid or out of range slot")? as u16)
}

/// As in Redis, an unknown metric beside a known one is passed over.
fn metrics(args: &mut Args) -> Result<Vec<Metric>, Error> {
    if args.len() < 2 || !args.keyword("metrics") {
        return Err(Error::new("ERR METRICS parameter is required"));
    }
    let count = within(args, 1..=2, "ERR METRICS count must be > 0 and <= 2")?;
    if args.len() < count {
        return Err(Error::new("ERR METRICS count does not match number of metric types provided"));
    }
    let (words, mut metrics) = (args.take(count).collect::<Vec<_>>(), Vec::new());
    for (name, metric) in [("CPU", Metric::Cpu), ("NET", Metric::Net)] {
        match words.iter().filter(|word| word.eq_ignore_ascii_case(name.as_bytes())).count() {
            0 => {}
            1 => metrics.push(metric),
            _ => return Err(format!("ERR METRICS {name} defined more than once!").into()),
        }
    }
    if metrics.is_empty() {
        return Err(Error::new("ERR METRICS no valid metrics passed. Supported: CPU|NET"));
    }
    Ok(metrics)
}

fn slots(engine: &Engine, args: &mut Args) -> Result<BTreeSet<u16>, Error> {
    let count = within(args, 1..=SLOT_COUNT, "ERR SLOTS count must be between 1 and 16384")?;
    if args.len() < count {
        return Err(Error::new("ERR not enough slot numbers provided"));
    }
    let (mut slots, cluster) = (BTreeSet::new(), engine.cluster.slots());
    for _ in 0..count {
        let slot = slot_number(args)?;
        if cluster.as_ref().is_some_and(|cluster| !cluster.map.covers(slot)) {
            return Err(format!("ERR slot {slot} not handled by this node").into());
        }
        if !slots.insert(slot) {
            return Err(Error::new("ERR duplicate slot number"));
        }
    }
    Ok(slots)
}

fn start(Call { engine, reply, db, .. }: &mut Call, args: &mut Args) -> Outcome {
    let (hot_keys, host) = (&engine.observers.hot_keys, &*engine.host);
    if hot_keys.running(host).is_some() {
        return Err(Error::new("ERR hotkey tracking session already in progress"));
    }
    let mut plan = Plan { metrics: metrics(args)?, count: 10, duration: None, sample_ratio: 1, slots: None };
    while args.len() >= 2 {
        if args.keyword("count") {
            plan.count = within(args, 1..=64, "ERR COUNT must be between 1 and 64")?;
        } else if args.keyword("duration") {
            let seconds = within(args, 1..=1_000_000, "ERR DURATION must be between 1 and 1000000")?;
            plan.duration = Some(Duration::from_secs(seconds as u64));
        } else if args.keyword("sample") {
            plan.sample_ratio =
                within(args, 1..=i32::MAX as usize, "ERR SAMPLE ratio must be positive")? as u32;
        } else if !args.keyword("slots") {
            return Err(Error::SYNTAX);
        } else if !db.is_for_cluster_client() {
            return Err(Error::new("ERR SLOTS parameter cannot be used in non-cluster mode"));
        } else if plan.slots.is_some() {
            return Err(Error::new("ERR SLOTS parameter already specified"));
        } else {
            plan.slots = Some(slots(engine, args)?);
        }
    }
    args.finish()?;
    hot_keys.start(plan, engine.shard_count(), host);
    reply.ok();
    Ok(())
}

fn stop(Call { engine, reply, .. }: &mut Call, _: &mut Args) -> Outcome {
    match engine.observers.hot_keys.running(&*engine.host) {
        Some(survey) => {
            engine.observers.hot_keys.stop(&survey, &*engine.host);
            reply.ok();
        }
        None => reply.null(),
    }
    Ok(())
}

fn reset(Call { engine, reply, .. }: &mut Call, _: &mut Args) -> Outcome {
    if engine.observers.hot_keys.running(&*engine.host).is_some() {
        return Err(Error::new("ERR hotkey tracking session in progress, stop tracking first"));
    }
    engine.observers.hot_keys.forget();
    reply.ok();
    Ok(())
}

/// Each run of slots is its first and its last, or just the one.
fn reply_slots(reply: &mut Reply, engine: &Engine, selected: Option<&BTreeSet<u16>>) {
    let cluster = engine.cluster.slots();
    let is_selected = |&slot: &usize| match selected {
        Some(slots) => slots.contains(&(slot as u16)),
        None => cluster.as_ref().is_none_or(|cluster| cluster.map.covers(slot as u16)),
    };
    let slots: Vec<_> = (0..SLOT_COUNT).filter(is_selected).collect();
    let runs = slots.chunk_by(|slot, next| slot + 1 == *next);
    reply.array(runs.clone().count());
    for run in runs {
        let bounds = &[run[0], run[run.len() - 1]][..run.len().min(2)];
        reply.array(bounds.len());
        bounds.iter().for_each(|&slot| reply.count(slot));
    }
}

fn report(Call { engine, reply, .. }: &mut Call, _: &mut Args) -> Outcome {
    use Metric::{Cpu, Net};
    let Some(survey) = engine.observers.hot_keys.latest(&*engine.host) else {
        reply.null();
        return Ok(());
    };
    let (plan, start, end, findings) =
        (&survey.plan, survey.start, survey.latest(&*engine.host), survey.findings());
    let in_unit = |metric, cost: u64| if metric == Cpu { cost.div_ceil(1000) } else { cost };
    let total = |scope, metric| in_unit(metric, findings.total(scope, metric));
    let ms = |time: Duration| time.as_millis() as u64;
    let (has_slots, has_cpu, has_net) =
        (plan.slots.is_some(), plan.metrics.contains(&Cpu), plan.metrics.contains(&Net));
    let samples_slots = has_slots && plan.sample_ratio > 1;
    let figures = [
        (samples_slots, "sampled-commands-selected-slots-us", total(Scope::Sampled, Cpu)),
        (has_slots, "all-commands-selected-slots-us", total(Scope::SelectedSlots, Cpu)),
        (true, "all-commands-all-slots-us", total(Scope::All, Cpu)),
        (samples_slots, "net-bytes-sampled-commands-selected-slots", total(Scope::Sampled, Net)),
        (has_slots, "net-bytes-all-commands-selected-slots", total(Scope::SelectedSlots, Net)),
        (true, "net-bytes-all-commands-all-slots", total(Scope::All, Net)),
        (true, "collection-start-time-unix-ms", ms(survey.start_time)),
        (true, "collection-duration-ms", ms(end.uptime - start.uptime)),
        (has_cpu, "total-cpu-time-user-ms", ms(end.user_cpu.saturating_sub(start.user_cpu))),
        (has_cpu, "total-cpu-time-sys-ms", ms(end.system_cpu.saturating_sub(start.system_cpu))),
        (has_net, "total-net-bytes", total(Scope::Sampled, Net)),
    ];
    let figures = figures.iter().filter(|(applies, ..)| *applies);
    reply.array(1);
    reply.map(3 + figures.clone().count() + plan.metrics.len());
    reply.bulk("tracking-active");
    reply.flag(survey.is_running());
    reply.bulk("sample-ratio");
    reply.integer(plan.sample_ratio.into());
    reply.bulk("selected-slots");
    reply_slots(reply, engine, plan.slots.as_ref());
    for &(_, name, figure) in figures {
        reply.bulk(name);
        reply.unsigned(figure);
    }
    for &metric in &plan.metrics {
        let keys = findings.heaviest(metric, plan.count);
        reply.bulk(if metric == Cpu { "by-cpu-time-us" } else { "by-net-bytes" });
        reply.array(2 * keys.len());
        for (name, cost) in keys {
            reply.bulk(name);
            reply.unsigned(in_unit(metric, cost));
        }
    }
    Ok(())
}

pub(super) fn info(engine: &Engine, out: &mut Fields) {
    if let Some(survey) = engine.observers.hot_keys.latest(&*engine.host) {
        out.add("hotkeys-tracking-active", u8::from(survey.is_running()));
        out.add("hotkeys-cmd-cpu-time", survey.findings().overhead().as_millis());
    }
}
