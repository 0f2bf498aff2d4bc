//! The objects of parallel tasks that one heap has pinned.

use rustc_hash::FxHashSet;
use tallyheap_chunks::unit_of;

use super::gate::Gate;
use crate::object::{Object, WORD};

/// Most pins are given up at the end of their step. So many of the newest stay out of the set, which
/// is too large for the cache when a program pins much.
const UNLISTED: usize = 8;

/// Each object once, in the order of pinning, so that a range's pins are the end of the list.
#[derive(Default)]
pub(crate) struct Pins {
    order: Vec<Object>,
    /// The start of `order`.
    set: FxHashSet<Object>,
}

/// The gate of an object's chunk, and its place there. The pointer may be stale.
#[inline]
pub(crate) fn gate<'a>(object: Object) -> (&'a Gate, usize) {
    // SAFETY: every pointer that a task meets comes from a runtime that outlives the task.
    let (tag, unit) = unsafe { (object.tag(), unit_of(object.start())) };
    let gate = tag.gate.get_or_init(|| Box::new(Gate::new(unit / WORD)));
    (gate, (object.address() & (unit - 1)) / WORD)
}

fn unpin(object: Object) {
    let (gate, place) = gate(object);
    gate.unpin(place);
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
        let (gate, place) = gate(object);
        gate.is_pinned(place)
            && (self.order[self.set.len()..].contains(&object) || self.set.contains(&object))
    }

    /// Takes over a pin that has been counted at the gate of an object which is not in the list.
    pub fn push(&mut self, object: Object) {
        self.order.push(object);
        if self.order.len() - self.set.len() > 2 * UNLISTED {
            self.list_until(self.order.len() - UNLISTED);
        }
    }

    fn list_until(&mut self, end: usize) {
        self.set.extend(&self.order[self.set.len()..end]);
        debug_assert_eq!(self.set.len(), end);
    }

    /// Takes over the pins of a joined heap.
    pub fn append(&mut self, other: Self) {
        self.list_until(self.order.len());
        for object in other.order {
            if self.set.insert(object) { self.order.push(object) } else { unpin(object) }
        }
    }

    /// Gives up the pins from position `from` on that are `needless`.
    #[inline]
    pub fn release(&mut self, from: usize, needless: impl Fn(Object) -> bool) {
        let has_listed = from < self.set.len();
        for object in self.order.extract_if(from.., |object| needless(*object)) {
            if has_listed {
                self.set.remove(&object);
            }
            unpin(object);
        }
    }
}
