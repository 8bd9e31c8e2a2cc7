//! Turns the text of INFO into Prometheus metrics, so that a new field of INFO is a new metric.

use std::collections::BTreeMap;
use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, MetricEncoder, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use slotwise_resp::{Case, glob_match};

/// The only text that is shown, as labels of `slotwise_server_info`.
const DESCRIPTIONS: [&str; 5] =
    ["slotwise_version", "redis_version", "io_driver", "role", "maxmemory_policy"];
/// Ids that can happen to look like numbers, and what means nothing on a graph.
const LEFT_OUT: &[&str] = &["*_id", "*_sha1", "*replid*", "config_file", "command_usec_per_call"];

/// Fields that are lists of `name=number`: how their names start, their metrics' prefix, and the label for the rest.
const ROWS: [(&str, &str, &str); 7] = [
    ("cmdstat_", "command", "command"),
    ("errorstat_", "error", "code"),
    ("latency_percentiles_usec_", "command_latency_usec", "command"),
    ("io_thread_", "core", "core"),
    ("shard", "shard", "shard"),
    ("slave", "replica", "replica"),
    ("db", "db", "db"),
];

/// The Stats section holds counters, but for these.
const GAUGES_IN_STATS: &[&str] =
    &["instantaneous_*", "current_*", "latest_*", "pubsub*", "tracking_*", "*_perc", "*_max"];
/// The other sections hold gauges, but for these.
const COUNTERS_ELSEWHERE: &[&str] = &[
    "used_cpu_*",
    "lazyfreed_objects",
    "rdb_saves",
    "aof_rewrites",
    "command_*calls",
    "command_usec",
    "error_count",
    "core_reads",
    "core_writes",
    "shard_hits",
    "shard_misses",
    "shard_changes",
    "shard_commands",
    "shard_steps",
    "shard_*_usec",
];

type Labels = Vec<(&'static str, String)>;

#[derive(Debug)]
struct Family {
    help: String,
    kind: MetricType,
    samples: Vec<(Labels, f64)>,
}

#[derive(Debug, Default)]
struct Figures {
    descriptions: Labels,
    families: BTreeMap<String, Family>,
}

pub(super) fn from_info(info: &str) -> String {
    let (mut figures, mut section) = (Figures::default(), "");
    for line in info.lines() {
        if let Some(title) = line.strip_prefix("# ") {
            section = title;
        } else if let Some((field, value)) = line.split_once(':') {
            figures.add_field(section, field, value);
        }
    }
    let (mut registry, mut page) = (Registry::with_prefix("slotwise"), String::new());
    registry.register_collector(Box::new(figures));
    prometheus_text::encode(&mut page, &registry).expect("a string can be written");
    page
}

fn is_among(patterns: &[&str], name: &str) -> bool {
    patterns.iter().any(|pattern| glob_match(pattern.as_bytes(), name.as_bytes(), Case::Sensitive))
}

impl Figures {
    fn add_field(&mut self, section: &str, field: &str, value: &str) {
        let row =
            ROWS.iter().find_map(|&(start, prefix, label)| Some((prefix, label, field.strip_prefix(start)?)));
        if let Some(label) = DESCRIPTIONS.iter().find(|&&name| name == field) {
            self.descriptions.push((label, value.into()));
        } else if let Some((prefix, label, subject)) = row.filter(|_| value.contains('=')) {
            for (column, value) in value.split(',').filter_map(|pair| pair.split_once('=')) {
                let (name, labels) = match (section, subject.split_once("_distrib_")) {
                    (_, Some((db, measure))) => (
                        "db_keys_by_size".into(),
                        vec![(label, db.into()), ("measure", measure.into()), ("from", column.into())],
                    ),
                    ("Latencystats", _) => (
                        prefix.into(),
                        vec![(label, subject.into()), ("percentile", column.trim_start_matches('p').into())],
                    ),
                    _ => (format!("{prefix}_{column}"), vec![(label, subject.into())]),
                };
                self.add_sample(section, &name, labels, value);
            }
        } else {
            self.add_sample(section, field, Vec::new(), value);
        }
    }

    fn add_sample(&mut self, section: &str, name: &str, labels: Labels, value: &str) {
        let number = match value {
            "ok" | "up" => Some(1.0),
            "err" | "down" => Some(0.0),
            _ => value.trim_end_matches('%').parse().ok(),
        };
        let Some(number) = number.filter(|_| !is_among(LEFT_OUT, name)) else { return };
        let is_counter = match section {
            "Stats" => !is_among(GAUGES_IN_STATS, name),
            _ => is_among(COUNTERS_ELSEWHERE, name),
        };
        // The format ends a counter's name with `_total`.
        let (kind, stem) = match is_counter {
            true => (MetricType::Counter, name.trim_start_matches("total_")),
            false => (MetricType::Gauge, name),
        };
        let stem = stem.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let new =
            || Family { help: format!("From INFO {}.", section.to_lowercase()), kind, samples: Vec::new() };
        let samples = &mut self.families.entry(stem).or_insert_with(new).samples;
        // A percentile can be configured twice, and a repeated series would fail the whole scrape.
        let mut of_same_row = samples.iter().rev().take_while(|(other, _)| other.first() == labels.first());
        if of_same_row.all(|(other, _)| *other != labels) {
            samples.push((labels, number));
        }
    }
}

impl Collector for Figures {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        out.encode_descriptor("server", "What the server is.", None, MetricType::Info)?
            .encode_info(&self.descriptions)?;
        for (name, Family { help, kind, samples }) in &self.families {
            let mut family = out.encode_descriptor(name, help, None, *kind)?;
            match &samples[..] {
                [(labels, number)] if labels.is_empty() => encode_sample(*kind, *number, family)?,
                _ => {
                    for (labels, number) in samples {
                        encode_sample(*kind, *number, family.encode_family(labels)?)?;
                    }
                }
            }
        }
        Ok(())
    }
}

fn encode_sample(kind: MetricType, number: f64, series: MetricEncoder) -> fmt::Result {
    match kind {
        MetricType::Counter => ConstCounter::new(number).encode(series),
        _ => ConstGauge::new(number).encode(series),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_shape_of_field_becomes_a_metric_and_text_stays_text() {
        let info = "# Server\r\nrole:master\r\nrun_id:123\r\nconfig_file:/a:1\r\nshards:2\r\n\r\n\
            # Persistence\r\naof_last_write_status:err\r\n\
            # Stats\r\ntotal_forks:0\r\ninstantaneous_ops_per_sec:7\r\n\
            # Errorstats\r\nerrorstat_a\"} \\:count=3\r\n\
            # Latencystats\r\nlatency_percentiles_usec_acl|cat:p50=1.5,p99.9=2,p50=1.5\r\n\
            # Keyspace\r\ndb3:keys=4\r\n# Keysizes\r\ndb3_distrib_lists_items:1K=4\r\n";
        let page = from_info(info);
        let samples: Vec<_> = page.lines().filter(|line| !line.starts_with('#')).collect();
        assert_eq!(
            samples,
            [
                r#"slotwise_server_info{role="master"} 1"#,
                r#"slotwise_aof_last_write_status 0.0"#,
                r#"slotwise_command_latency_usec{command="acl|cat",percentile="50"} 1.5"#,
                r#"slotwise_command_latency_usec{command="acl|cat",percentile="99.9"} 2.0"#,
                r#"slotwise_db_keys{db="3"} 4.0"#,
                r#"slotwise_db_keys_by_size{db="3",measure="lists_items",from="1K"} 4.0"#,
                r#"slotwise_error_count_total{code="a\"} \\"} 3.0"#,
                r#"slotwise_forks_total 0.0"#,
                r#"slotwise_instantaneous_ops_per_sec 7.0"#,
                r#"slotwise_shards 2.0"#,
            ]
        );
    }
}
