use std::ops::ControlFlow;

use tallyheap::{Runtime, Task};

fn in_scope(parent: &Task) {
    parent.scope(|t| t.keep(*parent.alloc(1u64)));
}

fn in_first_branch(parent: &Task) {
    parent.par(|t| t.keep(*parent.alloc(1u64)), |t| t.keep(()));
}

fn in_second_branch(parent: &Task) {
    parent.par(|t| t.keep(()), |t| t.keep(*parent.alloc(1u64)));
}

fn in_join(parent: &Task) {
    parent.join(|_| *parent.alloc(1u64), |_| ());
}

fn in_step(parent: &Task) {
    parent.iterate((), |t, ()| t.keep(ControlFlow::<u64>::Break(*parent.alloc(1u64))));
}

fn in_nested_run(rt: &Runtime, parent: &Task) {
    rt.run(|_| *parent.alloc(1u64));
}

fn main() {}
