//! Pointers that lie outside the heap: in a long root, and behind a `Trace` written by hand.

use std::ptr::{self, NonNull};

use tallyheap::{Gc, Kind, Relocator, Trace, Visitor};

use crate::profile::snapshots::Graph;
use crate::support::*;

#[test]
fn a_long_root_does_not_fill_the_work_list() {
    const LEN: u64 = 200_000;
    let rt = runtime(1);
    rt.run(|t| {
        let lists = t.scope(|t| {
            t.collect_next();
            t.keep((0..LEN).map(|_| list(t, 2)).collect::<Vec<_>>())
        });
        lists.into_iter().for_each(|list| assert_list(list, 2));
    });
    let stats = assert_books(&rt, 2 * LEN * LINK);
    assert_eq!(stats.copied.get(), 2 * LEN * LINK);
    // An entry for each item would take more than a word.
    assert!(stats.peak_metadata.get() < 8 * LEN, "{stats}");
}

/// Two words that stand for any number of pointers.
struct OutOfLine<'h>(NonNull<[Gc<'h, u64>]>);

// SAFETY: it has the only access to its slice, as a `Box` would, and `Gc` is `Send`.
unsafe impl Send for OutOfLine<'_> {}
// SAFETY: a shared reference only reads the slice, and `Gc` is `Sync`.
unsafe impl Sync for OutOfLine<'_> {}

// SAFETY: `At` changes only the lifetime.
unsafe impl Kind for OutOfLine<'static> {
    type At<'h> = OutOfLine<'h>;
}

// SAFETY: each pointer is passed on once, and the value has the only access to them.
unsafe impl Trace for OutOfLine<'_> {
    type Kind = OutOfLine<'static>;
    const HAS_POINTERS: bool = true;

    fn relocate(&mut self, relocator: &mut Relocator<'_>) {
        // SAFETY: the test keeps the slice, and leaves it alone, until the value's scope has ended.
        unsafe { self.0.as_mut() }.iter_mut().for_each(|item| item.relocate(relocator));
    }

    fn visit(&self, visitor: &mut Visitor<'_>) {
        // SAFETY: as in `relocate`.
        unsafe { self.0.as_ref() }.iter().for_each(|item| item.visit(visitor));
    }

    fn same(&self, other: &Self) -> bool {
        ptr::eq(self.0.as_ptr(), other.0.as_ptr())
    }
}

#[test]
fn a_snapshot_has_every_pointer_of_a_value_with_more_pointers_than_words() {
    let rt = runtime(1);
    rt.run(|t| {
        let mut numbers: Vec<_> = (0..10_000u64).map(|n| t.alloc(n)).collect();
        let addresses: Vec<_> = numbers.iter().map(|n| &raw const **n as u64).collect();
        let value = OutOfLine(NonNull::from(&mut numbers[..]));
        t.scope(|t| {
            t.alloc(value);
            let graph = Graph::of(&rt.snapshot());
            // An object's address is that of its header.
            let targets = graph.only("heap::roots::OutOfLine").1.iter().map(|at| at + 8);
            assert!(targets.eq(addresses));
            t.keep(())
        });
    });
}
