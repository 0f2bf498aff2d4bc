//! All heaps of a runtime, while they stand still.

use std::sync::OnceLock;

use tallyheap_accounting::{Bytes, Stats};
use tallyheap_chunks::Region;
use tallyheap_profile::{Link, Profiler, ScopeId, Tables};
use tallyheap_sched::pool::{Attendance, Patience};

use super::{Census, Observatory};
use crate::heap::Heap;
use crate::mutation::slot::Locks;

/// Nothing in these heaps moves or is freed while the view exists, and each can be walked.
///
/// An absent processor still runs, and may write their slots. A dead object may point to freed
/// memory. So slots are read atomically, and no pointer is followed unless a walk has met its target.
pub(super) struct View<'a> {
    pub heaps: Vec<&'a Heap>,
    pub absent: Vec<usize>,
    pub locks: &'a Locks,
    pub profiler: &'a Profiler,
    deques: usize,
}

/// The part of a chunk that is in one scope's range, and in none further in.
pub(super) struct Span<'a> {
    pub region: Region,
    pub holder: ScopeId,
    /// The chunk's census, if it is closed and this is all of it.
    pub census: Option<&'a OnceLock<Census>>,
}

// SAFETY: the region's objects stay put, and `Trace` makes them `Sync`. Their slots and headers,
// which an absent processor may write, are read atomically.
unsafe impl Sync for Span<'_> {}

impl Observatory {
    /// Freezes the runtime for `look`. A processor that calls this must stand aside, or it will be
    /// absent.
    pub(super) fn view<R>(&self, patience: Patience, look: impl FnOnce(&View<'_>) -> R) -> R {
        let frozen = self.freeze.request(patience);
        let boards = self.shelf.lock_all();
        let (locks, profiler) = (&*self.locks, &self.profiler);
        let mut view = View { heaps: Vec::new(), absent: Vec::new(), locks, profiler, deques: 0 };
        for (proc, worker) in frozen.workers().iter().enumerate() {
            match worker {
                Attendance::Gone => {}
                Attendance::Running => view.absent.push(proc),
                // SAFETY: their processor does not touch them until `frozen` is dropped.
                Attendance::Lent(lent) => unsafe {
                    view.heaps.extend(lent.suspended.as_ref());
                    view.heaps.push(lent.current.as_ref());
                    view.deques += lent.deque;
                },
            }
        }
        view.heaps.extend(boards.iter().flat_map(|board| board.iter().map(|(_, heap)| heap)));
        // Older scopes come before the branches that they have forked.
        view.heaps.sort_by_cached_key(|heap| (heap.visibility.run.id, heap.visibility.depth()));
        look(&view)
    }
}

impl<'a> View<'a> {
    pub fn held(&self) -> Bytes {
        self.heaps.iter().map(|heap| heap.totals.held).sum()
    }

    pub fn stats(&self) -> Stats {
        self.profiler.ledger().stats()
    }

    pub fn tables(&self) -> Tables {
        let mut tables = Tables { deques: self.deques, ..Tables::default() };
        for heap in &self.heaps {
            tables.remembered += heap.remembered.table_size();
            tables.pins += heap.pins.table_size();
            tables.lists += heap.list_sizes();
        }
        tables
    }

    /// The chain of each level of `heap`. A finished branch has no level, and gets one for its fork.
    pub fn holders(&self, heap: &Heap) -> Vec<ScopeId> {
        let watch = &heap.watch;
        let label = |depth: usize| watch.notes.get(depth).and_then(|note| note.link.label);
        let levels = heap.levels.iter().map(|level| level.site);
        let places = levels.chain(watch.origin.filter(|_| heap.levels.is_empty()));
        let mut sites = self.profiler.sites();
        let chains = places.enumerate().scan(watch.base, |chain, (depth, place)| {
            *chain = sites.chain(*chain, Link { place, label: label(depth) });
            Some(*chain)
        });
        chains.collect()
    }

    /// Every object is in one of these. Within a heap, older ones come first.
    pub fn spans(&self) -> Vec<Span<'a>> {
        let mut spans = Vec::new();
        for heap in &self.heaps {
            let holders = self.holders(heap);
            let holder = |depth: usize| holders.get(depth).copied().unwrap_or(heap.watch.base);
            let mut boundaries: Vec<_> = (heap.levels.iter().enumerate())
                .filter_map(|(depth, level)| {
                    Some((level.start.open?, depth, level.start.room.start().addr()))
                })
                .collect();
            boundaries.sort_unstable();
            let mut boundaries = boundaries.into_iter().peekable();
            for (index, member) in heap.chunks.iter().enumerate() {
                let is_open = heap.open == Some(index);
                let top = if is_open { heap.room.start().addr() } else { member.top };
                let mut region = member.chunk.region().split_at(top).0;
                let around = heap.levels.partition_point(|level| level.start.chunks <= index);
                let (mut depth, mut census) =
                    (around.saturating_sub(1), (!is_open).then_some(&member.census));
                while let Some((_, inner, address)) = boundaries.next_if(|next| next.0 == index) {
                    let (before, after) = region.split_at(address);
                    spans.push(Span { region: before, holder: holder(depth), census: None });
                    (region, depth, census) = (after, inner, None);
                }
                spans.push(Span { region, holder: holder(depth), census });
            }
        }
        spans.retain(|span| span.region.size() > 0);
        spans
    }
}
