//! The types that programs put on the heap.

mod pointers;
mod std_impls;
mod trace;

pub use pointers::{Gc, Slice, Str};
pub(crate) use trace::relabel;
pub use trace::{At, Kept, Kind, Trace};
