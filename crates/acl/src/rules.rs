//! What rules can name, and how they can be wrong.

use slotwise_commands::table::{Categories, Spec};

#[derive(Clone, Copy)]
pub struct Grammar<'a> {
    /// Every command and subcommand, with all of its categories.
    pub commands: &'a [Spec],
    /// Further commands and subcommands, whose rules are kept but allow nothing.
    pub absent: &'a [&'a str],
    /// Whether a new user or selector may use every channel.
    pub grants_channels: bool,
}

impl Grammar<'_> {
    pub(crate) fn find(&self, name: &[u8]) -> Result<usize, Cause> {
        self.commands
            .iter()
            .position(|spec| spec.name.as_bytes().eq_ignore_ascii_case(name))
            .ok_or(Cause::Unknown)
    }

    /// Takes a name in lower case.
    pub(crate) fn is_absent(&self, name: &[u8]) -> bool {
        self.absent.iter().any(|absent| absent.as_bytes() == name)
    }

    /// A command and its subcommands.
    pub(crate) fn family(&self, command: usize) -> impl Iterator<Item = usize> {
        let name = self.commands[command].name.as_bytes();
        (0..self.commands.len()).filter(move |&other| is_within(self.commands[other].name.as_bytes(), name))
    }
}

/// Whether `name` is `outer`, or a subcommand of it.
pub(crate) fn is_within(name: &[u8], outer: &[u8]) -> bool {
    matches!(name.strip_prefix(outer), Some([] | [b'|', ..]))
}

/// Takes a name without its `@`.
pub fn category(name: &[u8]) -> Option<Categories> {
    let known = Categories::NAMES.iter().find(|known| known.as_bytes().eq_ignore_ascii_case(name));
    known.map(|known| Categories::parse(known))
}

pub(crate) fn is_space(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || *byte == 0x0b
}

/// Whether the text would still be one word in a file.
pub(crate) fn is_one_word(text: &[u8]) -> bool {
    !text.iter().any(|byte| is_space(byte) || *byte == 0)
}

pub(crate) fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(is_space).filter(|word| !word.is_empty())
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Syntax,
    Unknown,
    AfterAllKeys,
    AfterAllChannels,
    NoSuchPassword,
    BadHash,
    NestedFirstArgument,
    OpenSelector,
}

impl Cause {
    pub fn text(self) -> &'static str {
        match self {
            Cause::Syntax => "Syntax error",
            Cause::Unknown => "Unknown command or category name in ACL",
            Cause::AfterAllKeys => {
                "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not have any \
                 effect. Try 'resetkeys' to start with an empty list of patterns"
            }
            Cause::AfterAllChannels => {
                "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does not have any \
                 effect. Try 'resetchannels' to start with an empty list of channels"
            }
            Cause::NoSuchPassword => "The password you are trying to remove from the user does not exist",
            Cause::BadHash => {
                "The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters"
            }
            Cause::NestedFirstArgument => "Allowing first-arg of a subcommand is not supported",
            Cause::OpenSelector => "Unmatched parenthesis in acl selector",
        }
    }
}

/// It is not `Debug`, since the rule may hold a password.
pub struct BadRule {
    /// Among the words that were given.
    pub(crate) place: usize,
    pub(crate) rule: Vec<u8>,
    pub cause: Cause,
}

impl BadRule {
    /// The reply to ACL SETUSER.
    pub fn message(&self) -> Vec<u8> {
        let cause = self.cause.text().as_bytes();
        match (self.cause, &self.rule[..]) {
            (Cause::OpenSelector, rule) => [b"ERR ", cause, b" starting at '", rule, b"'."].concat(),
            (_, rule) => {
                let shown = if rule.starts_with(b"<") { b"<..." } else { rule };
                [b"ERR Error in ACL SETUSER modifier '", shown, b"': ", cause].concat()
            }
        }
    }
}
