//! When a profile is due.
//!
//! Each growth by the factor brings one. Counting objects is cheap, because a full chunk is counted
//! once. Finding retainers means following every pointer, and is paid for from a *credit* that grows
//! with the bytes allocated. A profile that cannot afford it borrows the last one's retainers. The
//! moment before a large part of the heap is reclaimed is the tip of a spike, and makes up for that.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tallyheap_format::Cause;

/// The first growth that counts.
const FIRST_PROFILE: u64 = 64 << 10;
const FIRST_CREDIT: u64 = 24 << 20;
/// The credit that is kept for a tip which matters.
const RESERVE: i64 = 12 << 20;
/// The bytes allocated that earn one byte of credit.
const EARNING: u64 = 32;
/// What freezing and writing cost, as if it were this many bytes of objects.
const FIXED_COST: u64 = 256 << 10;

/// What to do in a freeze.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    /// Count the objects and the samples.
    pub census: bool,
    /// Find the retainers.
    pub forest: bool,
}

/// Written only during a freeze. A stale read causes at most a freeze that finds nothing to do.
pub(crate) struct Peak {
    factor: f64,
    next_growth: AtomicU64,
    /// The bytes in the last census, and in the last forest.
    counted: AtomicU64,
    traced: AtomicU64,
    spent: AtomicU64,
}

impl Peak {
    pub fn new(factor: f64) -> Self {
        let [counted, traced, spent] = Default::default();
        Self { factor, next_growth: FIRST_PROFILE.into(), counted, traced, spent }
    }

    #[inline]
    pub fn has_grown(&self, held: u64) -> bool {
        held >= self.next_growth.load(Relaxed)
    }

    /// Whether reclaiming this much could end a spike.
    #[inline]
    pub fn is_large(&self, reclaiming: u64) -> bool {
        reclaiming > self.counted.load(Relaxed) / 8
    }

    /// `allocated` counts from the start of the recording.
    pub fn plan(&self, cause: Cause, held: u64, allocated: impl Fn() -> u64) -> Option<Plan> {
        let (counted, traced) = (self.counted.load(Relaxed), self.traced.load(Relaxed));
        let credit = || {
            let earned = FIRST_CREDIT + allocated() / EARNING;
            earned.cast_signed() - self.spent.load(Relaxed).cast_signed()
        };
        let is_rich = || credit() >= RESERVE + (held + FIXED_COST).cast_signed();
        let gain = held as f64 / traced as f64;
        let forest = held > traced
            && match cause {
                Cause::Growth => self.has_grown(held) && is_rich(),
                // Retainers from well below the peak might be those of another phase.
                _ if held < counted - counted / 5 => false,
                Cause::Reclaim => gain >= self.factor || gain >= 1.01 && credit() >= 0 || is_rich(),
                _ => true,
            };
        let census = held > counted && (forest || self.has_grown(held));
        (census || forest).then_some(Plan { census, forest })
    }

    pub fn done(&self, plan: Plan, held: u64) {
        if plan.census {
            self.counted.store(held, Relaxed);
            self.next_growth.fetch_max(self.grown(held), Relaxed);
        }
        if plan.forest {
            self.traced.store(held, Relaxed);
            self.spent.fetch_add(held + FIXED_COST, Relaxed);
        }
    }

    pub fn grown(&self, held: u64) -> u64 {
        (held as f64 * self.factor) as u64
    }

    /// Makes nothing due any more.
    pub fn give_up(&self) {
        for word in [&self.next_growth, &self.counted, &self.traced] {
            word.store(u64::MAX, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Grows to `top` in steps, with a reclaim of everything after each if `spiky`. Returns the
    /// bytes of the last profile, and all that were traced.
    fn simulate(top: u64, step: u64, spiky: bool) -> (u64, u64) {
        let (peak, mut allocated, mut traced) = (Peak::new(1.25), 0, 0);
        for held in (1..=top / step).map(|steps| steps * step) {
            allocated += if spiky { held } else { step };
            let cause = if spiky || held == top { Cause::Reclaim } else { Cause::Growth };
            if let Some(plan) = peak.plan(cause, held, || allocated) {
                traced += if plan.forest { held } else { 0 };
                peak.done(plan, held);
            }
            assert!(peak.counted.load(Relaxed) as f64 * 1.25 + 1.0 >= held as f64);
        }
        assert_eq!(peak.counted.load(Relaxed), peak.traced.load(Relaxed));
        (peak.traced.load(Relaxed), traced)
    }

    #[test]
    fn a_heap_that_only_grows_is_traced_little_more_than_once() {
        let (last, traced) = simulate(1 << 30, 1 << 16, false);
        assert_eq!(last, 1 << 30);
        assert!(traced < (1 << 30) + (1 << 27), "{traced}");
    }

    #[test]
    fn spikes_that_creep_upward_are_not_all_traced() {
        let (last, traced) = simulate(1 << 30, 1 << 20, true);
        let allocated = (1 << 20) * 1024 * 1025 / 2;
        assert!(last > (1 << 30) * 4 / 5 && traced < allocated / 12, "{last} {traced}");
    }
}
