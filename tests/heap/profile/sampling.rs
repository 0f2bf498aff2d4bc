//! Samples are unbiased, and change nothing. Each tolerance is at least six standard deviations.

use super::{Line, assert_near, at, procs, record, record_with};
use crate::support::*;

#[test]
fn alternating_sizes_are_sampled_in_the_ratio_of_their_bytes() {
    // A pair is a quarter of the interval, so a sampler with a fixed stride would see only one.
    let [small, large] = [Line::new(), Line::new()];
    let recorded = record_with(
        procs(1),
        |recorder| recorder.sample_interval(512),
        |rt| {
            rt.run(|t| {
                repeat(t, 200_000, |t, i| {
                    at(&small, t.alloc(i));
                    at(&large, t.alloc([i; 13]));
                });
            });
        },
    );
    assert_near(recorded.total(&small, |site| site.bytes), 200_000 * 16, 0.08);
    assert_near(recorded.total(&large, |site| site.bytes), 200_000 * 112, 0.03);
    assert_near(recorded.total(&large, |site| site.objects), 200_000, 0.03);
    assert!(recorded.total(&small, |site| site.samples) < 10_000);
}

#[test]
fn tiny_objects_after_huge_ones_are_not_missed() {
    let [huge, tiny] = [Line::new(), Line::new()];
    let recorded = record_with(
        procs(1),
        |recorder| recorder.sample_interval(256),
        |rt| {
            let text = "x".repeat(40_000);
            rt.run(|t| {
                repeat(t, 5000, |t, i| {
                    at(&huge, t.alloc_str(&text));
                    (0..4).for_each(|_| _ = at(&tiny, t.alloc(i)));
                });
            });
        },
    );
    assert_eq!(recorded.total(&huge, |site| site.bytes), 5000 * slice_bytes(40_000));
    assert_near(recorded.total(&tiny, |site| site.bytes), 20_000 * 16, 0.18);
}

#[test]
fn the_growing_interval_is_unbiased_too() {
    let line = Line::new();
    let recorded = record(procs(1), false, |rt| {
        rt.run(|t| repeat(t, 1_000_000, |t, i| _ = at(&line, t.alloc([i; 7]))));
    });
    assert_near(recorded.total(&line, |site| site.bytes), 64_000_000, 0.08);
}

#[test]
fn recording_changes_no_count() {
    for (exact, processors) in [(true, 1), (false, 1), (true, 4), (false, 4)] {
        let bytes = tree_bytes(14) + LITTER;
        let recorded = record(procs(processors), exact, |rt| {
            rt.run(|t| {
                litter(t);
                assert_tree(tree(t, 14), 14);
            });
            assert_books(rt, bytes);
        });
        assert_eq!(recorded.report["bytes_allocated"], bytes);
        // Stolen branches collect on the way up, and their profiles can use up the credit that the
        // last tip needs. The factor is then all that is promised.
        let tolerance =
            if processors == 1 { 0.0 } else { 0.2 + (4 * DEFAULT_CHUNK) as f64 / bytes as f64 };
        assert_near(LITTER + recorded.type_at_peak("Tree"), bytes, tolerance);
        let by_site: u64 = recorded.totals.sites.iter().map(|site| site.bytes).sum();
        assert_near(by_site, bytes, if exact { 0.0 } else { 0.1 });
    }
}

#[test]
fn the_profilers_own_memory_is_in_no_figure() {
    let levels = |rt: &tallyheap::Runtime| {
        rt.run(|t| {
            list(t, 100_000);
            let stats = rt.stats();
            [stats.held, stats.metadata, stats.heap_size, stats.mapped]
        })
    };
    record(procs(1), true, |rt| assert_eq!(levels(rt), levels(&runtime(1))));
}
