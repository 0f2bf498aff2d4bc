//! A persistent map from words to counts.
//!
//! It is a weight-balanced search tree (Adams's, with the ratios 3 and 2), so its depth is
//! logarithmic whatever the words and their order. An operation copies the paths that it changes,
//! and shares every other subtree and every word with its inputs, which stay valid.

use std::cmp::Ordering;

use tallyheap::{Gc, Str, Task, Trace};

/// No subtree has more than this many times the words of its sibling.
const MAX_SKEW: usize = 3;
/// A union forks while both sides have this many words.
const PARALLEL_UNION: usize = 1024;

/// Words and their counts, on the heap of the scope `'h`. A copy is one pointer.
#[derive(Clone, Copy, Trace)]
pub struct Index<'h>(Option<Gc<'h, Node<'h>>>);

#[derive(Clone, Copy, Trace)]
struct Node<'h> {
    left: Index<'h>,
    entry: Entry<'h>,
    right: Index<'h>,
    len: usize,
}

#[derive(Clone, Copy, Trace)]
struct Entry<'h> {
    word: Str<'h>,
    count: u64,
}

impl<'h> Index<'h> {
    pub const EMPTY: Self = Self(None);

    /// The number of different words.
    pub fn len(self) -> usize {
        self.0.map_or(0, |node| node.len)
    }

    /// Calls `visit` with each word and its count, in the order of the words.
    pub fn for_each(self, visit: &mut impl FnMut(&'h str, u64)) {
        if let Some(node) = self.0 {
            node.left.for_each(visit);
            visit(node.entry.word.as_str(), node.entry.count);
            node.right.for_each(visit);
        }
    }

    /// This index with `counts` added. Their words must be sorted and all different.
    pub fn add(self, t: &'h Task, counts: &[(String, u64)]) -> Self {
        if counts.is_empty() {
            return self;
        }
        let Some(node) = self.0 else {
            let middle = counts.len() / 2;
            let (word, count) = &counts[middle];
            let entry = Entry { word: t.alloc_str(word), count: *count };
            let (before, after) = (&counts[..middle], &counts[middle + 1..]);
            return Self::node(t, Self::EMPTY.add(t, before), entry, Self::EMPTY.add(t, after));
        };
        let Node { left, mut entry, right, .. } = *node;
        let (before, after) = match counts.binary_search_by(|(word, _)| (**word).cmp(&entry.word)) {
            Ok(at) => {
                entry.count += counts[at].1;
                (&counts[..at], &counts[at + 1..])
            }
            Err(at) => counts.split_at(at),
        };
        Self::link(t, left.add(t, before), entry, right.add(t, after))
    }

    /// The words of both, with their counts added up.
    pub fn union(self, t: &'h Task, other: Self) -> Self {
        let (Some(node), Some(_)) = (self.0, other.0) else { return Self(self.0.or(other.0)) };
        let Node { left, mut entry, right, len } = *node;
        let (before, count, after) = other.split(t, &entry.word);
        entry.count += count;
        let (left, right) = if len.min(other.len()) >= PARALLEL_UNION {
            t.par(|t| t.keep(left.union(t, before)), |t| t.keep(right.union(t, after)))
        } else {
            (left.union(t, before), right.union(t, after))
        };
        Self::link(t, left, entry, right)
    }

    /// The words before `word`, its own count, and the words after it.
    fn split(self, t: &'h Task, word: &str) -> (Self, u64, Self) {
        let Some(node) = self.0 else { return (Self::EMPTY, 0, Self::EMPTY) };
        match word.cmp(&node.entry.word) {
            Ordering::Equal => (node.left, node.entry.count, node.right),
            Ordering::Less => {
                let (before, count, after) = node.left.split(t, word);
                (before, count, Self::link(t, after, node.entry, node.right))
            }
            Ordering::Greater => {
                let (before, count, after) = node.right.split(t, word);
                (Self::link(t, node.left, node.entry, before), count, after)
            }
        }
    }

    /// A balanced tree of `left`, `entry` and `right`, which are in that order and of any size.
    fn link(t: &'h Task, left: Self, entry: Entry<'h>, right: Self) -> Self {
        if let Some(heavy) = left.outweighing(right) {
            Self::balance(t, heavy.left, heavy.entry, Self::link(t, heavy.right, entry, right))
        } else if let Some(heavy) = right.outweighing(left) {
            Self::balance(t, Self::link(t, left, entry, heavy.left), heavy.entry, heavy.right)
        } else {
            Self::node(t, left, entry, right)
        }
    }

    /// Like [`link`](Self::link), for sides that a single or a double rotation can balance.
    fn balance(t: &'h Task, left: Self, entry: Entry<'h>, right: Self) -> Self {
        let node = |left, entry, right| Self::node(t, left, entry, right);
        if let Some(heavy) = left.outweighing(right) {
            match heavy.right.0 {
                Some(inner) if inner.len >= 2 * heavy.left.len() => node(
                    node(heavy.left, heavy.entry, inner.left),
                    inner.entry,
                    node(inner.right, entry, right),
                ),
                _ => node(heavy.left, heavy.entry, node(heavy.right, entry, right)),
            }
        } else if let Some(heavy) = right.outweighing(left) {
            match heavy.left.0 {
                Some(inner) if inner.len >= 2 * heavy.right.len() => node(
                    node(left, entry, inner.left),
                    inner.entry,
                    node(inner.right, heavy.entry, heavy.right),
                ),
                _ => node(node(left, entry, heavy.left), heavy.entry, heavy.right),
            }
        } else {
            node(left, entry, right)
        }
    }

    /// The root, if this tree is too large to stand beside `sibling`.
    fn outweighing(self, sibling: Self) -> Option<Gc<'h, Node<'h>>> {
        self.0.filter(|node| node.len > (MAX_SKEW * sibling.len()).max(1))
    }

    fn node(t: &'h Task, left: Self, entry: Entry<'h>, right: Self) -> Self {
        Self(Some(t.alloc(Node { left, entry, right, len: left.len() + 1 + right.len() })))
    }
}

#[cfg(test)]
mod tests {
    use tallyheap::{Runtime, object_size};

    use super::*;

    fn counts(numbers: impl Iterator<Item = usize>) -> Vec<(String, u64)> {
        numbers.map(|n| (format!("{n:05}"), 1)).collect()
    }

    fn assert_balanced(index: Index) {
        let Some(node) = index.0 else { return };
        let (left, right) = (node.left.len(), node.right.len());
        assert!(left + right <= 1 || left.max(right) <= 3 * left.min(right), "{left} and {right}");
        assert_balanced(node.left);
        assert_balanced(node.right);
    }

    #[test]
    fn stays_balanced_in_any_order() {
        let orders: [fn(usize) -> usize; 4] =
            [|i| i, |i| 999 - i, |i| if i % 2 == 0 { i } else { 2000 - i }, |i| i * 7919 % 1009];
        let rt = Runtime::builder().procs(2).build().unwrap();
        for order in orders {
            rt.run(|t| {
                let (mut added, mut merged) = (Index::EMPTY, Index::EMPTY);
                for i in 0..300 {
                    let batch = counts((0..1 + i % 37).map(|j| 40 * order(i) + j));
                    added = added.add(t, &batch);
                    merged = Index::EMPTY.add(t, &batch).union(t, merged);
                    assert_balanced(added);
                    assert_balanced(merged);
                }
                assert_eq!(added.len(), merged.len());
            });
        }
    }

    #[test]
    fn an_update_copies_one_path_and_leaves_the_old_version() {
        let rt = Runtime::builder().procs(1).build().unwrap();
        rt.run(|t| {
            let old = Index::EMPTY.add(t, &counts(0..1023));
            let before = rt.bytes_allocated();
            let new = old.add(t, &counts(0..1));
            assert_eq!((rt.bytes_allocated() - before).get(), 10 * object_size::<Node>().get());
            let totals = [old, new].map(|index| {
                let mut total = 0;
                index.for_each(&mut |_, count| total += count);
                total
            });
            assert_eq!(totals, [1023, 1024]);
        });
    }
}
