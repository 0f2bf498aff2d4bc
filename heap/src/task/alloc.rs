//! Allocation.

use std::ptr::NonNull;

use super::Task;
use crate::object::{Items, Shape, Single, Text, Trace};
use crate::types::{Gc, Slice, Str};

impl Task<'_> {
    /// Puts `value` on the heap, and counts [`object_size::<T>()`](crate::object_size) bytes.
    ///
    /// Objects are freed without a destructor, so a type that needs one is a compile error; see
    /// [`alloc_owned`](Self::alloc_owned).
    ///
    /// # Panics
    /// If there is no memory, with an [`AllocError`](crate::AllocError) that [`try_run`](crate::Runtime::try_run) returns.
    #[inline]
    #[track_caller]
    pub fn alloc<'h, T: Trace + 'h>(&'h self, value: T) -> Gc<'h, T> {
        let object = self.frame.reserve::<Single<T>>(1);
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
        let object = self.frame.reserve_unfinished::<Items<T>>(len);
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
            // User code that has switched stacks may have left the heap lent to a walk (I10).
            self.frame.acting();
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
        let object = self.frame.reserve::<Text>(text.len());
        // SAFETY: the object is new and has room for the bytes.
        unsafe {
            Text::items(object).as_ptr().copy_from_nonoverlapping(text.as_ptr(), text.len());
            Str::new(object)
        }
    }
}
