//! Loops over a range of indices.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use crate::support::*;

/// Around the lengths at which a run of indices grows beyond one.
const LENGTHS: [usize; 6] = [0, 1, 2, 1023, 2048, 3001];

fn runtimes() -> impl Iterator<Item = tallyheap::Runtime> {
    PROCS.into_iter().flat_map(plain_and_stressed)
}

#[test]
fn par_for_calls_each_index_once_and_keeps_only_what_is_written() {
    for rt in runtimes() {
        for len in LENGTHS {
            let calls: Vec<_> = (0..len).map(|_| AtomicU8::new(0)).collect();
            let top = usize::MAX - len;
            rt.run(|t| {
                t.par_for(top..usize::MAX, |t, i| {
                    _ = calls[*t.alloc(i - top)].fetch_add(1, Relaxed)
                });
                assert_eq!(rt.stats().held.get(), 0);
                let slots = t.new_array(len, None::<tallyheap::Gc<usize>>);
                t.par_for(0..len, |t, i| slots.set(t, i, Some(t.alloc(i))));
                assert!((0..len).all(|i| *slots.get(t, i).unwrap() == i));
            });
            assert!(calls.iter().all(|calls| calls.load(Relaxed) == 1));
        }
        let bytes = LENGTHS.map(|len| slice_bytes(8 * len) + 2 * len as u64 * object_bytes(8));
        assert_books(&rt, bytes.iter().sum());
    }
}

#[test]
fn par_fill_fills_plain_and_heap_slices_in_place() {
    for rt in runtimes() {
        rt.run(|t| {
            let mut names = vec![String::from("old"); 3001];
            t.par_fill(&mut names, |_, i| i.to_string());
            t.par_fill(&mut names[..0], |_, _| unreachable!());
            assert!(names.into_iter().eq((0..3001).map(|i| i.to_string())));
            let squares = t.build_slice(0..3001usize, |items| {
                t.par_fill(items, |t, i| *t.alloc(i * i));
                items.reverse();
            });
            assert!(squares.iter().rev().copied().eq((0..3001).map(|i| i * i)));
        });
        assert_books(&rt, slice_bytes(8 * 3001) + 3001 * object_bytes(8));
    }
}

#[test]
fn build_slice_edits_pointers_and_survives_a_panic() {
    for rt in plain_and_stressed(2) {
        rt.run(|t| {
            let sorted = t.scope(|t| {
                let words = ["b", "c", "a"].map(|word| t.alloc_str(word));
                assert_panics("edit", || t.build_slice(words, |_| panic!("edit")));
                litter(t);
                t.keep(t.build_slice(words, |words| words.sort()))
            });
            litter(t);
            assert_eq!(*sorted, ["a", "b", "c"]);
        });
        assert_books(&rt, 3 * slice_bytes(1) + 2 * slice_bytes(24) + 2 * LITTER);
    }
}

#[test]
fn tabulate_keeps_its_items_through_collections() {
    for rt in runtimes() {
        let mut expected = 0;
        for len in LENGTHS {
            rt.run(|t| {
                let lists = t.scope(|t| {
                    t.keep(t.tabulate(len, |t, i| {
                        t.alloc([0u64; 30]);
                        t.keep(list(t, i as u64 % 4))
                    }))
                });
                assert_eq!(lists.len(), len);
                lists.iter().zip(0..).for_each(|(&item, i)| assert_list(item, i % 4));
            });
            let items = (0..len as u64).map(|i| object_bytes(240) + i % 4 * LINK);
            expected += slice_bytes(8 * len) + items.sum::<u64>();
        }
        assert_books(&rt, expected);
    }
}

#[test]
fn a_panic_in_a_loop_leaves_a_heap_that_can_be_collected() {
    for rt in runtimes() {
        for bad in [0, 1500, 3000] {
            let item = |i: usize| if i == bad { panic!("bad index") } else { i };
            rt.run(|t| {
                let kept = t.scope(|t| {
                    assert_panics("bad index", || t.par_for(0..3001, |t, i| _ = t.alloc(item(i))));
                    assert_panics("bad index", || {
                        t.tabulate(3001, |t, i| t.keep(t.alloc(item(i))))
                    });
                    assert_panics("bad index", || {
                        t.reduce(0..3001, |t, i| t.keep(t.alloc(item(i))), |t, a, _| t.keep(a))
                    });
                    litter(t);
                    t.keep(list(t, 10))
                });
                assert_eq!(rt.stats().held.get(), 10 * LINK);
                assert_list(kept, 10);
            });
        }
        assert_usable(&rt, rt.bytes_allocated().get());
    }
}

#[test]
fn reduce_keeps_order_and_is_the_same_on_any_number_of_processors() {
    let text = pattern(3001);
    let outcomes: Vec<_> = runtimes()
        .map(|rt| {
            let sum = rt.run(|t| {
                for len in LENGTHS {
                    let joined = t.reduce(
                        0..len,
                        |t, i| t.keep(t.alloc_str(&text[i..=i])),
                        |t, a, b| t.keep(t.alloc_str(&format!("{a}{b}"))),
                    );
                    assert_eq!(joined.as_deref(), (len > 0).then(|| &text[..len]));
                }
                t.reduce(1..50_000, |t, i| t.keep(1.0 / i as f64), |t, a, b| t.keep(a + b))
            });
            let before = rt.bytes_allocated().get();
            rt.run(|t| {
                let sum = t.reduce(
                    0..3001,
                    |t, i| t.keep(t.alloc(i)),
                    |t, a, b| t.keep(t.alloc(*a + *b)),
                );
                assert_eq!(*sum.unwrap(), 3001 * 1500);
            });
            assert_books(&rt, before + (3001 + 3000) * object_bytes(8));
            (sum.unwrap().to_bits(), before)
        })
        .collect();
    assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "{outcomes:?}");
}
