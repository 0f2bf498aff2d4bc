//! Capturing every object of a frozen runtime.

use std::ops::Range;
use std::ptr;
use std::time::Duration;

use tallyheap_profile::{Capture, Row, Snapshot, timed};
use tallyheap_sched::pool::Patience;

use super::view::View;
use super::walk::{BATCH, Classes};
use super::{Observatory, blocking};

impl Observatory {
    pub fn snapshot(&self, deadline: Duration, is_cancelled: &dyn Fn() -> bool) -> Snapshot {
        let capture = |view: &View<'_>| {
            view.capture().finish(&self.profiler, &view.stats(), view.tables(), &view.absent)
        };
        blocking(|| timed(|| self.view(Patience { deadline, twice: true, is_cancelled }, capture)))
    }
}

impl View<'_> {
    fn capture(&self) -> Capture {
        let (mut capture, mut classes) = (Capture::default(), Classes::new(self.profiler));
        let (mut targets, mut recent) = (Vec::new(), [(ptr::null(), 0); 64]);
        for span in self.spans() {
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
                capture.row(row);
                let items = run.items_with_pointers();
                let mut give = |capture: &mut Capture, items: Range<usize>| {
                    run.each_with_pointers(items, self.locks, &mut targets, |object, targets| {
                        let targets = targets.iter().map(|to| to.address() as u64);
                        capture.pointers(object.address() as u64, targets);
                    });
                };
                give(&mut capture, 0..items.min(BATCH));
                // Only an object that is alone in its run can be this wide.
                for from in (BATCH..items).step_by(BATCH) {
                    capture.row(Row { size: 0, ..row });
                    give(&mut capture, from..items.min(from + BATCH));
                }
            }
        }
        capture
    }
}
