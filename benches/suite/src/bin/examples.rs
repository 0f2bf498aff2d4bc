//! The examples' code. Each contender compiles its own copy, so that it is inlined as it is there.

#![allow(dead_code, unused_imports, reason = "no contender uses all of it")]

#[path = "../../../../examples/binary_trees/workload.rs"]
pub mod binary_trees;
#[path = "../../../../examples/common/mod.rs"]
pub mod common;
#[path = "../../../../examples/dedup/workload.rs"]
pub mod dedup;
#[path = "../../../../examples/interpreter/lang/mod.rs"]
pub mod lang;
#[path = "../../../../examples/persistent_map/workload/map.rs"]
pub mod map;
#[path = "../../../../examples/merge_sort/workload.rs"]
pub mod merge_sort;
#[path = "../../../../examples/word_index/workload/mod.rs"]
pub mod word_index;
