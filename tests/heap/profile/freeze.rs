//! A profile covers every heap, wherever it is, and no processor can hang it.

use std::thread;

use tallyheap::Task;

use super::{Recorded, procs, record};
use crate::support::*;

/// One branch holds a list and `waits`, while the other grows the heap.
fn grow_beside(waits: impl Sync + Fn(&Task, &Flag)) -> Recorded {
    record(procs(2), false, |rt| {
        let (ready, done) = (Flag::default(), Flag::default());
        rt.run(|t| {
            let grows = |t: &Task| {
                assert!(ready.wait(t, PATIENCE));
                t.alloc_str(&pattern(4 * MIB));
                rt.stop_recording().unwrap();
                done.set();
            };
            let holds = |t: &Task| {
                let held = list(t, 1000);
                ready.set();
                waits(t, &done);
                assert_list(held, 1000);
            };
            t.join(grows, holds);
        });
    })
}

fn spin(done: &Flag, mut between: impl FnMut()) {
    while !done.is_set() {
        between();
        thread::yield_now();
    }
}

#[test]
fn a_processor_that_spins_is_named_and_left_out() {
    let recorded = grow_beside(|_, done| spin(done, || ()));
    let absent: Vec<_> = recorded.peak().absent.iter().map(|absent| absent.bytes).collect();
    assert_eq!((absent, recorded.peak().held), (vec![1000 * LINK], slice_bytes(4 * MIB)));
}

#[test]
fn one_that_polls_or_says_that_it_blocks_is_counted() {
    let other = runtime(1);
    for recorded in [
        grow_beside(|t, done| spin(done, || t.poll())),
        grow_beside(|t, done| t.blocking(|| spin(done, || ()))),
        grow_beside(|_, done| other.run(|_| spin(done, || ()))),
    ] {
        assert_eq!(recorded.type_at_peak("Link"), 1000 * LINK);
    }
}

#[test]
fn idle_finished_and_suspended_heaps_are_counted() {
    let recorded = record(procs(2), true, |rt| {
        let _idle = rt.persistent(|t| t.keep(list(t, 100)));
        let finished = Flag::default();
        rt.run(|t| {
            par_apart(
                rt,
                t,
                |t| {
                    assert!(finished.wait(t, PATIENCE));
                    list(t, 20);
                    t.blocking(|| rt.run(|t| _ = t.alloc_str(&pattern(MIB))));
                    t.keep(())
                },
                |t| t.keep((list(t, 3), finished.set())),
            );
        });
    });
    assert_eq!(recorded.peak().held, 123 * LINK + slice_bytes(MIB));
}

#[test]
fn a_task_cannot_act_while_it_blocks_and_can_after_a_panic_there() {
    runtime(1).run(|t| {
        let smuggled = send_wrapper::SendWrapper::new(t);
        assert_panics("suspended", || t.blocking(move || _ = smuggled.alloc(1u8)));
        assert_list(list(t, 10), 10);
    });
}
