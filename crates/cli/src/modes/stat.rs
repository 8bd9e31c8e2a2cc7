//! `--stat`.

use super::info::{Info, human_bytes};
use super::reconnecting;
use crate::failure::Outcome;
use crate::options::Options;
use crate::session::Session;
use crate::terminal;

const HEADING: &str = "------- data ------ --------------------- load -------------------- - child -\n\
                       keys       mem      clients blocked requests            connections          \n";
const LINES_PER_HEADING: u64 = 20;

pub fn stat(session: &mut Session, options: &Options) -> Outcome {
    session.connection()?;
    let mut earlier = None;
    for line in 0..options.times().unwrap_or(u64::MAX) {
        if line > 0 {
            terminal::pause(options.period())?;
        }
        let info = reconnecting(session, |session| Info::read(session, &["INFO"]))?;
        if line % LINES_PER_HEADING == 0 {
            session.output.write(HEADING)?;
        }
        let requests = info.number("total_commands_processed");
        let added = requests.saturating_sub(earlier.replace(requests).unwrap_or(requests));
        let work =
            [("rdb_bgsave_in_progress", "SAVE"), ("aof_rewrite_in_progress", "AOF"), ("loading", "LOAD")];
        let work = work.iter().filter(|(field, _)| info.number(field) > 0).map(|(_, label)| *label);
        session.output.show(format!(
            "{:<11}{:<8} {:<8}{:<8}{:<19} {:<12}{}\n",
            info.rows("db").map(|db| u128::from(db.number("keys"))).sum::<u128>(),
            human_bytes(info.number("used_memory")),
            info.number("connected_clients"),
            info.number("blocked_clients"),
            format!("{requests} (+{added})"),
            info.number("total_connections_received"),
            Vec::from_iter(work).join("+"),
        ))?;
    }
    Ok(())
}
