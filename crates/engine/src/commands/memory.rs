//! The subcommands of MEMORY that concern the whole server.

use slotwise_commands::table::Reach;
use slotwise_commands::{Args, Outcome};

use super::{Call, Command, Family};
use crate::registry::Run::{Local, Ordered};

const REPORT_TIPS: &str = "nondeterministic_output request_policy:all_shards response_policy:special";
/// Smaller differences are within what an empty server and the allocator's caches take.
const NOTABLE_BYTES: usize = 64 << 20;

#[rustfmt::skip]
pub(super) const FAMILY: Family = Family::new("server", "", &[
    Command::new("memory|stats", 2, Ordered(stats)).reach(Reach::Server).tips(REPORT_TIPS)
        .doc("4.0.0", "", "Gives figures on the server's memory."),
    Command::new("memory|doctor", 2, Local(doctor)).tips(REPORT_TIPS)
        .doc("4.0.0", "", "Describes any problem with the server's memory."),
    Command::new("memory|purge", 2, Local(purge)).tips("request_policy:all_shards response_policy:all_succeeded")
        .doc("4.0.0", "", "Gives free memory back to the system now, and starts defragmentation."),
]);

fn stats(call: &mut Call, _: &mut Args) -> Outcome {
    let (process, scripts) = (call.engine.host.process(), &call.engine.scripts);
    let (used, peak, resident) =
        (process.allocated_bytes, process.peak_allocated_bytes, process.resident_bytes);
    let keys: usize = (0..call.engine.db_count).map(|db| call.db.db_stats(db).keys).sum();
    let counts = [
        ("peak.allocated", peak as i64),
        ("total.allocated", used as i64),
        ("lua.caches", scripts.cache.usage().1 as i64),
        ("functions.caches", scripts.libraries().size_bytes() as i64),
        ("keys.count", keys as i64),
        ("keys.bytes-per-key", used.checked_div(keys).unwrap_or(0) as i64),
        ("fragmentation.bytes", resident as i64 - used as i64),
    ];
    let ratios = [("peak.percentage", 100 * used, peak), ("fragmentation", resident, used)];
    call.reply.map(counts.len() + ratios.len());
    for (name, count) in counts {
        call.reply.bulk(name);
        call.reply.integer(count);
    }
    for (name, part, whole) in ratios {
        call.reply.bulk(name);
        call.reply.double(part as f64 / whole.max(1) as f64);
    }
    Ok(())
}

fn doctor(call: &mut Call, _: &mut Args) -> Outcome {
    let process = call.engine.host.process();
    let used = process.allocated_bytes;
    let is_far_above_use = |bytes: usize| bytes > used + NOTABLE_BYTES.max(used / 2);
    let findings = [
        (
            call.engine.is_out_of_memory(),
            "Memory is over maxmemory and the policy leaves no key to evict, so writes are refused.\n",
        ),
        (
            is_far_above_use(process.resident_bytes),
            "Resident memory is far above what is in use. MEMORY PURGE starts defragmentation.\n",
        ),
        (
            is_far_above_use(process.peak_allocated_bytes),
            "Memory use has been far higher than it is now. Plan for the peak.\n",
        ),
    ];
    let report: String = findings.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect();
    call.reply.text(if report.is_empty() { "No memory problem was found.\n" } else { &report });
    Ok(())
}

fn purge(call: &mut Call, _: &mut Args) -> Outcome {
    call.engine.host.release_free_memory();
    call.engine.memory.defragmenter.start();
    call.reply.ok();
    Ok(())
}
