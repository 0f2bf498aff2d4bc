//! What has changed between two snapshots.

use std::cmp::Reverse;

use super::keys::Keys;
use super::{Bin, By, Heap};

/// One bin in two snapshots, of which at least one has it.
#[derive(Clone, Copy, Debug)]
pub struct Change<'a> {
    bin: Bin<'a>,
    sides: [Option<Bin<'a>>; 2],
}

impl<'a> Change<'a> {
    /// The later bin, or else the earlier one. Both have the same name.
    pub fn bin(self) -> Bin<'a> {
        self.bin
    }

    /// The bin in the earlier snapshot, unless it is new.
    pub fn before(self) -> Option<Bin<'a>> {
        self.sides[0]
    }

    /// The bin in the later snapshot, unless it is gone.
    pub fn after(self) -> Option<Bin<'a>> {
        self.sides[1]
    }

    /// The growth of [`Bin::objects`].
    pub fn objects(self) -> i128 {
        self.growth(Bin::objects)
    }

    /// The growth of [`Bin::bytes`].
    pub fn bytes(self) -> i128 {
        self.growth(Bin::bytes)
    }

    /// The growth of [`Bin::retained`].
    pub fn retained(self) -> i128 {
        self.growth(Bin::retained)
    }

    fn growth(self, figure: fn(Bin<'a>) -> u64) -> i128 {
        let [before, after] = self.sides.map(|side| i128::from(side.map_or(0, figure)));
        after - before
    }
}

impl Heap {
    /// The bins whose figures differ from those in `earlier`, from the one whose bytes grew most to
    /// the one whose bytes shrank most.
    ///
    /// Bins are matched by their texts and lines. Objects are not matched, because they move.
    pub fn since<'a>(&'a self, earlier: &'a Self, by: By) -> Vec<Change<'a>> {
        let (mut keys, mut changes) = (Keys::default(), Vec::<Option<Change<'a>>>::new());
        for (side, heap) in [earlier, self].into_iter().enumerate() {
            let numbers = keys.number(heap.names(), by);
            changes.resize(keys.len(), None);
            for bin in heap.bins(by) {
                let change = &mut changes[numbers[bin.entry()] as usize];
                let mut sides = change.map_or([None; 2], |change| change.sides);
                sides[side] = Some(bin);
                *change = Some(Change { bin, sides });
            }
        }
        let figures = |change: &Change<'_>| (change.bytes(), change.retained(), change.objects());
        let mut changes: Vec<_> = changes.into_iter().flatten().collect();
        changes.retain(|change| figures(change) != (0, 0, 0));
        changes.sort_by_cached_key(|change| Reverse(figures(change)));
        changes
    }
}
