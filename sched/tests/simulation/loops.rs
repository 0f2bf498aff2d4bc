//! A model of processors that each run a loop, with no heap behind it.
//!
//! Each step allocates `STEP` bytes. A share of them joins a queue, whose oldest bytes die when it
//! is longer than the workload's live size. The rest die at once. If the queue is linked, a dead old
//! node keeps all younger ones through a young collection.

use tallyheap_accounting::Bytes;
use tallyheap_sched::policy::{Action, Limit, LoopHistory, Past, Policy, Safepoint, Situation};

pub const STEP: u64 = 16 << 10;

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Steady,
    /// A quarter of the live size, then all of it.
    Step,
    Oscillating,
    /// Little is live, except in short bursts during which everything is kept.
    Bursty,
}

pub const SHAPES: [Shape; 4] = [Shape::Steady, Shape::Step, Shape::Oscillating, Shape::Bursty];

#[derive(Clone, Copy, Debug)]
pub struct Workload {
    pub shape: Shape,
    /// The most that is ever live, over all processors.
    pub live: u64,
    /// How many hundredths of each step join the queue.
    pub kept_percent: u64,
    /// Whether each node of the queue points to the next one that joins it.
    pub is_linked: bool,
    /// The steps of each processor.
    pub steps: u64,
    pub procs: u64,
}

impl Workload {
    /// One processor's queue length and the bytes that join it, at `step`.
    fn at(&self, step: u64) -> (u64, u64) {
        let (live, kept) = (self.live / self.procs, STEP * self.kept_percent / 100);
        let period = self.steps.div_ceil(4);
        let phase = step % period;
        match self.shape {
            Shape::Steady => (live, kept),
            Shape::Step => (if step < self.steps / 2 { live / 4 } else { live }, kept),
            Shape::Oscillating => (live * 2 * phase.min(period - phase) / period, kept),
            Shape::Bursty if phase < period / 8 => (live, STEP),
            Shape::Bursty => (live / 16, kept),
        }
    }

    pub fn allocated(&self) -> u64 {
        self.steps * self.procs * STEP
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Outcome {
    /// The highest total footprint, with the copies of a collection.
    pub peak: u64,
    pub work: u64,
    pub collections: u64,
}

#[derive(Clone, Default)]
struct Loop {
    old: u64,
    young: u64,
    queue: u64,
    /// What has joined the queue since the last collection.
    queued_young: u64,
    /// What has been allocated since the last whole collection.
    allocated: u64,
    history: LoopHistory,
}

impl Loop {
    fn situation(&self, limit: Option<Limit>) -> Situation {
        let mut now = Situation::default();
        (now.young.fresh, now.young.footprint) = (self.young.into(), self.young.into());
        (now.range.fresh, now.range.survived) = (self.young.into(), self.old.into());
        now.range.footprint = (self.old + self.young).into();
        (now.safepoint, now.previous, now.recent, now.limit) =
            (Safepoint::Step, self.history.whole, self.history.young, limit);
        now.allocated = self.allocated.into();
        now
    }

    /// Returns the bytes copied and the bytes freed.
    fn collect(&mut self, young_only: bool, is_linked: bool) -> (u64, u64) {
        let (untouched, live) = match young_only {
            true if is_linked && self.old > 0 => (self.old, self.queued_young),
            true => (self.old, self.queued_young.min(self.queue)),
            false => (0, self.queue),
        };
        let before = self.old + self.young - untouched;
        let past = Past::new(before.into(), live.into(), live.into());
        if young_only {
            self.history.collected_young(past, untouched == 0);
        } else {
            self.history.collected_whole(past);
        }
        if untouched == 0 {
            self.allocated = 0;
        }
        (self.old, self.young, self.queued_young) = (untouched + live, 0, 0);
        (live, before - live)
    }
}

/// Runs the processors in turn. They start a step apart, as real ones drift apart.
pub fn simulate(policy: &impl Policy, workload: Workload, limit: Option<u64>) -> Outcome {
    let mut loops = vec![Loop::default(); workload.procs as usize];
    let (mut used, mut outcome) = (0, Outcome::default());
    for time in 0..workload.steps + workload.procs {
        for (start, this) in (0..).zip(&mut loops) {
            if !(start..start + workload.steps).contains(&time) {
                continue;
            }
            let (live, kept) = workload.at(time - start);
            (this.young, this.queued_young, this.queue) =
                (this.young + STEP, this.queued_young + kept, live.min(this.queue + kept));
            used += STEP;
            this.allocated += STEP;
            let free = |limit: u64| Bytes::new(limit.saturating_sub(used));
            let limit =
                limit.map(|limit| Limit::new(used.into(), free(limit), workload.procs as usize));
            let (copied, freed) = match policy.decide(&this.situation(limit)).action {
                Action::Wait => (0, 0),
                action => {
                    outcome.collections += 1;
                    this.collect(action == Action::CollectYoung, workload.is_linked)
                }
            };
            outcome.peak = outcome.peak.max(used + copied);
            outcome.work += copied;
            used -= freed;
        }
    }
    outcome
}
