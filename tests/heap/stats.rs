//! The levels and peaks in `stats()`, and its table.

use std::ops::ControlFlow::{Break, Continue};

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
