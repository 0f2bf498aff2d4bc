//! Counting a frozen runtime's objects by type, and its samples by site.

use std::ptr;

use tallyheap_profile::{Session, Survey};

use super::view::{Span, View};
use super::walk::Classes;
use crate::heap::Heap;
use crate::object::Descriptor;

/// The objects of one span. A closed chunk keeps its own, so that a growing heap is walked once.
pub(crate) struct Census(Box<[Row]>);

struct Row {
    descriptor: &'static Descriptor,
    /// The logarithm of each object's size.
    bits: u32,
    objects: u64,
    bytes: u64,
}

impl Census {
    fn of(span: &Span<'_>) -> Self {
        let (mut rows, mut hints) = (Vec::<Row>::new(), [0; 64]);
        for run in span.runs() {
            let (descriptor, bits) = (run.descriptor, run.size.ilog2());
            let fits = |row: &Row| ptr::eq(row.descriptor, descriptor) && row.bits == bits;
            let hint = &mut hints[(ptr::from_ref(descriptor).addr() / 16 + bits as usize) % 64];
            if !rows.get(*hint).is_some_and(fits) {
                *hint = rows.iter().position(fits).unwrap_or_else(|| {
                    rows.push(Row { descriptor, bits, objects: 0, bytes: 0 });
                    rows.len() - 1
                });
            }
            rows[*hint].objects += run.count as u64;
            rows[*hint].bytes += (run.count * run.size) as u64;
        }
        Self(rows.into())
    }
}

impl View<'_> {
    pub fn census(
        &self,
        spans: &[Span<'_>],
        classes: &mut Classes<'_>,
        session: &Session,
    ) -> Survey {
        let mut survey = Survey::default();
        for span in spans {
            let mut count = |census: &Census| {
                for &Row { descriptor, bits, objects, bytes } in &census.0 {
                    survey.count(span.holder, classes.of(descriptor), (bits, objects, bytes));
                }
            };
            match span.census {
                Some(kept) => count(kept.get_or_init(|| Census::of(span))),
                None => count(&Census::of(span)),
            }
        }
        self.heaps.iter().for_each(|heap| self.count_samples(heap, session, &mut survey));
        survey
    }

    fn count_samples(&self, heap: &Heap, session: &Session, survey: &mut Survey) {
        let (mut fresh, mut judged) = (&heap.watch.fresh[..], &heap.watch.judged[..]);
        for (depth, holder) in self.holders(heap).into_iter().enumerate().rev() {
            let from = heap.levels.get(depth).map(|level| level.start.samples).unwrap_or_default();
            let own = [fresh.split_off(from.fresh..), judged.split_off(from.judged..)];
            let own =
                own.into_iter().flatten().flatten().filter(|sample| session.owns(sample.stamp));
            survey.sample(
                holder,
                own.map(|sample| {
                    // SAFETY: a heap lists only the samples that it still has, and this one is frozen.
                    let (site, size) = unsafe { sample.describe() };
                    (site, size, sample.stamp)
                }),
            );
        }
    }
}
