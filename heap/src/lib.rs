//! The objects, scopes and collector of tallyheap. Use them through the `tallyheap` crate, which
//! exports all that is public here.

#[cfg(not(all(unix, target_pointer_width = "64")))]
compile_error!("tallyheap needs a 64-bit Unix");

mod budget;
mod builder;
mod collector;
mod environment;
mod error;
mod events;
mod exit;
mod heap;
mod mutation;
mod object;
mod observe;
mod persistent;
mod processor;
mod recent;
mod resources;
mod runtime;
mod safepoint;
mod summary;
mod task;
mod types;

pub use builder::{BuildError, Builder};
pub use collector::Relocator;
pub use error::{AllocError, Refusal};
#[cfg(loom)]
pub use mutation::{gate, protocol};
pub use object::{object_size, slice_size};
pub use persistent::Persistent;
pub use runtime::Runtime;
pub use task::Task;
pub use types::{
    Array, At, Gc, Kept, Kind, Leaf, Mismatch, Owned, Plain, Ref, Slice, Str, Trace, Visitor,
};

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
