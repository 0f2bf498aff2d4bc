//! The objects of parallel tasks that one heap has pinned.

use std::collections::TryReserveError;

use rustc_hash::FxHashSet;

use super::{SideTable, growth_of, shrink_if_sparse};
use crate::object::Object;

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

fn unpin(object: Object) {
    let (table, place) = object.pin_table();
    table.unpin(place);
}

impl Pins {
    #[inline]
    pub fn contains(&self, object: Object) -> bool {
        let (table, place) = object.pin_table();
        table.is_pinned(place)
            && (self.order[self.set.len()..].contains(&object) || self.set.contains(&object))
    }

    /// The pins from position `from` on.
    pub fn since(&self, from: usize) -> &[Object] {
        &self.order[from..]
    }

    /// Takes over a pin that has been counted in the pin table of an object which is not in the list.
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
        if has_listed && shrink_if_sparse(&mut self.order) {
            self.set.shrink_to(self.order.capacity());
        }
    }
}

impl SideTable for Pins {
    type Mark = usize;

    #[inline]
    fn mark(&self) -> usize {
        self.order.len()
    }

    unsafe fn truncate(&mut self, from: usize) {
        self.release(from, |_| true);
    }

    fn append(&mut self, other: Self) {
        self.list_until(self.order.len());
        for object in other.order {
            if self.set.insert(object) { self.order.push(object) } else { unpin(object) }
        }
    }

    fn size(&self) -> usize {
        (self.order.capacity() + self.set.capacity()) * size_of::<Object>()
    }

    /// The set grows with the list, so that it has room for all that the list can take.
    #[inline]
    fn growth_due(&self) -> usize {
        let more = growth_of(&self.order);
        let doubles = more > 0 && self.set.capacity() < self.order.len() + more;
        (more + if doubles { self.set.capacity() } else { 0 }) * size_of::<Object>()
    }

    fn try_grow(&mut self) -> Result<(), TryReserveError> {
        self.order.try_reserve_exact(growth_of(&self.order))?;
        self.set.try_reserve(self.order.capacity() - self.set.len())
    }

    fn shrink_to_fit(&mut self) {
        self.order.shrink_to_fit();
        self.set.shrink_to_fit();
    }
}
