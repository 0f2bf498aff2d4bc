//! The objects of parallel tasks that one heap has pinned.

use rustc_hash::FxHashSet;

use super::protocol::Gate;
use crate::object::Object;

/// Each object once, in the order of pinning, so that a range's pins are the end of the list.
#[derive(Default)]
pub(crate) struct Pins {
    order: Vec<Object>,
    set: FxHashSet<Object>,
}

pub(super) fn gate<'a>(object: Object) -> &'a Gate<Object> {
    // SAFETY: every pointer that a task meets comes from a runtime that outlives the task.
    &unsafe { object.tag() }.gate
}

impl Pins {
    pub fn len(&self) -> usize {
        self.order.len()
    }

    pub fn table_size(&self) -> usize {
        (self.order.capacity() + self.set.capacity()) * size_of::<Object>()
    }

    #[inline]
    pub fn contains(&self, object: Object) -> bool {
        self.set.contains(&object)
    }

    /// Takes over a pin that has been counted at the object's gate.
    pub fn insert(&mut self, object: Object) {
        if self.set.insert(object) {
            self.order.push(object);
        } else {
            gate(object).unpin(object);
        }
    }

    /// Takes over the pins of a joined heap.
    pub fn append(&mut self, other: Self) {
        other.order.into_iter().for_each(|object| self.insert(object));
    }

    /// Gives up the pins from position `from` on that are `needless`.
    pub fn release(&mut self, from: usize, needless: impl Fn(Object) -> bool) {
        for object in self.order.extract_if(from.., |object| needless(*object)) {
            self.set.remove(&object);
            gate(object).unpin(object);
        }
    }
}
