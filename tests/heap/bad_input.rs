//! Bad settings are errors. Bad allocations panic, and leave the books right.

use std::panic::{self, AssertUnwindSafe};

use tallyheap::{BuildError, Refusal, Runtime, Task, slice_size};

use crate::support::*;

#[test]
fn a_senseless_number_of_processors_is_an_error() {
    for procs in [0, 4097, usize::MAX] {
        let error = Runtime::builder().procs(procs).build().unwrap_err();
        assert!(matches!(error, BuildError::Procs(given) if given == procs));
        let message = format!("the number of processors must be 1 to 4096, not {procs}");
        assert_eq!(error.to_string(), message);
    }
}

#[test]
fn a_senseless_chunk_size_is_an_error() {
    for size in [0, 1, 2048, 4095, 4097, 3 * 4096, 2 * MIB, usize::MAX] {
        let error = Runtime::builder().chunk_size(size).build().unwrap_err();
        assert!(matches!(error, BuildError::ChunkSize(given) if given == size));
        assert!(error.to_string().ends_with(&format!("from 4096 to 1048576 bytes, not {size}")));
    }
}

#[test]
fn a_stack_that_is_too_small_or_refused_is_an_error() {
    let error = |size| Runtime::builder().procs(2).stack_size(size).build().unwrap_err();
    assert!(matches!(error(0), BuildError::StackSize(0)));
    assert!(matches!(error(64 * KIB - 1), BuildError::StackSize(65_535)));
    assert!(matches!(error(1 << 60), BuildError::Thread(_)));
}

#[test]
fn the_settings_at_the_ends_of_their_ranges_work() {
    for chunk in [4 * KIB, MIB] {
        let rt = Runtime::builder().procs(2).chunk_size(chunk).stack_size(64 * KIB).build();
        assert_usable(&rt.unwrap(), 0);
    }
}

/// An iterator whose `len` is `claimed`, whatever it yields.
struct Claiming<I> {
    claimed: usize,
    items: I,
}

impl<I: Iterator> Iterator for Claiming<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        self.items.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.claimed, Some(self.claimed))
    }
}

impl<I: Iterator> ExactSizeIterator for Claiming<I> {}

/// The abandoned slice counts at the length that was claimed, and the next collection frees it.
#[test]
fn an_iterator_that_lies_about_its_length_panics() {
    let cases = [
        (1, 0, "ended after 0"),
        (10, 9, "ended after 9"),
        (10_000, 17, "ended after 17"),
        (0, 1, "has more"),
        (10, 11, "has more"),
        (10_000, usize::MAX, "has more"),
    ];
    for (claimed, actual, complaint) in cases {
        for rt in plain_and_stressed(1) {
            let mut yielded = 0;
            rt.run(|t| {
                let (before, after) = t.scope(|t| {
                    let before = list(t, 5);
                    let items = (0..actual).inspect(|_| yielded += 1).map(|n| t.alloc(n));
                    assert_panics(complaint, || t.alloc_slice(Claiming { claimed, items }));
                    litter(t);
                    t.keep((before, list(t, 6)))
                });
                assert_eq!(rt.stats().held.get(), 11 * LINK);
                assert_list(before, 5);
                assert_list(after, 6);
            });
            let abandoned = slice_bytes(8 * claimed) + yielded * object_bytes(8);
            assert_usable(&rt, abandoned + LITTER + 11 * LINK);
        }
    }
}

#[test]
fn an_iterator_that_panics_leaves_the_books_right() {
    for len in [10, 10_000] {
        for rt in plain_and_stressed(2) {
            let items = (0..len).inspect(|&n| assert!(n < 5, "no more"));
            assert_panics("no more", || rt.run(|t| t.alloc_slice(items.map(|n| t.alloc(n))).len()));
            assert_usable(&rt, slice_bytes(8 * len) + 5 * object_bytes(8));
        }
    }
}

#[test]
fn a_length_that_overflows_panics_and_counts_nothing() {
    for rt in plain_and_stressed(1) {
        rt.run(|t| {
            let older = list(t, 5);
            // The multiplication overflows, or the rounding, or the addition of the header.
            for claimed in [usize::MAX, usize::MAX / 8 + 1, usize::MAX / 8] {
                assert_panics("overflows", || t.alloc_slice(Claiming { claimed, items: 0u64.. }));
                assert_panics("overflows", || slice_size::<u64>(claimed));
            }
            for claimed in [usize::MAX, usize::MAX - 7, usize::MAX - 15] {
                assert_panics("overflows", || t.alloc_slice(Claiming { claimed, items: 0u8.. }));
            }
            assert_list(older, 5);
        });
        assert_usable(&rt, 5 * LINK);
    }
}

#[test]
fn an_allocation_that_the_system_refuses_panics_and_counts_nothing() {
    // No address space is this large, whatever the system's policy on overcommitting.
    let request = |t: &Task| t.alloc_slice(Claiming { claimed: 1 << 60, items: 0u8.. }).len();
    for rt in plain_and_stressed(1) {
        let error = rt.try_run(request).unwrap_err();
        assert_eq!((error.cause, error.requested.get()), (Refusal::System, slice_bytes(1 << 60)));
        let message = panic_message(|| rt.run(request));
        assert!(message.contains("out of memory") && message.contains(file!()), "{message}");
        rt.run(|t| {
            let older = list(t, 5);
            assert!(panic::catch_unwind(AssertUnwindSafe(|| request(t))).is_err());
            equations(&rt.stats()).unwrap();
            assert_list(list(t, 5), 5);
            assert_list(older, 5);
        });
        assert!(rt.stats().peak_mapped.get() < 3 * MIB as u64);
        assert_usable(&rt, 10 * LINK);
    }
}
