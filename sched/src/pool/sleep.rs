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

#[derive(Default)]
struct Bed {
    /// `AWAKE`, or what the sleeper `Wants`. Whoever resets it takes the worker off `sleeping`.
    state: AtomicU8,
    parker: Arc<Parker>,
}

pub(super) struct Sleep {
    beds: Vec<CachePadded<Bed>>,
    /// Workers that are awake, without a job, and want anything.
    searching: CachePadded<AtomicUsize>,
    sleeping: CachePadded<AtomicUsize>,
}

impl Sleep {
    pub fn new(workers: usize) -> Self {
        let beds = (0..workers).map(|_| CachePadded::default()).collect();
        Self { beds, searching: CachePadded::default(), sleeping: CachePadded::default() }
    }

    pub fn parker(&self, worker: usize) -> &Arc<Parker> {
        &self.beds[worker].parker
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
        // A searcher lies down before it leaves `searching`. Having seen it leave, see it in bed.
        fence(SeqCst);
        if self.has_sleepers() {
            let fits = |bed: &&CachePadded<Bed>| bed.state.load(Relaxed) >= needed as u8;
            if let Some(bed) = self.beds.iter().filter(fits).find(|bed| self.rouse(bed)) {
                bed.parker.wake();
            }
        }
    }

    fn rouse(&self, bed: &Bed) -> bool {
        let was_asleep = bed.state.swap(AWAKE, Relaxed) != AWAKE;
        if was_asleep {
            self.sleeping.fetch_sub(1, Relaxed);
        }
        was_asleep
    }

    pub fn wake_all(&self) {
        self.beds.iter().for_each(|bed| bed.parker.wake());
    }

    /// Puts a searching worker to sleep, unless it finds a reason to `stay_up` after saying so.
    pub fn sleep(
        &self,
        worker: usize,
        wants: Wants,
        timeout: Option<Duration>,
        stay_up: impl FnOnce() -> bool,
    ) {
        let bed = &self.beds[worker];
        self.sleeping.fetch_add(1, Relaxed);
        // A swap like every other write to it, or loom would invent orders that no machine has.
        bed.state.swap(wants as u8, Relaxed);
        // Pairs with the second fence in `notify`.
        fence(SeqCst);
        self.stop_searching(wants);
        if !stay_up() {
            bed.parker.park(timeout);
        }
        self.start_searching(wants);
        self.rouse(bed);
    }
}
