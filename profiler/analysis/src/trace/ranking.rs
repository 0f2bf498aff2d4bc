//! The allocations that held most for longest.

use std::cmp::Reverse;

use crate::alive::Life;

/// How many are kept.
pub(crate) const RANKED: usize = 1000;

/// An allocation from its birth to its death, or to the end of the trace.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub life: Life,
    pub micros: u64,
    pub freed: bool,
}

type Rank = (Reverse<u128>, u64);

impl Span {
    /// The lower comes first: by size times lifetime, and then by age.
    pub fn rank(&self) -> Rank {
        let area = u128::from(self.life.allocation.size) * u128::from(self.micros);
        (Reverse(area), self.life.ordinal)
    }
}

/// Keeps the first [`RANKED`] spans by rank, at an amortised constant cost for each span.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ranking {
    spans: Vec<Span>,
    /// The rank of a span that has been dropped. No span that ranks after it needs to be kept.
    cut: Option<Rank>,
}

impl Ranking {
    #[inline]
    pub fn offer(&mut self, span: Span) {
        if self.cut.is_some_and(|cut| span.rank() >= cut) {
            return;
        }
        self.spans.push(span);
        if self.spans.len() == 2 * RANKED {
            self.cut = Some(self.spans.select_nth_unstable_by_key(RANKED, Span::rank).1.rank());
            self.spans.truncate(RANKED);
        }
    }

    pub fn sorted(&self) -> Vec<Span> {
        let mut spans = self.spans.clone();
        spans.sort_by_key(Span::rank);
        spans.truncate(RANKED);
        spans
    }
}
