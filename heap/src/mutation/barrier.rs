//! Reading and writing a slot on behalf of a task.

use std::panic::Location;
use std::sync::atomic::Ordering::Relaxed;

use tallyheap_accounting::Bytes;

use super::gate::{self, Gate, Reader};
use super::remembered::Entry;
use super::slot::Slot;
use super::{lasting, pins};
use crate::heap::Heap;
use crate::object::Object;
use crate::processor::Processor;
use crate::{Task, Trace, Visitor};

/// In each of these, `slot` must be the slot at `index` of `holder`, and the pointers of a value
/// must be valid for as long as the task is borrowed.
impl Task<'_> {
    /// The slot's value. Its pointers stay valid for as long as this task is borrowed.
    #[inline]
    #[track_caller]
    pub(crate) fn read<T: Trace>(&self, holder: Object, slot: Slot<T>) -> T {
        let processor = self.processor();
        if processor.is_private(holder) {
            // SAFETY: no other task can reach a private holder.
            return unsafe { slot.load_private() };
        }
        processor.check_run(holder);
        if T::HAS_POINTERS { processor.read_shared(slot) } else { slot.load(&processor.locks) }
    }

    #[inline]
    #[track_caller]
    pub(crate) fn write<T: Trace>(&self, holder: Object, index: usize, slot: Slot<T>, value: T) {
        let processor = self.processor();
        let (local, frame) = (&processor.windows.local, self.frame());
        let unobserved = if T::HAS_POINTERS {
            local.contains_from(frame.mark(), holder)
        } else {
            processor.is_private(holder)
        };
        if unobserved {
            // SAFETY: no other task can reach a private holder.
            unsafe { slot.store_private(&value) }
        } else if T::HAS_POINTERS {
            processor.write_with_barrier(Entry { holder, index }, slot, value);
        } else {
            processor.check_run(holder);
            slot.store(&processor.locks, &value);
        }
    }

    /// Writes `new` if the slot holds the same as `old`. If it does not, nothing is held.
    #[inline]
    #[track_caller]
    pub(crate) fn exchange<T: Trace>(
        &self,
        holder: Object,
        index: usize,
        slot: Slot<T>,
        old: T,
        new: T,
    ) -> bool {
        let processor = self.processor();
        processor.check_run(holder);
        processor.check_storable(&new);
        // The comparison follows no pointer, so the current value needs no pin.
        let exchanged = slot.update(&processor.locks, |current| {
            let same = current.same(&old);
            // SAFETY: the values in slots are `Copy`.
            *current = unsafe { std::ptr::read(&new) };
            same
        });
        if exchanged && has_pointer(&new) {
            processor.after_write(Entry { holder, index });
        }
        exchanged
    }
}

#[inline]
fn has_pointer(value: &impl Trace) -> bool {
    find_pointer(value, |_| true).is_some()
}

#[inline]
fn find_pointer(value: &impl Trace, wanted: impl Fn(Object) -> bool) -> Option<Object> {
    let mut found = None;
    value.visit(&mut Visitor::new(&mut |object| {
        found = found.or_else(|| wanted(object).then_some(object))
    }));
    found
}

impl Processor {
    #[inline]
    fn is_private(&self, holder: Object) -> bool {
        self.windows.private.contains(holder)
    }

    #[inline]
    #[track_caller]
    fn check_run(&self, holder: Object) {
        // SAFETY: the caller has a valid pointer to the holder.
        if unsafe { holder.tag() }.run.load(Relaxed) != self.windows.run.get().id {
            foreign_holder();
        }
    }

    /// Checks a value that is about to enter a slot.
    #[inline]
    #[track_caller]
    pub fn check_storable<T: Trace>(&self, value: &T) {
        let run = self.windows.run.get();
        if T::HAS_POINTERS && run.lasting {
            lasting::check_closed(value, run.id, &self.locks);
        }
    }

    #[inline(never)]
    fn read_shared<T: Trace>(&self, slot: Slot<T>) -> T {
        let value = slot.load(&self.locks);
        let heap = self.peek_heap();
        // The object is about to be read, and can be on its way while it is pinned.
        value.visit(&mut Visitor::new(&mut Object::prefetch));
        if find_pointer(&value, |object| heap.is_loose(object)).is_none() {
            return value;
        }
        drop(heap);
        self.with_lists(|heap| gate::read(&mut Entangled { processor: self, heap, slot }))
    }

    #[inline(never)]
    #[track_caller]
    fn write_with_barrier<T: Trace>(&self, entry: Entry, slot: Slot<T>, value: T) {
        self.check_run(entry.holder);
        self.check_storable(&value);
        if self.is_private(entry.holder) {
            // SAFETY: no other task can reach a private holder.
            unsafe { slot.store_private(&value) }
        } else {
            slot.store(&self.locks, &value);
        }
        if has_pointer(&value) {
            self.after_write(entry);
        }
    }

    /// It is enough to do this after the store: only this task collects its objects, and not
    /// before its next safepoint.
    #[track_caller]
    fn after_write(&self, entry: Entry) {
        self.writes.update(|count| count + 1);
        let growth = self.with_lists(|heap| {
            let mut growth = None;
            let start = heap.innermost().youngest().mark();
            if !heap.visibility.is_after(start, entry.holder) {
                let (known, size) = (heap.remembered.len(), heap.remembered.table_size());
                heap.remembered.insert(entry, &mut heap.levels, &heap.visibility);
                let due = heap.remembered.growth_due().filter(|_| heap.remembered.len() > known);
                growth = due.or((heap.remembered.table_size() > size).then_some(0));
            }
            if !self.is_private(entry.holder) {
                let mut frontier = heap.here().mark();
                frontier.address = self.cursor.frontier().addr();
                heap.visibility.publish(frontier);
                self.windows.refresh(heap);
            }
            growth
        });
        if let Some(bytes) = growth.filter(|_| self.settings.heap_limit.is_some()) {
            self.check_room(bytes, Location::caller());
        }
    }
}

#[cold]
#[track_caller]
fn foreign_holder() -> ! {
    panic!(
        "this Ref or Array belongs to another run: only tasks of the run that made it can use it"
    )
}

impl Heap {
    /// Whether a parallel task could move `object`.
    #[inline]
    fn is_loose(&self, object: Object) -> bool {
        !self.visibility.stays_put(object) && !self.pins.contains(object)
    }
}

struct Entangled<'a, T> {
    processor: &'a Processor,
    heap: &'a mut Heap,
    slot: Slot<T>,
}

impl<'g, T: Trace> Reader<'g> for Entangled<'_, T> {
    type Value = T;
    type Pointer = Object;

    fn load(&self) -> T {
        self.slot.load(&self.processor.locks)
    }

    fn loose(&self, value: &T, filter: impl Fn(Object) -> bool) -> Option<Object> {
        find_pointer(value, |object| filter(object) && self.heap.is_loose(object))
    }

    fn gate(object: Object) -> (&'g Gate, usize) {
        pins::gate(object)
    }

    fn pinned(&mut self, object: Object, first: bool) {
        self.heap.pins.push(object);
        self.processor.pins_taken.update(|count| count + 1);
        // SAFETY: the object is pinned, so it is valid.
        let (run, size) = unsafe { (object.tag().run.load(Relaxed), object.size()) };
        // An object lent by a run around this one is pinned too, to keep the test simple.
        if run == self.heap.visibility.run.id {
            self.processor.journal.entangled(Bytes::of(if first { size } else { 0 }));
        }
    }
}
