//! What can be learnt about a chunk from the address of an object in it.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use super::pin_table::PinTable;

/// What a collection does with the survivors in a chunk.
#[derive(Clone, Copy)]
pub(crate) enum Treatment {
    Evacuate = 0,
    MarkInPlace = 1,
}

/// The side data of one chunk. Its owner writes it, and any task with a pointer may read it. Relaxed
/// accesses are enough, because whatever publishes an object of the chunk publishes these too.
#[derive(Default)]
pub(crate) struct Tag {
    /// The id of the collector that has condemned the whole chunk, plus its [`Treatment`], or zero.
    /// Other collectors may read it, and find only that it is not theirs.
    pub(super) condemned: AtomicUsize,
    /// Whether the running collection has marked an object of this chunk in place.
    pub(super) has_marks: AtomicBool,
    /// Which space has the chunk, and at which index; see `Space::key`. It is zero for a free chunk.
    pub(super) key: AtomicU64,
    pub(super) run: AtomicU64,
    /// It is made when it is first needed. Being apart, its lock does not disturb readers of the key.
    pub(super) pins: OnceLock<Box<PinTable>>,
}

impl Tag {
    pub fn set_owner(&self, key: u64, run: u64) {
        self.key.store(key, Relaxed);
        self.run.store(run, Relaxed);
    }

    /// `collector` must be even, and differ from the id of every other collection in progress.
    pub fn condemn(&self, collector: usize, treatment: Treatment) {
        self.condemned.store(collector | treatment as usize, Relaxed);
    }

    /// Ends a collection's use of the chunk, and says whether it marked an object there.
    pub fn acquit(&self) -> bool {
        self.condemned.store(0, Relaxed);
        self.has_marks.swap(false, Relaxed)
    }
}
