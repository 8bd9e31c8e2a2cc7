//! The Memory section.

use std::sync::atomic::Ordering::Relaxed;

use slotwise_script::Purpose as Lua;

use super::{Fields, Sources};
use crate::scripting::Scripts;

pub(super) fn memory(Sources { call, process }: &mut Sources, out: &mut Fields) {
    let (used, resident) = (process.allocated_bytes, process.resident_bytes);
    let ratio = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
    out.add_bytes("used_memory", used);
    out.add_bytes("used_memory_rss", resident);
    out.add_bytes("used_memory_peak", process.peak_allocated_bytes);
    out.add("used_memory_peak_perc", format!("{:.2}%", 100.0 * ratio(used, process.peak_allocated_bytes)));
    out.add("used_memory_peak_time", process.peak_unix_seconds);
    out.add("used_memory_startup", process.startup_bytes);
    let scripts = &call.engine.scripts;
    let sources = scripts.cache.usage().1 + scripts.libraries().size_bytes();
    let overhead = (process.startup_bytes + call.engine.client_bytes() + sources).min(used);
    let (dataset, growth) = (used - overhead, used.saturating_sub(process.startup_bytes));
    out.add("used_memory_overhead", overhead);
    out.add("used_memory_dataset", dataset);
    out.add("used_memory_dataset_perc", format!("{:.2}%", 100.0 * ratio(dataset, growth)));
    out.add("allocator_allocated", used);
    out.add("allocator_resident", process.anonymous_bytes);
    out.add("rss_overhead_ratio", format!("{:.2}", ratio(resident, process.anonymous_bytes)));
    out.add("rss_overhead_bytes", resident - process.anonymous_bytes);
    out.add_bytes("total_system_memory", process.system_memory_bytes);
    scripts_memory(&call.engine.scripts, out);
    let (config, discarded) = (call.engine.config(), &call.engine.memory.discarded);
    out.add_bytes("maxmemory", config.maxmemory);
    out.add("maxmemory_policy", config.maxmemory_policy.name());
    out.add("mem_clients_normal", call.engine.client_bytes());
    let replication = &call.engine.replication;
    let (backlog, excess) = (
        replication.feed().source.backlog().map_or(0, |(_, len)| len),
        replication.excess_bytes.load(Relaxed),
    );
    out.add("mem_replication_backlog", backlog.min(config.repl_backlog_size));
    out.add("mem_total_replication_buffers", backlog.min(config.repl_backlog_size) + excess);
    out.add("mem_clients_slaves", excess);
    out.add("mem_not_counted_for_evict", discarded.pending_bytes.load(Relaxed) + excess);
    out.add("active_defrag_running", u8::from(call.engine.memory.defragmenter.is_running()));
    out.add("lazyfree_pending_objects", discarded.pending_values.load(Relaxed));
    out.add("lazyfreed_objects", discarded.freed_values.load(Relaxed));
    out.add("mem_fragmentation_ratio", format!("{:.2}", ratio(resident, used)));
    out.add("mem_fragmentation_bytes", resident as i64 - used as i64);
    out.add("mem_allocator", process.allocator);
}

fn scripts_memory(scripts: &Scripts, out: &mut Fields) {
    let [scripts_vm, functions_vm] =
        [Lua::Scripts, Lua::Functions].map(|purpose| scripts.machines.used_bytes(purpose));
    let ((script_count, script_bytes), libraries) = (scripts.cache.usage(), scripts.libraries());
    out.add_bytes("used_memory_lua", scripts_vm);
    out.add("used_memory_vm_eval", scripts_vm);
    out.add("used_memory_scripts_eval", script_bytes);
    out.add("number_of_cached_scripts", script_count);
    out.add("number_of_functions", libraries.function_count());
    out.add("number_of_libraries", libraries.iter().len());
    out.add("used_memory_vm_functions", functions_vm);
    out.add_bytes("used_memory_vm_total", scripts_vm + functions_vm);
    out.add("used_memory_functions", libraries.size_bytes());
    out.add_bytes("used_memory_scripts", script_bytes + libraries.size_bytes());
}
