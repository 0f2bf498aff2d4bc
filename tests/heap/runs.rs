//! Repeated, concurrent and nested runs, and deep chains of forks.

use std::hint::black_box;
use std::thread;

use tallyheap::{Runtime, Task};

use crate::support::*;

#[test]
fn runs_add_up() {
    let rt = runtime(2);
    for run in 1..=100 {
        rt.run(|t| assert_tree(tree(t, 6), 6));
        assert_books(&rt, run * tree_bytes(6));
    }
}

#[test]
fn several_threads_run_at_once() {
    for rt in PROCS.into_iter().flat_map(plain_and_stressed) {
        thread::scope(|threads| {
            for depth in 4..8 {
                let rt = &rt;
                threads.spawn(move || {
                    (0..20).for_each(|_| rt.run(|t| assert_tree(tree(t, depth), depth)));
                });
            }
        });
        assert_books(&rt, 20 * (4..8).map(tree_bytes).sum::<u64>());
    }
}

#[test]
fn a_task_runs_again_on_its_own_runtime() {
    for rt in PROCS.into_iter().flat_map(plain_and_stressed) {
        let nested = || rt.run(|t| assert_tree(tree(t, 7), 7));
        rt.run(|t| {
            let before = list(t, 10);
            nested();
            assert_eq!(rt.stats().held.get(), 10 * LINK);
            let (a, b) = par_apart(
                &rt,
                t,
                |t| t.keep((list(t, 20), nested())),
                |t| t.keep((nested(), list(t, 30))),
            );
            assert_list(before, 10);
            assert_list(a.0, 20);
            assert_list(b.1, 30);
        });
        assert_books(&rt, 60 * LINK + 3 * tree_bytes(7));
    }
}

#[test]
fn an_inner_runs_collections_leave_the_outer_runs_objects_alone() {
    let (outer, other) = (stressed(1), stressed(2));
    outer.run(|t| {
        let older = list(t, 500);
        for inner in [&outer, &other] {
            inner.run(|t| {
                let kept = t.scope(|t| t.keep(t.alloc(Link { value: 0, next: older })));
                assert!(std::ptr::eq(kept.next.unwrap().get(), older.unwrap().get()));
            });
            assert_list(older, 500);
        }
    });
    assert_books(&outer, 501 * LINK);
    assert_books(&other, LINK);
}

/// The list of `from..to`, with one fork inside the next, and `PAD` more bytes of stack for each.
fn chain<'h, const PAD: usize>(t: &'h Task, from: u64, to: u64, in_first: bool) -> List<'h> {
    if from == to {
        return None;
    }
    let pad = [0u8; PAD];
    black_box(&pad);
    let next = if in_first {
        t.par(|t| t.keep(chain::<PAD>(t, from + 1, to, in_first)), |t| t.keep(())).0
    } else {
        t.par(|t| t.keep(()), |t| t.keep(chain::<PAD>(t, from + 1, to, in_first))).1
    };
    black_box(&pad);
    Some(t.alloc(Link { value: from, next }))
}

#[test]
fn only_the_stack_limits_the_depth_of_forks() {
    const DEPTH: u64 = 100_000;
    for procs in [1, 2] {
        let rt = Runtime::builder().procs(procs).stack_size(512 * MIB).build().unwrap();
        for in_first in [true, false] {
            rt.run(|t| assert_list(chain::<0>(t, 0, DEPTH, in_first), DEPTH));
        }
        assert_books(&rt, 2 * DEPTH * LINK);
    }
}

#[test]
fn a_larger_stack_holds_a_chain_that_the_default_cannot() {
    let rt = Runtime::builder().procs(1).stack_size(512 * MIB).build().unwrap();
    rt.run(|t| assert_list(chain::<{ 16 * KIB }>(t, 0, 5000, true), 5000));
    assert_books(&rt, 5000 * LINK);
}
