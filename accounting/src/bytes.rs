//! The unit of every count.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub, SubAssign};

/// A number of bytes. Arithmetic that overflows or underflows panics, in release builds too.
///
/// `{}` prints the exact figure and `{:#}` a rounded one:
///
/// ```
/// # use tallyheap_accounting::Bytes;
/// assert_eq!(format!("{0} = {0:#}", Bytes::new(1536)), "1536 B = 1.5 KiB");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Bytes(u64);

impl Bytes {
    /// No bytes.
    pub const ZERO: Self = Self(0);

    /// `count` bytes.
    #[inline]
    pub const fn new(count: u64) -> Self {
        Self(count)
    }

    /// The size of something in memory.
    #[inline]
    pub const fn of(size: usize) -> Self {
        Self(size as u64)
    }

    /// The count as an integer.
    #[inline]
    pub const fn get(self) -> u64 {
        self.0
    }
}

impl From<u64> for Bytes {
    #[inline]
    fn from(count: u64) -> Self {
        Self(count)
    }
}

impl From<Bytes> for u64 {
    #[inline]
    fn from(bytes: Bytes) -> Self {
        bytes.0
    }
}

impl Add for Bytes {
    type Output = Self;
    #[inline]
    #[track_caller]
    fn add(self, other: Self) -> Self {
        Self(self.0.checked_add(other.0).expect("a byte count overflowed"))
    }
}

impl Sub for Bytes {
    type Output = Self;
    #[inline]
    #[track_caller]
    fn sub(self, other: Self) -> Self {
        Self(self.0.checked_sub(other.0).expect("a byte count went below zero"))
    }
}

impl AddAssign for Bytes {
    #[inline]
    #[track_caller]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Bytes {
    #[inline]
    #[track_caller]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for Bytes {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::ZERO, Add::add)
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !f.alternate() || self.0 < 1024 {
            return f.pad(&format!("{} B", self.0));
        }
        let power = self.0.ilog2() / 10;
        let unit = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize - 1];
        f.pad(&format!("{:.1} {unit}", self.0 as f64 / (1u64 << (10 * power)) as f64))
    }
}

#[cfg(test)]
mod tests {
    use super::Bytes;

    #[test]
    fn rounded_form_picks_the_largest_unit() {
        let shown = [0, 1023, 1024, 5 << 29, u64::MAX].map(|n| format!("{:#}", Bytes::new(n)));
        assert_eq!(shown, ["0 B", "1023 B", "1.0 KiB", "2.5 GiB", "16.0 EiB"]);
    }

    #[test]
    #[should_panic(expected = "below zero")]
    fn underflow_panics() {
        let _ = Bytes::new(1) - Bytes::new(2);
    }
}
