//! The global allocator, which keeps count for `used_memory`.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, AtomicU64, Ordering::Relaxed};
use std::time::UNIX_EPOCH;

use mimalloc::sys;
use rustix::thread::{disable_transparent_huge_pages, transparent_huge_pages_are_disabled};

pub const NAME: &str = "mimalloc";

/// A thread reports its balance once it has moved this far, which bounds the error of the total.
const REPORT_BYTES: usize = 16 * 1024;
/// A thread that checks the total against a limit reports sooner.
const CHECKED_REPORT_BYTES: usize = 2 * 1024;

/// Growth by this much ends a pause of huge pages.
const RESUME_BYTES: usize = 4 << 20;
const NOT_PAUSED: isize = isize::MAX;

static RESUME_HUGE_PAGES_AT: AtomicIsize = AtomicIsize::new(NOT_PAUSED);
static ALLOCATED: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);
static PEAK_UNIX_SECONDS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static UNREPORTED: Cell<isize> = const { Cell::new(0) };
}

/// The bytes allocated now, and the most there have been.
pub fn usage() -> (usize, usize) {
    report(UNREPORTED.take());
    (ALLOCATED.load(Relaxed).max(0) as usize, PEAK.load(Relaxed) as usize)
}

/// Unlike [`usage`], this seldom writes to the shared total.
pub fn allocated_bytes() -> usize {
    if UNREPORTED.get().unsigned_abs() >= CHECKED_REPORT_BYTES {
        report(UNREPORTED.take());
    }
    ALLOCATED.load(Relaxed).max(0) as usize
}

#[inline]
fn count(change: isize) {
    let balance = UNREPORTED.get() + change;
    if balance.unsigned_abs() < REPORT_BYTES {
        UNREPORTED.set(balance);
    } else {
        UNREPORTED.set(0);
        report(balance);
    }
}

#[cold]
fn report(balance: isize) {
    let total = ALLOCATED.fetch_add(balance, Relaxed) + balance;
    if PEAK.fetch_max(total, Relaxed) < total {
        PEAK_UNIX_SECONDS.store(UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(), Relaxed);
    }
    if total > RESUME_HUGE_PAGES_AT.load(Relaxed) {
        RESUME_HUGE_PAGES_AT.store(NOT_PAUSED, Relaxed);
        _ = disable_transparent_huge_pages(false);
    }
}

/// Makes no new huge pages until use grows. The kernel would otherwise build one around every small page that is
/// left in use, and so take back the memory that has been released.
pub fn pause_huge_pages() {
    let is_paused = RESUME_HUGE_PAGES_AT.load(Relaxed) != NOT_PAUSED;
    // A process that was started without them must not get them when the pause ends.
    if is_paused || transparent_huge_pages_are_disabled() == Ok(false) {
        _ = disable_transparent_huge_pages(true);
        RESUME_HUGE_PAGES_AT.store((allocated_bytes() + RESUME_BYTES) as isize, Relaxed);
    }
}

pub fn peak_unix_seconds() -> u64 {
    PEAK_UNIX_SECONDS.load(Relaxed)
}

/// Gives the calling thread's empty pages back to the allocator's common pool.
pub fn release_own_pages() {
    mimalloc::collect(false);
}

/// Left to itself, the allocator releases memory on whichever thread is busy, and never once all are idle.
pub fn release_only_on_request() {
    const DAY_MS: std::ffi::c_long = 24 * 3600 * 1000;
    mimalloc::option_set(sys::mi_option_purge_delay, DAY_MS);
}

/// Left to itself, the allocator releases only whole huge pages.
pub fn release_small_pages_too() {
    const ALLOW_AND_SPLIT: std::ffi::c_long = 1;
    // SAFETY: it stores a number, in an option that exists.
    unsafe { sys::mi_option_set_default(sys::mi_option_allow_thp, ALLOW_AND_SPLIT) }
}

/// Gives the pool's free memory back to the system.
pub fn release_free_memory() {
    mimalloc::collect(true);
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// mimalloc's own Rust wrapper assumes 16, which holds only without the finer size classes that we build it with.
const NATURAL_ALIGNMENT: usize = 8;

// SAFETY: mimalloc is asked for each layout's size and alignment, and counting never allocates.
unsafe impl GlobalAlloc for Counting {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: any size is allowed, and a layout's alignment is a power of two.
        unsafe {
            match layout.align() {
                ..=NATURAL_ALIGNMENT => sys::mi_malloc(layout.size()).cast(),
                align => sys::mi_malloc_aligned(layout.size(), align).cast(),
            }
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: as above.
        unsafe { sys::mi_zalloc_aligned(layout.size(), layout.align()).cast() }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller promises that the block came from here.
        unsafe { sys::mi_free(block.cast()) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        count(new_size as isize - layout.size() as isize);
        // SAFETY: as above.
        unsafe { sys::mi_realloc_aligned(block.cast(), new_size, layout.align()).cast() }
    }
}
