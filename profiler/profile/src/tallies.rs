//! What one processor has counted for each site.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tallyheap_format::{SiteId, SiteTotal, SizeClass};

use crate::stamp::Weight;

/// A sum that one thread adds to and any reads. Whole numbers are exact up to 2^53.
#[derive(Default)]
pub(crate) struct Sum(AtomicU64);

impl Sum {
    #[inline]
    fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Relaxed))
    }

    #[inline]
    pub fn add(&self, amount: f64) {
        self.0.store((self.get() + amount).to_bits(), Relaxed);
    }
}

#[derive(Default)]
pub(crate) struct Tally {
    samples: Sum,
    objects: Sum,
    bytes: Sum,
    pub outlived: Sum,
    /// It is negative on a processor that has examined samples which another left unexamined.
    pub unexamined: Sum,
}

/// Only its processor writes it. The table grows by pages that never move, so nobody locks it.
pub(crate) struct Tallies {
    sites: boxcar::Vec<Tally>,
    /// Objects and bytes, by the logarithm of the size.
    sizes: [[Sum; 2]; 64],
}

impl Tallies {
    pub fn new() -> Self {
        Self { sites: boxcar::Vec::new(), sizes: std::array::from_fn(|_| Default::default()) }
    }

    #[inline]
    pub fn of(&self, site: SiteId) -> &Tally {
        self.sites.get(site as usize).unwrap_or_else(|| self.grow_to(site as usize))
    }

    #[cold]
    fn grow_to(&self, site: usize) -> &Tally {
        while self.sites.push(Tally::default()) < site {}
        &self.sites[site]
    }

    #[inline]
    pub fn born(&self, site: SiteId, size: usize, samples: usize, weight: Weight) {
        let (tally, [objects, bytes]) = (self.of(site), &self.sizes[(size | 1).ilog2() as usize]);
        tally.samples.add(samples as f64);
        tally.objects.add(weight.objects);
        tally.bytes.add(weight.bytes);
        objects.add(weight.objects);
        bytes.add(weight.bytes);
    }

    /// The sums over all processors.
    pub fn merge(all: &[impl AsRef<Self>]) -> (Vec<SiteTotal>, Vec<SizeClass>) {
        let total = |sum: &dyn Fn(&Self) -> f64| {
            all.iter().map(|tallies| sum(tallies.as_ref())).sum::<f64>().round() as u64
        };
        let sites = all.iter().map(|tallies| tallies.as_ref().sites.count()).max().unwrap_or(0);
        let sites = (0..sites).map(|site| {
            let total = |sum: fn(&Tally) -> &Sum| {
                total(&|tallies| tallies.sites.get(site).map_or(0.0, |tally| sum(tally).get()))
            };
            // The sums are read at slightly different times, and must still be parts of a whole.
            let bytes = total(|tally| &tally.bytes);
            let outlived = total(|tally| &tally.outlived).min(bytes);
            SiteTotal {
                site: site as SiteId,
                samples: total(|tally| &tally.samples),
                objects: total(|tally| &tally.objects),
                bytes,
                outlived,
                unexamined: total(|tally| &tally.unexamined).min(bytes - outlived),
            }
        });
        let sizes = (0..64).map(|bits| {
            let [objects, bytes] = [0, 1].map(|i| total(&|tallies| tallies.sizes[bits][i].get()));
            SizeClass { bits: bits as u32, objects, bytes }
        });
        (
            sites.filter(|total| total.samples > 0).collect(),
            sizes.filter(|class| class.objects > 0).collect(),
        )
    }
}
