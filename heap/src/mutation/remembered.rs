//! The slots outside a range that may point into it.

use crate::heap::{Level, Start};
use crate::object::Object;

use super::Visibility;

const RECENT: usize = 256;

/// One slot of a holder.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Entry {
    pub holder: Object,
    pub index: usize,
}

/// One list for all the ranges of a heap; each [`Start`] says where its part begins.
///
/// A scope that ends leaves its entries to its parent at no cost. Repeats, and entries whose holder
/// is by then inside the range, are dropped when the list has doubled. So a slot costs at most two
/// entries for each open scope that wrote it.
#[derive(Default)]
pub(crate) struct Remembered {
    entries: Vec<Entry>,
    /// The length at which the list is next compacted.
    compact_at: usize,
    /// Where some entries were put, by hash. It spares the list a slot that is written repeatedly.
    recent: Vec<usize>,
}

impl Remembered {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn entries_from(&self, from: usize) -> &[Entry] {
        &self.entries[from..]
    }

    pub fn table_size(&self) -> usize {
        self.entries.capacity() * size_of::<Entry>() + self.recent.capacity() * size_of::<usize>()
    }

    /// The bytes by which the list has to grow before its next entry, if any. It grows by a quarter,
    /// so that it can get close to a heap limit.
    pub fn growth_due(&self) -> Option<usize> {
        let len = self.entries.len();
        (len == self.entries.capacity()).then(|| (len / 4).max(16) * size_of::<Entry>())
    }

    /// Adds a slot to the innermost range of `levels`.
    pub fn insert(&mut self, entry: Entry, levels: &mut [Level], visibility: &Visibility) {
        self.recent.resize(RECENT, usize::MAX);
        let from = levels.last().map_or(0, |level| level.youngest().remembered);
        let hint = &mut self.recent[(entry.holder.address() / 8 + entry.index) % RECENT];
        if *hint < from || self.entries.get(*hint) != Some(&entry) {
            *hint = self.entries.len();
            if let Some(bytes) = self.growth_due() {
                self.entries.reserve_exact(bytes / size_of::<Entry>());
            }
            self.entries.push(entry);
            self.compact_if_doubled(levels, visibility);
        }
    }

    /// Adds the slots of a joined heap to the innermost range of `levels`.
    pub fn append(&mut self, other: Self, levels: &mut [Level], visibility: &Visibility) {
        self.entries.reserve_exact(other.entries.len());
        self.entries.extend(other.entries);
        self.compact_if_doubled(levels, visibility);
    }

    /// Whether the range from `start` has a slot whose holder is outside it.
    pub fn any_outside(&self, start: &Start, visibility: &Visibility) -> bool {
        self.entries[start.remembered..]
            .iter()
            .any(|entry| !visibility.is_after(start.mark(), entry.holder))
    }

    /// The same for a range that is ending. It drops what it passes over, so that no scope further
    /// out looks at that again.
    pub fn any_outside_or_drop(&mut self, start: &Start, visibility: &Visibility) -> bool {
        let inside = |entry: &Entry| visibility.is_after(start.mark(), entry.holder);
        while self.entries[start.remembered..].last().is_some_and(inside) {
            self.entries.pop();
        }
        self.entries.len() > start.remembered
    }

    /// Drops the slots inside the innermost range, from `start`, and returns the rest of its slots.
    pub fn outside(&mut self, start: &Start, visibility: &Visibility) -> &[Entry] {
        let inside = |entry: &mut Entry| visibility.is_after(start.mark(), entry.holder);
        self.entries.extract_if(start.remembered.., inside).for_each(drop);
        self.shrink_if_sparse();
        &self.entries[start.remembered..]
    }

    /// Drops the slots of the innermost range.
    pub fn truncate(&mut self, start: &Start) {
        self.entries.truncate(start.remembered);
        self.shrink_if_sparse();
    }

    /// Gives back the memory of a burst of writes, which counts against a heap limit.
    fn shrink_if_sparse(&mut self) {
        let enough = 2 * self.entries.len() + RECENT;
        if self.entries.capacity() > 4 * enough {
            self.entries.shrink_to(enough);
            self.compact_at = self.compact_at.min(enough);
        }
    }

    fn compact_if_doubled(&mut self, levels: &mut [Level], visibility: &Visibility) {
        if self.entries.len() <= self.compact_at {
            return;
        }
        let slack = levels.len() + RECENT;
        let mut starts = levels.iter_mut().flat_map(Level::starts_mut).peekable();
        let mut kept = 0;
        while let Some(start) = starts.next() {
            let part =
                start.remembered..starts.peek().map_or(self.entries.len(), |next| next.remembered);
            // The stable sort finds the runs that earlier compactions and ordered writes left.
            self.entries[part.clone()].sort();
            start.remembered = kept;
            for index in part {
                let entry = self.entries[index];
                let repeat = kept > start.remembered && self.entries[kept - 1] == entry;
                if !repeat && !visibility.is_after(start.mark(), entry.holder) {
                    self.entries[kept] = entry;
                    kept += 1;
                }
            }
        }
        self.entries.truncate(kept);
        self.compact_at = 2 * kept + slack;
        self.entries.shrink_to(2 * self.compact_at);
    }
}
