//! The manual and the sample file agree with the table.

use std::path::{Path, PathBuf};
use std::{env, fs};

use slotwise_config::{
    Change, Config, Fsync, INERT_SETTINGS, InertGroup, Policy, SETTINGS, Setting, Sources,
};

const TABLE_HEAD: &str = "| Setting | Values | Default | CONFIG SET | Meaning |\n|---|---|---|---|---|\n";

fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn row(setting: &Setting) -> String {
    let names = [&[setting.name], setting.aliases].concat().join("`, `");
    let change = match setting.change {
        Change::Live | Change::Secret | Change::Hidden => "yes",
        Change::Protected => "protected",
        Change::AtStart | Change::Fixed => "no",
    };
    format!(
        "| `{names}` | {} | `{}` | {change} | {} |\n",
        setting.values(),
        setting.default_text(),
        setting.doc
    )
}

fn inert_row(group: &InertGroup) -> String {
    let names = group.settings.iter().flat_map(|setting| [&[setting.name], setting.aliases].concat());
    format!("| {} | `{}` |\n", group.reason, names.collect::<Vec<_>>().join("`, `"))
}

fn check_table(head: &str, rows: String) {
    let path = project_file("docs/configuration.md");
    let page = fs::read_to_string(&path).unwrap();
    let (before, rest) = page.split_once(head).unwrap();
    let after: String = rest.split_inclusive('\n').skip_while(|line| line.starts_with('|')).collect();
    let current = format!("{before}{head}{rows}{after}");
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &current).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == current, "run UPDATE_DOCS=1 cargo test -p slotwise-config");
}

#[test]
fn the_manual_has_the_current_tables() {
    check_table(TABLE_HEAD, SETTINGS.iter().map(row).collect());
    let head = "| Why they have no effect | Settings |\n|---|---|\n";
    check_table(head, INERT_SETTINGS.iter().map(inert_row).collect());
}

#[test]
fn the_durable_sample_syncs_the_log_before_each_reply() {
    let file = Some(project_file("configs/durable.conf"));
    let sample = Config::load(Sources { file, ..Sources::default() }).unwrap();
    assert!(sample.appendonly && sample.appendfsync == Fsync::Always && !sample.save.is_empty());
}

#[test]
fn the_cache_sample_evicts_and_keeps_no_files() {
    let file = Some(project_file("configs/cache.conf"));
    let sample = Config::load(Sources { file, ..Sources::default() }).unwrap();
    assert!(sample.maxmemory > 0 && sample.maxmemory_policy == Policy::AllLfu && sample.save.is_empty());
}

#[test]
fn the_sample_file_holds_the_defaults() {
    let file = Some(project_file("configs/slotwise.conf"));
    let sample = Config::load(Sources { file, ..Sources::default() }).unwrap();
    assert!(Config { config_file: None, ..sample } == Config::load(Sources::default()).unwrap());
}
