//! Tests beside Redis, Valkey and third-party clients. `scripts/interop` installs them and runs these.

mod check;
mod cli;
mod clients;
mod cluster;
mod command_table;
mod differential;
mod dump;
mod files;
mod frameworks;
mod journal;
mod lua_libraries;
mod migrate;
mod monitoring;
mod notifications;
mod programs;
mod replication;
mod restore;
mod sentinel;

use slotwise_testkit::Launch;

fn slotwise() -> Launch {
    Launch::new(env!("CARGO_BIN_EXE_slotwise-server"))
}
