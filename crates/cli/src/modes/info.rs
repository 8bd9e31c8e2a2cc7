//! The numbers in INFO's reply.

use crate::failure::Outcome;
use crate::format;
use crate::session::Session;

pub struct Info(String);

impl Info {
    pub fn read(session: &mut Session, command: &[&str]) -> Outcome<Info> {
        let reply = session.ask(command)?;
        Ok(Info(String::from_utf8_lossy(format::text(&reply).unwrap_or_default()).into()))
    }

    fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.lines().filter_map(|line| line.split_once(':'))
    }

    /// A field that is missing counts as 0.
    pub fn number(&self, name: &str) -> u64 {
        find(self.fields(), name)
    }

    /// The fields named by `prefix` and a number, such as `db0`.
    pub fn rows(&self, prefix: &str) -> impl Iterator<Item = Row<'_>> {
        self.fields()
            .filter(move |(name, _)| {
                name.strip_prefix(prefix).is_some_and(|index| index.parse::<u32>().is_ok())
            })
            .map(|(_, columns)| Row(columns))
    }
}

pub struct Row<'a>(&'a str);

impl Row<'_> {
    pub fn number(&self, name: &str) -> u64 {
        find(self.0.split(',').filter_map(|column| column.split_once('=')), name)
    }
}

fn find<'a>(mut pairs: impl Iterator<Item = (&'a str, &'a str)>, name: &str) -> u64 {
    pairs.find(|pair| pair.0 == name).and_then(|pair| pair.1.parse().ok()).unwrap_or(0)
}

pub fn human_bytes(bytes: u64) -> String {
    match bytes.max(1).ilog2() / 10 {
        0 => format!("{bytes}B"),
        power => format!(
            "{:.2}{}",
            bytes as f64 / (1u64 << (10 * power)) as f64,
            char::from(b" KMGTPE"[power as usize])
        ),
    }
}
