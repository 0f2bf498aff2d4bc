//! Whether a site keeps growing, judged by the floor of its curve.

/// The stretches into which a run is divided. The floor of each is a median, which ignores spikes.
const WINDOWS: usize = 8;
/// A curve with fewer buckets is too short to show a trend.
pub(crate) const FEWEST_BUCKETS: usize = 2 * WINDOWS;
/// How many standard deviations of sampling noise a rise has to exceed.
const SIGMAS: f64 = 3.0;

/// The shape of a floor that has risen. Times are in buckets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Trend {
    /// It has risen through the later half of the run, and has not slowed much.
    Growing { bytes: f64, per_bucket: f64 },
    /// It has stayed near `bytes` from the bucket `from` on.
    Levelled { bytes: f64, from: usize },
}

/// Finds the trend in the `lowest` bytes of each bucket. One sample stands for `excess_weight`
/// bytes besides its own, which determines the sampling noise.
pub(crate) fn classify(lowest: &[f64], excess_weight: f64) -> Option<Trend> {
    let len = lowest.len();
    if len < FEWEST_BUCKETS {
        return None;
    }
    // Young collections make a small sawtooth on top of the large one of full collections, so it
    // takes two passes to remove both.
    let floor = remove_sawtooth(&remove_sawtooth(lowest, excess_weight), excess_weight);
    let edge = |window: usize| window * len / WINDOWS;
    let windows: [f64; WINDOWS] = std::array::from_fn(|i| median(&floor[edge(i)..edge(i + 1)]));
    let [.., middle, _, recent, previous, bytes] = windows;
    let (late, latest) = (bytes - middle, bytes - recent);

    // Only the samples that came or went add noise to a difference.
    let fallen: f64 = lowest[edge(3)..].windows(2).map(|two| (two[0] - two[1]).max(0.0)).sum();
    let noise = (excess_weight * (late.abs() + 2.0 * fallen).min(bytes + middle)).sqrt();
    // The more garbage there is above a floor, the less sure its height is.
    let garbage = lowest[edge(3)..].iter().fold(0.0, |most, level| (level - bytes).max(most));
    let has_risen = late > (SIGMAS * noise).max((garbage / 4.0).clamp(bytes / 50.0, bytes / 8.0));
    let is_steady = windows[2..].windows(2).filter(|two| two[1] - two[0] > late / 16.0).count() > 2;
    // A straight line makes half of its late rise in the last quarter of the run.
    let keeps_pace = latest >= (late / 3.0 - noise / 2.0).max(late / 5.0);
    if has_risen && is_steady && keeps_pace {
        return Some(Trend::Growing { bytes, per_bucket: late / (len as f64 / 2.0) });
    }

    let noise = (excess_weight * bytes).sqrt();
    let near = |other: f64| (other - bytes).abs() <= (bytes / 20.0).max(SIGMAS * noise);
    let is_plateau = near(previous) && windows.iter().all(|&other| other < bytes || near(other));
    let from = floor.iter().position(|&level| level >= bytes - (bytes / 20.0).max(noise))?;
    (is_plateau && !near(floor[0])).then_some(Trend::Levelled { bytes, from })
}

/// Takes the garbage out of a sawtooth: each rise shrinks to the part of it that outlasted the
/// fall at its end. The last rise has not ended, and shrinks by the same share as those before it.
fn remove_sawtooth(curve: &[f64], excess_weight: f64) -> Vec<f64> {
    let mut floor = curve.to_vec();
    let shrink = |rise: &mut [f64], kept: f64, risen: f64| {
        let (base, share) = (rise[0], (kept / risen.max(1.0)).clamp(0.0, 1.0));
        rise.iter_mut().for_each(|level| *level = level.min(base + (*level - base) * share));
    };
    let mut teeth = teeth(curve, excess_weight);
    for &Tooth { start, end, top } in &teeth {
        shrink(&mut floor[start..end], curve[end] - curve[start], top - curve[start]);
    }
    let last = teeth.last().map_or(0, |tooth| tooth.end);
    // Teeth lengthen as a heap grows, but a rise that is far longer than any is not one of them.
    if teeth.iter().any(|tooth| 3 * (tooth.end - tooth.start) >= curve.len() - last) {
        teeth.retain(|tooth| 2 * tooth.end > last);
        let risen = teeth.iter().map(|tooth| tooth.top - curve[tooth.start]).sum();
        shrink(&mut floor[last..], curve[last] - curve[teeth[0].start], risen);
    }
    floor
}

/// A rise from the bucket `start` to `top`, and a fall that is over in the bucket `end`.
struct Tooth {
    start: usize,
    end: usize,
    top: f64,
}

fn teeth(curve: &[f64], excess_weight: f64) -> Vec<Tooth> {
    let mut teeth = Vec::<Tooth>::new();
    let (mut start, mut top) = (0, curve[0]);
    for (end, &level) in curve.iter().enumerate() {
        if top - level > (top / 8.0).max(SIGMAS * (excess_weight * top).sqrt()).min(top / 2.0) {
            match teeth.last_mut() {
                // One fall can take several buckets, as when a strip has merged a part of it.
                Some(last) if level < curve[start] && 4 * (end - start) < start - last.start => {
                    last.end = end;
                }
                _ => teeth.push(Tooth { start, end, top }),
            }
            (start, top) = (end, level);
        }
        top = top.max(level);
    }
    teeth
}

fn median(values: &[f64]) -> f64 {
    *values.to_vec().select_nth_unstable_by(values.len() / 2, f64::total_cmp).1
}
