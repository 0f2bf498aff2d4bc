//! Seeded programs that keep changing a graph, written once for the heap and for the model.
//!
//! No operation clears the links of a node that it removes, so dead nodes point to live ones.

use tallyheap_workloads::common::random;

use crate::support::MIB;

/// A store of nodes, each with a number, some mutable links and a payload of whole words.
pub trait Graph {
    type Node: Copy;

    /// Makes a node with no links set, whose payload repeats its number.
    fn alloc(&mut self, id: u64, links: usize, words: usize) -> Self::Node;
    fn id(&self, node: Self::Node) -> u64;
    /// The number of the node's links, and the sum of its payload.
    fn contents(&self, node: Self::Node) -> (usize, u64);
    fn get(&self, node: Self::Node, link: usize) -> Option<Self::Node>;
    fn set(&mut self, node: Self::Node, link: usize, target: Option<Self::Node>);
    /// Announces that the program is about to drop all that `roots` reach.
    fn before_drop(&mut self, _roots: Roots<Self::Node>) {}
}

/// The ends of a queue, or else a table of all the nodes and a sentinel.
pub type Roots<N> = (Option<N>, Option<N>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// A linked queue of a steady length.
    Queue,
    /// A circular doubly linked list, whose nodes are moved to the front or replaced.
    RecencyList,
    /// A binary tree with parent pointers, whose nodes are rotated and replaced.
    Tree,
    /// An array of boxes that are rewritten in order.
    Boxes,
    /// Nodes with one edge each, which are replaced and rewired at random.
    Tangle,
    /// A list that grows at its tail, and is dropped whenever it is full.
    Dropped,
}

pub const SHAPES: [Shape; 6] =
    [Shape::Queue, Shape::RecencyList, Shape::Tree, Shape::Boxes, Shape::Tangle, Shape::Dropped];

const NEXT: usize = 0;
const PREVIOUS: usize = 1;
/// A tree's children are its links 0 and 1.
const PARENT: usize = 2;

/// The most nodes that a program makes, which bounds its time.
const MOST_NODES: u64 = 300_000;
/// About the bytes of a node without its payload. It only serves to choose the sizes.
const NODE_OVERHEAD: u64 = 80;

#[derive(Clone, Copy, Debug)]
pub struct Program {
    shape: Shape,
    seed: u64,
    /// The nodes in the full structure.
    len: u64,
    /// The words in each node's payload.
    words: usize,
    /// The operations after which the structure is dropped and built again.
    period: u64,
    operations_per_step: u64,
    pub steps: u64,
}

impl Program {
    /// A program with about `live` bytes alive, which allocates far more than the bound allows.
    pub fn generate(shape: Shape, live: u64, seed: u64) -> Self {
        let draw = |index: u64| random(random(seed).wrapping_add(index));
        let live = live + draw(0) % (live / 2);
        let total = 64 * MIB as u64 + 16 * live;
        let least = total / MOST_NODES;
        let node = least + draw(1) % (2 * least);
        let (len, operations) = ((live / node).max(2), total / node);
        let period = match shape {
            Shape::Dropped => len,
            _ if draw(2).is_multiple_of(3) => operations * 2 / 3,
            _ => u64::MAX,
        };
        let words = ((node - NODE_OVERHEAD) / 8) as usize;
        let operations_per_step = 32 + draw(3) % 96;
        let steps = operations / operations_per_step;
        Self { shape, seed: draw(4), len, words, period, operations_per_step, steps }
    }

    /// Runs step number `step`, and adds what it reads to `digest`.
    pub fn step<G: Graph>(
        &self,
        g: &mut G,
        roots: &mut Roots<G::Node>,
        step: u64,
        digest: &mut u64,
    ) {
        for number in step * self.operations_per_step..(step + 1) * self.operations_per_step {
            if number.is_multiple_of(self.period) {
                g.before_drop(*roots);
                *roots = self.empty(g, number);
            }
            if let Some(node) = self.operate(g, roots, number) {
                mix(digest, g.id(node));
            }
        }
    }

    /// Adds all that `roots` reach to `digest`.
    pub fn finish<G: Graph>(&self, g: &G, roots: Roots<G::Node>, digest: &mut u64) {
        let mut seen = vec![false; (3 * self.steps * self.operations_per_step) as usize];
        let mut pending = vec![roots.0, roots.1];
        while let Some(link) = pending.pop() {
            mix(digest, link.map_or(u64::MAX, |node| g.id(node)));
            let Some(node) = link else { continue };
            if !std::mem::replace(&mut seen[g.id(node) as usize], true) {
                let (links, sum) = g.contents(node);
                mix(digest, sum);
                pending.extend((0..links).map(|link| g.get(node, link)));
            }
        }
    }

    /// Each operation has three numbers for nodes: its own node's, a table's and a sentinel's.
    fn empty<G: Graph>(&self, g: &mut G, number: u64) -> Roots<G::Node> {
        if matches!(self.shape, Shape::Queue | Shape::Dropped) {
            return (None, None);
        }
        let table = g.alloc(3 * number + 1, self.len as usize, 0);
        let sentinel = g.alloc(3 * number + 2, 2, 0);
        if self.shape == Shape::RecencyList {
            join(g, sentinel, sentinel);
        }
        (Some(table), Some(sentinel))
    }

    /// Adds one node, and returns the one that it displaces.
    fn operate<G: Graph>(
        &self,
        g: &mut G,
        roots: &mut Roots<G::Node>,
        number: u64,
    ) -> Option<G::Node> {
        let links = match self.shape {
            Shape::Boxes => 0,
            Shape::Queue | Shape::Tangle | Shape::Dropped => 1,
            Shape::RecencyList => 2,
            Shape::Tree => 3,
        };
        let (node, age) = (g.alloc(3 * number, links, self.words), number % self.period);
        if matches!(self.shape, Shape::Queue | Shape::Dropped) {
            return push_and_pop(g, roots, node, age >= self.len);
        }

        let (table, sentinel) = (roots.0.unwrap(), roots.1.unwrap());
        let bits = random(self.seed.wrapping_add(number));
        let is_in_order = age < self.len || self.shape == Shape::Boxes;
        let place = (if is_in_order { age } else { bits } % self.len) as usize;
        let old = g.get(table, place);
        g.set(table, place, Some(node));
        let other = g.get(table, ((bits >> 32) % self.len.min(age + 1)) as usize).unwrap();
        match self.shape {
            Shape::RecencyList => {
                old.inspect(|&old| unlink(g, old));
                push_front(g, sentinel, node);
                unlink(g, other);
                push_front(g, sentinel, other);
            }
            Shape::Tree => match old {
                Some(old) => {
                    replace_in_tree(g, old, node);
                    rotate_up(g, sentinel, other);
                }
                None if place == 0 => adopt(g, sentinel, 0, Some(node)),
                None => adopt(g, g.get(table, (place - 1) / 2).unwrap(), place % 2, Some(node)),
            },
            Shape::Tangle if bits >> 63 == 0 => g.set(other, NEXT, Some(node)),
            Shape::Tangle => g.set(node, NEXT, Some(other)),
            Shape::Boxes | Shape::Queue | Shape::Dropped => {}
        }
        old
    }
}

fn mix(digest: &mut u64, value: u64) {
    *digest = random(*digest ^ value);
}

fn push_and_pop<G: Graph>(
    g: &mut G,
    (head, tail): &mut Roots<G::Node>,
    node: G::Node,
    is_full: bool,
) -> Option<G::Node> {
    match tail.replace(node) {
        Some(tail) => g.set(tail, NEXT, Some(node)),
        None => *head = Some(node),
    }
    let popped = head.filter(|_| is_full)?;
    *head = g.get(popped, NEXT);
    Some(popped)
}

fn join<G: Graph>(g: &mut G, first: G::Node, second: G::Node) {
    g.set(first, NEXT, Some(second));
    g.set(second, PREVIOUS, Some(first));
}

fn unlink<G: Graph>(g: &mut G, node: G::Node) {
    join(g, g.get(node, PREVIOUS).unwrap(), g.get(node, NEXT).unwrap());
}

fn push_front<G: Graph>(g: &mut G, sentinel: G::Node, node: G::Node) {
    join(g, node, g.get(sentinel, NEXT).unwrap());
    join(g, sentinel, node);
}

fn adopt<G: Graph>(g: &mut G, parent: G::Node, side: usize, child: Option<G::Node>) {
    g.set(parent, side, child);
    if let Some(child) = child {
        g.set(child, PARENT, Some(parent));
    }
}

/// The parent of `node`, and the side of it on which `node` hangs.
fn position<G: Graph>(g: &G, node: G::Node) -> (G::Node, usize) {
    let parent = g.get(node, PARENT).unwrap();
    let is_right = g.get(parent, 1).is_some_and(|right| g.id(right) == g.id(node));
    (parent, usize::from(is_right))
}

fn replace_in_tree<G: Graph>(g: &mut G, old: G::Node, new: G::Node) {
    let (parent, side) = position(g, old);
    adopt(g, parent, side, Some(new));
    for side in 0..2 {
        adopt(g, new, side, g.get(old, side));
    }
}

fn rotate_up<G: Graph>(g: &mut G, sentinel: G::Node, node: G::Node) {
    let (parent, side) = position(g, node);
    if g.id(parent) != g.id(sentinel) {
        let (grandparent, parents_side) = position(g, parent);
        adopt(g, parent, side, g.get(node, 1 - side));
        adopt(g, node, 1 - side, Some(parent));
        adopt(g, grandparent, parents_side, Some(node));
    }
}
