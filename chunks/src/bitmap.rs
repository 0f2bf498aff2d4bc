//! Which units of a segment are in use.

use std::ops::Range;

pub(crate) struct Bitmap {
    words: Vec<u64>,
    len: usize,
}

impl Bitmap {
    /// `len` free units.
    pub fn new(len: usize) -> Self {
        Self { words: vec![0; len.div_ceil(64)], len }
    }

    /// Marks `units` as `used`. They must all be in the other state.
    pub fn set(&mut self, units: Range<usize>, used: bool) {
        for unit in units {
            let (word, bit) = (&mut self.words[unit / 64], 1 << (unit % 64));
            assert_ne!(*word & bit != 0, used, "a chunk was taken or given back twice");
            *word ^= bit;
        }
    }

    /// The first unit from `from` on whose state is `used`, or the length if there is none.
    pub fn next(&self, from: usize, used: bool) -> usize {
        let flip = if used { 0 } else { u64::MAX };
        let mut mask = u64::MAX << (from % 64);
        for (index, word) in self.words.iter().enumerate().skip(from / 64) {
            let hits = (word ^ flip) & mask;
            if hits != 0 {
                return self.len.min(index * 64 + hits.trailing_zeros() as usize);
            }
            mask = u64::MAX;
        }
        self.len
    }

    /// The first run of `count` free units from `from` on that starts where `align` rounds a unit
    /// up to.
    pub fn find(
        &self,
        mut from: usize,
        count: usize,
        align: impl Fn(usize) -> usize,
    ) -> Option<usize> {
        loop {
            let start = align(self.next(from, false));
            if start + count > self.len {
                return None;
            }
            from = self.next(start, true);
            if from - start >= count {
                return Some(start);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Bitmap;

    #[test]
    fn finds_the_lowest_run_that_fits() {
        let mut units = Bitmap::new(200);
        units.set(0..60, true);
        units.set(70..130, true);
        let found = [1, 10, 11, 70, 71].map(|count| units.find(0, count, |unit| unit));
        assert_eq!(found, [Some(60), Some(60), Some(130), Some(130), None]);
        assert_eq!(units.find(0, 7, |unit| unit.next_multiple_of(16)), Some(144));
        units.set(70..130, false);
        assert_eq!(units.find(0, 140, |unit| unit), Some(60));
    }
}
