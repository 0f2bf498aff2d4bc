//! Zero-sized and over-aligned objects. Gaps are not counted, and moves keep the alignment.

use std::hint::black_box;
use std::ptr;

use tallyheap::{Gc, Runtime, Trace};

use crate::support::*;

#[test]
fn zero_sized_objects_count_their_headers_and_stay_distinct() {
    for rt in plain_and_stressed(1) {
        rt.run(|t| {
            let (a, b, again, units, empty, text) = t.scope(|t| {
                litter(t);
                let a = t.alloc(());
                let (units, empty) = (t.alloc_slice([(); 1000]), t.alloc_slice([0u64; 0]));
                t.keep((a, t.alloc(()), a, units, empty, t.alloc_str("")))
            });
            assert!(Gc::ptr_eq(a, again) && !Gc::ptr_eq(a, b));
            assert_eq!((units.len(), empty.len(), &*text), (1000, 0, ""));
            assert_eq!(rt.stats().held.get(), 2 * 8 + 3 * 16);
        });
        assert_books(&rt, LITTER + 2 * 8 + 3 * 16);
    }
}

/// Its payload has the address at which the child's range starts, or the next chunk does.
#[test]
fn a_parents_empty_object_is_not_taken_for_the_childs() {
    let rt = stressed(1);
    let count = 2 * SMALL_CHUNK as u64 / 8;
    rt.run(|t| {
        for _ in 0..count {
            let older = t.alloc(());
            let kept = t.scope(|t| {
                t.alloc(0u64);
                t.keep(older)
            });
            assert!(Gc::ptr_eq(older, kept));
        }
    });
    assert_eq!(assert_books(&rt, count * (8 + 16)).copied.get(), 0);
}

#[track_caller]
fn assert_aligned<T: ?Sized>(payload: &T, align: usize) {
    // The compiler takes a reference's alignment for granted, and would fold the test away.
    assert_eq!(black_box(ptr::from_ref(payload)).addr() % align, 0);
}

/// A test of objects, slices and empty slices of a type whose size and alignment are `$align`.
macro_rules! aligned {
    ($($name:ident: $align:literal,)*) => {$(
        #[test]
        fn $name() {
            #[derive(Trace)]
            #[repr(align($align))]
            struct Aligned<'h>(Gc<'h, u64>);

            #[derive(Trace)]
            #[repr(align($align))]
            struct Empty;

            const COUNT: u64 = 10;
            let each = object_bytes($align) + slice_bytes(2 * $align) + 16 + 8 + 16;
            for (chunk, stress) in [(SMALL_CHUNK, false), (SMALL_CHUNK, true), (DEFAULT_CHUNK, false)] {
                let rt = Runtime::builder().procs(1).chunk_size(chunk).stress(stress).build().unwrap();
                rt.run(|t| {
                    let kept = t.scope(|t| {
                        let objects = (0..COUNT).map(|n| {
                            let target = t.alloc(n);
                            let one = t.alloc(Aligned(target));
                            let two = t.alloc_slice((0..2).map(|_| Aligned(target)));
                            let none = t.alloc_slice(std::iter::empty::<Aligned>());
                            let empty = t.alloc(Empty);
                            assert_aligned(&*one, $align);
                            assert_aligned(&*two, $align);
                            assert_aligned(&*none, $align);
                            assert_aligned(&*empty, $align);
                            (one, two, none, empty)
                        });
                        let objects: Vec<_> = objects.collect();
                        assert_eq!(rt.bytes_allocated().get(), COUNT * each);
                        equations(&rt.stats()).unwrap();
                        litter(t);
                        t.keep(objects)
                    });
                    let stats = rt.stats();
                    assert_eq!((stats.collections, stats.held.get()), (1, COUNT * each));
                    if 8 * $align <= chunk {
                        assert!(stats.copied.get() >= COUNT * each, "they should all have moved");
                    }
                    equations(&stats).unwrap();
                    litter(t);
                    for (n, (one, two, none, empty)) in (0..).zip(kept) {
                        assert_aligned(&*one, $align);
                        assert_aligned(&*two, $align);
                        assert_aligned(&*none, $align);
                        assert_aligned(&*empty, $align);
                        assert_eq!([*one.0, *two[0].0, *two[1].0], [n; 3]);
                    }
                });
                assert_books(&rt, COUNT * each + 2 * LITTER);
            }
        }
    )*};
}

aligned! {
    to_16_bytes: 16,
    to_64_bytes: 64,
    to_half_a_small_chunk: 2048,
    to_a_small_chunk: 4096,
    beyond_a_small_chunk: 8192,
    beyond_a_default_chunk: 131072,
}

#[test]
fn a_freed_scope_reclaims_its_objects_and_not_its_gaps() {
    #[derive(Trace)]
    #[repr(align(64))]
    struct Line(u8);

    let rt = runtime(1);
    rt.run(|t| {
        for round in 1..=16 {
            t.alloc(());
            t.scope(|t| t.keep(t.alloc(Line(1)).0 + t.alloc(Line(2)).0));
            let stats = rt.stats();
            let figures = [stats.held, stats.reclaimed, stats.waste].map(u64::from);
            assert_eq!(figures, [round * 8, round * 2 * object_bytes(64), 0]);
        }
    });
    assert_books(&rt, 16 * (8 + 2 * object_bytes(64)));
}
