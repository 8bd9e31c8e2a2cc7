//! The server's settings. Files, flags, CONFIG and the manual all derive from one table.
//! This crate only reads and checks values; the server and the engine make them take effect.

mod address;
mod choices;
mod commands;
mod inert;
mod kinds;
mod load;
mod notices;
mod output_limits;
mod percentiles;
mod policy;
mod rewrite;
mod setting;
mod share;
mod slot_metrics;
mod table;

pub use address::{Address, is_host};
pub use choices::{
    Allowed, CertificateUser, ChannelDefault, ClientCertificates, EndpointType, Fsync, IoDriver, LogLevel,
    Policy, Supervisor,
};
pub use commands::ApplyError;
pub use inert::{INERT_SETTINGS, InertGroup};
pub use kinds::{BindAddress, SavePoint};
pub use load::{DirectiveLine, LoadError, MAX_FILE_BYTES, Sources, read_file, split_lines};
pub use notices::{NoticeChannel, NoticeClass, NoticeFlags};
pub use output_limits::{OutputLimit, OutputLimits};
pub use policy::{Criterion, Victims};
pub use rewrite::{Adaptation, UserEdit, replace_file};
pub use setting::{Change, Setting};
pub use share::Share;
pub use slot_metrics::SlotMetrics;
pub use table::{BUS_PORT_DISTANCE, Config, MAX_SHARDS, SETTINGS, all_settings, is_secret};

/// The system's words for an error, as Redis quotes them: without Rust's "(os error 2)".
pub fn os_cause(error: &std::io::Error) -> String {
    let mut text = error.to_string();
    text.truncate(text.find(" (os error").unwrap_or(text.len()));
    text
}
