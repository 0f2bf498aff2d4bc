//! Removes duplicate strings with a concurrent hash set. Only a string that is new is copied.

use std::sync::OnceLock;

use rayon::prelude::*;
use tallyheap_suite::inputs::Strings;
use tallyheap_suite::{Checksum, Clock};
use tallyheap_workloads::dedup::{Summary, hash, vocabulary};

/// Open addressing with linear probing. A slot that has been filled is read without a lock.
struct Set(Vec<OnceLock<Box<str>>>);

impl Set {
    fn new(capacity: usize) -> Self {
        let slots = (2 * capacity).next_power_of_two();
        Self((0..slots).into_par_iter().map(|_| OnceLock::new()).collect())
    }

    fn insert(&self, text: &str) {
        let mask = self.0.len() - 1;
        let mut index = hash(text) as usize & mask;
        while **self.0[index].get_or_init(|| text.into()) != *text {
            index = (index + 1) & mask;
        }
    }
}

pub fn run(clock: &mut Clock, count: usize) -> Checksum {
    let strings = clock.input(|| Strings::new(count));
    let set = Set::new(vocabulary(count));
    (0..count).into_par_iter().for_each(|index| set.insert(strings.get(index)));
    let summary = clock.aside(|| Summary::of(set.0.iter().filter_map(OnceLock::get)));
    set.0.into_par_iter().for_each(drop);
    Checksum::of([summary.different as u64, summary.digest])
}
