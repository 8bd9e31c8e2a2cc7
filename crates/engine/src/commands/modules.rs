//! MODULE, for the clients and tools that ask which modules a server has.

use slotwise_commands::{Args, Outcome};

use super::{Call, Command, Family};
use crate::registry::Run::Local;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family::new("server", "", &[
    Command::container("module").doc("4.0.0", "", "Describes modules, of which none can be loaded."),
    Command::new("module|list", 2, Local(list)).flags("admin noscript").tips("nondeterministic_output_order")
        .doc("4.0.0", "", "Gives an empty list, since there are no modules."),
    Command::help("module|help", "5.0.0"),
]);

fn list(call: &mut Call, _: &mut Args) -> Outcome {
    call.reply.array(0);
    Ok(())
}
