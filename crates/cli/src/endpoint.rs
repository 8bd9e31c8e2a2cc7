//! Where to connect and as whom, gathered from the options, the URL and the environment.

use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fmt};

use fluent_uri::Uri;

use crate::failure::{Failure, Outcome, cause, warn};
use crate::options::Options;
use crate::tls::Tls;

pub enum Address {
    Tcp { host: String, port: u16 },
    Unix(PathBuf),
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Address::Tcp { host, port } if host.contains(':') => write!(f, "[{host}]:{port}"),
            Address::Tcp { host, port } => write!(f, "{host}:{port}"),
            Address::Unix(path) => path.display().fmt(f),
        }
    }
}

pub struct Endpoint {
    pub address: Address,
    pub tls: Option<Tls>,
    pub timeout: Option<Duration>,
    /// AUTH's arguments, if it is to be sent.
    pub credentials: Option<Vec<Vec<u8>>>,
    pub database: u32,
}

impl Endpoint {
    pub fn new(options: &Options) -> Outcome<Endpoint> {
        let url = match &options.url {
            // The message leaves the URL out, since it may hold a password.
            Some(text) => Url::parse(text).ok_or_else(|| {
                Failure::Fatal(
                    "Invalid URL: expected redis://[[user:]password@]host[:port][/database] or rediss://, \
                     with special characters percent-encoded"
                        .into(),
                )
            })?,
            None => Url::default(),
        };
        let given = options.password.clone().map(OsStringExt::into_vec).or(url.password);
        if given.is_some() && !options.no_auth_warning {
            warn(
                "Warning: Using a password with '-a' or '-u' option on the command line interface may not be safe.",
            );
        }
        let password = if options.askpass {
            let typed = rpassword::prompt_password("Please input password: ");
            Some(
                typed
                    .map_err(|error| Failure::Fatal(format!("Cannot ask for a password: {}", cause(&error))))?
                    .into(),
            )
        } else {
            given.or_else(|| env::var_os("REDISCLI_AUTH").map(OsStringExt::into_vec))
        };
        let user = options.user.clone().map(OsStringExt::into_vec).or(url.user);
        let (host, port) =
            (url.host.unwrap_or_else(|| options.host.clone()), url.port.unwrap_or(options.port));
        Ok(Endpoint {
            address: options.socket.clone().map_or(Address::Tcp { host, port }, Address::Unix),
            tls: Tls::new(options, options.tls || url.secure).map_err(Failure::Fatal)?,
            timeout: options.timeout.filter(|timeout| !timeout.is_zero()),
            credentials: password.map(|password| user.into_iter().chain([password]).collect()),
            database: url.database.unwrap_or(options.database),
        })
    }
}

#[derive(Debug, Default, PartialEq)]
struct Url {
    secure: bool,
    user: Option<Vec<u8>>,
    password: Option<Vec<u8>>,
    host: Option<String>,
    port: Option<u16>,
    database: Option<u32>,
}

impl Url {
    fn parse(text: &str) -> Option<Url> {
        let uri = Uri::parse(text).ok().filter(|uri| !uri.has_query() && !uri.has_fragment())?;
        let authority = uri.authority()?;
        let (user, password) = match authority.userinfo() {
            Some(both) if let Some((user, password)) = both.split_once(':') => (Some(user), Some(password)),
            password => (None, password),
        };
        let host = authority.host().trim_matches(['[', ']']);
        Some(Url {
            secure: match uri.scheme().as_str().to_ascii_lowercase().as_str() {
                "redis" | "valkey" => false,
                "rediss" | "valkeys" => true,
                _ => return None,
            },
            user: user.filter(|user| !user.is_empty()).map(|user| user.decode().to_bytes().into()),
            password: password.map(|password| password.decode().to_bytes().into()),
            host: (!host.is_empty()).then(|| host.into()),
            port: authority.port_to_u16().ok()?,
            database: match uri.path().as_str().trim_start_matches('/') {
                "" => None,
                number => Some(number.parse().ok()?),
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls() {
        let whole = Url {
            secure: true,
            user: Some("ann".into()),
            password: Some("p@:s".into()),
            host: Some("::1".into()),
            port: Some(7000),
            database: Some(3),
        };
        assert_eq!(Url::parse("rediss://ann:p%40:s@[::1]:7000/3"), Some(whole));
        for text in ["redis://word@", "redis://:word@/"] {
            assert_eq!(Url::parse(text), Some(Url { password: Some("word".into()), ..Url::default() }));
        }
        for text in ["http://a", "redis://a:70000", "redis://a/x", "redis://a?db=1", "a:1"] {
            assert_eq!(Url::parse(text), None, "{text}");
        }
    }
}
