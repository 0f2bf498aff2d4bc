//! The levels and peaks in `stats()`, and its table.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use tallyheap::{Stats, Task, Usage};

use crate::support::*;

/// On one processor nothing moves while the task reads, so no reading is retried here.
#[test]
fn the_equations_hold_at_every_point_of_a_sequential_run() {
    for rt in plain_and_stressed(1) {
        let check = || equations(&rt.stats()).unwrap();
        let large = pattern(100_000);
        check();
        rt.run(|t| {
            t.iterate((0u64, list(t, 0)), |t, (step, kept)| {
                check();
                t.scope(|t| t.keep(list(t, 200 * step).is_some()));
                check();
                t.par(|t| t.keep(t.alloc_str(&large)), |t| t.keep(t.alloc(0u128)));
                check();
                let kept = Some(t.alloc(Link { value: step, next: kept }));
                t.keep(if step == 49 { Break(kept) } else { Continue((step + 1, kept)) })
            });
            check();
        });
        let step = slice_bytes(large.len()) + object_bytes(16) + LINK;
        assert!(assert_books(&rt, 50 * step + 200 * (0..50).sum::<u64>() * LINK).collections > 0);
    }
}

#[test]
fn a_stolen_branchs_bytes_are_held_by_its_owner_after_the_join() {
    let rt = runtime(2);
    rt.run(|t| {
        par_apart(&rt, t, |t| t.keep(list(t, 10)), |t| t.keep(list(t, 9000)));
        let stats = eventually(|| {
            let stats = rt.stats();
            equations(&stats).map(|()| stats)
        });
        let (owner, thief) = (stats.procs[t.proc()], stats.procs[1 - t.proc()]);
        assert_eq!([owner.held, thief.held].map(u64::from), [9010 * LINK, 0]);
        assert_eq!([owner.peak_held, thief.peak_held].map(u64::from), [9010 * LINK, 9000 * LINK]);
    });
    assert_eq!(assert_books(&rt, 9010 * LINK).peak_held.get(), 9010 * LINK);
}

#[test]
fn peak_held_is_exact_on_one_processor() {
    for rt in plain_and_stressed(1) {
        let assert_peak = |bytes| {
            let stats = rt.stats();
            assert_eq!([stats.peak_held, stats.procs[0].peak_held].map(u64::from), [bytes; 2]);
        };
        rt.run(|t| {
            list(t, 2);
            // The first three stay inside the open chunk, where no slow path sees them.
            for (len, peak) in [(10, 12), (5, 12), (11, 13), (9000, 9002), (8999, 9002)] {
                t.scope(|t| t.keep(list(t, len).is_some()));
                assert_peak(peak * LINK);
            }
            t.scope(|t| {
                litter(t);
                t.keep(list(t, 100))
            });
            assert_peak(102 * LINK + LITTER);
        });
        rt.run(|t| assert_list(list(t, 1), 1));
        assert_peak(102 * LINK + LITTER);
    }
}

/// What is wrong with a reading that was taken after `earlier`, if anything.
fn disorder(earlier: &Stats, now: &Stats) -> Option<String> {
    let peaks = |u: &Usage| {
        [u.peak_held, u.peak_live, u.peak_waste, u.peak_heap_size, u.peak_metadata, u.peak_mapped]
    };
    let is_sound = |(then, now): (&Usage, &Usage)| {
        now.live <= now.held
            && now.held <= now.heap_size.min(now.peak_held)
            && then.reclaimed <= now.reclaimed
            && peaks(then).iter().zip(peaks(now)).all(|(&then, now)| then <= now)
    };
    let mut pairs = earlier.procs.iter().zip(&now.procs).chain([(&earlier.total, &now.total)]);
    let is_sound = pairs.all(is_sound) && now.held + now.reclaimed == now.allocated;
    (!is_sound).then(|| format!("{earlier}\nwas followed by\n{now}"))
}

/// Polls the statistics while `work` is repeated.
fn poll_during(rt: &tallyheap::Runtime, work: impl Sync + Fn(&Task)) {
    let is_done = AtomicBool::new(false);
    let problem = thread::scope(|threads| {
        threads.spawn(|| {
            while !is_done.load(Relaxed) {
                rt.run(|t| work(t));
            }
        });
        let (mut last, mut readings, mut problem) = (rt.stats(), 0, None);
        while problem.is_none() && (readings < 100_000 || last.allocated.get() < 200 * MIB as u64) {
            let now = rt.stats();
            (problem, last, readings) = (disorder(&last, &now), now, readings + 1);
        }
        is_done.store(true, Relaxed);
        problem
    });
    assert!(problem.is_none(), "{}", problem.unwrap_or_default());
}

#[test]
fn readings_under_load_are_ordered_and_their_peaks_never_fall() {
    let large = pattern(200_000);
    poll_during(&runtime(2), |t| {
        t.par_for(0..64, |t, i| {
            t.scope(|t| {
                t.collect_next();
                t.keep((list(t, 100 * i as u64), t.alloc_str(&large)))
            });
        });
    });
}

#[test]
fn readings_under_load_leave_the_peak_exact() {
    let rt = runtime(1);
    poll_during(&rt, |t| (0..10_000).for_each(|_| _ = t.scope(|t| t.keep(list(t, 10).is_some()))));
    let stats = rt.stats();
    assert_eq!([stats.peak_held, stats.procs[0].peak_held].map(u64::from), [10 * LINK; 2]);
}

#[test]
fn the_table_shows_the_total_and_every_processor() {
    let rt = runtime(5);
    let busy = rt.run(|t| {
        list(t, 10);
        t.proc()
    });
    let table = assert_books(&rt, 240).to_string();
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let cells = |label: &str| {
        let rows: Vec<_> = table.lines().filter_map(|line| line.strip_prefix(label)).collect();
        words(&rows.concat())
    };
    let titles: Vec<_> = table.lines().filter(|line| line.contains("proc")).map(words).collect();
    assert_eq!(titles, ["total proc 0 proc 1 proc 2", "proc 3 proc 4"]);
    let mut allocated = ["240 B", "0 B", "0 B", "0 B", "0 B", "0 B"];
    allocated[1 + busy] = "240 B";
    assert_eq!(cells("allocated"), allocated.join(" "));
    assert_eq!(cells("reclaimed"), allocated.join(" "));
    assert_eq!(cells("held"), ["0 B"; 6].join(" "));
    assert_eq!(cells("collections"), ["0"; 6].join(" "));
    for block in table.split("\n\n") {
        let width = block.lines().next().unwrap().len();
        assert!(width <= 100 && block.lines().all(|line| line.len() == width), "{table}");
    }
}

#[test]
fn a_chunk_on_its_way_to_the_pool_is_not_in_the_peak_twice() {
    let rt = runtime(1);
    rt.run(|t| {
        t.iterate(0u32, |t, n| {
            litter(t);
            if n == 20 { t.done(()) } else { t.again(n + 1) }
        })
    });
    // One step's litter, the tails of its chunks, and the tables.
    assert!(rt.stats().procs[0].peak_mapped.get() < LITTER + LITTER / 2, "{}", rt.stats());
}

#[test]
fn a_difference_of_readings_describes_one_collection() {
    let rt = runtime(1);
    let collect = |t: &Task, len| {
        t.scope(|t| {
            litter(t);
            t.collect_next();
            t.keep(list(t, len))
        });
    };
    rt.run(|t| {
        collect(t, 100);
        let before = rt.stats();
        collect(t, 300);
        list(t, 7);
        let after = rt.stats();
        let change = after.since(&before);
        for u in [change.total, change.procs[0]] {
            assert_eq!(u.collections, 1);
            assert_eq!([u.allocated, u.reclaimed].map(u64::from), [LITTER + 307 * LINK, LITTER]);
            assert_eq!([u.condemned, u.survived].map(u64::from), [LITTER + 300 * LINK, 300 * LINK]);
            assert_eq!([u.live, u.held].map(u64::from), [400 * LINK, 407 * LINK]);
        }
        assert_panics("higher counters", || before.since(&after));
        assert_panics("different runtimes", || after.since(&runtime(2).stats()));
    });
    let stats = assert_books(&rt, 2 * LITTER + 407 * LINK);
    assert_eq!([stats.live, stats.peak_live].map(u64::from), [0, 400 * LINK]);
}

#[test]
fn heap_size_and_fragmentation_follow_the_chunks() {
    let rt = small_chunks(1).build().unwrap();
    assert_eq!(rt.stats().fragmentation(), 0.0);
    // Two of these fit in a chunk, and leave a quarter of it.
    let (text, size) = (pattern(1536 - 16), 10 * SMALL_CHUNK as u64);
    rt.run(|t| {
        (0..20).for_each(|_| _ = t.alloc_str(&text));
        let stats = rt.stats();
        assert_eq!([stats.heap_size, stats.peak_heap_size].map(u64::from), [size; 2]);
        assert_eq!(stats.fragmentation(), 9.0 / 40.0);
    });
    let stats = assert_books(&rt, 20 * 1536);
    assert_eq!([stats.heap_size, stats.peak_heap_size].map(u64::from), [0, size]);
}

#[test]
fn the_peak_heap_size_includes_a_collections_copies() {
    let rt = small_chunks(1).build().unwrap();
    rt.run(|t| {
        t.scope(|t| {
            t.collect_next();
            t.keep(list(t, 10_000))
        });
    });
    let peak = assert_books(&rt, 10_000 * LINK).peak_heap_size.get();
    assert_eq!(peak, 2 * 10_000u64.div_ceil(SMALL_CHUNK as u64 / LINK) * SMALL_CHUNK as u64);
}
