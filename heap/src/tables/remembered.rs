//! The slots outside a range that may point into it.

use super::{RangeStart, SideTable};
use crate::object::Object;
use crate::space::Space;

const RECENT: usize = 256;

/// One slot of a holder.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SlotId {
    pub holder: Object,
    pub index: usize,
}

/// One list for all the ranges of a heap; each [`RangeStart`] says where its part begins.
///
/// A scope that ends leaves its entries to its parent at no cost. Repeats, and entries whose holder
/// is by then inside the range, are dropped when the list has doubled. So a slot costs at most two
/// entries for each open scope that wrote it.
#[derive(Default)]
pub(crate) struct Remembered {
    entries: Vec<SlotId>,
    /// The length at which the list is next compacted.
    compact_at: usize,
    /// Where some entries were put, by hash. It spares the list a slot that is written repeatedly.
    recent: Vec<usize>,
}

impl Remembered {
    pub fn entries_from(&self, from: usize) -> &[SlotId] {
        &self.entries[from..]
    }

    /// The bytes by which the list has to grow before its next entry, if any. It grows by a quarter,
    /// so that it can get close to a heap limit.
    pub fn growth_due(&self) -> Option<usize> {
        let len = self.entries.len();
        (len == self.entries.capacity()).then(|| (len / 4).max(16) * size_of::<SlotId>())
    }

    /// Adds a slot to the innermost range, whose part begins at `from`. Says whether it was new.
    pub fn insert(&mut self, entry: SlotId, from: usize) -> bool {
        self.recent.resize(RECENT, usize::MAX);
        let hint = &mut self.recent[(entry.holder.address() / 8 + entry.index) % RECENT];
        let is_new = *hint < from || self.entries.get(*hint) != Some(&entry);
        if is_new {
            *hint = self.entries.len();
            if let Some(bytes) = self.growth_due() {
                self.entries.reserve_exact(bytes / size_of::<SlotId>());
            }
            self.entries.push(entry);
        }
        is_new
    }

    /// Whether the range from `start` has a slot whose holder is outside it.
    pub fn any_outside(&self, start: &RangeStart, space: &Space) -> bool {
        let entries = self.entries_from(start.tables.remembered);
        entries.iter().any(|entry| !space.is_after(start.position(), entry.holder))
    }

    /// The same for a range that is ending. It drops what it passes over, so that no scope further
    /// out looks at that again.
    pub fn any_outside_or_drop(&mut self, start: &RangeStart, space: &Space) -> bool {
        let inside = |entry: &SlotId| space.is_after(start.position(), entry.holder);
        while self.entries_from(start.tables.remembered).last().is_some_and(inside) {
            self.entries.pop();
        }
        self.entries.len() > start.tables.remembered
    }

    /// Drops the slots inside the innermost range, from `start`, and says whether it has others.
    pub fn drop_inside(&mut self, start: &RangeStart, space: &Space) -> bool {
        let inside = |entry: &mut SlotId| space.is_after(start.position(), entry.holder);
        self.entries.extract_if(start.tables.remembered.., inside).for_each(drop);
        self.shrink_if_sparse();
        self.entries.len() > start.tables.remembered
    }

    /// Gives back the memory of a burst of writes, which counts against a heap limit.
    fn shrink_if_sparse(&mut self) {
        let enough = 2 * self.entries.len() + RECENT;
        if self.entries.capacity() > 4 * enough {
            self.entries.shrink_to(enough);
            self.compact_at = self.compact_at.min(enough);
        }
    }

    /// Drops repeats and needless slots, if the list has doubled since that was last done. `starts`
    /// are those of all ranges, oldest first, and are moved with their parts.
    pub fn compact_if_doubled<'a>(
        &mut self,
        starts: impl Iterator<Item = &'a mut RangeStart>,
        space: &Space,
    ) {
        if self.entries.len() <= self.compact_at {
            return;
        }
        let (mut starts, mut slack) = (starts.peekable(), RECENT);
        let mut kept = 0;
        while let Some(start) = starts.next() {
            slack += 1;
            let end = starts.peek().map_or(self.entries.len(), |next| next.tables.remembered);
            let part = start.tables.remembered..end;
            // The stable sort finds the runs that earlier compactions and ordered writes left.
            self.entries[part.clone()].sort();
            start.tables.remembered = kept;
            for index in part {
                let entry = self.entries[index];
                let repeat = kept > start.tables.remembered && self.entries[kept - 1] == entry;
                if !repeat && !space.is_after(start.position(), entry.holder) {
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

impl SideTable for Remembered {
    type Mark = usize;

    fn mark(&self) -> usize {
        self.entries.len()
    }

    unsafe fn truncate(&mut self, from: usize) {
        self.entries.truncate(from);
        self.shrink_if_sparse();
    }

    fn append(&mut self, other: Self) {
        self.entries.reserve_exact(other.entries.len());
        self.entries.extend(other.entries);
    }

    fn size(&self) -> usize {
        self.entries.capacity() * size_of::<SlotId>() + self.recent.capacity() * size_of::<usize>()
    }
}
