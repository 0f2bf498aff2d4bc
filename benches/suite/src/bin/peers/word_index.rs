//! The word index of the examples, a persistent weight-balanced tree, with reference counts.
//!
//! The operations take their trees by value, so a node that nobody else holds is taken apart
//! without touching the counts of its children.

use std::cmp::Ordering;
use std::sync::Arc;

use tallyheap_suite::inputs;
use tallyheap_suite::{Checksum, Clock};
use tallyheap_workloads::word_index::build::GRAIN;
use tallyheap_workloads::word_index::words;

const MAX_SKEW: usize = 3;
const PARALLEL_UNION: usize = 1024;

type Index = Option<Arc<Node>>;
type Entry = (Arc<str>, u64);

#[derive(Clone)]
struct Node {
    left: Index,
    entry: Entry,
    right: Index,
    len: usize,
}

fn len(index: &Index) -> usize {
    index.as_ref().map_or(0, |node| node.len)
}

fn node(left: Index, entry: Entry, right: Index) -> Index {
    Some(Arc::new(Node { len: len(&left) + 1 + len(&right), left, entry, right }))
}

fn open(index: Index) -> (Index, Entry, Index) {
    let node = Arc::unwrap_or_clone(index.expect("it is not empty"));
    (node.left, node.entry, node.right)
}

fn outweighs(index: &Index, sibling: &Index) -> bool {
    len(index) > (MAX_SKEW * len(sibling)).max(1)
}

fn balance(left: Index, entry: Entry, right: Index) -> Index {
    if outweighs(&left, &right) {
        let (outer, top, inner) = open(left);
        if len(&inner) < (2 * len(&outer)).max(1) {
            return node(outer, top, node(inner, entry, right));
        }
        let (low, middle, high) = open(inner);
        node(node(outer, top, low), middle, node(high, entry, right))
    } else if outweighs(&right, &left) {
        let (inner, top, outer) = open(right);
        if len(&inner) < (2 * len(&outer)).max(1) {
            return node(node(left, entry, inner), top, outer);
        }
        let (low, middle, high) = open(inner);
        node(node(left, entry, low), middle, node(high, top, outer))
    } else {
        node(left, entry, right)
    }
}

fn link(left: Index, entry: Entry, right: Index) -> Index {
    if outweighs(&left, &right) {
        let (outer, top, inner) = open(left);
        balance(outer, top, link(inner, entry, right))
    } else if outweighs(&right, &left) {
        let (inner, top, outer) = open(right);
        balance(link(left, entry, inner), top, outer)
    } else {
        node(left, entry, right)
    }
}

fn add(index: Index, counts: &[(String, u64)]) -> Index {
    if counts.is_empty() {
        return index;
    }
    if index.is_none() {
        let middle = counts.len() / 2;
        let entry = (counts[middle].0.as_str().into(), counts[middle].1);
        return node(add(None, &counts[..middle]), entry, add(None, &counts[middle + 1..]));
    }
    let (left, (word, count), right) = open(index);
    let (before, more, after) = match counts.binary_search_by(|(other, _)| (**other).cmp(&word)) {
        Ok(at) => (&counts[..at], counts[at].1, &counts[at + 1..]),
        Err(at) => (&counts[..at], 0, &counts[at..]),
    };
    link(add(left, before), (word, count + more), add(right, after))
}

fn split(index: Index, word: &str) -> (Index, u64, Index) {
    if index.is_none() {
        return (None, 0, None);
    }
    let (left, entry, right) = open(index);
    match word.cmp(&entry.0) {
        Ordering::Equal => (left, entry.1, right),
        Ordering::Less => {
            let (before, count, after) = split(left, word);
            (before, count, link(after, entry, right))
        }
        Ordering::Greater => {
            let (before, count, after) = split(right, word);
            (link(left, entry, before), count, after)
        }
    }
}

fn union(a: Index, b: Index) -> Index {
    let smaller = len(&a).min(len(&b));
    if smaller == 0 {
        return a.or(b);
    }
    let (left, (word, count), right) = open(a);
    let (before, more, after) = split(b, &word);
    let (left, right) = if smaller >= PARALLEL_UNION {
        rayon::join(|| union(left, before), || union(right, after))
    } else {
        (union(left, before), union(right, after))
    };
    link(left, (word, count + more), right)
}

fn build(pieces: &[&[u8]]) -> Index {
    if pieces.len() <= 1 || pieces.iter().map(|piece| piece.len()).sum::<usize>() <= GRAIN.leaf {
        return pieces.iter().fold(None, |index, piece| add(index, &words::count(piece)));
    }
    let (left, right) = pieces.split_at(pieces.len() / 2);
    let (left, right) = rayon::join(|| build(left), || build(right));
    union(left, right)
}

fn check(index: &Index, checksum: &mut Checksum) {
    if let Some(node) = index {
        check(&node.left, checksum);
        checksum.add_word(&node.entry.0, node.entry.1);
        check(&node.right, checksum);
    }
}

pub fn run(clock: &mut Clock, bytes: u64) -> Checksum {
    let text = clock.input(|| inputs::text(bytes as usize));
    let index = build(&Vec::from_iter(words::pieces(text, GRAIN.piece)));
    let mut checksum = Checksum::default();
    clock.aside(|| check(&index, &mut checksum));
    checksum
}
