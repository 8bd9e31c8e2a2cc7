//! SLOWLOG, LATENCY and MONITOR, and the sections of INFO about commands.

use std::collections::BTreeMap;

use slotwise_commands::table::Reach;
use slotwise_commands::{Args, Error, Outcome};

use super::fields::Fields;
use super::{ADMIN, Call, Command, Family, SessionHandler};
use crate::Engine;
use crate::observe::{History, Totals};
use crate::registry::REGISTRY;
use crate::registry::Run::Ordered;
use crate::round::lock;

const SLOWLOG: &str = "admin loading stale";
const REPORT: &str = "nondeterministic_output request_policy:all_nodes response_policy:special";

/// With every shard held, it sees all that came before it.
const fn row(name: &'static str, arity: i32, flags: &'static str, run: SessionHandler) -> Command {
    Command::new(name, arity, Ordered(run)).flags(flags).reach(Reach::Server)
}

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family::new("server", "", &[
    row("monitor", 1, ADMIN, monitor).doc("1.0.0", "", "Shows every command that the server runs from now on."),
    Command::container("slowlog").doc("2.2.12", "", "Reads the log of slow commands."),
    row("slowlog|get", -2, SLOWLOG, slow_commands).tips("request_policy:all_nodes nondeterministic_output")
        .doc("2.2.12", "[count]", "Gives the latest slow commands: ten, this many, or all for -1."),
    row("slowlog|len", 2, SLOWLOG, count_slow_commands)
        .tips("request_policy:all_nodes response_policy:agg_sum nondeterministic_output")
        .doc("2.2.12", "", "Counts the commands in the slow log."),
    row("slowlog|reset", 2, SLOWLOG, forget_slow_commands).tips("request_policy:all_nodes response_policy:all_succeeded")
        .doc("2.2.12", "", "Empties the slow log."),
    Command::help("slowlog|help", "6.2.0"),
    Command::container("latency").doc("2.8.13", "", "Reports how long commands take."),
    row("latency|latest", 2, ADMIN, latest_spikes).tips(REPORT).doc("2.8.13", "", "Gives each event's last and worst spike."),
    row("latency|history", 3, ADMIN, spike_history).tips(REPORT).doc("2.8.13", "event", "Gives an event's recent spikes."),
    row("latency|reset", -2, ADMIN, forget_spikes).tips("request_policy:all_nodes response_policy:agg_sum")
        .doc("2.8.13", "[event ...]", "Forgets the spikes of these events, or of all."),
    row("latency|histogram", -2, ADMIN, histograms).tips(REPORT)
        .doc("7.0.0", "[command ...]", "Gives the distribution of these commands' times, or of all."),
    row("latency|graph", 3, ADMIN, draw_spikes).tips(REPORT).doc("2.8.13", "event", "Draws an event's recent spikes."),
    row("latency|doctor", 2, ADMIN, explain_spikes).tips(REPORT).doc("2.8.13", "", "Sums up the spikes, and says where to look."),
    Command::help("latency|help", "2.8.13"),
]);

fn monitor(call: &mut Call, _: &mut Args) -> Outcome {
    call.engine.observers.monitors.add(call.session.listener());
    call.session.is_monitor = true;
    call.reply.ok();
    Ok(())
}

fn slow_commands(Call { engine, reply, .. }: &mut Call, args: &mut Args) -> Outcome {
    const BAD_COUNT: Error = Error::new("ERR count should be greater than or equal to -1");
    if args.len() > 1 {
        return Err(Error::new(
            "ERR unknown subcommand or wrong number of arguments for 'get'. Try SLOWLOG HELP.",
        ));
    }
    let wanted = match if args.has_more() { args.integer_or(BAD_COUNT)? } else { 10 } {
        -1 => usize::MAX,
        count => usize::try_from(count).map_err(|_| BAD_COUNT)?,
    };
    let log = lock(&engine.observers.slow_log);
    reply.array(wanted.min(log.commands.len()));
    for command in log.commands.iter().take(wanted) {
        reply.array(6);
        for number in [command.id, command.unix_seconds, command.took.as_micros() as u64] {
            reply.integer(number as i64);
        }
        reply.bulks(&command.words);
        reply.bulk(&command.address);
        reply.bulk(&command.client_name);
    }
    Ok(())
}

fn count_slow_commands(call: &mut Call, _: &mut Args) -> Outcome {
    call.reply.count(lock(&call.engine.observers.slow_log).commands.len());
    Ok(())
}

fn forget_slow_commands(call: &mut Call, _: &mut Args) -> Outcome {
    lock(&call.engine.observers.slow_log).commands.clear();
    call.reply.ok();
    Ok(())
}

fn latest_spikes(Call { engine, reply, .. }: &mut Call, _: &mut Args) -> Outcome {
    let spikes = lock(&engine.observers.spikes);
    reply.array(spikes.len());
    for (event, history) in spikes.iter() {
        let &(second, ms) = history.samples.back().expect("a spike made the history");
        reply.array(4);
        reply.bulk(event);
        [second, ms, history.worst_ms].into_iter().for_each(|number| reply.integer(number as i64));
    }
    Ok(())
}

fn spike_history(Call { engine, reply, .. }: &mut Call, args: &mut Args) -> Outcome {
    let (event, spikes) = (String::from_utf8_lossy(args.bytes()?), lock(&engine.observers.spikes));
    let samples = spikes.get(&*event).map(|history| history.samples.iter()).unwrap_or_default();
    reply.array(samples.len());
    for &(second, ms) in samples {
        reply.array(2);
        [second, ms].into_iter().for_each(|number| reply.integer(number as i64));
    }
    Ok(())
}

fn draw_spikes(Call { engine, reply, .. }: &mut Call, args: &mut Args) -> Outcome {
    const WIDTH: u64 = 60;
    let (event, spikes) = (String::from_utf8_lossy(args.bytes()?), lock(&engine.observers.spikes));
    let history =
        spikes.get(&*event).ok_or_else(|| format!("ERR No samples available for event '{event}'"))?;
    let (low, high) =
        history.samples.iter().fold((u64::MAX, 1), |(low, high), &(_, ms)| (low.min(ms), high.max(ms)));
    let mut text =
        format!("{event} - high {high} ms, low {low} ms (all time high {} ms)\n", history.worst_ms);
    for &(second, ms) in &history.samples {
        let age = engine.host.unix_time().as_secs().saturating_sub(second);
        text += &format!("{age:>7} s ago {ms:>7} ms {}\n", "#".repeat((ms * WIDTH).div_ceil(high) as usize));
    }
    reply.text(text);
    Ok(())
}

fn explain_spikes(Call { engine, reply, .. }: &mut Call, _: &mut Args) -> Outcome {
    let explain = |(event, history): (&&str, &History)| {
        let advice = match *event {
            "command" => "SLOWLOG GET names the commands.",
            "fast-command" => {
                "Such commands do little, so look for a lack of CPU, for swapping, or for huge values."
            }
            "expire-cycle" => "Many keys were due at once. Spread their deadlines.",
            _ => "Much had to be evicted at once. Lower maxmemory in smaller steps, or write smaller values.",
        };
        let (count, sum) =
            (history.samples.len() as u64, history.samples.iter().map(|(_, ms)| ms).sum::<u64>());
        format!(
            "{event}: {count} latency spikes, {} ms on average and {} ms at worst. {advice}\n",
            sum / count,
            history.worst_ms
        )
    };
    let report: String = lock(&engine.observers.spikes).iter().map(explain).collect();
    reply.text(match engine.config().latency_monitor_threshold {
        _ if !report.is_empty() => &report,
        0 => "Latency monitoring is disabled. CONFIG SET latency-monitor-threshold <milliseconds> turns it on.\n",
        _ => "No latency spike was observed.\n",
    });
    Ok(())
}

fn forget_spikes(call: &mut Call, args: &mut Args) -> Outcome {
    let is_named = |event: &str| !args.has_more() || args.clone().any(|name| name == event.as_bytes());
    call.reply.count(lock(&call.engine.observers.spikes).extract_if(.., |event, _| is_named(event)).count());
    Ok(())
}

fn histograms(Call { engine, reply, .. }: &mut Call, args: &mut Args) -> Outcome {
    let named = args.clone().filter_map(|name| REGISTRY.named(name));
    let named = named.flat_map(|command| command.subcommands.iter().chain([command]));
    let commands: BTreeMap<_, _> = named
        .chain(REGISTRY.all().filter(|_| !args.has_more()))
        .map(|command| (command.spec.name, command))
        .collect();
    let timed =
        commands.into_iter().map(|(name, command)| (name, Totals::of(engine, command).distribution()));
    let is_on = engine.config().latency_tracking;
    let timed: Vec<_> = timed.filter(|(_, steps)| is_on && !steps.is_empty()).collect();
    reply.map(timed.len());
    for (name, steps) in timed {
        let bound = |time: &std::time::Duration| time.as_nanos().div_ceil(1000).next_power_of_two() as i64;
        let by_bound: BTreeMap<_, _> =
            steps.iter().map(|(time, count)| (bound(time), *count as i64)).collect();
        reply.bulk(name);
        reply.map(2);
        reply.bulk("calls");
        reply.integer(by_bound.values().copied().max().unwrap_or(0));
        reply.bulk("histogram_usec");
        reply.map(by_bound.len());
        by_bound.into_iter().flat_map(<[i64; 2]>::from).for_each(|number| reply.integer(number));
    }
    Ok(())
}

pub(super) fn command_stats(engine: &Engine, out: &mut Fields) {
    let errors = lock(&engine.observers.errors);
    for command in REGISTRY.all() {
        let (name, totals) = (command.spec.name, Totals::of(engine, command));
        let (calls, [rejected, failed]) =
            (totals.calls(), errors.by_command.get(name).copied().unwrap_or_default());
        if calls + rejected + failed > 0 {
            let (usec, each) =
                (totals.time().as_micros(), totals.time().as_secs_f64() * 1e6 / calls.max(1) as f64);
            out.add(
                &format!("cmdstat_{name}"),
                format!("calls={calls},usec={usec},usec_per_call={each:.2},rejected_calls={rejected},failed_calls={failed}"),
            );
        }
    }
}

pub(super) fn error_stats(engine: &Engine, out: &mut Fields) {
    for (code, count) in &lock(&engine.observers.errors).by_code {
        out.add(&format!("errorstat_{code}"), format!("count={count}"));
    }
}

pub(super) fn latency_stats(engine: &Engine, out: &mut Fields) {
    let config = engine.config();
    for command in REGISTRY.all().filter(|_| config.latency_tracking) {
        let steps = Totals::of(engine, command).distribution();
        let Some(&(longest, calls)) = steps.last() else { continue };
        let spell = |percentile: &f64| {
            let reached = steps.iter().find(|(_, count)| *count as f64 * 100.0 >= percentile * calls as f64);
            format!("p{percentile}={:.3}", reached.map_or(longest, |(time, _)| *time).as_secs_f64() * 1e6)
        };
        let percentiles: Vec<_> = config.latency_tracking_info_percentiles.0.iter().map(spell).collect();
        out.add(&format!("latency_percentiles_usec_{}", command.spec.name), percentiles.join(","));
    }
}
