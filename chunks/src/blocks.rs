//! A segment's addresses, which are mapped and unmapped in blocks.
//!
//! ```text
//! | head | rest of block 0 | block 1 | block 2 | ...
//! ```
//!
//! The head stays mapped until the value is dropped. The addresses of an unmapped block are anybody's,
//! so it may not be possible to have them again.

use std::ops::Range;
use std::ptr::NonNull;

use tallyheap_accounting::sync::MODEL;

use crate::os::{self, MapError};

pub(crate) const BLOCK: usize = if MODEL { 64 << 10 } else { 2 << 20 };

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Unmapped,
    /// It is not mapped by this segment, and something else was there at the last attempt.
    Foreign,
    /// It is mapped but untouched, so it takes addresses and no memory.
    Reserved,
    /// It has been used for chunks, and counts as mapped in the books.
    Resident,
}

impl State {
    fn is_mapped(self) -> bool {
        matches!(self, Self::Reserved | Self::Resident)
    }
}

/// The ranges that its methods take are offsets from its start.
pub(crate) struct Blocks {
    start: NonNull<u8>,
    head: usize,
    states: Vec<State>,
    /// Whether the mapped parts have been told to use huge pages.
    is_huge: bool,
}

// SAFETY: the mappings belong to the process, and this value is their only owner.
unsafe impl Send for Blocks {}

impl Blocks {
    /// A range of `len` bytes at a multiple of `align`, of which the first `mapped` are reserved.
    /// All three are multiples of a block. `head` is a multiple of a page, and less than a block.
    pub fn new(
        head: usize,
        mapped: usize,
        len: usize,
        align: usize,
        is_huge: bool,
    ) -> Option<Self> {
        assert!(head < BLOCK && BLOCK <= mapped && mapped <= len);
        let start = os::map_aligned(mapped, align)?;
        // SAFETY: the mapping is new.
        unsafe { os::set_huge_pages(start, mapped, is_huge) };
        Some(Self { start, head, states: Self::fresh_states(mapped, len), is_huge })
    }

    /// The states of `len` bytes of which the first `mapped` are reserved.
    fn fresh_states(mapped: usize, len: usize) -> Vec<State> {
        let mut states = vec![State::Unmapped; len / BLOCK];
        states[..mapped / BLOCK].fill(State::Reserved);
        states
    }

    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    /// Whether only the head is mapped.
    pub fn is_stub(&self) -> bool {
        !self.states.iter().any(|state| state.is_mapped())
    }

    /// Gives a stub the shape that [`new`](Self::new) would, if the addresses after it are free.
    pub fn revive(&mut self, mapped: usize, len: usize) -> Result<(), MapError> {
        assert!(self.is_stub() && mapped <= len);
        self.map(0..mapped / BLOCK)?;
        self.states = Self::fresh_states(mapped, len);
        Ok(())
    }

    fn covering(offsets: &Range<usize>) -> Range<usize> {
        offsets.start / BLOCK..offsets.end.div_ceil(BLOCK)
    }

    fn offsets(&self, blocks: Range<usize>) -> Range<usize> {
        (blocks.start * BLOCK).max(self.head)..blocks.end * BLOCK
    }

    /// The address and the length of some blocks.
    fn span(&self, blocks: Range<usize>) -> (NonNull<u8>, usize) {
        let offsets = self.offsets(blocks);
        (self.start.map_addr(|start| start.saturating_add(offsets.start)), offsets.len())
    }

    /// The first run of blocks `among` these whose state is `wanted`.
    fn run(&self, mut among: Range<usize>, wanted: impl Fn(State) -> bool) -> Option<Range<usize>> {
        let end = among.end;
        let start = among.find(|&block| wanted(self.states[block]))?;
        Some(start..among.find(|&block| !wanted(self.states[block])).unwrap_or(end))
    }

    fn map(&self, blocks: Range<usize>) -> Result<(), MapError> {
        let (start, len) = self.span(blocks);
        let start = os::map_at(start.addr(), len)?;
        // SAFETY: the mapping is new.
        unsafe { os::set_huge_pages(start, len, self.is_huge) };
        Ok(())
    }

    /// The end of the first foreign blocks under `offsets`, if there are any.
    pub fn foreign_until(&self, offsets: &Range<usize>) -> Option<usize> {
        Some(self.run(Self::covering(offsets), |state| state == State::Foreign)?.end * BLOCK)
    }

    /// Lets the foreign blocks be tried again.
    pub fn forget_foreign(&mut self) {
        let foreign = self.states.iter_mut().filter(|state| **state == State::Foreign);
        foreign.for_each(|state| *state = State::Unmapped);
    }

    /// Maps what is not mapped under `offsets`. If it is taken, a block there is now foreign.
    pub fn reserve(&mut self, offsets: &Range<usize>) -> Result<(), MapError> {
        while let Some(run) = self.run(Self::covering(offsets), |state| !state.is_mapped()) {
            match self.map(run.clone()) {
                Ok(()) => self.states[run].fill(State::Reserved),
                Err(MapError::Taken) if run.len() == 1 => {
                    self.states[run.start] = State::Foreign;
                    return Err(MapError::Taken);
                }
                // Halving the run finds the block that is in the way.
                Err(MapError::Taken) => {
                    self.reserve(&self.offsets(run.start + run.len() / 2..run.end))?;
                }
                Err(MapError::Refused) => return Err(MapError::Refused),
            }
        }
        Ok(())
    }

    /// The bytes under `offsets` that are not resident, in whole blocks.
    pub fn shortfall(&self, offsets: &Range<usize>) -> usize {
        let missing =
            Self::covering(offsets).filter(|&block| self.states[block] != State::Resident);
        missing.map(|block| self.span(block..block + 1).1).sum()
    }

    /// Counts the blocks under `offsets` as resident. They must have been reserved.
    pub fn occupy(&mut self, offsets: &Range<usize>) {
        let states = &mut self.states[Self::covering(offsets)];
        assert!(states.iter().all(|state| state.is_mapped()));
        states.fill(State::Resident);
    }

    /// Chooses the size of the pages that are touched from now on.
    pub fn set_huge(&mut self, is_huge: bool) {
        if std::mem::replace(&mut self.is_huge, is_huge) != is_huge {
            // SAFETY: the mapped parts are this value's.
            self.for_each_mapped(|start, len| unsafe { os::set_huge_pages(start, len, is_huge) });
        }
    }

    fn for_each_mapped(&self, each: impl Fn(NonNull<u8>, usize)) {
        each(self.start, self.head);
        let mut from = 0;
        while let Some(run) = self.run(from..self.states.len(), State::is_mapped) {
            from = run.end;
            let (start, len) = self.span(run);
            each(start, len);
        }
    }

    /// Unmaps the highest free blocks until `wanted` resident bytes have gone or none is left, and
    /// returns the resident bytes that went.
    ///
    /// # Safety
    /// Nothing may be using a range for which `is_free` holds.
    pub unsafe fn give_back(
        &mut self,
        wanted: usize,
        is_free: impl Fn(Range<usize>) -> bool,
    ) -> usize {
        let (mut gone, mut end) = (0, self.states.len());
        while end > 0 && gone < wanted {
            let (mut start, mut resident) = (end, 0);
            while start > 0
                && gone + resident < wanted
                && self.states[start - 1].is_mapped()
                && is_free(self.offsets(start - 1..start))
            {
                start -= 1;
                if self.states[start] == State::Resident {
                    resident += self.span(start..start + 1).1;
                }
            }
            if start < end {
                let (address, len) = self.span(start..end);
                os::set_accessible(address, len, true);
                // SAFETY: the blocks are mapped by this value, and the caller vouches that they are free.
                if unsafe { os::unmap(address, len) } {
                    self.states[start..end].fill(State::Unmapped);
                    gone += resident;
                }
            }
            end = start.saturating_sub(1);
        }
        gone
    }
}

impl Drop for Blocks {
    fn drop(&mut self) {
        self.for_each_mapped(|start, len| {
            os::set_accessible(start, len, true);
            // SAFETY: this value owned the range.
            unsafe { os::unmap(start, len) };
        });
    }
}
