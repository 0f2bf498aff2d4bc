//! Finding an object's space, and its place there, from the key in its chunk's tag.
//!
//! A key has the space's number in its high half and the chunk's index in its low half. It is one
//! word so that a reader with a stale pointer cannot see halves from different times.

use tallyheap_chunks::ProcessWide;

use crate::object::Object;

/// The key of a space's first chunk.
#[derive(Clone, Copy)]
pub(crate) struct SpaceId(u64);

impl SpaceId {
    /// The space that the object's chunk is in at this moment. The pointer may be stale.
    #[inline]
    pub fn of(object: Object) -> Self {
        Self(object.key() >> 32 << 32)
    }

    /// A number that is no larger than the most spaces that have existed at once.
    #[inline]
    pub fn number(self) -> usize {
        (self.0 >> 32) as usize
    }

    pub(super) fn key(self, index: usize) -> u64 {
        self.0 | u64::from(u32::try_from(index).expect("a heap has under 2^32 chunks"))
    }

    /// The index of the object's chunk, if that is in this space.
    #[inline]
    pub fn index_of(self, object: Object) -> Option<usize> {
        u32::try_from(object.key().wrapping_sub(self.0)).ok().map(|index| index as usize)
    }
}

/// An id that no other space has until this is dropped.
pub(super) struct UniqueId(pub SpaceId);

/// How many ids have been issued, and those that are free again.
static IDS: ProcessWide<(u64, Vec<SpaceId>)> = ProcessWide::new((0, Vec::new()));

impl UniqueId {
    pub fn new() -> Self {
        IDS.with(|(issued, free)| {
            Self(free.pop().unwrap_or_else(|| {
                *issued += 1;
                SpaceId(*issued << 32)
            }))
        })
    }
}

impl Drop for UniqueId {
    fn drop(&mut self) {
        IDS.with(|(_, free)| free.push(self.0));
    }
}
