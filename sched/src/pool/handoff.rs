//! How a finished job reaches the thread that waits for it.

use std::time::{Duration, Instant};

use tallyheap_accounting::sync::Ordering::{Acquire, Release};
use tallyheap_accounting::sync::{Arc, AtomicBool, MODEL, Mutex, lock, yield_now};

use super::parker::Parker;
use super::tokens::BEAT;

/// A place for one value, such as a stolen branch's chunks.
///
/// Both sides hold it by `Arc`, so the waiter may return, and its stack go, the moment that the
/// value is there.
pub struct Handoff<T> {
    done: AtomicBool,
    value: Mutex<Option<T>>,
    waiter: Arc<Parker>,
    made: Instant,
}

impl<T> Handoff<T> {
    pub(super) fn with_waiter(waiter: Arc<Parker>) -> Arc<Self> {
        Arc::new(Self {
            done: AtomicBool::new(false),
            value: Mutex::new(None),
            waiter,
            made: Instant::now(),
        })
    }

    /// A handoff for a thread outside the pool to [`wait`](Self::wait) on.
    pub fn new() -> Arc<Self> {
        Self::with_waiter(Arc::default())
    }

    /// Leaves the value and wakes the waiter.
    pub fn finish(&self, value: T) {
        *lock(&self.value) = Some(value);
        // Publishes all that the job wrote to the Acquire in `is_done`.
        self.done.store(true, Release);
        self.waiter.wake();
    }

    pub(super) fn age(&self) -> Duration {
        self.made.elapsed()
    }

    /// Whether the value is there.
    pub fn is_done(&self) -> bool {
        // Pairs with the Release in `finish`.
        self.done.load(Acquire)
    }

    /// Blocks until the value is there, and takes it.
    pub fn wait(&self) -> T {
        self.wait_with(|| None)
    }

    /// The same with `chores`, which runs before each sleep and says how soon to run it again.
    pub(super) fn wait_with(&self, mut chores: impl FnMut() -> Option<Duration>) -> T {
        let start = Instant::now();
        while !self.is_done() {
            // A short job ends sooner than a thread can fall asleep and wake.
            if !MODEL && start.elapsed() < BEAT {
                yield_now();
            } else {
                self.waiter.park(chores());
            }
        }
        lock(&self.value).take().expect("a handoff is taken once")
    }
}
