//! The parts of a heap that the barriers and the observer may change. Neither can move the frontier,
//! so neither needs the heap to be reported to the ledger or the cursor's limit to be set again.

use super::observer::TheNotes;
use super::{Heap, Processor, ScopeRecord};
use crate::object::Object;
use crate::space::Space;
use crate::tables::{Remembered, Samples, SideTable, SlotId};

/// What the observer gets. The scopes that are not registered are missing from `scopes`.
pub(crate) struct SampleView<'a> {
    pub samples: &'a mut Samples,
    pub notes: &'a mut TheNotes,
    pub scopes: &'a [ScopeRecord],
    pub space: &'a Space,
    pub remembered: &'a Remembered,
}

impl Heap {
    #[inline]
    pub(super) fn sample_view(&mut self) -> SampleView<'_> {
        let Self { space, tables, scopes, notes, .. } = self;
        SampleView {
            samples: &mut tables.samples,
            notes,
            scopes,
            space,
            remembered: &tables.remembered,
        }
    }

    /// Whether a parallel task could move `object`.
    ///
    /// The pointer may be stale. It is then not found in this heap or in an ancestor's older part,
    /// because no chunk enters or leaves those while this heap's task is in the middle of a read.
    #[inline]
    pub fn is_movable(&self, object: Object) -> bool {
        self.space.id().index_of(object).is_none()
            && !self.visibility.is_inherited(object)
            && !self.tables.pins.contains(object)
    }
}

/// What a barrier gets. Every open scope is registered.
pub(crate) struct BarrierView<'a> {
    pub(super) processor: &'a Processor,
    pub(super) heap: &'a mut Heap,
}

impl BarrierView<'_> {
    #[inline]
    pub fn heap(&self) -> &Heap {
        self.heap
    }

    /// Takes over a pin that has just been counted in the object's pin table.
    pub fn pinned(&mut self, object: Object) {
        self.heap.tables.pins.push(object);
        self.processor.activity.pins.update(|count| count + 1);
    }

    /// Notes that a pointer has been stored in `slot`. Returns the bytes by which the remembered set
    /// is about to grow, or zero if it has just grown.
    pub fn wrote(&mut self, slot: SlotId) -> Option<usize> {
        let (Self { processor, heap }, mut growth) = (self, None);
        processor.activity.writes.update(|count| count + 1);
        let youngest = heap.innermost().youngest();
        let (start, from) = (youngest.position(), youngest.tables.remembered);
        if !heap.space.is_after(start, slot.holder) {
            let (known, size) = (heap.tables.remembered.mark(), heap.tables.remembered.size());
            if heap.tables.remembered.insert(slot, from) {
                heap.compact_remembered();
            }
            let remembered = &heap.tables.remembered;
            let due = remembered.growth_due().filter(|_| remembered.mark() > known);
            growth = due.or((remembered.size() > size).then_some(0));
        }
        if !processor.filters.is_private(slot.holder) {
            heap.publish();
            processor.filters.refresh(heap);
        }
        growth
    }
}
