//! Fits the estimates by site to the exact figures by type.
//!
//! A profile has the exact bytes of each *cell*: one type and label in one scope. Samples only
//! decide how a cell is divided among sites, so a type with one site is exact even when sampled.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tallyheap_format::{Names, Profile, ScopeId, SiteId, SiteShare, SiteTotal, TypeShare};

use crate::Recording;
use crate::arithmetic::{add, apportion, ratio, sum};

/// A cell without samples is divided among at most this many sites, which bounds the work.
const MAX_BORROWED: usize = 32;
/// A shortfall of more standard deviations than this is not put down to sampling.
const MAX_DEVIATIONS: f64 = 5.0;

/// The figures of one site. `Names::site` and `Names::chain` give its place and its scopes.
///
/// Over all sites, `bytes_at_peak` adds up to the profile's `held`, and `bytes_allocated` to
/// [`Recording::bytes_allocated`]. What no sample accounts for belongs to sites with no place.
#[derive(Clone, Debug, Default)]
pub(crate) struct SiteFigures {
    pub site: SiteId,
    pub bytes_at_peak: u64,
    pub objects_at_peak: u64,
    pub samples_at_peak: u64,
    pub bytes_allocated: u64,
    pub objects_allocated: u64,
    pub samples: u64,
    /// `bytes_at_peak` by the open scope that holds them.
    pub by_scope: BTreeMap<ScopeId, u64>,
    /// The parts of `bytes_at_peak` that are kept, garbage, unexamined and in an open scope. The
    /// state of the rest is unknown, for lack of samples.
    pub states: [u64; 4],
    /// The bytes whose fate is known, as sampled. They are only for comparison with `outlived`.
    pub examined: u64,
    pub outlived: u64,
}

/// A type's name and a label.
type Kind<'a> = (&'a str, &'a str);
type Figures = BTreeMap<SiteId, SiteFigures>;

pub(crate) fn kind(names: &Names, site: SiteId) -> Kind<'_> {
    let site = names.site(site);
    (names.text(site.type_name), names.text(site.label))
}

fn entry(figures: &mut Figures, site: SiteId) -> &mut SiteFigures {
    figures.entry(site).or_insert_with(|| SiteFigures { site, ..SiteFigures::default() })
}

impl Recording {
    /// The figures of every site that has any, in the order of their numbers.
    pub(crate) fn site_figures(&self) -> Vec<SiteFigures> {
        let mut figures = Figures::new();
        if let Some(profile) = self.profile() {
            self.divide_peak(profile, &mut figures);
        }
        self.divide_allocated(&mut figures);
        figures
            .into_values()
            .filter(|site| site.bytes_at_peak > 0 || site.bytes_allocated > 0)
            .collect()
    }

    /// Whether the bytes that the samples fall short of came from the same sites as the samples.
    fn scales_up(&self) -> bool {
        self.start().held_before == 0 && !self.is_exact()
    }

    fn site_totals(&self) -> &[SiteTotal] {
        self.totals().map_or(&[], |totals| &totals.sites)
    }

    fn divide_peak(&self, profile: &Profile, figures: &mut Figures) {
        let names = self.names();
        let mut cells = BTreeMap::<_, (TypeShare, Vec<SiteShare>)>::new();
        for share in &profile.types {
            let empty = (TypeShare { objects: 0, bytes: 0, ..*share }, Vec::new());
            let (cell, _) = cells.entry((share.holder, kind(names, share.site))).or_insert(empty);
            add(&mut cell.objects, share.objects);
            add(&mut cell.bytes, share.bytes);
        }
        for share in profile.sites.iter().filter(|share| share.bytes > 0) {
            if let Some((_, samples)) = cells.get_mut(&(share.holder, kind(names, share.site))) {
                samples.push(*share);
            }
        }
        let in_profile =
            distributions(names, profile.sites.iter().map(|s| (s.site, s.objects, s.bytes)));
        let in_totals =
            distributions(names, self.site_totals().iter().map(|s| (s.site, s.objects, s.bytes)));
        for ((_, kind), (cell, samples)) in &cells {
            let borrowed = in_profile.get(kind).or(in_totals.get(kind));
            let shares = borrowed.filter(|_| samples.is_empty() && self.scales_up());
            self.divide_cell(cell, shares.unwrap_or(samples), figures);
        }
    }

    fn divide_cell(&self, cell: &TypeShare, shares: &[SiteShare], figures: &mut Figures) {
        let estimate = sum(shares.iter().map(|share| share.bytes));
        let mut weights = shares.to_vec();
        if estimate < cell.bytes && (shares.is_empty() || !self.scales_up()) {
            let objects = cell.objects.saturating_sub(sum(shares.iter().map(|s| s.objects)));
            weights.push(unsampled(cell.site, objects, cell.bytes - estimate));
        }
        let bytes = apportion(cell.bytes, weights.iter().map(|share| share.bytes));
        let objects = apportion(cell.objects, weights.iter().map(|share| share.objects.max(1)));
        for ((share, bytes), objects) in weights.iter().zip(bytes).zip(objects) {
            let site = entry(figures, share.site);
            add(&mut site.bytes_at_peak, bytes);
            add(&mut site.objects_at_peak, objects);
            add(&mut site.samples_at_peak, share.samples);
            add(site.by_scope.entry(cell.holder).or_default(), bytes);
            if share.samples > 0 && self.snapshot().is_none() {
                let SiteShare { kept, garbage, unexamined, .. } = *share;
                let open = share.bytes.saturating_sub(sum([kept, garbage, unexamined]));
                let parts = apportion(bytes, [kept, garbage, unexamined, open]);
                site.states.iter_mut().zip(parts).for_each(|(state, part)| add(state, part));
            }
        }
    }

    /// A site has allocated what it holds at the peak, and a share of all the other bytes. So it
    /// never appears to hold more than it has allocated.
    fn divide_allocated(&self, figures: &mut Figures) {
        let mut others = BTreeMap::<SiteId, (u64, u64)>::new();
        for total in self.site_totals() {
            let site = entry(figures, total.site);
            let examined = total.bytes.saturating_sub(total.unexamined);
            add(&mut site.samples, total.samples);
            add(&mut site.examined, examined);
            add(&mut site.outlived, total.outlived.min(examined));
            others.insert(total.site, (total.objects, total.bytes));
        }
        for share in self.profile().map_or(&[][..], |profile| &profile.sites) {
            if let Some((objects, bytes)) = others.get_mut(&share.site) {
                *objects = objects.saturating_sub(share.objects);
                *bytes = bytes.saturating_sub(share.bytes);
            }
        }
        let at_peak = sum(figures.values().map(|site| site.bytes_at_peak));
        let rest = self.bytes_allocated().saturating_sub(at_peak);
        let estimate = sum(others.values().map(|&(_, bytes)| bytes));
        // A recording that began late has no samples of what was allocated and freed before.
        let deviation = (rest as f64 * self.start().sample_interval as f64).sqrt();
        let shortfall = rest.saturating_sub(estimate);
        if estimate == 0 || !self.scales_up() || shortfall as f64 > MAX_DEVIATIONS * deviation {
            add(&mut others.entry(0).or_default().1, shortfall);
        }
        let parts = apportion(rest, others.values().map(|&(_, bytes)| bytes));
        for ((&site, &(objects, bytes)), part) in others.iter().zip(parts) {
            let site = entry(figures, site);
            site.bytes_allocated = part;
            site.objects_allocated =
                (objects as f64 * ratio(part, bytes).unwrap_or(0.0)).round() as u64;
        }
        for site in figures.values_mut() {
            add(&mut site.bytes_allocated, site.bytes_at_peak);
            add(&mut site.objects_allocated, site.objects_at_peak);
        }
    }
}

fn unsampled(site: SiteId, objects: u64, bytes: u64) -> SiteShare {
    SiteShare { site, objects, bytes, ..SiteShare::default() }
}

/// The largest sites of each kind, from triples of a site, its objects and its bytes.
fn distributions(
    names: &Names,
    amounts: impl Iterator<Item = (SiteId, u64, u64)>,
) -> BTreeMap<Kind<'_>, Vec<SiteShare>> {
    let mut sites = BTreeMap::new();
    for (site, objects, bytes) in amounts.filter(|&(_, _, bytes)| bytes > 0) {
        let share = sites.entry(site).or_insert(unsampled(site, 0, 0));
        add(&mut share.objects, objects);
        add(&mut share.bytes, bytes);
    }
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for share in sites.into_values() {
        kinds.entry(kind(names, share.site)).or_default().push(share);
    }
    for shares in kinds.values_mut() {
        shares.sort_by_key(|share| Reverse(share.bytes));
        shares.truncate(MAX_BORROWED);
    }
    kinds
}
