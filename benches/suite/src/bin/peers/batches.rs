//! gc-arena collects only between calls of `mutate`, so its programs take their steps in batches.

use std::ops::Range;

/// The steps between two of gc-arena's chances to collect.
const BATCH: u64 = 1024;

/// The steps below `steps`, a batch at a time.
pub fn batches(steps: u64) -> impl Iterator<Item = Range<u64>> {
    (0..steps).step_by(BATCH as usize).map(move |start| start..steps.min(start + BATCH))
}
