//! The births and deaths that stay, and their order in the input.

use std::io;

use tallyheap_format::{Allocation, MAX_ENTRIES, SiteId};

use super::spool::{Rows, Spool};
use crate::alive::Life;

/// `[births before it, micros, id, ordinal, site, size, weight]`.
const COLUMNS: usize = 7;

/// Births in their order, and deaths in theirs.
#[derive(Debug, Default)]
pub(super) struct Kept {
    births: Spool<COLUMNS>,
    deaths: Spool<COLUMNS>,
    highest_id: u64,
    highest_ordinal: u64,
}

impl Kept {
    pub fn birth(&mut self, life: Life) -> io::Result<()> {
        self.highest_id = self.highest_id.max(life.id);
        self.highest_ordinal = life.ordinal;
        self.births.push(row(life, life.micros, life.ordinal))
    }

    /// The death came after so many `births`, kept or not.
    pub fn death(&mut self, life: Life, micros: u64, births: u64) -> io::Result<()> {
        self.deaths.push(row(life, micros, births))
    }

    /// The first of [`MAX_ENTRIES`] ids that no [`Step`] has.
    pub fn free_ids(&self) -> u64 {
        1 + if self.is_crowded() { self.highest_ordinal } else { self.highest_id }
    }

    /// Whether ordinals have to serve as ids, because there is no room above those.
    fn is_crowded(&self) -> bool {
        self.highest_id.checked_add(MAX_ENTRIES as u64).is_none()
    }

    pub fn in_order(&mut self) -> io::Result<Steps<'_>> {
        let renumbers = self.is_crowded();
        Ok(Steps { births: self.births.rows()?, deaths: self.deaths.rows()?, renumbers })
    }
}

fn row(life: Life, micros: u64, births: u64) -> [u64; COLUMNS] {
    let Allocation { site, size, weight, .. } = life.allocation;
    [births, micros, life.id, life.ordinal, site.into(), size, weight]
}

/// A birth or a death.
pub(super) struct Step {
    pub micros: u64,
    pub is_birth: bool,
    pub id: u64,
    pub allocation: Allocation,
}

pub(super) struct Steps<'a> {
    births: Rows<'a, COLUMNS>,
    deaths: Rows<'a, COLUMNS>,
    renumbers: bool,
}

impl Steps<'_> {
    /// The next, unless it is later than `latest`.
    #[inline]
    pub fn next(&mut self, latest: u64) -> io::Result<Option<Step>> {
        let is_birth = match (self.births.peek(), self.deaths.peek()) {
            (Some(birth), Some(death)) => birth[0] < death[0],
            (birth, _) => birth.is_some(),
        };
        let rows = if is_birth { &mut self.births } else { &mut self.deaths };
        let Some(&[_, micros, id, ordinal, site, size, weight]) =
            rows.peek().filter(|row| row[1] <= latest)
        else {
            return Ok(None);
        };
        rows.advance()?;
        let allocation = Allocation { site: site as SiteId, size, weight, synthetic: false };
        let id = if self.renumbers { ordinal } else { id };
        Ok(Some(Step { micros, is_birth, id, allocation }))
    }
}
