//! The pause and the memory of a snapshot of ten million objects.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize};

use tallyheap_workloads::shapes::{OBJECTS, SHAPES};
use tallyheap_workloads::timing::{median, runtime, selected, verdict};

/// Tracks what Rust's allocator holds, which is where a snapshot lies, while `COUNTING` is set.
struct Counted;

static COUNTING: AtomicBool = AtomicBool::new(false);
static LEVEL: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

fn count(change: isize) {
    if COUNTING.load(Relaxed) {
        PEAK.fetch_max(LEVEL.fetch_add(change, Relaxed) + change, Relaxed);
    }
}

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counted {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size().cast_signed());
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size().cast_signed());
        // SAFETY: the caller's promise.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, start: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size.cast_signed() - layout.size().cast_signed());
        // SAFETY: the caller's promise.
        unsafe { System.realloc(start, layout, size) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        count(-layout.size().cast_signed());
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counted = Counted;

pub fn run() {
    for (shape, build) in SHAPES {
        let name = format!("snapshot, {shape}");
        if !selected(&name) {
            continue;
        }
        let rt = runtime(2);
        let (pause, memory) = rt.run(|t| {
            build(t);
            let pause =
                median((0..7).map(|_| rt.snapshot().pause().as_secs_f64() * 1e9 / OBJECTS as f64));
            [&LEVEL, &PEAK].into_iter().for_each(|figure| figure.store(0, Relaxed));
            COUNTING.store(true, Relaxed);
            let snapshot = rt.snapshot();
            snapshot.write_to(std::io::sink()).expect("a sink takes all");
            COUNTING.store(false, Relaxed);
            (pause, PEAK.load(Relaxed) as f64 / snapshot.held().get() as f64)
        });
        let verdicts = [verdict(pause, Some(10.0)), verdict(memory, Some(0.5))];
        println!(
            "{name:44} {pause:>7.2} ns {}   {memory:.2} of the heap {}",
            verdicts[0], verdicts[1]
        );
    }
}
