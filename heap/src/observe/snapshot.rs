//! Capturing every object of a frozen runtime.

use std::ops::Range;
use std::ptr;
use std::time::Duration;

use tallyheap_profile::{Capture, Row, Snapshot, timed};
use tallyheap_sched::pool::Patience;

use super::view::{Span, View};
use super::walk::{BATCH, Classes};
use super::{Observatory, blocking};

impl Observatory {
    pub fn snapshot(&self, deadline: Duration, is_cancelled: &dyn Fn() -> bool) -> Snapshot {
        let capture = |view: &View<'_>| {
            let parts = self.crew.walk(&view.spans(), |spans| self.capture(spans));
            Capture::finish(parts, &self.profiler, &view.stats(), view.tables(), &view.absent)
        };
        blocking(|| timed(|| self.view(Patience { deadline, twice: true, is_cancelled }, capture)))
    }

    fn capture(&self, spans: &[Span<'_>]) -> Capture {
        let (mut capture, mut classes) = (Capture::default(), Classes::new(&self.profiler));
        let (mut targets, mut ends, mut recent) = (Vec::new(), [0; BATCH], [(ptr::null(), 0); 64]);
        for span in spans {
            for run in span.runs() {
                let descriptor = ptr::from_ref(run.descriptor);
                let (known, site) = &mut recent[descriptor.addr() / 16 % 64];
                if *known != descriptor {
                    let sampled = Some(run.descriptor.site).filter(|&site| site != 0);
                    (*known, *site) =
                        (descriptor, sampled.unwrap_or_else(|| classes.of(run.descriptor)));
                }
                let (address, size) = (run.first.address() as u64, run.size as u64);
                let row = Row {
                    holder: span.holder,
                    site: *site,
                    address,
                    size,
                    count: run.count as u64,
                };

                let items = run.items_with_pointers();
                let mut give = |row: Row, items: Range<usize>| {
                    let ends = &mut ends[..run.count];
                    run.pointers_by_object(items, &self.locks, &mut targets, ends);
                    capture.add(row, ends, &targets, |to| to.address() as u64);
                    targets.clear();
                };
                give(row, 0..items.min(BATCH));
                // Only an object that is alone in its run can be this wide.
                for from in (BATCH..items).step_by(BATCH) {
                    give(Row { size: 0, ..row }, from..items.min(from + BATCH));
                }
            }
        }
        capture
    }
}
