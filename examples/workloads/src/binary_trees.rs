//! The trees, and the order in which they are built and checked.

use tallyheap::{Gc, Runtime, Task, Trace};

pub const MIN_DEPTH: u32 = 4;

/// Some trees of one depth, and the number of nodes found in them all.
#[derive(Debug, PartialEq, Eq)]
pub struct Batch {
    pub trees: u64,
    pub depth: u32,
    pub check: u64,
}

/// The result of each phase.
#[derive(Debug, PartialEq, Eq)]
pub struct Checks {
    pub stretch: Batch,
    pub short_lived: Vec<Batch>,
    pub long_lived: Batch,
}

#[derive(Trace)]
pub struct Tree<'h> {
    children: Option<(Gc<'h, Tree<'h>>, Gc<'h, Tree<'h>>)>,
}

fn build<'h>(t: &'h Task, depth: u32) -> Gc<'h, Tree<'h>> {
    let children = (depth > 0).then(|| (build(t, depth - 1), build(t, depth - 1)));
    t.alloc(Tree { children })
}

/// The number of nodes.
fn check(tree: &Tree) -> u64 {
    1 + tree.children.map_or(0, |(left, right)| check(&left) + check(&right))
}

/// Builds, checks and frees `trees` trees, at least one, and adds up their checks.
fn check_many(t: &Task, depth: u32, trees: u64) -> u64 {
    if trees == 1 {
        return t.scope(|t| t.keep(check(&build(t, depth))));
    }
    let half = trees / 2;
    let (a, b) = t.join(|t| check_many(t, depth, half), |t| check_many(t, depth, trees - half));
    a + b
}

/// Builds and checks many short-lived trees while one of `max_depth` stays alive.
pub fn run(rt: &Runtime, max_depth: u32) -> Checks {
    rt.run(|t| {
        let batch = |depth, trees| Batch { trees, depth, check: check_many(t, depth, trees) };
        let stretch = batch(max_depth + 1, 1);
        let tree = build(t, max_depth);
        let depths = (MIN_DEPTH..=max_depth).step_by(2);
        let short_lived = depths.map(|d| batch(d, 1 << (max_depth - d + MIN_DEPTH))).collect();
        let long_lived = Batch { trees: 1, depth: max_depth, check: check(&tree) };
        Checks { stretch, short_lived, long_lived }
    })
}
