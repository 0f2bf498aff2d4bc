//! Allocation.

use std::mem::needs_drop;
use std::panic::Location;
use std::ptr::NonNull;
use std::thread;

use tallyheap_accounting::Bytes;
use tallyheap_chunks::{CHUNK_SIZES, Exhausted};

use super::{Site, Task};
use crate::error::Unwinding;
use crate::heap::Heap;
use crate::object::{Descriptor, Items, Object, Placement, Shape, Single, Text, WORD};
use crate::processor::Processor;
use crate::{AllocError, Gc, Refusal, Slice, Str, Trace};

impl Task<'_> {
    /// Puts `value` on the heap, and counts [`object_size::<T>()`](crate::object_size) bytes.
    ///
    /// Objects are freed without a destructor, so a type that needs one is a compile error; see
    /// [`alloc_owned`](Self::alloc_owned).
    ///
    /// # Panics
    /// If there is no memory, with an [`AllocError`] that [`try_run`](crate::Runtime::try_run) returns.
    #[inline]
    #[track_caller]
    pub fn alloc<'h, T: Trace + 'h>(&'h self, value: T) -> Gc<'h, T> {
        let object = self.reserve::<Single<T>>(1);
        // SAFETY: the object is new, and this task's range stays put while the task is borrowed.
        unsafe {
            Single::<T>::items(object).write(value);
            Gc::new(object)
        }
    }

    /// Puts the items on the heap as one object, and counts
    /// [`slice_size::<T>(len)`](crate::slice_size) bytes. The iterator may allocate too.
    ///
    /// # Panics
    /// If the iterator yields more or fewer items than its `len` said, if the size overflows, or
    /// if there is no memory.
    #[inline]
    #[track_caller]
    pub fn alloc_slice<'h, T: Trace + 'h>(
        &'h self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    ) -> Slice<'h, T> {
        self.build_slice(items, |_| ())
    }

    /// Like [`alloc_slice`](Self::alloc_slice), but lets `edit` change the items in place before
    /// they become immutable. `edit` may use this task, to [`join`](Self::join) over parts of the
    /// slice or to [`par_fill`](Self::par_fill) it.
    ///
    /// ```
    /// # let rt = tallyheap::Runtime::builder().procs(1).build().unwrap();
    /// rt.run(|t| assert_eq!(*t.build_slice([3, 1, 2], |items| items.sort()), [1, 2, 3]));
    /// ```
    #[inline]
    #[track_caller]
    pub fn build_slice<'h, T: Trace + 'h>(
        &'h self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        edit: impl FnOnce(&mut [T]),
    ) -> Slice<'h, T> {
        let mut items = items.into_iter();
        let len = items.len();
        let object = self.reserve_unfinished::<Items<T>>(len);
        // SAFETY: the object is new and has room for `len` items. Scopes that user code opens
        // move nothing older than themselves. It becomes a slice only once every item is written.
        unsafe {
            let first = Items::<T>::items(object);
            let mut written = 0;
            for item in items.by_ref().take(len) {
                first.add(written).write(item);
                written += 1;
            }
            assert!(written == len, "the iterator promised {len} items but ended after {written}");
            assert!(items.next().is_none(), "the iterator promised {len} items but has more");
            edit(NonNull::slice_from_raw_parts(first, len).as_mut());
            object.set_unfinished(false);
            Slice::new(object)
        }
    }

    /// Copies `text` to the heap, and counts [`slice_size::<u8>(len)`](crate::slice_size) bytes.
    ///
    /// # Panics
    /// If there is no memory.
    #[inline]
    #[track_caller]
    pub fn alloc_str<'h>(&'h self, text: &str) -> Str<'h> {
        let object = self.reserve::<Text>(text.len());
        // SAFETY: the object is new and has room for the bytes.
        unsafe {
            Text::items(object).as_ptr().copy_from_nonoverlapping(text.as_ptr(), text.len());
            Str::new(object)
        }
    }

    /// Reserves an object that user code will fill. Until it is finished, a walk of its chunk leaves
    /// its items alone, even if that code panics.
    #[inline]
    #[track_caller]
    pub(crate) fn reserve_unfinished<S: Shape>(&self, len: usize) -> Object {
        let object = self.reserve::<S>(len);
        // SAFETY: the object is new.
        unsafe { object.set_unfinished(true) };
        object
    }

    /// Counts an object of `len` items and writes its header. The caller must write the items
    /// before its next safepoint.
    #[inline]
    #[track_caller]
    pub(crate) fn reserve<S: Shape>(&self, len: usize) -> Object {
        const {
            assert!(
                !needs_drop::<S::Item>(),
                "a type that needs `Drop` cannot be put on the heap: see `alloc_owned`"
            )
        };
        let placement = S::placement(len);
        let aligned = S::ALIGN <= WORD
            || S::ALIGN <= *CHUNK_SIZES.start()
                && placement.gap(self.processor().cursor.frontier().addr()) == 0;
        if aligned
            && let Some(bump) = self.frame.bump.get()
            && let Some(start) = bump.advance(placement.size)
        {
            // SAFETY: the cursor has just taken room for the object from a chunk.
            unsafe {
                let object = Object::at(start);
                object.begin(S::DESCRIPTOR, S::HAS_LENGTH.then_some(len));
                return object;
            }
        }
        self.reserve_slowly(S::DESCRIPTOR, len, placement.size)
    }

    #[cold]
    #[track_caller]
    fn reserve_slowly(&self, plain: &'static Descriptor, len: usize, size: usize) -> Object {
        let (processor, site) = (self.processor(), Location::caller());
        processor
            .reserve_in_lane(plain, len, size, site)
            .unwrap_or_else(|| processor.reserve_with_care(plain, len, size, site))
    }
}

impl Processor {
    #[inline(never)]
    fn reserve_with_care(
        &self,
        plain: &'static Descriptor,
        len: usize,
        size: usize,
        site: Site,
    ) -> Object {
        self.poll();
        if self.sampling.is_on() {
            self.with_listed_samples(|_| ());
        }
        // A rewind, a sample or a histogram may have left the limit short of a chunk that has room.
        let within_budget = self.cursor.counted() + Bytes::of(size) <= self.stop.get();
        let simple = plain.align <= WORD && within_budget && !self.settings.stress;
        let bumped = simple.then(|| self.cursor.advance_past_limit(size)).flatten();
        // SAFETY: either way the object is new, and in a chunk of this processor's heap.
        unsafe {
            let object = match bumped {
                Some(start) => Object::at(start),
                None => self.place(plain.placement(size), site),
            };
            object
                .begin(self.attribute(object, plain, size, site), plain.has_length.then_some(len));
            self.set_limit();
            if self.settings.size_histogram {
                self.journal.record_size(Bytes::of(size));
            }
            if bumped.is_none() && self.sampling.is_on() {
                object.set_unfinished(true);
                self.watch_growth();
                object.set_unfinished(false);
            }
            object
        }
    }

    #[inline(never)]
    fn place(&self, placement: Placement, site: Site) -> Object {
        let Placement { size, .. } = placement;
        let large = size + placement.gap(0) > self.settings.chunk_size / 2;
        let requested = Bytes::of(size);
        let placed = self.with_heap(|heap| {
            let scope = heap.innermost().site;
            if let Some(budget) = heap.budget().and_then(|budget| budget.refusing(requested)) {
                let error = AllocError {
                    cause: Refusal::Budget(budget.limit),
                    requested,
                    used: budget.spent(),
                    site,
                    scope,
                };
                return Err(Unwinding::over_budget(error, budget.id()));
            }
            // A task that is unwinding already would abort the process.
            if !heap.visibility.is_alone()
                && !thread::panicking()
                && let Some(unwinding) = heap.visibility.alarm.listen()
            {
                return Err(unwinding);
            }
            let placed = if large {
                heap.place_large(self, placement)
            } else {
                heap.place(self, &self.cursor, placement)
            };
            placed
                .inspect(|_| heap.totals.held += requested)
                .map_err(|exhausted| self.out_of_memory(heap, exhausted, requested, site))
        });
        placed.unwrap_or_else(|unwinding| unwinding.raise())
    }

    /// Unwinds unless a side table can grow by `bytes` under the heap limit. A destructor that runs
    /// during unwinding may pass the limit instead.
    #[cold]
    pub fn check_room(&self, bytes: usize, site: Site) {
        // The ledger learns the table's present size.
        self.settle();
        let check = || self.pool.borrow().store().check_limit(bytes, false);
        let fits = check().or_else(|_| {
            self.pool.borrow_mut().flush();
            check()
        });
        if let Err(exhausted) = fits
            && !thread::panicking()
        {
            self.with_heap(|heap| self.out_of_memory(heap, exhausted, Bytes::of(bytes), site))
                .raise()
        }
    }

    fn out_of_memory(
        &self,
        heap: &mut Heap,
        exhausted: Exhausted,
        requested: Bytes,
        site: Site,
    ) -> Unwinding {
        let cause = match exhausted {
            Exhausted::Limit(limit) => Refusal::HeapLimit(limit),
            _ => Refusal::System,
        };
        let (used, scope) = (self.pool.borrow().used(), heap.innermost().site);
        self.watch_refusal(heap);
        heap.visibility.alarm.raise(AllocError { cause, requested, used, site, scope })
    }
}
