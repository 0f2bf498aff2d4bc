//! The Benchmarks Game's binary-trees, with 24-byte nodes on both sides.

use bumpalo::Bump;
use rayon::prelude::*;
use tallyheap::{Gc, Task, Trace};

use crate::rayon_pool;
use crate::support::{Bench, runtime};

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

struct BumpNode<'a> {
    _header: usize,
    children: Option<(&'a Self, &'a Self)>,
}

impl<'a> BumpNode<'a> {
    fn build(bump: &'a Bump, depth: u32) -> &'a Self {
        let children =
            (depth > 0).then(|| (Self::build(bump, depth - 1), Self::build(bump, depth - 1)));
        bump.alloc(Self { _header: 1, children })
    }

    fn check(&self) -> u64 {
        1 + self.children.map_or(0, |(left, right)| left.check() + right.check())
    }
}

/// An arena is reused from tree to tree, which is bumpalo's fastest way.
fn with_bumpalo() -> u64 {
    let stretch = BumpNode::build(&Bump::new(), DEPTH + 1).check();
    let arena = Bump::new();
    let long_lived = BumpNode::build(&arena, DEPTH);
    let trees = |(depth, count): (u32, u32)| -> u64 {
        let tree = |bump: &mut Bump, _| {
            bump.reset();
            BumpNode::build(bump, depth).check()
        };
        (0..count).into_par_iter().map_init(Bump::new, tree).sum()
    };
    stretch + rounds().map(trees).sum::<u64>() + long_lived.check()
}

pub fn run() {
    assert_eq!(tallyheap::object_size::<Node>().get(), size_of::<BumpNode>() as u64);
    for threads in [1, 2] {
        let name = &format!("binary-trees, depth {DEPTH}, {threads} thread(s)");
        // Each round starts with no memory mapped and no threads, on both sides.
        Bench { name, operations: 1, rounds: 3, target: Some(1.2) }.against(
            || runtime(threads).run(ours),
            "bumpalo + rayon",
            || rayon_pool(threads).install(with_bumpalo),
        );
    }
}
