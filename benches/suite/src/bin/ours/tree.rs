//! A tree that is built with a fork at every node. All that is allocated survives.

use tallyheap::{Gc, Runtime, Task, Trace};
use tallyheap_suite::Checksum;
use tallyheap_workloads::common::random;

#[derive(Trace)]
struct Tree<'h> {
    value: u64,
    children: Option<(Gc<'h, Tree<'h>>, Gc<'h, Tree<'h>>)>,
}

fn build<'h>(t: &'h Task, depth: u32, index: u64) -> Gc<'h, Tree<'h>> {
    let children = (depth > 0).then(|| {
        t.par(
            |t| t.keep(build(t, depth - 1, 2 * index)),
            |t| t.keep(build(t, depth - 1, 2 * index + 1)),
        )
    });
    t.alloc(Tree { value: random(index), children })
}

fn sum(t: &Task, tree: &Tree) -> u64 {
    let Some((left, right)) = &tree.children else { return tree.value };
    let (left, right) = t.join(|t| sum(t, left), |t| sum(t, right));
    tree.value.wrapping_add(left).wrapping_add(right)
}

pub fn run(rt: &Runtime, depth: u32) -> Checksum {
    Checksum::of([rt.run(|t| sum(t, &build(t, depth, 1)))])
}
