//! A tree that is built, and then summed, with a fork at every node.

use std::ops::Deref;
use std::sync::Arc;

use bumpalo::Bump;
use crossbeam_utils::CachePadded;
use tallyheap_suite::Checksum;
use tallyheap_workloads::common::random;
use thread_local::ThreadLocal;

/// How many levels of the tree are dropped with forks.
const FORKED_DROPS: u32 = 8;

struct Node<P> {
    value: u64,
    children: Option<(P, P)>,
}

fn build<P: Send>(alloc: &(impl Sync + Fn(Node<P>) -> P), depth: u32, index: u64) -> P {
    let child = |index| build(alloc, depth - 1, index);
    let children = (depth > 0).then(|| rayon::join(|| child(2 * index), || child(2 * index + 1)));
    alloc(Node { value: random(index), children })
}

fn sum<P: Sync + Deref<Target = Node<P>>>(tree: &Node<P>) -> u64 {
    let Some((left, right)) = &tree.children else { return tree.value };
    let (left, right) = rayon::join(|| sum::<P>(left), || sum::<P>(right));
    tree.value.wrapping_add(left).wrapping_add(right)
}

struct Counted(Arc<Node<Self>>);

impl Deref for Counted {
    type Target = Node<Self>;

    fn deref(&self) -> &Node<Self> {
        &self.0
    }
}

impl Counted {
    fn drop_in_parallel(self, levels: u32) {
        if levels > 0
            && let Some(Node { children: Some((left, right)), .. }) = Arc::into_inner(self.0)
        {
            let free = |tree: Self| tree.drop_in_parallel(levels - 1);
            rayon::join(|| free(left), || free(right));
        }
    }
}

pub fn with_arc(depth: u32) -> Checksum {
    let tree = build(&|node| Counted(Arc::new(node)), depth, 1);
    let total = sum(&tree);
    tree.drop_in_parallel(FORKED_DROPS);
    Checksum::of([total])
}

struct Bumped<'a>(&'a Node<Self>);

impl Deref for Bumped<'_> {
    type Target = Node<Self>;

    fn deref(&self) -> &Node<Self> {
        self.0
    }
}

/// Nothing dies before the end, so an arena for each thread will do.
pub fn with_bump(depth: u32) -> Checksum {
    let arenas = ThreadLocal::<CachePadded<Bump>>::new();
    let tree = build(&|node| Bumped(arenas.get_or_default().alloc(node)), depth, 1);
    Checksum::of([sum(&tree)])
}
