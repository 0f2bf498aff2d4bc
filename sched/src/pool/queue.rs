//! The job queues: crossbeam's, or locked stand-ins under loom, which cannot see inside those.

#[cfg(not(loom))]
pub(super) use crossbeam_deque::{Injector, Stealer, Worker as Deque};
#[cfg(loom)]
pub(super) use model::{Queue as Deque, Queue as Injector, Queue as Stealer};

use crossbeam_deque::Steal;

/// Repeats an attempt to steal that lost a race.
pub(super) fn steal<J>(attempt: impl Fn() -> Steal<J>) -> Option<J> {
    std::iter::repeat_with(attempt).find(|outcome| !outcome.is_retry())?.success()
}

#[cfg(loom)]
mod model {
    use std::collections::VecDeque;

    use tallyheap_accounting::sync::Ordering::{Acquire, Release};
    use tallyheap_accounting::sync::{Arc, AtomicUsize, Mutex, lock};

    use super::Steal;

    /// Emptiness is read without the lock, so it can be as stale as in the real queues.
    pub(in crate::pool) struct Queue<J>(Arc<(Mutex<VecDeque<J>>, AtomicUsize)>);

    impl<J> Queue<J> {
        pub fn new() -> Self {
            Self(Arc::new((Mutex::new(VecDeque::new()), AtomicUsize::new(0))))
        }

        pub fn new_lifo() -> Self {
            Self::new()
        }

        pub fn stealer(&self) -> Self {
            Self(self.0.clone())
        }

        fn change<R>(&self, change: impl FnOnce(&mut VecDeque<J>) -> R) -> R {
            let mut jobs = lock(&self.0.0);
            let result = change(&mut jobs);
            self.0.1.store(jobs.len(), Release);
            result
        }

        pub fn push(&self, job: J) {
            self.change(|jobs| jobs.push_back(job));
        }

        pub fn pop(&self) -> Option<J> {
            self.change(VecDeque::pop_back)
        }

        pub fn steal(&self) -> Steal<J> {
            if self.is_empty() {
                return Steal::Empty;
            }
            self.change(VecDeque::pop_front).map_or(Steal::Empty, Steal::Success)
        }

        pub fn len(&self) -> usize {
            self.0.1.load(Acquire)
        }

        pub fn is_empty(&self) -> bool {
            self.len() == 0
        }
    }
}
