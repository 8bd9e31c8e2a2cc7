//! Starts the server. The main thread then accepts connections for the cores until it is told to stop.

mod acceptor;
mod allocator;
mod args;
mod background;
mod bus;
mod control;
mod cores;
mod crash;
mod daemon;
mod dialer;
mod driver;
mod host;
mod links;
mod log;
mod metrics;
mod migration_link;
mod open_files;
mod os;
mod reclaimer;
mod sentinel;
mod systemd;
mod tls;

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use slotwise_config::{Config, MAX_SHARDS};
use tracing::{info, warn};

use crate::acceptor::{Accepted, Acceptor, Role};
use crate::bus::Bus;
use crate::cores::Cores;
use crate::host::{START, Start};
use crate::metrics::Metrics;
use crate::os::{at_path, because};
use crate::systemd::Systemd;

/// Clients that connect at once wait this long in the backlog, rather than get LOADING for a small dataset.
const QUICK_LOAD: Duration = Duration::from_millis(250);

fn main() -> ExitCode {
    crash::abort_on_panic();
    match configure().and_then(serve) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            log::fatal(&error.to_string());
            ExitCode::FAILURE
        }
    }
}

fn configure() -> io::Result<Config> {
    let mut config = Config::load(args::parse(std::env::args_os().skip(1))?).map_err(io::Error::other)?;
    slotwise_engine::check_renamed_commands(&config).map_err(io::Error::other)?;
    if config.sentinel.is_some() {
        sentinel::adapt(&mut config)?;
    }
    let cpus = std::thread::available_parallelism()?.get();
    if config.shards == 0 {
        config.adapt(|config| config.shards = cpus.min(MAX_SHARDS));
    }
    // Under a quota, time spent polling could get the whole server throttled.
    if rustix::thread::sched_getaffinity(None).is_ok_and(|allowed| cpus < allowed.count() as usize) {
        config.adapt(|config| config.busy_poll_us = 0);
    }
    std::env::set_current_dir(&config.dir).map_err(at_path("Cannot enter", &config.dir))?;
    Ok(config)
}

fn serve(mut config: Config) -> io::Result<()> {
    log::start(&config)?;
    let systemd = Systemd::find(&config);
    // systemd watches the process that it started.
    let launcher = (config.daemonize && systemd.is_none()).then(daemon::fork).transpose()?;
    info!("Slotwise {} is starting, PID: {}", env!("CARGO_PKG_VERSION"), std::process::id());
    if config.io_threads > 1 {
        warn!("io-threads has no effect: shards replace it, and each of them does its own I/O");
    }
    if let ignored @ [_, ..] = &config.ignored_settings()[..] {
        info!("These settings have no effect here: {}", ignored.join(", "));
    }
    config.adapt(open_files::fit_max_clients)?;

    let (acceptor, control) = Acceptor::open(&config)?;
    // Only once the ports are ours, so that a second server cannot replace the first one's file.
    let pid_file = daemon::write_pid_file(&config);
    let (shards, has_metrics) = (config.shards, config.metrics_port != 0);
    let sentinel_config = config.sentinel.is_some().then(|| config.clone());
    let node = config.cluster_enabled.then(|| bus::load(&mut config)).transpose()?;
    let cores = Cores::start(config, control.clone()).map_err(because("Cannot start the cores"))?;
    cores.load_users().map_err(because("Cannot load the users"))?;
    if let Some(config) = sentinel_config {
        sentinel::start(config, cores.engine(), control.clone())?;
    }
    let bus = node.map(|node| Bus::start(node, cores.engine(), control.clone())).transpose()?;
    let metrics = has_metrics.then(|| Metrics::start(cores.engine())).transpose();
    let metrics = metrics.map_err(because("Cannot serve metrics"))?;
    START.get_or_init(|| Start { allocated_bytes: allocator::usage().0, has_systemd: systemd.is_some() });
    info!("Server initialized, shards: {shards}");

    let (endpoints, (done, quick_load)) = (acceptor.endpoints(), crossbeam_channel::bounded(1));
    cores.load(move |loaded| {
        let ready = loaded.map_err(because("Cannot load the data")).and_then(|()| {
            info!("Ready to accept connections {endpoints}");
            systemd.into_iter().for_each(Systemd::ready);
            launcher.map_or(Ok(()), daemon::Launcher::release)
        });
        ready.unwrap_or_else(|error| control.fail(error));
        _ = done.send(());
    })?;
    _ = quick_load.recv_timeout(QUICK_LOAD);
    let adopt = |connection: Accepted| match (connection.role, &metrics, &bus) {
        (Role::Metrics, Some(metrics), _) => metrics.adopt(connection.socket, connection.peer),
        (Role::Bus, _, Some(bus)) => bus.adopt(connection),
        _ => cores.adopt(connection),
    };
    let outcome = acceptor.run(adopt, || cores.request_shutdown());
    systemd.into_iter().for_each(Systemd::stopping);
    let outcome = outcome.and(cores.stop());
    drop(pid_file);
    outcome.inspect(|()| info!("Slotwise has stopped"))
}
