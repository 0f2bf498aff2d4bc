//! A set of addresses, at one bit for each word.

use std::ops::Range;

use rustc_hash::FxHashMap;

/// One table covers this many bits of an address. Its pages take memory once they are touched.
const TABLE_BITS: u32 = 26;
/// The bytes that one word of a table covers.
const SPAN: usize = 8 * u64::BITS as usize;
const WORDS: usize = (1 << TABLE_BITS) / SPAN;

/// A set of addresses that are multiples of 8, and mostly near each other.
pub struct AddressSet {
    words: Vec<Box<[u64; WORDS]>>,
    tables: FxHashMap<usize, usize>,
    /// The last table that was used: its high bits, and its index.
    last: (usize, usize),
}

impl Default for AddressSet {
    fn default() -> Self {
        Self { words: Vec::new(), tables: FxHashMap::default(), last: (usize::MAX, 0) }
    }
}

#[inline]
fn bit(address: usize) -> u64 {
    1 << (address % SPAN / 8)
}

impl AddressSet {
    #[inline]
    fn word(&mut self, address: usize) -> &mut u64 {
        if self.last.0 != address >> TABLE_BITS {
            self.switch_to(address >> TABLE_BITS);
        }
        &mut self.words[self.last.1][address / SPAN % WORDS]
    }

    #[inline(never)]
    fn switch_to(&mut self, high: usize) {
        let index = *self.tables.entry(high).or_insert_with(|| {
            self.words.push(vec![0; WORDS].try_into().expect("the length is right"));
            self.words.len() - 1
        });
        self.last = (high, index);
    }

    /// Whether `address` is in the set.
    #[inline]
    pub fn contains(&mut self, address: usize) -> bool {
        *self.word(address) & bit(address) != 0
    }

    /// Adds `address`, and says whether it is new.
    #[inline]
    pub fn insert(&mut self, address: usize) -> bool {
        let word = self.word(address);
        std::mem::replace(word, *word | bit(address)) & bit(address) == 0
    }

    /// Takes `address` out, and says whether it was there.
    #[inline]
    pub fn remove(&mut self, address: usize) -> bool {
        let word = self.word(address);
        std::mem::replace(word, *word & !bit(address)) & bit(address) != 0
    }

    /// The lowest address in `range` that is in this set and not in `except`.
    pub fn first(&mut self, range: Range<usize>, mut except: Option<&mut Self>) -> Option<usize> {
        let mut from = range.start;
        while from < range.end {
            let excepted = except.as_mut().map_or(0, |set| *set.word(from));
            let found = *self.word(from) & !excepted & !(bit(from) - 1);
            from -= from % SPAN;
            if found != 0 {
                return Some(from + 8 * found.trailing_zeros() as usize)
                    .filter(|&at| at < range.end);
            }
            from += SPAN;
        }
        None
    }
}

/// Consecutive addresses that share a word of the bitmap are added in one write.
impl Extend<usize> for AddressSet {
    #[inline]
    fn extend<I: IntoIterator<Item = usize>>(&mut self, addresses: I) {
        let mut addresses = addresses.into_iter();
        let Some(mut last) = addresses.next() else { return };
        let mut bits = bit(last);
        for address in addresses {
            if address / SPAN != last / SPAN {
                *self.word(last) |= std::mem::take(&mut bits);
                last = address;
            }
            bits |= bit(address);
        }
        *self.word(last) |= bits;
    }
}
