//! A profile covers every heap, wherever it is, and no processor can hang it.

use std::thread;

use tallyheap::{Gc, Task};

use super::{Recorded, Scratch, procs, record};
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

/// The processor that frees the state's objects has missed the start of the recording.
#[test]
fn a_late_processor_joins_the_recording_before_it_calls_a_state() {
    let (rt, scratch) = (procs(2).build().unwrap(), Scratch::new());
    let (state, is_busy, is_filled) =
        (rt.persistent(|t| t.keep(list(t, 0))), Flag::default(), Flag::default());
    thread::scope(|threads| {
        threads.spawn(|| {
            rt.run(|_| {
                is_busy.set();
                spin(&is_filled, || ());
                state.update(|t, data| (t.collect_next(), t.keep(data.filter(|_| false))).1);
            });
        });
        spin(&is_busy, || ());
        rt.start_recording(scratch.recorder(true).trace(true)).unwrap();
        state.update(|t, _| t.keep(list(t, 10)));
        is_filled.set();
    });
    rt.stop_recording().unwrap();
    let replay = Recorded::read(&scratch.path).replay();
    assert_eq!((replay.born, replay.alive.len()), (10 * LINK, 0));
}

/// A walk loads a slot's value onto the stack, and the caller's is too small for this one.
#[test]
fn the_last_profile_does_not_depend_on_the_stack_of_the_thread_that_stops() {
    const WIDTH: usize = 100_000;
    let (rt, scratch) = (procs(1).build().unwrap(), Scratch::new());
    rt.start_recording(scratch.recorder(true)).unwrap();
    let _state = rt.persistent(|t| t.keep(t.new_ref([None::<Gc<u64>>; WIDTH])));
    thread::scope(|threads| {
        let small = thread::Builder::new().stack_size(128 * KIB);
        small.spawn_scoped(threads, || rt.stop_recording().unwrap()).unwrap();
    });
    assert_eq!(Recorded::read(&scratch.path).peak().retainers.held, object_bytes(8 * WIDTH));
}
