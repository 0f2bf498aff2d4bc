//! The programs that the examples and the benchmarks share, and the code that runs and times them.
//!
//! A small function that another crate calls in a timed loop is `#[inline]`, so that the crate
//! boundary costs neither tallyheap nor its peers a call.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "it is example code, which is read as source")]

pub mod bfs;
pub mod binary_trees;
pub mod common;
pub mod dedup;
pub mod lang;
pub mod merge_sort;
pub mod persistent_map;
pub mod shapes;
pub mod timing;
pub mod word_index;
