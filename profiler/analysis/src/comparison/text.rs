//! The changes in words, and on one screen.

use std::fmt::{Formatter, Result};

use super::{Change, Changes};
use crate::report::model::Summary;
use crate::wording::{WIDTH, amount, head, paragraph, share, size};

const SITES: usize = 12;
const TYPES: usize = 8;
/// The columns of the three figures that each row begins with, and the gap after them.
const LEAD: usize = 39;

pub(super) fn answer(changes: &Changes, exact: bool, snapshot: bool) -> String {
    let (what, when) = if snapshot { ("heap", "") } else { ("peak", " at the peak") };
    let peak = changes.peak_held_bytes;
    let (before, after) = (size(peak.before), size(peak.after));
    let verb = if peak.after > peak.before { "rose" } else { "fell" };
    let mut answer = match (peak.size(), peak.before) {
        (0, _) => format!("The {what} is unchanged at {after}."),
        (_, 0) => format!("The {what} rose from nothing to {after}."),
        (by, from) => format!(
            "The {what} {verb} by {} ({}), from {before} to {after}.",
            size(by),
            share(by, from)
        ),
    };
    answer += &match changes.sites.iter().find(|site| site.significant) {
        Some(site) => format!(
            " The largest change is {} in {}.",
            difference(site.bytes_at_peak, exact),
            site.origin.mention()
        ),
        None if exact => format!(" No site's bytes{when} have changed."),
        None => " No site has changed by more than its sampling error.".into(),
    };
    answer
}

fn difference(change: Change, exact: bool) -> String {
    let sign = if change.after > change.before { '+' } else { '-' };
    match change.size() {
        0 => "0 B".into(),
        by => format!("{}{sign}{}", if exact { "" } else { "~ " }, size(by)),
    }
}

fn titles(f: &mut Formatter<'_>, rest: &str) -> Result {
    writeln!(f, "\n{:>13} {:>11} {:>11}  {rest}", "change", "baseline", "now")
}

/// `exact` says whether the figure before is, and whether the one after is.
fn row(f: &mut Formatter<'_>, change: Change, exact: [bool; 2], rest: &str) -> Result {
    let (before, after) = (amount(change.before, exact[0]), amount(change.after, exact[1]));
    writeln!(f, "{:>13} {before:>11} {after:>11}  {rest}", difference(change, exact == [true; 2]))
}

fn remainder(f: &mut Formatter<'_>, count: usize) -> Result {
    if count == 0 { Ok(()) } else { writeln!(f, "{:LEAD$}and {count} more", "") }
}

pub(super) fn write(f: &mut Formatter<'_>, summary: &Summary, changes: &Changes) -> Result {
    paragraph(f, "", &changes.answer)?;
    summary.warnings.iter().try_for_each(|warning| paragraph(f, "! ", warning))?;
    changes.warnings.iter().try_for_each(|warning| paragraph(f, "! Baseline: ", warning))?;
    titles(f, "total")?;
    row(f, changes.peak_held_bytes, [true; 2], "peak held")?;
    row(f, changes.profiled_bytes, [true; 2], "in the profile")?;
    row(f, changes.peak_mapped_bytes, [true; 2], "peak mapped")?;
    row(f, changes.bytes_allocated, [true; 2], "allocated")?;
    sites(f, changes, [changes.exact, summary.exact])?;
    let mut types = changes.types.iter().filter(|entry| entry.bytes_at_peak.size() > 0).peekable();
    if types.peek().is_some() {
        titles(f, "type, at the peak")?;
    }
    for entry in types.by_ref().take(TYPES) {
        row(f, entry.bytes_at_peak, [true; 2], &head(&entry.name, WIDTH - LEAD))?;
    }
    remainder(f, types.count())
}

fn sites(f: &mut Formatter<'_>, changes: &Changes, exact: [bool; 2]) -> Result {
    let mut sites = changes.sites.iter().filter(|site| site.bytes_at_peak.size() > 0).peekable();
    if sites.peek().is_some() {
        titles(f, "site, at the peak")?;
    }
    for site in sites.by_ref().take(SITES) {
        let note = match (site.status, site.baseline_line) {
            _ if !site.significant => " (within error)".into(),
            ("both", Some(line)) if line != site.origin.line => format!(" (was line {line})"),
            ("both", _) => String::new(),
            (status, _) => format!(" ({status})"),
        };
        row(
            f,
            site.bytes_at_peak,
            exact,
            &(site.origin.fitted(WIDTH - LEAD - note.len()) + &note),
        )?;
    }
    remainder(f, sites.count())
}
