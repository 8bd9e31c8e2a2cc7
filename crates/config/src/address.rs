//! `replicaof`.

use std::fmt;

use crate::kinds::{Arity, Kind, Parsed};

/// Another server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// A name or an IP address.
    pub host: String,
    pub port: u16,
}

impl Address {
    /// None stands for `no one`.
    pub fn parse(host: &[u8], port: &[u8]) -> Result<Option<Address>, &'static str> {
        if host.eq_ignore_ascii_case(b"no") && port.eq_ignore_ascii_case(b"one") {
            return Ok(None);
        }
        let port = slotwise_resp::parse_integer(port).and_then(|port| port.try_into().ok());
        let host = str::from_utf8(host).ok().filter(|host| is_host(host));
        Ok(Some(Address {
            port: port.ok_or("Invalid master port")?,
            host: host.ok_or("Invalid master host")?.into(),
        }))
    }
}

/// It goes into lists that commas, spaces and line breaks divide.
pub fn is_host(text: &str) -> bool {
    (1..=255).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:%".contains(&byte))
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.host, self.port)
    }
}

pub(crate) struct HostAndPort;

impl Kind<Option<Address>> for HostAndPort {
    const ARITY: Arity = Arity::List;

    fn parse(&self, text: &[u8], _: &Option<Address>) -> Parsed<Option<Address>> {
        match text.split(|&byte| byte == b' ').filter(|word| !word.is_empty()).collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [host, port] => Ok(Address::parse(host, port)?),
            _ => Err("wrong number of arguments".into()),
        }
    }

    fn render(&self, address: &Option<Address>) -> Vec<u8> {
        address.as_ref().map(|Address { host, port }| format!("{host} {port}").into()).unwrap_or_default()
    }

    fn values(&self) -> String {
        "a host and a port, or no one".into()
    }
}
