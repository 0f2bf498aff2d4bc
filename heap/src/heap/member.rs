//! A chunk, as its heap and as other tasks see it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use tallyheap_accounting::Bytes;
use tallyheap_chunks::{Chunk, Region, tag_of};

use crate::mutation::gate::Gate;
use crate::object::Object;
use crate::observe::Census;

/// What can be learnt about a chunk from the address of an object in it.
#[derive(Default)]
pub(crate) struct Tag {
    /// The stamp of the collector that has condemned the whole chunk, or zero. Other collectors may
    /// read it, and find only that it is not theirs.
    pub condemned: AtomicUsize,
    /// Whether the running collection leaves an object of this chunk in place.
    pub kept: AtomicBool,
    /// The chunk's key: its heap, and its place there.
    pub key: AtomicU64,
    /// The id of its run.
    pub run: AtomicU64,
    /// It is made when it is first needed. Being apart, its lock does not disturb readers of the key.
    pub gate: OnceLock<Box<Gate>>,
}

/// A chunk in a heap.
pub(crate) struct Member {
    pub chunk: Chunk,
    /// The address after its last object. It is stale while the chunk is open.
    pub top: usize,
    /// Whether it holds one object that is never copied.
    pub large: bool,
    /// The bytes that the last sweep found alive, if the chunk has been swept.
    pub live: Option<Bytes>,
    /// Its objects, if a profile has counted them since they last changed.
    pub census: OnceLock<Census>,
}

impl Member {
    pub fn new(chunk: Chunk, top: usize, large: bool) -> Self {
        Self { chunk, top, large, live: None, census: OnceLock::new() }
    }

    pub fn tag(&self) -> &Tag {
        // SAFETY: heaps exist only while their runtime's store does.
        unsafe { tag_of(self.chunk.start()) }
    }

    /// Its first word, where a walk begins.
    pub fn first(&self) -> Object {
        // SAFETY: it is in the chunk.
        unsafe { Object::at(self.chunk.start().as_ptr()) }
    }

    pub fn used(&self) -> Region {
        self.chunk.region().split_at(self.top).0
    }
}
