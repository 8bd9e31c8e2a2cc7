//! The commands of Redis 8.8 that Slotwise lacks.

/// ACL rules and `rename-command` may name them, so that files written for Redis load unchanged.
#[rustfmt::skip]
pub(crate) const ONLY_IN_REDIS: &[&str] = &[
    "cluster|addslots", "cluster|addslotsrange", "cluster|bumpepoch", "cluster|count-failure-reports",
    "cluster|delslots", "cluster|delslotsrange", "cluster|failover", "cluster|flushslots", "cluster|forget",
    "cluster|links", "cluster|meet", "cluster|migration", "cluster|replicate", "cluster|reset", "cluster|saveconfig",
    "cluster|set-config-epoch", "cluster|setslot", "cluster|slot-stats", "cluster|syncslots",
    "module|load", "module|loadex", "module|unload",
    "memory|malloc-stats",
    "vadd", "vcard", "vdim", "vemb", "vgetattr", "vinfo", "vismember", "vlinks", "vrandmember", "vrange", "vrem",
    "vsetattr", "vsim",
];
