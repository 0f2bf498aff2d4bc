//! Where a scope's part of a heap begins, and what is known about it.

use std::sync::Arc;

use tallyheap_accounting::Bytes;
use tallyheap_chunks::Region;
use tallyheap_sched::policy::Past;

use crate::budget::Budget;
use crate::object::Object;
use crate::observe::Lengths;
use crate::safepoint::Cycle;
use crate::task::{Sibling, Site};

/// Running sums over a heap. A range's figures are the difference from its start.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub(crate) struct Totals {
    pub held: Bytes,
    pub waste: Bytes,
    pub stranded: Bytes,
    /// What the objects with destructors have declared.
    pub outside: Bytes,
    /// The part of `held` that has survived a collection.
    pub survived: Bytes,
    /// The chunks taken for the fresh objects.
    pub chunks: Bytes,
}

impl Totals {
    pub fn footprint(&self) -> Bytes {
        self.held + self.waste + self.stranded
    }

    /// What the policy sees as the footprint.
    pub fn weight(&self) -> Bytes {
        self.footprint() + self.outside
    }

    pub fn combine(&self, other: &Self, op: impl Fn(Bytes, Bytes) -> Bytes) -> Self {
        Self {
            held: op(self.held, other.held),
            waste: op(self.waste, other.waste),
            stranded: op(self.stranded, other.stranded),
            outside: op(self.outside, other.outside),
            survived: op(self.survived, other.survived),
            chunks: op(self.chunks, other.chunks),
        }
    }
}

/// Where a range begins.
#[derive(Clone, Copy)]
pub(crate) struct Start {
    /// The number of chunks that the heap had.
    pub chunks: usize,
    /// The index of the boundary chunk.
    pub open: Option<usize>,
    /// What was free in it.
    pub room: Region,
    pub totals: Totals,
    /// The lengths that the heap's lists had.
    pub remembered: usize,
    pub pins: usize,
    pub resources: usize,
    pub samples: Lengths,
}

impl Start {
    pub fn mark(&self) -> Mark {
        Mark { chunks: self.chunks, open: self.open, address: self.room.start().addr() }
    }
}

/// The position of a [`Start`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mark {
    pub chunks: usize,
    pub open: Option<usize>,
    pub address: usize,
}

impl Mark {
    pub const ORIGIN: Self = Self { chunks: 0, open: None, address: 0 };

    /// Whether `object`, in the heap's chunk at `index`, came after this mark.
    #[inline]
    pub fn precedes(self, index: usize, object: Object) -> bool {
        index >= self.chunks || self.open == Some(index) && object.address() >= self.address
    }
}

/// An open scope that has been written down; see `Processor::with_heap`.
pub(crate) struct Level {
    pub start: Start,
    pub site: Site,
    pub sibling: Sibling,
    /// The generations, if the scope is a loop that has collected.
    pub cycle: Option<Box<Cycle>>,
    /// The collection inside the range that left the most.
    pub largest: Past,
    /// Whether its next safepoint must collect.
    pub forced: bool,
    pub budget: Option<Arc<Budget>>,
}

impl Level {
    /// The start of the smallest range that can be collected on its own.
    pub fn youngest(&self) -> &Start {
        self.cycle.as_ref().map_or(&self.start, |cycle| &cycle.young)
    }

    /// The starts of its ranges, oldest first.
    pub fn starts_mut(&mut self) -> impl Iterator<Item = &mut Start> {
        std::iter::once(&mut self.start).chain(self.cycle.as_mut().map(|cycle| &mut cycle.young))
    }
}
