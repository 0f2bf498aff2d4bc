//! Objects just under, at and over each size at which the runtime changes its ways.

use tallyheap::{Runtime, Task};

use crate::support::*;

const HISTOGRAM_TALLIES: usize = KIB;
const BLOCK: usize = 2 * MIB;
const SEGMENT: usize = 64 * MIB;

/// Keeps a string between two small neighbours through a collection. Returns the bytes allocated.
fn keep_through_a_collection(rt: &Runtime, t: &Task, text: &str) -> u64 {
    let live = slice_bytes(text.len()) + 2 * object_bytes(8);
    let start = rt.stats();
    let (before, kept, after) = t.scope(|t| {
        let objects = (t.alloc(1u64), t.alloc_str(text), t.alloc(2u64));
        assert_eq!((rt.bytes_allocated() - start.allocated).get(), live, "length {}", text.len());
        equations(&rt.stats()).unwrap();
        litter(t);
        t.keep(objects)
    });
    let end = rt.stats();
    assert_eq!(end.collections, start.collections + 1);
    assert_eq!((end.held - start.held).get(), live, "length {}", text.len());
    equations(&end).unwrap();
    // This overwrites whatever the collection freed.
    litter(t);
    assert!(kept == text, "a string of length {} changed", text.len());
    assert_eq!((*before, *after), (1, 2));
    live + 2 * LITTER
}

/// Tries strings whose counted size, before padding, is each threshold plus each offset.
fn try_sizes(rt: &Runtime, thresholds: &[usize], offsets: &[isize]) {
    let text = pattern(thresholds.iter().max().unwrap() + 100);
    let mut expected = 0;
    for threshold in thresholds {
        for (shift, &offset) in offsets.iter().enumerate() {
            let len = (threshold - 16).strict_add_signed(offset);
            expected += rt.run(|t| keep_through_a_collection(rt, t, &text[shift..][..len]));
            assert_books(rt, expected);
        }
    }
}

#[test]
fn around_chunks_and_blocks() {
    for chunk in [SMALL_CHUNK, DEFAULT_CHUNK] {
        for (stress, histogram) in [(false, false), (false, true), (true, false)] {
            let builder = Runtime::builder().procs(1).chunk_size(chunk);
            let rt = builder.stress(stress).size_histogram(histogram).build().unwrap();
            let thresholds = [HISTOGRAM_TALLIES, chunk / 2, chunk, 2 * chunk, BLOCK];
            try_sizes(&rt, &thresholds, &[-8, -1, 0, 1, 8]);
        }
    }
}

#[test]
fn around_a_segment() {
    for chunk in [SMALL_CHUNK, DEFAULT_CHUNK] {
        let rt = Runtime::builder().procs(1).chunk_size(chunk).build().unwrap();
        // A segment starts with a table, and a new store's first chunk comes right after it.
        let probe = Runtime::builder().procs(1).chunk_size(chunk).build().unwrap();
        let first = probe.run(|t| t.alloc_str(&pattern(BLOCK)).as_ptr().addr());
        let table = first % SEGMENT / chunk * chunk;
        assert!((chunk..BLOCK).contains(&table), "a table of {table} bytes");
        try_sizes(&rt, &[SEGMENT / 2, SEGMENT - table - chunk, SEGMENT], &[-8, 0, 1]);
    }
}

#[test]
fn an_object_is_copied_up_to_half_a_chunk_and_relinked_beyond() {
    for chunk in [SMALL_CHUNK, DEFAULT_CHUNK] {
        for (size, copied) in [(chunk / 2, true), (chunk / 2 + 8, false)] {
            let rt = Runtime::builder().procs(1).chunk_size(chunk).build().unwrap();
            let text = pattern(size - 16);
            rt.run(|t| {
                let (address, kept) = t.scope(|t| {
                    let kept = t.alloc_str(&text);
                    litter(t);
                    t.keep((kept.as_ptr().addr(), kept))
                });
                assert!(kept == text.as_str());
                assert_eq!(kept.as_ptr().addr() != address, copied);
            });
            let stats = assert_books(&rt, size as u64 + LITTER);
            assert_eq!(stats.copied.get(), if copied { size as u64 } else { 0 });
        }
    }
}

#[test]
fn an_object_that_just_fits_the_open_chunk_wastes_nothing() {
    for (size, waste) in [(88, 0), (96, 0), (104, 96)] {
        let rt = small_chunks(1).build().unwrap();
        rt.run(|t| {
            let first = list(t, 100);
            t.alloc_str(&pattern(SMALL_CHUNK - 96 - 100 * LINK as usize - 16));
            let last = t.alloc_str(&pattern(size - 16));
            assert_eq!(rt.stats().waste.get(), waste);
            assert_eq!(*last, pattern(size - 16));
            assert_list(first, 100);
        });
        assert_books(&rt, (SMALL_CHUNK - 96 + size) as u64);
    }
}

#[test]
fn slices_of_pointers_are_updated_whether_they_move_or_not() {
    // Around the batch that is scanned at a time, and around both sizes of half a chunk.
    for len in [0, 1, 253, 254, 255, 256, 257, 512, 513, 4093, 4094, 4095, 20_000] {
        for rt in plain_and_stressed(1) {
            let live = slice_bytes(8 * len) + len as u64 * object_bytes(8);
            rt.run(|t| {
                let kept = t.scope(|t| {
                    litter(t);
                    t.keep(t.alloc_slice((0..len).map(|n| t.alloc(n))))
                });
                assert_eq!(rt.stats().held.get(), live);
                litter(t);
                assert!(kept.iter().map(|item| **item).eq(0..len), "length {len}");
            });
            assert_books(&rt, live + 2 * LITTER);
        }
    }
}
