//! The objects that have destructors.

use std::panic::{self, AssertUnwindSafe};

use tallyheap_accounting::Bytes;
use tallyheap_accounting::sync::catch_user_panic;

use crate::object::Object;
use crate::processor::Processor;

/// The value of a dead object, moved off the heap.
pub(crate) type Remains = Box<dyn Send>;

/// One object of a heap that owns something outside it.
pub(crate) struct Resource {
    pub object: Object,
    pub outside: Bytes,
    /// Moves the value out of the object.
    pub take: unsafe fn(Object) -> Remains,
}

impl Processor {
    /// Queues the destructor of a dead object.
    ///
    /// # Safety
    /// The object's memory must be intact, and nothing may use the object again.
    pub unsafe fn condemn(&self, resource: &Resource) {
        // SAFETY: the caller's promise.
        self.remains.borrow_mut().push(unsafe { (resource.take)(resource.object) });
    }

    /// Runs the queued destructors. The heap must be in order, because they are user code.
    pub fn run_destructors(&self) {
        for remains in self.remains.take() {
            // The panic hook has reported it. No task is to blame, so none is unwound.
            if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| drop(remains))) {
                catch_user_panic(|| drop(payload));
                catch_user_panic(
                    || tracing::warn!(target: "tallyheap::collect", "a destructor panicked"),
                );
            }
        }
    }
}
