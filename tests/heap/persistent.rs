//! State that outlives a call.

use std::thread;

use tallyheap::Task;

use crate::support::*;

const WORD: u64 = object_bytes(8);

#[test]
fn a_million_updates_run_in_flat_memory() {
    const UPDATES: u64 = 1_000_000;
    let rt = runtime(1);
    let state = rt.persistent(|t| t.keep((t.alloc([0u64; 8]), t.new_ref(list(t, 0)))));
    // From inside the runtime, a call need not wake another thread.
    rt.run(|_| {
        for _ in 0..UPDATES {
            state.update(|t, (count, slot)| {
                slot.set(t, list(t, 2));
                t.keep((t.alloc(count.map(|n| n + 1)), slot))
            });
        }
    });
    state.read(|t, (count, slot)| {
        assert_eq!(*count, [UPDATES; 8]);
        assert_list(slot.get(t), 2);
    });
    drop(state);
    assert_flat(&assert_books(&rt, (UPDATES + 1) * object_bytes(64) + WORD + UPDATES * 2 * LINK));
}

#[test]
fn a_panic_leaves_the_old_state_and_the_new_writes() {
    for rt in plain_and_stressed(2) {
        let state = rt.persistent(|t| t.keep((list(t, 3), t.new_ref(list(t, 0)))));
        assert_panics("failed", || {
            state.update(|t, (_, slot)| {
                slot.set(t, list(t, 5));
                litter(t);
                panic!("failed")
            });
        });
        assert_panics("no state", || rt.persistent::<()>(|t| panic!("no state {}", t.alloc(1u64))));
        state.read(|t, (kept, slot)| {
            litter(t);
            assert_list(kept, 3);
            assert_list(slot.get(t), 5);
        });
        drop(state);
        assert_usable(&rt, 8 * LINK + 2 * WORD + 2 * LITTER);
    }
}

#[test]
fn calls_from_several_threads_take_turns_and_may_fork() {
    for rt in PROCS.into_iter().flat_map(plain_and_stressed) {
        let state = rt.persistent(|t| t.keep((400u64, list(t, 0), tree(t, 2))));
        let push = || {
            state.update(|t, (left, next, old)| {
                assert_tree(old, 2);
                t.keep((left - 1, Some(t.alloc(Link { value: left - 1, next })), tree(t, 2)))
            });
        };
        thread::scope(|threads| {
            for _ in 0..4 {
                threads.spawn(|| (0..100).for_each(|_| push()));
            }
        });
        state.read(|_, (_, kept, _)| assert_list(kept, 400));
        drop(state);
        assert_books(&rt, 400 * LINK + 401 * tree_bytes(2));
    }
}

#[test]
fn a_call_inside_a_call_on_the_same_state_is_a_harmless_panic() {
    for rt in plain_and_stressed(2) {
        let [state, other] = [3, 4].map(|len| rt.persistent(|t| t.keep(list(t, len))));
        let message = "inside one of its own calls";
        state.read(|_, kept| {
            assert_panics(message, || state.read(|_, _| ()));
            assert_panics(message, || rt.run(|_| state.update(|t, _| t.keep(list(t, 9)))));
            other.read(|_, kept| assert_list(kept, 4));
            assert_list(kept, 3);
        });
        state.read(|_, kept| assert_list(kept, 3));
        drop((state, other));
        assert_usable(&rt, 7 * LINK);
    }
}

#[test]
fn a_call_from_a_stolen_branch_of_a_call_is_a_harmless_panic() {
    let (sender, receiver) = std::sync::mpsc::channel();
    // On a thread of its own, so that a deadlock is a failure and not a hang.
    thread::spawn(move || {
        let rt = runtime(2);
        let state = rt.persistent(|t| t.keep(1u64));
        assert_panics("inside one of its own calls", || {
            state.read(|t, _| par_apart(&rt, t, |t| t.keep(()), |t| t.keep(state.read(|_, n| n))))
        });
        sender.send(state.read(|_, n| n)).unwrap();
    });
    assert_eq!(receiver.recv_timeout(PATIENCE), Ok(1));
}

#[test]
fn a_state_outlives_the_handle_of_its_runtime() {
    for rt in plain_and_stressed(2) {
        let state = rt.persistent(|t| t.keep(tree(t, 3)));
        drop(rt);
        assert_eq!(state.update_with(|t, old| (t.keep(tree(t, 5)), (assert_tree(old, 3), 7).1)), 7);
        state.read(|_, kept| assert_tree(kept, 5));
    }
}

#[test]
fn an_object_of_another_run_is_refused() {
    for rt in plain_and_stressed(2) {
        let state = rt.persistent(|t| t.keep(t.new_ref(list(t, 2))));
        rt.run(|t| {
            let foreign = list(t, 1);
            state.read(|t, slot| {
                let refuse = |t: &Task| {
                    let message = "cannot hold an object of another run";
                    for value in [foreign, Some(t.alloc(Link { value: 9, next: foreign }))] {
                        assert_panics(message, || slot.set(t, value));
                        assert_panics(message, || slot.compare_exchange(t, slot.get(t), value));
                        assert_panics(message, || t.new_ref(value));
                        assert_panics(message, || t.new_array(2, value));
                    }
                };
                refuse(t);
                par_apart(&rt, t, |t| t.keep(()), |t| (refuse(t), t.keep(())).1);
            });
        });
        state.read(|t, slot| assert_list(slot.get(t), 2));
        drop(state);
        assert_usable(&rt, WORD + 5 * LINK);
    }
}

#[test]
fn an_object_of_another_run_is_refused_by_a_ref_made_in_the_same_call() {
    for rt in plain_and_stressed(1) {
        let state = rt.persistent(|t| t.keep(t.new_ref(list(t, 0))));
        rt.run(|t| {
            let foreign = list(t, 1);
            assert_panics("cannot hold an object of another run", || {
                state.update(|t, _| {
                    let fresh = t.new_ref(list(t, 0));
                    fresh.set(t, foreign);
                    t.keep(fresh)
                });
            });
        });
        state.read(|t, slot| assert_list(slot.get(t), 0));
    }
}

#[test]
fn an_object_that_one_state_has_stored_is_still_foreign_to_another() {
    let rt = runtime(1);
    let [a, b] =
        ["a", "b"].map(|name| rt.persistent(|t| t.keep(t.new_ref(t.alloc(t.alloc_str(name))))));
    a.read(|t, slot| {
        let theirs = slot.get(t);
        assert_panics("another run", || b.read(|t, slot| slot.set(t, theirs)));
        assert_panics("another run", || b.read(|t, slot| slot.set(t, t.alloc(*theirs))));
    });
    drop(a);
    b.read(|t, slot| assert_eq!(*slot.get(t), "b"));
}
