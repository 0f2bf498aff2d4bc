//! Refs and arrays: their sizes, what they keep alive, and their misuse.

use std::fmt::Debug;

use tallyheap::{Array, Gc, Leaf, Ref, Runtime, Str, Task, Trace};

use crate::support::*;

const WRITES: u64 = if cfg!(tallyheap_asan) { 10_000_000 } else { 100_000_000 };
const WORD: u64 = object_bytes(8);

fn overwrite(t: &Task, slot: Ref<Gc<u64>>) {
    repeat(t, WRITES, |t, n| slot.set(t, t.alloc(n + 1)));
}

#[test]
fn writes_to_an_outer_ref_run_in_flat_memory() {
    let rt = runtime(1);
    rt.run(|t| {
        let slot = t.new_ref(t.alloc(0u64));
        overwrite(t, slot);
        assert_eq!(*slot.get(t), WRITES);
    });
    assert_flat(&assert_books(&rt, (WRITES + 2) * WORD));
}

#[test]
fn writes_from_a_stolen_branch_run_in_flat_memory() {
    let rt = runtime(2);
    rt.run(|t| {
        let slot = t.new_ref(t.alloc(0u64));
        par_apart(
            &rt,
            t,
            |t| t.keep(()),
            |t| {
                overwrite(t, slot);
                t.keep(())
            },
        );
        assert_eq!(*slot.get(t), WRITES);
    });
    let stats = assert_books(&rt, (WRITES + 2) * WORD);
    assert_flat(&stats);
    assert_eq!((stats.steals, stats.entanglements, stats.peak_unmovable.get()), (1, 0, 0));
}

#[derive(Clone, Copy, Debug)]
enum Exit {
    Normal,
    Error,
    Panic,
    Loop,
    Stolen,
    StolenPanic,
}

impl Exit {
    const ALL: [Self; 6] =
        [Self::Normal, Self::Error, Self::Panic, Self::Loop, Self::Stolen, Self::StolenPanic];

    /// Runs `body` in a scope that ends this way.
    fn enclose(self, rt: &Runtime, t: &Task, body: impl Sync + Fn(&Task)) {
        let fail = |t: &Task| {
            body(t);
            std::panic::resume_unwind(Box::new("leaving"))
        };
        match self {
            Self::Normal => t.scope(|t| (body(t), t.keep(())).1),
            Self::Error => {
                let left = t.try_scope(|t| (body(t), Err(7).map(|()| t.keep(()))).1);
                assert_eq!(left, Err(7));
            }
            Self::Panic => assert_panics("leaving", || t.scope(|t| (fail(t), t.keep(())).1)),
            Self::Loop => repeat(t, 3, |t, n| if n == 1 { body(t) } else { _ = list(t, 10) }),
            Self::Stolen => _ = par_apart(rt, t, |t| t.keep(()), |t| (body(t), t.keep(())).1),
            Self::StolenPanic => {
                assert_panics("leaving", || {
                    par_apart(rt, t, |t| t.keep(()), |t| (fail(t), t.keep(())).1)
                });
            }
        }
    }
}

#[test]
fn a_slot_written_from_nested_scopes_keeps_its_last_value_through_every_exit() {
    for (rt, garbage) in [(runtime(3), 0), (runtime(3), 20_000), (stressed(3), 100)] {
        let pairs = Exit::ALL.into_iter().flat_map(|outer| Exit::ALL.map(|inner| (outer, inner)));
        for (outer, inner) in pairs {
            // Whether the outer scope writes before the inner one, and after it.
            for (before, after) in [(false, false), (true, false), (true, true)] {
                rt.run(|t| {
                    let (slot, slots) = (t.new_ref(list(t, 1)), t.new_array(3, list(t, 1)));
                    let write = |t: &Task, len| {
                        list(t, garbage);
                        slot.set(t, list(t, len));
                        slots.compare_exchange(t, 1, slots.get(t, 1), list(t, len)).unwrap();
                    };
                    let check = |t: &Task, len| {
                        // This overwrites whatever was freed.
                        t.alloc_str(&pattern(2000));
                        for found in [slot.get(t), slots.get(t, 1)] {
                            assert!(values(found).eq(0..len), "{inner:?} in {outer:?}");
                        }
                    };
                    outer.enclose(&rt, t, |t| {
                        before.then(|| write(t, 2));
                        inner.enclose(&rt, t, |t| write(t, 3));
                        check(t, 3);
                        after.then(|| write(t, 4));
                    });
                    check(t, 3 + u64::from(after));
                });
            }
        }
        assert_usable(&rt, rt.bytes_allocated().get());
    }
}

/// Uses slots of `T`, which lie `stride` bytes apart, privately, shared, and after a move.
fn try_slots<T: Leaf + Copy + PartialEq + Debug>(stride: usize, a: T, b: T) {
    for rt in plain_and_stressed(2) {
        let exercise = |t: &Task, one: Ref<T>, many: Array<T>| {
            one.set(t, b);
            many.set(t, 3, b);
            assert_eq!(one.get(t), b);
            assert_eq!([2, 3, 4].map(|i| many.get(t, i)), [a, b, a]);
            assert_eq!(one.compare_exchange(t, a, a).is_ok(), a == b);
            assert_eq!(many.compare_exchange(t, 4, b, b).is_ok(), a == b);
            one.compare_exchange(t, b, a).unwrap();
            many.compare_exchange(t, 3, b, a).unwrap();
            assert!(one.get(t) == a && (0..many.len()).all(|i| many.get(t, i) == a));
        };
        rt.run(|t| {
            let (one, many, next) = t.scope(|t| {
                let (one, many, next) = (t.new_ref(a), t.new_array(5, a), t.alloc(77u64));
                exercise(t, one, many);
                t.keep((one, many, next))
            });
            par_apart(&rt, t, |t| t.keep(()), |t| (exercise(t, one, many), t.keep(())).1);
            assert!(*next == 77 && many.len() == 5 && t.new_array(0, a).is_empty());
        });
        let holders = object_bytes(size_of::<T>()) + slice_bytes(5 * stride) + slice_bytes(0);
        assert_books(&rt, holders + WORD);
    }
}

#[test]
fn slots_of_every_size_hold_their_values_and_count_exactly() {
    try_slots(0, (), ());
    try_slots(1, 1u8, 255);
    try_slots(2, 1u16, 0xff01);
    try_slots(4, [1u8, 2, 3], [1, 2, 4]);
    try_slots(4, 'a', '\u{10ffff}');
    try_slots(8, [1u16, 2, 3], [1, 2, 4]);
    try_slots(8, 1u64, 1 << 63 | 1);
    try_slots(16, [1u32, 2, 3], [1, 2, 4]);
    try_slots(32, [1u64, 2, 3, 4], [1, 2, 3, 5]);
}

#[test]
fn slots_may_have_padding_and_any_alignment() {
    #[derive(Trace, Clone, Copy, Debug, PartialEq)]
    #[repr(align(64))]
    struct Line(u8);

    try_slots(4, (1u8, 2u16), (1, 3));
    try_slots(8, None, Some(0u32));
    try_slots(16, (1u8, 2u64), (3, 2));
    try_slots(16, 1u128, 1 << 127 | 1);
    try_slots(64, Line(1), Line(2));
}

#[test]
fn an_exchange_compares_pointers_by_identity_and_floats_by_bits() {
    runtime(1).run(|t| {
        let (text, twin) = (t.alloc_str("same"), t.alloc_str("same"));
        let slot = t.new_ref((text, f64::NAN, 0.0f64));
        let new = (twin, 1.0, 1.0);
        assert!(slot.compare_exchange(t, (twin, f64::NAN, 0.0), new).is_err());
        assert!(slot.compare_exchange(t, (text, f64::NAN, -0.0), new).is_err());
        slot.compare_exchange(t, (text, f64::NAN, 0.0), new).unwrap();
        assert!(Str::ptr_eq(slot.get(t).0, twin));
    });
}

#[test]
fn wide_values_never_tear() {
    for (rt, steps) in [(runtime(4), 50_000), (stressed(4), 1000)] {
        rt.run(|t| {
            let (plain, counter) = (t.new_ref([0u64; 4]), t.new_ref((0u64, t.alloc(0u64), 0u64)));
            let work = |t: &Task| {
                repeat(t, steps, |t, n| {
                    plain.set(t, [n; 4]);
                    let seen = plain.get(t);
                    assert_eq!(seen, [seen[0]; 4]);
                    loop {
                        let old @ (a, b, c) = counter.get(t);
                        assert_eq!((a, a), (*b, c));
                        let new = (a + 1, t.alloc(a + 1), a + 1);
                        if counter.compare_exchange(t, old, new).is_ok() {
                            break;
                        }
                    }
                });
            };
            par_apart(&rt, t, |t| (work(t), t.keep(())).1, |t| (work(t), t.keep(())).1);
            assert_eq!(*counter.get(t).1, 2 * steps);
        });
        assert_books(&rt, rt.bytes_allocated().get());
    }
}

#[test]
fn a_failed_exchange_holds_nothing() {
    for rt in plain_and_stressed(1) {
        rt.run(|t| {
            let slot = t.new_ref(list(t, 1));
            t.scope(|t| t.keep(slot.compare_exchange(t, None, list(t, 1000)).is_err()));
            assert_eq!(rt.stats().held.get(), WORD + LINK);
            assert_list(slot.get(t), 1);
        });
        assert_eq!(assert_books(&rt, WORD + 1001 * LINK).copied.get(), 0);
    }
}

#[test]
fn an_index_out_of_range_is_a_harmless_panic() {
    for rt in plain_and_stressed(2) {
        rt.run(|t| {
            let slots = t.new_array(3, list(t, 2));
            for index in [3, 1 << 61, usize::MAX] {
                let message = format!("index {index} is out of range for an array of length 3");
                assert_panics(&message, || slots.get(t, index));
                assert_panics(&message, || slots.set(t, index, None));
                assert_panics(&message, || slots.compare_exchange(t, index, None, None));
            }
            assert_panics("out of range", || t.new_array(0, ()).get(t, 0));
            (0..3).for_each(|index| assert_list(slots.get(t, index), 2));
        });
        assert_usable(&rt, slice_bytes(24) + 2 * LINK + slice_bytes(0));
    }
}

#[test]
fn a_holder_of_another_run_is_a_harmless_panic() {
    for rt in plain_and_stressed(2) {
        let other = runtime(1);
        rt.run(|t| {
            let (number, lists) = (t.new_ref(5u64), t.new_array(1, list(t, 2)));
            let misuse = |t: &Task| {
                let message = "belongs to another run";
                assert_panics(message, || number.get(t));
                assert_panics(message, || number.set(t, 6));
                assert_panics(message, || number.compare_exchange(t, 5, 6));
                assert_panics(message, || lists.get(t, 0));
                assert_panics(message, || lists.set(t, 0, list(t, 1)));
                assert_panics(message, || lists.compare_exchange(t, 0, None, None));
            };
            rt.run(|t| misuse(t));
            std::thread::scope(|threads| _ = threads.spawn(|| rt.run(|t| misuse(t))));
            rt.persistent(|t| t.keep(())).read(|t, ()| misuse(t));
            other.run(|t| misuse(t));
            assert_eq!(number.get(t), 5);
            assert_list(lists.get(t, 0), 2);
        });
        assert_usable(&rt, WORD + slice_bytes(8) + 5 * LINK);
        assert_usable(&other, LINK);
    }
}
