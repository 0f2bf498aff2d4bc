//! When to collect, and where tasks run. Nothing here knows about objects.
#![forbid(unsafe_code)]

pub mod policy;
#[doc(hidden)]
pub mod pool;
