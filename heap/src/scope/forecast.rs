//! What the last collections at the ends of scopes found, which is the policy's forecast for the next.

use std::ptr;
use std::sync::{Arc, Mutex};

use tallyheap_accounting::Bytes;
use tallyheap_accounting::sync::lock_std as lock;
use tallyheap_sched::policy::Past;

use super::Site;

/// A smaller range makes do with what its heap last saw, and takes no lock.
const WORTH_A_LOOK: Bytes = Bytes::new(512 << 10);

/// All heaps of a run share it. Otherwise each stolen branch would copy its part of a structure
/// that is being built, only to learn that all of it survives.
#[derive(Clone, Default)]
pub(crate) struct Forecasts {
    seen: Table,
    shared: Arc<Mutex<Table>>,
}

impl Forecasts {
    /// The forecast for a range of `size` whose scope was opened at `site`.
    pub fn at(&mut self, site: Site, size: Bytes) -> Past {
        if size >= WORTH_A_LOOK {
            self.seen = *lock(&self.shared);
        }
        self.seen.at(site)
    }

    /// Notes what `forecast` predicts for a collection of `size` that is about to begin. Otherwise all
    /// processors would make the same collection at once, each before it had heard of the others'.
    pub fn expect(&mut self, site: Site, forecast: Past, size: Bytes) {
        if Bytes::ZERO < forecast.before && forecast.before < size {
            let ratio = size.get() as f64 / forecast.before.get() as f64;
            let scale = |bytes: Bytes| Bytes::new((bytes.get() as f64 * ratio) as u64);
            self.note(site, Past::new(size, scale(forecast.after), scale(forecast.work)));
        }
    }

    pub fn note(&mut self, site: Site, past: Past) {
        let mut shared = lock(&self.shared);
        shared.note(site, past);
        self.seen = *shared;
    }
}

/// The last collection of each of a few sites, newest first. What survives in one part of a program
/// says little about another.
#[derive(Clone, Copy, Default)]
struct Table([Option<(Site, Past)>; 4]);

impl Table {
    fn position(&self, site: Site) -> Option<usize> {
        self.0.iter().position(|entry| entry.is_some_and(|(known, _)| ptr::eq(known, site)))
    }

    fn at(&self, site: Site) -> Past {
        self.position(site)
            .and_then(|index| self.0[index])
            .map_or_else(Past::default, |(_, past)| past)
    }

    fn note(&mut self, site: Site, past: Past) {
        let replaced = self.position(site).unwrap_or(self.0.len() - 1);
        self.0[..=replaced].rotate_right(1);
        self.0[0] = Some((site, past));
    }
}

#[cfg(test)]
mod tests {
    use std::panic::Location;

    use super::*;

    #[test]
    fn a_larger_collection_is_announced_to_other_heaps() {
        let past = |mib: [u64; 3]| {
            let [before, after, work] = mib.map(|mib| Bytes::new(mib << 20));
            Past::new(before, after, work)
        };
        let (site, mut mine) = (Location::caller(), Forecasts::default());
        let mut other = mine.clone();
        mine.note(site, past([4, 3, 2]));

        mine.expect(site, past([4, 3, 2]), Bytes::new(2 << 20));
        assert_eq!(other.at(site, WORTH_A_LOOK), past([4, 3, 2]));
        mine.expect(site, past([4, 3, 2]), Bytes::new(40 << 20));
        assert_eq!(other.at(site, WORTH_A_LOOK), past([40, 30, 20]));
    }
}
