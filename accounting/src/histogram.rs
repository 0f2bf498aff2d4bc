//! Distributions of pauses, survival and allocation sizes.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::OnceLock;

use crate::Bytes;
use crate::account::Word;
use crate::sync::{Mutex, lock};

/// A distribution of values. Counts and sums are exact; quantiles have three significant digits.
#[derive(Clone, Debug, PartialEq)]
pub struct Histogram {
    pub(crate) hdr: hdrhistogram::Histogram<u64>,
    /// The count and the sum of the values with each bit length.
    octaves: Vec<(u64, u64)>,
}

/// The values of a [`Histogram`] from one power of two up to the next.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bucket {
    /// The values that belong here.
    pub range: RangeInclusive<u64>,
    /// How many were recorded.
    pub count: u64,
    /// Their exact sum.
    pub sum: u64,
}

impl Default for Histogram {
    fn default() -> Self {
        let hdr = hdrhistogram::Histogram::new(3).expect("three digits are a valid precision");
        Self { hdr, octaves: Vec::new() }
    }
}

impl Histogram {
    fn record(&mut self, value: u64, count: u64) {
        if self.hdr.record_n(value, count).is_err() {
            self.hdr.saturating_record_n(value, count);
        }
        self.add_to_octave((u64::BITS - value.leading_zeros()) as usize, count, value * count);
    }

    fn add_to_octave(&mut self, bits: usize, count: u64, sum: u64) {
        if self.octaves.len() <= bits {
            self.octaves.resize(bits + 1, (0, 0));
        }
        let octave = &mut self.octaves[bits];
        *octave = (octave.0 + count, octave.1.saturating_add(sum));
    }

    /// Adds the values of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.hdr.add(&other.hdr).expect("the histogram resizes itself");
        for (bits, &(count, sum)) in other.octaves.iter().enumerate() {
            self.add_to_octave(bits, count, sum);
        }
    }

    /// The number of values.
    pub fn count(&self) -> u64 {
        self.hdr.len()
    }

    /// Their exact sum.
    pub fn sum(&self) -> u64 {
        self.octaves.iter().fold(0, |total, octave| total.saturating_add(octave.1))
    }

    /// The value that the share `quantile` (0 to 1) of all values do not exceed, or 0 if empty.
    pub fn quantile(&self, quantile: f64) -> u64 {
        self.hdr.value_at_quantile(quantile)
    }

    /// The buckets that are not empty, smallest values first.
    pub fn buckets(&self) -> impl Iterator<Item = Bucket> {
        let occupied = self.octaves.iter().enumerate().filter(|(_, octave)| octave.0 > 0);
        occupied.map(|(bits, &(count, sum))| {
            let highest = u64::MAX.checked_shr(u64::BITS - bits as u32).unwrap_or(0);
            Bucket { range: highest.div_ceil(2)..=highest, count, sum }
        })
    }
}

/// One line for each bucket, with a bar for its count.
impl fmt::Display for Histogram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>23} {:>12} {:>14}", "values", "count", "sum")?;
        let fullest = self.buckets().map(|bucket| bucket.count).max().unwrap_or(1);
        for Bucket { range, count, sum } in self.buckets() {
            let range = format!("{} to {}", range.start(), range.end());
            let bar = "#".repeat((24.0 * count as f64 / fullest as f64).ceil() as usize);
            write!(f, "\n{range:>23} {count:>12} {sum:>14} {bar}")?;
        }
        write!(f, "\n{:>23} {:>12} {:>14}", "all", self.count(), self.sum())
    }
}

/// The histograms of one processor, or of several merged.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Histograms {
    /// The length of each collection, in nanoseconds.
    pub pauses: Histogram,
    /// The share of the condemned bytes that survived each collection, in thousandths.
    pub survival: Histogram,
    /// The size of each object, in bytes. It is empty unless sizes are being recorded, and then
    /// its sum is the bytes allocated.
    pub sizes: Histogram,
}

impl Histograms {
    /// Adds the values of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.pauses.merge(&other.pauses);
        self.survival.merge(&other.survival);
        self.sizes.merge(&other.sizes);
    }
}

/// Sizes below this are tallied without the lock.
const SMALL: usize = 1024;

/// One processor's histograms while it records them.
#[derive(Default)]
pub(crate) struct Recorder {
    small_sizes: OnceLock<Box<[Word]>>,
    rest: Mutex<Option<Box<Histograms>>>,
}

impl Recorder {
    #[inline]
    pub fn size(&self, size: u64) {
        if size < SMALL as u64 {
            let tallies =
                self.small_sizes.get_or_init(|| (0..SMALL).map(|_| Word::default()).collect());
            tallies[size as usize].add(1);
        } else {
            lock(&self.rest).get_or_insert_default().sizes.record(size, 1);
        }
    }

    pub fn collection(&self, nanos: u64, condemned: Bytes, survived: Bytes) {
        let share = (1000 * u128::from(survived.get())).checked_div(condemned.get().into());
        let mut rest = lock(&self.rest);
        let histograms = rest.get_or_insert_default();
        histograms.pauses.record(nanos, 1);
        histograms.survival.record(share.unwrap_or(0).min(1000) as u64, 1);
    }

    pub fn read(&self) -> Histograms {
        let mut histograms = lock(&self.rest).as_deref().cloned().unwrap_or_default();
        let tallies = self.small_sizes.get().into_iter().flatten().map(Word::get);
        for (size, count) in (0..).zip(tallies).filter(|&(_, count)| count > 0) {
            histograms.sizes.record(size, count);
        }
        histograms
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_sums_are_exact_beyond_the_precision_of_quantiles() {
        let (a, b) = (Recorder::default(), Recorder::default());
        [0, 24, 24, 1_000_001].into_iter().for_each(|size| a.size(size));
        [31, 1023, 1024].into_iter().for_each(|size| b.size(size));
        let mut merged = a.read();
        merged.merge(&b.read());
        let buckets: Vec<_> = merged.sizes.buckets().map(|b| (b.range, b.count, b.sum)).collect();
        let expected = [
            (0..=0, 1, 0),
            (16..=31, 3, 79),
            (512..=1023, 1, 1023),
            (1024..=2047, 1, 1024),
            (524_288..=1_048_575, 1, 1_000_001),
        ];
        assert_eq!(buckets, expected);
        assert_eq!((merged.sizes.count(), merged.sizes.sum()), (7, 1_002_127));
        assert_eq!(merged.sizes.quantile(0.5), 31);
    }
}
