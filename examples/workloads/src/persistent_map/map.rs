//! A persistent AVL tree, for any keys and values that can be on the heap.
//!
//! An update copies one path and shares the rest, so every old version stays valid. Nothing here
//! opens a scope, and so the ordinary bounds are enough.

use std::cmp::Ordering::{Equal, Greater, Less};

use tallyheap::{Gc, Task, Trace};

/// An ordered map on the heap of the scope `'h`. A copy is one pointer.
#[derive(Clone, Copy, Trace)]
pub struct Map<'h, K: Trace, V: Trace>(Option<Gc<'h, Node<'h, K, V>>>);

#[derive(Clone, Copy, Trace)]
struct Node<'h, K: Trace, V: Trace> {
    left: Map<'h, K, V>,
    entry: (K, V),
    right: Map<'h, K, V>,
    height: u8,
}

impl<'h, K: Trace + Copy + Ord + 'h, V: Trace + Copy + 'h> Map<'h, K, V> {
    pub const EMPTY: Self = Self(None);

    /// The value of `key`, if it has one.
    pub fn get(self, key: K) -> Option<V> {
        let node = self.0?;
        match key.cmp(&node.entry.0) {
            Less => node.left.get(key),
            Equal => Some(node.entry.1),
            Greater => node.right.get(key),
        }
    }

    /// This map with `value` for `key`, in place of any that it had.
    pub fn insert(self, t: &'h Task, key: K, value: V) -> Self {
        let Some(node) = self.0 else { return Self::node(t, self, (key, value), self) };
        let Node { left, entry, right, .. } = *node;
        match key.cmp(&entry.0) {
            Less => Self::balance(t, left.insert(t, key, value), entry, right),
            Equal => Self::node(t, left, (entry.0, value), right),
            Greater => Self::balance(t, left, entry, right.insert(t, key, value)),
        }
    }

    /// This map without `key`. If it has no such key, nothing is allocated.
    pub fn remove(self, t: &'h Task, key: K) -> Self {
        self.without(t, key).unwrap_or(self)
    }

    /// Calls `visit` with each key and its value, in the order of the keys.
    pub fn for_each(self, visit: &mut impl FnMut(K, V)) {
        if let Some(node) = self.0 {
            node.left.for_each(visit);
            visit(node.entry.0, node.entry.1);
            node.right.for_each(visit);
        }
    }

    fn without(self, t: &'h Task, key: K) -> Option<Self> {
        let Node { left, entry, right, .. } = *self.0?;
        Some(match key.cmp(&entry.0) {
            Less => Self::balance(t, left.without(t, key)?, entry, right),
            Equal => match right.split_first(t) {
                Some((first, rest)) => Self::balance(t, left, first, rest),
                None => left,
            },
            Greater => Self::balance(t, left, entry, right.without(t, key)?),
        })
    }

    /// The first entry and a map of the others.
    fn split_first(self, t: &'h Task) -> Option<((K, V), Self)> {
        let Node { left, entry, right, .. } = *self.0?;
        Some(match left.split_first(t) {
            Some((first, rest)) => (first, Self::balance(t, rest, entry, right)),
            None => (entry, right),
        })
    }

    /// A balanced tree of sides whose heights differ by at most two.
    fn balance(t: &'h Task, left: Self, entry: (K, V), right: Self) -> Self {
        let node = |left, entry, right| Self::node(t, left, entry, right);
        if let Some(tall) = left.taller_than(right.height() + 1) {
            match tall.right.taller_than(tall.left.height()) {
                Some(inner) => node(
                    node(tall.left, tall.entry, inner.left),
                    inner.entry,
                    node(inner.right, entry, right),
                ),
                None => node(tall.left, tall.entry, node(tall.right, entry, right)),
            }
        } else if let Some(tall) = right.taller_than(left.height() + 1) {
            match tall.left.taller_than(tall.right.height()) {
                Some(inner) => node(
                    node(left, entry, inner.left),
                    inner.entry,
                    node(inner.right, tall.entry, tall.right),
                ),
                None => node(node(left, entry, tall.left), tall.entry, tall.right),
            }
        } else {
            node(left, entry, right)
        }
    }

    fn node(t: &'h Task, left: Self, entry: (K, V), right: Self) -> Self {
        debug_assert!(left.height().abs_diff(right.height()) <= 1, "the tree is out of balance");
        let height = 1 + left.height().max(right.height());
        Self(Some(t.alloc(Node { left, entry, right, height })))
    }

    fn height(self) -> u8 {
        self.0.map_or(0, |node| node.height)
    }

    fn taller_than(self, height: u8) -> Option<Gc<'h, Node<'h, K, V>>> {
        self.0.filter(|node| node.height > height)
    }
}
