//! An aligned piece of address space that is cut into chunks.
//!
//! ```text
//! | shift | a tag for each unit | unit | unit | ...
//! ^ a multiple of SEGMENT
//! ```
//!
//! A unit is the store's chunk size or the small one, and a chunk is a run of units. Masking an
//! address finds its segment, and from there the tag of its unit, whichever store it came from.
//! Memory is taken and given back in blocks. The tags stay mapped until the store is dropped, so even
//! a stale address has one. A segment of which nothing else is left is a *stub*.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::{self, NonNull};

use tallyheap_accounting::sync::MODEL;

use crate::Region;
use crate::bitmap::Bitmap;
use crate::blocks::{BLOCK, Blocks};
use crate::os::page_size;

const SEGMENT: usize = if MODEL { 128 << 10 } else { 64 << 20 };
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
    // SAFETY: chunks start in the first SEGMENT bytes of an aligned mapping, at whose start are
    // the shift and the tags. `tag_up_to` wrote the chunk's tag before the chunk was handed out, and
    // the table stays mapped for as long as the store.
    unsafe {
        let tags = address.sub(offset).add(TAGS_OFFSET).cast::<T>();
        tags.add(offset.wrapping_shr(shift_of(address))).as_ref()
    }
}

/// The unit of the segment that `address` came from: the size of an ordinary chunk there.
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

/// The shape of a chunk that is asked for.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    /// The unit of the segments that can serve it.
    pub unit: usize,
    /// A multiple of the unit.
    pub size: usize,
    /// The chunk's first unit must end at a multiple of this, itself a multiple of the unit.
    pub stride: usize,
}

impl Request {
    /// A request for one unit.
    pub fn single(unit: usize) -> Self {
        Self { unit, size: unit, stride: unit }
    }
}

/// How new memory is to be mapped.
#[derive(Clone, Copy)]
pub(crate) struct Paging {
    pub is_huge: bool,
    /// Whether addresses are scarce, so that none are mapped ahead of need.
    pub is_sparing: bool,
}

pub(crate) struct Segment<T> {
    pub blocks: Blocks,
    unit: usize,
    used: Bitmap,
    /// How many tags have been written.
    tagged: usize,
    tags: PhantomData<T>,
}

impl<T: Default> Segment<T> {
    /// A segment with room for `request`, or `None` if the system refuses. No block is resident.
    pub fn new(request: Request, paging: Paging) -> Option<Self> {
        const { assert!(align_of::<T>() <= TAGS_OFFSET) };
        let (unit, (mapped, len)) = (request.unit, Self::shape(request, paging)?);
        let blocks = Blocks::new(Self::table_size(unit), mapped, len, SEGMENT, paging.is_huge)?;
        // SAFETY: the mapping is new, aligned, and larger than the table.
        unsafe { blocks.start().cast::<u32>().write(unit.ilog2()) };
        Some(Self { blocks, unit, used: Self::no_chunks(unit, len), tagged: 0, tags: PhantomData })
    }

    /// Writes the tags up to that of the unit at `offset`, and returns the bytes of the pages that
    /// this adds to the table.
    pub fn tag_up_to(&mut self, offset: usize) -> usize {
        let (before, wanted) = (self.tagged, offset / self.unit + 1);
        if wanted <= before {
            return 0;
        }
        assert!(offset < SEGMENT);
        for index in before..wanted {
            // SAFETY: the table has room for this tag, and no chunk has led anybody to it yet.
            unsafe { self.tags().add(index).write(T::default()) };
        }
        self.tagged = wanted;
        let pages = |tags| match tags {
            0 => 0,
            _ => (TAGS_OFFSET + tags * size_of::<T>()).next_multiple_of(page_size()),
        };
        pages(wanted) - pages(before)
    }
}

impl<T> Segment<T> {
    fn tags(&self) -> NonNull<T> {
        // SAFETY: the table is at least this long, and is always mapped.
        unsafe { self.blocks.start().add(TAGS_OFFSET).cast() }
    }

    /// The bytes at the start of a segment that are set aside for its tags.
    fn table_size(unit: usize) -> usize {
        (TAGS_OFFSET + SEGMENT / unit * size_of::<T>()).next_multiple_of(unit.max(page_size()))
    }

    /// The bytes to map at once for a segment that serves `request`, and its length.
    fn shape(request: Request, paging: Paging) -> Option<(usize, usize)> {
        let Request { unit, size, stride } = request;
        let needed =
            size.checked_add((Self::table_size(unit) + unit).next_multiple_of(stride) - unit)?;
        let len = needed.checked_next_multiple_of(SEGMENT)?;
        Some((if paging.is_sparing { needed.next_multiple_of(BLOCK) } else { len }, len))
    }

    fn no_chunks(unit: usize, len: usize) -> Bitmap {
        let mut used = Bitmap::new(len / unit);
        used.set(0..Self::table_size(unit) / unit, true);
        used
    }

    /// If this is a stub, tries to make it a segment with room for `request`.
    pub fn revive(&mut self, request: Request, paging: Paging) -> bool {
        let Some((mapped, len)) = Self::shape(request, paging) else { return false };
        let is_revived = request.unit == self.unit
            && self.blocks.is_stub()
            && self.blocks.revive(mapped, len).is_ok();
        if is_revived {
            self.used = Self::no_chunks(self.unit, len);
        }
        is_revived
    }

    /// The lowest free range of offsets that fits `request`.
    pub fn find(&self, request: Request) -> Option<Range<usize>> {
        if request.unit != self.unit {
            return None;
        }
        let stride = request.stride / self.unit;
        let align = |unit: usize| (unit + 1).next_multiple_of(stride) - 1;
        let mut from = 0;
        loop {
            let start = self.used.find(from, request.size / self.unit, align)? * self.unit;
            let offsets = (start < SEGMENT).then(|| start..start + request.size)?;
            match self.blocks.foreign_until(&offsets) {
                Some(end) => from = end / self.unit,
                None => return Some(offsets),
            }
        }
    }

    /// Takes a range that `find` returned, and whose blocks have been reserved.
    pub fn take(&mut self, offsets: Range<usize>, store: u64) -> Chunk {
        self.blocks.occupy(&offsets);
        self.used.set(offsets.start / self.unit..offsets.end / self.unit, true);
        // SAFETY: `occupy` has just confirmed that the range is mapped.
        let start = unsafe { self.blocks.start().add(offsets.start) };
        Chunk { start, size: offsets.len(), store }
    }

    pub fn owns(&self, chunk: &Chunk) -> bool {
        let offset = chunk.start.addr().get().wrapping_sub(self.blocks.start().addr().get());
        offset < SEGMENT
    }

    /// Frees a chunk that this segment `owns`.
    pub fn put(&mut self, chunk: Chunk) {
        let first = chunk.start.addr().get() % SEGMENT / self.unit;
        self.used.set(first..first + chunk.size / self.unit, false);
    }

    /// Unmaps the highest free blocks until `wanted` resident bytes have gone or none is left, and
    /// returns the resident bytes that went.
    pub fn give_back(&mut self, wanted: usize) -> usize {
        let is_free = |offsets: Range<usize>| {
            self.used.next(offsets.start / self.unit, true) >= offsets.end / self.unit
        };
        // SAFETY: no chunk lies in a range whose units are all free.
        unsafe { self.blocks.give_back(wanted, is_free) }
    }
}

impl<T> Drop for Segment<T> {
    fn drop(&mut self) {
        // SAFETY: `tag_up_to` wrote these tags, and `tag_of` lends them for no longer than the store.
        unsafe { ptr::slice_from_raw_parts_mut(self.tags().as_ptr(), self.tagged).drop_in_place() }
    }
}
