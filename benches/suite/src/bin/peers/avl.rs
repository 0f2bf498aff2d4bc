//! The persistent AVL tree of the examples, over any shared pointer.
//!
//! An update leaves the old version valid. It borrows on its way down and moves on its way up, so a
//! reference count changes only for a subtree that the new version shares.

use std::cmp::Ordering::{Equal, Greater, Less};

use gc_arena::Collect;

type Entry = (u64, u64);

#[derive(Clone, Collect)]
#[collect(no_drop)]
pub struct Node<M> {
    left: M,
    entry: Entry,
    right: M,
    height: u8,
}

/// A pointer to the root of a tree, or to nothing.
pub trait Map: Clone {
    /// What it takes to allocate.
    type Heap: Copy;

    const EMPTY: Self;

    fn alloc(heap: Self::Heap, node: Node<Self>) -> Self;

    fn root(&self) -> Option<&Node<Self>>;

    /// The root of a map that is not empty.
    fn into_root(self) -> Node<Self>;

    fn insert(&self, heap: Self::Heap, key: u64, value: u64) -> Self {
        let Some(Node { left, entry, right, .. }) = self.root() else {
            return node(heap, Self::EMPTY, (key, value), Self::EMPTY);
        };
        match key.cmp(&entry.0) {
            Less => balance(heap, left.insert(heap, key, value), *entry, right.clone()),
            Equal => node(heap, left.clone(), (key, value), right.clone()),
            Greater => balance(heap, left.clone(), *entry, right.insert(heap, key, value)),
        }
    }

    /// This map without `key`, or `None` if it has no such key.
    fn without(&self, heap: Self::Heap, key: u64) -> Option<Self> {
        let Node { left, entry, right, .. } = self.root()?;
        Some(match key.cmp(&entry.0) {
            Less => balance(heap, left.without(heap, key)?, *entry, right.clone()),
            Equal => match split_first(heap, right) {
                Some((first, rest)) => balance(heap, left.clone(), first, rest),
                None => left.clone(),
            },
            Greater => {
                let right = right.without(heap, key)?;
                balance(heap, left.clone(), *entry, right)
            }
        })
    }

    fn for_each(&self, visit: &mut impl FnMut(Entry)) {
        if let Some(node) = self.root() {
            node.left.for_each(visit);
            visit(node.entry);
            node.right.for_each(visit);
        }
    }
}

fn split_first<M: Map>(heap: M::Heap, map: &M) -> Option<(Entry, M)> {
    let Node { left, entry, right, .. } = map.root()?;
    Some(match split_first(heap, left) {
        Some((first, rest)) => (first, balance(heap, rest, *entry, right.clone())),
        None => (*entry, right.clone()),
    })
}

fn balance<M: Map>(heap: M::Heap, left: M, entry: Entry, right: M) -> M {
    let node = |left, entry, right| node(heap, left, entry, right);
    if height(&left) > height(&right) + 1 {
        let tall = left.into_root();
        if height(&tall.right) <= height(&tall.left) {
            return node(tall.left, tall.entry, node(tall.right, entry, right));
        }
        let inner = tall.right.into_root();
        node(node(tall.left, tall.entry, inner.left), inner.entry, node(inner.right, entry, right))
    } else if height(&right) > height(&left) + 1 {
        let tall = right.into_root();
        if height(&tall.left) <= height(&tall.right) {
            return node(node(left, entry, tall.left), tall.entry, tall.right);
        }
        let inner = tall.left.into_root();
        node(node(left, entry, inner.left), inner.entry, node(inner.right, tall.entry, tall.right))
    } else {
        node(left, entry, right)
    }
}

fn node<M: Map>(heap: M::Heap, left: M, entry: Entry, right: M) -> M {
    let height = 1 + height(&left).max(height(&right));
    M::alloc(heap, Node { left, entry, right, height })
}

fn height(map: &impl Map) -> u8 {
    map.root().map_or(0, |node| node.height)
}
