//! Programs that must neither hang nor lose their parallelism. None of them is timed.

use std::hint::black_box;
use std::panic;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rayon::prelude::*;
use tallyheap::{Gc, Ref, Runtime, Task};

use crate::support::*;

/// How long a test gives the scheduler to do what it must not.
const TEMPTATION: Duration = Duration::from_millis(50);

/// Runs `program` on a thread of its own, and fails if it hangs.
fn finishes(program: impl FnOnce() + Send + 'static) {
    let (alive, ended) = mpsc::channel::<()>();
    let thread = thread::spawn(move || {
        let _alive = alive;
        program();
    });
    assert_eq!(ended.recv_timeout(3 * PATIENCE), Err(RecvTimeoutError::Disconnected), "it hangs");
    thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
}

/// A `join` whose second branch is stolen.
fn apart(t: &Task, first: impl Send + FnOnce(&Task), second: impl Send + FnOnce(&Task)) {
    let started = Flag::default();
    t.join(
        |t| {
            assert!(started.wait(t, PATIENCE), "nobody stole the branch");
            first(t);
        },
        |t| {
            started.set();
            second(t);
        },
    );
}

fn tiny_forks(t: &Task, depth: u32) {
    if depth > 0 {
        t.join(|t| tiny_forks(t, depth - 1), |t| tiny_forks(t, depth - 1));
    }
}

/// Waits for `flag` without passing a safepoint.
fn wait_unseen(flag: &Flag) {
    eventually(|| if flag.is_set() { Ok(()) } else { Err("the flag was never set".into()) });
}

#[test]
fn a_waiter_inside_a_call_leaves_a_branch_that_needs_the_state() {
    finishes(|| {
        let rt = runtime(3);
        let state = rt.persistent(|t| t.keep(0u64));
        let [is_waiting, is_offered] = &<[Flag; 2]>::default();
        let hold = |t: &Task| {
            is_waiting.set();
            assert!(is_offered.wait(t, PATIENCE));
            thread::sleep(TEMPTATION);
        };
        let update = |_: &Task| {
            state.update(|t, n| {
                apart(t, |_| (), hold);
                t.keep(n + 1)
            })
        };
        let read = |t: &Task| {
            assert!(is_waiting.wait(t, PATIENCE));
            is_offered.set();
            apart(t, |_| (), |_| assert_eq!(state.read(|_, n| n), 1));
        };
        rt.run(|t| apart(t, update, read));
    });
}

#[test]
fn branches_share_several_states() {
    finishes(|| {
        for procs in [1, 2, 3, 8] {
            let rt = runtime(procs);
            let states = [0; 3].map(|n: u64| rt.persistent(|t| t.keep(n)));
            let work = |t: &Task| t.par_for(0..4, |_, _| thread::yield_now());
            let add = |index: usize, inside: &(dyn Sync + Fn(&Task))| {
                states[index].update(|t, n| {
                    inside(t);
                    t.keep(n + 1)
                })
            };
            let nested = |t: &Task| t.par_for(0..2, |_, _| add(2, &work));
            let program = || rt.run(|t| t.par_for(0..60, |_, i| add(i % 2, &nested)));
            thread::scope(|threads| {
                threads.spawn(program);
                threads.spawn(|| (0..20).for_each(|_| add(2, &work)));
                program();
            });
            assert_eq!(states.each_ref().map(|state| state.read(|_, n| n)), [60, 60, 260]);
        }
    });
}

#[test]
fn a_waiter_inside_a_call_helps_with_that_call() {
    let rt = runtime(2);
    let (outer, inner) = (rt.persistent(|t| t.keep(())), rt.persistent(|t| t.keep(())));
    // Only the processor that waits at the first join can steal from the later forks.
    let fork = |t: &Task| apart(t, |_| (), |_| ());
    outer.read(|t, ()| apart(t, |_| (), |t| apart(t, |_| (), fork)));
    outer.read(|t, ()| apart(t, |_| (), |_| inner.read(|t, ()| fork(t))));
    outer.read(|t, ()| apart(t, |_| (), |_| rt.run(fork)));
}

#[test]
fn a_nested_call_from_a_stolen_branch_panics() {
    finishes(|| {
        let rt = runtime(2);
        let state = rt.persistent(|t| t.keep(()));
        let nested = |t: &Task| apart(t, |_| (), |_| state.read(|_, ()| ()));
        assert_panics("inside one of its own calls", || {
            state.read(|t, ()| apart(t, |_| (), nested));
        });
    });
}

#[test]
fn a_long_line_of_thieves_reads_its_ancestors_objects_without_pins() {
    fn descend(t: &Task, depth: u64, refs: &[Ref<Gc<u64>>]) {
        assert!(refs.iter().map(|slot| *slot.get(t)).eq(0..depth));
        if depth < 200 {
            let refs = [refs, &[t.new_ref(t.alloc(depth))]].concat();
            apart(t, |_| (), |t| descend(t, depth + 1, &refs));
        }
    }
    let rt = small_chunks(2).build().unwrap();
    // The second round gets the first's space ids, in another order.
    (0..2).for_each(|_| rt.run(|t| descend(t, 0, &[])));
    assert_eq!(rt.stats().entanglements, 0);
}

#[test]
fn a_fork_after_a_burst_is_shared_without_a_safepoint() {
    let bursts: [fn(&Task); 3] = [
        |t| t.par_for(0..100_000, |_, i| _ = black_box(i)),
        |t| tiny_forks(t, 14),
        |t| (0..20_000).for_each(|_| _ = t.join(|_| (), |_| ())),
    ];
    // Each runtime is new, so that the last fork's class has all of its reserve. The class must
    // differ from those of the bursts, so its line may be no multiple of 28 away from theirs.
    for burst in bursts.into_iter().cycle().take(21) {
        runtime(2).run(|t| {
            burst(t);
            let started = Flag::default();
            t.join(|_| wait_unseen(&started), |_| started.set());
        });
    }
}

/// Makes `calls` from outside while `keep_busy` occupies every processor until they have ended.
fn call_during(rt: &Runtime, keep_busy: impl Sync + Fn(&Task, &Flag), calls: impl FnOnce()) {
    let (running, stop) = (AtomicUsize::new(0), Flag::default());
    thread::scope(|threads| {
        threads.spawn(|| {
            rt.run(|t| {
                t.par_for(0..rt.procs(), |t, _| {
                    running.fetch_add(1, Relaxed);
                    keep_busy(t, &stop);
                })
            })
        });
        while running.load(Relaxed) < rt.procs() {
            thread::yield_now();
        }
        calls();
        stop.set();
    });
}

fn fork_until(t: &Task, stop: &Flag) {
    while !stop.is_set() {
        tiny_forks(t, 8);
    }
}

#[test]
fn calls_from_outside_run_during_a_long_parallel_run() {
    finishes(|| {
        for rt in [1, 2].into_iter().flat_map(plain_and_stressed) {
            let state = rt.persistent(|t| t.keep(list(t, 10)));
            let keep_busy = |t: &Task, stop: &Flag| {
                let (kept, bytes) = t.measure(|t| {
                    let kept = list(t, 50);
                    fork_until(t, stop);
                    t.keep(kept)
                });
                assert_list(kept, 50);
                assert_eq!(bytes.get(), 50 * LINK);
            };
            call_during(&rt, keep_busy, || {
                rt.run(|t| assert_tree(tree(t, 5), 5));
                state.read(|_, kept| assert_list(kept, 10));
                assert_panics("its own", || rt.run(|_| panic!("its own")));
            });
            drop(state);
            assert_books(&rt, (10 + 50 * rt.procs() as u64) * LINK + tree_bytes(5));
        }
    });
}

#[test]
fn a_call_from_outside_runs_on_a_processor_that_waits_at_a_join() {
    let (rt, [is_busy, has_run]) = (runtime(2), <[Flag; 2]>::default());
    let sequential = |_: &Task| {
        is_busy.set();
        wait_unseen(&has_run);
    };
    thread::scope(|threads| {
        threads.spawn(|| rt.run(|t| apart(t, |_| (), sequential)));
        wait_unseen(&is_busy);
        rt.run(|_| has_run.set());
    });
}

#[test]
fn a_call_from_outside_does_not_run_on_top_of_a_call_on_a_state() {
    finishes(|| {
        let (rt, is_inside) = (runtime(1), Flag::default());
        let state = rt.persistent(|t| t.keep(0u64));
        thread::scope(|threads| {
            threads.spawn(|| {
                state.update(|t, n| {
                    is_inside.set();
                    let start = Instant::now();
                    while start.elapsed() < TEMPTATION {
                        tiny_forks(t, 8);
                    }
                    t.keep(n + 1)
                })
            });
            wait_unseen(&is_inside);
            assert_eq!(rt.run(|_| state.read(|_, n| n)), 1);
        });
    });
}

#[test]
fn a_task_that_rayon_called_can_use_another_rayon_pool() {
    finishes(|| {
        let pool = || rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        let (rt, callers, helpers) = (runtime(2), pool(), pool());
        let sum = || (0..100u64).into_par_iter().sum::<u64>();
        let call = |_| rt.run(|t| t.blocking(|| helpers.install(sum)));
        assert_eq!(callers.install(|| (0..64).into_par_iter().map(call).sum::<u64>()), 64 * 4950);
    });
}

#[test]
fn the_most_processors_make_progress() {
    finishes(|| {
        let rt = Runtime::builder().procs(4096).stack_size(MIB).build().unwrap();
        rt.run(|t| apart(t, |t| tiny_forks(t, 16), |t| assert_tree(tree(t, 8), 8)));
        assert_books(&rt, tree_bytes(8));
    });
}
