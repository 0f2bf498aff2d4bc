//! Persistent states that no call is using are collected by others.

use std::sync::{Arc, Barrier, Mutex};
use std::thread;

use tallyheap::{Gc, Persistent, Runtime};

use crate::support::*;

/// `count` states, each of which is a counter and a string of `len` bytes, are called in turn.
#[test]
fn an_idle_state_costs_at_most_8_kib_beyond_its_objects() {
    for (count, len, links) in [(1000, 0, 0), (600, 10_000, 0), (600, 100, 2000)] {
        let (rt, text) = (runtime(1), pattern(len));
        let new =
            |_| rt.persistent(|t| t.keep((t.alloc(0u64), t.alloc_str(&text), list(t, links))));
        let states: Vec<_> = (0..count).map(new).collect();
        for state in states.iter().cycle().take(5 * count) {
            state.update(|t, (calls, text, rest)| {
                (list(t, 700), t.keep((t.alloc(*calls + 1), text, rest))).1
            });
        }
        let objects = object_bytes(8) + slice_bytes(len) + links * LINK;
        let (stats, most) = (rt.stats(), count as u64 * (objects + 8 * KIB as u64) + MIB as u64);
        assert!((stats.heap_size + stats.metadata).get() <= most, "over {most}:\n{stats}");
        for state in &states {
            state.read(|_, (calls, kept, rest)| {
                assert_eq!((*calls, &*kept), (5, &*text));
                assert_list(rest, links);
            });
        }
    }
}

#[test]
fn states_with_refs_are_trimmed_while_other_threads_call_them() {
    for rt in [runtime(2), Runtime::builder().procs(2).stress(true).build().unwrap()] {
        let states: Vec<_> =
            (0..100).map(|_| rt.persistent(|t| t.keep(t.new_ref(list(t, 0))))).collect();
        thread::scope(|threads| {
            for stride in [1, 3, 7] {
                let states = &states;
                threads.spawn(move || {
                    for state in states.iter().cycle().step_by(stride).take(500) {
                        state.read(|t, cell| {
                            let next = cell.get(t);
                            let value = next.map_or(0, |link| link.value + 1);
                            t.alloc_str(&pattern(30_000));
                            cell.set(t, Some(t.alloc(Link { value, next })));
                        });
                    }
                });
            }
        });
        for state in &states {
            assert!(state.read(|t, cell| values(cell.get(t)).eq((0..15).rev())));
        }
    }
}

#[test]
fn idle_states_are_collected_before_anything_is_refused() {
    let rt = Runtime::builder().procs(1).heap_limit(32 * MIB as u64).build().unwrap();
    let state = rt.persistent(|t| t.keep(list(t, 500_000)));
    let large = || rt.try_run(|t| t.alloc_slice(std::iter::repeat_n(0u8, 24 * MIB)).len());
    assert!(large().is_err(), "the state's list is alive");
    state.update(|t, data| t.keep(data.filter(|_| false)));
    assert_eq!(large(), Ok(24 * MIB));
}

#[test]
fn an_object_that_nearly_fills_a_chunk_survives_trimming() {
    for chunk in [SMALL_CHUNK, 8 * KIB, DEFAULT_CHUNK] {
        let rt = Runtime::builder().procs(1).chunk_size(chunk).build().unwrap();
        let text = pattern(chunk - 100);
        let state = rt.persistent(|t| (t.alloc(1u64), t.keep(t.alloc_str(&text))).1);
        let before = rt.stats().collections;
        (0..10).for_each(|_| rt.run(litter));
        assert!(rt.stats().collections > before && state.read(|_, kept| *kept == text));
    }
}

/// Adds one to a number, under its lock, when it is dropped.
struct Counted(Arc<Mutex<u64>>);

impl Drop for Counted {
    fn drop(&mut self) {
        *self.0.lock().unwrap() += 1;
    }
}

#[test]
fn an_idle_states_destructors_do_not_run_under_an_unrelated_tasks_lock() {
    let (rt, drops) = (runtime(1), Arc::new(Mutex::new(0)));
    let with_garbage =
        || rt.persistent(|t| (t.alloc_owned(Counted(drops.clone()), 0), t.keep(t.alloc(1u64))).1);

    // Allocation elsewhere has the state collected whole, and the destructor gets a thread.
    let state = with_garbage();
    rt.run(|t| {
        let _lock = drops.lock().unwrap();
        (0..10).for_each(|_| t.scope(|t| t.keep(litter(t))));
        assert_eq!(rt.stats().held.get(), object_bytes(8));
    });
    drop(state);
    assert_eq!(*drops.lock().unwrap(), 1);

    // Other states have it trimmed, and the destructor waits for its next call.
    let state = with_garbage();
    let lock = drops.lock().unwrap();
    let others: Vec<_> = (0..100).map(|_| rt.persistent(|t| t.keep(t.alloc(1u64)))).collect();
    assert_eq!(rt.stats().held.get(), 101 * object_bytes(8));
    drop((lock, others));
    state.read(|_, _| ());
    assert_eq!(*drops.lock().unwrap(), 2);
}

#[test]
fn a_task_can_drop_a_state_whose_destructor_is_waiting_for_its_processor() {
    let rt = runtime(1);
    let inner = rt.persistent(|t| t.keep(t.alloc(1u64)));
    let outer = rt.persistent(|t| (t.alloc_owned(inner, 0), t.keep(t.alloc(2u64))).1);
    rt.run(|t| {
        (0..10).for_each(|_| t.scope(|t| t.keep(litter(t))));
        assert_eq!(rt.stats().held.get(), 2 * object_bytes(8));
        drop(outer);
    });
    eventually(|| {
        (rt.stats().held.get() == 0).then_some(()).ok_or("the inner state is left".into())
    });
}

#[test]
fn two_idle_states_destructors_can_drop_each_others_state() {
    type Shared = Arc<Mutex<Option<Persistent<Gc<'static, u64>>>>>;
    struct DropsOther(
        Shared,
        Arc<Barrier>,
        #[expect(dead_code, reason = "it counts the drop")] Counted,
    );
    impl Drop for DropsOther {
        fn drop(&mut self) {
            self.1.wait();
            drop(self.0.lock().unwrap().take());
        }
    }
    let (rt, drops, start) = (runtime(1), Arc::new(Mutex::new(0)), Arc::new(Barrier::new(3)));
    let states = [Shared::default(), Shared::default()];
    for (own, other) in [(0, 1), (1, 0)] {
        let value = DropsOther(states[other].clone(), start.clone(), Counted(drops.clone()));
        // A state with pointers, so that the dead value waits for a collection.
        let state = rt.persistent(|t| (t.alloc_owned(value, 0), t.keep(t.alloc(1u64))).1);
        *states[own].lock().unwrap() = Some(state);
    }
    (0..10).for_each(|_| rt.run(litter));
    start.wait();
    eventually(|| {
        (*drops.lock().unwrap() == 2).then_some(()).ok_or("they wait for each other".into())
    });
}
