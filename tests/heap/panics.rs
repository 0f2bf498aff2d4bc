//! A panic frees the scopes that it leaves, and the runtime goes on.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::thread;

use tallyheap::Task;

use crate::support::*;

/// Lists that stay in the open chunk, spill out of it, and get their scope collected.
const LENS: [u64; 3] = [3, 4000, 30_000];

/// Builds a list, and then panics if there is a message.
fn build<'h>(t: &'h Task, len: u64, message: Option<&str>) -> List<'h> {
    let built = list(t, len);
    if let Some(message) = message {
        panic!("{message}");
    }
    built
}

#[test]
fn in_a_run() {
    for rt in plain_and_stressed(2) {
        let message = panic_message(|| rt.run(|t| build(t, 4000, Some("run")).is_some()));
        assert_eq!(message, "run");
        assert_usable(&rt, 4000 * LINK);
    }
}

#[test]
fn in_nested_scopes() {
    for len in LENS {
        for rt in plain_and_stressed(1) {
            rt.run(|t| {
                let older = list(t, 10);
                let message = panic_message(|| {
                    t.scope(|t| {
                        list(t, len);
                        t.keep(t.scope(|t| t.keep(build(t, len, Some("scope")))))
                    })
                });
                assert_eq!((&*message, rt.stats().held.get()), ("scope", 10 * LINK));
                assert_list(list(t, len), len);
                assert_list(older, 10);
            });
            assert_usable(&rt, (10 + 3 * len) * LINK);
        }
    }
}

#[test]
fn in_a_step_of_a_loop() {
    for len in LENS {
        for rt in plain_and_stressed(1) {
            rt.run(|t| {
                let older = list(t, 10);
                let message = panic_message(|| {
                    t.iterate((1u64, older), |t, (step, _)| {
                        let next = build(t, len, (step == 6).then_some("step"));
                        t.keep(Continue::<(), _>((step + 1, next)))
                    })
                });
                assert_eq!((&*message, rt.stats().held.get()), ("step", 10 * LINK));
                assert_list(older, 10);
            });
            assert_usable(&rt, (10 + 6 * len) * LINK);
        }
    }
}

/// The byte count shows that both branches ran. With two processors the second is stolen.
fn in_branches(procs: usize) {
    let (first, second) = (Some("first"), Some("second"));
    for (a, b) in [(first, None), (None, second), (first, second)] {
        for len in LENS {
            for rt in plain_and_stressed(procs) {
                rt.run(|t| {
                    let older = list(t, 10);
                    let message = panic_message(|| {
                        par_apart(
                            &rt,
                            t,
                            |t| t.keep(build(t, len, a)),
                            |t| t.keep(build(t, len, b)),
                        )
                    });
                    assert_eq!(Some(&*message), a.or(b));
                    assert_eq!(rt.stats().steals, procs as u64 - 1);
                    assert_list(list(t, len), len);
                    assert_list(older, 10);
                });
                assert_usable(&rt, (10 + 3 * len) * LINK);
            }
        }
    }
}

#[test]
fn in_branches_that_are_not_stolen() {
    in_branches(1);
}

#[test]
fn in_branches_that_are_stolen() {
    in_branches(2);
}

#[test]
fn a_panic_waits_for_the_stolen_sibling() {
    struct SetOnDrop<'a>(&'a Flag);
    impl Drop for SetOnDrop<'_> {
        fn drop(&mut self) {
            self.0.set();
        }
    }

    let rt = stressed(2);
    let (unwinding, finished) = (Flag::default(), Flag::default());
    assert_panics("first", || {
        rt.run(|t| {
            let older = list(t, 1000);
            par_apart(
                &rt,
                t,
                |t| {
                    let _guard = SetOnDrop(&unwinding);
                    t.keep(build(t, 0, Some("first")))
                },
                |t| {
                    assert!(unwinding.wait(t, PATIENCE));
                    // Give an owner that does not wait the chance to poison the list.
                    (0..100).for_each(|_| thread::yield_now());
                    assert_list(older, 1000);
                    finished.set();
                    t.keep(())
                },
            );
        })
    });
    assert!(finished.is_set());
    assert_usable(&rt, 1000 * LINK);
}

#[test]
fn every_leaf_of_a_fork_tree_runs_and_the_leftmost_panic_wins() {
    fn leaves(t: &Task, from: u64, count: u64) {
        if count == 1 {
            build(t, 50, (from % 37 == 36).then_some(&format!("leaf {from}")));
        } else {
            let half = count / 2;
            t.join(|t| leaves(t, from, half), |t| leaves(t, from + half, half));
        }
    }
    for rt in PROCS.into_iter().flat_map(plain_and_stressed) {
        assert_eq!(panic_message(|| rt.run(|t| leaves(t, 0, 256))), "leaf 36");
        assert_usable(&rt, 256 * 50 * LINK);
    }
}

#[test]
fn a_panic_drops_both_closures_and_the_siblings_result_once() {
    for procs in [1, 2] {
        for first_panics in [true, false] {
            let rt = runtime(procs);
            let (token, started) = (Arc::new(()), &Flag::default());
            let (a, b) = (token.clone(), token.clone());
            assert_panics("branch", || {
                rt.run(|t| {
                    t.join(
                        move |t| {
                            assert!(procs == 1 || started.wait(t, PATIENCE));
                            assert!(!first_panics, "branch");
                            a
                        },
                        move |_| {
                            started.set();
                            assert!(first_panics, "branch");
                            b
                        },
                    )
                })
            });
            assert_eq!(Arc::strong_count(&token), 1);
        }
    }
}

#[test]
fn a_loop_that_catches_a_panic_in_every_step_keeps_its_state() {
    for rt in plain_and_stressed(1) {
        rt.run(|t| {
            let kept = t.iterate((19u64, list(t, 0)), |t, (value, next)| {
                let kept = Some(t.alloc(Link { value, next }));
                assert_panics("child", || t.scope(|t| t.keep(build(t, 4000, Some("child")))));
                list(t, 4000);
                t.keep(if value == 0 { Break(kept) } else { Continue((value - 1, kept)) })
            });
            assert_list(kept, 20);
        });
        assert_usable(&rt, 20 * 8001 * LINK);
    }
}
