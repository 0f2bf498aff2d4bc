//! Counting a frozen runtime's objects by type, and its samples by site.

use tallyheap_profile::{CensusTotals, Session};

use super::classes::Classes;
use super::sampling::describe;
use super::view::{ScopedSpan, View};
use crate::space::CensusRow;
use crate::tables::SideTable;

impl View<'_> {
    pub fn census(
        &self,
        spans: &[ScopedSpan<'_>],
        classes: &mut Classes<'_>,
        session: &Session,
    ) -> CensusTotals {
        let mut totals = CensusTotals::default();
        for (span, chain) in spans {
            span.census(|&CensusRow { descriptor, bits, objects, bytes }| {
                totals.count(*chain, classes.of(descriptor), (bits, objects, bytes));
            });
        }
        for heap in &self.heaps {
            let samples = &heap.tables().samples;
            let mut end = samples.mark();
            for (depth, chain) in self.chains(heap).into_iter().enumerate().rev() {
                let from = heap.scopes().get(depth).map(|scope| scope.start().tables.samples);
                let from = from.unwrap_or_default();
                let own =
                    samples.between(from, std::mem::replace(&mut end, from)).into_iter().flatten();
                let described = own.filter(|sample| session.owns(sample.stamp)).map(|sample| {
                    // SAFETY: a heap lists only the samples that it still has, and this one is frozen.
                    let (site, size) = unsafe { describe(sample) };
                    (site, size, sample.stamp)
                });
                totals.sample(chain, described);
            }
        }
        totals
    }
}
