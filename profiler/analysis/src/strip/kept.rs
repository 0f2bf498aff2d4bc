//! The births and deaths that stay, and their order in the input.

use std::io;

use tallyheap_format::{Allocation, MAX_ENTRIES, SiteId};

use super::spill::{Rows, SpillFile};
use crate::alive::Life;

/// `[births before it, micros, id, ordinal, site, size, weight]`.
const COLUMNS: usize = 7;

/// The kept births and the kept deaths, as two lists that are each in the order of the input.
#[derive(Debug, Default)]
pub(super) struct Kept {
    births: SpillFile<COLUMNS>,
    deaths: SpillFile<COLUMNS>,
    highest_id: u64,
    highest_ordinal: u64,
}

impl Kept {
    pub fn birth(&mut self, life: Life) -> io::Result<()> {
        self.highest_id = self.highest_id.max(life.id);
        self.highest_ordinal = life.ordinal;
        self.births.push(row(life, life.micros, life.ordinal))
    }

    /// Stores a death. `births` is the number of births before it in the input, kept or not.
    pub fn death(&mut self, life: Life, micros: u64, births: u64) -> io::Result<()> {
        self.deaths.push(row(life, micros, births))
    }

    /// The first of [`MAX_ENTRIES`] ids that no [`KeptEvent`] has.
    pub fn free_ids(&self) -> u64 {
        1 + if self.needs_renumbering() { self.highest_ordinal } else { self.highest_id }
    }

    /// Whether ordinals have to serve as ids, because the highest id leaves no room for the ids of
    /// synthetic allocations.
    fn needs_renumbering(&self) -> bool {
        self.highest_id.checked_add(MAX_ENTRIES as u64).is_none()
    }

    pub fn in_order(&mut self) -> io::Result<KeptEvents<'_>> {
        let renumbers = self.needs_renumbering();
        Ok(KeptEvents { births: self.births.rows()?, deaths: self.deaths.rows()?, renumbers })
    }
}

fn row(life: Life, micros: u64, births: u64) -> [u64; COLUMNS] {
    let Allocation { site, size, weight, .. } = life.allocation;
    [births, micros, life.id, life.ordinal, site.into(), size, weight]
}

/// A birth or a death.
pub(super) struct KeptEvent {
    pub micros: u64,
    pub is_birth: bool,
    pub id: u64,
    pub allocation: Allocation,
}

pub(super) struct KeptEvents<'a> {
    births: Rows<'a, COLUMNS>,
    deaths: Rows<'a, COLUMNS>,
    renumbers: bool,
}

impl KeptEvents<'_> {
    /// The next event, unless its time is after `latest`.
    #[inline]
    pub fn next(&mut self, latest: u64) -> io::Result<Option<KeptEvent>> {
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
        Ok(Some(KeptEvent { micros, is_birth, id, allocation }))
    }
}
