//! The subcommands that change the configuration. One that is refused changes nothing.

use slotwise_resp::{Case, glob_match, parse_integer};

use super::{NOT_INTEGER, Outcome, named};
use crate::group::{Group, Who};
use crate::settings::at_least;
use crate::{Files, Level, Sentinel};

const SCRIPTS_DENIED: &str = "ERR Reconfiguration of scripts path is denied for security reasons. Check the \
    deny-scripts-reconfig configuration directive in your Sentinel configuration";
const CONFIG_USAGE: &str = "ERR Only SENTINEL CONFIG GET <param> [<param> <param> ...] / SET <param> <value> \
    [<param> <value> ...] are supported.";

fn quoted(word: &[u8]) -> String {
    format!("'{:.128}'", String::from_utf8_lossy(word))
}

/// A password is never quoted.
fn quoted_value(setting: &str, value: &[u8]) -> String {
    quoted(if setting.ends_with("-pass") { b"******" } else { value })
}

fn lower_case(word: &[u8]) -> String {
    String::from_utf8_lossy(word).to_ascii_lowercase()
}

impl Sentinel {
    pub(super) fn change(&mut self, name: &str, args: &[&[u8]], files: &mut dyn Files) -> Outcome {
        match (name, args) {
            ("flushconfig", []) => {}
            ("monitor", &[name, host, port, quorum]) => {
                parse_integer(port).and(parse_integer(quorum)).ok_or(NOT_INTEGER)?;
                let added =
                    self.cx.address(host, port).and_then(|address| self.monitor(name, address, quorum));
                let name = added.map_err(|cause| format!("ERR {cause}"))?;
                let group = self.groups.get_mut(name).expect("it was added");
                // It may have voted on this primary before a SENTINEL REMOVE.
                group.vote.epoch = self.cx.epoch;
                group.announce_monitoring(&mut self.cx);
            }
            ("remove", [name]) => {
                let name = self.group(name)?.name.clone();
                let mut group = self.groups.remove(&name).expect("it was found");
                group.event(&mut self.cx, Level::Warning, "-monitor", Who::Primary);
                group.disconnect(&mut self.cx);
            }
            ("set", [name, options @ ..]) => self.set_policy(name, options, files)?,
            ("config", [verb, pairs @ ..]) if verb.eq_ignore_ascii_case(b"set") && pairs.len() >= 2 => {
                self.set_globals(pairs)?;
            }
            ("config", _) => return Err(CONFIG_USAGE.into()),
            _ => return Err(format!("ERR wrong number of arguments for 'sentinel|{name}' command")),
        }
        self.cx.is_saved = false;
        if self.save(files) {
            Ok(())
        } else {
            Err("ERR Failed to save config file. Check server logs.".into())
        }
    }

    pub(super) fn reset(&mut self, pattern: &[u8]) -> usize {
        let (cx, mut count) = (&mut self.cx, 0);
        for group in self.groups.values_mut() {
            if glob_match(pattern, group.name.as_bytes(), Case::Sensitive) {
                group.disconnect(cx);
                group.peers.clear();
                group.start_afresh(cx, group.current_address().clone());
                group.event(cx, Level::Warning, "+reset-master", Who::Primary);
                count += 1;
            }
        }
        count
    }

    fn set_policy(&mut self, name: &[u8], mut options: &[&[u8]], files: &dyn Files) -> Outcome {
        let (cx, group) = (&mut self.cx, named(&mut self.groups, name)?);
        let (mut policy, mut changes) = (group.policy.clone(), Vec::new());
        while let Some(&word) = options.split_off_first() {
            let option = lower_case(word);
            if option.ends_with("-script") && !cx.globals.allows_script_changes {
                return Err(SCRIPTS_DENIED.into());
            }
            let values =
                options.split_off(..if option == "rename-command" { 2 } else { 1 }).unwrap_or_default();
            let unknown =
                || format!("ERR Unknown option or number of arguments for SENTINEL SET {}", quoted(word));
            policy.set(&option, values, files).ok_or_else(unknown)?.map_err(|_| {
                format!(
                    "ERR Invalid argument {} for SENTINEL SET {}",
                    quoted_value(&option, values[0]),
                    quoted(word)
                )
            })?;
            let value = String::from_utf8_lossy(values[0]);
            changes.push(match &*option {
                "auth-pass" => format!("{option} ******"),
                // A command's new name serves as a password.
                "rename-command" => format!("{option} {} ******", value.escape_debug()),
                _ => format!("{option} {}", value.escape_debug()),
            });
        }
        let old = std::mem::replace(&mut group.policy, policy);
        if (&old.user, &old.password) != (&group.policy.user, &group.policy.password) {
            group.everyone().filter(|who| who.is_server()).for_each(|who| group[who].disconnect(cx));
        }
        changes.iter().for_each(|change| group.event_with(cx, Level::Warning, "+set", Who::Primary, change));
        Ok(())
    }

    fn set_globals(&mut self, pairs: &[&[u8]]) -> Outcome {
        let mut globals = self.cx.globals.clone();
        for pair in pairs.chunks(2) {
            let name = quoted(pair[0]);
            let &[_, value] = pair else { return Err(format!("ERR Missing argument {name} value")) };
            globals
                .set(&lower_case(pair[0]), value)
                .ok_or_else(|| format!("ERR Invalid argument {name} to SENTINEL CONFIG SET"))?
                .map_err(|_| {
                    format!(
                        "ERR Invalid value {} to SENTINEL CONFIG SET {name}",
                        quoted_value(&lower_case(pair[0]), value)
                    )
                })?;
        }
        // The file would then stop the next start.
        if !globals.resolve_hostnames && self.groups.values().any(Group::has_host_names) {
            return Err(
                "ERR resolve-hostnames must stay on while a server or Sentinel is known by name".into()
            );
        }
        let old = std::mem::replace(&mut self.cx.globals, globals);
        if (&old.user, &old.password) != (&self.cx.globals.user, &self.cx.globals.password) {
            let peers = self.groups.values_mut().flat_map(|group| &mut group.peers);
            peers.for_each(|peer| peer.disconnect(&mut self.cx));
        }
        Ok(())
    }

    pub(super) fn set_timing(&mut self, pairs: &[&[u8]]) -> Outcome {
        let mut timing = self.cx.timing.clone();
        for pair in pairs.chunks(2) {
            let name = quoted(pair[0]);
            let period =
                timing.by_name().into_iter().find(|(own, _)| pair[0].eq_ignore_ascii_case(own.as_bytes()));
            let (Some((_, period)), [_, value]) = (period, pair) else {
                return Err(format!("ERR Unknown option or number of arguments for SENTINEL DEBUG {name}"));
            };
            *period = at_least(1, value)
                .map_err(|_| format!("ERR Invalid argument {} for SENTINEL DEBUG {name}", quoted(value)))?;
        }
        self.cx.timing = timing;
        Ok(())
    }
}
