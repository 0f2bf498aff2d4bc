//! One worker's side of the pool: sharing its own forks, and looking for others'.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use tallyheap_accounting::sync::{Arc, MODEL, yield_now};

use super::queue::{Deque, steal};
use super::sleep::Wants;
use super::{Handoff, Pool, Signal};

/// A token accrues each beat, and an idle worker raises signals at most this often. A steal costs
/// a few microseconds, so this keeps the overhead to a few percent.
pub(super) const BEAT: Duration = Duration::from_micros(50);
/// The most tokens that a worker can save up.
const BURST: u32 = 64;
/// How long a worker waits between beats once spinning has not paid.
const NAP: Duration = Duration::from_micros(200);

/// A job, and where it was found.
pub struct Found<J> {
    /// The job.
    pub job: J,
    /// The worker that it was stolen from, or `None` if it came from outside.
    pub victim: Option<usize>,
}

/// One thread's handle on a [`Pool`].
pub struct Worker<J> {
    pool: Arc<Pool<J>>,
    index: usize,
    deque: Deque<J>,
    /// The tokens are the beats between this and now.
    spent_until: Cell<Option<Instant>>,
    last_beat: Cell<Option<Instant>>,
}

impl<J> Worker<J> {
    pub(super) fn new(pool: Arc<Pool<J>>, index: usize, deque: Deque<J>) -> Self {
        Self { pool, index, deque, spent_until: Cell::new(None), last_beat: Cell::new(None) }
    }

    /// This worker's number in the pool.
    pub fn index(&self) -> usize {
        self.index
    }

    /// The flags that this worker must poll.
    pub fn signal(&self) -> &Arc<CachePadded<Signal>> {
        &self.pool.signals[self.index]
    }

    /// A handoff for this worker to wait on in [`next_until`](Self::next_until).
    pub fn handoff<T>(&self) -> Arc<Handoff<T>> {
        Handoff::with_waiter(self.pool.sleep.parker(self.index).clone())
    }

    /// Grants a full burst of tokens, so that the next forks are shared at once.
    pub fn refill_tokens(&self) {
        if self.pool.signals.len() > 1 {
            self.spent_until.set(None);
            self.signal().raise();
        }
    }

    /// Answers a raised signal: shares the jobs that `oldest` yields while tokens last.
    pub fn share_oldest(&self, mut oldest: impl FnMut() -> Option<J>) {
        while let Some(job) = oldest() {
            let more = self.spend_token();
            if !more {
                // Before the wake-up below, which sends some idle worker to raise it again.
                self.signal().lower();
            }
            self.deque.push(job);
            self.pool.sleep.notify(Wants::Branches);
            if !more {
                return;
            }
        }
        self.signal().nothing_to_share();
    }

    /// Pays for one shared job, and says whether there is a token for another.
    fn spend_token(&self) -> bool {
        let now = Instant::now();
        let earliest = now.checked_sub(BEAT * BURST).unwrap_or(now);
        let spent_until =
            now.min(self.spent_until.get().map_or(earliest, |t| t.max(earliest)) + BEAT);
        self.spent_until.set(Some(spent_until));
        !MODEL && spent_until + BEAT <= now
    }

    /// The bytes of the deque's buffer, which starts at 64 jobs and doubles when it is full.
    pub fn deque_size(&self) -> usize {
        self.deque.len().next_power_of_two().max(64) * size_of::<J>()
    }

    /// Takes back the job that was shared last, unless it has been stolen.
    pub fn take_back(&self) -> Option<J> {
        self.deque.pop()
    }

    /// Waits for any job, or returns `None` once the pool is stopped.
    ///
    /// `chores` runs before each sleep, and says how soon it wants to run again.
    pub fn next(&self, chores: impl FnMut() -> Option<Duration>) -> Option<Found<J>> {
        self.search(Wants::Anything, || self.pool.is_stopping(), chores)
    }

    /// Waits for another worker's branch, or returns `None` once `handoff` is finished.
    pub fn next_until<T>(
        &self,
        handoff: &Handoff<T>,
        chores: impl FnMut() -> Option<Duration>,
    ) -> Option<Found<J>> {
        self.search(Wants::Branches, || handoff.is_done(), chores)
    }

    fn search(
        &self,
        wants: Wants,
        done: impl Fn() -> bool,
        mut chores: impl FnMut() -> Option<Duration>,
    ) -> Option<Found<J>> {
        let sleep = &self.pool.sleep;
        sleep.start_searching(wants);
        let mut spin_from = Instant::now();
        let found = loop {
            if done() {
                break None;
            }
            if let Some(found) = self.find(wants) {
                break Some(found);
            }
            let now = Instant::now();
            let answered = self.has_lowered_signals();
            if answered && (MODEL || self.last_beat.get().is_none_or(|last| now - last >= BEAT)) {
                self.last_beat.set(Some(now));
                self.others().for_each(|other| self.pool.signals[other].raise());
            }
            if !MODEL && now - spin_from < 2 * BEAT {
                yield_now();
            } else if !MODEL && answered {
                // Someone forks often, but takes each branch back before it can be stolen.
                sleep.parker(self.index).park(Some(NAP));
            } else {
                let stay_up = || self.pending(wants).is_some();
                sleep.sleep(self.index, wants, chores(), stay_up);
                spin_from = Instant::now();
            }
        };
        sleep.stop_searching(wants);
        if let Some(needed) = self.pending(Wants::Anything) {
            sleep.notify(needed);
        } else if !self.signal().wants_work() && self.pool.signals.len() > 1 {
            // Sleepers rely on this worker's signal as well.
            sleep.notify(Wants::Branches);
        }
        found
    }

    fn others(&self) -> impl Iterator<Item = usize> {
        (self.index + 1..self.pool.stealers.len()).chain(0..self.index)
    }

    fn find(&self, wants: Wants) -> Option<Found<J>> {
        if wants == Wants::Anything
            && let Some(job) = steal(|| self.pool.roots.steal())
        {
            return Some(Found { job, victim: None });
        }
        self.others().find_map(|other| {
            let stealer = &self.pool.stealers[other];
            let job = (!stealer.is_empty()).then(|| steal(|| stealer.steal()))??;
            Some(Found { job, victim: Some(other) })
        })
    }

    fn has_lowered_signals(&self) -> bool {
        self.others().any(|other| !self.pool.signals[other].wants_work())
    }

    /// The least that a worker must want to be of use now, if it is no more than `wants`.
    fn pending(&self, wants: Wants) -> Option<Wants> {
        if wants == Wants::Anything && !self.pool.roots.is_empty() {
            return Some(Wants::Anything);
        }
        let queued = self.others().any(|other| !self.pool.stealers[other].is_empty());
        (queued || self.has_lowered_signals()).then_some(Wants::Branches)
    }
}
