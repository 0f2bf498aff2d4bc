//! The hash set, and the strings that are put in it.

use std::hash::{DefaultHasher, Hash, Hasher};

use tallyheap::{Array, Runtime, Str, Task, Trace};

use crate::common;

/// A set of strings, in a form that does not depend on their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub different: usize,
    /// The wrapping sum of the strings' hashes.
    pub digest: u64,
}

impl Summary {
    pub fn of(strings: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        strings.into_iter().fold(Self::default(), |sum, text| Self {
            different: sum.different + 1,
            digest: sum.digest.wrapping_add(hash(text.as_ref())),
        })
    }
}

/// Open addressing with linear probing. A slot that has been filled never changes again.
#[derive(Clone, Copy, Trace)]
pub struct Set<'h>(Array<'h, Option<Str<'h>>>);

impl<'h> Set<'h> {
    /// A set that `capacity` strings leave at least half empty.
    pub fn new(t: &'h Task, capacity: usize) -> Self {
        Self(t.new_array((2 * capacity).next_power_of_two(), None))
    }

    /// Adds `text`, unless an equal string is there already.
    #[inline]
    pub fn insert(self, t: &'h Task, text: Str<'h>) {
        let (start, mask) = (hash(&text) as usize, self.0.len() - 1);
        for index in (0..=mask).map(|probe| start.wrapping_add(probe) & mask) {
            // The read after a failed exchange may find a parallel task's string, and pins it.
            if self.0.compare_exchange(t, index, None, Some(text)).is_ok()
                || self.0.get(t, index) == Some(text)
            {
                return;
            }
        }
        panic!("the set is full");
    }

    /// The strings, in the order of their slots.
    #[inline]
    pub fn iter(self, t: &'h Task) -> impl Iterator<Item = Str<'h>> {
        (0..self.0.len()).filter_map(move |index| self.0.get(t, index))
    }
}

#[inline]
pub fn hash(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}

/// How many strings the input is drawn from.
#[inline]
pub fn vocabulary(count: usize) -> usize {
    count.div_ceil(4)
}

/// The string at `index` in an input of `count`. Each occurs about four times.
pub fn string(index: usize, count: usize) -> String {
    let word = common::random(index as u64) % vocabulary(count) as u64;
    format!("{:x}-{word}", common::random(word) >> (word % 64))
}

/// Puts each of `count` strings on the heap. Those that lose to an equal one are garbage.
pub fn dedup<'h>(t: &'h Task, count: usize) -> Set<'h> {
    let set = Set::new(t, vocabulary(count));
    t.par_for(0..count, |t, index| set.insert(t, t.alloc_str(&string(index, count))));
    set
}

/// Removes the duplicates from `count` seeded strings.
pub fn run(rt: &Runtime, count: usize) -> Summary {
    rt.run(|t| Summary::of(dedup(t, count).iter(t)))
}
