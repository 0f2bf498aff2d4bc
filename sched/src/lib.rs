//! When to collect, and where tasks run. Nothing here knows about objects.
#![forbid(unsafe_code)]

pub mod policy;
#[cfg(feature = "pool")]
#[doc(hidden)]
pub mod pool;
