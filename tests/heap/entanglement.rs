//! Tasks that read what parallel tasks wrote.

use std::thread;
use std::time::Instant;

use tallyheap::{Runtime, Str, Task};

use crate::support::*;

/// Runs both closures on processors of their own.
fn apart(rt: &Runtime, t: &Task, a: impl Send + FnOnce(&Task), b: impl Send + FnOnce(&Task)) {
    par_apart(rt, t, |t| (a(t), t.keep(())).1, |t| (b(t), t.keep(())).1);
}

#[test]
fn reading_the_slots_of_ancestors_is_not_entanglement() {
    for rt in PROCS.into_iter().flat_map(plain_and_stressed) {
        rt.run(|t| {
            let (shared, own) = (t.new_ref(list(t, 3)), t.new_array(2, list(t, 0)));
            let work = |t: &Task, index| {
                assert_list(shared.get(t), 3);
                own.set(t, index, list(t, 4));
                t.par_for(0..50, |t, _| assert_list(own.get(t, index), 4));
            };
            apart(&rt, t, |t| work(t, 0), |t| work(t, 1));
            // After the join, each may read what the other wrote.
            apart(&rt, t, |t| assert_list(own.get(t, 1), 4), |t| assert_list(own.get(t, 0), 4));
        });
        let stats = assert_books(&rt, object_bytes(8) + slice_bytes(16) + 11 * LINK);
        assert_eq!(
            (stats.entanglements, stats.pinned.get(), stats.peak_unmovable.get()),
            (0, 0, 0)
        );
    }
}

#[test]
fn what_was_read_stays_in_place_while_its_owner_collects() {
    for (read, stolen) in [(true, false), (true, true), (false, false), (false, true)] {
        for rt in plain_and_stressed(2) {
            let (written, seen, collected) = <(Flag, Flag, Flag)>::default();
            rt.run(|t| {
                let slot = t.new_ref(list(t, 0));
                let writer = |t: &Task| {
                    t.scope(|t| {
                        slot.set(t, list(t, 100));
                        written.set();
                        assert!(seen.wait(t, PATIENCE));
                        slot.set(t, None);
                        litter(t);
                        t.keep(())
                    });
                    litter(t);
                    collected.set();
                };
                let reader = |t: &Task| {
                    assert!(written.wait(t, PATIENCE));
                    assert!(slot.compare_exchange(t, None, None).is_err());
                    let held = read.then(|| [slot.get(t), slot.get(t)]);
                    seen.set();
                    assert!(collected.wait(t, PATIENCE));
                    held.into_iter().flatten().for_each(|held| assert_list(held, 100));
                };
                if stolen { apart(&rt, t, reader, writer) } else { apart(&rt, t, writer, reader) }
            });
            let stats = assert_books(&rt, object_bytes(8) + 100 * LINK + 2 * LITTER);
            let expected = if read { (1, LINK, 100 * LINK) } else { (0, 0, 0) };
            assert_eq!(
                (stats.entanglements, stats.pinned.get(), stats.peak_unmovable.get()),
                expected
            );
        }
    }
}

#[test]
fn a_reader_may_keep_what_it_read_beyond_the_join() {
    for rt in plain_and_stressed(2) {
        let (written, seen) = <(Flag, Flag)>::default();
        rt.run(|t| {
            let kept = t.scope(|t| {
                let slot = t.new_ref(list(t, 0));
                let ((), kept) = t.par(
                    |t| {
                        slot.set(t, list(t, 100));
                        written.set();
                        assert!(seen.wait(t, PATIENCE));
                        slot.set(t, None);
                        litter(t);
                        t.keep(())
                    },
                    |t| {
                        assert!(written.wait(t, PATIENCE));
                        let tail = slot.get(t).unwrap().next;
                        seen.set();
                        t.keep(Some(t.alloc(Link { value: 0, next: tail })))
                    },
                );
                litter(t);
                t.keep(kept)
            });
            assert_eq!(rt.stats().held.get(), 100 * LINK);
            litter(t);
            assert_list(kept, 100);
        });
        assert_books(&rt, object_bytes(8) + 101 * LINK + 3 * LITTER);
    }
}

#[test]
fn a_reader_that_polls_in_scopes_runs_in_flat_memory() {
    // The writer waits for a read in each round, and a round fills more than a chunk.
    const ROUNDS: u64 = 700;
    const STEPS: u64 = 100;
    let (rt, text) = (runtime(2), pattern(1000));
    let seen: Vec<_> = (0..ROUNDS).map(|_| Flag::default()).collect();
    rt.run(|t| {
        let slot = t.new_ref(None::<(usize, Str)>);
        let writer = |t: &Task| {
            repeat(t, ROUNDS * STEPS, |t, n| {
                let round = (n / STEPS) as usize;
                slot.set(t, Some((round, t.alloc_str(&text))));
                assert!(seen[round].wait(t, PATIENCE));
            });
        };
        let reader = |t: &Task| {
            let start = Instant::now();
            while !seen.last().unwrap().is_set() && start.elapsed() < PATIENCE {
                t.scope(|t| {
                    if let Some((round, found)) = slot.get(t) {
                        seen[round].set();
                        assert!(found == text.as_str());
                    }
                    t.keep(())
                });
                thread::yield_now();
            }
        };
        apart(&rt, t, writer, reader);
    });
    let stats = assert_books(&rt, object_bytes(16) + ROUNDS * STEPS * slice_bytes(1000));
    assert!(stats.entanglements >= ROUNDS);
    assert_flat(&stats);
}

#[test]
fn a_shared_stack_loses_nothing() {
    for rt in PROCS.into_iter().flat_map(plain_and_stressed) {
        rt.run(|t| {
            let stack = t.new_ref(list(t, 0));
            let push = |t: &Task, value: usize| loop {
                let (value, next) = (value as u64, stack.get(t));
                if stack.compare_exchange(t, next, Some(t.alloc(Link { value, next }))).is_ok() {
                    break;
                }
            };
            apart(&rt, t, |t| t.par_for(0..500, push), |t| t.par_for(500..1000, push));
            let mut found: Vec<_> = values(stack.get(t)).collect();
            found.sort();
            assert!(found.into_iter().eq(0..1000));
        });
        assert_books(&rt, rt.bytes_allocated().get());
    }
}

#[test]
fn a_pinned_array_of_empty_slots_is_not_scanned() {
    let rt = stressed(2);
    let (written, seen, collected) = <(Flag, Flag, Flag)>::default();
    rt.run(|t| {
        let slot = t.new_ref(None::<tallyheap::Array<[Str; 0]>>);
        let writer = |t: &Task| {
            t.scope(|t| {
                slot.set(t, Some(t.new_array(usize::MAX, [])));
                written.set();
                assert!(seen.wait(t, PATIENCE));
                t.keep(())
            });
            collected.set();
        };
        apart(&rt, t, writer, |t| {
            assert!(written.wait(t, PATIENCE));
            assert_eq!(slot.get(t).unwrap().len(), usize::MAX);
            seen.set();
            assert!(collected.wait(t, PATIENCE));
        });
    });
    assert_eq!(rt.stats().peak_unmovable.get(), slice_bytes(0));
}

/// A run that ends with a pin aborts, because the pin would outlive its object.
#[test]
fn a_forced_collection_does_not_keep_the_pins_of_a_nested_run() {
    let rt = runtime(2);
    rt.run(|t| {
        let lent = t.alloc(7u64);
        rt.run(|t| {
            let slot = t.new_ref(lent);
            let (_, read) = par_apart(&rt, t, |t| t.keep(()), |t| t.keep(slot.get(t)));
            assert_eq!(*read, 7);
            t.collect_next();
        });
    });
    assert_eq!(assert_books(&rt, 2 * object_bytes(8)).entanglements, 0);
}

/// Each chunk is kept for one small object. The collections must get further apart as those add up.
#[test]
fn sparse_pins_are_not_swept_again_and_again() {
    const STEPS: u64 = 2000;
    let (rt, seen) = (runtime(2), std::sync::atomic::AtomicU64::new(0));
    let order = std::sync::atomic::Ordering::Relaxed;
    rt.run(|t| {
        let latest = t.new_ref(t.alloc(0u64));
        let write = |t: &Task| {
            repeat(t, STEPS, |t, step| {
                (0..60).for_each(|_| _ = t.alloc([step; 127]));
                latest.set(t, t.alloc(step + 1));
                while seen.load(order) <= step {
                    std::thread::yield_now();
                }
            });
        };
        let read = |t: &Task| {
            t.iterate(latest.get(t), |t, last| {
                seen.store(*last, order);
                std::thread::yield_now();
                if *last == STEPS { t.done(()) } else { t.again(latest.get(t)) }
            });
        };
        par_apart(&rt, t, |t| t.keep(write(t)), |t| t.keep(read(t)));
    });
    // Each collection counts the pinned objects in its range, one for each chunk, as survivors.
    let sweeps = rt.stats().survived.get() / object_bytes(8);
    assert!((STEPS..12 * STEPS).contains(&sweeps), "{sweeps} chunks were swept");
}
