//! Where history is kept, and what stays out of it.

use std::env;
use std::path::PathBuf;

use slotwise_resp::split_words;

use super::split_count;
use crate::session::begins;

/// There is none if the name is empty, or is that of a device such as /dev/null.
pub fn file() -> Option<PathBuf> {
    let path = match env::var_os("SLOTWISE_HISTFILE") {
        Some(name) => PathBuf::from(name),
        None => env::home_dir()?.join(".slotwise_history"),
    };
    (path.is_file() || !(path.exists() || path.as_os_str().is_empty())).then_some(path)
}

/// Errs on the side of yes, since a mistyped command holds the password too.
pub fn may_hold_secret(line: &str) -> bool {
    let Ok(words) = split_words(line.as_bytes()) else { return true };
    let (_, args) = split_count(&words);
    let mentions = |part: &str| {
        args[1..].iter().any(|arg| String::from_utf8_lossy(arg).to_ascii_lowercase().contains(part))
    };
    begins(args, &["auth"])
        || begins(args, &["acl", "setuser"])
        || (begins(args, &["hello"]) && args.len() > 2)
        || (begins(args, &["migrate"]) && mentions("auth"))
        || (begins(args, &["sentinel"]) && (mentions("pass") || mentions("auth")))
        || (begins(args, &["config", "set"])
            && args[2..].iter().step_by(2).any(|name| slotwise_config::is_secret(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets() {
        for line in [
            "auth x",
            " 2 \"AUTH\" ann x",
            "AUTH \"x",
            "HELLO 3 SETNAME a AUTH ann x",
            "ACL setuser ann >x",
            "CONFIG SET maxmemory 0 RequirePass x",
            "CONFIG SET masterauth x",
            "CONFIG SET tls-key-file-pass x",
            "CONFIG SET requirepas x",
            "MIGRATE host 1 key 0 5 AUTH2 ann x",
            "SENTINEL SET main quorum 2 auth-pass x",
            "SENTINEL CONFIG SET sentinel-pass x",
        ] {
            assert!(may_hold_secret(line), "{line}");
        }
        for line in ["", "GET auth", "HELLO 3", "CONFIG SET maxmemory 0", "SENTINEL MASTERS", "ACL WHOAMI"] {
            assert!(!may_hold_secret(line), "{line}");
        }
    }
}
