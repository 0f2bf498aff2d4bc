//! The types that programs put on the heap.

#[macro_use]
mod macros;

mod foreign;
mod holders;
mod pointers;
mod std_impls;

pub use foreign::{Owned, Plain};
pub use holders::{Array, Mismatch, Ref};
pub use pointers::{Gc, Slice, Str};
