//! The updates to the persistent map, with reference counts and with gc-arena.

use std::ops::Range;
use std::sync::Arc;

use gc_arena::{Arena, Collect, Gc, Mutation, Rootable};
use tallyheap_suite::inputs;
use tallyheap_suite::{Checksum, Clock};

use crate::avl::{Map, Node};
use crate::batches::batches;

fn apply<M: Map>(heap: M::Heap, map: M, steps: Range<u64>, updates: u64) -> M {
    steps.fold(map, |map, step| match inputs::update(step, updates) {
        (key, Some(value)) => map.insert(heap, key, value),
        (key, None) => map.without(heap, key).unwrap_or(map),
    })
}

fn checksum(map: &impl Map) -> Checksum {
    let mut checksum = Checksum::default();
    map.for_each(&mut |(key, value)| checksum.extend([key, value]));
    checksum
}

#[derive(Clone)]
struct Counted(Option<Arc<Node<Self>>>);

impl Map for Counted {
    type Heap = ();

    const EMPTY: Self = Self(None);

    fn alloc((): (), node: Node<Self>) -> Self {
        Self(Some(Arc::new(node)))
    }

    fn root(&self) -> Option<&Node<Self>> {
        self.0.as_deref()
    }

    fn into_root(self) -> Node<Self> {
        Arc::unwrap_or_clone(self.0.expect("it is not empty"))
    }
}

pub fn with_arc(clock: &mut Clock, updates: u64) -> Checksum {
    let map = apply((), Counted::EMPTY, 0..updates, updates);
    clock.aside(|| checksum(&map))
}

#[derive(Clone, Copy, Collect)]
#[collect(no_drop)]
struct Traced<'gc>(Option<Gc<'gc, Node<Traced<'gc>>>>);

impl<'gc> Map for Traced<'gc> {
    type Heap = &'gc Mutation<'gc>;

    const EMPTY: Self = Self(None);

    fn alloc(heap: Self::Heap, node: Node<Self>) -> Self {
        Self(Some(Gc::new(heap, node)))
    }

    fn root(&self) -> Option<&Node<Self>> {
        self.0.as_deref()
    }

    fn into_root(self) -> Node<Self> {
        self.root().expect("it is not empty").clone()
    }
}

pub fn with_gc_arena(clock: &mut Clock, updates: u64) -> Checksum {
    let mut arena = Arena::<Rootable![Traced<'_>]>::new(|_| Traced::EMPTY);
    for steps in batches(updates) {
        arena.mutate_root(|heap, map| *map = apply(heap, *map, steps, updates));
        arena.collect_debt();
    }
    clock.aside(|| arena.mutate(|_, map| checksum(map)))
}
