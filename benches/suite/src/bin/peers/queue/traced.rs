//! The queue on gc-arena.

use gc_arena::barrier::unlock;
use gc_arena::lock::Lock;
use gc_arena::{Arena, Collect, Gc, Mutation, Rootable};
use tallyheap_suite::Checksum;
use tallyheap_suite::inputs::QUEUE_LENGTH;

use crate::batches::batches;

#[derive(Collect)]
#[collect(no_drop)]
struct Node<'gc> {
    value: u64,
    next: Lock<Link<'gc>>,
}

type Link<'gc> = Option<Gc<'gc, Node<'gc>>>;

#[derive(Collect, Default)]
#[collect(no_drop)]
struct Queue<'gc> {
    head: Link<'gc>,
    tail: Link<'gc>,
}

impl<'gc> Queue<'gc> {
    fn push(&mut self, mc: &Mutation<'gc>, value: u64) {
        let node = Gc::new(mc, Node { value, next: Lock::new(None) });
        match self.tail.replace(node) {
            Some(tail) => unlock!(Gc::write(mc, tail), Node, next).set(Some(node)),
            None => self.head = Some(node),
        }
    }

    fn pop(&mut self) -> Option<u64> {
        let node = self.head?;
        self.head = node.next.get();
        if self.head.is_none() {
            self.tail = None;
        }
        Some(node.value)
    }
}

pub fn run(pushes: u64) -> Checksum {
    let mut arena = Arena::<Rootable![Queue<'_>]>::new(|_| Queue::default());
    let mut checksum = Checksum::default();
    for steps in batches(pushes) {
        arena.mutate_root(|mc, queue| {
            for step in steps {
                queue.push(mc, step);
                if step >= QUEUE_LENGTH {
                    checksum.extend(queue.pop());
                }
            }
        });
        arena.collect_debt();
    }
    checksum
}
