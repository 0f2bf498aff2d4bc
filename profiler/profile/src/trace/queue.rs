//! The queues of a trace: rtrb's rings and std's channel, or a stand-in under loom, which cannot
//! see inside those.

#[cfg(loom)]
pub(super) use model::{
    Consumer, Consumer as Receiver, Producer, Producer as Sender, channel, ring,
};
#[cfg(not(loom))]
pub(super) use {
    rtrb::{Consumer, Producer},
    std::sync::mpsc::{Receiver, Sender, channel},
};

#[cfg(not(loom))]
pub(super) fn ring<T>(capacity: usize) -> (Producer<T>, Consumer<T>) {
    rtrb::RingBuffer::new(capacity)
}

#[cfg(loom)]
mod model {
    use std::collections::VecDeque;

    use tallyheap_accounting::sync::Ordering::{Acquire, Release};
    use tallyheap_accounting::sync::{Arc, AtomicUsize, lock_std};

    /// Loom does not see the lock on the items, so only the two counts order the threads, and each
    /// can be as stale as in the real queues.
    struct Queue<T> {
        items: std::sync::Mutex<VecDeque<T>>,
        pushed: AtomicUsize,
        popped: AtomicUsize,
        capacity: usize,
    }

    #[derive(Clone)]
    pub(in crate::trace) struct Producer<T>(Arc<Queue<T>>);

    pub(in crate::trace) struct Consumer<T> {
        queue: Arc<Queue<T>>,
        /// The items that it has seen pushed, and has not popped.
        visible: VecDeque<T>,
        seen: usize,
    }

    pub(in crate::trace) fn ring<T>(capacity: usize) -> (Producer<T>, Consumer<T>) {
        let (items, pushed, popped) = Default::default();
        let queue = Arc::new(Queue { items, pushed, popped, capacity });
        (Producer(queue.clone()), Consumer { queue, visible: VecDeque::new(), seen: 0 })
    }

    pub(in crate::trace) fn channel<T>() -> (Producer<T>, Consumer<T>) {
        ring(usize::MAX)
    }

    impl<T> Producer<T> {
        pub fn is_full(&self) -> bool {
            // Pairs with the Release in `pop`.
            let popped = self.0.popped.load(Acquire);
            self.0.pushed.load(Acquire) - popped == self.0.capacity
        }

        pub fn is_abandoned(&self) -> bool {
            Arc::strong_count(&self.0) == 1
        }

        pub fn push(&mut self, item: T) -> Result<(), T> {
            if self.is_full() { Err(item) } else { self.send(item) }
        }

        pub fn send(&self, item: T) -> Result<(), T> {
            // Pairs with the Acquire in `slots`. Loom switches threads only before an operation of
            // its own, so the item is there before another thread can read the count.
            self.0.pushed.fetch_add(1, Release);
            lock_std(&self.0.items).push_back(item);
            Ok(())
        }
    }

    impl<T> Consumer<T> {
        pub fn slots(&mut self) -> usize {
            // Pairs with the Release in `send`.
            let pushed = self.queue.pushed.load(Acquire);
            let new = pushed - std::mem::replace(&mut self.seen, pushed);
            self.visible.extend(lock_std(&self.queue.items).drain(..new));
            self.visible.len()
        }

        pub fn peek(&self) -> Result<&T, ()> {
            self.visible.front().ok_or(())
        }

        pub fn pop(&mut self) -> Option<T> {
            // Pairs with the Acquire in `is_full`.
            self.visible.pop_front().inspect(|_| _ = self.queue.popped.fetch_add(1, Release))
        }

        pub fn try_iter(&mut self) -> impl Iterator<Item = T> {
            self.slots();
            self.visible.drain(..)
        }
    }
}
