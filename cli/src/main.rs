//! The `tallyheap` command.

fn main() {}
