//! Allocating, and reading the count.

use std::hint::black_box;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use bumpalo::Bump;
use tallyheap::Task;
use tallyheap_workloads::timing::{Bench, runtime};

const OBJECTS: u64 = 20_000_000;

/// Both sides write 24 bytes an object; one of our words is the header.
#[inline(never)]
fn our_batch(t: &Task, objects: u64) {
    for i in 0..objects {
        black_box(t.alloc([i, i]));
    }
}

#[inline(never)]
fn bumpalo_batch(bump: &Bump, objects: u64) {
    for i in 0..objects {
        black_box(bump.alloc([7, i, i]));
    }
}

pub fn run() {
    let rt = runtime(1);
    // Memory is freed after each batch. The small ones stay in one chunk; the large cross many.
    for batch in [1000, 100_000] {
        let name = &format!("allocation, batches of {batch}");
        let ours = || {
            let before = rt.bytes_allocated();
            rt.run(|t| {
                for _ in 0..OBJECTS / batch {
                    t.scope(|t| {
                        our_batch(t, batch);
                        t.keep(())
                    });
                }
            });
            (rt.bytes_allocated() - before).get()
        };
        let mut bump = Bump::new();
        let peer = || {
            for _ in 0..OBJECTS / batch {
                bumpalo_batch(&bump, batch);
                bump.reset();
            }
            OBJECTS * 24
        };
        Bench { name, operations: OBJECTS, rounds: 21, target: Some(1.1) }
            .against(ours, "bumpalo", peer);
    }

    let rt = runtime(2);
    let bench = |name| Bench { name, operations: 1_000_000, rounds: 21, target: Some(10.0) };
    let read_one =
        || (0..1_000_000).for_each(|_| _ = black_box(black_box(&rt).bytes_allocated_of_proc(0)));
    let read_all = || (0..1_000_000).for_each(|_| _ = black_box(black_box(&rt).bytes_allocated()));
    bench("counter read, one processor").alone(read_one);
    bench("counter read, total of 2").alone(read_all);
    let stop = AtomicBool::new(false);
    thread::scope(|threads| {
        threads.spawn(|| {
            rt.run(|t| {
                while !stop.load(Relaxed) {
                    t.scope(|t| {
                        our_batch(t, 1000);
                        t.keep(())
                    });
                }
            });
        });
        // No target: each read has to fetch a cache line that the other core keeps writing.
        Bench { target: None, ..bench("counter read, total while a task allocates") }
            .alone(read_all);
        stop.store(true, Relaxed);
    });
}
