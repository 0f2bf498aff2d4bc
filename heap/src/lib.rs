//! The objects, scopes and collector of tallyheap. Use them through the `tallyheap` crate.

mod builder;
mod collector;
mod heap;
mod object;
mod processor;
mod runtime;
mod safepoint;
mod task;
mod types;

pub use builder::{BuildError, Builder};
pub use collector::Relocator;
pub use object::{object_size, slice_size};
pub use runtime::Runtime;
pub use task::Task;
pub use types::{At, Gc, Kept, Kind, Slice, Str, Trace};

/// Aborts the process if a panic passes it. It guards the steps during which the heap is
/// inconsistent, or another thread borrows this one's stack.
struct AbortOnPanic;

impl AbortOnPanic {
    fn during<R>(step: impl FnOnce() -> R) -> R {
        let guard = Self;
        let result = step();
        std::mem::forget(guard);
        result
    }
}

impl Drop for AbortOnPanic {
    fn drop(&mut self) {
        eprintln!("tallyheap: aborting after a panic inside the runtime");
        std::process::abort();
    }
}
