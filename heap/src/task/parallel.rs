//! Parallel loops over a range of indices. Each is a [fold](super::fold).

use std::ops::Range;
use std::ptr::NonNull;

use super::Task;
use crate::object::{
    Items, Kept, Kind, Relocator, RootSet, Shape, Trace, Traced, Untraced, Visitor, relabel,
};
use crate::types::Slice;

/// Items that have been written, in an object that is older than the tasks which write it.
struct Filled<T>(NonNull<T>, usize);

// SAFETY: it is the only way to those items, as a `&mut [T]` would be.
unsafe impl<T: Send> Send for Filled<T> {}
// SAFETY: a shared one gives only the address.
unsafe impl<T: Send> Sync for Filled<T> {}

// SAFETY: it goes through every item.
unsafe impl<T: Trace> RootSet for Filled<T> {
    fn has_pointers(&self) -> bool {
        T::HAS_POINTERS
    }

    fn relocate(&mut self, relocator: &mut Relocator<'_>) {
        // SAFETY: the items are written, and nobody else can reach them.
        let items = unsafe { NonNull::slice_from_raw_parts(self.0, self.1).as_mut() };
        relocator.count_work(size_of_val(items));
        items.iter_mut().for_each(|item| item.relocate(relocator));
    }

    fn visit(&self, visitor: &mut Visitor<'_>) {
        // SAFETY: as above.
        let items = unsafe { NonNull::slice_from_raw_parts(self.0, self.1).as_ref() };
        items.iter().for_each(|item| item.visit(visitor));
    }
}

impl<T> Filled<T> {
    /// # Safety
    /// There must be room for an item at `index`, which nobody else uses.
    unsafe fn item(&self, index: usize) -> NonNull<T> {
        // SAFETY: the caller's promise.
        unsafe { self.0.add(index) }
    }
}

impl Task<'_> {
    /// Calls `body` for each index, in parallel. What a call allocates is garbage when it returns,
    /// unless it was written to a ref or an array.
    ///
    /// If a call panics, some of the other indices are skipped.
    #[track_caller]
    pub fn par_for<'h>(&'h self, range: Range<usize>, body: impl Sync + Fn(&Task<'h>, usize)) {
        let call = |task: &Task<'h>, index| {
            body(task, index);
            Untraced(())
        };
        self.fold(range, call, |_, done, _| done);
    }

    /// Sets each item to what `body` returns for its index, in parallel. With
    /// [`build_slice`](Self::build_slice) it fills a slice on the heap in place.
    #[track_caller]
    pub fn par_fill<'h, T: Send>(
        &'h self,
        items: &mut [T],
        body: impl Sync + Fn(&Task<'h>, usize) -> T,
    ) {
        let len = items.len();
        let items = Filled(NonNull::from(items).cast::<T>(), 0);
        self.par_for(0..len, |task, index| {
            let value = body(task, index);
            // SAFETY: the items are borrowed uniquely, and each index comes once.
            unsafe { *items.item(index).as_mut() = value }
        });
    }

    /// Makes a slice of what `body` keeps for each index below `len`, in parallel and in place.
    ///
    /// ```
    /// # let rt = tallyheap::Runtime::builder().procs(2).build().unwrap();
    /// rt.run(|t| {
    ///     let names = t.tabulate(1000, |t, i| t.keep(t.alloc_str(&i.to_string())));
    ///     let letters = t.reduce(0..1000, |t, i| t.keep(names[i].len()), |t, a, b| t.keep(a + b));
    ///     assert_eq!((&*names[42], letters), ("42", Some(2890)));
    /// });
    /// ```
    #[track_caller]
    pub fn tabulate<'h, K: Kind>(
        &'h self,
        len: usize,
        body: impl Sync + for<'c> Fn(&'c Task<'h>, usize) -> Kept<'c, K>,
    ) -> Slice<'h, K::At<'h>> {
        let object = self.frame.reserve_unfinished::<Items<K::At<'h>>>(len);
        // SAFETY: the object is new, and has room for `len` items. Each is written once, and is a
        // root from then on until its objects have joined this task's range.
        unsafe {
            let items = Filled(Items::<K::At<'h>>::items(object), 0);
            let write = |task: &Task<'h>, index| {
                let item = items.item(index);
                item.write(body(task, index).into_root());
                Filled(item, 1)
            };
            self.fold(0..len, write, |_, left, right| Filled(left.0, left.1 + right.1));
            object.set_unfinished(false);
            Slice::new(object)
        }
    }

    /// Merges what `map` keeps for each index, in parallel. `None` if the range is empty.
    ///
    /// `merge` must be associative, and need not be commutative. The grouping depends only on the
    /// length of the range, so even a sum of floats is the same on any number of processors.
    #[track_caller]
    pub fn reduce<'h, K: Kind>(
        &'h self,
        range: Range<usize>,
        map: impl Sync + for<'c> Fn(&'c Task<'h>, usize) -> Kept<'c, K>,
        merge: impl Sync + for<'c> Fn(&'c Task<'h>, K::At<'c>, K::At<'c>) -> Kept<'c, K>,
    ) -> Option<K::At<'h>> {
        // SAFETY: each value is the root of every safepoint until it is merged, and is lent to
        // `merge` only while the task whose range it has joined is borrowed.
        let result = unsafe {
            self.fold(
                range,
                |task, index| Traced(map(task, index).into_root::<'h>()),
                |task, a, b| Traced(merge(task, relabel(a.0), relabel(b.0)).into_root::<'h>()),
            )
        };
        result.map(|result| result.0)
    }
}
