//! A policy's choice of how many levels to collect, for a runtime with a heap of its own.

use std::ops::Add;

use tallyheap_accounting::Bytes;

use super::{Action, Past, Policy, Situation};

/// A collection may examine this many times the fresh bytes, besides the last survivors.
const REACH: u64 = 4;

/// A thread's scheduling state. It is plain data: move it, copy it, and add two at a join.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Exact bytes allocated since the thread's last collection.
    pub fresh: Bytes,
    /// The bytes that survived that collection.
    pub survived: Bytes,
    /// The bytes that it examined.
    pub condemned: Bytes,
    /// The size of the chunks that it left. Waste that it could not remove is no reason for another.
    pub footprint: Bytes,
}

impl Add for Tally {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        let sum = |a: Bytes, b: Bytes| Bytes::new(a.get().saturating_add(b.get()));
        Self {
            fresh: sum(self.fresh, other.fresh),
            survived: sum(self.survived, other.survived),
            condemned: sum(self.condemned, other.condemned),
            footprint: sum(self.footprint, other.footprint),
        }
    }
}

/// One level of a thread's heap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Level {
    /// The bytes of its objects.
    pub used: Bytes,
    /// The bytes of its chunks.
    pub footprint: Bytes,
}

/// The answer of [`choose_depth`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Choice {
    /// The shallowest level to collect, with all deeper ones. `None` means no collection.
    pub depth: Option<usize>,
    /// The policy's reason.
    pub reason: &'static str,
}

/// Chooses the most levels that `policy` wants collected and that the fresh bytes can pay for.
///
/// `levels` are in order of depth, from 0 to the thread's own. None above `shallowest` is taken.
///
/// ```
/// # use tallyheap_accounting::Bytes;
/// # use tallyheap_sched::policy::{Balanced, Level, Tally, choose_depth};
/// let level = |mib: u64| Level { used: Bytes::new(mib << 20), footprint: Bytes::new(mib << 20) };
/// let tally = Tally { fresh: Bytes::new(2 << 20), ..Tally::default() };
/// let levels = [level(100), level(1), level(2)];
/// assert_eq!(choose_depth(&Balanced::default(), tally, levels.into_iter(), 0).depth, Some(1));
/// ```
pub fn choose_depth(
    policy: &(impl Policy + ?Sized),
    tally: Tally,
    levels: impl DoubleEndedIterator<Item = Level> + ExactSizeIterator,
    shallowest: usize,
) -> Choice {
    let affordable = tally.fresh.get().saturating_mul(REACH).saturating_add(tally.survived.get());
    let mut choice = Choice { depth: None, reason: "no level may be collected" };
    let (mut used, mut footprint) = (0u64, 0u64);
    for (taken, (depth, level)) in levels.enumerate().skip(shallowest).rev().enumerate() {
        used = used.saturating_add(level.used.get());
        footprint = footprint.saturating_add(level.footprint.max(level.used).get());
        if taken > 0 && used > affordable {
            break;
        } else if taken > 0 && level == Level::default() {
            continue;
        }
        let fresh = tally.fresh.min(Bytes::new(used));
        let mut now = Situation::default();
        (now.range.fresh, now.range.chunk_estimate) = (tally.fresh, tally.fresh);
        (now.range.survived, now.range.footprint) = (tally.survived, Bytes::new(footprint));
        now.young = now.range;
        // The older bytes of the range stand where its last survivors would, so that the growth is
        // the fresh bytes and the waste. `before` keeps the share that survived.
        let older = (used - fresh.get()).max(tally.footprint.get().min(footprint));
        let before = u128::from(older) * u128::from(tally.condemned.get())
            / u128::from(tally.survived.get().max(1));
        let before = Bytes::new(u64::try_from(before).unwrap_or(u64::MAX));
        now.previous = Past::new(before, Bytes::new(older), tally.survived);
        let decision = policy.decide(&now);
        if decision.action != Action::Wait {
            choice = Choice { depth: Some(depth), reason: decision.reason };
        } else if choice.depth.is_none() {
            choice.reason = decision.reason;
        }
    }
    choice
}

#[cfg(test)]
mod tests {
    use super::super::{Balanced, Maple};
    use super::*;

    const MIB: u64 = 1 << 20;

    fn depth(
        policy: &impl Policy,
        [fresh, survived]: [u64; 2],
        levels: &[[u64; 2]],
        shallowest: usize,
    ) -> Option<usize> {
        let [fresh, survived] = [fresh, survived].map(Bytes::new);
        let tally = Tally {
            fresh,
            survived,
            condemned: Bytes::new(survived.get().saturating_mul(10)),
            ..Tally::default()
        };
        let levels = levels
            .iter()
            .map(|&[used, footprint]| Level { used: used.into(), footprint: footprint.into() });
        choose_depth(policy, tally, levels, shallowest).depth
    }

    #[test]
    fn it_takes_what_the_fresh_bytes_pay_for_and_nothing_above_the_shallowest() {
        let levels = [[50 * MIB; 2], [0; 2], [3 * MIB; 2], [MIB; 2], [MIB; 2]];
        let chosen = [0, 2, 3, 4, 5]
            .map(|shallowest| depth(&Balanced::default(), [2 * MIB, 0], &levels, shallowest));
        assert_eq!(chosen, [Some(2), Some(2), Some(3), Some(4), None]);
        assert_eq!(depth(&Balanced::default(), [20 * MIB, 0], &levels, 0), Some(0));
        assert_eq!(depth(&Balanced::default(), [1000, 0], &levels, 0), None);
    }

    #[test]
    fn the_baseline_keeps_its_three_conditions() {
        assert_eq!(depth(&Maple, [8 * MIB, MIB], &[[9 * MIB; 2]], 0), Some(0));
        assert_eq!(depth(&Maple, [8 * MIB - 1, MIB], &[[9 * MIB; 2]], 0), None);
        assert_eq!(depth(&Maple, [MIB / 2, 0], &[[MIB / 2; 2]], 0), None);
        assert_eq!(depth(&Maple, [MIB, 0], &[[8, 4 * MIB], [MIB; 2]], 0), Some(1));
    }

    #[test]
    fn the_default_collects_a_sparse_heap() {
        assert_eq!(depth(&Balanced::default(), [4096, 0], &[[4096, 8 * MIB]], 0), Some(0));
    }

    #[test]
    fn waste_that_a_collection_left_does_not_cause_the_next() {
        let (used, footprint) = (Bytes::new(64), Bytes::new(2 * MIB));
        let tally = Tally { fresh: Bytes::ZERO, survived: used, condemned: used, footprint };
        assert_eq!(
            choose_depth(&Balanced::default(), tally, [Level { used, footprint }].into_iter(), 0)
                .depth,
            None
        );
    }

    #[test]
    fn huge_counts_do_not_overflow() {
        assert_eq!(depth(&Balanced::default(), [u64::MAX, 1], &[[u64::MAX; 2]; 3], 0), Some(0));
        assert_eq!(depth(&Maple, [1, u64::MAX], &[[u64::MAX; 2]; 3], 0), None);
    }
}
