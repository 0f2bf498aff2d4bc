//! The Benchmarks Game's binary-trees, as a load for the profiler.

use tallyheap::{Gc, Task, Trace};

const DEPTH: u32 = 21;

/// Each depth of short-lived trees, and how many to build.
fn rounds() -> impl Iterator<Item = (u32, u32)> {
    (4..=DEPTH).step_by(2).map(|depth| (depth, 1 << (DEPTH - depth + 4)))
}

#[derive(Trace)]
struct Node<'h>(Option<(Gc<'h, Node<'h>>, Gc<'h, Node<'h>>)>);

impl<'h> Node<'h> {
    fn build(t: &'h Task, depth: u32) -> Gc<'h, Self> {
        let children = (depth > 0).then(|| (Self::build(t, depth - 1), Self::build(t, depth - 1)));
        t.alloc(Self(children))
    }

    fn check(&self) -> u64 {
        1 + self.0.map_or(0, |(left, right)| left.check() + right.check())
    }
}

fn our_trees(t: &Task, depth: u32, count: u32) -> u64 {
    if count == 1 {
        return t.scope(|t| t.keep(Node::build(t, depth).check()));
    }
    let (a, b) =
        t.join(|t| our_trees(t, depth, count / 2), |t| our_trees(t, depth, count - count / 2));
    a + b
}

pub fn objects() -> u64 {
    let trees = rounds().chain([(DEPTH, 1), (DEPTH + 1, 1)]);
    trees.map(|(depth, count)| u64::from(count) * ((2 << depth) - 1)).sum()
}

pub fn ours(t: &Task) -> u64 {
    let stretch = our_trees(t, DEPTH + 1, 1);
    let long_lived = Node::build(t, DEPTH);
    stretch
        + rounds().map(|(depth, count)| our_trees(t, depth, count)).sum::<u64>()
        + long_lived.check()
}
