//! The default policy. `docs/scheduling.md` states its bounds.

use std::ops::RangeInclusive;

use super::{Action, Decision, Past, Policy, Safepoint, Situation};

/// The least growth that is worth a collection. It is about a core's own cache.
const NURSERY: u64 = 1 << 20;
/// The least growth that is worth one near the heap limit.
const NURSERY_NEAR_LIMIT: u64 = 128 << 10;

/// How many times a collection's work the footprint grows before the next one.
const SCOPE_RATIO: u64 = 6;
const YOUNG_RATIO: u64 = 8;
const OLD_RATIO: u64 = 3;
/// The young generation grows to at most this many times the work of a collection.
const YOUNG_CAP: u64 = 4;

/// The default policy.
///
/// A collection must be paid for by growth in proportion to its work, and by at least a nursery
/// that fits in cache. Loops collect their young part alone until the old part has grown. After a
/// collection that found nearly everything alive it waits longer, and near a heap limit less long.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Balanced {
    slack: f64,
}

impl Default for Balanced {
    fn default() -> Self {
        Self { slack: 1.0 }
    }
}

impl Balanced {
    /// The values that [`with_slack`](Self::with_slack) accepts.
    pub const SLACK: RangeInclusive<f64> = 0.25..=64.0;

    /// The policy with every waiting distance multiplied by `slack`, or `None` if that is out of
    /// range. Twice the slack means about twice the garbage and half the collection time.
    pub fn with_slack(slack: f64) -> Option<Self> {
        Self::SLACK.contains(&slack).then_some(Self { slack })
    }

    fn scale(&self, bytes: u64) -> u64 {
        (bytes as f64 * self.slack) as u64
    }

    /// The growth that pays for repeating `past`.
    fn allowance(&self, past: &Past, ratio: u64) -> u64 {
        // The data is being built, not replaced: it would only be copied again.
        let ratio = if is_building(past) { 2 * ratio } else { ratio };
        self.scale(past.work.get().saturating_mul(ratio).max(NURSERY))
    }

    fn at_end(&self, now: &Situation) -> Decision {
        let growth = now.range.footprint.get().saturating_sub(now.previous.after.get());
        let held = now.range.fresh.get().saturating_add(now.range.survived.get());
        let forecast =
            if is_building(&now.recent) { self.allowance(&now.recent, SCOPE_RATIO) } else { 0 };
        if growth >= self.allowance(&now.previous, SCOPE_RATIO).max(forecast) {
            Decision::new(Action::Collect, "the scope grew")
        } else if is_near_limit(now)
            && growth >= NURSERY_NEAR_LIMIT.max(now.previous.work.get() / 2)
        {
            Decision::new(Action::Collect, "near the heap limit")
        } else if now.safepoint == Safepoint::Join && held < growth / 4 {
            Decision::new(Action::Collect, "mostly waste")
        } else {
            Decision::new(Action::Wait, "too little growth")
        }
    }

    /// The old part counts from the loop's own last whole collection. What survived a child's
    /// collection, or a young one, may well be dead by now.
    fn at_step(&self, now: &Situation) -> Decision {
        let young = now.young.footprint.get();
        let old = now.range.footprint.get().saturating_sub(young);
        let promoted = old.saturating_sub(now.previous.after.get());

        let cap = now.previous.work.max(now.recent.work).get().saturating_mul(YOUNG_CAP);
        let young_allowance = now.recent.work.get().saturating_mul(YOUNG_RATIO).min(cap);
        let is_full = young >= self.scale(young_allowance.max(NURSERY));

        // Still in proportion to the work, so that a heap which does not fit fails, not thrashes.
        let least = NURSERY_NEAR_LIMIT.max(now.previous.work.get() / 8);
        let free = now.limit.map_or(u64::MAX, |limit| limit.free.get());
        let least_young = NURSERY_NEAR_LIMIT.max(least.min(free)).max(now.recent.work.get() / 8);
        let is_pressed = is_near_limit(now);

        if !(is_full || is_pressed && young >= least_young) {
            Decision::new(Action::Wait, "too little growth")
        } else if promoted >= self.allowance(&now.previous, OLD_RATIO) {
            Decision::new(Action::Collect, "the old generation grew")
        } else if is_pressed && promoted >= least {
            Decision::new(Action::Collect, "near the heap limit")
        } else if is_full {
            Decision::new(Action::CollectYoung, "the young generation is full")
        } else {
            Decision::new(Action::CollectYoung, "near the heap limit")
        }
    }
}

/// Whether the collection freed under a quarter.
fn is_building(past: &Past) -> bool {
    past.after.get() > past.before.get() - past.before.get() / 4
}

/// Whether there will soon be no room to copy the whole range, if others collect at the same time.
fn is_near_limit(now: &Situation) -> bool {
    now.limit.is_some_and(|limit| {
        let wanted =
            now.range.footprint.get().saturating_mul(limit.procs as u64).min(limit.used.get());
        wanted >= limit.free.get() - limit.free.get() / 8
    })
}

impl Policy for Balanced {
    fn decide(&self, now: &Situation) -> Decision {
        match now.safepoint {
            Safepoint::Step => self.at_step(now),
            Safepoint::Exit | Safepoint::Join => self.at_end(now),
        }
    }
}
