//! An aligned piece of address space that is cut into chunks.
//!
//! ```text
//! | shift | a tag for each unit | unit | unit | ...
//! ^ a multiple of SEGMENT
//! ```
//!
//! A unit is the store's chunk size, and a chunk is a run of units. Masking an address finds its
//! segment, and from there the tag of its unit, whichever store it came from. Memory is taken and
//! given back in blocks, which are the size of a huge page. The address space and the tags stay
//! until the store is dropped, so even a stale address has a tag.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::{self, NonNull};

use tallyheap_accounting::sync::MODEL;

use crate::Region;
use crate::bitmap::Bitmap;
use crate::os::Mapping;

const SEGMENT: usize = if MODEL { 128 << 10 } else { 64 << 20 };
pub(crate) const BLOCK: usize = if MODEL { 64 << 10 } else { 2 << 20 };
const TAGS_OFFSET: usize = 64;

/// The strictest alignment that a chunk can serve.
pub const MAX_ALIGN: usize = 1 << 20;

/// The sole claim on a run of memory from a [`Store`](crate::Store). If it is dropped instead of
/// given back, the memory is not reused.
#[derive(Debug)]
pub struct Chunk {
    start: NonNull<u8>,
    size: usize,
    /// The number of its store.
    pub(crate) store: u64,
}

// SAFETY: a chunk is an address and a size, and never touches the memory.
unsafe impl Send for Chunk {}

impl Chunk {
    /// The first byte.
    #[inline]
    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    /// The number of bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// All of its bytes.
    #[inline]
    pub fn region(&self) -> Region {
        Region::new(self.start, self.size)
    }
}

/// The tag of the chunk in whose first unit `address` lies.
///
/// # Safety
/// `address` must derive from a chunk of a `Store<T>` that outlives `'a`. The chunk may have been
/// given back since.
#[inline]
pub unsafe fn tag_of<'a, T>(address: NonNull<u8>) -> &'a T {
    let offset = address.addr().get() % SEGMENT;
    // SAFETY: chunks start in the first SEGMENT bytes of an aligned mapping, at whose start
    // `Segment::new` wrote the shift and a tag for each unit of those bytes.
    unsafe {
        let tags = address.sub(offset).add(TAGS_OFFSET).cast::<T>();
        tags.add(offset.wrapping_shr(shift_of(address))).as_ref()
    }
}

/// The chunk size of the store that `address` came from.
///
/// # Safety
/// As for [`tag_of`].
#[inline]
pub unsafe fn unit_of(address: NonNull<u8>) -> usize {
    // SAFETY: the caller's promise.
    1 << unsafe { shift_of(address) }
}

/// # Safety
/// As for [`tag_of`].
#[inline]
unsafe fn shift_of(address: NonNull<u8>) -> u32 {
    // SAFETY: as in `tag_of`.
    unsafe { address.sub(address.addr().get() % SEGMENT).cast::<u32>().read() }
}

pub(crate) struct Segment<T> {
    mapping: Mapping,
    unit: usize,
    used: Bitmap,
    /// Whether each block counts as mapped.
    resident: Vec<bool>,
    /// How many tags have been written.
    tagged: usize,
    tags: PhantomData<T>,
}

impl<T: Default> Segment<T> {
    /// A segment with room for `request`, or `None` if the system refuses. No block is resident.
    pub fn new(request: Request, huge: bool) -> Option<Self> {
        let unit = request.unit;
        const { assert!(align_of::<T>() <= TAGS_OFFSET) };
        let needed = request.size.checked_add(Self::table_size(unit) + request.stride)?;
        let len = needed.checked_next_multiple_of(SEGMENT)?;
        let mapping = Mapping::new(len, SEGMENT, huge)?;
        let mut used = Bitmap::new(len / unit)?;
        used.set(0..Self::table_size(unit) / unit, true);
        // SAFETY: the mapping is new, aligned, and larger than the table.
        unsafe { mapping.start().cast::<u32>().write(unit.ilog2()) };
        Some(Self {
            mapping,
            unit,
            used,
            resident: vec![false; len / BLOCK],
            tagged: 0,
            tags: PhantomData,
        })
    }

    /// Writes the tags up to that of the unit at `offset`, and returns the bytes of the pages that
    /// this adds to the table.
    pub fn tag_up_to(&mut self, offset: usize) -> usize {
        let pages = |tags: usize| (tags * size_of::<T>()).next_multiple_of(crate::SMALL_CHUNK);
        let before = pages(self.tagged);
        while self.tagged <= offset / self.unit {
            // SAFETY: the table has room for this tag, and no chunk has led anybody to it yet.
            unsafe {
                self.mapping
                    .start()
                    .add(TAGS_OFFSET)
                    .cast::<T>()
                    .add(self.tagged)
                    .write(T::default())
            };
            self.tagged += 1;
        }
        pages(self.tagged) - before
    }
}

/// The shape of a chunk that is asked for.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub unit: usize,
    /// A multiple of the unit.
    pub size: usize,
    /// The chunk's first unit must end at a multiple of this, itself a multiple of the unit.
    pub stride: usize,
}

impl<T> Segment<T> {
    /// The bytes at the start of a segment that hold its tags.
    pub fn table_size(unit: usize) -> usize {
        (TAGS_OFFSET + SEGMENT / unit * size_of::<T>()).next_multiple_of(unit)
    }

    /// The lowest free range of offsets that fits `request`.
    pub fn find(&self, request: Request) -> Option<Range<usize>> {
        // An oversized segment is saved for the requests that need one.
        let oversized = self.resident.len() * BLOCK > SEGMENT;
        if request.unit != self.unit || oversized && request.size < SEGMENT / 2 {
            return None;
        }
        let stride = request.stride / self.unit;
        let align = |unit: usize| (unit + 1).next_multiple_of(stride) - 1;
        let start = self.used.find(request.size / self.unit, align)? * self.unit;
        (start < SEGMENT).then(|| start..start + request.size)
    }

    fn blocks(offsets: &Range<usize>) -> Range<usize> {
        offsets.start / BLOCK..offsets.end.div_ceil(BLOCK)
    }

    /// The bytes by which `occupy` would grow the mapped total.
    pub fn shortfall(&self, offsets: &Range<usize>) -> usize {
        self.resident[Self::blocks(offsets)].iter().filter(|&&resident| !resident).count() * BLOCK
    }

    /// Counts the blocks under `offsets` as mapped, and returns the bytes that this adds.
    pub fn occupy(&mut self, offsets: &Range<usize>) -> usize {
        let added = self.shortfall(offsets);
        self.resident[Self::blocks(offsets)].fill(true);
        added
    }

    /// Takes a range that `find` returned.
    pub fn take(&mut self, offsets: Range<usize>, store: u64) -> Chunk {
        self.used.set(offsets.start / self.unit..offsets.end / self.unit, true);
        // SAFETY: the bitmap has just confirmed that the range lies in the mapping.
        let start = unsafe { self.mapping.start().add(offsets.start) };
        Chunk { start, size: offsets.len(), store }
    }

    pub fn owns(&self, chunk: &Chunk) -> bool {
        let offset = chunk.start.addr().get().wrapping_sub(self.mapping.start().addr().get());
        offset < SEGMENT
    }

    /// Frees a chunk that this segment `owns`.
    pub fn put(&mut self, chunk: Chunk) {
        let first = chunk.start.addr().get() % SEGMENT / self.unit;
        self.used.set(first..first + chunk.size / self.unit, false);
    }

    /// Gives the highest free blocks back to the system until `wanted` bytes have gone or none is
    /// left, and returns the bytes that went.
    pub fn give_back(&mut self, wanted: usize) -> usize {
        let units = BLOCK / self.unit;
        let mut gone = 0;
        for (block, resident) in self.resident.iter_mut().enumerate().rev() {
            let free = || self.used.next(block * units, true) >= (block + 1) * units;
            if !(gone < wanted && *resident && free()) {
                continue;
            }
            // SAFETY: no chunk and no tag lies in a block whose units are all free.
            if unsafe { self.mapping.give_back(block * BLOCK, BLOCK) } {
                *resident = false;
                gone += BLOCK;
            }
        }
        gone
    }
}

impl<T> Drop for Segment<T> {
    fn drop(&mut self) {
        // SAFETY: `new` wrote these tags, and `tag_of` lends them for no longer than the store.
        unsafe {
            let tags = self.mapping.start().add(TAGS_OFFSET).cast::<T>();
            ptr::slice_from_raw_parts_mut(tags.as_ptr(), self.tagged).drop_in_place();
        }
    }
}
