//! `cluster-slot-stats-enabled`.

use crate::kinds::{Arity, Kind, Parsed};

/// What is measured for each slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SlotMetrics {
    pub cpu: bool,
    pub net: bool,
    /// Kept only so that CONFIG GET and CONFIG REWRITE give back what was set.
    mem: bool,
}

impl SlotMetrics {
    const ALL: SlotMetrics = SlotMetrics { cpu: true, net: true, mem: true };
}

pub(crate) struct MetricNames;

impl Kind<SlotMetrics> for MetricNames {
    const ARITY: Arity = Arity::List;

    fn parse(&self, text: &[u8], _: &SlotMetrics) -> Parsed<SlotMetrics> {
        let mut words = text.split(|&byte| byte == b' ');
        words.try_fold(SlotMetrics::default(), |chosen, word| match &word.to_ascii_lowercase()[..] {
            b"no" => Ok(chosen),
            b"yes" => Ok(SlotMetrics::ALL),
            b"cpu" => Ok(SlotMetrics { cpu: true, ..chosen }),
            b"net" => Ok(SlotMetrics { net: true, ..chosen }),
            b"mem" => Ok(SlotMetrics { mem: true, ..chosen }),
            _ => Err("argument(s) must be one of the following: no, yes, cpu, net, mem".into()),
        })
    }

    fn render(&self, metrics: &SlotMetrics) -> Vec<u8> {
        let all = [(metrics.cpu, "cpu"), (metrics.net, "net"), (metrics.mem, "mem")];
        match all.iter().filter_map(|&(is_on, name)| is_on.then_some(name)).collect::<Vec<_>>()[..] {
            [] => "no".into(),
            [_, _, _] => "yes".into(),
            ref some => some.join(" ").into(),
        }
    }

    fn values(&self) -> String {
        "no, yes, or any of cpu, net, mem".into()
    }
}
