//! The settings that both the file and commands can change.

use std::collections::BTreeMap;

use slotwise_config::is_host;

use crate::{Files, Millis, number};

/// A longer one could overflow a link's buffer, or make the file too large to save.
const MAX_CREDENTIAL_BYTES: usize = 64 << 10;

type Checked<T> = Result<T, &'static str>;

fn credential(value: &[u8]) -> Checked<Vec<u8>> {
    if value.len() > MAX_CREDENTIAL_BYTES { Err("it is longer than 64 KiB") } else { Ok(value.into()) }
}

fn yes_or_no(value: &[u8]) -> Checked<bool> {
    match &value.to_ascii_lowercase()[..] {
        b"yes" => Ok(true),
        b"no" => Ok(false),
        _ => Err("it must be yes or no"),
    }
}

/// The bound keeps sums of times from overflowing.
pub(crate) fn at_least(least: u64, value: &[u8]) -> Checked<u64> {
    let refusal =
        if least == 0 { "it must be a number from 0 to 2^48" } else { "it must be a number from 1 to 2^48" };
    number(value).filter(|value| (least..=1 << 48).contains(value)).ok_or(refusal)
}

/// Those of the whole Sentinel. It is not `Debug`, so that passwords cannot reach a log.
#[derive(Clone, Default)]
pub(crate) struct Globals {
    pub resolve_hostnames: bool,
    pub announce_hostnames: bool,
    pub announce_ip: String,
    pub announce_port: u16,
    pub user: Vec<u8>,
    pub password: Vec<u8>,
    pub allows_script_changes: bool,
}

impl Globals {
    /// None if there is no such setting.
    pub fn set(&mut self, name: &str, value: &[u8]) -> Option<Checked<()>> {
        Some(match name {
            "resolve-hostnames" => yes_or_no(value).map(|on| self.resolve_hostnames = on),
            "announce-hostnames" => yes_or_no(value).map(|on| self.announce_hostnames = on),
            "announce-ip" => str::from_utf8(value)
                .ok()
                .filter(|host| host.is_empty() || is_host(host))
                .map(|host| self.announce_ip = host.into())
                .ok_or("it must be an IP address or a host name"),
            "announce-port" => number(value).map(|port| self.announce_port = port).ok_or("it must be a port"),
            "sentinel-user" => credential(value).map(|bytes| self.user = bytes),
            "sentinel-pass" => credential(value).map(|bytes| self.password = bytes),
            _ => return None,
        })
    }

    pub fn deny_script_changes(&mut self, value: &[u8]) -> Checked<()> {
        yes_or_no(value).map(|denies| self.allows_script_changes = !denies)
    }

    pub fn values(&self) -> [(&'static str, Vec<u8>); 6] {
        let spell = |on| if on { "yes" } else { "no" }.into();
        [
            ("resolve-hostnames", spell(self.resolve_hostnames)),
            ("announce-hostnames", spell(self.announce_hostnames)),
            ("announce-ip", self.announce_ip.clone().into()),
            ("announce-port", self.announce_port.to_string().into()),
            ("sentinel-user", self.user.clone()),
            ("sentinel-pass", self.password.clone()),
        ]
    }
}

/// Those of one primary and its replicas.
#[derive(Clone)]
pub(crate) struct Policy {
    pub quorum: u64,
    pub down_after: Millis,
    pub failover_timeout: Millis,
    pub parallel_syncs: u64,
    /// 0 is off.
    pub reboot_down_after: Millis,
    pub user: Vec<u8>,
    pub password: Vec<u8>,
    pub notification_script: String,
    pub reconfig_script: String,
    /// By the usual name, in upper case.
    pub renamed: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl Policy {
    pub fn new(quorum: u64, timing: &Timing) -> Policy {
        Policy {
            quorum,
            down_after: timing.default_down_after,
            failover_timeout: timing.default_failover_timeout,
            parallel_syncs: 1,
            reboot_down_after: 0,
            user: Vec::new(),
            password: Vec::new(),
            notification_script: String::new(),
            reconfig_script: String::new(),
            renamed: BTreeMap::new(),
        }
    }

    /// None if there is no such setting with that many values.
    pub fn set(&mut self, name: &str, values: &[&[u8]], files: &dyn Files) -> Option<Checked<()>> {
        let script = |path: &[u8]| {
            let path = str::from_utf8(path).ok().filter(|path| path.is_empty() || files.is_executable(path));
            path.map(String::from).ok_or("the script does not exist or is not executable")
        };
        Some(match (name, values) {
            ("quorum", [value]) => at_least(1, value).map(|count| self.quorum = count),
            ("down-after-milliseconds", [value]) => at_least(1, value).map(|time| self.down_after = time),
            ("failover-timeout", [value]) => at_least(1, value).map(|time| self.failover_timeout = time),
            ("parallel-syncs", [value]) => at_least(1, value).map(|count| self.parallel_syncs = count),
            ("master-reboot-down-after-period", [value]) => {
                at_least(0, value).map(|time| self.reboot_down_after = time)
            }
            ("auth-user", &[value]) => credential(value).map(|bytes| self.user = bytes),
            ("auth-pass", &[value]) => credential(value).map(|bytes| self.password = bytes),
            ("notification-script", [path]) => script(path).map(|path| self.notification_script = path),
            ("client-reconfig-script", [path]) => script(path).map(|path| self.reconfig_script = path),
            ("rename-command", [[], _] | [_, []]) => Err("a name cannot be empty"),
            ("rename-command", &[from, to]) => {
                self.renamed.insert(from.to_ascii_uppercase(), to.into());
                self.renamed.retain(|from, to| !from.eq_ignore_ascii_case(to));
                Ok(())
            }
            _ => return None,
        })
    }

    /// Without the quorum and the renamed commands.
    pub fn values(&self) -> [(&'static str, Vec<u8>); 8] {
        [
            ("down-after-milliseconds", self.down_after.to_string().into()),
            ("failover-timeout", self.failover_timeout.to_string().into()),
            ("parallel-syncs", self.parallel_syncs.to_string().into()),
            ("master-reboot-down-after-period", self.reboot_down_after.to_string().into()),
            ("auth-user", self.user.clone()),
            ("auth-pass", self.password.clone()),
            ("notification-script", self.notification_script.clone().into()),
            ("client-reconfig-script", self.reconfig_script.clone().into()),
        ]
    }
}

macro_rules! timing {
    ($($name:literal => $field:ident = $default:expr,)*) => {
        /// The periods of the protocol, which only SENTINEL DEBUG changes.
        #[derive(Clone)]
        pub(crate) struct Timing {
            $(pub $field: Millis,)*
        }

        impl Default for Timing {
            fn default() -> Timing {
                Timing { $($field: $default,)* }
            }
        }

        impl Timing {
            pub fn by_name(&mut self) -> Vec<(&'static str, &mut Millis)> {
                vec![$(($name, &mut self.$field),)*]
            }
        }
    };
}

timing! {
    "INFO-PERIOD" => info_period = 10_000,
    "PING-PERIOD" => ping_period = 1000,
    "ASK-PERIOD" => ask_period = 1000,
    "PUBLISH-PERIOD" => hello_period = 2000,
    "DEFAULT-DOWN-AFTER" => default_down_after = 30_000,
    "DEFAULT-FAILOVER-TIMEOUT" => default_failover_timeout = 180_000,
    "TILT-TRIGGER" => tilt_trigger = 2000,
    "TILT-PERIOD" => tilt_period = 30_000,
    "SLAVE-RECONF-TIMEOUT" => reconf_timeout = 10_000,
    "MIN-LINK-RECONNECT-PERIOD" => min_link_age = 15_000,
    "ELECTION-TIMEOUT" => election_timeout = 10_000,
    "SCRIPT-MAX-RUNTIME" => script_timeout = 60_000,
    "SCRIPT-RETRY-DELAY" => script_retry_delay = 30_000,
}
