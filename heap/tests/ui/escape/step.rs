use std::ops::ControlFlow::{Break, Continue};

use tallyheap::Task;

fn new_object_captured(t: &Task) {
    let mut leak = None;
    t.iterate(0u64, |t, n| {
        leak = Some(t.alloc(n));
        t.keep(if n == 9 { Break(()) } else { Continue(n + 1) })
    });
}

fn state_captured(t: &Task) {
    let mut earlier = Vec::new();
    t.iterate(t.alloc(0u64), |t, n| {
        earlier.push(n);
        t.keep(if *n == 9 { Break(()) } else { Continue(t.alloc(*n + 1)) })
    });
}

fn main() {}
