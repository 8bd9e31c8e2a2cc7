//! DEBUG PANIC, which shows what a bug leaves in the log.

use std::sync::atomic::Ordering::Relaxed;

use slotwise_commands::{Args, Error, Outcome};

use super::Call;

const MESSAGE: &str = "DEBUG asked for a panic";

struct PanicsWhenFreed;

impl Drop for PanicsWhenFreed {
    fn drop(&mut self) {
        panic!("{MESSAGE}");
    }
}

/// On the core that runs the command, or on the thread that it names.
pub(super) fn panic(call: &mut Call, args: &mut Args) -> Outcome {
    match args.word().as_deref() {
        None => panic!("{MESSAGE}"),
        Some(b"RECLAIMER") => call.engine.host.discard(Box::new(PanicsWhenFreed)),
        Some(b"KEEPER") => call.engine.persistence.keeper_must_panic.store(true, Relaxed),
        Some(_) => return Err(Error::new("ERR DEBUG PANIC takes KEEPER, RECLAIMER or nothing")),
    }
    Ok(())
}
