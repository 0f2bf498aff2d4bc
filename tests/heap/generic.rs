//! Callers that are generic over what they keep, and so need `view` and `At`.

use std::ops::ControlFlow::{Break, Continue};

use tallyheap::{At, Gc, Kept, Kind, Slice, Task, Trace};

use crate::support::*;

/// Makes `range.len()` values in parallel, in order.
fn tabulate<'h, K: Kind>(
    t: &'h Task,
    range: std::ops::Range<u64>,
    make: &(impl Sync + for<'c> Fn(&'c Task, u64) -> Kept<'c, K>),
) -> Vec<K::At<'h>> {
    if range.end - range.start == 1 {
        return vec![t.scope(|t| make(t, range.start))];
    }
    let middle = range.start.midpoint(range.end);
    let (mut left, right) = t.par(
        |t| t.keep(tabulate(t, range.start..middle, make)),
        |t| t.keep(tabulate(t, middle..range.end, make)),
    );
    left.extend(right);
    left
}

/// Boxes a parent's value twice in a child.
fn boxed_twice<'h, T: Trace + Copy + 'h>(t: &'h Task, value: T) -> Slice<'h, Gc<'h, At<'h, T>>> {
    t.scope(|t| t.keep(t.alloc_slice([t.alloc(t.view(value)), t.alloc(t.view(value))])))
}

/// Carries a value through the steps of a loop that makes garbage.
fn carry<'h, T: Trace + 'h>(t: &'h Task, value: T, steps: u64) -> At<'h, T> {
    t.iterate((steps, value), |t, (left, value)| {
        list(t, 10);
        t.keep(if left == 1 { Break(value) } else { Continue((left - 1, value)) })
    })
}

#[test]
fn a_generic_fork_tree_keeps_values_with_and_without_pointers() {
    for rt in PROCS.into_iter().flat_map(plain_and_stressed) {
        rt.run(|t| {
            let lists = tabulate(t, 0..50, &|t, len| t.keep(list(t, len)));
            let sums = tabulate(t, 0..50, &|t, len| t.keep(values(list(t, len)).sum::<u64>()));
            assert_eq!(lists.len(), 50);
            (0..).zip(lists).for_each(|(len, list)| assert_list(list, len));
            assert!(sums.into_iter().eq((0..50).map(|len| (0..len).sum::<u64>())));
        });
        assert_books(&rt, 2 * (0..50).sum::<u64>() * LINK);
    }
}

#[test]
fn a_viewed_value_still_points_to_the_parents_object() {
    let rt = stressed(1);
    rt.run(|t| {
        let older = t.alloc(7u64);
        assert!(boxed_twice(t, older).iter().all(|boxed| Gc::ptr_eq(**boxed, older)));
        assert!(boxed_twice(t, 8u64).iter().map(|boxed| **boxed).eq([8, 8]));
    });
    assert_books(&rt, 5 * object_bytes(8) + 2 * slice_bytes(16));
}

#[test]
fn a_generic_loop_carries_any_state() {
    let rt = stressed(1);
    rt.run(|t| {
        assert_list(carry(t, list(t, 20), 5), 20);
        assert_eq!(carry(t, vec![t.alloc_str("text")], 5), ["text"]);
        assert_eq!(carry(t, String::from("plain"), 5), "plain");
    });
    assert_books(&rt, (20 + 150) * LINK + slice_bytes(4));
}
