//! The language of the random programs, and their generator.
//!
//! A block works on a stack of values, which starts as a copy of its parent's. Each operation
//! pushes its results. Operands are picked from the stack, so objects are shared, and every
//! program that can be written down is valid, however it is shrunk.

use proptest::collection::vec;
use proptest::prelude::*;

use crate::support::{KIB, SMALL_CHUNK};

#[derive(Clone, Debug)]
pub struct Block {
    pub ops: Vec<Op>,
    /// The block's results.
    pub keep: Vec<Pick>,
}

/// A distance from the top of the stack, which wraps around. The stack is never empty.
#[derive(Clone, Copy, Debug)]
pub struct Pick(pub usize);

impl Pick {
    pub fn from<V: Copy>(self, stack: &[V]) -> V {
        stack[stack.len() - 1 - self.0 % stack.len()]
    }
}

#[derive(Clone, Debug)]
pub enum Op {
    /// A value that is no object.
    Number(u64),
    Pair(Pick, Pick),
    /// An object that is aligned to 64 bytes.
    Aligned(Pick),
    /// An object with no payload.
    Unit,
    Text {
        len: usize,
    },
    /// A slice of the values at distances `0..len`.
    Slice {
        len: usize,
    },
    /// A slice whose iterator runs a block for each item, which is that block's top value.
    Build {
        len: usize,
        item: Block,
    },
    /// A dead string, to make the policy collect.
    Garbage {
        len: usize,
    },
    /// A field or an item of a value, or the value itself if it has none.
    Child(Pick, usize),
    Scope(Block),
    /// A scope that keeps only a digest of its results.
    Digest(Block),
    Par(Fork),
    /// A fork whose branches return only digests.
    Join(Fork),
    /// A loop. Each step finds the results of the last on its stack.
    Iterate {
        steps: usize,
        step: Block,
    },
}

#[derive(Clone, Debug)]
pub struct Fork {
    pub first: Block,
    pub second: Block,
    /// Whether the first branch gives a thief a moment. These programs are over before one wakes.
    pub linger: bool,
}

/// The most work that one repeated block may come to, so that nested loops stay quick.
const BUDGET: usize = 1000;

impl Block {
    fn cost(&self) -> usize {
        let cost = |op: &Op| match op {
            Op::Text { len } | Op::Garbage { len } => len / SMALL_CHUNK,
            Op::Slice { len } => len / 16,
            Op::Scope(block) | Op::Digest(block) => block.cost(),
            Op::Par(fork) | Op::Join(fork) => {
                fork.first.cost() + fork.second.cost() + if fork.linger { 200 } else { 0 }
            }
            Op::Build { len: times, item: block } | Op::Iterate { steps: times, step: block } => {
                times * block.cost()
            }
            Op::Number(_) | Op::Pair(..) | Op::Aligned(_) | Op::Unit | Op::Child(..) => 0,
        };
        1 + self.ops.iter().map(|op| 1 + cost(op)).sum::<usize>()
    }

    fn affordable(&self, times: usize) -> usize {
        times.min((BUDGET / self.cost()).max(1))
    }
}

fn picks() -> impl Strategy<Value = Pick> {
    prop_oneof![3 => 0..3usize, 1 => 0..30usize].prop_map(Pick)
}

/// Lengths of items of `stride` bytes: mostly short, else around half a chunk, or up to two.
fn lengths(stride: usize) -> impl Strategy<Value = usize> {
    let half = (SMALL_CHUNK / 2 - 16) / stride;
    prop_oneof![6 => 0..20usize, 1 => half - 2..half + 3, 1 => 0..2 * SMALL_CHUNK / stride]
}

fn simple_ops() -> impl Strategy<Value = Op> {
    prop_oneof![
        1 => any::<u64>().prop_map(Op::Number),
        5 => (picks(), picks()).prop_map(|(a, b)| Op::Pair(a, b)),
        1 => picks().prop_map(Op::Aligned),
        1 => Just(Op::Unit),
        2 => lengths(1).prop_map(|len| Op::Text { len }),
        3 => lengths(16).prop_map(|len| Op::Slice { len }),
        1 => (0..800 * KIB).prop_map(|len| Op::Garbage { len }),
        2 => (picks(), 0..8usize).prop_map(|(of, index)| Op::Child(of, index)),
    ]
}

fn nested_ops(inner: BoxedStrategy<Block>) -> impl Strategy<Value = Op> {
    let forks = (inner.clone(), inner.clone(), prop::bool::weighted(0.2))
        .prop_map(|(first, second, linger)| Fork { first, second, linger });
    prop_oneof![
        3 => inner.clone().prop_map(Op::Scope),
        1 => inner.clone().prop_map(Op::Digest),
        4 => forks.clone().prop_map(Op::Par),
        1 => forks.prop_map(Op::Join),
        1 => (0..10usize, inner.clone())
            .prop_map(|(len, item)| Op::Build { len: item.affordable(len), item }),
        3 => (0..40usize, inner)
            .prop_map(|(steps, step)| Op::Iterate { steps: step.affordable(steps), step }),
    ]
}

fn blocks(depth: u32) -> BoxedStrategy<Block> {
    let ops = match depth {
        0 => simple_ops().boxed(),
        _ => prop_oneof![3 => simple_ops(), 2 => nested_ops(blocks(depth - 1))].boxed(),
    };
    (vec(ops, 0..8), vec(picks(), 0..4)).prop_map(|(ops, keep)| Block { ops, keep }).boxed()
}

/// A program's outcome is its whole stack.
pub fn programs() -> impl Strategy<Value = Vec<Op>> {
    vec(prop_oneof![simple_ops(), nested_ops(blocks(3))], 1..8)
}
