//! The explanation of one recording's peak.

mod answer;
pub(crate) mod model;
pub(crate) mod origin;
mod retainers;
mod runtime;
mod sites;
mod text;

use std::fmt;

use tallyheap_format::{Profile, Totals};

use self::model::Summary;
use self::origin::Namer;
use crate::wording::printable;
use crate::{Recording, page};

/// The version of the JSON. New fields do not change it.
const JSON_VERSION: u32 = 1;

/// What filled the heap at its peak, and what kept it there. `Display` gives one screen of text.
#[derive(Clone, Debug)]
pub struct Report(pub(crate) Summary);

impl Report {
    /// Explains `recording`, as far as its figures go.
    pub fn new(recording: &Recording) -> Self {
        let (no_profile, no_totals) = (Profile::default(), Totals::default());
        let profile = recording.profile().unwrap_or(&no_profile);
        let totals = recording.totals().unwrap_or(&no_totals);
        let start = recording.start();
        let mut namer = Namer::new(recording.names());
        let sites = sites::sites(recording, &mut namer);
        let held = profile.held.saturating_add(runtime::absent_bytes(profile));
        let mut summary = Summary {
            version: JSON_VERSION,
            answer: String::new(),
            warnings: answer::warnings(recording),
            complete: recording.is_complete(),
            exact: recording.is_exact(),
            program: printable(&start.program),
            pid: start.pid,
            started_unix_millis: start.unix_millis,
            duration_micros: totals.micros.max(profile.micros),
            sample_interval: start.sample_interval,
            bytes_allocated: recording.bytes_allocated(),
            peak_held_bytes: totals.total.peak_held.max(held),
            peak_precision_bytes: totals.peak_precision,
            peak_mapped_bytes: totals.total.peak_mapped.max(profile.mapped),
            collections: totals.total.collections,
            profile: recording.profile().map(runtime::moment),
            types: sites::types(profile, &namer),
            holders: sites::holders(&mut namer, profile.types.iter().map(|t| (t.holder, t.bytes))),
            retainers: retainers::forest(profile, &sites, &mut namer),
            memory: runtime::memory(profile),
            sizes: runtime::sizes(profile, totals),
            processors: runtime::processors(profile, totals),
            sites,
            scopes: namer.into_scopes(),
        };
        summary.answer = answer::answer(&summary);
        Self(summary)
    }

    /// The whole report, as `docs/report-json.md` describes it.
    pub fn to_json(&self) -> String {
        page::json(&self.0)
    }

    /// The whole report, as a page that needs no other file and no network.
    pub fn to_html(&self) -> String {
        page::html(&self.0)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::write(f, &self.0)
    }
}
