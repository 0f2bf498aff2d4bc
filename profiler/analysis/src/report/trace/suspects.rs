//! Which sites keep growing, and which have levelled off.

use std::cmp::Reverse;

use super::model::{Growing, Levelled};
use crate::Recording;
use crate::report::origin::Namer;
use crate::trace::Digest;
use crate::trace::trend::{FEWEST_BUCKETS, Trend, classify};

#[derive(Default)]
pub(super) struct Trends {
    /// The time up to which the curves were judged, or 0 if that was too little of them.
    pub micros: u64,
    /// The fastest first.
    pub growing: Vec<Growing>,
    /// The timeline's numbers for the same sites.
    pub suspects: Vec<usize>,
    /// The largest first.
    pub levelled: Vec<Levelled>,
}

pub(super) fn trends(recording: &Recording, digest: &Digest, namer: &Namer<'_>) -> Trends {
    let width = digest.timeline.bucket_micros();
    let end = ((horizon(recording, digest) / width) as usize).min(digest.timeline.buckets.len());
    // A program may allocate a little after it has begun to free everything.
    let end = end - end / 32;
    if end < FEWEST_BUCKETS {
        return Trends::default();
    }
    let highest = digest.timeline.buckets.iter().map(|bucket| bucket.peak.all).max().unwrap_or(0);
    let (mut growing, mut levelled) = (Vec::new(), Vec::new());
    for curve in &digest.timeline.curves {
        let tally = &digest.origins[curve.site];
        let excess_weight =
            tally.excess_weight.unwrap_or(recording.start().sample_interval.saturating_sub(1));
        let first = (curve.since.div_ceil(width) as usize).min(end);
        let lowest = Vec::from_iter(curve.points[first..end].iter().map(|at| at.lowest as f64));
        let origin = namer.origin(tally.site);
        match classify(&lowest, excess_weight as f64) {
            Some(Trend::Growing { bytes, per_bucket }) => {
                let (floor_bytes, bytes_per_second) =
                    (bytes as u64, per_bucket * 1e6 / width as f64);
                growing.push((curve.site, Growing { origin, floor_bytes, bytes_per_second }));
            }
            Some(Trend::Levelled { bytes, from }) if bytes >= highest as f64 / 100.0 => {
                let since_micros = (first + from) as u64 * width;
                levelled.push(Levelled { origin, floor_bytes: bytes as u64, since_micros });
            }
            _ => {}
        }
    }
    growing.sort_by(|(_, a), (_, b)| b.bytes_per_second.total_cmp(&a.bytes_per_second));
    levelled.sort_by_key(|site| Reverse(site.floor_bytes));
    let (suspects, growing) = growing.into_iter().unzip();
    Trends { micros: end as u64 * width, growing, suspects, levelled }
}

/// The time after which the curves say nothing of a trend: a run frees everything at its end.
fn horizon(recording: &Recording, digest: &Digest) -> u64 {
    let reductions = recording.reductions();
    let end = reductions.iter().map(|strip| strip.end_micros).fold(digest.last_birth, u64::max);
    let undistorted = reductions.iter().map(|strip| {
        match (strip.interval_micros, strip.threshold_micros) {
            // The last interval's level includes the time in which the run freed everything.
            (Some(interval), _) => end - end % interval,
            // The strip kept short-lived allocations only if they were alive at the end, so the
            // last stretch would look like growth.
            (None, Some(threshold)) if threshold < end / 2 => end - threshold,
            (None, _) => end,
        }
    });
    undistorted.min().unwrap_or(end)
}
