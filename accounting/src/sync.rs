//! The one place where the tallyheap crates choose between std's primitives and loom's.

use std::panic::{AssertUnwindSafe, catch_unwind};

#[cfg(loom)]
use loom as imp;
#[cfg(not(loom))]
use std as imp;

pub use imp::sync::atomic::{
    AtomicBool, AtomicI64, AtomicPtr, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, Ordering, fence,
};
pub use imp::sync::{Condvar, Mutex, MutexGuard};
pub use imp::thread::yield_now;
pub use std::sync::Arc;

/// Whether this build runs under loom, where capacities shrink and nothing waits on a clock.
pub const MODEL: bool = cfg!(loom);

/// Locks a mutex whose data no panic can leave half changed, so poison means nothing.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Emits a `tracing` event, or runs other user code, from the middle of the runtime's bookkeeping.
///
/// A panic in it has been reported by the panic hook, and stops here.
pub fn emit(event: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(event)) {
        // The payload's destructor is user code too.
        if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
            std::mem::forget(second);
        }
    }
}
