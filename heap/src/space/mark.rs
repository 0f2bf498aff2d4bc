//! Points in the history of a space, at which ranges begin.

use std::cmp::Ordering;

use tallyheap_accounting::Bytes;
use tallyheap_chunks::Region;

use crate::object::Object;

/// The figures of a space at one moment. Those of a range are the difference from its start.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub(crate) struct Totals {
    pub held: Bytes,
    /// The size of the chunks, less the room above the frontier.
    pub footprint: Bytes,
    pub stranded: Bytes,
    /// The part of `held` that has survived a collection.
    pub survived: Bytes,
    /// The size of the chunks that were taken for the other part.
    pub chunk_estimate: Bytes,
}

/// All that is needed to take a space back to an earlier moment.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    /// The number of chunks that the space had.
    pub(super) chunks: usize,
    /// The index of the chunk that was open, which is the *boundary* of the range from here.
    pub(super) open: Option<usize>,
    /// What was free in it.
    pub(super) room: Region,
    pub(super) totals: Totals,
}

impl Mark {
    #[inline]
    pub fn position(&self) -> Position {
        Position { chunks: self.chunks, open: self.open, address: self.room.start().addr() }
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    /// The bytes that were free in the boundary chunk.
    pub fn room(&self) -> usize {
        self.room.size()
    }
}

/// The place of a [`Mark`], without its figures. Later positions compare greater.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub(super) chunks: usize,
    pub(super) open: Option<usize>,
    pub(super) address: usize,
}

impl Position {
    pub const ORIGIN: Self = Self { chunks: 0, open: None, address: 0 };

    /// Whether `object`, in the space's chunk at `index`, came after this position.
    #[inline]
    pub fn precedes(self, index: usize, object: Object) -> bool {
        index >= self.chunks || self.open == Some(index) && object.address() >= self.address
    }
}

impl PartialOrd for Position {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        // Closing a chunk comes after every position in it.
        let key =
            |at: &Self| (at.chunks, at.open.map_or((usize::MAX, 0), |open| (open, at.address)));
        Some(key(self).cmp(&key(other)))
    }
}

impl PartialEq for Position {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}
