//! The commands of Redis 8.8 that Slotwise lacks.

/// ACL rules and `rename-command` may name them, so that files written for Redis load unchanged.
#[rustfmt::skip]
pub(crate) const ONLY_IN_REDIS: &[&str] = &[
    "cluster|migration", "cluster|syncslots",
    "module|load", "module|loadex", "module|unload",
    "memory|malloc-stats",
    "vadd", "vcard", "vdim", "vemb", "vgetattr", "vinfo", "vismember", "vlinks", "vrandmember", "vrange", "vrem",
    "vsetattr", "vsim",
];
