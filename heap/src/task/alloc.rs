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
use crate::object::{Items, Object, Placement, Shape, Single, Text, WORD};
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
            object.label::<Single<T>>(1);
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
            object.label::<Items<T>>(len);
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
            object.label::<Text>(text.len());
            Text::items(object).as_ptr().copy_from_nonoverlapping(text.as_ptr(), text.len());
            Str::new(object)
        }
    }

    /// Reserves an object that user code will fill. Until it is labelled again it passes for plain
    /// bytes, so its chunk can be walked even if that code panics.
    #[inline]
    #[track_caller]
    pub(crate) fn reserve_unfinished<S: Shape>(&self, len: usize) -> Object {
        let object = self.reserve::<S>(len);
        // SAFETY: the object is new, and these bytes make up exactly its size.
        unsafe { object.label::<Items<u8>>(S::placement(len).size - Items::<u8>::OFFSET) };
        object
    }

    /// Counts an object of `len` items and returns its memory, which the caller must label.
    #[inline]
    #[track_caller]
    pub(crate) fn reserve<S: Shape>(&self, len: usize) -> Object {
        const {
            assert!(
                !needs_drop::<S::Item>(),
                "a type that needs `Drop` cannot be put on the heap: see `alloc_owned`"
            )
        };
        let processor = self.processor();
        let placement = S::placement(len);
        let aligned = S::ALIGN <= WORD
            || S::ALIGN <= *CHUNK_SIZES.start()
                && placement.gap(processor.cursor.frontier().addr()) == 0;
        if aligned && let Some(start) = processor.cursor.advance(placement.size) {
            // SAFETY: the cursor has room only while it is attached to a chunk.
            return unsafe { Object::at(start) };
        }
        processor.reserve_slowly(
            placement.size,
            placement.offset,
            placement.align,
            Location::caller(),
        )
    }
}

impl Processor {
    /// The placement comes in parts so that they travel in registers.
    #[cold]
    fn reserve_slowly(&self, size: usize, offset: usize, align: usize, site: Site) -> Object {
        self.poll();
        // A rewind or a histogram may have left the limit short of a chunk that has room.
        let within_budget = self.cursor.counted() + Bytes::of(size) <= self.stop.get();
        let simple = align <= WORD && within_budget && !self.settings.stress;
        let bumped = simple.then(|| self.cursor.advance_past_limit(size));
        let object = match bumped.flatten() {
            Some(start) => {
                self.set_limit();
                // SAFETY: the cursor has room only while it is attached to a chunk.
                unsafe { Object::at(start) }
            }
            None => self.place(Placement { size, offset, align }, site),
        };
        if self.settings.size_histogram {
            self.journal.record_size(Bytes::of(size));
        }
        object
    }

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
        self.with_heap(|_| ());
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
        heap.visibility.alarm.raise(AllocError { cause, requested, used, site, scope })
    }
}
