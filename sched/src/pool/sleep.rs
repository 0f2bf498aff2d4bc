//! How workers go to sleep without missing work.
//!
//! A worker without a job is *searching* or *asleep*. Whoever publishes work wakes a sleeper only
//! if nobody is searching. The race is between these two sequences:
//!
//! ```text
//! publisher                          worker that stops searching
//!   push the job, or lower a signal    leave `searching`, and perhaps join `sleeping`
//!   fence                              fence
//!   read `searching` and `sleeping`    look at the queues and the signals
//! ```
//!
//! The fences are sequentially consistent, so one side sees the other. Either the publisher sees
//! no searcher and wakes a sleeper, or the worker sees the work. A worker that was about to sleep
//! then stays up, and one that stopped for another job wakes a sleeper in its place.

use std::time::Duration;

use crossbeam_utils::CachePadded;
use tallyheap_accounting::sync::Ordering::{Relaxed, SeqCst};
use tallyheap_accounting::sync::{Arc, AtomicU8, AtomicUsize, fence};

use super::parker::Parker;

/// The jobs that a worker can take.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wants {
    /// It waits at a join. A job from outside could hold that up for any length of time.
    Branches = 1,
    Anything = 2,
}

const AWAKE: u8 = 0;

/// One worker's sleep state.
#[derive(Default)]
struct Sleeper {
    /// `AWAKE`, or what the sleeping worker `Wants`. Whoever resets it takes the worker off
    /// `sleeping`.
    state: AtomicU8,
    parker: Arc<Parker>,
}

pub(super) struct Sleep {
    sleepers: Vec<CachePadded<Sleeper>>,
    /// Workers that are awake, without a job, and want anything.
    searching: CachePadded<AtomicUsize>,
    sleeping: CachePadded<AtomicUsize>,
}

impl Sleep {
    pub fn new(workers: usize) -> Self {
        let sleepers = (0..workers).map(|_| CachePadded::default()).collect();
        Self { sleepers, searching: CachePadded::default(), sleeping: CachePadded::default() }
    }

    pub fn parker(&self, worker: usize) -> &Arc<Parker> {
        &self.sleepers[worker].parker
    }

    pub fn start_searching(&self, wants: Wants) {
        if wants == Wants::Anything {
            self.searching.fetch_add(1, Relaxed);
        }
    }

    /// Afterwards the caller must look for work that was left to it.
    pub fn stop_searching(&self, wants: Wants) {
        if wants == Wants::Anything {
            self.searching.fetch_sub(1, Relaxed);
        }
        // Pairs with the fence in `notify`.
        fence(SeqCst);
    }

    pub fn has_sleepers(&self) -> bool {
        self.sleeping.load(Relaxed) > 0
    }

    /// Makes sure that some worker that wants at least `needed` will see what was just published.
    pub fn notify(&self, needed: Wants) {
        // Pairs with the fence in `stop_searching`.
        fence(SeqCst);
        if self.searching.load(Relaxed) > 0 {
            return;
        }
        // Pairs with the first fence in `sleep`. A worker marks itself asleep before it leaves
        // `searching`, so after seeing it leave, this thread also sees that it is asleep.
        fence(SeqCst);
        if self.has_sleepers() {
            let fits =
                |sleeper: &&CachePadded<Sleeper>| sleeper.state.load(Relaxed) >= needed as u8;
            if let Some(sleeper) =
                self.sleepers.iter().filter(fits).find(|sleeper| self.mark_awake(sleeper))
            {
                sleeper.parker.wake();
            }
        }
    }

    /// Takes a worker off `sleeping`, and returns whether it was this call that did so.
    fn mark_awake(&self, sleeper: &Sleeper) -> bool {
        let was_asleep = sleeper.state.swap(AWAKE, Relaxed) != AWAKE;
        if was_asleep {
            self.sleeping.fetch_sub(1, Relaxed);
        }
        was_asleep
    }

    pub fn wake_all(&self) {
        self.sleepers.iter().for_each(|sleeper| sleeper.parker.wake());
    }

    /// Puts a searching worker to sleep, unless it finds a reason to `stay_up` after saying so.
    pub fn sleep(
        &self,
        worker: usize,
        wants: Wants,
        timeout: Option<Duration>,
        stay_up: impl FnOnce() -> bool,
    ) {
        let sleeper = &self.sleepers[worker];
        self.sleeping.fetch_add(1, Relaxed);
        // A store would do, but loom lets a store and a swap of one word take effect in orders that
        // no machine has. So every write to `state` is a swap.
        sleeper.state.swap(wants as u8, Relaxed);
        // Pairs with the second fence in `notify`.
        fence(SeqCst);
        self.stop_searching(wants);
        if !stay_up() {
            sleeper.parker.park(timeout);
        }
        self.start_searching(wants);
        self.mark_awake(sleeper);
    }
}
