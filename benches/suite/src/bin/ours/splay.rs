//! A top-down splay tree whose nodes each hold a small immutable tree as their payload.

use tallyheap::{Gc, Ref, Runtime, Task, Trace};
use tallyheap_suite::inputs::{self, PAYLOAD_DEPTH, Record};
use tallyheap_suite::{Checksum, Clock};
use tallyheap_workloads::common::random;

#[derive(Trace)]
struct Payload<'h> {
    record: Record,
    parts: Option<[Gc<'h, Payload<'h>>; 2]>,
}

impl<'h> Payload<'h> {
    fn new(t: &'h Task, depth: u32, seed: u64) -> Gc<'h, Self> {
        let part = |side| Self::new(t, depth - 1, 2 * seed + side);
        let parts = (depth > 0).then(|| [part(0), part(1)]);
        t.alloc(Self { record: inputs::record(seed), parts })
    }

    fn sum(&self) -> u64 {
        let parts = self.parts.as_ref().map_or(0, |[left, right]| left.sum() + right.sum());
        self.record.iter().sum::<u64>() + parts
    }
}

#[derive(Trace)]
struct Node<'h> {
    key: u64,
    payload: Gc<'h, Payload<'h>>,
    /// The smaller keys are on side 0, and the larger on side 1.
    children: [Ref<'h, Link<'h>>; 2],
}

type Link<'h> = Option<Gc<'h, Node<'h>>>;

/// Makes `key` the root, or else one of its neighbours.
fn splay<'h>(t: &'h Task, mut node: Gc<'h, Node<'h>>, key: u64) -> Gc<'h, Node<'h>> {
    // For each side, the root of the nodes that have been passed, and the last of them.
    let (mut tops, mut ends): ([Link; 2], [Link; 2]) = Default::default();
    while key != node.key {
        let side = usize::from(key > node.key);
        let Some(mut child) = node.children[side].get(t) else { break };
        if key != child.key && usize::from(key > child.key) == side {
            node.children[side].set(t, child.children[1 - side].get(t));
            child.children[1 - side].set(t, Some(node));
            node = child;
            let Some(next) = node.children[side].get(t) else { break };
            child = next;
        }
        match ends[1 - side].replace(node) {
            Some(end) => end.children[side].set(t, Some(node)),
            None => tops[1 - side] = Some(node),
        }
        node = child;
    }
    for side in 0..2 {
        if let Some(end) = ends[side] {
            end.children[1 - side].set(t, node.children[side].get(t));
            node.children[side].set(t, tops[side]);
        }
    }
    node
}

#[derive(Trace)]
struct Tree<'h>(Link<'h>);

impl<'h> Tree<'h> {
    /// Adds a key that is not in the tree.
    fn insert(&mut self, t: &'h Task, key: u64, payload: Gc<'h, Payload<'h>>) {
        let mut children = [None; 2];
        if let Some(root) = self.0 {
            let root = splay(t, root, key);
            let side = usize::from(key > root.key);
            children[side] = root.children[side].get(t);
            root.children[side].set(t, None);
            children[1 - side] = Some(root);
        }
        let children = children.map(|child| t.new_ref(child));
        self.0 = Some(t.alloc(Node { key, payload, children }));
    }

    fn remove(&mut self, t: &'h Task, key: u64) -> Option<Gc<'h, Payload<'h>>> {
        let root = splay(t, self.0?, key);
        if root.key != key {
            self.0 = Some(root);
            return None;
        }
        let [left, right] = root.children.map(|child| child.get(t));
        let left = left.map(|left| splay(t, left, key));
        self.0 = left.inspect(|left| left.children[1].set(t, right)).or(right);
        Some(root.payload)
    }
}

fn add_keys<'h>(t: &'h Task, link: Link<'h>, checksum: &mut Checksum) {
    if let Some(node) = link {
        checksum.extend([node.key]);
        node.children.iter().for_each(|child| add_keys(t, child.get(t), checksum));
    }
}

pub fn run(rt: &Runtime, clock: &mut Clock, inserts: u64) -> Checksum {
    let mut checksum = Checksum::default();
    rt.run(|t| {
        t.iterate((0u64, Tree(None)), |t, (step, mut tree)| {
            if step == inserts {
                clock.aside(|| add_keys(t, tree.0, &mut checksum));
                return t.done(());
            }
            tree.insert(t, random(step), Payload::new(t, PAYLOAD_DEPTH, step));
            if let Some(key) = inputs::expired_key(step, inserts) {
                checksum.extend(tree.remove(t, key).map(|payload| payload.sum()));
            }
            t.again((step + 1, tree))
        })
    });
    checksum
}
