use tallyheap::{Plain, Task};

fn in_plain(t: &Task) {
    t.alloc(Plain::new(t.alloc(1u64)));
}

fn in_owned(t: &Task) {
    t.alloc_owned(vec![t.alloc(1u64)], 0);
}

fn main() {}
