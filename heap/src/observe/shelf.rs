//! The heaps that no processor has: finished branches before their joins, and persistent states
//! between their calls.

use std::sync::{Mutex, MutexGuard};

use crossbeam_utils::CachePadded;
use slab::Slab;
use tallyheap_accounting::sync::lock_std as lock;

use crate::heap::Heap;

/// It has a board for each processor, so that they seldom wait for each other.
pub(crate) struct Shelf(Vec<CachePadded<Mutex<Slab<Heap>>>>);

/// The right to take one heap off the shelf.
pub(crate) struct Ticket {
    board: usize,
    key: usize,
}

impl Shelf {
    pub fn new(procs: usize) -> Self {
        Self((0..procs).map(|_| CachePadded::default()).collect())
    }

    pub fn put(&self, proc: usize, heap: Heap) -> Ticket {
        Ticket { board: proc, key: lock(&self.0[proc]).insert(heap) }
    }

    pub fn take(&self, ticket: Ticket) -> Heap {
        lock(&self.0[ticket.board]).remove(ticket.key)
    }

    pub(super) fn lock_all(&self) -> Vec<MutexGuard<'_, Slab<Heap>>> {
        self.0.iter().map(|board| lock(board)).collect()
    }
}
