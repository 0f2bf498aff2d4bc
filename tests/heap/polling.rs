//! A thread that reads the counters while processors refill, steal, collect and stop.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};
use std::thread;

use tallyheap::{Runtime, Task};

use crate::support::*;

/// The program's own tally. The true count always lies between these two.
#[derive(Default)]
struct Bounds {
    finished: AtomicU64,
    begun: AtomicU64,
}

impl Bounds {
    fn around<R>(&self, bytes: u64, allocate: impl FnOnce() -> R) -> R {
        self.begun.fetch_add(bytes, Relaxed);
        // Whoever sees the counter move sees `begun` too; pairs with the fence in `read`.
        fence(Release);
        let result = allocate();
        // Pairs with the Acquire load in `read`.
        self.finished.fetch_add(bytes, Release);
        result
    }

    #[track_caller]
    fn read(&self, counter: impl FnOnce() -> u64) -> u64 {
        let least = self.finished.load(Acquire);
        let count = counter();
        fence(Acquire);
        let most = self.begun.load(Relaxed);
        assert!((least..=most).contains(&count), "{count} is not in {least}..={most}");
        count
    }
}

/// Forks down to leaves that rewind, switch chunks, take large ones and leave survivors.
fn churn<'h>(t: &'h Task, bounds: &Bounds, text: &str, depth: u32) -> List<'h> {
    if depth == 0 {
        t.scope(|t| t.keep(bounds.around(3 * LINK, || list(t, 3).is_some())));
        bounds.around(slice_bytes(text.len()), || t.alloc_str(text));
        return bounds.around(100 * LINK, || list(t, 100));
    }
    let (left, right) = t.par(
        |t| t.keep(churn(t, bounds, text, depth - 1)),
        |t| t.keep(churn(t, bounds, &text[7..], depth - 1)),
    );
    assert_list(left, 100);
    right
}

/// Takes readings until `stop`, and counts in `changes` those that differ from the last.
fn poll(rt: &Runtime, bounds: &Bounds, changes: &AtomicU64, stop: &Flag) {
    let mut last_total = 0;
    let mut last = rt.stats();
    while !stop.is_set() {
        let total = bounds.read(|| rt.bytes_allocated().get());
        assert!(total >= last_total, "the total fell from {last_total} to {total}");
        changes.fetch_add(u64::from(total > last_total), Relaxed);
        last_total = total;

        let mut now = None;
        bounds.read(|| now.insert(rt.stats()).allocated.get());
        let now = now.unwrap();
        assert!(now.reclaimed <= now.allocated, "held is negative:\n{now}");
        assert_eq!(now.held + now.reclaimed, now.allocated);
        for (proc, (now, last)) in now.procs.iter().zip(&last.procs).enumerate() {
            assert!(now.allocated >= last.allocated && now.reclaimed >= last.reclaimed);
            assert!(rt.bytes_allocated_of_proc(proc).unwrap() >= now.allocated);
        }
        last = now;
    }
}

#[test]
fn a_poller_sees_no_dip_no_overshoot_and_no_negative_held() {
    for procs in PROCS {
        let rt = small_chunks(procs).build().unwrap();
        let (bounds, changes, stop) = (Bounds::default(), AtomicU64::new(0), Flag::default());
        let text = pattern(SMALL_CHUNK / 2 + 16);
        thread::scope(|threads| {
            let (rt, bounds, changes, text) = (&rt, &bounds, &changes, &text);
            let poller = threads.spawn(|| poll(rt, bounds, changes, &stop));
            let program = threads.spawn(move || {
                // A busy machine may seldom run the poller, so go on until it has seen enough.
                let mut runs = 0;
                while !poller.is_finished() && (runs < 30 || changes.load(Relaxed) < 100) {
                    rt.run(|t| {
                        par_apart(
                            rt,
                            t,
                            |t| t.keep(churn(t, bounds, text, 8)),
                            |t| t.keep(churn(t, bounds, text, 8)),
                        );
                    });
                    runs += 1;
                }
                poller
            });
            let poller = program.join();
            stop.set();
            poller.unwrap().join().unwrap();
        });
        assert!(assert_books(&rt, bounds.finished.into_inner()).collections > 0);
    }
}
