//! Measuring and limiting what a computation allocates, and forcing a collection.

use std::thread;

use tallyheap::{AllocError, Bytes, Refusal, Task};

use crate::support::*;

/// The budget, what had been spent of it, and the request.
#[track_caller]
fn refusal<T>(result: Result<T, AllocError>) -> [u64; 3] {
    let Err(AllocError { cause: Refusal::Budget(budget), used, requested, .. }) = result else {
        panic!("no budget refused it");
    };
    [budget, used, requested].map(Bytes::get)
}

fn links(t: &Task, budget: u64, len: u64) -> Result<(), AllocError> {
    t.with_budget(budget, |t| t.keep(list(t, len))).map(|list| assert_list(list, len))
}

#[test]
fn measure_includes_stolen_descendants() {
    for rt in PROCS.into_iter().flat_map(plain_and_stressed) {
        let expected = tree_bytes(6) + LITTER + 100 * LINK;
        rt.run(|t| {
            list(t, 3);
            let ((kept, inner), outer) = t.measure(|t| {
                let (_, right) = par_apart(
                    &rt,
                    t,
                    |t| t.keep(list(t, 100)),
                    |t| {
                        litter(t);
                        let (tree, bytes) = t.measure(|t| t.keep(tree(t, 6)));
                        t.keep((tree, bytes.get()))
                    },
                );
                t.keep(right)
            });
            assert_eq!([inner, outer.get()], [tree_bytes(6), expected]);
            assert_tree(kept, 6);
            assert_eq!(t.measure(|t| t.keep(())).1.get(), 0);
            assert_eq!(t.measure(|t| t.keep(rt.run(|t| list(t, 9).is_some()))).1.get(), 0);
        });
        assert_books(&rt, (3 + 9) * LINK + expected);
    }
}

#[test]
fn other_runs_on_the_same_workers_are_neither_measured_nor_charged() {
    for procs in PROCS {
        let rt = &runtime(procs);
        let check = |t: &Task, depth| {
            let bytes = tree_bytes(depth);
            assert_eq!(t.measure(|t| t.keep(tree(t, depth))).1.get(), bytes);
            assert_tree(t.with_budget(bytes, |t| t.keep(tree(t, depth))).unwrap(), depth);
        };
        thread::scope(|threads| {
            for depth in 10..14 {
                threads.spawn(move || (0..10).for_each(|_| rt.run(|t| check(t, depth))));
            }
        });
        assert_books(rt, 20 * (10..14).map(tree_bytes).sum::<u64>());
    }
}

#[test]
fn a_budget_is_exact_to_the_byte() {
    // Inside one chunk, and around the ends of both sizes of chunk.
    for len in [1, 2, 170, 171, 2730, 2731, 10_000] {
        for rt in plain_and_stressed(1) {
            let bytes = len * LINK;
            rt.run(|t| {
                assert_eq!(links(t, bytes, len), Ok(()));
                assert_eq!(refusal(links(t, bytes - 1, len)), [bytes - 1, bytes - LINK, LINK]);
                assert_eq!(refusal(links(t, bytes, 2 * len)), [bytes, bytes, LINK]);
                assert_list(list(t, len), len);
            });
            assert_usable(&rt, 4 * bytes - LINK);
        }
    }
}

#[test]
fn budgets_of_nothing_and_of_everything_work() {
    for rt in plain_and_stressed(1) {
        rt.run(|t| {
            list(t, 1);
            assert_eq!(links(t, 0, 0), Ok(()));
            assert_eq!(refusal(links(t, 0, 1)), [0, 0, LINK]);
            assert_eq!(links(t, u64::MAX, 10_000), Ok(()));
            let error = t.with_budget(0, |t| t.keep(t.alloc(0u8))).unwrap_err();
            assert_eq!([error.site.line(), error.scope.line()], [line!() - 1; 2]);
            assert!(error.to_string().ends_with("0 B of a budget of 0 B are spent"), "{error}");
        });
        assert_usable(&rt, 10_001 * LINK);
    }
}

#[test]
fn a_refusal_returns_from_the_budget_that_made_it() {
    for rt in plain_and_stressed(1) {
        rt.run(|t| {
            let mut reached = false;
            let outer = t.with_budget(10 * LINK, |t| {
                assert_eq!(refusal(links(t, 3 * LINK, 5)), [3 * LINK, 3 * LINK, LINK]);
                assert_eq!(links(t, u64::MAX, 4), Ok(()));
                reached = true;
                t.keep(links(t, 100 * LINK, 4).is_ok())
            });
            assert!(reached);
            assert_eq!(refusal(outer), [10 * LINK, 10 * LINK, LINK]);
        });
        assert_usable(&rt, 10 * LINK);
    }
}

#[test]
fn freed_and_large_objects_stay_charged() {
    let text = pattern(100_000);
    let (small, large) = (500 * 10 * LINK, slice_bytes(text.len()));
    let total = 2 * small + LITTER + large;
    for rt in plain_and_stressed(1) {
        let spend = |t: &Task, budget| {
            t.with_budget(budget, |t| {
                repeat(t, 500, |t, _| _ = list(t, 10));
                t.scope(|t| {
                    litter(t);
                    t.collect_next();
                    t.keep(t.alloc_str(&text))
                });
                (0..500).for_each(|_| _ = t.scope(|t| t.keep(list(t, 10).is_some())));
                t.keep(())
            })
        };
        let before_large = small + LITTER;
        rt.run(|t| {
            assert_eq!(spend(t, total), Ok(()));
            assert_eq!(refusal(spend(t, total - 1)), [total - 1, total - LINK, LINK]);
            assert_eq!(refusal(spend(t, before_large + large - 1))[1..], [before_large, large]);
            assert_eq!(refusal(spend(t, small - 1))[1..], [small - LINK, LINK]);
        });
        assert_usable(&rt, 2 * total - LINK + before_large + small - LINK);
    }
}

#[test]
fn parallel_code_overspends_by_at_most_a_chunk_for_each_other_processor() {
    for procs in PROCS {
        let rt = small_chunks(procs).build().unwrap();
        let exact = tree_bytes(14);
        for (budget, depth) in [(0, 60), (100_000, 60), (4_000_000, 60), (exact - 1, 14)] {
            let before = rt.bytes_allocated();
            let result = rt.run(|t| t.with_budget(budget, |t| t.keep(tree(t, depth))).map(drop));
            assert_eq!(refusal(result)[0], budget);
            let spent = (rt.bytes_allocated() - before).get();
            let most = budget + ((procs - 1) * SMALL_CHUNK) as u64;
            assert!(spent + object_bytes(24) > budget && spent <= most, "{spent} of {budget}");
        }
        assert_usable(&rt, rt.bytes_allocated().get());
    }
}

#[test]
fn collect_next_collects_once_at_the_next_safepoint() {
    let rt = runtime(1);
    let assert_state = |collections, links| {
        let stats = rt.stats();
        assert_eq!((stats.collections, stats.held.get()), (collections, links * LINK));
    };
    rt.run(|t| {
        let kept = t.scope(|t| {
            list(t, 7);
            t.collect_next();
            assert_state(0, 7);
            t.keep(list(t, 3))
        });
        assert_state(1, 3);
        t.iterate((0u64, list(t, 0)), |t, (step, _)| {
            match step {
                1 => t.collect_next(),
                2 => assert_state(2, 3 + 5),
                3 => assert_state(2, 3 + 10),
                4 => return t.done(()),
                _ => (),
            }
            t.again((step + 1, list(t, 5)))
        });
        assert_list(kept, 3);
    });
    let state = rt.persistent(|t| t.keep(list(t, 9)));
    state.update(|t, _| {
        t.collect_next();
        t.keep(list(t, 2))
    });
    assert_state(3, 2);
}

#[test]
fn bytes_in_scope_counts_what_the_scope_holds() {
    for rt in PROCS.into_iter().flat_map(plain_and_stressed) {
        rt.run(|t| {
            list(t, 4);
            t.scope(|t| {
                assert_eq!(t.bytes_in_scope().get(), 0);
                par_apart(&rt, t, |t| t.keep(list(t, 10)), |t| t.keep(list(t, 9000)));
                assert_eq!(t.bytes_in_scope().get(), 9010 * LINK);
                t.scope(|t| {
                    litter(t);
                    assert_eq!(t.bytes_in_scope().get(), LITTER);
                    t.collect_next();
                    t.keep(list(t, 5))
                });
                assert_eq!(t.bytes_in_scope().get(), 9015 * LINK);
                t.keep(())
            });
            assert_eq!(t.bytes_in_scope().get(), 4 * LINK);
        });
    }
}

/// Neither branch passes the budget alone, and neither looks at it again before both have ended.
#[test]
fn a_budget_that_is_passed_only_in_sum_does_not_speak_of_0_bytes() {
    let rt = runtime(2);
    let error = eventually(|| {
        let (first, second) = (Flag::default(), Flag::default());
        let branch = |t: &Task, own: &Flag, other: &Flag| {
            t.alloc(0u64);
            own.set();
            while !other.is_set() {
                std::thread::yield_now();
            }
            list(t, 30);
        };
        let result = rt.run(|t| {
            t.with_budget(1000, |t| {
                par_apart(
                    &rt,
                    t,
                    |t| t.keep(branch(t, &first, &second)),
                    |t| t.keep(branch(t, &second, &first)),
                );
                t.keep(())
            })
        });
        Some(result.unwrap_err())
            .filter(|error| error.requested.get() == 0)
            .ok_or("it was stopped early".into())
    });
    assert!(
        error.to_string().starts_with("too much was allocated in the scope opened at"),
        "{error}"
    );
}
