//! The process: what it is, and the time that it has used.

use slotwise_config::{BindAddress, Config};

use super::{Fields, Sources};
use crate::REDIS_VERSION;
use crate::commands::identity::Identity;
use crate::core::TICKS_PER_SECOND;

pub(super) fn server(Sources { call, process }: &mut Sources, out: &mut Fields) {
    let (engine, origin) = (call.engine, call.session.origin);
    let (config, uptime) = (engine.config(), engine.host.uptime().as_secs());
    let shard_address = origin.shard.and_then(|shard| origin.address_of_shard(shard));
    out.add("redis_version", REDIS_VERSION);
    out.add("slotwise_version", env!("CARGO_PKG_VERSION"));
    // What Redis says when it is built outside its repository.
    out.add("redis_git_sha1", "00000000");
    out.add("redis_git_dirty", 0);
    out.add("redis_mode", if config.sentinel.is_some() { "sentinel" } else { origin.mode(&config) });
    out.add("os", &process.os);
    out.add("arch_bits", usize::BITS);
    out.add("monotonic_clock", "POSIX clock_gettime");
    out.add("multiplexing_api", process.io_driver);
    out.add("io_driver", process.io_driver);
    out.add("shards", engine.shard_count());
    out.add("process_id", process.id);
    out.add("process_supervised", if process.has_systemd { "systemd" } else { "no" });
    out.add("run_id", Identity::Run.id(engine));
    let main_port = if config.port == 0 { config.tls_port } else { config.port };
    out.add("tcp_port", shard_address.map_or(main_port, |address| address.port()));
    out.add("server_time_usec", engine.host.unix_time().as_micros());
    out.add("uptime_in_seconds", uptime);
    out.add("uptime_in_days", uptime / (24 * 60 * 60));
    out.add("hz", TICKS_PER_SECOND);
    out.add("configured_hz", TICKS_PER_SECOND);
    out.add("executable", process.executable.display());
    out.add("config_file", config.config_file.clone().unwrap_or_default().display());
    out.add("io_threads_active", u8::from(engine.shard_count() > 1));
    listeners(&config, out);
}

/// The numbers are those of Redis's three kinds of connection.
fn listeners(config: &Config, out: &mut Fields) {
    let spell = |bind: &BindAddress| format!(",bind={}{}", if bind.optional { "-" } else { "" }, bind.host);
    let addresses: String = config.bind.iter().map(spell).collect();
    let on_port = |name, port| (port != 0).then(|| format!("name={name}{addresses},port={port}"));
    let unix = config.unixsocket.as_ref().map(|path| format!("name=unix,bind={}", path.display()));
    for (number, listener) in
        [on_port("tcp", config.port), unix, on_port("tls", config.tls_port)].iter().enumerate()
    {
        if let Some(listener) = listener {
            out.add(&format!("listener{number}"), listener);
        }
    }
}

pub(super) fn cpu(Sources { process, .. }: &mut Sources, out: &mut Fields) {
    out.add("used_cpu_sys", format!("{:.6}", process.system_cpu.as_secs_f64()));
    out.add("used_cpu_user", format!("{:.6}", process.user_cpu.as_secs_f64()));
    // Saving starts no child process.
    out.add("used_cpu_sys_children", "0.000000");
    out.add("used_cpu_user_children", "0.000000");
}
