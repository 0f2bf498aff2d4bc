//! A parallel loop that joins in waves, to give up its pins, has the results of one that does not.

use tallyheap::{Array, Gc, Runtime, Task};

use crate::support::*;

const LEN: usize = 6000;

/// Reads an entry, which may be a parallel task's, and replaces it by one of 4 KB.
fn touch<'h>(t: &'h Task, table: Array<Gc<[usize; 500]>>, index: usize) -> Gc<'h, [usize; 500]> {
    let old = table.get(t, index % table.len());
    table.set(t, index % table.len(), t.alloc([index; 500]));
    old
}

/// Repeats `program` until it has run with tasks that pinned. Without waves it would hold all that
/// those read; a wave leaves at most 4 MiB.
fn with_pins(program: impl Sync + Fn(&Task, Array<Gc<[usize; 500]>>)) {
    for rt in [runtime(2), Runtime::builder().procs(2).stress(true).build().unwrap()] {
        eventually(|| {
            rt.run(|t| program(t, t.new_array(16, t.alloc([0; 500]))));
            let pinned = rt.stats().pinned.get();
            if pinned > 6 * MIB as u64 {
                Ok(())
            } else {
                Err(format!("only {pinned} B were pinned"))
            }
        });
        assert_eq!(rt.stats().held.get(), 0);
    }
}

#[test]
fn a_reduction_keeps_its_order_and_its_grouping() {
    let group = |a: u64, b: u64| a.rotate_left(7) ^ b.wrapping_mul(31);
    let expected = runtime(1)
        .run(|t| t.reduce(0..LEN, |t, i| t.keep(i as u64), |t, a, b| t.keep(group(a, b))));
    with_pins(|t, table| {
        let result = t.reduce(
            0..LEN,
            |t, i| (touch(t, table, i), t.keep(t.alloc(i as u64))).1,
            |t, a, b| t.keep(t.alloc(group(*a, *b))),
        );
        assert_eq!(result.map(|result| *result), expected);
    });
}

#[test]
fn a_tabulation_keeps_each_item_and_what_it_has_read() {
    with_pins(|t, table| {
        let items = t.tabulate(LEN, |t, i| {
            let read = touch(t, table, i);
            t.keep((t.alloc(i), i.is_multiple_of(50).then_some((read[0], read))))
        });
        assert!(items.iter().map(|item| *item.0).eq(0..LEN));
        assert!(items.iter().filter_map(|item| item.1).all(|(first, read)| *read == [first; 500]));
    });
}

#[test]
fn a_panic_in_a_later_wave_frees_the_earlier_ones() {
    with_pins(|t, table| {
        assert_panics("the last index", || {
            t.tabulate(LEN, |t, i| {
                touch(t, table, i);
                assert!(i < LEN - 1, "the last index");
                t.keep(t.alloc(i))
            })
        });
        assert!((0..16).all(|i| table.get(t, i).iter().all(|&n| n == 0 || n % 16 == i)));
    });
}
