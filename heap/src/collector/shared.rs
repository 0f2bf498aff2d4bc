//! The part of a collection that deals with other tasks: their pins, and the slots that they use.

use std::mem;
use std::ops::Range;

use tallyheap_accounting::Bytes;

use super::Relocator;
use crate::heap::{Heap, Member, Start};
use crate::mutation::slot::Locks;
use crate::mutation::{Remembered, gate_of};
use crate::object::{Header, Object, WORD};

/// The work charged for a remembered slot. It misses the cache, as a copy of this size would.
const SCATTERED_WORK: usize = 64;
/// How many remembered slots have their targets fetched at once.
const AHEAD: usize = 32;

/// The slots that are roots of a collection, and the objects that it must not move.
pub(super) struct Shared {
    /// The heap's list, until `relocate` hands it back, and where the range's part begins.
    remembered: Remembered,
    from: usize,
    /// The pinned holders. All their slots are roots.
    holders: Vec<Object>,
    pinned: Vec<Object>,
    /// Whether a parallel task can reach the range.
    pub exposed: bool,
}

impl Shared {
    /// Call it before the range is cut, while its chunks still have their keys.
    pub fn of(heap: &mut Heap, start: &Start) -> Self {
        let has_slots = !heap.remembered.outside(start, &heap.visibility).is_empty();
        Self {
            exposed: has_slots && !heap.visibility.is_alone(),
            remembered: mem::take(&mut heap.remembered),
            from: start.remembered,
            holders: Vec::new(),
            pinned: Vec::new(),
        }
    }

    /// Stops readers from pinning anything more in these chunks.
    pub fn close<'a>(&mut self, chunks: impl Iterator<Item = &'a Member>) {
        if self.exposed {
            for first in chunks.map(Member::first) {
                // SAFETY: a place is a word of the chunk.
                let at = |place| unsafe { Object::at(first.start().as_ptr().add(place * WORD)) };
                gate_of(first).0.close(|place| self.pinned.push(at(place)));
            }
        }
    }

    pub fn open<'a>(&self, chunks: impl Iterator<Item = &'a Member>) {
        if self.exposed {
            chunks.for_each(|member| gate_of(member.first()).0.open());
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
                        self.holders.push(object);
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
    pub fn relocate(&mut self, relocator: &mut Relocator<'_>, locks: &Locks) -> Remembered {
        if self.exposed {
            self.visit_slots(relocator, locks, false);
        }
        self.visit_slots(relocator, locks, true);
        mem::take(&mut self.remembered)
    }

    fn visit_slots(&self, relocator: &mut Relocator<'_>, locks: &Locks, store: bool) {
        let mut targets = Vec::new();
        // SAFETY: a holder is older than the range or pinned, so it stays put, and the indices are those
        // of slots that were written.
        unsafe {
            for entries in self.remembered.entries_from(self.from).chunks(AHEAD) {
                // Their targets lie anywhere, and one at a time each would be waited for.
                entries
                    .iter()
                    .for_each(|e| e.holder.pointers_of(e.index..e.index + 1, locks, &mut targets));
                targets.drain(..).for_each(Object::prefetch);
                entries
                    .iter()
                    .for_each(|e| visit(relocator, e.holder, e.index..e.index + 1, store));
            }
            for &holder in &self.holders {
                visit(relocator, holder, 0..holder.items(holder.descriptor()).1, store);
            }
        }
    }
}

/// # Safety
/// The holder must stay put, and have these slots.
unsafe fn visit(relocator: &mut Relocator<'_>, holder: Object, indices: Range<usize>, store: bool) {
    // SAFETY: the caller's promise.
    unsafe {
        let descriptor = holder.descriptor();
        let relocate = descriptor.relocate_slot.expect("the holder has pointers");
        let first = holder.items(descriptor).0;
        relocator.count_work((indices.len() * descriptor.stride).max(SCATTERED_WORK));
        for index in indices {
            relocate(first, index, store, relocator);
            relocator.drain();
        }
    }
}
