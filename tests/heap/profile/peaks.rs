//! The profile that survives is that of the peak.

use tallyheap_format::Cause;

use super::{Line, Recorded, Scratch, assert_near, at, procs, record, record_with};
use crate::support::*;

#[test]
fn a_spike_between_two_collections_is_found() {
    for exact in [true, false] {
        let spike = Line::new();
        let recorded = record(procs(1), exact, |rt| {
            rt.run(|t| {
                t.iterate((0u64, list(t, 100)), |t, (step, kept)| {
                    if step == 5 {
                        t.scope(|t| {
                            (0..200_000u64).for_each(|i| _ = at(&spike, t.alloc([i; 4])));
                            t.keep(())
                        });
                    }
                    litter(t);
                    if step == 10 { t.done(()) } else { t.again((step + 1, kept)) }
                });
            });
            assert!(rt.stats().collections >= 2);
        });
        assert_eq!(recorded.bytes_at_peak(&spike), 200_000 * object_bytes(32));
        assert_eq!(recorded.peak().held, recorded.totals.total.peak_held);
    }
}

#[test]
fn a_peak_at_the_very_end_is_found_however_small() {
    for len in [1, 1000, 300_000] {
        let recorded = record(procs(1), false, |rt| rt.run(|t| _ = list(t, len)));
        assert_eq!(recorded.type_at_peak("Link"), len * LINK);
        assert_eq!(recorded.peak().retainers.held, len * LINK);
        assert_eq!(recorded.report["peak_held_bytes"], len * LINK);
    }
}

#[test]
fn a_spike_inside_one_chunk_is_found() {
    let recorded = record(procs(1), true, |rt| {
        rt.run(|t| {
            t.alloc(0u64);
            t.scope(|t| t.keep(values(list(t, 100)).count()));
        });
    });
    assert_eq!(recorded.peak().held, object_bytes(8) + 100 * LINK);
}

#[test]
fn sites_that_peak_at_different_times_share_the_one_peak() {
    for exact in [true, false] {
        let [first, second] = [Line::new(), Line::new()];
        let recorded = record(procs(1), exact, |rt| {
            rt.run(|t| {
                for (firsts, seconds) in [(100_000u64, 10_000u64), (30_000, 120_000)] {
                    t.scope(|t| {
                        (0..firsts).for_each(|i| _ = at(&first, t.alloc([i; 3])));
                        (0..seconds).for_each(|i| _ = at(&second, t.alloc([i; 3])));
                        t.keep(())
                    });
                }
            });
        });
        let (first, second) = (recorded.bytes_at_peak(&first), recorded.bytes_at_peak(&second));
        assert_eq!(first + second, 150_000 * object_bytes(24));
        assert_near(first, 30_000 * object_bytes(24), if exact { 0.0 } else { 0.2 });
    }
}

#[test]
fn each_growth_by_the_factor_brings_a_profile() {
    for factor in [1.01, 1.25, 2.0] {
        let builder = small_chunks(1);
        let recorded = record_with(
            builder,
            |recorder| recorder.peak_factor(factor),
            |rt| rt.run(|t| _ = list(t, 40_000)),
        );
        for pair in recorded.profiles.windows(2) {
            let (before, after) = (pair[0].held as f64, pair[1].held as f64);
            assert!(after <= before * factor + SMALL_CHUNK as f64, "{before} then {after}");
            assert!(pair[1].cause != Cause::Growth || after + 1.0 >= before * factor);
        }
        assert!(recorded.profiles.len() > 3);
    }
}

#[test]
fn an_object_that_is_still_being_filled_has_its_type() {
    let scratch = Scratch::new();
    let rt = procs(2).record(scratch.recorder(false)).build().unwrap();
    rt.run(|t| {
        t.tabulate(100_000, |t, i| {
            if i == 0 {
                let so_far = Recorded::read(&scratch.path);
                assert_eq!(so_far.report["complete"], false);
                assert_eq!(so_far.type_at_peak("[Gc<usize>]"), slice_bytes(800_000));
            }
            t.keep(t.alloc(i))
        });
    });
}

#[test]
fn the_heap_at_its_limit_is_on_disk_at_once() {
    let scratch = Scratch::new();
    let rt = procs(1).heap_limit(8 << 20).record(scratch.recorder(false)).build().unwrap();
    rt.try_run(|t| _ = list(t, u64::MAX)).unwrap_err();
    let recorded = Recorded::read(&scratch.path);
    assert_eq!(recorded.peak().cause, Cause::Refusal);
    assert_eq!(recorded.type_at_peak("Link"), rt.bytes_allocated().get());
}

#[test]
fn the_profile_adds_up_to_what_is_mapped() {
    let scratch = Scratch::new();
    let rt = procs(1).record(scratch.recorder(false)).build().unwrap();
    rt.run(|t| {
        let slots = t.new_array(10_000, list(t, 0));
        t.scope(|t| {
            (0..slots.len()).for_each(|i| slots.set(t, i, list(t, 3)));
            rt.stop_recording().unwrap();
            let recorded = Recorded::read(&scratch.path);
            let profile = recorded.peak();
            assert_eq!(profile.held, slice_bytes(80_000) + 30_000 * LINK);
            assert_eq!(profile.mapped, rt.stats().mapped.get());
            let part =
                |name| profile.overheads.iter().find(|part| part.name == name).unwrap().bytes;
            assert!(part("remembered sets") >= 10_000 / 32 * 16 && part("deques") > 0);
            t.keep(())
        });
    });
}

#[test]
fn a_chunk_that_is_refilled_after_a_rewind_is_counted_again() {
    let recorded = record(small_chunks(1), false, |rt| {
        rt.run(|t| {
            t.alloc(0u64);
            t.scope(|t| t.keep(values(list(t, 20_000)).count()));
            (0..50_000u64).for_each(|i| _ = t.alloc(i));
        });
    });
    assert_eq!((recorded.type_at_peak("u64"), recorded.type_at_peak("Link")), (50_001 * 16, 0));
}
