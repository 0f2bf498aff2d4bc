#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

pub use tallyheap_accounting::{Bucket, Bytes, Histogram, Histograms, Stats, Usage};
pub use tallyheap_derive::Trace;
pub use tallyheap_heap::{
    At, BuildError, Builder, Gc, Kept, Kind, Relocator, Runtime, Slice, Str, Task, Trace,
    object_size, slice_size,
};

/// Compiles and runs the code in the manual.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../docs/guide.md")]
    mod guide {}
}
