//! What the server's COMMAND DOCS says of its commands.

use std::collections::BTreeMap;

use slotwise_resp::{Frame, split_words};

use super::split_count;
use super::syntax::{Argument, Syntax};
use crate::escape::printable;
use crate::failure::Outcome;
use crate::format;
use crate::session::Session;

pub const INTRODUCTION: &str = "\
HELP <command>         Describes a command
HELP @<group>          Describes a group's commands, such as @list
<count> <command>      Runs a command several times
CONNECT <host> <port>  Moves to another server
CLEAR                  Clears the screen
QUIT                   Leaves, as do Ctrl-C and Ctrl-D
Tab completes a word, and Ctrl-R searches the history.
";

/// A map in the reply, in either protocol.
#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a [Frame]);

impl<'a> Fields<'a> {
    fn get(self, name: &str) -> Option<&'a Frame> {
        self.0
            .as_chunks()
            .0
            .iter()
            .find(|[key, _]| format::text(key) == Some(name.as_bytes()))
            .map(|[_, value]| value)
    }

    pub fn text(self, name: &str) -> Option<String> {
        self.get(name).and_then(format::text).map(printable)
    }

    pub fn list(self, name: &str) -> &'a [Frame] {
        self.get(name).map_or(&[], format::elements)
    }
}

struct Entry {
    syntax: Syntax,
    summary: String,
    since: Option<String>,
    group: String,
}

/// Entries by names such as `CONFIG GET`.
#[derive(Default)]
pub struct Manual(BTreeMap<String, Entry>);

impl Manual {
    /// There is none if the server refuses, or if asking would disturb the connection.
    pub fn fetch(session: &mut Session) -> Outcome<Option<Manual>> {
        if session.in_transaction() || session.is_subscribed() {
            return Ok(None);
        }
        let mut manual = Manual::default();
        match session.connection()?.call(&["COMMAND", "DOCS"])? {
            Frame::Error(error) if error.starts_with(b"NOAUTH") => return Ok(None),
            // Any other refusal is final, and leaves the manual empty.
            reply => manual.add(format::elements(&reply)),
        }
        Ok(Some(manual))
    }

    fn add(&mut self, commands: &[Frame]) {
        for [name, fields] in commands.as_chunks().0 {
            let fields = Fields(format::elements(fields));
            let entry = Entry {
                syntax: Syntax(Argument::list(fields)),
                summary: fields.text("summary").unwrap_or_default(),
                since: fields.text("since"),
                group: fields.text("group").unwrap_or_default(),
            };
            let name = printable(format::text(name).unwrap_or_default());
            self.0.insert(name.to_ascii_uppercase().replace('|', " "), entry);
            self.add(fields.list("subcommands"));
        }
    }

    pub fn help(&self, topic: &str) -> String {
        let mut text = String::new();
        let (whole, family) = (topic.to_ascii_uppercase(), topic.to_ascii_uppercase() + " ");
        for (name, Entry { syntax, summary, since, group }) in &self.0 {
            let in_group = topic.strip_prefix('@').is_some_and(|topic| topic.eq_ignore_ascii_case(group));
            if in_group || *name == whole || name.starts_with(&family) {
                text += &format!("\n  {}\n  summary: {summary}\n", format!("{name} {syntax}").trim_end());
                text.extend(since.iter().map(|since| format!("  since: {since}\n")));
                text += &format!("  group: {group}\n");
            }
        }
        if text.is_empty() { format!("No help for '{}'.\n", printable(topic)) } else { text + "\n" }
    }

    /// The arguments that may follow these words.
    fn syntax_after(&self, words: &[Vec<u8>]) -> Option<Syntax> {
        [2, 1].into_iter().find_map(|length| {
            let (name, args) = words.split_at_checked(length)?;
            let entry = self.0.get(&String::from_utf8_lossy(&name.join(&b' ')).to_ascii_uppercase())?;
            args.iter().try_fold(entry.syntax.clone(), |syntax, arg| syntax.after(arg))
        })
    }

    pub fn still_to_type(&self, line: &str) -> Option<String> {
        let rest = self.syntax_after(split_count(&split_words(line.as_bytes()).ok()?).1)?.to_string();
        (!rest.is_empty()).then(|| if line.ends_with(' ') { rest } else { format!(" {rest}") })
    }

    /// The names and keywords that begin with `partial` and may follow `before`, in the case of `partial`.
    pub fn completions(&self, before: &str, partial: &str) -> Vec<String> {
        let words = split_words(before.as_bytes()).unwrap_or_default();
        let (words, mut found) = match super::help_topic(&words) {
            Some([]) => (
                &[][..],
                self.0.values().map(|entry| format!("@{}", entry.group.to_ascii_uppercase())).collect(),
            ),
            Some(topic) => (topic, Vec::new()),
            None => {
                (&words[..], self.syntax_after(&words).map(|syntax| syntax.keywords()).unwrap_or_default())
            }
        };
        let parent: String =
            words.iter().map(|word| String::from_utf8_lossy(word).to_ascii_uppercase() + " ").collect();
        let names = self.0.keys().filter_map(|name| name.strip_prefix(&parent));
        found.extend(names.filter(|name| !name.contains(' ')).map(String::from));
        found.retain(|word| word.starts_with(&partial.to_ascii_uppercase()));
        if partial.contains(char::is_lowercase) {
            found.iter_mut().for_each(|word| word.make_ascii_lowercase());
        }
        found.sort();
        found.dedup();
        found
    }
}
