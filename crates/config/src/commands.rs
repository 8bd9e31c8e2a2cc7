//! The rules of CONFIG GET and CONFIG SET.

use slotwise_resp::{Case, glob_match};

use crate::{Change, Config, Setting, all_settings, table};

/// A valid change that the operating system refused.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ApplyError {
    pub setting: &'static str,
    pub cause: String,
}

impl ApplyError {
    /// The error reply to CONFIG SET.
    pub fn message(&self) -> Vec<u8> {
        refusal(self.setting.as_bytes(), &self.cause)
    }
}

impl Config {
    /// The reply to CONFIG GET. A name given in full comes back in the client's own letter case.
    pub fn matching(&self, patterns: &[&[u8]]) -> Vec<(String, Vec<u8>)> {
        all_settings().flat_map(|setting| self.matches_of(setting, patterns)).collect()
    }

    fn matches_of(&self, setting: &Setting, patterns: &[&[u8]]) -> impl Iterator<Item = (String, Vec<u8>)> {
        let may_ask = |asked: &&&[u8]| setting.change != Change::Hidden || setting.is_named(asked);
        let names = setting
            .names()
            .filter_map(move |name| patterns.iter().filter(may_ask).find_map(|asked| spelling(name, asked)));
        names.map(|name| (name, (setting.get)(self)))
    }

    /// The configuration after CONFIG SET with these names and values, or the error reply.
    pub fn changed(&self, pairs: &[(&[u8], &[u8])], client_is_local: bool) -> Result<Config, Vec<u8>> {
        // A fault in any name is reported ahead of a fault in any value.
        let mut settings: Vec<&Setting> = Vec::new();
        for &(name, value) in pairs {
            let unknown =
                || line(&[b"ERR Unknown option or number of arguments for CONFIG SET - '", name, b"'"]);
            let setting = table::find(name).ok_or_else(unknown)?;
            match setting.change {
                Change::Fixed if (setting.get)(self) == value => settings.push(setting),
                Change::AtStart | Change::Fixed => return Err(refusal(name, "can't set immutable config")),
                Change::Protected if !self.enable_protected_configs.allows(client_is_local) => {
                    return Err(refusal(name, "can't set protected config"));
                }
                _ if settings.iter().any(|seen| seen.name == setting.name) => {
                    return Err(refusal(name, "duplicate parameter"));
                }
                _ => settings.push(setting),
            }
        }
        let mut config = self.clone();
        for (setting, (_, value)) in settings.iter().zip(pairs) {
            (setting.set)(&mut config, value).map_err(|cause| refusal(setting.name.as_bytes(), &cause))?;
        }
        config.tls_revision += u64::from(settings.iter().any(|setting| setting.name.starts_with("tls-")));
        Ok(config)
    }
}

/// How `name` is spelled in the reply to `asked`, if it matches.
fn spelling(name: &str, asked: &[u8]) -> Option<String> {
    if asked.iter().any(|byte| b"*?[".contains(byte)) {
        glob_match(asked, name.as_bytes(), Case::Ignored).then(|| name.into())
    } else {
        asked.eq_ignore_ascii_case(name.as_bytes()).then(|| String::from_utf8_lossy(asked).into())
    }
}

fn refusal(name: &[u8], cause: &str) -> Vec<u8> {
    line(&[b"ERR CONFIG SET failed (possibly related to argument '", name, b"') - ", cause.as_bytes()])
}

/// Joins the parts of an error reply, which a client's text must not be able to end early.
fn line(parts: &[&[u8]]) -> Vec<u8> {
    parts.concat().into_iter().map(|byte| if b"\r\n".contains(&byte) { b' ' } else { byte }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alias_is_a_name_of_its_own() {
        let setting = Setting { aliases: &["old-port"], ..*table::find(b"port").unwrap() };
        let names = |patterns: &[&[u8]]| -> Vec<String> {
            Config::default().matches_of(&setting, patterns).map(|(name, _)| name).collect()
        };
        assert!(setting.is_named(b"OLD-port"));
        assert_eq!(names(&[b"old-port"]), ["old-port"]);
        assert_eq!(names(&[b"*port", b"old*"]), ["port", "old-port"]);
    }
}
