//! Directives of Redis and Valkey that mean nothing here. Their values are kept only to be read back.

use self::Shape::{Number, Only, Secret, Size, Switch, Text, Words};
use crate::kinds::{Arity, Integer, Kind, Memory, Parsed, YesNo};
use crate::{Change, Config, Setting};

/// Settings that have no effect, for one reason.
pub struct InertGroup {
    pub reason: &'static str,
    pub settings: &'static [Setting],
}

#[derive(Clone, Copy)]
enum Shape {
    Switch,
    Number,
    Size,
    Text,
    Secret,
    Words,
    /// Ignoring any value but these would cost data or safety. The text is the refusal.
    Only(&'static [&'static str], &'static str),
}

impl Shape {
    /// The value as CONFIG GET spells it.
    fn check(self, text: &[u8]) -> Parsed<Vec<u8>> {
        fn plain<T: Default>(kind: impl Kind<T>, text: &[u8]) -> Parsed<Vec<u8>> {
            kind.parse(text, &T::default()).map(|value| kind.render(&value))
        }
        match self {
            Shape::Switch => plain(YesNo, text),
            Shape::Number => plain::<i64>(Integer(0, i64::MAX), text),
            Shape::Size => plain(Memory(0, i64::MAX), text),
            Shape::Text | Shape::Secret | Shape::Words => Ok(text.into()),
            Shape::Only(harmless, cause) => {
                let found = harmless.iter().find(|value| text.eq_ignore_ascii_case(value.as_bytes()));
                found.map(|&value| value.into()).ok_or_else(|| cause.into())
            }
        }
    }

    fn values(self) -> String {
        match self {
            Shape::Switch => YesNo.values(),
            Shape::Number => "a whole number".into(),
            Shape::Size => "a size".into(),
            Shape::Text | Shape::Secret | Shape::Words => "text".into(),
            Shape::Only(harmless, _) => harmless.join(", "),
        }
    }
}

impl Config {
    /// The settings without effect that were given another value than their default.
    pub fn ignored_settings(&self) -> Vec<&'static str> {
        self.inert.keys().copied().collect()
    }

    fn keep_inert(&mut self, name: &'static str, default: &str, value: Vec<u8>) {
        if value == default.as_bytes() {
            self.inert.remove(name);
        } else {
            self.inert.insert(name, value);
        }
    }
}

/// A group is a reason, and rows of `Shape: "name" | "alias" = "default", …;`.
macro_rules! groups {
    ($($reason:literal { $($shape:ident: $($name:literal $(| $alias:literal)* = $default:literal),+;)+ })+) => {
        &[$(InertGroup { reason: $reason, settings: &[$($(Setting {
            name: $name,
            aliases: &[$($alias),*],
            change: if matches!($shape, Secret) { Change::Secret } else { Change::Live },
            doc: $reason,
            arity: if matches!($shape, Words | Only(..)) { Arity::List } else { Arity::One },
            values: || $shape.values(),
            get: |config| config.inert.get($name).cloned().unwrap_or_else(|| $default.into()),
            set: |config, text| $shape.check(text).map(|value| config.keep_inert($name, $default, value)),
        },)+)+] },)+]
    };
}

const NO_GROUP: Shape = Only(&[""], "Slotwise cannot set the socket's group; use a set-group-ID folder");
const NO_MARK: Shape =
    Only(&["0"], "Slotwise cannot mark its sockets, so rules that match the mark would not apply");
const NO_IMPORT: Shape = Only(&["no"], "Slotwise cannot suspend expiry and eviction for an import");
const NO_RDMA: Shape = Only(&["0"], "Slotwise cannot listen for RDMA connections");
const NO_TIMED_RELOAD: Shape =
    Only(&["0"], "Slotwise reloads certificates only on CONFIG SET of a tls- setting");
const NO_EXTRA_SAVE: Shape = Only(
    &["default", "nosave", "now", "force", "nosave now", "nosave force", "now force", "nosave now force"],
    "on a signal Slotwise saves only if there are save points; set one, or use SHUTDOWN SAVE",
);

pub static INERT_SETTINGS: &[InertGroup] = groups! {
    "A replica loads a snapshot beside its old data as it arrives, and logs the commands that fail. A primary sends its stream at once, on one connection." {
        Switch: "replica-lazy-flush" | "slave-lazy-flush" = "no", "replica-ignore-disk-write-errors" = "no",
            "repl-disable-tcp-nodelay" = "no", "dual-channel-replication-enabled" = "no", "repl-mptcp" = "no",
            "repl-rdb-channel" = "yes";
        Size: "replica-full-sync-buffer-limit" = "0";
        Text: "repl-diskless-load" = "disabled", "propagation-error-behavior" = "ignore";
    }
    "Slots move key by key, and a node has one address and fixed times for bans and manual failovers." {
        Number: "cluster-compatibility-sample-ratio" = "0", "cluster-blacklist-ttl" = "60",
            "cluster-slot-migration-write-pause-timeout" = "10000", "cluster-slot-migration-log-max-len" = "1000",
            "cluster-announce-client-port" = "0", "cluster-announce-client-tls-port" = "0", "cluster-databases" = "1",
            "cluster-manual-failover-timeout" = "5000";
        Size: "cluster-slot-migration-handoff-max-lag-bytes" = "1048576";
        Text: "cluster-announce-client-ipv4" = "",
            "cluster-announce-client-ipv6" = "", "availability-zone" = "",
            "cluster-config-save-behavior" = "sync", "slot-migration-max-failover-repl-bytes" = "0";
    }
    "TLS uses unencrypted keys and elliptic curves." {
        Text: "tls-dh-params-file" = "";
        Secret: "tls-key-file-pass" = "", "tls-client-key-file-pass" = "";
    }
    "Expiry, resizing and I/O pace themselves." {
        Switch: "dynamic-hz" = "yes", "activerehashing" = "yes", "io-threads-do-reads" = "no";
        Number: "hz" = "10", "active-expire-effort" = "1", "max-new-connections-per-cycle" = "10",
            "max-new-tls-connections-per-cycle" = "1", "events-per-io-thread" = "2", "prefetch-batch-max-size" = "16",
            "lookahead" = "16";
    }
    "They tune Redis's allocator, and Slotwise has another." {
        Switch: "jemalloc-bg-thread" = "yes", "disable-thp" = "yes";
        Number: "active-defrag-threshold-upper" = "100",
            "active-defrag-cycle-min" = "1", "active-defrag-max-scan-fields" = "1000",
            "active-defrag-cycle-us" = "500";
    }
    "The process keeps the title, CPUs, OOM score and socket attributes that the system gives it." {
        Switch: "set-proc-title" = "yes";
        Text: "proc-title-template" = "{title} {listen-addr} {server-mode}", "oom-score-adj" = "no",
            "server-cpulist" | "server_cpulist" = "", "bio-cpulist" | "bio_cpulist" = "",
            "aof-rewrite-cpulist" | "aof_rewrite_cpulist" = "", "bgsave-cpulist" | "bgsave_cpulist" = "";
        Words: "oom-score-adj-values" = "0 200 800";
        NO_GROUP: "unixsocketgroup" = "";
        NO_MARK: "socket-mark-id" = "0";
    }
    "The log has one form, and goes to `logfile` or standard output." {
        Switch: "always-show-logo" = "no", "syslog-enabled" = "no", "crash-log-enabled" = "yes",
            "crash-memcheck-enabled" = "yes", "hide-user-data-from-log" = "no";
        Text: "syslog-ident" = "redis", "syslog-facility" = "local0", "log-format" = "legacy",
            "log-timestamp-format" = "legacy";
        Words: "ignore-warnings" = "";
    }
    "SIGINT and SIGTERM always act as a plain SHUTDOWN." {
        NO_EXTRA_SAVE: "shutdown-on-sigint" = "default", "shutdown-on-sigterm" = "default";
    }
    "They belong to features that Slotwise lacks, or that Redis has dropped." {
        Switch: "extended-redis-compatibility" = "no", "key-memory-histograms" = "no", "gopher-enabled" = "no",
            "lua-replicate-commands" = "yes", "mptcp" = "no", "vset-force-single-threaded-execution" = "no";
        Number: "list-max-ziplist-entries" = "512", "list-max-ziplist-value" = "64",
            "commandlog-large-request-max-len" = "128", "commandlog-large-reply-max-len" = "128";
        Size: "aof-load-corrupt-tail-max-size" = "0";
        Text: "enable-module-command" = "no", "locale-collate" = "", "rdb-version-check" = "strict",
            "commandlog-request-larger-than" = "1048576", "commandlog-reply-larger-than" = "1048576";
        Secret: "hash-seed" = "";
        NO_IMPORT: "import-mode" = "no";
        NO_TIMED_RELOAD: "tls-auto-reload-interval" = "0";
        NO_RDMA: "rdma-port" = "0";
        Words: "rdma-bind" = "", "rdma-rx-size" = "1048576", "rdma-completion-vector" = "-1";
    }
};
