//! The collector's inner loop.

use std::fmt;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use tallyheap_accounting::Bytes;
use tallyheap_accounting::purpose::Copies;
use tallyheap_chunks::{FrontierCursor, Region};

use crate::heap::Heap;
use crate::mutation::slot::Slot;
use crate::object::{Descriptor, Header, Object, Placement, Scan, Shape, WORD};
use crate::processor::Processor;
use crate::{Trace, Visitor};

/// How many items of a slice are scanned before what they point to gets its turn.
const BATCH: usize = 256;
/// How far the work list grows before it is turned over.
const TURN_OVER: usize = 4096;
/// The work charged for relinking an object, as if it were a copy of this size.
const RELINK_WORK: usize = 256;

/// Items whose pointers are yet to be updated.
struct Pending {
    items: NonNull<u8>,
    count: usize,
    scan: Scan,
}

/// A collection in progress. A [`Trace`] implementation passes it on to each of its fields.
pub struct Relocator<'a> {
    /// Marks the condemned chunks. The low bit is added for one whose objects stay in place.
    stamp: usize,
    /// The condemned part of the boundary chunk.
    boundary: Region,
    cursor: &'a FrontierCursor<Copies>,
    pending: Vec<Pending>,
    turn_over_at: usize,
    /// The cursor's count at the start.
    counted: Bytes,
    /// Bytes scanned in place.
    scanned: usize,
    /// Whether a chunk for copies has been refused.
    pub(super) exhausted: bool,
    processor: &'a Processor,
    heap: &'a mut Heap,
}

impl<'a> Relocator<'a> {
    /// Copies go to the frontier of `heap`.
    pub(super) fn new(
        processor: &'a Processor,
        heap: &'a mut Heap,
        stamp: usize,
        boundary: Region,
    ) -> Self {
        let cursor = &processor.copies;
        cursor.attach(heap.room);
        Self {
            stamp,
            boundary,
            cursor,
            pending: Vec::new(),
            turn_over_at: TURN_OVER,
            counted: cursor.counted(),
            scanned: 0,
            exhausted: false,
            processor,
            heap,
        }
    }

    /// Returns where `object` is after this collection, copying it if this is the first time.
    ///
    /// # Safety
    /// `object` must have the shape `S`, and have been valid when the collection began.
    #[inline]
    pub(crate) unsafe fn forward<S: Shape>(&mut self, object: Object) -> Object {
        // SAFETY: the caller's promise. Only objects of this heap's condemned range are written.
        unsafe {
            if !self.boundary.contains(object.address()) {
                let stamp = object.tag().condemned.load(Relaxed);
                if stamp != self.stamp {
                    return if stamp == self.stamp | 1 { self.keep(object) } else { object };
                }
            }
            match object.header() {
                Header::Plain(_) => self.copy::<S>(object),
                Header::Forwarded(copy) => copy,
                _ => object,
            }
        }
    }

    #[inline]
    unsafe fn copy<S: Shape>(&mut self, object: Object) -> Object {
        // SAFETY: the object is condemned and not yet forwarded, and the cursor gives new room.
        unsafe {
            let count = S::len(object);
            let placement = S::placement(count);
            let start = if S::ALIGN <= WORD { self.cursor.advance(placement.size) } else { None };
            let Some(copy) = start.map(|start| Object::at(start)).or_else(|| self.place(placement))
            else {
                return self.keep(object);
            };
            copy.start().copy_from_nonoverlapping(object.start(), placement.size);
            object.set_header(Header::Forwarded(copy));
            if S::Item::HAS_POINTERS && !S::HAS_LENGTH && !S::MUTABLE {
                // What it points to is read when it is scanned, and is seldom in a cache.
                S::items(object).as_ref().visit(&mut Visitor::new(&mut Object::prefetch));
            }
            if S::Item::HAS_POINTERS {
                self.pending.push(Pending {
                    items: S::items(copy).cast(),
                    count,
                    scan: Self::scan::<S>,
                });
            }
            copy
        }
    }

    #[cold]
    fn place(&mut self, placement: Placement) -> Option<Object> {
        if self.exhausted {
            return None;
        }
        self.heap.room = self.cursor.room();
        let placed = self.heap.place(self.processor, self.cursor, placement);
        self.exhausted = placed.is_err();
        placed.ok()
    }

    /// Leaves a condemned object where it is.
    #[cold]
    unsafe fn keep(&mut self, object: Object) -> Object {
        // SAFETY: the object is condemned, so its header and its fields are this collector's.
        unsafe {
            if let Header::Plain(descriptor) = object.header() {
                self.mark(object, descriptor);
                if let Some(scan) = descriptor.scan {
                    let (items, count) = object.items(descriptor);
                    self.count_work(count * descriptor.stride);
                    self.pending.push(Pending { items, count, scan });
                }
            }
        }
        object
    }

    /// # Safety
    /// `object` must be valid.
    pub(super) unsafe fn is_condemned(&self, object: Object) -> bool {
        // SAFETY: the caller's promise.
        self.boundary.contains(object.address())
            || unsafe { object.tag() }.condemned.load(Relaxed) & !1 == self.stamp
    }

    /// # Safety
    /// `object` must be condemned and unmarked, and `descriptor` its own.
    pub(super) unsafe fn mark(&mut self, object: Object, descriptor: &'static Descriptor) {
        // SAFETY: the caller has found the object condemned and unmarked.
        unsafe {
            object.set_header(Header::Kept(descriptor));
            object.tag().kept.store(true, Relaxed);
            self.count_work(object.size().min(RELINK_WORK));
        }
    }

    /// Notes bytes that were examined without being copied.
    #[inline]
    pub(crate) fn count_work(&mut self, bytes: usize) {
        self.scanned += bytes;
    }

    /// The [`Scan`] of a shape.
    ///
    /// # Safety
    /// The items must belong to a survivor of that shape, which no other thread can reach.
    pub(crate) unsafe fn scan<S: Shape>(
        items: NonNull<u8>,
        count: usize,
        this: &mut Relocator<'_>,
    ) {
        let mut count = if S::HAS_LENGTH && S::STRIDE > 0 { count } else { 1.min(count) };
        // SAFETY: the caller's promise; the offsets stay within `count` items.
        unsafe {
            if S::HAS_LENGTH && count > BATCH {
                let rest = items.add(BATCH * S::STRIDE);
                this.pending.push(Pending {
                    items: rest,
                    count: count - BATCH,
                    scan: Self::scan::<S>,
                });
                count = BATCH;
            }
            for index in 0..count {
                if S::MUTABLE {
                    let slot = Slot::<S::Item>::new(items, index);
                    let mut value = slot.load_private();
                    value.relocate(this);
                    slot.store_private(&value);
                } else {
                    items.add(index * S::STRIDE).cast::<S::Item>().as_mut().relocate(this);
                }
            }
        }
    }

    /// The `RelocateSlot` of a holder of `T`s.
    ///
    /// # Safety
    /// The holder must stay put and have a slot at `index`.
    pub(crate) unsafe fn relocate_slot<T: Trace>(
        first: NonNull<u8>,
        index: usize,
        store: bool,
        this: &mut Relocator<'_>,
    ) {
        // SAFETY: the caller's promise.
        let slot = unsafe { Slot::<T>::new(first, index) };
        slot.update(&this.processor.locks, |value| {
            value.relocate(this);
            store
        });
    }

    /// Follows pointers until none is left: depth first, which keeps related objects together, and
    /// from a work list, so that no structure is too deep.
    pub(crate) fn drain(&mut self) {
        while let Some(Pending { items, count, scan }) = self.pending.pop() {
            // SAFETY: `copy` and `keep` queue each survivor once, with its own shape's scan.
            unsafe { scan(items, count, self) };
            if self.pending.len() > self.turn_over_at {
                // Following a long list leaves one entry behind for each node. Take those first.
                self.pending.reverse();
                self.turn_over_at = self.pending.len() + TURN_OVER.max(self.pending.len() / 64);
            }
        }
    }

    /// Adds the copies to the heap's totals, and returns the work done. The heap had `older` chunks
    /// before the first copy.
    pub(super) fn finish(self, older: usize) -> Bytes {
        let copied = self.cursor.counted() - self.counted;
        self.heap.room = self.cursor.attach(Region::EMPTY);
        self.heap.totals.held += copied;

        // This is the moment at which the collection needs the most memory. Let the peaks see it.
        let usual = self.heap.reported;
        let mut most = usual;
        most.open +=
            Bytes::of((self.heap.chunks.len() - older) * self.processor.settings.chunk_size);
        most.metadata += Bytes::of(self.pending.capacity() * size_of::<Pending>());
        self.processor.journal.set_pooled(self.processor.pool.borrow().pooled());
        self.processor.journal.heap_changed(&usual, &most);
        self.processor.journal.heap_changed(&most, &usual);
        copied + Bytes::of(self.scanned)
    }
}

impl fmt::Debug for Relocator<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Relocator").finish_non_exhaustive()
    }
}
