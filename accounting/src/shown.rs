//! The peaks that readers have been shown.

use crate::sync::AtomicU64;
use crate::sync::Ordering::Relaxed;
use crate::{Bytes, Usage};

/// The highest levels in any reading of one processor, or of the total. Only readers write them.
///
/// A reader can see a level that the processors have not yet recorded as a peak. In the total of the
/// held bytes they may never do so, because each knows only what the others last posted.
#[derive(Default)]
pub(crate) struct ShownPeaks([AtomicU64; 7]);

impl ShownPeaks {
    /// Raises each peak of `usage` to its level and to what has been shown, and remembers it.
    pub fn raise(&self, usage: &mut Usage) {
        let peaks = [
            (usage.held, &mut usage.peak_held),
            (usage.live, &mut usage.peak_live),
            (usage.waste, &mut usage.peak_waste),
            (usage.heap_size, &mut usage.peak_heap_size),
            (usage.metadata, &mut usage.peak_metadata),
            (usage.mapped, &mut usage.peak_mapped),
            (usage.outside, &mut usage.peak_outside),
        ];
        for ((level, peak), shown) in peaks.into_iter().zip(&self.0) {
            let seen = level.max(*peak).get();
            // Each word stands alone, and a later reading cannot find an earlier value of it.
            *peak = Bytes::new(shown.fetch_max(seen, Relaxed).max(seen));
        }
    }
}
