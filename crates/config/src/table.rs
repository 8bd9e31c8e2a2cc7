//! Every setting, declared once.

use std::path::PathBuf;

use crate::address::{Address, HostAndPort};
use crate::choices::{Allowed, ChannelDefault, ClientCertificates, Fsync, IoDriver, LogLevel, OneOf, Policy};
use crate::kinds::*;
use crate::notices::{Letters, NoticeFlags};
use crate::output_limits::{ByClass, OutputLimits};
use crate::percentiles::{Numbers, Percentiles};
use crate::setting::{Change, Setting, settings};
use crate::share::{MemoryOrPercent, Share};
use crate::slot_metrics::{MetricNames, SlotMetrics};

pub const MAX_SHARDS: usize = 1024;

pub const BUS_PORT_DISTANCE: u16 = 10_000;

const INT_MAX: i64 = i32::MAX as i64;
const UINT_MAX: i64 = u32::MAX as i64;

settings! {
    /// Addresses to listen on: `*` is all of IPv4, `::*` all of IPv6, and a leading `-` makes one optional.
    "bind" => bind: Vec<BindAddress> = BindAddress::everywhere(), Addresses, Live;
    /// The TCP port; 0 for none.
    "port" => port: u16 = 6379, Integer(0, 65535), Live;
    /// While the default user needs no password, serve only loopback and Unix socket clients.
    "protected-mode" => protected_mode: bool = true, YesNo, Live;
    /// The default user's password; empty for none.
    "requirepass" => requirepass: Vec<u8> = Vec::new(), Text, Secret;
    /// The file that defines the users, for start-up, ACL LOAD and ACL SAVE; empty for none.
    "aclfile" => aclfile: Option<PathBuf> = None, File, AtStart;
    /// Whether a new user or selector may use every channel, or none.
    "acl-pubsub-default" => acl_pubsub_default: ChannelDefault = ChannelDefault::None, OneOf, Live;
    /// The most entries in ACL LOG.
    "acllog-max-len" => acllog_max_len: usize = 128, Integer(0, i64::MAX), Live;
    /// A Unix socket to listen on; empty for none.
    "unixsocket" => unixsocket: Option<PathBuf> = None, File, AtStart;
    /// The Unix socket's permissions; 0 leaves them to the umask.
    "unixsocketperm" => unixsocketperm: u32 = 0, Permissions, AtStart;
    /// Connections that may wait to be accepted, within the kernel's `somaxconn`.
    "tcp-backlog" => tcp_backlog: i32 = 511, Integer(0, INT_MAX), AtStart;
    /// Seconds of silence before TCP checks that a new connection's peer is still there; 0 for never.
    "tcp-keepalive" => tcp_keepalive: u32 = 300, Integer(0, INT_MAX), Live;
    /// Seconds after which an idle client is disconnected; 0 for never.
    "timeout" => timeout: u32 = 0, Integer(0, INT_MAX), Live;
    /// The most clients connected at once, over all shards.
    "maxclients" => maxclients: usize = 10_000, Integer(1, UINT_MAX), Live;
    /// The longest argument in a request, and the longest string value.
    "proto-max-bulk-len" => proto_max_bulk_len: usize = 512 << 20, Memory(1 << 20, UINT_MAX), Live;
    /// The most unprocessed input that one client may hold. Its small arguments are capped at 1gb regardless.
    "client-query-buffer-limit" => client_query_buffer_limit: usize = 1 << 30, Memory(1 << 20, i64::MAX), Live;
    /// The unsent output at which a client is dropped: at once, or after some seconds. 0 is no limit.
    "client-output-buffer-limit" => client_output_buffer_limit: OutputLimits = OutputLimits::default(), ByClass, Live;
    /// Which keyspace notifications are published, and on which channels; empty for none.
    "notify-keyspace-events" => notify_keyspace_events: NoticeFlags = NoticeFlags::OFF, Letters, Live;
    /// The microseconds from which a command enters the slow log. None does if it is negative.
    "slowlog-log-slower-than" | "commandlog-execution-slower-than" => slowlog_log_slower_than: i64 = 10_000, Integer(-1, i64::MAX), Live;
    /// How many commands the slow log keeps.
    "slowlog-max-len" | "commandlog-slow-execution-max-len" => slowlog_max_len: usize = 128, Integer(0, i64::MAX), Live;
    /// How many words of a command the slow log keeps.
    "slowlog-entry-max-argc" => slowlog_entry_max_argc: usize = 32, Integer(2, INT_MAX), Live;
    /// How many bytes of each word it keeps.
    "slowlog-entry-max-string-len" => slowlog_entry_max_string_len: usize = 128, Memory(1, i64::MAX), Live;
    /// The milliseconds from which a command is a spike for LATENCY; 0 for never.
    "latency-monitor-threshold" => latency_monitor_threshold: u64 = 0, Integer(0, i64::MAX), Live;
    /// Show the distributions of commands' times.
    "latency-tracking" => latency_tracking: bool = true, YesNo, Live;
    /// Those that INFO shows.
    "latency-tracking-info-percentiles" => latency_tracking_info_percentiles: Percentiles = Percentiles(vec![50.0, 99.0, 99.9]), Numbers, Live;
    /// The port for Prometheus metrics and a health check, over HTTP on the `bind` addresses; 0 for none.
    "metrics-port" => metrics_port: u16 = 0, Integer(0, 65535), Fixed;
    /// The most keys that client-side caching remembers; past it, some are invalidated. 0 is no limit.
    "tracking-table-max-keys" => tracking_table_max_keys: usize = 1_000_000, Integer(0, i64::MAX), Live;

    /// The port for TLS connections; 0 for none.
    "tls-port" => tls_port: u16 = 0, Integer(0, 65535), Live;
    /// The server's certificate, followed by any intermediate ones, in PEM form.
    "tls-cert-file" => tls_cert_file: Option<PathBuf> = None, File, Live;
    /// That certificate's private key, unencrypted and in PEM form.
    "tls-key-file" => tls_key_file: Option<PathBuf> = None, File, Live;
    /// The certificate chain that this server shows to those it connects to; empty for `tls-cert-file`.
    "tls-client-cert-file" => tls_client_cert_file: Option<PathBuf> = None, File, Live;
    /// Its private key.
    "tls-client-key-file" => tls_client_key_file: Option<PathBuf> = None, File, Live;
    /// The authorities whose client certificates are accepted, in PEM form.
    "tls-ca-cert-file" => tls_ca_cert_file: Option<PathBuf> = None, File, Live;
    /// A folder of more such authorities, under the names that `openssl rehash` gives them.
    "tls-ca-cert-dir" => tls_ca_cert_dir: Option<PathBuf> = None, File, Live;
    /// Whether TLS clients must show a certificate; `optional` checks only those that do.
    "tls-auth-clients" => tls_auth_clients: ClientCertificates = ClientCertificates::Required, OneOf, Live;
    /// With `CN`, a client's certificate logs it in as the user of its common name.
    "tls-auth-clients-user" => tls_auth_clients_user: crate::CertificateUser = crate::CertificateUser::Off, OneOf, Live;
    /// `TLSv1.2`, `TLSv1.3`, or both in one quoted value; empty for both.
    "tls-protocols" => tls_protocols: Vec<u8> = Vec::new(), Text, Live;
    /// The TLS 1.2 cipher suites, as an OpenSSL cipher list; empty for all.
    "tls-ciphers" => tls_ciphers: Vec<u8> = Vec::new(), Text, Live;
    /// The TLS 1.3 cipher suites, with colons between them; empty for all.
    "tls-ciphersuites" => tls_ciphersuites: Vec<u8> = Vec::new(), Text, Live;
    /// Choose a cipher suite by the server's order rather than the client's.
    "tls-prefer-server-ciphers" => tls_prefer_server_ciphers: bool = false, YesNo, Live;
    /// Let clients resume TLS sessions, which shortens their handshakes.
    "tls-session-caching" => tls_session_caching: bool = true, YesNo, Live;
    /// The most TLS sessions that are remembered; 0 is no limit.
    "tls-session-cache-size" => tls_session_cache_size: usize = 20_480, Integer(0, INT_MAX), Live;
    /// Seconds for which a TLS session can be resumed.
    "tls-session-cache-timeout" => tls_session_cache_timeout: u32 = 300, Integer(0, INT_MAX), Live;

    /// The number of shards, each with its own thread; 0 for one per available CPU.
    "shards" => shards: usize = 0, Integer(0, MAX_SHARDS as i64), Fixed;
    /// Also listen on `port` + 1 + i for shard i, where cluster clients reach its slots directly.
    "shard-ports" => shard_ports: bool = false, YesNo, Fixed;
    /// How sockets are served; `auto` takes io_uring, or epoll where the system refuses io_uring.
    "io-driver" => io_driver: IoDriver = IoDriver::Auto, OneOf, Fixed;
    /// Microseconds for which a core polls before it sleeps, while requests come that close together; 0 for never. Off under a CPU quota.
    "busy-poll-us" => busy_poll_us: u32 = 60, Integer(0, 1000), Live;
    /// Has no effect: every shard does its own I/O, so `shards` replaces it.
    "io-threads" => io_threads: u32 = 1, Integer(1, 128), AtStart;
    /// The number of databases that SELECT can choose from.
    "databases" => databases: u32 = 16, Integer(1, 100_000), AtStart;

    /// The most memory for the whole server, past which keys are evicted or writes refused; 0 for no limit.
    "maxmemory" => maxmemory: usize = 0, Memory(0, i64::MAX), Live;
    /// The most input and output that all clients may hold, past which the largest are closed; 0 for no limit. A percentage is of `maxmemory`.
    "maxmemory-clients" => maxmemory_clients: Share = Share::Bytes(0), MemoryOrPercent, Live;
    /// Which keys are evicted at `maxmemory`.
    "maxmemory-policy" => maxmemory_policy: Policy = Policy::NoEviction, OneOf, Live;
    /// The keys that are compared for each one evicted. More is closer to the policy, and slower.
    "maxmemory-samples" => maxmemory_samples: usize = 5, Integer(1, 64), Live;
    /// Has no effect: eviction always keeps up with writes, and works off any other excess in short slices.
    "maxmemory-eviction-tenacity" => maxmemory_eviction_tenacity: u32 = 10, Integer(0, 100), Live;
    /// How slowly a key's LFU counter rises: at 10, about a million uses take it to the top.
    "lfu-log-factor" => lfu_log_factor: u64 = 10, Integer(0, INT_MAX), Live;
    /// The idle minutes for which a key's LFU counter falls by one; 0 for never.
    "lfu-decay-time" => lfu_decay_time: u32 = 1, Integer(0, INT_MAX), Live;
    /// Has no effect: large values are always freed in the background, and small ones at once.
    "lazyfree-lazy-eviction" => lazyfree_lazy_eviction: bool = false, YesNo, Live;
    /// Has no effect: large values are always freed in the background, and small ones at once.
    "lazyfree-lazy-expire" => lazyfree_lazy_expire: bool = false, YesNo, Live;
    /// Makes SPOP and RESTORE send replicas UNLINK in place of DEL. Here, large values are always freed in the background.
    "lazyfree-lazy-server-del" => lazyfree_lazy_server_del: bool = false, YesNo, Live;
    /// Has no effect: large values are always freed in the background, and small ones at once.
    "lazyfree-lazy-user-del" => lazyfree_lazy_user_del: bool = false, YesNo, Live;
    /// Makes ASYNC the default of FLUSHDB and FLUSHALL, which matters only for a few keys in a transaction or script.
    "lazyfree-lazy-user-flush" => lazyfree_lazy_user_flush: bool = false, YesNo, Live;
    /// Whether data is moved together when resident memory is well above use, so that the rest can be returned.
    "activedefrag" => activedefrag: bool = true, YesNo, Live;
    /// The resident memory beyond use that is never worth defragmenting.
    "active-defrag-ignore-bytes" => active_defrag_ignore_bytes: usize = 16 << 20, Memory(1, i64::MAX), Live;
    /// The same, as a percentage of use.
    "active-defrag-threshold-lower" => active_defrag_threshold_lower: usize = 25, Integer(0, 1000), Live;
    /// About the percentage of each core's time that defragmentation takes while it runs.
    "active-defrag-cycle-max" => active_defrag_cycle_max: u32 = 25, Integer(1, 99), Live;

    /// The largest list that OBJECT ENCODING calls a listpack, which is all that it decides: a count, or -1 to -5 for 4 to 64 KB.
    "list-max-listpack-size" | "list-max-ziplist-size" => list_max_listpack_size: i64 = -2, Integer(-INT_MAX - 1, INT_MAX), Live;
    /// Has no effect: lists are never compressed.
    "list-compress-depth" => list_compress_depth: u32 = 0, Integer(0, INT_MAX), Live;
    /// The most fields in a packed hash.
    "hash-max-listpack-entries" | "hash-max-ziplist-entries" => hash_max_listpack_entries: usize = 512, Integer(0, i64::MAX), Live;
    /// The longest field or value in a packed hash.
    "hash-max-listpack-value" | "hash-max-ziplist-value" => hash_max_listpack_value: usize = 64, Memory(0, i64::MAX), Live;
    /// The most members in a packed set of integers.
    "set-max-intset-entries" => set_max_intset_entries: usize = 512, Integer(0, i64::MAX), Live;
    /// The most members in any other packed set.
    "set-max-listpack-entries" => set_max_listpack_entries: usize = 128, Integer(0, i64::MAX), Live;
    /// The longest member in a packed set.
    "set-max-listpack-value" => set_max_listpack_value: usize = 64, Integer(0, i64::MAX), Live;
    /// The most members in a packed sorted set.
    "zset-max-listpack-entries" | "zset-max-ziplist-entries" => zset_max_listpack_entries: usize = 128, Integer(0, i64::MAX), Live;
    /// The longest member in a packed sorted set.
    "zset-max-listpack-value" | "zset-max-ziplist-value" => zset_max_listpack_value: usize = 64, Memory(0, i64::MAX), Live;
    /// The largest HyperLogLog in the sparse form.
    "hll-sparse-max-bytes" => hll_sparse_max_bytes: usize = 3000, Memory(0, i64::MAX), Live;
    /// The most bytes in one node of a stream; 0 for no limit.
    "stream-node-max-bytes" => stream_node_max_bytes: usize = 4096, Memory(0, i64::MAX), Live;
    /// The most entries in one node of a stream, which is the unit of approximate trimming; 0 for no limit.
    "stream-node-max-entries" => stream_node_max_entries: usize = 100, Integer(0, i64::MAX), Live;
    /// Seconds for which a new stream remembers an idempotent id.
    "stream-idmp-duration" => stream_idmp_duration: u32 = 100, Integer(1, 86_400), Live;
    /// The most idempotent ids that a new stream remembers for each producer.
    "stream-idmp-maxsize" => stream_idmp_maxsize: usize = 100, Integer(1, 10_000), Live;
    /// Has no effect: a slice of an array holds up to 128 elements, however far apart they are.
    "array-slice-size" => array_slice_size: u32 = 4096, Integer(256, 65_536), Live;
    /// Has no effect: a slice of an array is sparse exactly when it has gaps.
    "array-sparse-kmax" => array_sparse_kmax: u32 = 10, Integer(0, 256), Live;
    /// Has no effect, like `array-sparse-kmax`.
    "array-sparse-kmin" => array_sparse_kmin: u32 = 5, Integer(0, 256), Live;

    /// Milliseconds after which a running script makes other clients get BUSY; 0 for never.
    "busy-reply-threshold" | "lua-time-limit" => busy_reply_threshold: u64 = 5000, Integer(0, i64::MAX), Live;
    /// Refuse every script and function the keys that its call does not declare, so that all of them run in parallel.
    "lua-declared-keys-only" => lua_declared_keys_only: bool = false, YesNo, Live;
    /// The most memory for one Lua state, garbage included, and for one command or reply that a script makes.
    "lua-memory-limit" => lua_memory_limit: usize = 1 << 30, Memory(1 << 20, INT_MAX), Live;

    /// The primary that this server follows. REPLICAOF changes it.
    "replicaof" | "slaveof" => replicaof: Option<Address> = None, HostAndPort, AtStart;
    /// The user as which a replica logs in to its primary; empty for the default user.
    "masteruser" | "primaryuser" => masteruser: Vec<u8> = Vec::new(), Text, Secret;
    /// That user's password; empty for none.
    "masterauth" | "primaryauth" => masterauth: Vec<u8> = Vec::new(), Text, Secret;
    /// Connect to the primary with TLS.
    "tls-replication" => tls_replication: bool = false, YesNo, Live;
    /// Use TLS for MIGRATE, and on the cluster bus, where both sides must show a certificate.
    "tls-cluster" => tls_cluster: bool = false, YesNo, Live;
    /// The local address of connections to other servers; empty for any.
    "bind-source-addr" => bind_source_addr: Vec<u8> = Vec::new(), Text, Live;
    /// A replica refuses its clients' writes.
    "replica-read-only" | "slave-read-only" => replica_read_only: bool = true, YesNo, Live;
    /// A replica serves the data that it has while its link is down.
    "replica-serve-stale-data" | "slave-serve-stale-data" => replica_serve_stale_data: bool = true, YesNo, Live;
    /// A replica leaves eviction to its primary.
    "replica-ignore-maxmemory" | "slave-ignore-maxmemory" => replica_ignore_maxmemory: bool = true, YesNo, Live;
    /// Sentinel promotes the replica with the lowest number first, and never one with 0.
    "replica-priority" | "slave-priority" => replica_priority: u32 = 100, Integer(0, INT_MAX), Live;
    /// Sentinel lists this replica for clients.
    "replica-announced" => replica_announced: bool = true, YesNo, Live;
    /// The host that a replica gives its primary as its own; empty for the address that it connects from.
    "replica-announce-ip" | "slave-announce-ip" => replica_announce_ip: Vec<u8> = Vec::new(), Text, Live;
    /// And the port; 0 for the one that it listens on.
    "replica-announce-port" | "slave-announce-port" => replica_announce_port: u16 = 0, Integer(0, 65535), Live;
    /// A primary refuses writes while it has fewer good replicas.
    "min-replicas-to-write" | "min-slaves-to-write" => min_replicas_to_write: usize = 0, Integer(0, INT_MAX), Live;
    /// The seconds within which a good replica has acknowledged; 0 turns that rule off.
    "min-replicas-max-lag" | "min-slaves-max-lag" => min_replicas_max_lag: u64 = 10, Integer(0, INT_MAX), Live;
    /// How much of the stream is kept for replicas that reconnect.
    "repl-backlog-size" => repl_backlog_size: usize = 1 << 20, Memory(1, i64::MAX), Live;
    /// Seconds without replicas after which a primary stops keeping it; 0 for never.
    "repl-backlog-ttl" => repl_backlog_ttl: u64 = 3600, Integer(0, i64::MAX), Live;
    /// Seconds of silence after which either side closes a link.
    "repl-timeout" => repl_timeout: u64 = 60, Integer(1, INT_MAX), Live;
    /// Seconds between a primary's pings.
    "repl-ping-replica-period" | "repl-ping-slave-period" => repl_ping_replica_period: u64 = 10, Integer(1, INT_MAX), Live;
    /// Send a snapshot to replicas as it is made, rather than through a file.
    "repl-diskless-sync" => repl_diskless_sync: bool = true, YesNo, Live;
    /// Seconds for which such a snapshot waits for more replicas to share it.
    "repl-diskless-sync-delay" => repl_diskless_sync_delay: u64 = 0, Integer(0, INT_MAX), Live;
    /// It stops waiting once there are this many; 0 for never.
    "repl-diskless-sync-max-replicas" => repl_diskless_sync_max_replicas: usize = 0, Integer(0, INT_MAX), Live;
    /// The most seconds for which a shutdown waits for replicas to catch up.
    "shutdown-timeout" => shutdown_timeout: u64 = 10, Integer(0, INT_MAX), Live;

    /// Be a node of a Redis Cluster.
    "cluster-enabled" => cluster_enabled: bool = false, YesNo, AtStart;
    /// The file in which the node keeps what it knows of the cluster.
    "cluster-config-file" => cluster_config_file: Option<PathBuf> = Some("nodes.conf".into()), File, AtStart;
    /// The port of the cluster bus; 0 for 10000 above `port`, or above `tls-port` with `tls-cluster`.
    "cluster-port" => cluster_port: u16 = 0, Integer(0, 65535), AtStart;
    /// Milliseconds of silence after which a node is suspected of having failed.
    "cluster-node-timeout" => cluster_node_timeout: u64 = 15_000, Integer(0, INT_MAX), Live;
    /// Serve nothing while any slot has no working owner.
    "cluster-require-full-coverage" => cluster_require_full_coverage: bool = true, YesNo, Live;
    /// A replica that has been cut off from its primary for more node timeouts than this stands for no election; 0 for no limit.
    "cluster-replica-validity-factor" | "cluster-slave-validity-factor" => cluster_replica_validity_factor: u64 = 10, Integer(0, INT_MAX), Live;
    /// Replace a failed primary only on CLUSTER FAILOVER.
    "cluster-replica-no-failover" | "cluster-slave-no-failover" => cluster_replica_no_failover: bool = false, YesNo, Live;
    /// Let this node turn to a primary that has lost its replicas, or that has taken the last slot of its own.
    "cluster-allow-replica-migration" => cluster_allow_replica_migration: bool = true, YesNo, Live;
    /// The working replicas that a primary keeps when one turns to another.
    "cluster-migration-barrier" => cluster_migration_barrier: usize = 1, Integer(0, INT_MAX), Live;
    /// The unsent bytes at which a link of the bus is closed; 0 for 2gb.
    "cluster-link-sendbuf-limit" => cluster_link_sendbuf_limit: usize = 0, Memory(0, i64::MAX), Live;
    /// The address at which others reach this node; empty for the one that they see.
    "cluster-announce-ip" => cluster_announce_ip: String = String::new(), Label(45), Live;
    /// The port at which clients reach it; 0 for `port`.
    "cluster-announce-port" => cluster_announce_port: u16 = 0, Integer(0, 65535), Live;
    /// The port at which TLS clients reach it; 0 for `tls-port`.
    "cluster-announce-tls-port" => cluster_announce_tls_port: u16 = 0, Integer(0, 65535), Live;
    /// The port at which nodes reach its bus; 0 for the one that it listens on.
    "cluster-announce-bus-port" => cluster_announce_bus_port: u16 = 0, Integer(0, 65535), Live;
    /// A host name for clients to reach it by.
    "cluster-announce-hostname" => cluster_announce_hostname: String = String::new(), Label(255), Live;
    /// A name for people, which the other nodes keep in their files.
    "cluster-announce-human-nodename" => cluster_announce_human_nodename: String = String::new(), Label(255), Live;
    /// How redirections and CLUSTER SLOTS name a node.
    "cluster-preferred-endpoint-type" => cluster_preferred_endpoint_type: crate::EndpointType = crate::EndpointType::Ip, OneOf, Live;
    /// What CLUSTER SLOT-STATS measures besides keys: time (`cpu`), traffic (`net`) or both (`yes`). `mem` has no effect.
    "cluster-slot-stats-enabled" => slot_metrics: SlotMetrics = SlotMetrics::default(), MetricNames, Live;
    /// Serve reads of this node's slots while the cluster is down.
    "cluster-allow-reads-when-down" => cluster_allow_reads_when_down: bool = false, YesNo, Live;
    /// And shard channels.
    "cluster-allow-pubsubshard-when-down" => cluster_allow_pubsubshard_when_down: bool = true, YesNo, Live;

    /// Move to the background once the server is ready.
    "daemonize" => daemonize: bool = false, YesNo, AtStart;
    /// With `systemd` or `auto`, report readiness to `NOTIFY_SOCKET` if it is set, and then ignore `daemonize`. `upstart` has no effect.
    "supervised" => supervised: crate::Supervisor = crate::Supervisor::No, OneOf, AtStart;
    /// A file that holds the process id while the server runs; if empty, only a daemon writes `/var/run/redis.pid`.
    "pidfile" => pidfile: Option<PathBuf> = None, File, AtStart;
    /// The least important kind of message that is logged.
    "loglevel" => loglevel: LogLevel = LogLevel::Notice, OneOf, Live;
    /// The file to append the log to; empty for standard output.
    "logfile" => logfile: Option<PathBuf> = None, File, AtStart;
    /// The working folder, against which other relative paths are resolved. It must exist.
    "dir" => dir: PathBuf = ".".into(), Folder, Protected;
    /// Which clients may change protected settings; `local` means loopback and Unix socket clients.
    "enable-protected-configs" => enable_protected_configs: Allowed = Allowed::No, OneOf, AtStart;
    /// Which clients may run DEBUG.
    "enable-debug-command" => enable_debug_command: Allowed = Allowed::No, OneOf, AtStart;

    /// Save a snapshot when any pair of seconds and changes has passed; empty for never. Several lines add up.
    "save" => save: Vec<SavePoint> = SavePoint::usual(), SavePoints, Live;
    /// The snapshot's file.
    "dbfilename" => dbfilename: String = "dump.rdb".into(), Name("dbfilename can't be a path, just a filename"), Protected;
    /// Compress strings in snapshots and in DUMP.
    "rdbcompression" => rdbcompression: bool = true, YesNo, Live;
    /// Write a checksum in snapshots. One that is there is always checked.
    "rdbchecksum" => rdbchecksum: bool = true, YesNo, AtStart;
    /// While there are save points and the last save failed, refuse writes.
    "stop-writes-on-bgsave-error" => stop_writes_on_bgsave_error: bool = true, YesNo, Live;
    /// For tests: microseconds by which each key makes a background snapshot last longer.
    "rdb-key-save-delay" => rdb_key_save_delay: u32 = 0, Integer(0, INT_MAX), Hidden;
    /// For tests: microseconds by which each key makes the loading of a snapshot last longer.
    "key-load-delay" => key_load_delay: u32 = 0, Integer(0, INT_MAX), Hidden;
    /// Log every write before it is acknowledged.
    "appendonly" => appendonly: bool = false, YesNo, Live;
    /// When the log is synced to the device: each second, before each reply, or twice a minute.
    "appendfsync" => appendfsync: Fsync = Fsync::Everysec, OneOf, Live;
    /// The log's folder.
    "appenddirname" => appenddirname: String = "appendonlydir".into(), Name("appenddirname can't be a path, just a dirname"), AtStart;
    /// The start of the names of the log's files.
    "appendfilename" => appendfilename: String = "appendonly.aof".into(), Name("appendfilename can't be a path, just a filename"), AtStart;
    /// Rewrite the log when it has grown by this percentage of its base; 0 for never.
    "auto-aof-rewrite-percentage" => auto_aof_rewrite_percentage: u64 = 100, Integer(0, INT_MAX), Live;
    /// But not while it is smaller than this.
    "auto-aof-rewrite-min-size" => auto_aof_rewrite_min_size: usize = 64 << 20, Memory(0, i64::MAX), Live;
    /// Start from a log whose end a crash has torn, without the part that is not whole.
    "aof-load-truncated" => aof_load_truncated: bool = true, YesNo, Live;
    /// Has no effect: the log's base is always an RDB file.
    "aof-use-rdb-preamble" => aof_use_rdb_preamble: bool = true, YesNo, Live;
    /// Has no effect: the log is synced during a rewrite as at any other time.
    "no-appendfsync-on-rewrite" => no_appendfsync_on_rewrite: bool = false, YesNo, Live;
    /// Has no effect: every block of the log has its time.
    "aof-timestamp-enabled" => aof_timestamp_enabled: bool = false, YesNo, Live;
    /// Has no effect: a base always goes to the device a few megabytes at a time.
    "aof-rewrite-incremental-fsync" => aof_rewrite_incremental_fsync: bool = true, YesNo, Live;
    /// Has no effect: a snapshot always goes to the device a few megabytes at a time.
    "rdb-save-incremental-fsync" => rdb_save_incremental_fsync: bool = true, YesNo, Live;
    /// Has no effect: a file that is made for a replica is always removed.
    "rdb-del-sync-files" => rdb_del_sync_files: bool = false, YesNo, Live;
    /// Has no effect: RESTORE and loading always check everything.
    "sanitize-dump-payload" => sanitize_dump_payload: Vec<u8> = "no".into(), Text, Live;
}

/// Those of the table, and then those without effect.
pub fn all_settings() -> impl Iterator<Item = &'static Setting> {
    SETTINGS.iter().chain(crate::INERT_SETTINGS.iter().flat_map(|group| group.settings))
}

pub(crate) fn find(name: &[u8]) -> Option<&'static Setting> {
    all_settings().find(|setting| setting.is_named(name))
}

/// An unknown name may be a misspelled `requirepass`.
pub fn is_secret(name: &[u8]) -> bool {
    find(name).is_none_or(|setting| setting.change == Change::Secret)
}

impl Config {
    /// None if the client port leaves no room for it.
    pub fn bus_port(&self) -> Option<u16> {
        match self.cluster_port {
            0 => (if self.tls_cluster { self.tls_port } else { self.port }).checked_add(BUS_PORT_DISTANCE),
            port => Some(port),
        }
    }
}
