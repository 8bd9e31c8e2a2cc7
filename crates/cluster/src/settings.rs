//! What the operator decides.

use crate::{Address, Node, Transport};

/// How clients are told to reach a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Naming {
    #[default]
    Ip,
    Hostname,
    /// By the host that they reached this one at.
    Unknown,
}

impl Naming {
    pub fn of(self, node: &Node) -> &str {
        match self {
            Naming::Ip => &node.address.ip,
            Naming::Hostname if node.hostname.is_empty() => "?",
            Naming::Hostname => &node.hostname,
            Naming::Unknown => "",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// As announced. With no IP, others use the one that they see.
    pub address: Address,
    pub hostname: String,
    pub human_name: String,
    pub shard_ports: usize,
    pub bus: Transport,
    pub naming: Naming,
    pub node_timeout_ms: u64,
    /// A replica that has not heard from its primary for longer stands for no election.
    pub max_silence_ms: Option<u64>,
    pub migration_barrier: usize,
    pub allows_replica_migration: bool,
    pub requires_full_coverage: bool,
    pub declines_failover: bool,
}
