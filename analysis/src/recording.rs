//! What is kept of a file.

use std::io::Read;

use tallyheap_format::{Damage, Error, Names, Profile, Reader, Reduction, Start, Totals};

use crate::Stream;

/// The latest figures in a recording. Its size does not depend on the length of the file.
#[derive(Clone, Debug)]
pub struct Recording {
    start: Start,
    names: Names,
    reductions: Vec<Reduction>,
    totals: Option<Totals>,
    profile: Option<Profile>,
    damage: Option<Damage>,
}

impl Recording {
    /// Reads a file or a pipe in one pass, up to its end or its first [`damage`](Self::damage).
    ///
    /// # Errors
    /// If the input fails, or is empty, no recording, too new, or damaged in its first frame.
    pub fn read(input: impl Read) -> Result<Self, Error> {
        Ok(Stream::new(input)?.finish()?)
    }

    /// What a [`Stream`] has gathered by its end.
    pub(crate) fn from_parts<R>(
        reader: &Reader<R>,
        reductions: Vec<Reduction>,
        totals: Option<Totals>,
        profile: Option<Profile>,
    ) -> Self {
        let (start, names) = (reader.start().clone(), reader.names().clone());
        Self { start, names, reductions, totals, profile, damage: reader.damage().cloned() }
    }

    /// What was recorded, and how.
    pub fn start(&self) -> &Start {
        &self.start
    }

    /// The tables that the other parts refer to.
    pub fn names(&self) -> &Names {
        &self.names
    }

    /// The last counters, if the file has any.
    pub fn totals(&self) -> Option<&Totals> {
        self.totals.as_ref()
    }

    /// The last profile, which is of the largest heap, if the file has one.
    pub fn profile(&self) -> Option<&Profile> {
        self.profile.as_ref()
    }

    /// Why the file stops early, if it does.
    pub fn damage(&self) -> Option<&Damage> {
        self.damage.as_ref()
    }

    /// The strips that the trace has been through, the earliest first.
    pub fn reductions(&self) -> &[Reduction] {
        &self.reductions
    }

    /// Whether it has no [`damage`](Self::damage), and was not stripped from a file that had.
    pub fn is_complete(&self) -> bool {
        self.damage.is_none() && !self.reductions.iter().any(|reduction| reduction.incomplete)
    }

    /// Whether every object has a site, so that no figure is an estimate.
    pub(crate) fn is_exact(&self) -> bool {
        self.start.sample_interval == 1
    }

    /// The bytes allocated. A file that is cut off may have a profile that is later than its totals.
    pub(crate) fn bytes_allocated(&self) -> u64 {
        let held = self.profile().map_or(0, |profile| profile.held);
        self.totals().map_or(0, |totals| totals.total.allocated).max(held)
    }
}
