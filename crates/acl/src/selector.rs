//! One set of commands, keys and channels. A request must fit within a single selector.

use indexmap::{IndexMap, IndexSet};
use slotwise_commands::table::{Flags, KeyFlags};
use slotwise_resp::{Case, glob_match};

use crate::request::{ChannelForm, KeyRights};
use crate::rules::{is_one_word, is_within};
use crate::{Cause, Denial, Grammar, Request, category};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    Allow,
    Deny,
}

#[derive(Clone, PartialEq)]
pub struct Selector {
    /// For each command of the grammar.
    allowed: Vec<bool>,
    /// Commands that are allowed only with this first argument.
    first_arguments: Vec<(usize, Vec<u8>)>,
    /// `+@all` or `-@all`, and the rules since then that still matter, by which the commands are described.
    base: Sign,
    command_rules: Vec<(Sign, Vec<u8>)>,
    /// None stands for all keys, and for all channels.
    keys: Option<IndexMap<Vec<u8>, KeyRights>>,
    channels: Option<IndexSet<Vec<u8>>>,
}

impl Selector {
    pub(crate) fn new(grammar: Grammar) -> Selector {
        Selector {
            allowed: vec![false; grammar.commands.len()],
            first_arguments: Vec::new(),
            base: Sign::Deny,
            command_rules: Vec::new(),
            keys: Some(IndexMap::new()),
            channels: (!grammar.grants_channels).then(IndexSet::new),
        }
    }

    pub(crate) fn apply(&mut self, rule: &[u8], grammar: Grammar) -> Result<(), Cause> {
        match &rule.to_ascii_lowercase()[..] {
            b"allkeys" | b"~*" => self.keys = None,
            b"resetkeys" => self.keys = Some(IndexMap::new()),
            b"allchannels" | b"&*" => self.channels = None,
            b"resetchannels" => self.channels = Some(IndexSet::new()),
            b"allcommands" | b"+@all" => self.reset_commands(Sign::Allow),
            b"nocommands" | b"-@all" => self.reset_commands(Sign::Deny),
            [b'~' | b'%', ..] => self.add_keys(rule)?,
            [b'&', ..] => {
                self.channels.as_mut().ok_or(Cause::AfterAllChannels)?.insert(one_word(&rule[1..])?);
            }
            [b'+', name @ ..] => self.change_commands(Sign::Allow, name, grammar)?,
            [b'-', name @ ..] => self.change_commands(Sign::Deny, name, grammar)?,
            _ => return Err(Cause::Syntax),
        }
        Ok(())
    }

    fn add_keys(&mut self, rule: &[u8]) -> Result<(), Cause> {
        let keys = self.keys.as_mut().ok_or(Cause::AfterAllKeys)?;
        let mut parts = rule.splitn(2, |&byte| byte == b'~');
        let rights = match &parts.next().unwrap_or_default().to_ascii_uppercase()[..] {
            b"" | b"%RW" | b"%WR" => KeyRights::BOTH,
            b"%R" => KeyRights::READ,
            b"%W" => KeyRights { read: false, write: true },
            _ => return Err(Cause::Syntax),
        };
        let held = keys.entry(one_word(parts.next().unwrap_or_default())?).or_default();
        *held = held.with(rights);
        Ok(())
    }

    fn reset_commands(&mut self, sign: Sign) {
        self.allowed.fill(sign == Sign::Allow);
        (self.base, self.command_rules, self.first_arguments) = (sign, Vec::new(), Vec::new());
    }

    /// `name` is in lower case.
    fn change_commands(&mut self, sign: Sign, name: &[u8], grammar: Grammar) -> Result<(), Cause> {
        if let Some(name) = name.strip_prefix(b"@") {
            let category = category(name).ok_or(Cause::Unknown)?;
            (0..grammar.commands.len())
                .filter(|&command| grammar.commands[command].categories.has(category))
                .for_each(|command| self.set(command, sign, grammar));
        } else {
            match (grammar.find(name), name.iter().rposition(|&byte| byte == b'|')) {
                (Ok(command), _) => self.set(command, sign, grammar),
                (Err(_), _) if grammar.is_absent(name) => {}
                (Err(_), Some(bar)) if sign == Sign::Allow && grammar.is_absent(&name[..bar]) => {
                    one_word(name)?;
                }
                (Err(_), Some(bar)) if sign == Sign::Allow => {
                    self.allow_first_argument(grammar.find(&name[..bar])?, &name[bar + 1..], grammar)?;
                }
                (Err(cause), _) => return Err(cause),
            }
        }
        self.command_rules.retain(|(_, earlier)| !is_within(earlier, name));
        self.command_rules.push((sign, name.into()));
        Ok(())
    }

    fn set(&mut self, command: usize, sign: Sign, grammar: Grammar) {
        grammar.family(command).for_each(|member| self.allowed[member] = sign == Sign::Allow);
        self.first_arguments.retain(|(other, _)| *other != command);
    }

    fn allow_first_argument(&mut self, command: usize, first: &[u8], grammar: Grammar) -> Result<(), Cause> {
        if grammar.commands[command].name.contains('|') {
            return Err(Cause::NestedFirstArgument);
        }
        if first.is_empty() {
            return Err(Cause::Syntax);
        }
        if grammar.family(command).count() > 1 {
            return Err(Cause::Unknown);
        }
        let pair = (command, one_word(first)?);
        self.first_arguments.retain(|other| *other != pair);
        self.first_arguments.push(pair);
        Ok(())
    }

    pub(crate) fn allows_everything(&self) -> bool {
        self.keys.is_none() && self.channels.is_none() && !self.allowed.contains(&false)
    }

    pub(crate) fn check(&self, request: &Request) -> Result<(), Denial> {
        let is_its_first = |(command, first): &(usize, Vec<u8>)| {
            *command == request.command && first.eq_ignore_ascii_case(request.arg(1))
        };
        if !self.allowed[request.command]
            && !request.spec.flags.has(const { Flags::parse("no_auth") })
            && !self.first_arguments.iter().any(is_its_first)
        {
            return Err(Denial::Command);
        }
        if let Some(patterns) = &self.keys {
            let mut denial = None;
            request.spec.find_keys(&request.args, |at, flags| {
                let needed = KeyRights::needed_for(flags);
                let fits = |(pattern, rights): (&Vec<u8>, &KeyRights)| {
                    rights.covers(needed) && glob_match(pattern, request.arg(at), Case::Sensitive)
                };
                if !flags.has(const { KeyFlags::parse("not_key") }) && !patterns.iter().any(fits) {
                    denial.get_or_insert(Denial::Key(at));
                }
            });
            denial.map_or(Ok(()), Err)?;
        }
        let (mut places, form) = request.channels();
        places
            .find(|&at| !self.allows_channel(request.arg(at), form))
            .map_or(Ok(()), |at| Err(Denial::Channel(at)))
    }

    pub(crate) fn allows_channel(&self, channel: &[u8], form: ChannelForm) -> bool {
        self.channels.as_ref().is_none_or(|patterns| match form {
            ChannelForm::Name => patterns.iter().any(|pattern| glob_match(pattern, channel, Case::Sensitive)),
            ChannelForm::Pattern => patterns.contains(channel),
        })
    }

    pub(crate) fn reads_every_key(&self) -> bool {
        self.keys.as_ref().is_none_or(|patterns| patterns.get(&b"*"[..]).is_some_and(|rights| rights.read))
    }

    pub fn command_rules(&self) -> Vec<u8> {
        let rules = self.command_rules.iter().map(|(sign, name)| (*sign, &name[..]));
        let rules = std::iter::once((self.base, &b"@all"[..])).chain(rules);
        joined(rules.map(|(sign, name)| [if sign == Sign::Allow { b"+" } else { b"-" }, name].concat()))
    }

    pub fn key_rules(&self) -> Vec<u8> {
        let Some(patterns) = &self.keys else { return b"~*".into() };
        joined(patterns.iter().map(|(pattern, rights)| {
            let lead: &[u8] = match *rights {
                // `~*` would be read back as `allkeys`, after which no other pattern may stand.
                KeyRights::BOTH if pattern == b"*" && patterns.len() > 1 => b"%RW~",
                KeyRights::BOTH => b"~",
                KeyRights::READ => b"%R~",
                _ => b"%W~",
            };
            [lead, pattern].concat()
        }))
    }

    pub fn channel_rules(&self) -> Vec<u8> {
        let Some(patterns) = &self.channels else { return b"&*".into() };
        joined(patterns.iter().map(|pattern| [b"&", &pattern[..]].concat()))
    }

    /// Rules that make this selector from a new one.
    pub(crate) fn rules(&self) -> Vec<u8> {
        let reset = if self.channels.is_some() { b"resetchannels".into() } else { Vec::new() };
        let parts = [self.key_rules(), reset, self.channel_rules(), self.command_rules()];
        joined(parts.into_iter().filter(|part| !part.is_empty()))
    }
}

fn one_word(text: &[u8]) -> Result<Vec<u8>, Cause> {
    is_one_word(text).then(|| text.into()).ok_or(Cause::Syntax)
}

fn joined(rules: impl Iterator<Item = Vec<u8>>) -> Vec<u8> {
    rules.collect::<Vec<_>>().join(&b' ')
}
