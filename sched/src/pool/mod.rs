//! Work stealing with lazy promotion.
//!
//! A fork costs its owner one look at its [`Signal`]. While the signal is down, the second branch
//! stays private on the owner's stack. While it is up, the owner *shares* its oldest private
//! branches on a deque, where idle workers steal them.
//!
//! Sharing spends tokens, which accrue with time. A program that forks rarely always has tokens,
//! keeps its signal up, and gets plain work stealing. One that forks often runs out and lowers its
//! signal; an idle worker raises it again, at most once a beat. So the cost of sharing is bounded
//! by time, not by the number of forks, and there is no timer thread.
//!
//! The pool starts no threads, and does not know what a job is.

mod freeze;
mod handoff;
mod parker;
mod queue;
mod signal;
mod sleep;
mod worker;

use crossbeam_utils::CachePadded;
use tallyheap_accounting::sync::Ordering::{Acquire, Release};
use tallyheap_accounting::sync::{Arc, AtomicBool};

pub use freeze::{Freeze, Frozen, WaitLimit, WorkerState};
pub use handoff::Handoff;
pub use signal::Signal;
pub use worker::{Found, Worker};

use queue::{Deque, Injector, Stealer};
use sleep::{Sleep, Wants};

/// The part of a pool that all threads share.
pub struct Pool<J> {
    roots: Injector<J>,
    stealers: Vec<Stealer<J>>,
    signals: Vec<Arc<CachePadded<Signal>>>,
    sleep: Sleep,
    stopping: AtomicBool,
}

impl<J> Pool<J> {
    /// A pool and its workers. The caller gives each worker a thread.
    pub fn new(workers: usize) -> (Arc<Self>, Vec<Worker<J>>) {
        let deques: Vec<_> = (0..workers).map(|_| Deque::new_lifo()).collect();
        let pool = Arc::new(Self {
            roots: Injector::new(),
            stealers: deques.iter().map(Deque::stealer).collect(),
            signals: (0..workers).map(|_| Arc::default()).collect(),
            sleep: Sleep::new(workers),
            stopping: AtomicBool::new(false),
        });
        let workers =
            deques.into_iter().enumerate().map(|(i, deque)| Worker::new(pool.clone(), i, deque));
        let workers = workers.collect();
        (pool, workers)
    }

    /// Queues a job from outside. Only a worker that is in the middle of no other job takes it.
    pub fn submit(&self, job: J) {
        self.roots.push(job);
        self.sleep.notify(Wants::Anything);
    }

    /// Makes [`Worker::next`] return `None` to workers that have nothing to do.
    pub fn stop(&self) {
        // Pairs with the Acquire in `is_stopping`.
        self.stopping.store(true, Release);
        self.sleep.wake_all();
    }

    fn is_stopping(&self) -> bool {
        self.stopping.load(Acquire)
    }
}
