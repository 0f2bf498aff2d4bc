//! A chunk in a space.

use std::sync::OnceLock;

use tallyheap_accounting::Bytes;
use tallyheap_chunks::{Chunk, Region};

use super::{Allocator, Census};
use crate::object::{self, Header, Object};

pub(crate) struct HeapChunk {
    pub(super) memory: Chunk,
    /// The address after its last object. While the chunk is open, the cursor has that instead.
    pub(super) top: usize,
    /// Whether it holds one object that is never copied.
    pub(super) large: bool,
    /// The bytes that the last sweep found alive, if the chunk has been swept.
    pub(super) live: Option<Bytes>,
    /// Its objects, if they have been counted since they last changed.
    pub(super) census: OnceLock<Census>,
}

impl HeapChunk {
    pub(super) fn new(memory: Chunk, used: usize, large: bool) -> Self {
        let top = memory.start().addr().get() + used;
        Self { memory, top, large, live: None, census: OnceLock::new() }
    }

    /// Its first word, where a walk begins.
    pub fn first(&self) -> Object {
        // SAFETY: it is in the chunk, and spaces exist only while their runtime does.
        unsafe { Object::at(self.memory.start().as_ptr()) }
    }

    pub fn size(&self) -> usize {
        self.memory.size()
    }

    /// The bytes that are alive in it, if a sweep found that to be under half.
    pub fn live_if_sparse(&self) -> Option<Bytes> {
        self.live.filter(|&live| !self.large && live + live < Bytes::of(self.memory.size()))
    }

    pub(super) fn used(&self) -> Region {
        self.memory.region().split_at(self.top).0
    }
}

/// Gives chunks back to the pool.
///
/// # Safety
/// Nothing that will be used again may point into them.
pub(super) unsafe fn free(allocator: &Allocator, chunks: Vec<HeapChunk>) {
    let mut pool = allocator.pool.borrow_mut();
    // In reverse, so that the pool hands the chunks out in the same order again.
    for chunk in chunks.into_iter().rev() {
        // SAFETY: the chunk is the caller's, and is dead.
        unsafe { allocator.poison(chunk.used()) };
        chunk.first().tag().clear();
        pool.put(chunk.memory);
    }
}

/// Unmarks the marked objects of `region`, turns all else into fillers, and returns the bytes of
/// those objects.
///
/// # Safety
/// The region must be walkable (I1), and nothing may use its unmarked objects again.
pub(super) unsafe fn sweep(allocator: &Allocator, region: Region) -> Bytes {
    let (mut live, mut rest) = (Bytes::ZERO, region);
    // One filler covers each run of dead objects, so the next sweep passes it in one step.
    let mut dead_from = region.start().addr();
    let mut fill_until = |end: usize, next: usize| {
        let dead = region.split_at(end).0.split_at(std::mem::replace(&mut dead_from, next)).1;
        // SAFETY: the objects there are unmarked, and the walk has passed them.
        unsafe {
            allocator.poison(dead);
            object::fill(dead.start(), dead.size());
        }
    };
    while rest.size() > 0 {
        // SAFETY: the region is walkable, and `rest` begins where an object or a filler ended.
        unsafe {
            let object = Object::at(rest.start());
            let size = object.size();
            rest = rest.split_at(object.address() + size).1;
            if let Header::Marked(_) = object.header() {
                object.flip_mark();
                live += Bytes::of(size);
                fill_until(object.address(), object.address() + size);
            }
        }
    }
    fill_until(region.end().addr(), 0);
    live
}
