//! The splay tree on `Rc<RefCell>`. It moves its pointers where it can, which changes no count.

use std::cell::RefCell;
use std::rc::Rc;

use tallyheap_suite::inputs::{self, PAYLOAD_DEPTH, Record};
use tallyheap_suite::{Checksum, Clock};
use tallyheap_workloads::common::random;

struct Payload {
    record: Record,
    parts: Option<[Rc<Payload>; 2]>,
}

impl Payload {
    fn new(depth: u32, seed: u64) -> Rc<Self> {
        let part = |side| Self::new(depth - 1, 2 * seed + side);
        let parts = (depth > 0).then(|| [part(0), part(1)]);
        Rc::new(Self { record: inputs::record(seed), parts })
    }

    fn sum(&self) -> u64 {
        let parts = self.parts.as_ref().map_or(0, |[left, right]| left.sum() + right.sum());
        self.record.iter().sum::<u64>() + parts
    }
}

struct Node {
    key: u64,
    payload: Rc<Payload>,
    /// The smaller keys are on side 0, and the larger on side 1.
    children: [Link; 2],
}

type Link = Option<Rc<RefCell<Node>>>;

/// The side of `node` on which `key` belongs, or `None` if it is the node's own.
fn side_of(node: &RefCell<Node>, key: u64) -> Option<usize> {
    let own = node.borrow().key;
    (key != own).then_some(usize::from(key > own))
}

fn take(node: &RefCell<Node>, side: usize) -> Link {
    node.borrow_mut().children[side].take()
}

/// Makes `key` the root, or else one of its neighbours.
fn splay(mut node: Rc<RefCell<Node>>, key: u64) -> Rc<RefCell<Node>> {
    // For each side, the root of the nodes that have been passed, and the last of them.
    let (mut tops, mut ends): ([Link; 2], [Link; 2]) = Default::default();
    while let Some(side) = side_of(&node, key) {
        let Some(mut child) = take(&node, side) else { break };
        if side_of(&child, key) == Some(side) {
            node.borrow_mut().children[side] = take(&child, 1 - side);
            child.borrow_mut().children[1 - side] = Some(node);
            node = child;
            let Some(next) = take(&node, side) else { break };
            child = next;
        }
        match ends[1 - side].replace(Rc::clone(&node)) {
            Some(end) => end.borrow_mut().children[side] = Some(node),
            None => tops[1 - side] = Some(node),
        }
        node = child;
    }
    for side in 0..2 {
        if let Some(end) = &ends[side] {
            end.borrow_mut().children[1 - side] = take(&node, side);
            node.borrow_mut().children[side] = tops[side].take();
        }
    }
    node
}

struct Tree(Link);

impl Tree {
    /// Adds a key that is not in the tree.
    fn insert(&mut self, key: u64, payload: Rc<Payload>) {
        let mut children = [None, None];
        if let Some(root) = self.0.take() {
            let root = splay(root, key);
            let side = usize::from(key > root.borrow().key);
            children[side] = take(&root, side);
            children[1 - side] = Some(root);
        }
        self.0 = Some(Rc::new(RefCell::new(Node { key, payload, children })));
    }

    fn remove(&mut self, key: u64) -> Option<Rc<Payload>> {
        let root = splay(self.0.take()?, key);
        if root.borrow().key != key {
            self.0 = Some(root);
            return None;
        }
        let root = Rc::into_inner(root).expect("only its parent points to a node");
        let Node { payload, children: [left, right], .. } = root.into_inner();
        self.0 = left.map(|left| splay(left, key));
        match &self.0 {
            Some(left) => left.borrow_mut().children[1] = right,
            None => self.0 = right,
        }
        Some(payload)
    }
}

fn add_keys(link: &Link, checksum: &mut Checksum) {
    if let Some(node) = link {
        let node = node.borrow();
        checksum.extend([node.key]);
        node.children.iter().for_each(|child| add_keys(child, checksum));
    }
}

pub fn run(clock: &mut Clock, inserts: u64) -> Checksum {
    let (mut tree, mut checksum) = (Tree(None), Checksum::default());
    for step in 0..inserts {
        tree.insert(random(step), Payload::new(PAYLOAD_DEPTH, step));
        if let Some(key) = inputs::expired_key(step, inserts) {
            checksum.extend(tree.remove(key).map(|payload| payload.sum()));
        }
    }
    clock.aside(|| add_keys(&tree.0, &mut checksum));
    checksum
}
