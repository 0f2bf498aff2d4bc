//! Going through the objects of a span, and naming their classes.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr;

use rustc_hash::FxHashMap;
use tallyheap_profile::{Profiler, SiteId};

use super::view::Span;
use crate::mutation::slot::Locks;
use crate::object::{Descriptor, Header, Object, prefetch};

/// The most objects in a run, and the most items whose pointers are read at once.
pub(super) const BATCH: usize = 256;
/// How far a walk fetches ahead, in bytes.
const AHEAD: usize = 4096;

/// Neighbours with the same header and size. It is one object if that has a length.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    pub first: Object,
    pub descriptor: &'static Descriptor,
    pub size: usize,
    pub count: usize,
    frozen: PhantomData<&'a Span<'a>>,
}

/// # Safety
/// `row` must be a row of objects and fillers, none of which changes its size or moves for `'a`.
#[inline]
pub(super) unsafe fn runs<'a>(row: Range<*mut u8>) -> impl Iterator<Item = Run<'a>> {
    let Range { start: mut next, end } = row;
    // SAFETY: the caller's promise.
    std::iter::from_fn(move || unsafe {
        while next < end {
            let first = Object::at(next);
            let size = first.size();
            next = next.add(size);
            if let Header::Plain(descriptor) = first.header() {
                let (word, mut count) = (first.raw_header(), 1);
                // Comparing words lets the processor run ahead, as following each header would not.
                while !descriptor.has_length
                    && count < BATCH
                    && next < end
                    && Object::at(next).raw_header() == word
                {
                    prefetch(next.wrapping_add(AHEAD));
                    (next, count) = (next.add(size), count + 1);
                }
                return Some(Run { first, descriptor, size, count, frozen: PhantomData });
            }
        }
        None
    })
}

impl<'a> Span<'a> {
    #[inline]
    pub fn runs(&self) -> impl Iterator<Item = Run<'a>> {
        // SAFETY: a span is such a row, and is frozen.
        unsafe { runs(self.region.start()..self.region.end()) }
    }

    pub fn addresses(&self) -> Range<usize> {
        self.region.start().addr()..self.region.end().addr()
    }
}

impl Run<'_> {
    #[inline]
    pub fn objects(&self) -> impl Iterator<Item = Object> {
        // SAFETY: the run has so many objects of this size.
        (0..self.count)
            .map(|i| unsafe { Object::at(self.first.start().as_ptr().add(i * self.size)) })
    }

    /// How many items of each object may be read for pointers.
    #[inline]
    pub fn items_with_pointers(&self) -> usize {
        // SAFETY: the objects are frozen and have this descriptor. Each is finished if the first is.
        unsafe {
            let has_pointers = self.descriptor.pointers.is_some() && !self.first.is_unfinished();
            if has_pointers { self.first.items(self.descriptor).1 } else { 0 }
        }
    }

    /// Appends the pointers in these items of each object, and notes in `ends` where they end.
    #[inline]
    pub fn pointers_by_object(
        &self,
        items: Range<usize>,
        locks: &Locks,
        found: &mut Vec<Object>,
        ends: &mut [usize],
    ) {
        assert!(items.end <= self.items_with_pointers());
        let Some(pointers) = self.descriptor.pointers.filter(|_| !items.is_empty()) else {
            return ends.fill(found.len());
        };
        let stride = self.descriptor.stride;
        // SAFETY: the objects are frozen and finished, and have those items.
        unsafe {
            let first = self.first.items(self.descriptor).0;
            if self.descriptor.has_length {
                let first = first.add(items.start * stride);
                pointers(first, items.len(), stride, locks, found, &mut []);
                ends.fill(found.len());
            } else {
                pointers(first, self.count, self.size, locks, found, ends);
            }
        }
    }

    /// Shows the pointers of all its objects, some at a time. `buffer` is empty before and after.
    #[inline]
    pub fn pointers(
        &self,
        locks: &Locks,
        buffer: &mut Vec<Object>,
        mut each: impl FnMut(&[Object]),
    ) {
        let Some(pointers) = self.descriptor.pointers else { return };
        let (count, step) = match self.items_with_pointers() {
            len if self.descriptor.has_length => (len, self.descriptor.stride),
            one => (one * self.count, self.size),
        };
        // SAFETY: there are so many finished items, at this distance, and they are frozen.
        unsafe {
            let items = self.first.items(self.descriptor).0;
            for from in (0..count).step_by(BATCH) {
                pointers(
                    items.add(from * step),
                    BATCH.min(count - from),
                    step,
                    locks,
                    buffer,
                    &mut [],
                );
                each(buffer);
                buffer.clear();
            }
        }
    }
}

/// The sites that stand for the types and labels of descriptors.
pub(super) struct Classes<'a> {
    profiler: &'a Profiler,
    known: FxHashMap<*const Descriptor, SiteId>,
}

impl<'a> Classes<'a> {
    pub fn new(profiler: &'a Profiler) -> Self {
        Self { profiler, known: FxHashMap::default() }
    }

    pub fn of(&mut self, descriptor: &Descriptor) -> SiteId {
        let intern = || self.profiler.sites().class(descriptor.class());
        *self.known.entry(ptr::from_ref(descriptor)).or_insert_with(intern)
    }
}
