//! The part of a collection that deals with other tasks: their pins, and the slots that they use.

use std::ops::Range;

use tallyheap_accounting::Bytes;

use super::Relocator;
use crate::heap::{Heap, Member, Start};
use crate::mutation::slot::Locks;
use crate::object::{Header, Object};

/// The work charged for a remembered slot. It misses the cache, as a copy of this size would.
const SCATTERED_WORK: usize = 64;

/// The slots that are roots of a collection, and the objects that it must not move.
pub(super) struct Shared {
    slots: Vec<(Object, Range<usize>)>,
    pinned: Vec<Object>,
    /// Whether a parallel task can reach the range.
    pub exposed: bool,
}

impl Shared {
    /// Call it before the range is cut, while its chunks still have their keys.
    pub fn of(heap: &mut Heap, start: &Start) -> Self {
        let entries = heap.remembered.outside(start, &heap.visibility);
        let slots: Vec<_> =
            entries.iter().map(|entry| (entry.holder, entry.index..entry.index + 1)).collect();
        let exposed = !slots.is_empty() && !heap.visibility.is_alone();
        Self { slots, pinned: Vec::new(), exposed }
    }

    /// Stops readers from pinning anything more in these chunks.
    pub fn close<'a>(&mut self, chunks: impl Iterator<Item = &'a Member>) {
        if self.exposed {
            chunks.for_each(|member| member.tag().gate.close(&mut self.pinned));
        }
    }

    pub fn open<'a>(&self, chunks: impl Iterator<Item = &'a Member>) {
        if self.exposed {
            chunks.for_each(|member| member.tag().gate.open());
        }
    }

    /// Marks all that a reader can reach without another barrier, and returns its size. Readers are
    /// looking at these objects, so only their headers are written. It must come before any copy.
    pub fn keep_pinned(&mut self, relocator: &mut Relocator<'_>, locks: &Locks) -> Bytes {
        let mut bytes = 0;
        while let Some(object) = self.pinned.pop() {
            // SAFETY: a pinned object was valid when its gate closed, and so is all that it reaches.
            unsafe {
                if relocator.is_condemned(object)
                    && let Header::Plain(descriptor) = object.header()
                {
                    relocator.mark(object, descriptor);
                    bytes += object.size();
                    if descriptor.relocate_slot.is_some() && descriptor.stride > 0 {
                        self.slots.push((object, 0..object.items(descriptor).1));
                    }
                    object.immutable_pointers(locks, &mut self.pinned);
                }
            }
        }
        Bytes::of(bytes)
    }

    /// Copies what the slots reach, and then points them at the copies.
    ///
    /// A reader may follow a slot the moment that it changes, so with readers about, no slot changes
    /// until every copy is complete. A value that another task writes meanwhile has no pointer that
    /// this collection moves: that task could only have got one by pinning it.
    pub fn relocate(&self, relocator: &mut Relocator<'_>) {
        if self.exposed {
            self.visit_slots(relocator, false);
        }
        self.visit_slots(relocator, true);
    }

    fn visit_slots(&self, relocator: &mut Relocator<'_>, store: bool) {
        for (holder, indices) in &self.slots {
            // SAFETY: the holder is older than the range or pinned, so it stays put, and the
            // indices are those of slots that were written.
            unsafe {
                let descriptor = holder.descriptor();
                let relocate = descriptor.relocate_slot.expect("the holder has pointers");
                let first = holder.items(descriptor).0;
                relocator.count_work((indices.len() * descriptor.stride).max(SCATTERED_WORK));
                for index in indices.clone() {
                    relocate(first, index, store, relocator);
                    relocator.drain();
                }
            }
        }
    }
}
