//! The source of the sample programs.

pub const COUNTERS: &str = include_str!("../../../interpreter/programs/counters.ml");
pub const FIB: &str = include_str!("../../../interpreter/programs/fib.ml");
pub const LIVE_TREE: &str = include_str!("../../../interpreter/programs/live_tree.ml");
pub const MERGE_SORT: &str = include_str!("../../../interpreter/programs/merge_sort.ml");
pub const STRINGS: &str = include_str!("../../../interpreter/programs/strings.ml");
