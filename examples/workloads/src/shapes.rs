//! Heaps of ten million objects, in the shapes that are hard for a walk or for dominators.

use tallyheap::{Gc, Ref, Task, Trace};

pub const OBJECTS: usize = 10_000_000;

/// It leaves its objects in the task's scope.
pub type Build = fn(&Task);

pub const SHAPES: [(&str, Build); 4] = [
    ("a list", list),
    ("a tree", |t| _ = tree(t, OBJECTS)),
    ("a doubly linked list", doubly_linked),
    ("one wide array", |t| _ = t.alloc_slice((1..OBJECTS).map(|i| t.alloc(i)))),
];

#[derive(Trace)]
struct Link<'h>(usize, Option<Gc<'h, Link<'h>>>);

fn list(t: &Task) {
    (0..OBJECTS).fold(None, |next, i| Some(t.alloc(Link(i, next))));
}

#[derive(Trace)]
struct Tree<'h>([Option<Gc<'h, Tree<'h>>>; 2]);

fn tree<'h>(t: &'h Task, nodes: usize) -> Option<Gc<'h, Tree<'h>>> {
    let below = nodes.checked_sub(1)?;
    Some(t.alloc(Tree([tree(t, below / 2), tree(t, below - below / 2)])))
}

#[derive(Clone, Copy, Trace)]
struct Links<'h> {
    before: Option<Ref<'h, Links<'h>>>,
    after: Option<Ref<'h, Links<'h>>>,
}

fn doubly_linked(t: &Task) {
    (1..OBJECTS).fold(t.new_ref(Links { before: None, after: None }), |last, _| {
        let node = t.new_ref(Links { before: Some(last), after: None });
        last.set(t, Links { after: Some(node), ..last.get(t) });
        node
    });
}
