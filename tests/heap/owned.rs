//! Objects with destructors.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tallyheap::{Owned, Task};

use crate::support::*;

/// Runs its closure when it is dropped.
struct Guard(Box<dyn Fn() + Send + Sync>);

impl Drop for Guard {
    fn drop(&mut self) {
        self.0();
    }
}

const GUARD: u64 = object_bytes(16);

/// Counts the drops of the guards that it makes.
#[derive(Default)]
struct Drops(Arc<AtomicU64>);

impl Drops {
    fn guard<'h>(&self, t: &'h Task, outside: u64) -> Owned<'h, Guard> {
        let count = self.0.clone();
        t.alloc_owned(Guard(Box::new(move || _ = count.fetch_add(1, Relaxed))), outside)
    }

    fn count(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[test]
fn a_destructor_runs_once_however_its_object_dies() {
    for rt in plain_and_stressed(2) {
        let (dead, alive) = <(Drops, Drops)>::default();
        rt.run(|t| {
            t.scope(|t| (dead.guard(t, 0), t.keep(())).1);
            assert_eq!(dead.count(), 1, "a rewind");
            let one_of_each = |t: &Task| {
                dead.guard(t, 0);
                litter(t);
            };
            t.scope(|t| (one_of_each(t), t.keep(alive.guard(t, 0))).1);
            assert_eq!(dead.count(), 2, "a collection");
            par_apart(&rt, t, |t| t.keep(()), |t| (one_of_each(t), t.keep(alive.guard(t, 0))).1);
            assert_eq!(dead.count(), 3, "a stolen branch");
            assert_panics("failed", || {
                t.scope::<()>(|t| {
                    dead.guard(t, 0);
                    panic!("failed")
                });
            });
            assert_eq!(dead.count(), 4, "a panic");
            let slot = t.new_ref(None::<Owned<Guard>>);
            t.scope(|t| {
                slot.set(t, Some(dead.guard(t, 0)));
                slot.set(t, Some(alive.guard(t, 0)));
                litter(t);
                t.keep(())
            });
            assert_eq!((dead.count(), alive.count()), (5, 0), "an overwritten slot");
        });
        assert_eq!((dead.count(), alive.count()), (5, 3), "the end of the run");
        assert_books(&rt, 8 * GUARD + object_bytes(8) + 3 * LITTER);
    }
}

#[test]
fn a_state_keeps_its_objects_until_it_is_dropped() {
    for rt in plain_and_stressed(2) {
        let drops = Drops::default();
        let state = rt.persistent(|t| t.keep((drops.guard(t, 10), t.alloc_owned(vec![7; 9], 5))));
        (0..3).for_each(|_| state.read(|t, _| litter(t)));
        state.read(|_, (_, numbers)| assert_eq!(*numbers, [7; 9]));
        assert_eq!((drops.count(), rt.stats().outside.get()), (0, 15));
        drop(state);
        assert_eq!((drops.count(), rt.stats().outside.get()), (1, 0));
        assert_books(&rt, GUARD + object_bytes(24) + 3 * LITTER);
    }
}

#[test]
fn a_panic_in_a_destructor_goes_no_further() {
    for rt in plain_and_stressed(2) {
        let drops = Drops::default();
        let three = |t: &Task| {
            drops.guard(t, 0);
            t.alloc_owned(Guard(Box::new(|| panic!("in a destructor"))), 0);
            drops.guard(t, 0);
        };
        rt.run(|t| {
            t.scope(|t| (three(t), t.keep(())).1);
            assert_panics("first", || {
                t.scope::<()>(|t| {
                    three(t);
                    panic!("first")
                })
            });
            three(t);
        });
        assert_eq!(drops.count(), 6);
        assert_usable(&rt, 9 * GUARD);
    }
}

#[test]
fn a_destructor_may_call_run() {
    for rt in plain_and_stressed(2).map(Arc::new) {
        let drops = Arc::new(Drops::default());
        let guard = || {
            let (rt, drops) = (rt.clone(), drops.clone());
            Guard(Box::new(move || {
                rt.run(|t| {
                    assert_tree(tree(t, 3), 3);
                    drops.guard(t, 0);
                });
            }))
        };
        rt.run(|t| {
            let kept = t.scope(|t| {
                t.alloc_owned(guard(), 0);
                litter(t);
                t.keep(list(t, 100))
            });
            assert_eq!(drops.count(), 1);
            assert_list(kept, 100);
            t.alloc_owned(guard(), 0);
        });
        assert_eq!(drops.count(), 2);
        assert_usable(&rt, 4 * GUARD + 2 * tree_bytes(3) + LITTER + 100 * LINK);
    }
}

#[test]
fn outside_bytes_are_counted_apart_and_hasten_collection() {
    const STEPS: u64 = 1000;
    // Each of the two generations may grow by 1 MiB, and by the object that passes that.
    for (outside, most_open) in [(0, STEPS..=STEPS), (64 * KIB as u64, 1..=34)] {
        let (rt, drops, mut open) = (runtime(1), Drops::default(), 0);
        rt.run(|t| {
            t.iterate((1u64, drops.guard(t, outside)), |t, (made, _)| {
                open = open.max(made - drops.count());
                assert_eq!(rt.stats().outside.get(), (made - drops.count()) * outside);
                if made == STEPS {
                    t.done(())
                } else {
                    t.again((made + 1, drops.guard(t, outside)))
                }
            });
            assert_panics("more than can be declared", || t.alloc_owned((), u64::MAX));
        });
        assert!(most_open.contains(&open), "{open} were open at once");
        let stats = assert_books(&rt, STEPS * GUARD);
        assert_eq!((drops.count(), stats.outside.get()), (STEPS, 0));
        assert!(stats.peak_outside.get() >= open * outside);
    }
}

#[test]
fn the_cap_on_outside_bytes_covers_all_heaps() {
    let rt = runtime(1);
    let state = rt.persistent(|t| t.keep(t.alloc_owned(0u8, 1 << 50)));
    assert_panics("more than can be declared", || rt.run(|t| _ = t.alloc_owned(0u8, 1)));
    drop(state);
    assert_eq!(rt.run(|t| *t.alloc_owned(7u8, 1)), 7);
}
