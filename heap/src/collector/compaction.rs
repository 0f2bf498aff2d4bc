//! Making room in a heap that was too full to be copied.
//!
//! A collection that runs out of room leaves survivors all over the range, and may free nothing.
//! Its sweep has measured each chunk, though. Further passes empty the sparsest into the store's
//! reserve, and each frees at least twice what it uses.

use std::collections::HashSet;

use tallyheap_accounting::Bytes;

use super::{Relocator, evacuate};
use crate::heap::{Heap, Member, Start};
use crate::processor::Processor;

/// # Safety
/// As for [`collect`](super::collect).
pub(super) unsafe fn make_room(
    processor: &Processor,
    heap: &mut Heap,
    start: &Start,
    roots: &mut dyn FnMut(&mut Relocator<'_>),
) {
    let Some(limit) = processor.pool.borrow().store().limit() else { return };
    let chunk_size = Bytes::of(processor.settings.chunk_size);
    heap.compacting = true;
    loop {
        let room = limit - (processor.pool.borrow().used() + chunk_size).min(limit);
        let is_sparse =
            |member: &Member| member.live.filter(|&live| !member.large && live + live < chunk_size);
        let mut sparse: Vec<_> = heap.chunks[start.chunks..]
            .iter()
            .filter_map(|member| Some((is_sparse(member)?, member.chunk.start())))
            .collect();
        sparse.sort_unstable();
        let mut needed = Bytes::ZERO;
        let fits = |&(live, _): &(Bytes, _)| {
            needed += live;
            needed <= room
        };
        let chosen: HashSet<_> =
            sparse.into_iter().take_while(fits).map(|(_, chunk)| chunk).collect();
        if chosen.len() < 2 {
            break;
        }
        let before = heap.totals.footprint();
        // SAFETY: the caller's promise.
        unsafe {
            evacuate(processor, heap, start, roots, &|member| {
                chosen.contains(&member.chunk.start())
            })
        };
        // Pins can keep a chunk that was chosen.
        if heap.totals.footprint() >= before {
            break;
        }
    }
    heap.compacting = false;
    // What was freed refills the reserve before the program gets any.
    processor.pool.borrow_mut().flush();
}
