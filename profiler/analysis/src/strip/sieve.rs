//! Decides which allocations stay.

use std::io;

use tallyheap_format::{Allocation, Event, EventKind, Portion, SiteId};

use super::kept::{Kept, Step};
use super::levels::{Changes, Levels, Resolution};
use super::spool::Spool;
use crate::alive::{Alive, Life};
use crate::arithmetic::add;

/// What a [`Sieve`] leaves.
#[derive(Debug, Default)]
pub(super) struct Sifted {
    pub steps: Kept,
    /// The levels of all allocations, and of the kept ones. Both are empty without an interval.
    pub total_levels: Changes,
    pub kept_levels: Changes,
    pub end_micros: u64,
    pub kept: Portion,
    pub removed: Portion,
}

/// Takes the births and deaths of a trace.
pub(super) struct Sieve {
    /// `[micros, id, site + 1, weight]` of each synthetic birth, and `[micros, id, 0, 0]` of each
    /// death, since the last birth of an object. They wait to learn whether that was the end.
    undecided: Spool<4>,
    judge: Judge,
}

impl Sieve {
    pub fn new(threshold: Option<u64>, resolution: Option<Resolution>, procs: u32) -> Self {
        let (levels, alive) = (resolution.map(Levels::new), Alive::new(procs));
        let judge = Judge { threshold, resolution, levels, alive, ..Judge::default() };
        Self { undecided: Spool::default(), judge }
    }

    pub fn take(&mut self, events: &[Event]) -> io::Result<()> {
        for &Event { micros, kind } in events {
            match kind {
                EventKind::Birth(id, allocation) => self.birth(micros, id, allocation)?,
                EventKind::Death(id) => self.undecided.push([micros, id, 0, 0])?,
                _ => self.judge.lasts_through(micros),
            }
        }
        Ok(())
    }

    #[inline]
    fn birth(&mut self, micros: u64, id: u64, allocation: Allocation) -> io::Result<()> {
        if allocation.synthetic {
            let site = u64::from(allocation.site) + 1;
            return self.undecided.push([micros, id, site, allocation.weight]);
        }
        self.decide()?;
        self.judge.sifted.end_micros = micros;
        self.judge.birth(micros, id, allocation)
    }

    pub fn finish(mut self) -> io::Result<Sifted> {
        self.judge.keep_born_before(self.judge.alive.births())?;
        self.decide()?;
        let Judge { alive, resolution, levels, horizon, mut sifted, .. } = self.judge;
        drop(alive);
        if let Some((total, mut kept)) = levels.zip(resolution.map(Levels::new)) {
            let mut steps = sifted.steps.in_order()?;
            while let Some(Step { micros, is_birth, allocation, .. }) = steps.next(u64::MAX)? {
                if is_birth {
                    kept.birth(micros, allocation)?;
                } else {
                    kept.death(micros, allocation)?;
                }
            }
            sifted.total_levels = total.finish(horizon)?;
            sifted.kept_levels = kept.finish(horizon)?;
        }
        Ok(sifted)
    }

    #[inline]
    fn decide(&mut self) -> io::Result<()> {
        self.undecided.drain(|[micros, id, site, weight]| match site.checked_sub(1) {
            Some(site) => {
                let (site, size) = (site as SiteId, weight);
                self.judge.birth(micros, id, Allocation { site, size, weight, synthetic: true })
            }
            None => match self.judge.alive.remove(id) {
                Some(life) => self.judge.death(micros, life, self.judge.alive.births()),
                None => Ok(()),
            },
        })
    }
}

#[derive(Default)]
struct Judge {
    threshold: Option<u64>,
    resolution: Option<Resolution>,
    alive: Alive,
    /// The objects that are alive and have a lower ordinal are kept, and their births are stored.
    kept_below: u64,
    levels: Option<Levels>,
    /// The first microsecond that the trace does not cover.
    horizon: u64,
    sifted: Sifted,
}

impl Judge {
    #[inline]
    fn lasts_through(&mut self, micros: u64) {
        self.horizon = self.horizon.max(micros.saturating_add(1));
    }

    #[inline]
    fn birth(&mut self, micros: u64, id: u64, allocation: Allocation) -> io::Result<()> {
        self.lasts_through(micros);
        if let Some(replaced) = self.alive.insert(id, micros, allocation) {
            self.death(micros, replaced, self.alive.births() - 1)?;
        }
        self.levels.as_mut().map_or(Ok(()), |levels| levels.birth(micros, allocation))
    }

    /// `life` has left the table, after so many `births`.
    #[inline]
    fn death(&mut self, micros: u64, life: Life, births: u64) -> io::Result<()> {
        let Allocation { weight, synthetic, .. } = life.allocation;
        self.lasts_through(micros.saturating_sub(synthetic.into()));
        if let Some(levels) = &mut self.levels {
            levels.death(micros, life.allocation)?;
        }
        if synthetic {
            return Ok(());
        }
        if life.ordinal >= self.kept_below {
            if self.threshold.is_none_or(|threshold| micros - life.micros < threshold) {
                count(&mut self.sifted.removed, weight);
                return Ok(());
            }
            // Those that are alive and older have reached the threshold too.
            self.keep_born_before(life.ordinal)?;
            self.sifted.keep(life)?;
            self.kept_below += 1;
        }
        self.sifted.steps.death(life, micros, births)
    }

    fn keep_born_before(&mut self, ordinal: u64) -> io::Result<()> {
        let from = std::mem::replace(&mut self.kept_below, ordinal);
        if from == ordinal {
            return Ok(());
        }
        let mut objects = self.alive.born(from..ordinal).filter(|life| !life.allocation.synthetic);
        objects.try_for_each(|life| self.sifted.keep(life))
    }
}

impl Sifted {
    fn keep(&mut self, life: Life) -> io::Result<()> {
        count(&mut self.kept, life.allocation.weight);
        self.steps.birth(life)
    }
}

fn count(portion: &mut Portion, weight: u64) {
    portion.allocations += 1;
    add(&mut portion.weight, weight);
}
