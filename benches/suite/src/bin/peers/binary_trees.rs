//! The Benchmarks Game's binary-trees.

use bumpalo::Bump;
use rayon::prelude::*;
use tallyheap_suite::Checksum;
use tallyheap_workloads::binary_trees::{MIN_DEPTH, Tree};

/// Each depth of short-lived trees, and how many to build.
fn batches(max_depth: u32) -> impl Iterator<Item = (u32, u32)> {
    (MIN_DEPTH..=max_depth).step_by(2).map(move |d| (d, 1 << (max_depth - d + MIN_DEPTH)))
}

struct Boxed(Option<(Box<Self>, Box<Self>)>);

impl Boxed {
    fn build(depth: u32) -> Box<Self> {
        Box::new(Self((depth > 0).then(|| (Self::build(depth - 1), Self::build(depth - 1)))))
    }

    fn check(&self) -> u64 {
        1 + self.0.as_ref().map_or(0, |(left, right)| left.check() + right.check())
    }
}

pub fn with_box(max_depth: u32) -> Checksum {
    let mut checksum = Checksum::of([Boxed::build(max_depth + 1).check()]);
    let long_lived = Boxed::build(max_depth);
    checksum.extend(batches(max_depth).map(|(depth, trees)| {
        (0..trees).into_par_iter().map(|_| Boxed::build(depth).check()).sum::<u64>()
    }));
    checksum.extend([long_lived.check()]);
    checksum
}

/// It has a word in place of tallyheap's header, so that both fill the caches alike.
struct Bumped<'a> {
    _header: usize,
    children: Option<(&'a Self, &'a Self)>,
}

impl<'a> Bumped<'a> {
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
pub fn with_bump(max_depth: u32) -> Checksum {
    assert_eq!(tallyheap::object_size::<Tree>().get(), size_of::<Bumped>() as u64);
    let mut checksum = Checksum::of([Bumped::build(&Bump::new(), max_depth + 1).check()]);
    let arena = Bump::new();
    let long_lived = Bumped::build(&arena, max_depth);
    checksum.extend(batches(max_depth).map(|(depth, trees)| {
        let tree = |bump: &mut Bump, _| {
            bump.reset();
            Bumped::build(bump, depth).check()
        };
        (0..trees).into_par_iter().map_init(Bump::new, tree).sum::<u64>()
    }));
    checksum.extend([long_lived.check()]);
    checksum
}
