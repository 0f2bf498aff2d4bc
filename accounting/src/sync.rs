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

/// Locks one of std's mutexes, whose data no panic can leave half changed, so that poison means
/// nothing. It is for the locks that no model covers, such as those in statics.
pub fn lock_std<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

#[cfg(not(loom))]
pub use lock_std as lock;

/// Locks one of loom's mutexes, which are never poisoned.
#[cfg(loom)]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the model")
}

/// Emits a `tracing` event, or runs other user code, from the middle of the runtime's bookkeeping.
///
/// A panic in it has been reported by the panic hook, and stops here.
pub fn catch_user_panic(event: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(event)) {
        // The payload's destructor is user code too.
        if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload))) {
            std::mem::forget(second);
        }
    }
}
