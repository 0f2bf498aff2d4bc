//! The language of the random programs, and their generator.
//!
//! A block works on a stack of values, which starts as a copy of its parent's. Each operation
//! pushes its results. Operands are picked from the stack, so objects are shared, and every
//! program that can be written down is valid, however it is shrunk.
//!
//! A task touches only the slots of its [`Lane`], so the outcome does not depend on the schedule.

use proptest::collection::vec;
use proptest::prelude::*;
use tallyheap::Trace;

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

/// The turns that lead to a task through the forks around it, the outermost in the lowest bit.
#[derive(Trace, Clone, Copy, Default)]
pub struct Lane {
    depth: u8,
    turns: u8,
}

impl Lane {
    pub fn split(self) -> [Self; 2] {
        [0, 1].map(|turn| Self { depth: self.depth + 1, turns: self.turns | turn << self.depth })
    }

    /// The slots that this lane may touch, of a holder with `len` that was made in `home`.
    ///
    /// Each fork inside `home` deals its slots out to the two branches, starting as `deal` says.
    pub fn slots(self, (home, deal): (Self, u8), len: usize) -> Vec<usize> {
        let turns = |index| usize::from(home.turns) | (index + usize::from(deal)) << home.depth;
        (0..len)
            .filter(|&index| turns(index) % (1 << self.depth) == usize::from(self.turns))
            .collect()
    }
}

/// What a slot holds.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Width {
    /// Two bytes of a number. An object becomes zero.
    Small,
    /// One word: a pair. Any other value becomes zero.
    Narrow,
    /// Two words: any value.
    Wide,
}

/// One of the slots that the task may touch. An operation that finds none does nothing.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    holder: Pick,
    index: usize,
}

impl Place {
    /// Picks among the values of the stack that have `slots`.
    pub fn find<V: Copy>(self, stack: &[V], slots: impl Fn(V) -> Vec<usize>) -> Option<(V, usize)> {
        (0..stack.len()).map(|further| Pick(self.holder.0 + further).from(stack)).find_map(
            |value| {
                let slots = slots(value);
                Some((value, slots[self.index.checked_rem(slots.len())?]))
            },
        )
    }
}

/// A value to write.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    Stack(Pick),
    /// A new pair that only the slot will reach: of this value and the holder, which is a cycle.
    Cycle(Pick),
    /// A new pair of this value and the slot's last one.
    Push(Pick),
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
    /// An object with a destructor, which declares `outside` bytes.
    Owned {
        label: u64,
        outside: usize,
    },
    /// An array of `len` slots, or else a ref.
    Holder {
        width: Width,
        len: Option<usize>,
        deal: u8,
        fill: Pick,
    },
    Get(Place),
    Set(Place, Source),
    /// Expects the picked value, or else the current one. Pushes whether it succeeded.
    Exchange(Place, Option<Pick>, Source),
    /// Panics with this payload.
    Panic(u64),
    /// Runs a block in the current scope. Pushes its results, or the payload of its panic.
    Catch(Block),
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
        /// The payload of a panic that takes the place of the loop's result.
        panic: Option<u64>,
    },
    /// A loop whose state has no pointers, so that only slots keep its objects.
    Repeat {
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
            Op::Holder { len, .. } => len.unwrap_or(0) / 16,
            Op::Scope(block) | Op::Digest(block) | Op::Catch(block) => block.cost(),
            Op::Par(fork) | Op::Join(fork) => {
                fork.first.cost() + fork.second.cost() + if fork.linger { 200 } else { 0 }
            }
            Op::Build { len: times, item: block }
            | Op::Iterate { steps: times, step: block, .. }
            | Op::Repeat { steps: times, step: block } => times * block.cost(),
            Op::Number(_) | Op::Pair(..) | Op::Aligned(_) | Op::Unit | Op::Child(..) => 0,
            Op::Owned { .. } | Op::Get(_) | Op::Set(..) | Op::Exchange(..) | Op::Panic(_) => 0,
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

fn holders() -> impl Strategy<Value = Op> {
    let widths =
        prop_oneof![1 => Just(Width::Small), 2 => Just(Width::Narrow), 4 => Just(Width::Wide)];
    (widths, prop::option::of(lengths(16)), any::<u8>(), picks())
        .prop_map(|(width, len, deal, fill)| Op::Holder { width, len, deal, fill })
}

fn mutations() -> impl Strategy<Value = Op> {
    let places = || {
        (picks(), prop_oneof![0..2usize, 0..1000usize])
            .prop_map(|(holder, index)| Place { holder, index })
    };
    let sources = || {
        prop_oneof![
            picks().prop_map(Source::Stack),
            picks().prop_map(Source::Cycle),
            picks().prop_map(Source::Push),
        ]
    };
    prop_oneof![
        2 => holders(),
        3 => places().prop_map(Op::Get),
        5 => (places(), sources()).prop_map(|(place, new)| Op::Set(place, new)),
        2 => (places(), prop::option::of(picks()), sources())
            .prop_map(|(place, old, new)| Op::Exchange(place, old, new)),
    ]
}

fn simple_ops() -> BoxedStrategy<Op> {
    let outside = prop_oneof![4 => 0..100usize, 1 => 0..800 * KIB];
    prop_oneof![
        40 => immutable_ops(),
        30 => mutations(),
        4 => (any::<u64>(), outside).prop_map(|(label, outside)| Op::Owned { label, outside }),
        1 => any::<u64>().prop_map(Op::Panic),
    ]
    .boxed()
}

fn immutable_ops() -> impl Strategy<Value = Op> {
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
        3 => (0..40usize, inner.clone(), prop::option::weighted(0.05, any::<u64>()))
            .prop_map(|(steps, step, panic)| Op::Iterate { steps: step.affordable(steps), step, panic }),
        1 => (0..40usize, inner.clone())
            .prop_map(|(steps, step)| Op::Repeat { steps: step.affordable(steps), step }),
        2 => inner.prop_map(Op::Catch),
    ]
}

fn blocks(depth: u32) -> BoxedStrategy<Block> {
    let ops = match depth {
        0 => simple_ops(),
        _ => prop_oneof![3 => simple_ops(), 2 => nested_ops(blocks(depth - 1))].boxed(),
    };
    (vec(ops, 0..8), vec(picks(), 0..4)).prop_map(|(ops, keep)| Block { ops, keep }).boxed()
}

/// A program's outcome is its whole stack, or the payload of its panic.
pub fn programs() -> impl Strategy<Value = Vec<Op>> {
    // Most panics stop short of the run, so that what they leave in the slots is compared.
    let nested =
        (nested_ops(blocks(3)), prop::bool::weighted(0.9)).prop_map(|(op, caught)| match caught {
            true => Op::Catch(Block { ops: vec![op], keep: (0..4).map(Pick).collect() }),
            false => op,
        });
    (vec(holders(), 0..4), vec(prop_oneof![simple_ops(), nested], 1..8))
        .prop_map(|(holders, ops)| [holders, ops].concat())
}
