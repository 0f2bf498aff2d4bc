//! The splay tree on gc-arena.

use gc_arena::barrier::field;
use gc_arena::lock::Lock;
use gc_arena::{Arena, Collect, Gc, Mutation, Rootable};
use tallyheap_suite::inputs::{self, PAYLOAD_DEPTH, Record};
use tallyheap_suite::{Checksum, Clock};
use tallyheap_workloads::common::random;

use crate::batches::batches;

#[derive(Collect)]
#[collect(no_drop)]
struct Payload<'gc> {
    record: Record,
    parts: Option<[Gc<'gc, Payload<'gc>>; 2]>,
}

impl<'gc> Payload<'gc> {
    fn new(mc: &Mutation<'gc>, depth: u32, seed: u64) -> Gc<'gc, Self> {
        let part = |side| Self::new(mc, depth - 1, 2 * seed + side);
        let parts = (depth > 0).then(|| [part(0), part(1)]);
        Gc::new(mc, Self { record: inputs::record(seed), parts })
    }

    fn sum(&self) -> u64 {
        let parts = self.parts.as_ref().map_or(0, |[left, right]| left.sum() + right.sum());
        self.record.iter().sum::<u64>() + parts
    }
}

#[derive(Collect)]
#[collect(no_drop)]
struct Node<'gc> {
    key: u64,
    payload: Gc<'gc, Payload<'gc>>,
    /// The smaller keys are on side 0, and the larger on side 1.
    children: [Lock<Link<'gc>>; 2],
}

type Link<'gc> = Option<Gc<'gc, Node<'gc>>>;

fn set<'gc>(mc: &Mutation<'gc>, node: Gc<'gc, Node<'gc>>, side: usize, child: Link<'gc>) {
    field!(Gc::write(mc, node), Node, children)[side].unlock().set(child);
}

/// Makes `key` the root, or else one of its neighbours.
fn splay<'gc>(mc: &Mutation<'gc>, mut node: Gc<'gc, Node<'gc>>, key: u64) -> Gc<'gc, Node<'gc>> {
    // For each side, the root of the nodes that have been passed, and the last of them.
    let (mut tops, mut ends): ([Link; 2], [Link; 2]) = Default::default();
    while key != node.key {
        let side = usize::from(key > node.key);
        let Some(mut child) = node.children[side].get() else { break };
        if key != child.key && usize::from(key > child.key) == side {
            set(mc, node, side, child.children[1 - side].get());
            set(mc, child, 1 - side, Some(node));
            node = child;
            let Some(next) = node.children[side].get() else { break };
            child = next;
        }
        match ends[1 - side].replace(node) {
            Some(end) => set(mc, end, side, Some(node)),
            None => tops[1 - side] = Some(node),
        }
        node = child;
    }
    for side in 0..2 {
        if let Some(end) = ends[side] {
            set(mc, end, 1 - side, node.children[side].get());
            set(mc, node, side, tops[side]);
        }
    }
    node
}

#[derive(Collect)]
#[collect(no_drop)]
struct Tree<'gc>(Link<'gc>);

impl<'gc> Tree<'gc> {
    /// Adds a key that is not in the tree.
    fn insert(&mut self, mc: &Mutation<'gc>, key: u64, payload: Gc<'gc, Payload<'gc>>) {
        let mut children = [None; 2];
        if let Some(root) = self.0 {
            let root = splay(mc, root, key);
            let side = usize::from(key > root.key);
            children[side] = root.children[side].get();
            set(mc, root, side, None);
            children[1 - side] = Some(root);
        }
        self.0 = Some(Gc::new(mc, Node { key, payload, children: children.map(Lock::new) }));
    }

    fn remove(&mut self, mc: &Mutation<'gc>, key: u64) -> Option<Gc<'gc, Payload<'gc>>> {
        let root = splay(mc, self.0?, key);
        if root.key != key {
            self.0 = Some(root);
            return None;
        }
        let [left, right] = root.children.each_ref().map(Lock::get);
        let left = left.map(|left| splay(mc, left, key));
        self.0 = left.inspect(|&left| set(mc, left, 1, right)).or(right);
        Some(root.payload)
    }
}

fn add_keys(link: Link<'_>, checksum: &mut Checksum) {
    if let Some(node) = link {
        checksum.extend([node.key]);
        node.children.iter().for_each(|child| add_keys(child.get(), checksum));
    }
}

pub fn run(clock: &mut Clock, inserts: u64) -> Checksum {
    let mut arena = Arena::<Rootable![Tree<'_>]>::new(|_| Tree(None));
    let mut checksum = Checksum::default();
    for steps in batches(inserts) {
        arena.mutate_root(|mc, tree| {
            for step in steps {
                tree.insert(mc, random(step), Payload::new(mc, PAYLOAD_DEPTH, step));
                if let Some(key) = inputs::expired_key(step, inserts) {
                    checksum.extend(tree.remove(mc, key).map(|payload| payload.sum()));
                }
            }
        });
        arena.collect_debt();
    }
    clock.aside(|| arena.mutate(|_, tree| add_keys(tree.0, &mut checksum)));
    checksum
}
