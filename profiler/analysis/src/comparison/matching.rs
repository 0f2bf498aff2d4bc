//! Finds the sites of one recording in another, after edits have moved them.

use std::collections::BTreeMap;

use crate::arithmetic::ratio;
use crate::report::model::Site;

/// A site of the baseline and the same site now. At most one of them is missing.
pub(super) type Pair<'a> = (Option<&'a Site>, Option<&'a Site>);

/// The most pairs that are weighed for one file, type and label. Past that, lines must be equal.
const MAX_PAIRS: usize = 1 << 16;

/// Pairs sites that have the same file, type and label. Every site is in one pair.
pub(super) fn pairs<'a>(before: &'a [Site], after: &'a [Site]) -> Vec<Pair<'a>> {
    let mut groups = BTreeMap::<_, [BTreeMap<u32, &Site>; 2]>::new();
    for (side, sites) in [before, after].into_iter().enumerate() {
        for site @ Site { origin, .. } in sites {
            let group = groups.entry((&origin.file, &origin.type_name, &origin.label));
            group.or_default()[side].insert(origin.line, site);
        }
    }
    let mut pairs = Vec::new();
    for [old, mut new] in groups.into_values() {
        if old.len() * new.len() <= MAX_PAIRS {
            let [old, new] = [old, new].map(|sites| sites.into_values().collect::<Vec<_>>());
            align(&old, &new, &mut pairs);
        } else {
            pairs.extend(old.into_iter().map(|(line, site)| (Some(site), new.remove(&line))));
            pairs.extend(new.into_values().map(|site| (None, Some(site))));
        }
    }
    pairs
}

/// A score for how likely two sites are to be the same. An equal column counts, because adding
/// lines above a site does not change its column.
///
/// Two pairs that have moved outweigh one that has not: a site may move to another's old line.
fn likeness(old: &Site, new: &Site) -> f64 {
    let (a, b) = (old.bytes_allocated, new.bytes_allocated);
    let same_line = f64::from(old.origin.line == new.origin.line);
    let same_column = f64::from(old.column == new.column);
    1.0 + 2.0 * same_column + 1.5 * same_line + ratio(a.min(b), a.max(b)).unwrap_or(1.0)
}

/// Appends the pairs with the greatest likeness in all, among those that keep the order of lines.
fn align<'a>(old: &[&'a Site], new: &[&'a Site], pairs: &mut Vec<Pair<'a>>) {
    // `best[i][j]` is the greatest likeness of `old[..i]` and `new[..j]`.
    let mut best = vec![vec![0.0_f64; new.len() + 1]; old.len() + 1];
    for (i, old) in old.iter().enumerate() {
        for (j, new) in new.iter().enumerate() {
            let paired = best[i][j] + likeness(old, new);
            best[i + 1][j + 1] = paired.max(best[i][j + 1]).max(best[i + 1][j]);
        }
    }
    let (mut i, mut j) = (old.len(), new.len());
    while i > 0 || j > 0 {
        let gone = i > 0 && best[i][j] == best[i - 1][j];
        let added = !gone && best[i][j] == best[i][j - 1];
        pairs.push(((!added).then(|| old[i - 1]), (!gone).then(|| new[j - 1])));
        (i, j) = (i - usize::from(!added), j - usize::from(!gone));
    }
}
