//! The frontier of a bump allocator, kept as a counter.
#![forbid(unsafe_code)]

use std::cell::Cell;
use std::ptr::{self, NonNull};

use tallyheap_accounting::purpose::Purpose;
use tallyheap_accounting::{Bytes, Counter};

/// A run of addresses. It claims nothing about the memory there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    start: *mut u8,
    size: usize,
}

impl Region {
    /// No bytes, at an address that is not null.
    pub const EMPTY: Self = Self { start: ptr::dangling_mut::<u64>().cast(), size: 0 };

    /// The `size` bytes from `start`.
    #[inline]
    pub fn new(start: NonNull<u8>, size: usize) -> Self {
        Self { start: start.as_ptr(), size }
    }

    /// The first byte.
    #[inline]
    pub fn start(self) -> *mut u8 {
        self.start
    }

    /// The address after the last byte.
    #[inline]
    pub fn end(self) -> *mut u8 {
        self.start.wrapping_add(self.size)
    }

    /// The number of bytes.
    #[inline]
    pub fn size(self) -> usize {
        self.size
    }

    /// Whether one of its bytes has this address.
    #[inline]
    pub fn contains(self, address: usize) -> bool {
        address.wrapping_sub(self.start.addr()) < self.size
    }

    /// The parts before and from `address`.
    ///
    /// # Panics
    /// If `address` is neither in the region nor its end.
    #[inline]
    pub fn split_at(self, address: usize) -> (Self, Self) {
        let before = address.wrapping_sub(self.start.addr());
        assert!(before <= self.size, "the address lies outside the region");
        let rest = Self { start: self.start.wrapping_add(before), size: self.size - before };
        (Self { start: self.start, size: before }, rest)
    }
}

/// Moves a frontier through a region, and counts every byte of the move for the purpose `P`.
///
/// The cursor keeps no frontier of its own. It owns a [`Counter`], and the frontier is that
/// counter plus a bias. So the frontier cannot move uncounted, and a thread that reads the counter
/// sees an exact figure with no flush and no lock.
///
/// The cursor never reads or writes the memory.
#[derive(Debug)]
#[repr(C)]
pub struct FrontierCursor<P: Purpose> {
    counter: Counter<P>,
    /// `advance` fails if the counter would pass this. It is never beyond the region's end, and
    /// falls short of it after a rewind or a pause.
    limit: Cell<Bytes>,
    /// frontier = bias + counter, wrapping.
    bias: Cell<*mut u8>,
    region: Cell<Region>,
}

impl<P: Purpose> FrontierCursor<P> {
    /// A cursor with no room.
    pub fn new(counter: Counter<P>) -> Self {
        let (limit, bias) = (Cell::default(), Cell::new(ptr::null_mut()));
        let cursor = Self { counter, limit, bias, region: Cell::new(Region::EMPTY) };
        cursor.attach(Region::EMPTY);
        cursor
    }

    /// Takes `size` bytes at the frontier and counts them. `None` means the limit: either there
    /// is too little [`room`](Self::room), or the limit needs [raising](Self::set_limit).
    #[inline]
    pub fn advance(&self, size: usize) -> Option<*mut u8> {
        let before = self.counter.advance_within(Bytes::of(size), self.limit.get())?;
        Some(self.bias.get().wrapping_add(before.get() as usize))
    }

    /// Like [`advance`](Self::advance), but only the region's end can make it fail.
    #[inline]
    pub fn advance_past_limit(&self, size: usize) -> Option<*mut u8> {
        let room = self.room();
        (size <= room.size).then(|| {
            self.counter.advance(Bytes::of(size));
            room.start
        })
    }

    /// Lets [`advance`](Self::advance) run until the count is `stop` or the region is full.
    #[inline]
    pub fn set_limit(&self, stop: Bytes) {
        self.limit.set(stop.min(self.counted() + Bytes::of(self.room().size)));
    }

    /// The bytes that this cursor has counted.
    #[inline]
    pub fn counted(&self) -> Bytes {
        self.counter.advanced()
    }

    /// The address of the next byte.
    #[inline]
    pub fn frontier(&self) -> *mut u8 {
        self.bias.get().wrapping_add(self.counted().get() as usize)
    }

    /// The part of the region from the frontier on.
    #[inline]
    pub fn room(&self) -> Region {
        let start = self.frontier();
        Region { start, size: self.region.get().end().addr().wrapping_sub(start.addr()) }
    }

    /// Puts the frontier at the start of `region` and the limit at its end. Returns the room that
    /// was left in the previous region.
    pub fn attach(&self, region: Region) -> Region {
        let left = self.room();
        self.region.set(region);
        self.bias.set(region.start.wrapping_sub(self.counted().get() as usize));
        self.set_limit(Bytes::new(u64::MAX));
        left
    }

    /// Passes over an alignment gap, which is not counted. Returns `None` if it does not fit.
    #[inline]
    pub fn skip(&self, gap: usize) -> Option<*mut u8> {
        let room = self.room();
        (gap <= room.size).then(|| {
            self.bias.set(self.bias.get().wrapping_add(gap));
            self.set_limit(self.limit.get());
            room.start
        })
    }

    /// Counts an object that lies elsewhere, in a chunk of its own. The frontier stays.
    pub fn count_elsewhere(&self, size: usize) {
        self.counter.advance(Bytes::of(size));
        self.bias.set(self.bias.get().wrapping_sub(size));
    }

    /// Moves the frontier back to `mark`, and counts the distance as given back. There must be no
    /// gap in between.
    ///
    /// # Panics
    /// If `mark` is not between the start of the region and the frontier.
    #[inline]
    pub fn rewind(&self, mark: usize) {
        let frontier = self.frontier().addr();
        if mark != frontier {
            assert!(
                self.region.get().start.addr() <= mark && mark < frontier,
                "not an earlier frontier"
            );
            let distance = frontier - mark;
            self.bias.set(self.bias.get().wrapping_sub(distance));
            self.counter.retreat(Bytes::of(distance));
        }
    }

    /// Counts `bytes` of objects as given back, wherever they lay. The frontier stays.
    pub fn release(&self, bytes: Bytes) {
        self.counter.retreat(bytes);
    }
}
