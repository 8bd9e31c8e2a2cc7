//! What the configuration means for a node.

use slotwise_cluster::{Address, Cluster, Naming, Settings, Transport};
use slotwise_config::{Config, EndpointType};

pub fn cluster_settings(config: &Config) -> Settings {
    let announced = |port, otherwise| if port == 0 { otherwise } else { port };
    let port = announced(config.cluster_announce_port, config.port);
    let patience_ms = config.cluster_node_timeout * (config.cluster_replica_validity_factor + 1);
    Settings {
        address: Address {
            ip: config.cluster_announce_ip.clone(),
            port,
            tls_port: announced(config.cluster_announce_tls_port, config.tls_port),
            bus_port: announced(config.cluster_announce_bus_port, config.bus_port().unwrap_or_default()),
        },
        hostname: config.cluster_announce_hostname.clone(),
        human_name: config.cluster_announce_human_nodename.clone(),
        shard_ports: if config.shard_ports && port != 0 { config.shards } else { 0 },
        bus: if config.tls_cluster { Transport::Tls } else { Transport::Plain },
        naming: match config.cluster_preferred_endpoint_type {
            EndpointType::Ip => Naming::Ip,
            EndpointType::Hostname => Naming::Hostname,
            EndpointType::Unknown => Naming::Unknown,
        },
        node_timeout_ms: config.cluster_node_timeout,
        max_silence_ms: (config.cluster_replica_validity_factor != 0)
            .then_some(patience_ms + config.repl_ping_replica_period * 1000),
        migration_barrier: config.cluster_migration_barrier,
        allows_replica_migration: config.cluster_allow_replica_migration,
        requires_full_coverage: config.cluster_require_full_coverage,
        declines_failover: config.cluster_replica_no_failover,
    }
}

/// Where a node replicates from, if it is a replica that knows.
pub fn primary_address(machine: &Cluster, config: &Config) -> Option<slotwise_config::Address> {
    let address = &machine.my_primary()?.address;
    let port = if config.tls_replication { address.tls_port } else { address.port };
    (!address.ip.is_empty()).then(|| slotwise_config::Address { host: address.ip.clone(), port })
}
