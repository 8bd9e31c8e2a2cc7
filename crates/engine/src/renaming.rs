//! `rename-command`: the names by which clients and scripts call commands.

use std::sync::LazyLock;

use slotwise_config::Config;

use crate::name_index::NameIndex;
use crate::only_in_redis::ONLY_IN_REDIS;
use crate::registry::{REGISTRY, Registered, Registry};
use crate::sentinel::is_served;

/// Says why the configuration's `rename-command` lines cannot be followed, without quoting a new name.
pub fn check_renamed_commands(config: &Config) -> Result<(), String> {
    names(config).map(drop)
}

fn names(config: &Config) -> Result<Vec<(&str, &'static Registered)>, String> {
    let served = REGISTRY.commands.iter().filter(|command| is_served(command, config));
    let mut names: Vec<_> = served.map(|command| (command.spec.name, command)).collect();
    for (from, to) in &config.renamed_commands {
        let place = |wanted: &str| names.iter().position(|(name, _)| *name == wanted);
        let Some(at) = place(from) else {
            let is_unserved =
                REGISTRY.named(from.as_bytes()).is_some_and(|command| !is_served(command, config));
            if is_unserved || ONLY_IN_REDIS.contains(&from.as_str()) {
                continue;
            }
            // A slip of the pen would leave the command that was meant open to all.
            return Err(format!("rename-command: there is no command '{}'", from.escape_debug()));
        };
        if to.is_empty() {
            names.remove(at);
        } else if place(to).is_none_or(|other| other == at) {
            names[at].0 = to;
        } else {
            return Err(format!("rename-command: the new name of {} is taken", names[at].1.spec.name));
        }
    }
    Ok(names)
}

impl Registry {
    /// The configuration has passed [`check_renamed_commands`].
    pub fn for_clients(config: &Config) -> &'static Registry {
        static USUAL: LazyLock<&Registry> = LazyLock::new(|| Registry::build(&Config::default()));
        if config.renamed_commands.is_empty() && config.sentinel.is_none() {
            *USUAL
        } else {
            Registry::build(config)
        }
    }

    fn build(config: &Config) -> &'static Registry {
        let names = names(config).expect("the renamings were checked");
        let lasting = names.iter().map(|&(name, command)| (&*String::from(name).leak(), command));
        Box::leak(Box::new(Registry {
            commands: REGISTRY.commands,
            top_level: NameIndex::new(lasting),
            offered: names.iter().map(|&(_, command)| command).collect(),
        }))
    }
}
