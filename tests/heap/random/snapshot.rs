//! A form of an object graph that two heaps can be compared in.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::program::Width;

/// A value, without what it points to.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Node {
    Number(u64),
    Pair,
    Aligned,
    Unit,
    Text(String),
    Slice {
        len: usize,
    },
    Owned(u64),
    /// Its children are the values of the slots that the observer may touch.
    Holder(Width, Option<usize>),
    /// The object that was met at this position of the snapshot.
    Again(usize),
}

/// Every value in breadth-first order. Graphs have equal snapshots only if they also share alike.
pub type Snapshot = Vec<Node>;

/// A store of objects, whose values are `V`.
pub trait Graph<V: Copy> {
    /// What tells this object from all others, or `None` if the value is no object.
    fn identity(&self, value: V) -> Option<usize>;
    fn node(&self, value: V) -> Node;
    fn children(&self, value: V) -> Vec<V>;

    fn child(&self, value: V, index: usize) -> V {
        let children = self.children(value);
        index.checked_rem(children.len()).map_or(value, |index| children[index])
    }

    fn snapshot(&self, roots: Vec<V>) -> Snapshot {
        let (mut nodes, mut seen, mut queue) = (Vec::new(), HashMap::new(), VecDeque::from(roots));
        while let Some(value) = queue.pop_front() {
            let here = nodes.len();
            let first = self.identity(value).map_or(here, |id| *seen.entry(id).or_insert(here));
            if first == here {
                nodes.push(self.node(value));
                queue.extend(self.children(value));
            } else {
                nodes.push(Node::Again(first));
            }
        }
        nodes
    }

    fn digest(&self, roots: Vec<V>) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.snapshot(roots).hash(&mut hasher);
        hasher.finish()
    }
}
