//! The queue on `Rc<RefCell>`.

use std::cell::RefCell;
use std::rc::Rc;

use tallyheap_suite::Checksum;
use tallyheap_suite::inputs::QUEUE_LENGTH;

struct Node {
    value: u64,
    next: Link,
}

type Link = Option<Rc<RefCell<Node>>>;

#[derive(Default)]
struct Queue {
    head: Link,
    tail: Link,
}

impl Queue {
    fn push(&mut self, value: u64) {
        let node = Rc::new(RefCell::new(Node { value, next: None }));
        match self.tail.replace(Rc::clone(&node)) {
            Some(tail) => tail.borrow_mut().next = Some(node),
            None => self.head = Some(node),
        }
    }

    fn pop(&mut self) -> Option<u64> {
        let node = self.head.take()?;
        let mut node = node.borrow_mut();
        self.head = node.next.take();
        if self.head.is_none() {
            self.tail = None;
        }
        Some(node.value)
    }
}

pub fn run(pushes: u64) -> Checksum {
    let (mut queue, mut checksum) = (Queue::default(), Checksum::default());
    for step in 0..pushes {
        queue.push(step);
        if step >= QUEUE_LENGTH {
            checksum.extend(queue.pop());
        }
    }
    checksum
}
