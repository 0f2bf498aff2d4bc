//! A short linked queue. A node that has left it still points to all that came later.

use tallyheap::{Gc, Ref, Runtime, Task, Trace};
use tallyheap_suite::Checksum;
use tallyheap_suite::inputs::QUEUE_LENGTH;

#[derive(Trace)]
struct Node<'h> {
    value: u64,
    next: Ref<'h, Link<'h>>,
}

type Link<'h> = Option<Gc<'h, Node<'h>>>;

#[derive(Trace, Default)]
struct Queue<'h> {
    head: Link<'h>,
    tail: Link<'h>,
}

impl<'h> Queue<'h> {
    fn push(&mut self, t: &'h Task, value: u64) {
        let node = t.alloc(Node { value, next: t.new_ref(None) });
        match self.tail.replace(node) {
            Some(tail) => tail.next.set(t, Some(node)),
            None => self.head = Some(node),
        }
    }

    fn pop(&mut self, t: &'h Task) -> Option<u64> {
        let node = self.head?;
        self.head = node.next.get(t);
        if self.head.is_none() {
            self.tail = None;
        }
        Some(node.value)
    }
}

pub fn run(rt: &Runtime, pushes: u64) -> Checksum {
    let mut checksum = Checksum::default();
    rt.run(|t| {
        t.iterate((0u64, Queue::default()), |t, (step, mut queue)| {
            if step == pushes {
                return t.done(());
            }
            queue.push(t, step);
            if step >= QUEUE_LENGTH {
                checksum.extend(queue.pop(t));
            }
            t.again((step + 1, queue))
        })
    });
    checksum
}
