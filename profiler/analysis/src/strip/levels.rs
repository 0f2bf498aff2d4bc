//! Each site's bytes, as one level for each interval.

use std::io;

use tallyheap_format::{Allocation, Combine, Reduction, SiteId};

use super::spill::SpillFile;

/// How a curve is coarsened.
#[derive(Clone, Copy, Debug)]
pub(super) struct Resolution {
    /// The length of an interval, from 1. The first begins at time 0.
    pub micros: u64,
    pub combine: Combine,
}

impl Resolution {
    pub fn of(reduction: &Reduction) -> Option<Self> {
        Some(Self { micros: reduction.interval_micros?, combine: reduction.combine })
    }
}

/// `[micros, site, level]`: from then on, the site has that level. Every site begins and ends at 0.
pub(super) type Changes = SpillFile<3>;

/// Turns births and deaths into [`Changes`]. Intervals in which nothing changes cost nothing.
pub(super) struct Levels {
    resolution: Resolution,
    /// The first and the last microsecond of the current interval.
    first: u64,
    last: u64,
    curves: Vec<Curve>,
    /// The sites whose level in this interval may differ from that in the one before.
    moving: Vec<usize>,
    changes: Changes,
}

#[derive(Clone, Default)]
struct Curve {
    /// The sum of the weights that are alive.
    bytes: u128,
    /// In this interval so far: the highest `bytes`, or their integral up to `since`.
    aggregate: u128,
    since: u64,
    /// The level in the last change.
    level: u64,
    is_moving: bool,
}

impl Curve {
    fn begin(&mut self, first: u64, combine: Combine) {
        self.aggregate = if combine == Combine::Max { self.bytes } else { 0 };
        (self.since, self.is_moving) = (first, true);
    }

    /// Updates `aggregate` for the time from `since` to `micros`, in which `bytes` did not change.
    #[inline]
    fn extend(&mut self, micros: u64, combine: Combine) {
        let elapsed = micros - std::mem::replace(&mut self.since, micros);
        self.aggregate = match combine {
            Combine::Max => self.aggregate.max(self.bytes),
            Combine::Mean => {
                self.aggregate.saturating_add(self.bytes.saturating_mul(elapsed.into()))
            }
        };
    }
}

impl Levels {
    pub fn new(resolution: Resolution) -> Self {
        let (curves, moving, changes) = Default::default();
        Self { resolution, first: 0, last: resolution.micros - 1, curves, moving, changes }
    }

    #[inline]
    pub fn birth(&mut self, micros: u64, allocation: Allocation) -> io::Result<()> {
        self.reach(micros)?;
        self.curve(micros, allocation.site).bytes += u128::from(allocation.weight);
        Ok(())
    }

    /// A synthetic death at a boundary belongs to the interval that ends there.
    #[inline]
    pub fn death(&mut self, micros: u64, allocation: Allocation) -> io::Result<()> {
        self.reach(micros.saturating_sub(allocation.synthetic.into()))?;
        self.curve(micros, allocation.site).bytes -= u128::from(allocation.weight);
        Ok(())
    }

    /// Ends the last interval just before `horizon`.
    pub fn finish(mut self, horizon: u64) -> io::Result<Changes> {
        self.reach(horizon.saturating_sub(1))?;
        self.close(horizon)?;
        for (site, _) in (0..).zip(&self.curves).filter(|(_, curve)| curve.level > 0) {
            self.changes.push([horizon, site, 0])?;
        }
        Ok(self.changes)
    }

    /// A site's curve, brought up to `micros`.
    #[inline]
    fn curve(&mut self, micros: u64, site: SiteId) -> &mut Curve {
        let (site, combine) = (site as usize, self.resolution.combine);
        if site >= self.curves.len() {
            self.curves.resize(site + 1, Curve::default());
        }
        let curve = &mut self.curves[site];
        if !curve.is_moving {
            curve.begin(self.first, combine);
            self.moving.push(site);
        }
        curve.extend(micros, combine);
        curve
    }

    /// Goes on to the interval that has `micros`. After one without events, no site is moving.
    #[inline]
    fn reach(&mut self, micros: u64) -> io::Result<()> {
        while micros > self.last {
            let (end, length) = (self.last + 1, self.resolution.micros);
            self.close(end)?;
            self.first = if self.moving.is_empty() { micros - micros % length } else { end };
            self.last = self.first.saturating_add(length - 1);
        }
        Ok(())
    }

    /// Notes the levels of the current interval, which ends just before `end`.
    #[inline(never)]
    fn close(&mut self, end: u64) -> io::Result<()> {
        let Self { resolution: Resolution { combine, .. }, first, .. } = *self;
        let clamped = |bytes: u128| u64::try_from(bytes).unwrap_or(u64::MAX);
        for &site in &self.moving {
            let curve = &mut self.curves[site];
            curve.extend(end, combine);
            let level = clamped(match combine {
                Combine::Max => curve.aggregate,
                Combine::Mean => curve.aggregate / u128::from((end - first).max(1)),
            });
            if std::mem::replace(&mut curve.level, level) != level {
                self.changes.push([first, site as u64, level])?;
            }
            curve.begin(end, combine);
            curve.is_moving = level != clamped(curve.bytes);
        }
        self.moving.retain(|&site| self.curves[site].is_moving);
        Ok(())
    }
}
