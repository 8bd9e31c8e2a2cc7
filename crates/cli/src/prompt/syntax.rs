//! A command's arguments, and which of them are left once some words have been typed.

use std::fmt;

use super::manual::Fields;
use crate::format;

#[derive(Clone)]
pub struct Argument {
    keyword: Option<String>,
    body: Body,
    optional: bool,
    repeats: Repeats,
}

#[derive(Clone)]
enum Body {
    Nothing,
    Value(String),
    OneOf(Vec<Argument>),
    Block(Syntax),
}

#[derive(Clone, Copy, PartialEq)]
enum Repeats {
    Never,
    Body,
    KeywordAndBody,
}

impl Argument {
    pub fn list(parent: Fields) -> Vec<Argument> {
        parent
            .list("arguments")
            .iter()
            .map(|fields| Argument::new(Fields(format::elements(fields))))
            .collect()
    }

    fn new(fields: Fields) -> Argument {
        let has =
            |flag: &str| fields.list("flags").iter().any(|item| format::text(item) == Some(flag.as_bytes()));
        Argument {
            keyword: fields.text("token").map(|token| token.to_ascii_uppercase()),
            body: match fields.text("type").as_deref() {
                Some("pure-token") => Body::Nothing,
                Some("oneof") => Body::OneOf(Argument::list(fields)),
                Some("block") => Body::Block(Syntax(Argument::list(fields))),
                _ => Body::Value(
                    fields.text("display_text").or_else(|| fields.text("name")).unwrap_or_default(),
                ),
            },
            optional: has("optional"),
            repeats: match (has("multiple"), has("multiple_token")) {
                (false, _) => Repeats::Never,
                (true, false) => Repeats::Body,
                (true, true) => Repeats::KeywordAndBody,
            },
        }
    }

    /// The keywords with which it can begin.
    fn keywords(&self) -> Vec<String> {
        match (&self.keyword, &self.body) {
            (Some(keyword), _) => vec![keyword.clone()],
            (None, Body::OneOf(choices)) => choices.iter().flat_map(Argument::keywords).collect(),
            (None, Body::Block(syntax)) => syntax.keywords(),
            (None, _) => Vec::new(),
        }
    }

    fn is_named_by(&self, word: &[u8]) -> bool {
        self.keywords().iter().any(|keyword| keyword.as_bytes().eq_ignore_ascii_case(word))
    }

    /// What is left of it, if it can begin with `word`.
    fn after(&self, word: &[u8]) -> Option<Vec<Argument>> {
        let mut left = match (&self.keyword, &self.body) {
            (Some(_), _) if !self.is_named_by(word) => return None,
            (_, Body::Nothing) | (None, Body::Value(_)) => Vec::new(),
            (Some(_), body) => {
                vec![Argument { keyword: None, body: body.clone(), optional: false, repeats: Repeats::Never }]
            }
            (None, Body::OneOf(choices)) => choose(choices, word)?.1,
            (None, Body::Block(syntax)) => syntax.after(word)?.0,
        };
        left.extend(self.repetition().map(|again| Argument {
            optional: true,
            repeats: self.repeats,
            ..again
        }));
        Some(left)
    }

    /// One more of it, if it repeats.
    fn repetition(&self) -> Option<Argument> {
        let keyword = match self.repeats {
            Repeats::Never => return None,
            Repeats::Body => None,
            Repeats::KeywordAndBody => self.keyword.clone(),
        };
        Some(Argument { keyword, body: self.body.clone(), optional: false, repeats: Repeats::Never })
    }
}

/// Which argument takes `word`, and what is left of it. A keyword beats a value, and a required value an optional one.
fn choose(arguments: &[Argument], word: &[u8]) -> Option<(usize, Vec<Argument>)> {
    let takers =
        arguments.iter().enumerate().filter_map(|(index, argument)| Some((index, argument.after(word)?)));
    takers.min_by_key(|(index, _)| (!arguments[*index].is_named_by(word), arguments[*index].optional))
}

impl fmt::Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut parts = Vec::from_iter(self.keyword.clone());
        match &self.body {
            Body::Nothing => {}
            Body::Value(name) => parts.push(name.clone()),
            Body::OneOf(choices) => parts.push(joined(choices, "|")),
            Body::Block(syntax) => parts.push(syntax.to_string()),
        }
        parts.extend(self.repetition().map(|again| format!("[{again} ...]")));
        if self.optional { write!(f, "[{}]", parts.join(" ")) } else { f.write_str(&parts.join(" ")) }
    }
}

fn joined(arguments: &[Argument], separator: &str) -> String {
    Vec::from_iter(arguments.iter().map(Argument::to_string)).join(separator)
}

/// Arguments in order, except that neighbouring optional ones come in any order.
#[derive(Clone)]
pub struct Syntax(pub Vec<Argument>);

impl Syntax {
    /// The arguments that can come next: those up to the first required one.
    fn next(&self) -> &[Argument] {
        self.0.split_inclusive(|argument| !argument.optional).next().unwrap_or_default()
    }

    pub fn keywords(&self) -> Vec<String> {
        self.next().iter().flat_map(Argument::keywords).collect()
    }

    pub fn after(&self, word: &[u8]) -> Option<Syntax> {
        let (index, mut left) = choose(self.next(), word)?;
        if self.0[index].optional {
            left.extend(self.0[..index].iter().filter(|skipped| !skipped.keywords().is_empty()).cloned());
        }
        left.extend_from_slice(&self.0[index + 1..]);
        Some(Syntax(left))
    }
}

impl fmt::Display for Syntax {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&joined(&self.0, " "))
    }
}
