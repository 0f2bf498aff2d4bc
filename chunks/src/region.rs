//! Runs of addresses, and moves within them.
#![forbid(unsafe_code)]

use std::ptr::{self, NonNull};
use std::{error, fmt};

use tallyheap_accounting::Bytes;

/// A run of addresses. It claims nothing about the memory there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub(crate) start: *mut u8,
    pub(crate) size: usize,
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

/// How far a frontier has moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// Towards the end of its chunk, or not at all.
    Forward(Bytes),
    /// Towards the start.
    Backward(Bytes),
}

impl Move {
    /// The move of a frontier of `chunk`.
    ///
    /// # Errors
    /// If `from` or `to` is neither in the chunk nor its end.
    #[inline]
    pub fn within(chunk: Region, from: *const u8, to: *const u8) -> Result<Self, FrontierError> {
        let [from, to] =
            [from, to].map(|frontier| frontier.addr().wrapping_sub(chunk.start.addr()));
        if from.max(to) > chunk.size {
            Err(FrontierError::Outside)
        } else if from <= to {
            Ok(Self::Forward(Bytes::of(to - from)))
        } else {
            Ok(Self::Backward(Bytes::of(from - to)))
        }
    }
}

/// Why the move of a frontier was not counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FrontierError {
    /// The frontier lies outside its chunk.
    Outside,
    /// It lies before the last one that was counted.
    Backward,
}

impl fmt::Display for FrontierError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Outside => "the frontier lies outside its chunk",
            Self::Backward => "the frontier lies before the last one that was counted",
        })
    }
}

impl error::Error for FrontierError {}
