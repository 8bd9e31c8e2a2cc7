//! The thread that frees what would hold up a shard, and gives free memory back to the system.

use std::io;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use slotwise_engine::Garbage;

use crate::allocator;

const INTERVAL: Duration = Duration::from_millis(200);
/// While memory use keeps moving, free memory is likely to be wanted again, so it goes back less often.
const BUSY_INTERVAL: Duration = Duration::from_secs(2);
const SETTLED_BYTES: usize = 1 << 20;
/// Use that is less far below its peak has left few gaps.
const SHRUNK_BYTES: usize = 16 << 20;

pub fn start() -> io::Result<Sender<Garbage>> {
    let (sender, garbage) = crossbeam_channel::unbounded();
    allocator::release_only_on_request();
    allocator::release_small_pages_too();
    std::thread::Builder::new().name("reclaimer".into()).spawn(move || run(&garbage))?;
    Ok(sender)
}

fn run(garbage: &Receiver<Garbage>) {
    let (mut last_usage, mut last_release, mut next_check) = (0, Instant::now(), Instant::now());
    while garbage.recv_deadline(next_check).err() != Some(RecvTimeoutError::Disconnected) {
        if Instant::now() < next_check {
            continue;
        }
        let (usage, peak) = allocator::usage();
        if usage < last_usage + SETTLED_BYTES && usage + SHRUNK_BYTES.max(peak / 8) < peak {
            allocator::pause_huge_pages();
        }
        let settled = usage.abs_diff(std::mem::replace(&mut last_usage, usage)) < SETTLED_BYTES;
        if settled || last_release.elapsed() >= BUSY_INTERVAL {
            allocator::release_free_memory();
            last_release = Instant::now();
        }
        next_check = Instant::now() + INTERVAL;
    }
}
